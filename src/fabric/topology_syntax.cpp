#include "fabric/topology_syntax.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "weft/base/text.hpp"
#include "weft/fabric/topology_edit.hpp"

namespace weft {
namespace {

using TextView = std::string_view;

constexpr unsigned kUsualPorts = 65;

// If `text` starts with `open`, removes and returns what lies between that and `close`.
std::optional<TextView> take_enclosed(TextView& text, char open, char close) {
  const TextView rest = trim(text);
  const std::size_t end = rest.starts_with(open) ? rest.find(close, 1) : TextView::npos;
  if (end == TextView::npos) return std::nullopt;
  text = rest.substr(end + 1);
  return rest.substr(1, end - 1);
}

TextView take_until(TextView& text, TextView stops) {
  text = trim(text);
  const TextView taken{text.begin(), std::ranges::find_first_of(text, stops)};
  text = trim(text.substr(taken.size()));
  return taken;
}

// Undoes `printable`.
std::string unescaped(TextView text) {
  std::string raw;
  while (!text.empty()) {
    const bool escapes = text.starts_with("\\x") && text.size() >= 4;
    const auto code = escapes ? parse_unsigned(text.substr(2, 2), 16) : std::nullopt;
    raw += code ? static_cast<char>(*code) : text.front();
    text.remove_prefix(code ? 4 : 1);
  }
  return raw;
}

// A comment is `before "description" after`, and descriptions may hold quotes themselves.
struct TopologyComment {
  TextView before;
  TextView description;
  TextView after;

  explicit TopologyComment(TextView text) : before{text}, after{text} {
    const std::size_t open = text.find('"');
    const std::size_t close = text.rfind('"');
    if (open == close) return;
    before = text.substr(0, open);
    description = text.substr(open + 1, close - open - 1);
    after = text.substr(close + 1);
  }
};

// ibnetdiscover makes up ids such as "H-0002c90300a10010".
NodeId node_id(TextView text) {
  const bool has_form = text.size() == 18 && text[1] == '-';
  const Guid guid{has_form ? parse_unsigned(text.substr(2), 16).value_or(0) : 0};
  return guid == Guid{} ? NodeId{text} : NodeId{{}, guid, static_cast<char>(text[0] & ~0x20)};
}

Result<> read_lid_and_lmc(TextView comment, Lid& lid, std::uint8_t& lmc) {
  const auto words = split(comment);
  const auto number_after = [&](TextView key) -> std::uint64_t {
    for (std::size_t at = 0; at + 1 < words.size(); ++at) {
      if (equals_ignoring_case(words[at], key)) return parse_unsigned(words[at + 1]).value_or(0);
    }
    return 0;
  };
  const std::uint64_t first = number_after("lid");
  const std::uint64_t bits = number_after("lmc");
  // Some ports report the permissive LID until they are given one.
  if (first > kMaxUnicastLid.value() && first != kPermissiveLid.value()) {
    return fail("LID {} is above the highest unicast LID, {}", first, kMaxUnicastLid);
  }
  if (bits > 7) return fail("LMC {} is above 7", bits);
  lid = first == kPermissiveLid.value() ? kNoLid : Lid{first};
  lmc = static_cast<std::uint8_t>(bits);
  return {};
}

// Takes `[3]`, then a chassis's `[ext 7]` and a `(guid)` if they follow.
Result<> take_port(TextView& text, PortNum& port, Guid& guid) {
  const auto digits = take_enclosed(text, '[', ']');
  if (!digits) return Error{"expected a port number in brackets"};
  const auto number = parse_unsigned(trim(*digits), 10);
  if (!number || *number == 0 || *number > kMaxPortsPerNode) {
    return fail("port \"{}\" is not a number from 1 to {}", printable(*digits), kMaxPortsPerNode);
  }
  port = PortNum{*number};
  take_enclosed(text, '[', ']');
  if (const auto hex = take_enclosed(text, '(', ')')) {
    const auto value = parse_unsigned(trim(*hex), 16);
    if (!value) return fail("\"{}\" is not a GUID", printable(*hex));
    guid = Guid{*value};
  }
  return {};
}

// Unlike a prompt, `[admin@head ~]#`, or a shell's word on a job, `[1]+ Done`.
bool looks_like_cable(TextView text) {
  const auto digits = take_enclosed(text, '[', ']');
  return digits && parse_unsigned(trim(*digits), 10) && text.find('"') != text.npos &&
         !text.starts_with('+') && !text.starts_with('-');
}

// Unlike the end of a host name in a prompt, `switch01 login:` or `ca1:~ #`.
bool looks_like_port_count(TextView text) {
  const TextView count = take_until(text, " \t\"");
  constexpr TextView kCurlyQuote = "\xE2\x80";
  return parse_unsigned(count, 10) && (text.starts_with('"') || text.starts_with(kCurlyQuote));
}

class TopologyReader {
 public:
  Result<> read(const Line& line) {
    TextView rest = line.text;
    if (rest.starts_with('#')) return {};
    if (rest.starts_with('[')) return looks_like_cable(rest) ? read_cable(line) : Result<>{};
    // A terminal log can lose the tab before the port count.
    const TextView word = take_until(rest, " \t=+\"0123456789");
    const auto is = [&](auto... names) { return (equals_ignoring_case(word, names) || ...); };
    if (looks_like_port_count(rest)) {
      if (is("Switch")) return read_node(line, NodeType::kSwitch, rest);
      if (is("Ca", "Hca")) return read_node(line, NodeType::kChannelAdapter, rest);
      if (is("Rt")) return read_node(line, NodeType::kRouter, rest);
    }
    if ((is("include", "do", "module") && rest.find('"') != rest.npos) || word.starts_with('@')) {
      return Error{
          "ibsim's include, do, module and aliases are not supported; load the file in "
          "ibsim and save what ibnetdiscover prints"};
    }
    if (rest.starts_with('=') || rest.starts_with('+')) return read_setting(word, rest);
    // Prompts, warnings and banners. Had a line of the topology been damaged into one of these,
    // the far ends of its cables would show it.
    return {};
  }

