#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "weft/reactor/smp_pipeline.hpp"

namespace weft {

/// Who waits for a task. A device serves them in this order, but a repair's writes come first.
enum class Purpose : std::uint8_t {
  kReading,    ///< finding out what changed
  kWriting,    ///< a step of a sweep, dropped when the sweep is interrupted
  kMulticast,  ///< tables from the tree writer
  kPeriodic,   ///< light sweeps, resweeps and audits, which give way to all the above
  kAside,      ///< polls, and reads that a host asked for: nothing waits for these
};
inline constexpr std::size_t kPurposes = 5;

constexpr Urgency urgency_of(Purpose purpose) {
  return purpose >= Purpose::kPeriodic ? Urgency::kBackground : Urgency::kUrgent;
}

/// At most one SMP's worth of work. Whether it needs that SMP is decided when its turn comes.
struct SmpTask {
  static constexpr std::uint32_t kEpochMask = 0xFFFFF;

  Purpose purpose = Purpose::kReading;
  /// The handler's place in its device, and its own number for what is to be done.
  std::uint8_t handler = 0;
  std::uint8_t operation = 0;
  /// For a sweep's writes, the low bits of the agenda's epoch.
  std::uint32_t epoch = 0;
  /// A port or a block, in 24 bits.
  std::uint32_t index = 0;
  /// Its SMP has been sent before.
  bool is_retry = false;

  std::uint64_t tag() const {
    return std::uint64_t{index} << 40 | std::uint64_t{epoch} << 20 | unsigned{handler} << 12 |
           unsigned{operation} << 4 | static_cast<unsigned>(purpose);
  }
  static SmpTask of(std::uint64_t tag) {
    return {static_cast<Purpose>(tag & 0xF), static_cast<std::uint8_t>(tag >> 12),
            static_cast<std::uint8_t>(tag >> 4), static_cast<std::uint32_t>(tag >> 20) & kEpochMask,
            static_cast<std::uint32_t>(tag >> 40)};
  }
};

/// Counts the senders that have tasks waiting or in flight. Those that lag are counted apart, so
/// that nothing need wait for them.
class Workload {
 public:
  /// `on_drained` must not act at once, since it is called from the middle of an actor's work.
  explicit Workload(Task on_drained) : on_drained_{std::move(on_drained)} {}

  std::size_t senders(Purpose purpose, bool lagging = false) const {
    return senders_[lagging][static_cast<std::size_t>(purpose)];
  }
  bool busy(Purpose purpose) const { return senders(purpose) > 0; }
  bool busy_or_lagging(Purpose purpose) const {
    return busy(purpose) || senders(purpose, true) > 0;
  }

  void enter(Purpose purpose, bool lagging = false) {
    ++senders_[lagging][static_cast<std::size_t>(purpose)];
  }
  void leave(Purpose purpose, bool lagging = false);

 private:
  Task on_drained_;
  std::array<std::array<std::size_t, kPurposes>, 2> senders_{};
};

/// One device's tasks, kept as runs so that queueing a whole table costs one entry.
class SmpQueue {
 public:
  explicit SmpQueue(Workload& workload) : workload_{workload} {}

  /// Tasks that are already waiting are not added again, which bounds the queue.
  void add(SmpTask first, std::uint32_t count);
  /// Moves a task that is waiting to the front.
  void hasten(SmpTask task);
  /// The task stays open until it is finished or put back. With a `handler`, only its tasks count.
  std::optional<SmpTask> take(Purpose purpose, std::optional<std::uint8_t> handler = {});
  void put_back(SmpTask task) { runs_.insert(runs_.begin(), {task, task.index + 1}); }
  void finish(Purpose purpose, std::uint32_t count = 1);
  /// Forgets the waiting writes of other epochs.
  void drop_writes_before(std::uint32_t epoch);
  /// Forgets the tasks that are waiting and those that were taken.
  void clear();
  bool busy(Purpose purpose) const { return open_[static_cast<std::size_t>(purpose)] > 0; }
  bool is_lagging() const { return is_lagging_; }
  void set_lagging(bool lagging);

 private:
  struct Run {
    SmpTask next;
    std::uint32_t end;
  };

  /// The run that holds all these tasks.
  std::vector<Run>::iterator find(SmpTask first, std::uint32_t count);

  Workload& workload_;
  std::vector<Run> runs_;
  std::array<std::uint32_t, kPurposes> open_{};
  bool is_lagging_ = false;
};

}  // namespace weft
