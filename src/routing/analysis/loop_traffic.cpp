#include "weft/routing/loop_traffic.hpp"

namespace weft {
namespace {

/// The LID of a host whose packets for `destination` pass through this switch, or `kNoLid`.
Lid sender_through(const Routes& routes, SwitchIndex through, Lid destination) {
  const Topology& topology = *routes.topology;
  // Each switch has one entry for the LID, so only `through` itself can be met again.
  for (std::vector<SwitchIndex> open{through}; !open.empty();) {
    const Node& node = *topology.switches[open.back()];
    open.pop_back();
    for (const Port& port : node.ports) {
      if (port.peer.is_host() && topology.find(port.peer)->lid != kNoLid) {
        return topology.find(port.peer)->lid;
      }
      if (port.peer.is_switch() && port.peer.index != through &&
          routes.lfts[port.peer.index].port(destination) == port.peer_port) {
        open.push_back(port.peer.index);
      }
    }
  }
  return kNoLid;
}

}  // namespace

std::vector<LoopPath> paths_round(const Routes& routes, std::span<const Channel> loop,
                                  std::size_t most_for_each_turn) {
  std::vector<LoopPath> paths;
  for (std::size_t turn = 0; turn < loop.size(); ++turn) {
    const Channel& first = loop[turn];
    const Channel& second = loop[(turn + 1) % loop.size()];
    const std::size_t end = paths.size() + most_for_each_turn;
    for (const auto& host : routes.topology->hosts) {
      for (unsigned offset = 0; host && offset < host->lid_count() && paths.size() < end;
           ++offset) {
        const Lid lid{host->lid.value() + offset};
        if (routes.lfts[first.from].port(lid) != first.port ||
            routes.lfts[second.from].port(lid) != second.port) {
          continue;
        }
        const Lid source = sender_through(routes, first.from, lid);
        if (source != kNoLid) paths.push_back({turn, source, lid});
      }
    }
  }
  return paths;
}

}  // namespace weft
