#include "weft/routing/lane_tables.hpp"

#include <algorithm>
#include <bit>
#include <set>
#include <unordered_map>

#include "weft/base/text.hpp"
#include "weft/base/text_file.hpp"

namespace weft {
namespace {

constexpr std::size_t kLevelsPerTable = 16;
constexpr std::uint8_t kDroppingLane = 15;

/// OpenSM writes a heading for each node and then rows of `in out : 0 1 2 ...`. Weft writes the
/// rows that `ibdmchk` reads: `GUID in out 0x01 0x23 ...`.
class LaneTableReader {
 public:
  explicit LaneTableReader(const Topology& topology) {
    topology.for_each_node([&](NodeRef ref, const Node& node) {
      if (!ref.is_switch()) return;
      switches_[node.node_guid()] = switches_[node.port_guid()] = &node;
      for (const Port& port : node.ports) {
        if (port.peer.is_switch()) unlisted_.insert(&port);
      }
    });
  }

  Result<> take(const Line& line) {
    const std::vector<std::string_view> words = split(line.without_comment(), " \t:,");
    if (words.empty()) return {};
    if (!parse_unsigned(words[0], 16) || equals_ignoring_case(words[0], "CA")) {
      if (!equals_ignoring_case(words[0], "Switch") || words.size() < 2) {
        current_ = nullptr;
        return {};
      }
      return turn_to(words[1]);
    }
    const bool is_packed = words.size() == 3 + kLevelsPerTable / 2;
    if (!is_packed && words.size() != 2 + kLevelsPerTable) {
      return fail("expected an input port, an output port and sixteen lanes");
    }
    if (Result<> found = is_packed ? turn_to(words[0]) : Result<>{}; !found) return found;
    return take_row(std::span{words}.subspan(is_packed ? 1 : 0), is_packed);
  }

  bool lists_every_link() const { return unlisted_.empty(); }
  /// A bit for each lane that the SL takes on some link between switches.
  unsigned lanes_of(std::size_t level) const { return lanes_[level % kLevelsPerTable]; }

 private:
  Result<> turn_to(std::string_view guid) {
    const auto number = parse_unsigned(guid, 16);
    if (!number) return fail("\"{}\" is not a GUID", printable(guid));
    const auto found = switches_.find(Guid{*number});
    current_ = found != switches_.end() ? found->second : nullptr;
    return {};
  }

  Result<> take_row(std::span<const std::string_view> words, bool is_packed) {
    const auto in = parse_unsigned(words[0], 10);
    const auto out = parse_unsigned(words[1], 10);
    if (!in || !out) return fail("expected two port numbers");
    if (!current_) return {};
    const std::vector<Port>& ports = current_->ports;
    if (std::max(*in, *out) >= ports.size()) {
      return fail("{} has no port {}", current_->label(), std::max(*in, *out));
    }
    if (!ports[*out].peer.is_switch()) return {};
    unlisted_.erase(&ports[*out]);
    if (*in == *out || (*in != 0 && !ports[*in].peer)) return {};
    for (std::size_t level = 0; level < kLevelsPerTable; ++level) {
      const std::string_view word = words[2 + (is_packed ? level / 2 : level)];
      const auto number = parse_unsigned(word, is_packed ? 16 : 10);
      if (!number || *number > (is_packed ? 0xFF : 0xF)) {
        return fail("\"{}\" is not a lane", printable(word));
      }
      lanes_[level] |= 1U << (is_packed && level % 2 == 0 ? *number >> 4 : *number & 0xF);
    }
    return {};
  }

  std::unordered_map<Guid, const Node*> switches_;
  std::set<const Port*> unlisted_;
  const Node* current_ = nullptr;
  std::array<unsigned, kLevelsPerTable> lanes_{};
};

}  // namespace

Result<std::optional<LaneMap>> mapped_to_lanes(const Topology& topology, LaneMap levels,
                                               const std::string& path) {
  LaneTableReader reader{topology};
  const Result<> scanned = scan_lines(path, [&](const Line& line) { return reader.take(line); });
  if (!scanned) return scanned.error();
  const std::optional<LaneMap> unknown;
  if (!reader.lists_every_link()) return unknown;

  std::uint8_t lowest = kDroppingLane;
  std::uint8_t highest = 0;
  for (std::vector<std::uint8_t>& row : levels.service_levels) {
    for (std::uint8_t& level : row) {
      if (!std::has_single_bit(reader.lanes_of(level))) return unknown;
      const auto lane = static_cast<std::uint8_t>(std::countr_zero(reader.lanes_of(level)));
      if (lane == kDroppingLane)
        return fail("{}: SL {} is in use, but VL 15 drops it", path, level);
      level = lane;
      lowest = std::min(lowest, lane);
      highest = std::max(highest, lane);
    }
  }
  if (lowest <= highest) levels.range = {lowest, static_cast<std::uint8_t>(highest - lowest + 1)};
  return std::optional{std::move(levels)};
}

}  // namespace weft
