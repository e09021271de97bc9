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
constexpr std::size_t kFlappingLinks = 6;
constexpr std::size_t kLinksForEachSlowOne = 200;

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
        if (peer != topology_.manager && (to_host ? runs_jobs(peer) : peer.is_switch())) {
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

  /// At most a quarter of the links.
  FaultSites many_links() {
    auto [spare, count] = spare_links();
    spare.resize(std::min({spare.size(), kManyLinks, count / 4}));
    return spare;
  }

  /// A leaf's uplink to pull, and cables to flap or a switch of the top tier to hang, elsewhere.
  Ailment ailment(bool flaps) {
    const FaultSites spare = spare_links().first;
    const auto pulled = std::ranges::find_if(spare, [&](const harness::FaultSite& link) {
      return has_hosts(link.node) || has_hosts(far_end(link));
    });
    if (pulled == spare.end()) return {};
    const auto is_elsewhere = [&](NodeRef ref) {
      return ref != home_ && ref != pulled->node && ref != far_end(*pulled);
    };
    Ailment ailment{{*pulled}};
    if (flaps) {
      for (const harness::FaultSite& link : spare) {
        if (ailment.flapping.size() == kFlappingLinks) break;
        if (is_elsewhere(link.node) && is_elsewhere(far_end(link)))
          ailment.flapping.push_back(link);
      }
      return ailment.flapping.empty() ? Ailment{} : ailment;
    }
    std::vector<FaultSites> choices;
    const std::vector<Tier> tiers = switch_tiers(topology_);
    for (const SwitchIndex index : tiers.back()) {
      if (is_elsewhere(NodeRef::to_switch(index))) choices.push_back({{NodeRef::to_switch(index)}});
    }
    if (choices.empty()) return {};
    ailment.hung = any_of(choices).front().node;
    return ailment;
  }

  /// Each link between switches once, in random order.
  FaultSites switch_links(bool with_home) {
    FaultSites links;
    for (const NodeRef ref : switches_) {
      const std::vector<Port>& ports = topology_.find(ref)->ports;
      for (std::size_t number = 1; number < ports.size(); ++number) {
        const NodeRef peer = ports[number].peer;
        if (!peer.is_switch() || peer <= ref) continue;
        if (with_home || (ref != home_ && peer != home_)) links.push_back({ref, PortNum{number}});
      }
    }
    for (std::size_t left = links.size(); left > 1; --left) {
      std::swap(links[left - 1], links[random_() % left]);
    }
    return links;
  }

 private:
  /// The links outside a random spanning tree, so that nothing is cut off without them, and the
  /// number of links that they were chosen from.
  std::pair<FaultSites, std::size_t> spare_links() {
    JoinedSwitches islands{topology_.switches.size()};
    if (home_.is_switch()) {
      for (const Port& port : topology_.find(home_)->ports) {
        if (port.peer.is_switch()) islands.join(home_.index, port.peer.index);
      }
    }
    const FaultSites links = switch_links(false);
    FaultSites spare;
    for (const harness::FaultSite& link : links) {
      if (!islands.join(link.node.index, far_end(link).index)) spare.push_back(link);
    }
    return {spare, links.size()};
  }

  NodeRef far_end(const harness::FaultSite& link) const {
    return topology_.find(link.node)->port(*link.port).peer;
  }

  bool runs_jobs(NodeRef ref) const {
    return ref.is_host() && !topology_.find(ref)->is_aggregation_node();
  }

  FaultSites any_of(const std::vector<FaultSites>& choices) {
    return choices.empty() ? FaultSites{} : choices[random_() % choices.size()];
  }

  bool has_hosts(NodeRef ref) const {
    return std::ranges::any_of(topology_.find(ref)->ports,
                               [&](const Port& port) { return runs_jobs(port.peer); });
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

// With a seed of its own, since a manager may remember the cables that `links_down` took.
Ailment pick_ailment(const Topology& topology, Event event, std::uint64_t seed) {
  return SitePicker{topology, ~seed}.ailment(event == Event::kBesideFlaps);
}

Topology with_slow_links(const Topology& topology, std::uint64_t seed) {
  FaultSites links = SitePicker{topology, seed}.switch_links(true);
  links.resize((links.size() + kLinksForEachSlowOne - 1) / kLinksForEachSlowOne);
  TopologyEditor editor{topology};
  for (const auto& [node, number] : links) {
    const Port& port = topology.find(node)->port(*number);
    editor.link(node, *number, port.peer, port.peer_port,
                {.width = 1, .speed = LinkKind::of(port).speed});
  }
  return editor.snapshot();
}

std::vector<const Node*> other_hosts(const Topology& topology) {
  const Guid own = topology.find(topology.manager)->node_guid();
  std::vector<const Node*> hosts;
  for (const NodeRef ref : reachable_nodes(topology)) {
    const Node& node = *topology.find(ref);
    // ibsim attaches a program to an adapter's first port.
    if (ref.is_host() && !node.is_aggregation_node() && node.node_guid() != own &&
        node.number_of(0) == PortNum{1}) {
      hosts.push_back(&node);
    }
  }
  return hosts;
}

Topology without_sites(const Topology& topology, const FaultSites& sites) {
  TopologyEditor editor{topology};
  for (const auto& [node, port] : sites) port ? editor.unlink(node, *port) : editor.remove(node);
  editor.drop_unreachable();
  return editor.snapshot();
}

}  // namespace weft::bench
