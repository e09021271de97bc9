#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <utility>
#include <vector>

#include "weft/base/time.hpp"
#include "weft/fabric/topology.hpp"
#include "weft/wire/port_counters.hpp"

namespace weft {

/// A count over the last ten to twenty minutes.
class RecentCount {
 public:
  static constexpr std::chrono::minutes kWindow{10};

  void add(std::uint64_t more) {
    current_ = static_cast<std::uint32_t>(std::min<std::uint64_t>(current_ + more, 1U << 30));
  }
  void start_window() { previous_ = std::exchange(current_, 0); }
  std::uint32_t value() const { return previous_ + current_; }

 private:
  std::uint32_t previous_ = 0;
  std::uint32_t current_ = 0;
};

/// One port's counters as it last reported them, and what follows from how they changed.
struct PortReading {
  std::array<std::uint64_t, kTrafficCounters> traffic{};
  std::array<std::uint32_t, kErrorCounters> errors{};
  /// A bit for each `PortCounter` that the port has, and for each that has stopped at its maximum.
  std::uint32_t known = 0;
  std::uint32_t stuck = 0;
  /// The errors that a bad cable causes, but for those of a link going down or coming up.
  RecentCount link_errors;
  RecentCount link_downs;
  /// Bytes a second between the last two readings. Negative if unknown.
  float sent = -1;
  float received = -1;
  TimePoint read_at;

  static constexpr std::uint32_t bit_of(PortCounter counter) { return 1U << index_of(counter); }
  bool has(PortCounter counter) const { return (known & bit_of(counter)) != 0; }
  bool is_stuck(PortCounter counter) const { return (stuck & bit_of(counter)) != 0; }
  std::uint64_t value(PortCounter counter) const {
    const std::size_t index = index_of(counter);
    return index < kErrorCounters ? errors[index] : traffic[index - kErrorCounters];
  }
};

struct NodeReadings {
  Guid port_guid;
  /// As `Node::ports`.
  std::vector<PortReading> ports;
};

/// What other threads know of the counters.
struct CounterSnapshot {
  /// As in `Topology`.
  std::vector<std::shared_ptr<const NodeReadings>> switches;
  std::vector<std::shared_ptr<const NodeReadings>> hosts;

  /// Counter sweeps that have ended, and of the last: its length, and the ports read and not read.
  std::uint64_t sweeps = 0;
  Duration sweep_time{};
  std::size_t ports_read = 0;
  std::size_t ports_unread = 0;

  /// Null if that port has not been read.
  const PortReading* find(NodeRef ref, const Node& node, PortNum port) const {
    const auto& nodes = ref.is_switch() ? switches : hosts;
    const NodeReadings* found = ref.index < nodes.size() ? nodes[ref.index].get() : nullptr;
    const std::size_t position = ref.is_switch() ? port.value() : 0;
    if (found == nullptr || found->port_guid != node.port_guid() || position >= found->ports.size())
      return nullptr;
    return found->ports[position].known != 0 ? &found->ports[position] : nullptr;
  }
};

using CounterSnapshotPtr = std::shared_ptr<const CounterSnapshot>;

}  // namespace weft
