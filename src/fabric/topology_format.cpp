#include <fmt/compile.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <unordered_map>

#include "weft/base/large_text.hpp"
#include "weft/base/text.hpp"
#include "weft/fabric/link_kind.hpp"
#include "weft/fabric/topology_file.hpp"

namespace weft {
namespace {

struct TypeWords {
  char id_letter;
  std::string_view guid_key;
  std::string_view heading;
};

TypeWords words_for(const Node& node) {
  if (node.is_switch()) return {'S', "switchguid", "Switch"};
  if (node.info.get(NodeInfo::kNodeType) == NodeType::kRouter) return {'R', "rtguid", "Rt"};
  return {'H', "caguid", "Ca"};
}

std::pair<Lid, unsigned> shown_lid(const Node& node) {
  if (node.lid != kNoLid) return {node.lid, node.lmc};
  const PortInfo& port = node.end_port().info;
  return {port.get(PortInfo::kLid), port.get(PortInfo::kLmc)};
}

/// Growing the text once for each piece takes longer than formatting it.
template <class Format, class... Values>
void append_short(std::string& text, const Format& format, const Values&... values) {
  std::array<char, 160> piece;
  text.append(piece.data(), fmt::format_to(piece.data(), format, values...));
}

void append_id(std::string& text, const Node& node) {
  append_short(text, FMT_COMPILE("{}-{:016x}"), words_for(node).id_letter,
               node.node_guid().value());
}

void append_heading(std::string& text, const Node& node) {
  const TypeWords words = words_for(node);
  append_short(text, FMT_COMPILE("vendid={:#x}\ndevid={:#x}\nsysimgguid={:#x}\n{}={:#x}"),
               node.info.get(NodeInfo::kVendorId), node.info.get(NodeInfo::kDeviceId),
               node.info.get(NodeInfo::kSystemImageGuid).value(), words.guid_key,
               node.node_guid().value());
  if (node.is_switch()) append_short(text, FMT_COMPILE("({:x})"), node.port_guid().value());
  append_short(text, FMT_COMPILE("\n{}\t{} \""), words.heading,
               node.info.get(NodeInfo::kPortCount));
  append_id(text, node);
  text.append("\"\t\t# \"").append(printable(node.description)).push_back('"');
  if (node.is_switch()) {
    const auto [lid, lmc] = shown_lid(node);
    append_short(text, FMT_COMPILE(" {} port 0 lid {} lmc {}"),
                 node.switch_info.get(SwitchInfo::kEnhancedPort0) ? "enhanced" : "base",
                 lid.value(), lmc);
  }
  text.push_back('\n');
}

void append_cables(std::string& text, const Topology& topology, const Node& node) {
  const auto append_port = [&](const Node& owner, PortNum number) {
    append_short(text, FMT_COMPILE("[{}]"), number.value());
    if (!owner.is_switch()) append_short(text, FMT_COMPILE("({:x}) "), owner.port_guid().value());
  };
  for (std::size_t position = 0; position < node.ports.size(); ++position) {
    const Port& port = node.ports[position];
    const Node* peer = topology.find(port.peer);
    if (peer == nullptr) continue;
    append_port(node, node.number_of(position));
    append_id(text.append("\t\""), *peer);
    text.push_back('"');
    append_port(*peer, port.peer_port);
    text.append("\t\t# ");
    if (!node.is_switch()) {
      const auto [lid, lmc] = shown_lid(node);
      append_short(text, FMT_COMPILE("lid {} lmc {} "), lid.value(), lmc);
    }
    // ibsim takes any = on this line for a link option. Nothing reads this copy of the name.
    std::string name = printable(peer->description);
    std::replace(name.begin(), name.end(), '=', ':');
    text.append(1, '"').append(name);
    append_short(text, FMT_COMPILE("\" lid {} {}\n"), shown_lid(*peer).first.value(),
                 LinkKind::of(port).name());
  }
}

}  // namespace

std::string topology_id(const Node& node) {
  std::string id;
  append_id(id, node);
  return id;
}

std::string format_topology(const Topology& topology) {
  std::vector<std::vector<const Node*>> devices;
  std::unordered_map<Guid, std::size_t> device_of;
  const auto list = [&](const Node& node) {
    const auto [known, fresh] = device_of.insert({node.node_guid(), devices.size()});
    if (fresh) devices.emplace_back();
    devices[known->second].push_back(&node);
  };
  const Node* manager = topology.find(topology.manager);
  if (manager != nullptr) list(*manager);
  topology.for_each_node([&](NodeRef, const Node& node) {
    if (&node != manager) list(node);
  });

  constexpr std::size_t kUsualBytesOfADevice = 512;
  std::string text = room_for_text(devices.size() * kUsualBytesOfADevice);
  for (const std::vector<const Node*>& ports : devices) {
    append_heading(text, *ports.front());
    for (const Node* node : ports) append_cables(text, topology, *node);
    text.push_back('\n');
  }
  return text;
}

}  // namespace weft
