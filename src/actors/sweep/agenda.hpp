#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "weft/reactor/event_loop.hpp"

namespace weft {

/// How much a sweep takes on. When several are due, they run in this order.
enum class Scope : std::uint8_t {
  /// Routes round what was lost, over the links that are Active. It brings nothing up.
  kRepair,
  /// All that can be done without the devices that lag.
  kSound,
  kEverything,
};

enum class Change : std::uint8_t {
  /// It waits for the sweep under way, which it does not concern: a host, a setting, an unused
  /// link.
  kMinor,
  /// There are new ways between switches, or new LIDs. Only a repair goes on regardless.
  kGrowth,
  /// A link in use is back in Init. Activating it is the quickest cure, but if that sweep is
  /// interrupted a repair goes first.
  kBounce,
  /// Traffic is being lost. Losing a link cannot make any write unsafe, so a repair goes on.
  kLoss,
};

/// Which sweeps are due, and whether the one under way may still write.
class Agenda {
 public:
  using Moment = std::optional<TimePoint>;

  /// `on_change` must not act at once, since it is called from the middle of an actor's work.
  Agenda(const EventLoop& loop, Task on_change) : loop_{loop}, on_change_{std::move(on_change)} {}

  void note(Change change) {
    last_change_ = loop_.now();
    ++serial_;
    if (change == Change::kLoss) last_loss_ = last_change_;
    if (change == Change::kGrowth || change == Change::kBounce) last_growth_ = last_change_;
    has_bounce_ |= change == Change::kBounce;
    make_due(change == Change::kLoss ? repair_due_ : sweep_due_);
    if (interrupts(change)) interrupt();
    on_change_();
  }

  /// Something changed that readers should see, though no sweep is needed.
  void note_news() {
    has_news_ = true;
    on_change_();
  }
  bool take_news() { return std::exchange(has_news_, false); }

  /// Until some routes are in force there is nothing to repair, and no lost link interrupts a
  /// sweep. Otherwise cables that flap could keep the hosts down for as long as they do.
  void begin_bring_up(bool is_cold) {
    is_bringing_up_ = true;
    is_cold_ = is_cold;
  }
  void end_bring_up() { is_bringing_up_ = is_cold_ = false; }
  bool is_bringing_up() const { return is_bringing_up_; }
  /// No host was at work when the bring-up began, so no traffic waits for it.
  bool is_cold() const { return is_cold_; }

  void begin(Scope scope) {
    end();
    running_ = scope;
    mends_a_loss_ = std::exchange(has_bounce_, false) || repair_due_;
    repair_due_.reset();
    if (scope != Scope::kRepair) sweep_due_.reset();
  }
  /// The repair under way has so much to write that the next must not wait for it.
  void mark_long() { is_long_ = true; }
  /// Stops the writes at once. What the sweep was for is due again.
  void interrupt() {
    if (!running_) return;
    if (mends_a_loss_) make_due(repair_due_);
    if (running_ != Scope::kRepair) make_due(sweep_due_);
    end();
    on_change_();
  }
  void end() {
    running_.reset();
    mends_a_loss_ = false;
    is_long_ = false;
    ++write_epoch_;
    ++serial_;
  }
  /// For a manager that runs no sweeps. True if one was due.
  bool dismiss() {
    const bool was_due = is_due();
    repair_due_ = sweep_due_ = Moment{};
    return was_due;
  }

  std::optional<Scope> running() const { return running_; }
  /// The sweep under way is a repair, or stands in for one.
  bool mends_a_loss() const { return mends_a_loss_; }
  /// A sweep's writes go out only in the epoch in which they were handed out.
  std::uint32_t write_epoch() const { return write_epoch_; }
  /// Differs after any change, and after any sweep.
  std::uint64_t serial() const { return serial_; }
  bool is_due() const { return repair_due_ || sweep_due_; }
  Moment repair_due_since() const { return repair_due_; }
  Moment sweep_due_since() const { return sweep_due_; }
  TimePoint last_change() const { return last_change_; }
  TimePoint last_growth() const { return last_growth_; }
  TimePoint last_loss() const { return last_loss_; }

 private:
  bool interrupts(Change change) const {
    if (change == Change::kMinor) return false;
    if (running_ == Scope::kRepair) return is_long_;
    return change == Change::kGrowth || !is_bringing_up_;
  }
  void make_due(Moment& since) { since = since.value_or(loop_.now()); }

  const EventLoop& loop_;
  Task on_change_;
  Moment repair_due_;
  Moment sweep_due_;
  TimePoint last_change_;
  TimePoint last_growth_;
  TimePoint last_loss_;
  std::optional<Scope> running_;
  std::uint32_t write_epoch_ = 0;
  std::uint64_t serial_ = 0;
  bool has_bounce_ = false;
  bool mends_a_loss_ = false;
  bool is_long_ = false;
  bool is_bringing_up_ = false;
  bool is_cold_ = false;
  bool has_news_ = false;
};

}  // namespace weft
