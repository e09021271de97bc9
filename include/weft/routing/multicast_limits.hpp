#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "weft/fabric/topology.hpp"
#include "weft/routing/quality.hpp"

namespace weft {

/// What a link can carry, or what a group needs of every link that it crosses.
struct LinkCapacity {
  std::uint8_t mtu = 0;
  std::uint32_t mbps = 0;

  /// The link at a port of a node that is present.
  static LinkCapacity at(const Topology& topology, const Node& node, const Port& port);

  bool carries(LinkCapacity needs) const { return mtu >= needs.mtu && mbps >= needs.mbps; }
  auto operator<=>(const LinkCapacity&) const = default;
};

/// What the switches, and the links between them, allow a multicast group.
class MulticastLimits {
 public:
  /// It reads only the switches that have changed.
  void follow(TopologyPtr topology);

  /// The highest MLID that every switch with a multicast table can hold.
  Lid highest_mlid() const;
  /// What every link between switches carries.
  LinkCapacity narrowest() const { return least_.link; }

  /// The switch port by which packets reach an end port.
  std::optional<PathHop> attachment_of(NodeRef port) const;
  /// Whether links that carry `needs` lead from `port` to `other` or, if that is nowhere, to the
  /// part of the fabric that has the most hosts.
  bool connects(NodeRef port, NodeRef other, LinkCapacity needs);

 private:
  struct Least {
    LinkCapacity link{0xFF, 0xFFFF'FFFF};
    unsigned mlids = kPermissiveLid.value() - kFirstMulticastLid.value();

    void lower_to(const Least& other);
  };

  struct Islands {
    /// By switch index.
    std::vector<std::uint32_t> of_switch;
    std::uint32_t largest = 0;
  };

  static Least least_of(const Node* node);
  Islands islands_for(LinkCapacity needs) const;

  TopologyPtr topology_ = std::make_shared<const Topology>();
  std::vector<Least> by_switch_;
  Least least_;
  /// Only for needs that some link fails.
  std::map<LinkCapacity, Islands> islands_;
};

}  // namespace weft
