#include "bench/tiers.hpp"

#include <algorithm>
#include <utility>

namespace weft::bench {

std::vector<Tier> switch_tiers(const Topology& topology) {
  constexpr int kFewestLeafHosts = 4;
  std::vector<int> hosts_on(topology.switches.size());
  int most = 0;
  topology.for_each_node([&](NodeRef ref, const Node& node) {
    const NodeRef leaf = node.end_port().peer;
    if (ref.is_host() && leaf.is_switch()) most = std::max(most, ++hosts_on[leaf.index]);
  });

  std::vector<bool> seen(topology.switches.size());
  Tier above;
  for (SwitchIndex index = 0; index < seen.size(); ++index) {
    seen[index] = topology.switches[index] && hosts_on[index] >= std::min(most, kFewestLeafHosts);
    if (seen[index]) above.push_back(index);
  }
  std::vector<Tier> tiers;
  while (tiers.empty() || !above.empty()) {
    tiers.push_back(std::exchange(above, {}));
    for (const SwitchIndex index : tiers.back()) {
      for (const Port& port : topology.switches[index]->ports) {
        if (!port.peer.is_switch() || seen[port.peer.index]) continue;
        seen[port.peer.index] = true;
        above.push_back(port.peer.index);
      }
    }
  }
  return tiers;
}

}  // namespace weft::bench