  std::vector<NodeEntry> nodes;

 private:
  // ibsim numbers the nodes of each type onwards from the last GUID that the file gave.
  struct GuidSeries {
    std::uint64_t base;
    std::uint64_t next = base;
    bool just_set = false;
  };

  // PortInfo's masks, as ibsim's dialect gives them.
  struct LinkMasks {
    unsigned widths = 2;
    unsigned speeds = 1;
    unsigned extended_speeds = 0;
  };

  GuidSeries& series_of(NodeType type) { return series_[static_cast<std::size_t>(type) - 1]; }

  Result<> read_setting(TextView key, TextView rest) {
    const bool is_relative = rest.starts_with('+');
    rest.remove_prefix(rest.starts_with("+=") ? 2 : 1);
    const TextView digits = take_until(rest, " \t(#");
    const auto value = parse_unsigned(digits);
    const auto is = [&](auto... names) { return (equals_ignoring_case(key, names) || ...); };
    if (LinkMasks unused;
        !set_mask(unused, key, 0) && !is("switchguid", "switchguids", "caguid", "hcaguid",
                                         "hcaguids", "rtguid", "sysimgguid", "vendid", "devid")) {
      return {};
    }
    if (!value) return fail("\"{}\" is not a number; hex needs 0x", printable(digits));
    const auto set_guid = [&](NodeType type) {
      GuidSeries& series = series_of(type);
      series = {is_relative ? series.base : *value, *value + (is_relative ? series.base : 0), true};
    };
    if (is("switchguid", "switchguids")) {
      set_guid(NodeType::kSwitch);
      const TextView port0 = take_enclosed(rest, '(', ')').value_or("");
      coming_.port_guid = Guid{parse_unsigned(port0, 16).value_or(0)};
    } else if (is("caguid", "hcaguid", "hcaguids")) {
      set_guid(NodeType::kChannelAdapter);
    } else if (is("rtguid")) {
      set_guid(NodeType::kRouter);
    } else if (is("sysimgguid")) {
      coming_.system_guid = Guid{*value};
    } else if (is("vendid")) {
      coming_.vendor = static_cast<std::uint32_t>(*value);
    } else if (is("devid")) {
      coming_.device = static_cast<std::uint16_t>(*value);
    } else {
      set_mask(masks_, key, *value);
    }
    return {};
  }

  static bool set_mask(LinkMasks& masks, TextView key, std::uint64_t value) {
    const auto is = [&](auto... names) { return (equals_ignoring_case(key, names) || ...); };
    unsigned* mask = is("w", "width")      ? &masks.widths
                     : is("s", "speed")    ? &masks.speeds
                     : is("e", "extspeed") ? &masks.extended_speeds
                                           : nullptr;
    if (mask != nullptr) *mask = static_cast<unsigned>(value);
    return mask != nullptr;
  }

