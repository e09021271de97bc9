#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "weft/reactor/smp_pipeline.hpp"

namespace weft {

/// Who waits for a chore. A device serves them in this order.
enum class Purpose : std::uint8_t {
  kReading,  ///< finding out what changed
  kWriting,  ///< a step of a sweep, dropped as soon as the fabric changes
  kBlocks,   ///< tables from the multicast actor
  kPatrol,   ///< light sweeps, resweeps and audits, which give way to all the above
  kAside,    ///< polls, and reads that a host asked for: nothing waits for these
};
inline constexpr std::size_t kPurposes = 5;

constexpr Urgency urgency_of(Purpose purpose) {
  return purpose >= Purpose::kPatrol ? Urgency::kBackground : Urgency::kUrgent;
}

enum class Chore : std::uint8_t {
  kReadDescription,
  kReadPort,
  kConfirmLink,
  kReadSmInfo,
  kSendSmCommand,

  kSetAddress,
  kSetLanes,
  kArmSwitchLink,
  kActivateSwitchLink,
  kArmHostLink,
  kActivateHostLink,
  kDisablePort,

  kReadPKeys,
  kPlanPKeys,
  kWritePKeys,
  kPlanQos,
  kWriteSlToVl,
  kWriteArbitration,
  kAuditSlToVl,
  kWriteBlock,
  kAuditBlock,

  // Switches alone.
  kReadSwitchInfo,
  kClearPortStateChange,
  kWriteSwitchInfo,
  kReadLft,
  kAuditLft,
  kFillLft,
  kWriteWave,
  kPlanEnforcement,
  kWriteEnforcement,
  kReadEnforcement,
  kShowPKeys,
};

/// At most one SMP's worth of work. Whether it needs that SMP is decided when its turn comes.
struct Item {
  Purpose purpose;
  Chore chore;
  /// A port, a block or a modifier, as the chore has it.
  std::uint32_t index = 0;

  std::uint64_t tag() const {
    return std::uint64_t{index} << 16 | static_cast<unsigned>(chore) << 8 |
           static_cast<unsigned>(purpose);
  }
  static Item of(std::uint64_t tag) {
    return {static_cast<Purpose>(tag & 0xFF), static_cast<Chore>(tag >> 8 & 0xFF),
            static_cast<std::uint32_t>(tag >> 16)};
  }
};

/// The items that are waiting or in flight across the whole fabric.
class Workload {
 public:
  /// `on_drained` must not act at once, since it is called from the middle of an actor's work.
  explicit Workload(Task on_drained) : on_drained_{std::move(on_drained)} {}

  bool busy(Purpose purpose) const { return open_[static_cast<std::size_t>(purpose)] > 0; }
  std::uint64_t reads_finished() const { return reads_finished_; }

  void add(Purpose purpose, std::size_t count) {
    open_[static_cast<std::size_t>(purpose)] += count;
  }

  void finish(Purpose purpose, std::size_t count = 1) {
    if (count == 0) return;
    if (purpose == Purpose::kReading) reads_finished_ += count;
    if ((open_[static_cast<std::size_t>(purpose)] -= count) == 0) on_drained_();
  }

 private:
  Task on_drained_;
  std::array<std::size_t, kPurposes> open_{};
  std::uint64_t reads_finished_ = 0;
};

/// One device's items, kept as runs so that queueing a whole table costs one entry.
class ChoreList {
 public:
  explicit ChoreList(Workload& workload) : workload_{workload} {}

  /// Items that are already waiting are not added again, which bounds the list.
  void add(Item first, std::uint32_t count);
  /// The item stays open until `finish`.
  std::optional<Item> take(Purpose purpose);
  void finish(Purpose purpose);
  /// Forgets the items that are waiting and those that were taken.
  void clear();
  bool busy(Purpose purpose) const { return open_[static_cast<std::size_t>(purpose)] > 0; }

 private:
  struct Run {
    Item next;
    std::uint32_t end;
  };

  Workload& workload_;
  std::vector<Run> runs_;
  std::array<std::uint32_t, kPurposes> open_{};
};

}  // namespace weft
