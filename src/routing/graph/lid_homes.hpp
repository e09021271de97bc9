#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "routing/graph/cabling.hpp"
#include "weft/config/routing_options.hpp"

namespace weft {

/// Where a LID is, or last was, delivered.
struct Home {
  SwitchIndex at = kNobody;
  std::uint8_t port = 0;
  bool present = false;
  /// Routes to it count as load. Not so for a switch, an aggregation node or an ignored port.
  bool weighs = false;
  /// Other than 1 only in `Network::by_host_rate`.
  std::uint8_t weight = 1;

  bool is_host() const { return port != 0; }
};

struct HomeChanges {
  /// LIDs that are new or have moved, and LIDs that are back where they were.
  std::vector<Lid> rehomed;
  std::vector<Lid> back;
};

/// Where each LID is, and how many hosts each switch has. It remembers the hosts that are away.
struct LidHomes {
  /// `differing` are the slots in which the two generations do not share a node.
  HomeChanges follow(const Topology& earlier, const Topology& later, std::vector<NodeRef> differing,
                     const RoutingOptions& options);

  /// `later`, with the hosts that left put back wherever their port and LIDs are still free.
  TopologyPtr with_absent_hosts(const Topology& earlier, const Cabling& cabling,
                                TopologyPtr later) const;

  Lid top_lid() const { return homes.empty() ? kNoLid : Lid{homes.size() - 1}; }

  /// By LID.
  std::vector<Home> homes;
  /// By switch: its hosts that weigh, now and at most. Loads count the most, so that a host's
  /// absence changes nothing.
  std::vector<std::uint16_t> senders_present;
  std::vector<std::uint16_t> senders;
  /// By switch: it has had a host of any kind, so its routes to hosts must be safe.
  std::vector<std::uint8_t> has_hosts;

 private:
  void move_in(const Node& node, Home home, HomeChanges& changes);
  void move_out(const Node& node, Home home);

  /// The hosts that left, while their slots are empty.
  std::map<HostIndex, std::shared_ptr<const Node>> departed_;
};

}  // namespace weft