  Result<> read_node(const Line& line, NodeType type, TextView rest) {
    const auto count = parse_unsigned(take_until(rest, " \t\""), 10);
    if (!count || *count == 0 || *count > kMaxPortsPerNode) {
      return fail("expected a port count from 1 to {}", kMaxPortsPerNode);
    }
    const auto id = take_enclosed(rest, '"', '"');
    if (!id || id->empty()) return Error{"expected the node's id in straight double quotes"};
    rest = trim(rest);
    if (!rest.empty() && !rest.starts_with('#')) return Error{"expected # after the node's id"};
    port_total_ += *count;
    if (nodes.size() == kMaxFabricNodes || port_total_ > kMaxFabricPorts) {
      return fail("more than {} nodes or {} ports", kMaxFabricNodes, kMaxFabricPorts);
    }

    NodeEntry& node = nodes.emplace_back(std::exchange(coming_, {}));
    node.line = line;
    node.type = type;
    node.port_count = static_cast<unsigned>(*count);
    node.id = node_id(*id);
    if (type == NodeType::kSwitch) node.ports.reserve(std::min(node.port_count, kUsualPorts));

    GuidSeries& series = series_of(type);
    const bool by_id = !std::exchange(series.just_set, false) && node.id.guid != Guid{};
    node.guid = by_id ? node.id.guid : Guid{series.next};
    series.next = node.guid.value() + (type == NodeType::kSwitch ? 1 : *count + 1);
    if (node.guid == Guid{}) return Error{"this node's GUID is 0"};

    const TopologyComment comment{rest};
    node.description = unescaped(comment.description.empty() ? *id : comment.description);
    node.description.resize(std::min(node.description.size(), sizeof(SmpData)));
    const auto words = split(comment.after, " \t#");
    node.enhanced_port0 = std::any_of(words.begin(), words.end(), [](TextView word) {
      return equals_ignoring_case(word, "enhanced");
    });
    return read_lid_and_lmc(comment.after, node.lid, node.lmc);
  }

  Result<> read_cable(const Line& line) {
    if (nodes.empty()) return Error{"a port before any Switch, Ca or Rt line"};
    NodeEntry& node = nodes.back();
    CableEntry cable{.line = line};
    TextView rest = line.text;
    if (Result<> taken = take_port(rest, cable.number, cable.guid); !taken) return taken;
    if (cable.number.value() > node.port_count) {
      return fail("port {} on a node with {} ports", cable.number, node.port_count);
    }
    for (const CableEntry& earlier : node.ports) {
      if (earlier.number != cable.number) continue;
      return fail("port {} is on line {} already", cable.number, earlier.line.number);
    }
    const auto peer = take_enclosed(rest, '"', '"');
    if (!peer) return Error{"expected the peer's id in straight double quotes"};
    cable.peer_id = node_id(*peer);
    if (Guid peer_guid; trim(rest).starts_with('[')) {
      if (Result<> taken = take_port(rest, cable.peer_port, peer_guid); !taken) return taken;
    }

    LinkMasks masks = masks_;
    for (TextView option : split(take_until(rest, "#"))) {
      const TextView key = take_until(option, "=");
      const auto value = parse_unsigned(option.substr(option.empty() ? 0 : 1));
      if (!value || !set_mask(masks, key, *value)) {
        return fail("expected w=, s=, e= or # after the peer's port, not \"{}\"", printable(key));
      }
    }
    cable.kind = LinkKind::from_masks(masks.widths, masks.speeds, masks.extended_speeds);
    const TopologyComment comment{rest.substr(rest.empty() ? 0 : 1)};
    for (TextView words = comment.after; !words.empty();) {
      cable.kind = LinkKind::named(take_until(words, " \t")).value_or(cable.kind);
    }
    node.ports.push_back(cable);
    if (node.type == NodeType::kSwitch) return {};
    return read_lid_and_lmc(comment.before, node.ports.back().lid, node.ports.back().lmc);
  }

  /// The settings that apply to the next node alone.
  NodeEntry coming_{};
  /// By `NodeType`. The first two start where ibsim's do.
  std::array<GuidSeries, 3> series_{{{0x100000}, {0x200000}, {0x300000}}};
  LinkMasks masks_;
  std::size_t port_total_ = 0;
};

}  // namespace

std::string NodeId::shown() const {
  return printable(guid == Guid{} ? text : fmt::format("{}-{:016x}", letter, guid.value()));
}

Result<std::vector<NodeEntry>> read_node_entries(const TextFile& file) {
  TopologyReader reader;
  for (const Line& line : file.lines()) {
    if (const Result<> read = reader.read(line); !read) {
      return file.error_at(line, read.error().message);
    }
  }
  return std::move(reader.nodes);
}

}  // namespace weft
