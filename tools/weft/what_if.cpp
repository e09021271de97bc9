#include "what_if.hpp"

#include <algorithm>
#include <set>

#include "weft/base/text.hpp"
#include "weft/fabric/topology_edit.hpp"

namespace weft::cli {
namespace {

Result<std::pair<NodeRef, PortNum>> find_link(const Topology& topology, std::string_view name) {
  const std::size_t colon = name.rfind(':');
  const auto number = parse_unsigned(trim(name.substr(colon + 1)), 10);
  if (colon == std::string_view::npos || !number) {
    return fail("\"{}\" is not a link; write NODE:PORT, as in leaf3:19", printable(name));
  }
  const Result<NodeRef> ref = find_node(topology, name.substr(0, colon));
  if (!ref) return ref.error();
  const Node& node = *topology.find(*ref);
  for (std::size_t position = 0; position < node.ports.size(); ++position) {
    const PortNum port = node.number_of(position);
    if (port.value() == *number && node.ports[position].peer) return std::pair{*ref, port};
  }
  return fail("{} has no link on port {}", node.label(), *number);
}

/// The question is how the fabric fares, wherever its manager happens to be.
void keep_largest_part(TopologyEditor& editor) {
  Topology probe = editor.current();
  std::set<NodeRef> seen;
  std::size_t largest = 0;
  const auto try_from = [&](NodeRef start) {
    if (probe.find(start) == nullptr || seen.contains(start)) return;
    probe.manager = start;
    const std::vector<NodeRef> part = reachable_nodes(probe);
    seen.insert(part.begin(), part.end());
    if (part.size() > largest) editor.set_manager(start);
    largest = std::max(largest, part.size());
  };
  try_from(probe.manager);
  for (SwitchIndex index = 0; index < probe.switches.size(); ++index)
    try_from(NodeRef::to_switch(index));
  editor.drop_unreachable();
}

std::size_t present_hosts(const Topology& topology) {
  return topology.hosts.size() - std::count(topology.hosts.begin(), topology.hosts.end(), nullptr);
}

}  // namespace

Result<DamagedFabric> damage_fabric(const Topology& topology, const std::vector<std::string>& links,
                                    const std::vector<std::string>& switches) {
  DamagedFabric damaged;
  TopologyEditor editor{topology};
  for (const std::string& name : links) {
    const auto link = find_link(topology, name);
    if (!link) return link.error();
    const Node& node = *topology.find(link->first);
    const Port& port = node.port(link->second);
    damaged.failures.push_back(fmt::format("the link from {} port {} to {} port {}", node.label(),
                                           link->second, topology.find(port.peer)->label(),
                                           port.peer_port));
    editor.unlink(link->first, link->second);
  }
  for (const std::string& name : switches) {
    const Result<NodeRef> ref = find_node(topology, name);
    if (!ref) return ref.error();
    if (!ref->is_switch()) return fail("{} is not a switch", topology.find(*ref)->label());
    if (editor.current().find(*ref) == nullptr) continue;
    damaged.failures.push_back("switch " + topology.find(*ref)->label());
    editor.remove(*ref);
  }
  keep_largest_part(editor);
  damaged.topology = std::make_shared<const Topology>(editor.snapshot());
  damaged.hosts_cut_off = present_hosts(topology) - present_hosts(*damaged.topology);
  return damaged;
}

}  // namespace weft::cli
