#include "routing/repair/unsettled_ports.hpp"

#include <algorithm>

namespace weft::repair {
namespace {

bool is_in_force(const InstalledLft& installed, const Node& node, Lid lid, PortNum exit) {
  return !installed.idle && !installed.unknown[lid.value() / kLidsPerBlock] &&
         installed.table.port(lid) == exit && node.port(exit).info.state() == PortState::kActive;
}

}  // namespace

UnsettledPorts::UnsettledPorts(const Topology& topology, const Network& network)
    : topology_{topology} {
  for (SwitchIndex at = 0; at < topology.switches.size(); ++at) {
    const Node* node = topology.switches[at].get();
    const bool known = at < network.size();
    if (!node ||
        (known && network.settled[at] != 0 && network.topology->switches[at].get() == node))
      continue;
    for (std::size_t number = 1; number < node->ports.size(); ++number) {
      const Port& port = node->ports[number];
      if (is_blind(port)) blind_exits_.emplace_back(at, PortNum{number});
      any_link_inactive_ |= is_inactive_switch_link(port);
      any_link_strange_ |= port.peer.is_switch() &&
                           (!known || network.cabling->beyond(at, number) != port.peer.index);
    }
  }
}

void UnsettledPorts::open_no_blind_paths(std::vector<Lft>& tables, Lid top,
                                         std::span<const InstalledLft> installed) const {
  for (unsigned number = 1; any_exit_blind() && number <= top.value(); ++number) {
    const Lid lid{number};
    const auto is_used = [&](const auto& exit) {
      return tables[exit.first].port(lid) == exit.second;
    };
    if (std::none_of(blind_exits_.begin(), blind_exits_.end(), is_used)) continue;
    const auto exit_at = [&](SwitchIndex at) { return tables[at].port(lid).value(); };
    for (SwitchIndex at = 0; at < std::min(tables.size(), installed.size()); ++at) {
      const Node* node = topology_.switches[at].get();
      if (node != nullptr && path_ends_blind(at, exit_at) &&
          !is_in_force(installed[at], *node, lid, tables[at].port(lid))) {
        tables[at].set_port(lid, kNoPort);
      }
    }
  }
}

}  // namespace weft::repair
