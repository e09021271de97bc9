// The stored form of a `FabricRecord`. Times are Unix seconds, and 0 stands for none.
//
//     weft-fabric 1
//     switch|host PORT_GUID NODE_GUID PORTS AWAY_SINCE DESCRIPTION_IN_HEX
//     up|down|expected GUID PORT GUID PORT
//     history GUID PORT GUID PORT DOWN_SINCE
//     accepted GUID PORT GUID PORT IS_CABLING MBPS
//     hit GUID PORT HOST_GUID...     (a long list takes several lines)

#include <fmt/compile.h>
#include <fmt/format.h>

#include <algorithm>

#include "control/health/fabric_record.hpp"
#include "weft/base/large_text.hpp"
#include "weft/base/text.hpp"
#include "weft/base/text_file.hpp"

namespace weft {
namespace {

constexpr std::string_view kRecordHeading = "weft-fabric 1";

std::time_t stored_time(std::optional<WallTime> time) {
  return time ? std::chrono::system_clock::to_time_t(*time) : 0;
}

class RecordReader {
 public:
  explicit RecordReader(FabricRecord& record) : record_{record} {}

  bool take(std::string_view line) {
    words_ = split(line);
    is_sound_ = true;
    if (words_[0] == "hit") return take_hosts_hit();
    return words_[0] == "switch" || words_[0] == "host" ? take_node() : take_cable();
  }

 private:
  std::uint64_t number(std::size_t at, std::uint64_t most = UINT64_MAX) {
    const auto value = at < words_.size() ? parse_unsigned(words_[at]) : std::nullopt;
    is_sound_ &= value && *value <= most;
    return is_sound_ ? *value : 0;
  }

  std::optional<WallTime> time(std::size_t at) {
    const auto seconds = static_cast<std::time_t>(number(at, std::uint64_t{1} << 33));
    return seconds != 0 ? std::optional{std::chrono::system_clock::from_time_t(seconds)}
                        : std::nullopt;
  }

  bool take_node() {
    const Guid guid{number(1)};
    KnownNode node{Guid{number(2)}, words_[0] == "switch"};
    node.ports.resize(number(3, 256));
    node.away_since = time(4);
    const std::string_view digits = words_.size() > 5 ? words_[5] : "";
    for (std::size_t at = 0; at < digits.size(); at += 2)
      node.description += static_cast<char>(parse_unsigned(digits.substr(at, 2), 16).value_or('?'));
    return is_sound_ && guid != Guid{} && record_.nodes.emplace(guid, std::move(node)).second;
  }

  bool take_hosts_hit() {
    const CableEnd end{Guid{number(1)}, PortNum{number(2, 255)}};
    std::vector<Guid> hosts;
    for (std::size_t at = 3; at < words_.size(); ++at) hosts.emplace_back(number(at));
    if (!is_sound_ || record_.find(end) == nullptr) return false;
    std::ranges::copy(hosts, std::back_inserter(record_.hosts_hit[end]));
    return true;
  }

  bool take_cable() {
    const CableEnd from{Guid{number(1)}, PortNum{number(2, 255)}};
    const CableEnd to{Guid{number(3)}, PortNum{number(4, 255)}};
    if (words_[0] == "accepted") {
      const Acceptance acceptance{to, static_cast<std::uint8_t>(number(5, UINT8_MAX)),
                                  static_cast<std::uint32_t>(number(6, UINT32_MAX))};
      return is_sound_ && record_.acceptances.emplace(from, acceptance).second;
    }
    KnownPort* one = record_.find(from);
    KnownPort* other = record_.find(to);
    if (!is_sound_ || one == nullptr || other == nullptr) return false;
    if (words_[0] == "history") {
      const CableHistory history{time(5)};
      if (is_sound_) record_.histories[Cable::between(from, to)] = history;
    } else if (words_[0] == "expected") {
      if (one->expected != CableEnd{} || other->expected != CableEnd{}) return false;
      one->expected = to;
      other->expected = from;
    } else if (words_[0] == "up" && !one->is_up && !other->is_up) {
      one->is_up = other->is_up = true;
      one->peer = to;
      other->peer = from;
    } else if (words_[0] == "down" && !one->is_up) {
      one->peer = to;
    } else {
      return false;
    }
    return is_sound_;
  }

