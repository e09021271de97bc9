#pragma once

#include <string_view>
#include <vector>

#include "actors/device/smp_handler.hpp"

namespace weft {

/// Something that a device holds in blocks of one SMP each. It is *wanted*, and block by block
/// *confirmed*, *unknown* or *refused*. This class sends what is unknown, one Set at a time for
/// each block so that an older one never lands last. A subclass says what is wanted.
class Table : public SmpHandler {
 public:
  using Block = std::uint32_t;

  struct Kind {
    std::string_view name;
    AttributeId attribute;
    /// When it is planned and written: in a step of a sweep, or else as soon as it changes.
    std::optional<SweepStep> step;
    Purpose purpose = Purpose::kWriting;
  };

  Table(DeviceActor& device, const Kind& kind);

  std::string_view name() const { return kind_.name; }
  /// No traffic may flow without it.
  virtual bool is_vital() const { return false; }
  bool is_confirmed() const { return count(State::kUnknown) == 0 && !is_refused(); }
  bool is_refused() const { return count(State::kRefused) > 0; }
  void retry_refused();
  /// Sends what is unknown, unless that is for a sweep to do.
  void catch_up();

 protected:
  enum class State : std::uint8_t { kUnused, kUnknown, kConfirmed, kRefused };

  /// Works out what is wanted, and marks the blocks that change as unknown.
  virtual void plan() {}
  virtual std::uint32_t modifier(Block block) const { return block; }
  /// Nothing if the block is not read back.
  virtual std::optional<std::uint32_t> read_modifier(Block block) const { return modifier(block); }
  /// False if the device has turned out to have no such block.
  virtual bool exists(Block /*block*/) const { return true; }
  virtual SmpData wanted(Block block) const = 0;
  virtual bool is_due(Block block) const { return state(block) == State::kUnknown; }
  /// These two return whether the block is now confirmed. `found` is null after a refusal.
  virtual bool take_written(Block block, const SmpData& sent, const SmpData& answer);
  virtual bool take_read(Block block, const SmpData* found);
  virtual void on_refusal(Block /*block*/) {}
  /// An audit has found that a confirmed block holds something else.
  virtual void on_drift(Block block);

  void start(SweepStep step) override;
  void audit() override;

  AttributeId attribute() const { return kind_.attribute; }
  std::size_t size() const { return blocks_.size(); }
  void resize(std::size_t size, State state_of_new);
  State state(Block block) const { return block < size() ? blocks_[block].state : State::kUnused; }
  std::size_t count(State state) const { return counts_[static_cast<std::size_t>(state)]; }
  void mark(Block first, std::size_t count, State state);
  bool is_being_written(Block block) const { return blocks_[block].is_in_flight; }
  bool may_have_changed(Block block) const { return blocks_[block].was_sent; }
  void write(Block first, std::size_t count) { queue(kind_.purpose, kWrite, first, count); }
  void read(Purpose purpose, Block first, std::size_t count) {
    queue(purpose, kRead, first, count);
  }
  void audit_blocks(Block first, std::size_t count) {
    queue(Purpose::kPeriodic, kAudit, first, count);
  }
  /// For blocks that are probably right already: reads each, and writes it only if it differs.
  void check(Block first, std::size_t count) { queue(kind_.purpose, kCheck, first, count); }

 private:
  enum Operation : std::uint8_t { kPlan, kWrite, kRead, kCheck, kAudit };

  struct Entry {
    State state = State::kUnused;
    bool is_in_flight = false;
    /// Its turn came while an earlier Set was in flight.
    bool missed_turn = false;
    /// A Set has been sent since it was last confirmed.
    bool was_sent = false;
  };

  bool compose(SmpTask task, Smp& smp) final;
  void complete(SmpTask task, const Smp& smp, const SmpReply& reply) final;
  void withdraw(SmpTask task) final;
  void on_tasks_dropped() final;
  void complete_write(Block block, const Smp& smp, const SmpReply& reply);
  Subject refusal_subject() const;
  void review_refusal();

  const Kind& kind_;
  std::vector<Entry> blocks_;
  std::array<std::uint32_t, 4> counts_{};
  bool is_reported_ = false;
};

}  // namespace weft
