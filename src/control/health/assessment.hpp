#pragma once

#include "control/health/fabric_record.hpp"
#include "weft/fabric/port_readings.hpp"

namespace weft {

/// What the manager's link damping knows of a link.
struct FlapState {
  unsigned flaps = 0;
  /// For how much longer routes keep off it.
  Duration hold{};
};

/// What is known of the links besides the record.
struct LinkEvidence {
  WallTime now;
  /// Never null.
  CounterSnapshotPtr counters = std::make_shared<const CounterSnapshot>();
  /// By either end.
  std::map<CableEnd, FlapState> damping;
  /// Links that Weft has moved the traffic off.
  std::set<Cable> drained_for_errors;
};

/// All that is known of one link's recent past.
struct LinkCondition {
  /// Link errors at both ends.
  std::uint32_t errors = 0;
  FlapState flapping;
  /// The counters of its two ends. Null for one that is away or unread.
  std::array<const PortReading*, 2> readings{};
};

namespace link_limits {
/// Within `RecentCount`'s window.
inline constexpr std::uint32_t kErrors = 10;
/// Within `CableHistory::kOutagesKept`. A host's link goes down up to three times as it boots.
inline constexpr unsigned kSwitchLinkFlaps = 3;
inline constexpr unsigned kHostLinkFlaps = 5;
/// A link that has held for this long no longer flaps.
inline constexpr std::chrono::minutes kSteadyTime{10};
}  // namespace link_limits

/// The ends may be in either order.
LinkCondition condition_of(const Cable& cable, const FabricRecord& record, const Topology& topology,
                           const LinkEvidence& evidence);

/// The record must have followed the view. The gravest come first.
std::vector<Finding> assess(const SubnetView& view, const FabricRecord& record,
                            const LinkEvidence& evidence);

}  // namespace weft
