#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "weft/routing/routes.hpp"

// These functions read only `topology`, `lfts` and any `hops` of the routes, so they take any
// tables.

namespace weft {

/// A port by which a path leaves a switch.
struct PathHop {
  SwitchIndex from = 0;
  PortNum port;

  auto operator<=>(const PathHop&) const = default;
};

/// For people: `"leaf 3" (0x...) port 19 -> "spine 1" (0x...) port 3`.
std::string hop_label(const Topology& topology, PathHop hop);

struct TracedPath {
  enum class End : std::uint8_t { kArrived, kLost, kLoop };

  /// The links between switches, as far as the packet got.
  std::vector<PathHop> hops;
  End end = End::kLost;

  bool arrived() const { return end == End::kArrived; }
};

/// Follows the tables from a switch, or from a host's switch, to one of the LIDs of `to`.
TracedPath trace_path(const Routes& routes, NodeRef from, NodeRef to, unsigned lid_offset = 0);

/// One direction of a link between switches.
struct BusyLink {
  PathHop hop;
  /// Ordered pairs of hosts. With LMC, a pair counts once for each LID.
  std::uint64_t host_pairs = 0;
  /// Its data rate.
  double gbps = 0;
  /// The pairs, each weighed by its hosts' rates. A usual pair counts as 1.
  double load = 0;
};

/// Aggregation nodes take no part in the traffic.
struct RouteQuality {
  std::uint64_t unreachable_host_pairs = 0;
  /// Links that host pairs cross, over the fewest that they could.
  double stretch = 1;
  /// The ten with the most load for their rate, in falling order.
  std::vector<BusyLink> busiest_links;
  /// The most on any link, whatever its rate.
  std::uint64_t most_link_pairs = 0;
  /// A usual host's share of its line rate when all send to all. The busiest link sets the pace.
  double all_to_all_bandwidth = 1;
  /// A flow's mean share of line rate when each host sends to one other, over 64 permutations.
  /// A flow gets 1/n if its busiest link carries n. Shifts follow the order of the descriptions.
  double random_bandwidth = 1;
  double shift_bandwidth = 1;

  std::uint64_t busiest_link_pairs() const { return most_link_pairs; }
};

RouteQuality measure_quality(const Routes& routes);

/// `RouteQuality::shift_bandwidth` alone, from fewer permutations.
double estimate_shift_bandwidth(const Routes& routes);

/// Ordered pairs of the hosts in the later topology.
struct PathChanges {
  /// The earlier tables no longer take them there.
  std::uint64_t broken = 0;
  /// Their path was still whole, and the later tables give another.
  std::uint64_t intact_moved = 0;
};

/// Switches are matched by GUID.
PathChanges compare_paths(const Routes& earlier, const Routes& later);

}  // namespace weft
