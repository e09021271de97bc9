#include "routing/repair/stray_loops.hpp"

#include <algorithm>

#include "routing/graph/lid_masks.hpp"
#include "routing/repair/state.hpp"

namespace weft::repair {
namespace {

SwitchIndex switch_cabled_to(const Topology& topology, SwitchIndex at, std::size_t port) {
  const Node* node = topology.switches[at].get();
  return node && port < node->ports.size() && node->ports[port].peer.is_switch()
             ? node->ports[port].peer.index
             : kNobody;
}

/// By block: the LIDs whose entries may have left the baseline's, which circle on none of its
/// cables.
std::vector<LidMask> off_the_baseline(const Routes& routes, const UnsettledPorts& ports) {
  const RepairState* state = routes.repair_state.get();
  const bool all = !state || state->detached || ports.any_link_strange();
  std::vector<LidMask> lids(blocks_up_to(routes.top_lid), all ? kEveryLid : 0);
  for (SwitchIndex at = 0; !all && at < routes.lfts.size(); ++at) {
    const Lft& first = state->baseline->routes.lfts[at];
    for (const std::size_t index : routes.lfts[at].blocks_differing_from(first)) {
      if (index < lids.size())
        lids[index] |= lids_differing(routes.lfts[at].block(index), first.block(index));
    }
  }
  return lids;
}

/// Repair keeps the other LIDs' entries leading to a port where they end.
std::vector<Lid> lids_that_may_circle(const Routes& routes, const Network& network,
                                      const UnsettledPorts& ports) {
  std::vector<Lid> lids;
  std::vector<LidMask> changed;
  const std::vector<LidMask> inherited =
      routes.repair_state ? routes.repair_state->inherited : unowned_entries(routes, network);
  for (std::size_t lid = 0; lid < blocks_up_to(routes.top_lid) * kLidsPerBlock; ++lid) {
    const Home home = lid < network.homes.size() ? network.homes[lid] : Home{};
    if (home.present) continue;
    const std::size_t index = lid / kLidsPerBlock;
    bool may_circle = false;
    if (home.at == kNobody) {
      may_circle = index < inherited.size() && (inherited[index] & lid_bit(lid)) != 0;
    } else if (network.present[home.at] != 0) {
      may_circle = switch_cabled_to(*routes.topology, home.at, home.port) != kNobody;
    } else {
      if (changed.empty()) changed = off_the_baseline(routes, ports);
      may_circle = (changed[index] & lid_bit(lid)) != 0;
    }
    if (may_circle) lids.emplace_back(lid);
  }
  return lids;
}

void open_circles(const Topology& topology, std::vector<Lft>& tables, Lid lid) {
  std::vector<SwitchIndex> reached_from(tables.size(), kNobody);
  for (SwitchIndex start = 0; start < tables.size(); ++start) {
    SwitchIndex at = start;
    while (at != kNobody && reached_from[at] == kNobody) {
      reached_from[at] = start;
      const SwitchIndex next = switch_cabled_to(topology, at, tables[at].port(lid).value());
      if (next != kNobody && reached_from[next] == start) tables[at].set_port(lid, kNoPort);
      at = next;
    }
  }
}

}  // namespace

std::vector<Lft> without_stray_loops(const Routes& routes, const Network& network,
                                     const UnsettledPorts& ports) {
  std::vector<Lft> tables = routes.lfts;
  for (const Lid lid : lids_that_may_circle(routes, network, ports)) {
    open_circles(*routes.topology, tables, lid);
  }
  return tables;
}

void send_no_strays_to_overdue(std::vector<Lft>& tables, const Network& network,
                               const Topology& topology, std::span<const InstalledLft> installed) {
  for (SwitchIndex at = 0; at < std::min(tables.size(), installed.size()); ++at) {
    if (!installed[at].overdue || !topology.switches[at]) continue;
    for (const Port& port : topology.switches[at]->ports) {
      if (!port.peer.is_switch()) continue;
      PortBits inward;
      inward.insert(port.peer_port.value());
      Lft& table = tables[port.peer.index];
      for_each_lid_leaving_by(Lft{table}, inward, [&](Lid lid) {
        if (lid.value() >= network.homes.size() || !network.homes[lid.value()].present) {
          table.set_port(lid, kNoPort);
        }
      });
    }
  }
}

}  // namespace weft::repair
