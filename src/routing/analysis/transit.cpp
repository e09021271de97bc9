#include "weft/routing/transit.hpp"

#include "routing/graph/lid_masks.hpp"

namespace weft {

bool carries_transit(const Routes& routes, SwitchIndex at) {
  const Node* node = routes.topology->find(NodeRef::to_switch(at));
  if (node == nullptr) return false;
  bool passes_some_on = false;
  for (const Port& port : node->ports) {
    if (passes_some_on || !port.peer.is_switch()) continue;
    PortBits way_here;
    way_here.insert(port.peer_port.value());
    for_each_lid_leaving_by(routes.lfts[port.peer.index], way_here, [&](Lid lid) {
      const std::size_t exit = routes.lfts[at].port(lid).value();
      passes_some_on |= exit < node->ports.size() && node->ports[exit].peer.is_switch();
    });
  }
  return passes_some_on;
}

}  // namespace weft
