#include "bench/fault_sites.hpp"

#include <algorithm>
#include <array>
#include <random>

#include "bench/tiers.hpp"
#include "weft/fabric/joined_switches.hpp"
#include "weft/fabric/topology_edit.hpp"

namespace weft::bench {
namespace {

constexpr std::size_t kManyLinks = 100;

class SitePicker {
 public:
  SitePicker(const Topology& topology, std::uint64_t seed)
      : topology_{topology},
        home_{topology.manager.is_switch() ? topology.manager
                                           : topology.find(topology.manager)->end_port().peer},
        random_{seed} {
    for (const NodeRef ref : reachable_nodes(topology)) {
      if (ref.is_switch()) switches_.push_back(ref);
    }
  }

  /// On a leaf if that can be, and on the manager's switch only if it must be.
  FaultSites one_cable(bool to_host) {
    std::array<std::vector<FaultSites>, 3> by_preference;
    for (const NodeRef ref : switches_) {
      const std::vector<Port>& ports = topology_.find(ref)->ports;
      auto& choices = by_preference[ref == home_ ? 2 : has_hosts(ref) ? 0 : 1];
      for (std::size_t number = 1; number < ports.size(); ++number) {
        const NodeRef peer = ports[number].peer;
        if (peer && peer != topology_.manager && peer.is_host() == to_host) {
          choices.push_back({{ref, PortNum{number}}});
        }
      }
    }
    for (const auto& choices : by_preference) {
      if (!choices.empty()) return any_of(choices);
    }
    return {};
  }

  FaultSites one_switch(bool with_hosts) {
    std::vector<FaultSites> choices;
    for (const NodeRef ref : switches_) {
      if (ref != home_ && has_hosts(ref) == with_hosts) choices.push_back({{ref}});
    }
    return any_of(choices);
  }

  /// A fat tree falls into pods without its top tier, and a two-tier dragonfly into groups
  /// without the links within that tier.
  FaultSites pod() {
    const std::vector<Tier> tiers = switch_tiers(topology_);
    std::vector<bool> is_top(topology_.switches.size());
    for (const SwitchIndex index : tiers.back()) is_top[index] = true;
    JoinedSwitches islands{topology_.switches.size()};
    for (const NodeRef ref : switches_) {
      for (const Port& port : topology_.find(ref)->ports) {
        if (!port.peer.is_switch() || is_top[ref.index]) continue;
        if (tiers.size() == 2 || !is_top[port.peer.index]) islands.join(ref.index, port.peer.index);
      }
    }
    std::vector<FaultSites> pods(topology_.switches.size());
    for (const NodeRef ref : switches_) pods[islands.leader(ref.index)].push_back({ref});
    std::erase_if(pods, [&](const FaultSites& pod) {
      return pod.size() < 2 || std::ranges::count(pod, home_, &harness::FaultSite::node) > 0;
    });
    return any_of(pods);
  }

  /// At most a quarter of the links, and none of a random spanning tree, so nothing is cut off.
  FaultSites many_links() {
    JoinedSwitches islands{topology_.switches.size()};
    FaultSites links;
    for (const NodeRef ref : switches_) {
      const std::vector<Port>& ports = topology_.find(ref)->ports;
      for (std::size_t number = 1; number < ports.size(); ++number) {
        const NodeRef peer = ports[number].peer;
        if (!peer.is_switch() || peer <= ref) continue;
        if (ref == home_ || peer == home_) {
          islands.join(ref.index, peer.index);
        } else {
          links.push_back({ref, PortNum{number}});
        }
      }
    }
    for (std::size_t left = links.size(); left > 1; --left) {
      std::swap(links[left - 1], links[random_() % left]);
    }
    FaultSites spare;
    for (const harness::FaultSite& link : links) {
      const NodeRef peer = topology_.find(link.node)->port(*link.port).peer;
      if (!islands.join(link.node.index, peer.index)) spare.push_back(link);
    }
    spare.resize(std::min({spare.size(), kManyLinks, links.size() / 4}));
    return spare;
  }

 private:
  FaultSites any_of(const std::vector<FaultSites>& choices) {
    return choices.empty() ? FaultSites{} : choices[random_() % choices.size()];
  }

  bool has_hosts(NodeRef ref) const {
    return std::ranges::any_of(topology_.find(ref)->ports,
                               [](const Port& port) { return port.peer.is_host(); });
  }

  const Topology& topology_;
  /// The manager's switch.
  NodeRef home_;
  /// Those that the manager reaches.
  std::vector<NodeRef> switches_;
  std::mt19937_64 random_;
};

}  // namespace

FaultSites pick_sites(const Topology& topology, Event fault, std::uint64_t seed) {
  SitePicker picker{topology, seed};
  switch (fault) {
    case Event::kLinkDown:
    case Event::kHostDown:
      return picker.one_cable(fault == Event::kHostDown);
    case Event::kSwitchDown: {
      const FaultSites spine = picker.one_switch(false);
      return spine.empty() ? picker.one_switch(true) : spine;
    }
    case Event::kLeafDown:
      return picker.one_switch(true);
    case Event::kPodDown:
      return picker.pod();
    case Event::kLinksDown:
      return picker.many_links();
    default:
      return {};
  }
}

}  // namespace weft::bench