  FabricRecord& record_;
  std::vector<std::string_view> words_;
  bool is_sound_ = true;
};

/// Only for what is still down, since nobody can ask about the rest.
void add_hosts_hit(const FabricRecord& record, std::string& text) {
  constexpr std::size_t kHostsOnALine = 256;
  for (const auto& [end, hosts] : record.hosts_hit) {
    const KnownPort* port = record.find(end);
    if (port == nullptr || port->is_up) continue;
    if (end.port == kManagementPort && !record.nodes.at(end.port_guid).away_since) continue;
    std::span<const Guid> rest{hosts};
    do {
      const auto some = rest.first(std::min(rest.size(), kHostsOnALine));
      text += fmt::format("hit {} {} {}\n", end.port_guid, end.port, fmt::join(some, " "));
      rest = rest.subspan(some.size());
    } while (!rest.empty());
  }
}

}  // namespace

std::string FabricRecord::to_text() const {
  constexpr std::size_t kUsualBytesOfANode = 400;
  std::string text = room_for_text(nodes.size() * kUsualBytesOfANode);
  const auto out = std::back_inserter(text);
  fmt::format_to(out, "{}\n", kRecordHeading);
  for (const auto& [guid, node] : nodes) {
    fmt::format_to(out, FMT_COMPILE("{} {:#x} {:#x} {} {} "), node.is_switch ? "switch" : "host",
                   guid.value(), node.node_guid.value(), node.ports.size(),
                   stored_time(node.away_since));
    for (const char letter : node.description)
      fmt::format_to(out, FMT_COMPILE("{:02x}"), static_cast<unsigned char>(letter));
    text.push_back('\n');
  }
  const auto add = [&](std::string_view word, CableEnd from, CableEnd to, char ending = '\n') {
    fmt::format_to(out, FMT_COMPILE("{} {:#x} {} {:#x} {}{}"), word, from.port_guid.value(),
                   from.port.value(), to.port_guid.value(), to.port.value(), ending);
  };
  for (const auto& [guid, node] : nodes) {
    for (std::size_t number = 0; number < node.ports.size(); ++number) {
      const CableEnd end{guid, PortNum{number}};
      const KnownPort& port = node.ports[number];
      if (port.is_up ? end < port.peer : find(port.peer) != nullptr)
        add(port.is_up ? "up" : "down", end, port.peer);
      if (end < port.expected) add("expected", end, port.expected);
    }
  }
  for (const auto& [cable, history] : histories) {
    if (find(cable.one) == nullptr || find(cable.other) == nullptr) continue;
    add("history", cable.one, cable.other, ' ');
    fmt::format_to(out, "{}\n", stored_time(history.down_since));
  }
  for (const auto& [end, acceptance] : acceptances) {
    add("accepted", end, acceptance.peer, ' ');
    fmt::format_to(out, "{} {}\n", acceptance.is_cabling, acceptance.mbps);
  }
  add_hosts_hit(*this, text);
  return text;
}

Result<FabricRecord> FabricRecord::read(const std::string& path,
                                        std::vector<std::string>& warnings) {
  FabricRecord record;
  RecordReader reader{record};
  bool has_heading = false;
  std::size_t damaged = 0;
  const auto scanned = scan_lines(path, [&](const Line& line) -> Result<> {
    if (!std::exchange(has_heading, true))
      return line.text == kRecordHeading ? Result<>{} : fail("expected \"{}\"", kRecordHeading);
    if (!reader.take(line.text) && damaged++ == 0)
      warnings.push_back(fmt::format("{}:{}: damaged; such lines are left out", path, line.number));
    return {};
  });
  if (!scanned) return scanned.error();
  return record;
}

}  // namespace weft
