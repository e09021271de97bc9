#include "routing/repair/stray_loops.hpp"

#include <algorithm>
#include <optional>

#include "routing/lid_masks.hpp"
#include "routing/repair/state.hpp"

namespace weft::repair {
namespace {

SwitchIndex switch_cabled_to(const Topology& topology, SwitchIndex at, std::size_t port) {
  const Node* node = topology.switches[at].get();
  return node && port < node->ports.size() && node->ports[port].peer.is_switch()
             ? node->ports[port].peer.index
             : kNobody;
}

/// Repair keeps the other LIDs' entries leading to a port where they end.
LidMask stray_lids(const Topology& topology, const Network& network, std::size_t index) {
  LidMask stray = 0;
  for (std::size_t lid = index * kLidsPerBlock; lid < (index + 1) * kLidsPerBlock; ++lid) {
    const Home home = network.is_routed(Lid{lid}) ? network.homes[lid] : Home{};
    if (home.at == kNobody ||
        (!home.present && switch_cabled_to(topology, home.at, home.port) != kNobody)) {
      stray |= lid_bit(lid);
    }
  }
  return stray;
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

bool is_in_force(const InstalledLft& installed, const Node& node, Lid lid, PortNum exit) {
  return !installed.idle && !installed.unknown[lid.value() / kLidsPerBlock] &&
         installed.table.port(lid) == exit && node.port(exit).info.state() == PortState::kActive;
}

}  // namespace

BlindExits::BlindExits(const Topology& topology) : topology_{topology} {
  for (SwitchIndex at = 0; at < topology.switches.size(); ++at) {
    const Node* node = topology.switches[at].get();
    for (std::size_t port = 1; node != nullptr && port < node->ports.size(); ++port) {
      if (is_blind(node->ports[port])) exits_.emplace_back(at, PortNum{port});
    }
  }
}

void BlindExits::open_no_paths(std::vector<Lft>& tables, Lid top,
                               std::span<const InstalledLft> installed) const {
  for (unsigned number = 1; any() && number <= top.value(); ++number) {
    const Lid lid{number};
    const auto is_used = [&](const auto& exit) {
      return tables[exit.first].port(lid) == exit.second;
    };
    if (std::none_of(exits_.begin(), exits_.end(), is_used)) continue;
    const auto exit_at = [&](SwitchIndex at) { return tables[at].port(lid).value(); };
    for (SwitchIndex at = 0; at < std::min(tables.size(), installed.size()); ++at) {
      const Node* node = topology_.switches[at].get();
      if (node != nullptr && end_path_from(at, exit_at) &&
          !is_in_force(installed[at], *node, lid, tables[at].port(lid))) {
        tables[at].set_port(lid, kNoPort);
      }
    }
  }
}

std::vector<Lft> without_stray_loops(const Routes& routes) {
  std::optional<Network> fresh;
  const Network& network =
      routes.repair_state ? routes.repair_state->network : fresh.emplace(routes);
  std::vector<Lft> tables = routes.lfts;
  for (std::size_t index = 0; index < blocks_up_to(routes.top_lid); ++index) {
    const LidMask stray = stray_lids(*routes.topology, network, index);
    if (stray == 0) continue;
    LidMask with_entries = 0;
    for (const Lft& table : tables) {
      with_entries |= lids_differing(table.block(index), Lft::kEmptyBlock);
    }
    for_each_set_bit(stray & with_entries, [&](std::size_t column) {
      open_circles(*routes.topology, tables, Lid{index * kLidsPerBlock + column});
    });
  }
  return tables;
}

}  // namespace weft::repair
