#include <algorithm>
#include <span>
#include <unordered_map>

#include "fabric/topology_syntax.hpp"
#include "weft/base/text.hpp"
#include "weft/fabric/topology_edit.hpp"

namespace weft {
namespace {

/// `SW 3 1 0x0002c90400000040`: the node's type, the LID, the port and its GUID.
struct ListedEnd {
  NodeType type;
  std::uint64_t lid;
  std::uint64_t port;
  Guid guid;

  NodeId id() const { return {{}, guid, type == NodeType::kSwitch ? 'S' : 'H'}; }
};

std::optional<ListedEnd> listed_end(std::span<const std::string_view> words) {
  if (words.size() < 4) return std::nullopt;
  const auto is = [&](std::string_view type) { return equals_ignoring_case(words[0], type); };
  const auto lid = parse_unsigned(words[1], 10);
  const auto port = parse_unsigned(words[2], 10);
  const auto guid = parse_unsigned(words[3], 16);
  if (!(is("SW") || is("CA") || is("RT")) || !lid || !port || !guid) return std::nullopt;
  const NodeType type = is("SW")   ? NodeType::kSwitch
                        : is("CA") ? NodeType::kChannelAdapter
                                   : NodeType::kRouter;
  return ListedEnd{type, *lid, *port, Guid{*guid}};
}

// The line ends in `( 'own' - 'peer' )`, or in `'own'` for a port without a link.
std::string_view own_description(std::string_view text, bool linked) {
  const std::size_t open = text.find('\'');
  const std::size_t close = linked ? text.find("' - '", open + 1) : text.rfind('\'');
  if (open == text.npos || close == text.npos || close <= open) return {};
  return text.substr(open + 1, std::min(close - open - 1, sizeof(SmpData)));
}

// The list gives port GUIDs alone, so each port of an adapter becomes an adapter of its own.
class PortListReader {
 public:
  Result<> read(const Line& line) {
    constexpr std::size_t kPeerWord = 7;
    const std::vector<std::string_view> words = split(line.text);
    const auto near = listed_end(words);
    if (!near) return {};
    const bool linked = words.size() >= kPeerWord && words[kPeerWord - 1] == "-";
    if (!linked && words.size() > kPeerWord && listed_end(std::span{words}.subspan(kPeerWord))) {
      return Error{"expected a plain '-' between the two ends"};
    }
    const auto far = linked ? listed_end(std::span{words}.subspan(kPeerWord)) : near;
    if (!far) return Error{"expected the peer's type, LID, port and GUID after the '-'"};
    for (const ListedEnd& end : {*near, *far}) {
      if (end.port == 0 || end.port > kMaxPortsPerNode || end.guid == Guid{}) {
        return fail("expected a port from 1 to {}, and a GUID other than 0", kMaxPortsPerNode);
      }
    }
    if (near->lid > kMaxUnicastLid.value() && near->lid != kPermissiveLid.value()) {
      return fail("LID {} is above the highest unicast LID, {}", near->lid, kMaxUnicastLid);
    }
    if (!linked && near->type != NodeType::kSwitch) return {};

    const Lid lid = near->lid == kPermissiveLid.value() ? kNoLid : Lid{near->lid};
    const auto [place, fresh] = places_.try_emplace(near->id(), nodes.size());
    if (fresh) {
      nodes.push_back({.line = line,
                       .type = near->type,
                       .id = near->id(),
                       .description = std::string{own_description(line.text, linked)},
                       .guid = near->guid,
                       .lid = lid});
    }
    NodeEntry& node = nodes[place->second];
    const unsigned port_count = std::max(node.port_count, static_cast<unsigned>(near->port));
    port_total_ += port_count - std::exchange(node.port_count, port_count);
    if (nodes.size() > kMaxFabricNodes || port_total_ > kMaxFabricPorts) {
      return fail("more than {} nodes or {} ports", kMaxFabricNodes, kMaxFabricPorts);
    }
    if (!linked) return {};
    for (const CableEntry& earlier : node.ports) {
      if (earlier.number != PortNum{near->port} && node.type == NodeType::kSwitch) continue;
      return fail("this port is on line {} already", earlier.line.number);
    }
    const auto kind = LinkKind::named(fmt::format("{}{}", words[4], words[5]));
    node.ports.push_back({line, PortNum{near->port}, near->guid, far->id(), PortNum{far->port}, lid,
                          0, kind.value_or(LinkKind{})});
    return {};
  }

  std::vector<NodeEntry> nodes;

 private:
  std::unordered_map<NodeId, std::size_t, NodeId::Hash> places_;
  std::size_t port_total_ = 0;
};

}  // namespace

Result<std::vector<NodeEntry>> read_port_list(const TextFile& file) {
  PortListReader reader;
  for (const Line& line : file.lines()) {
    if (const Result<> read = reader.read(line); !read) {
      return file.error_at(line, read.error().message);
    }
  }
  // The list runs from the last node discovered to the one that it was taken from.
  std::reverse(reader.nodes.begin(), reader.nodes.end());
  return std::move(reader.nodes);
}

}  // namespace weft
