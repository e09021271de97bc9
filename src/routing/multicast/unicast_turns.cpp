#include "routing/multicast/unicast_turns.hpp"

#include <algorithm>

namespace weft {

UnicastTurns::UnicastTurns(const Routes& routes, std::uint8_t lane)
    : lane_{lane},
      exits_{*routes.topology},
      has_hosts_(routes.topology->switches.size()),
      between_hosts_(exits_.size()),
      with_switches_(exits_.size()) {
  const std::vector<DeliveredLid> targets = delivered_lids(*routes.topology);
  for (const DeliveredLid& target : targets) {
    if (target.node.is_host()) has_hosts_[target.last_hop.from] = true;
  }
  take_in(routes, targets);
}

bool UnicastTurns::still_cover(const Routes& before, const Routes& after) {
  if (after.lanes != before.lanes || after.lfts.size() != before.lfts.size()) return false;
  std::bitset<kMaxLftBlocks> changed;
  for (std::size_t index = 0; index < after.lfts.size(); ++index) {
    for (const std::uint16_t block : after.lfts[index].blocks_differing_from(before.lfts[index])) {
      changed.set(block);
    }
  }
  // A host that comes may put to use turns that the tables held all along.
  for (HostIndex index = 0; index < after.topology->hosts.size(); ++index) {
    const NodeRef host = NodeRef::to_host(index);
    const Node* node = after.topology->find(host);
    if (node == before.topology->find(host)) continue;
    const auto hop = delivery_hop(*after.topology, host);
    if (!hop || !is_unicast(node->lid)) continue;
    if (!has_hosts_[hop->from]) return false;
    changed.set(node->lid.value() / kLidsPerBlock);
    changed.set(
        std::min((node->lid.value() + node->lid_count() - 1) / kLidsPerBlock, kMaxLftBlocks - 1));
  }
  if (changed.none()) return true;
  std::vector<DeliveredLid> targets = delivered_lids(*after.topology);
  std::erase_if(targets, [&changed](const DeliveredLid& target) {
    return !changed[target.lid.value() / kLidsPerBlock];
  });
  return !take_in(after, targets);
}

bool UnicastTurns::take_in(const Routes& routes, const std::vector<DeliveredLid>& targets) {
  const auto& switches = routes.topology->switches;
  DeliveryTree tree{exits_, routes.lfts, switches.size()};
  std::vector<Lid> walked_for(switches.size());
  bool any_is_new = false;
  const auto follow = [&](SwitchIndex at, Lid lid, Turns& turns) {
    while (std::exchange(walked_for[at], lid) != lid) {
      const PathHop hop = tree.exit(at);
      at = exits_.next_switch(hop);
      if (at == ExitIndex::kNowhere) return;
      const PathHop next = tree.exit(at);
      auto turn = turns[exits_.of(hop)][next.port.value()];
      any_is_new |= !turn && exits_.next_switch(next) != ExitIndex::kNowhere;
      turn = true;
    }
  };
  for (const DeliveredLid& target : targets) {
    tree.aim_at(target);
    // Hosts go first, so that a stretch that both kinds of traffic share counts as theirs.
    for (const bool from_hosts : {true, false}) {
      Turns& turns = from_hosts && target.node.is_host() ? between_hosts_ : with_switches_;
      for (SwitchIndex from = 0; from < switches.size(); ++from) {
        if (switches[from] && has_hosts_[from] == from_hosts &&
            (!routes.lanes || routes.lanes->service_level(from, target.lid) == lane_)) {
          follow(from, target.lid, turns);
        }
      }
    }
  }
  return any_is_new;
}

void UnicastTurns::add_to(AcyclicDependencies& dependencies, const SwitchGraph& graph,
                          bool between_hosts) const {
  const Turns& turns = between_hosts ? between_hosts_ : with_switches_;
  for (const GraphLink& in : graph.links) {
    const auto& ports = turns[exits_.of({graph.slot(in.from), in.port})];
    for (const GraphLink& out : graph.links_from(in.to)) {
      const Dependency turn{graph.id_of(in), graph.id_of(out)};
      if (ports[out.port.value()]) dependencies.try_add({&turn, 1});
    }
  }
}

}  // namespace weft
