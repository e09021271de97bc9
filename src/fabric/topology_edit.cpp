#include "weft/fabric/topology_edit.hpp"

#include <algorithm>
#include <array>

#include "weft/base/text.hpp"

namespace weft {
namespace {

constexpr std::uint8_t kFreshMtuCap = 5;  // 4096
constexpr std::uint8_t kFreshVlCap = 4;   // eight lanes

void set_link_state(Port& port, bool up) {
  port.info.set(PortInfo::kState, up ? PortState::kInit : PortState::kDown)
      .set(PortInfo::kPhysicalState, up ? PhysicalState::kLinkUp : PhysicalState::kPolling);
}

Port fresh_port(PortNum number) {
  Port port{.operational_vls = kFreshVlCap};
  port.info.set(PortInfo::kLocalPort, number)
      .set(PortInfo::kLinkDownDefaultState, PhysicalState::kPolling)
      .set(PortInfo::kMtuCap, kFreshMtuCap)
      .set(PortInfo::kNeighborMtu, kFreshMtuCap)
      .set(PortInfo::kVlCap, kFreshVlCap)
      .set(PortInfo::kOperationalVls, kFreshVlCap)
      .set(PortInfo::kVlArbitrationHighCap, 8)
      .set(PortInfo::kVlArbitrationLowCap, 8);
  LinkKind{}.write_to(port.info);
  set_link_state(port, false);
  return port;
}

Port fresh_end_port(PortNum number, std::uint32_t own_capabilities) {
  using namespace capability;
  Port port = fresh_port(number);
  port.info.set(PortInfo::kGidPrefix, 0xFE80'0000'0000'0000)
      .set(PortInfo::kCapabilityMask,
           kTraps | kSlMapping | kExtendedSpeeds | kCapabilityMask2 | own_capabilities)
      .set(PortInfo::kCapabilityMask2, capability2::kWidth2x | capability2::kHdr |
                                           capability2::kNdr | capability2::kExtendedSpeeds2 |
                                           capability2::kXdr)
      .set(PortInfo::kGuidCap, 1)
      .set(PortInfo::kResponseTime, 16);
  return port;
}

Node fresh_node(NodeType type, std::string description, Guid guid, unsigned port_count) {
  Node node{.description = std::move(description)};
  node.info.set(NodeInfo::kBaseVersion, 1)
      .set(NodeInfo::kClassVersion, 1)
      .set(NodeInfo::kNodeType, type)
      .set(NodeInfo::kPortCount, static_cast<std::uint8_t>(port_count))
      .set(NodeInfo::kSystemImageGuid, guid)
      .set(NodeInfo::kNodeGuid, guid)
      .set(NodeInfo::kPortGuid, guid)
      .set(NodeInfo::kVendorId, static_cast<std::uint32_t>(guid.value() >> 40));
  return node;
}

PortNum lowest_free_port(const Node& node, PortNum except) {
  std::size_t position = node.is_switch() ? 1 : 0;
  while (position + 1 < node.ports.size() &&
         (node.ports[position].peer || node.number_of(position) == except)) {
    ++position;
  }
  return node.number_of(position);
}

// How well `name` fits a node: 0 is best.
enum NameFit { kExactName, kPortGuidOrLid, kNodeGuid, kLooseName, kNoFit };

NameFit name_fit(const Node& node, std::string_view name, Guid guid, std::uint64_t lid) {
  const std::string_view description = node.description;
  if (description == name) return kExactName;
  const bool owns_lid = lid >= node.lid.value() && lid < node.lid.value() + node.lid_count();
  if (owns_lid || guid == node.port_guid()) return kPortGuidOrLid;
  if (guid == node.node_guid()) return kNodeGuid;
  const bool loose = equals_ignoring_case(description, name) ||
                     equals_ignoring_case(description.substr(0, description.find(' ')), name);
  return loose ? kLooseName : kNoFit;
}

}  // namespace

NodeRef TopologyEditor::add_switch(std::string description, unsigned port_count, Guid guid) {
  if (guid == Guid{}) guid = Guid{0x0002'C904'0000'0000 + 16 * topology_.switches.size()};
  Node node = fresh_node(NodeType::kSwitch, std::move(description), guid, port_count);
  node.info.set(NodeInfo::kPartitionCap, 8);
  node.switch_info.set(SwitchInfo::kLinearFdbCap, 0xC000)
      .set(SwitchInfo::kMulticastFdbCap, 0x3FFF)
      .set(SwitchInfo::kPartitionEnforcementCap, 32)
      .set(SwitchInfo::kInboundEnforcementCap, true)
      .set(SwitchInfo::kOutboundEnforcementCap, true)
      .set(SwitchInfo::kEnhancedPort0, true);
  node.ports.reserve(port_count + 1);
  node.ports.push_back(fresh_end_port(kManagementPort, capability::kMulticastFdbTop));
  set_link_state(node.ports.front(), true);
  const Port fresh = fresh_port(kManagementPort);
  for (unsigned number = 1; number <= port_count; ++number) {
    node.ports.emplace_back(fresh).info.set(PortInfo::kLocalPort, PortNum{number});
  }
  return adopt(std::move(node));
}

NodeRef TopologyEditor::add_host(std::string description, Guid node_guid, PortNum port,
                                 unsigned port_count) {
  if (node_guid == Guid{}) node_guid = Guid{0x0002'C905'0000'0000 + 16 * topology_.hosts.size()};
  Node node = fresh_node(NodeType::kChannelAdapter, std::move(description), node_guid,
                         std::max<unsigned>(port_count, port.value()));
  node.info.set(NodeInfo::kPortGuid, Guid{node_guid.value() + port.value()})
      .set(NodeInfo::kLocalPort, port)
      .set(NodeInfo::kPartitionCap, 128);
  node.ports.push_back(fresh_end_port(port, capability::kClientReregister));
  const NodeRef added = adopt(std::move(node));
  if (!topology_.manager) topology_.manager = added;
  return added;
}

NodeRef TopologyEditor::add_router(std::string description, Guid node_guid) {
  const NodeRef added = add_host(std::move(description), node_guid);
  edit(added).info.set(NodeInfo::kNodeType, NodeType::kRouter);
  return added;
}

void TopologyEditor::link(NodeRef from, PortNum from_port, NodeRef to, PortNum to_port,
                          LinkKind kind) {
  unlink(from, from_port);
  unlink(to, to_port);
  const auto plug = [&](Port& port, NodeRef peer, PortNum peer_port) {
    port.peer = peer;
    port.peer_port = peer_port;
    kind.write_to(port.info);
    port.is_fdr10 = kind.speed == LinkKind::Speed::kFdr10;
    set_link_state(port, true);
  };
  plug(edit(from).port(from_port), to, to_port);
  plug(edit(to).port(to_port), from, from_port);
}

std::pair<PortNum, PortNum> TopologyEditor::link(NodeRef from, NodeRef to, LinkKind kind) {
  const PortNum from_port = lowest_free_port(*slot(from), kNoPort);
  const PortNum to_port = lowest_free_port(*slot(to), from == to ? from_port : kNoPort);
  link(from, from_port, to, to_port, kind);
  return {from_port, to_port};
}

void TopologyEditor::unlink(NodeRef node, PortNum port) {
  if (!slot(node)->port(port).peer) return;
  Port& near = edit(node).port(port);
  for (Port* end : {&edit(near.peer).port(near.peer_port), &near}) {
    end->peer = {};
    end->peer_port = {};
    end->avoided = Avoidance::kNone;
    set_link_state(*end, false);
  }
}

void TopologyEditor::avoid(NodeRef node, PortNum port, Avoidance avoided) {
  if (!slot(node)->port(port).peer) return;
  Port& near = edit(node).port(port);
  near.avoided = edit(near.peer).port(near.peer_port).avoided = avoided;
}

void TopologyEditor::remove(NodeRef node) {
  for (std::size_t position = 0; position < slot(node)->ports.size(); ++position) {
    unlink(node, slot(node)->number_of(position));
  }
  unshared_.erase(slot(node).get());
  slot(node) = nullptr;
}

std::size_t TopologyEditor::drop_unreachable() {
  std::vector<NodeRef> reached = reachable_nodes(topology_);
  std::sort(reached.begin(), reached.end());
  std::vector<NodeRef> lost;
  topology_.for_each_node([&](NodeRef ref, const Node&) {
    if (!std::binary_search(reached.begin(), reached.end(), ref)) lost.push_back(ref);
  });
  for (const NodeRef ref : lost) remove(ref);
  return lost.size();
}

Node& TopologyEditor::edit(NodeRef node) {
  std::shared_ptr<const Node>& held = slot(node);
  if (!unshared_.contains(held.get())) {
    held = std::make_shared<Node>(*held);
    unshared_.insert(held.get());
  }
  return const_cast<Node&>(*held);  // created mutable, and in no snapshot yet
}

Topology TopologyEditor::snapshot() {
  unshared_.clear();
  ++topology_.generation;
  return topology_;
}

NodeRef TopologyEditor::adopt(Node node) {
  const bool is_switch = node.is_switch();
  auto& nodes = is_switch ? topology_.switches : topology_.hosts;
  const auto index = static_cast<std::uint32_t>(nodes.size());
  nodes.push_back(std::make_shared<Node>(std::move(node)));
  unshared_.insert(nodes.back().get());
  return is_switch ? NodeRef::to_switch(index) : NodeRef::to_host(index);
}

std::shared_ptr<const Node>& TopologyEditor::slot(NodeRef node) {
  return (node.is_switch() ? topology_.switches : topology_.hosts)[node.index];
}

std::vector<NodeRef> reachable_nodes(const Topology& topology) {
  std::vector<NodeRef> reached;
  std::vector<bool> seen(topology.switches.size() + topology.hosts.size());
  const auto reach = [&](NodeRef ref) {
    if (topology.find(ref) == nullptr) return;
    auto mark = seen[ref.index + (ref.is_host() ? topology.switches.size() : 0)];
    if (!mark) reached.push_back(ref);
    mark = true;
  };
  reach(topology.manager);
  for (std::size_t next = 0; next < reached.size(); ++next) {
    if (next > 0 && reached[next].is_host()) continue;
    for (const Port& port : topology.find(reached[next])->ports) reach(port.peer);
  }
  return reached;
}

Result<NodeRef> find_node(const Topology& topology, std::string_view name) {
  name = trim(name);
  const bool is_hex = name.starts_with("0x") || name.starts_with("0X");
  const std::uint64_t lid = parse_unsigned(name, is_hex ? 16 : 10).value_or(0);
  // Tools print GUIDs without 0x too. The length keeps such a one apart from a decimal LID.
  const Guid guid{is_hex || name.size() > 5 ? parse_unsigned(name, 16).value_or(0) : 0};

  std::array<std::vector<NodeRef>, kNoFit> fits;
  topology.for_each_node([&](NodeRef ref, const Node& node) {
    if (const NameFit fit = name_fit(node, name, guid, lid); fit != kNoFit) {
      fits[fit].push_back(ref);
    }
  });
  for (const std::vector<NodeRef>& found : fits) {
    if (found.size() == 1) return found.front();
    if (found.empty()) continue;
    return fail("\"{}\" fits {} ports, such as {} and {}; give a port GUID or a LID",
                printable(name), found.size(), topology.find(found[0])->label(),
                topology.find(found[1])->label());
  }
  return fail("no node has the name, GUID or LID \"{}\"", printable(name));
}

}  // namespace weft
