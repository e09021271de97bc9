#include <fmt/compile.h>
#include <fmt/format.h>

#include <algorithm>

#include "control/commands/lookup.hpp"
#include "control/commands/questions.hpp"
#include "control/health/link_rates.hpp"
#include "weft/base/large_text.hpp"
#include "weft/base/text.hpp"
#include "weft/control/names.hpp"

namespace weft {
namespace {

struct ListedNode {
  Guid guid;
  const KnownNode* known;
  std::string name;
  /// Its name and GUID as an object without its closing brace, once that has been needed.
  mutable std::string json_start;
};

/// One link, seen from its first end.
struct LinkRow {
  std::array<const ListedNode*, 2> nodes;
  std::array<PortNum, 2> ports;
  std::string_view state = "down";
  /// Empty while it is down.
  std::string rate;
  LinkCondition condition;
  /// The busier direction's share of the link's rate.
  std::optional<double> load;
  std::optional<WallTime> down_since;
  const Finding* finding = nullptr;
};

std::string_view link_state(const Port& one, const Port& other) {
  if (one.avoided == Avoidance::kDrained) return "drained";
  const PortState state = std::min(one.info.state(), other.info.state());
  if (state != PortState::kActive) return state == PortState::kArmed ? "armed" : "init";
  return one.is_avoided() ? "held" : "active";
}

class LinkLister {
 public:
  LinkLister(const FabricKnowledge& knowledge, std::optional<Selection> only, bool only_bad)
      : knowledge_{knowledge},
        record_{knowledge.record()},
        only_{std::move(only)},
        only_bad_{only_bad} {
    nodes_.reserve(record_.nodes.size());
    by_guid_.reserve(record_.nodes.size());
    for (const auto& [guid, known] : record_.nodes)
      nodes_.push_back(
          {guid, &known, printable(record_.name_of(*knowledge.view()->options, guid))});
    // The nodes that were asked for come first, then switches, so that a link starts at those.
    std::ranges::sort(nodes_, {}, [](const ListedNode& node) {
      return std::tuple{!node.known->is_switch, std::string_view{node.name}, node.guid};
    });
    std::stable_partition(nodes_.begin(), nodes_.end(), [this](const ListedNode& node) {
      return only_ && std::ranges::count(only_->nodes, node.guid, &NamedNode::port_guid) != 0;
    });
    for (const ListedNode& node : nodes_) by_guid_[node.guid] = &node;
    for (const Finding& finding : *knowledge.findings) {
      for (const Cable& cable : finding.cables) findings_.emplace(cable, &finding);
    }
  }

  /// The rows have only their ends and findings. `describe` adds the rest.
  template <class Visit>
  void for_each_row(Visit visit) const {
    for (const ListedNode& node : nodes_) {
      for (std::size_t number = 0; number < node.known->ports.size(); ++number) {
        const CableEnd end{node.guid, PortNum{number}};
        const KnownPort& port = node.known->ports[number];
        // Besides the links that are up: those that are expected, and where absent hosts were.
        const KnownPort* far = port.is_up ? nullptr : record_.find(port.peer);
        const bool has_host_away =
            far != nullptr && far->peer == end &&
            !(node.known->is_switch && record_.nodes.at(port.peer.port_guid).is_switch);
        if (port.is_up || has_host_away) add_row(node, end, port.peer, visit);
        if (port.expected != CableEnd{} && !(port.is_up && port.peer == port.expected))
          add_row(node, end, port.expected, visit);
      }
    }
  }

  void describe(LinkRow& row) const {
    const CableEnd end{row.nodes[0]->guid, row.ports[0]}, far{row.nodes[1]->guid, row.ports[1]};
    const Topology& topology = *knowledge_.view()->topology;
    row.condition = condition_of({end, far}, record_, topology, knowledge_.evidence);
    if (record_.joins(end, far)) {
      const Node& here = *topology.find(row.nodes[0]->known->place);
      const Node& there = *topology.find(row.nodes[1]->known->place);
      row.state = link_state(here.port(end.port), there.port(far.port));
      row.rate = kind_at(here, end.port).name();
      for (const PortReading* reading : row.condition.readings) {
        if (reading == nullptr || reading->sent < 0) continue;
        const double bits = 8.0 * std::max(reading->sent, reading->received);
        row.load =
            std::max(row.load.value_or(0), std::min(1.0, bits / 1e6 / mbps_at(here, end.port)));
      }
    } else if (const CableHistory* history = record_.history_of(Cable::between(end, far))) {
      row.down_since = history->down_since;
    }
  }

  /// For a text with this many bytes in a row.
  std::string room_for_rows(std::size_t bytes) const {
    constexpr std::size_t kUsualLinksOfANode = 3;
    return room_for_text(only_ || only_bad_ ? 0 : nodes_.size() * kUsualLinksOfANode * bytes);
  }

 private:
  template <class Visit>
  void add_row(const ListedNode& node, CableEnd end, CableEnd far, Visit& visit) const {
    const ListedNode* peer = by_guid_.at(far.port_guid);
    if (std::pair{peer, far.port} < std::pair{&node, end.port}) return;
    const auto finding = findings_.find(Cable::between(end, far));
    if ((only_ && !only_->includes(end) && !only_->includes(far)) ||
        (only_bad_ && finding == findings_.end()))
      return;
    LinkRow row{{&node, peer}, {end.port, far.port}};
    if (finding != findings_.end()) row.finding = finding->second;
    visit(row);
  }

  const FabricKnowledge& knowledge_;
  const FabricRecord& record_;
  std::optional<Selection> only_;
  bool only_bad_;
  std::vector<ListedNode> nodes_;
  std::unordered_map<Guid, const ListedNode*> by_guid_;
  std::map<Cable, const Finding*> findings_;
};

std::int64_t hold_seconds(const LinkRow& row) {
  return std::chrono::ceil<std::chrono::seconds>(row.condition.flapping.hold).count();
}

std::string remarks_on(const LinkRow& row) {
  if (row.finding != nullptr) return row.finding->summary;
  if (row.down_since) return "since " + local_time(*row.down_since);
  for (const PortReading* reading : row.condition.readings) {
    for (const PortCounter counter : kLinkErrorCounters) {
      if (reading != nullptr && reading->is_stuck(counter))
        return fmt::format("{} is stuck at its maximum", kCounterLayouts[index_of(counter)].name);
    }
  }
  return {};
}

std::string links_as_table(const LinkLister& lister, std::size_t& count) {
  std::array<std::size_t, 2> widths{4, 4};
  lister.for_each_row([&](const LinkRow& row) {
    for (const std::size_t side : {0, 1})
      widths[side] = std::max(widths[side], row.nodes[side]->name.size());
    ++count;
  });
  std::string text = lister.room_for_rows(100);
  const auto add = [&](std::string_view one, auto one_port, std::string_view other, auto other_port,
                       const auto&... cells) {
    text.append(one).append(widths[0] - one.size(), ' ');
    text += fmt::format(FMT_COMPILE(" {:>4}  "), one_port);
    text.append(other).append(widths[1] - other.size(), ' ');
    text += fmt::format(FMT_COMPILE(" {:>4}  {:7} {:7} {:>6} {:>4} {:>5} {:>5}  {}"), other_port,
                        cells...);
    text.erase(text.find_last_not_of(' ') + 1).push_back('\n');
  };
  if (count == 0) return text;
  add("Node", "Port", "Peer", "Port", "Rate", "State", "Errors", "Load", "Flaps", "Hold",
      "Remarks");
  lister.for_each_row([&](LinkRow& row) {
    lister.describe(row);
    const auto& [errors, flapping, readings] = row.condition;
    add(row.nodes[0]->name, unsigned{row.ports[0].value()}, row.nodes[1]->name,
        unsigned{row.ports[1].value()}, row.rate.empty() ? "-" : row.rate, row.state,
        readings[0] || readings[1] ? fmt::to_string(errors) : "-",
        row.load ? fmt::format("{}%", std::lround(100 * *row.load)) : "-", flapping.flaps,
        hold_seconds(row) > 0 ? fmt::format("{} s", hold_seconds(row)) : "-", remarks_on(row));
  });
  return text;
}

void add_end_as_json(fmt::memory_buffer& line, const LinkRow& row, std::size_t side) {
  const ListedNode& node = *row.nodes[side];
  const PortNum port = row.ports[side];
  const PortReading* reading = row.condition.readings[side];
  if (node.json_start.empty())
    node.json_start = fmt::format(R"({{"name":{},"guid":"{}")", as_text(node.name), node.guid);
  Answer errors, stuck;
  for (std::size_t index = 0; reading != nullptr && index < kErrorCounters; ++index) {
    if (reading->errors[index] == 0) continue;
    errors[std::string{kCounterLayouts[index].name}] = reading->errors[index];
    if (reading->is_stuck(static_cast<PortCounter>(index)))
      stuck.push_back(kCounterLayouts[index].name);
  }
  fmt::format_to(fmt::appender{line},
                 FMT_COMPILE(R"({},"port":{},"error_counters":{},"stuck":{}}})"), node.json_start,
                 port.value(), errors.is_null() ? "{}" : as_text(errors),
                 stuck.is_null() ? "[]" : as_text(stuck));
}

template <class Number>
std::string number_or_null(bool is_known, Number number) {
  return is_known ? fmt::to_string(number) : "null";
}

/// The library encodes all that is text. Building every link's object too would take it four times
/// as long as everything else.
std::string links_as_json(const LinkLister& lister, std::size_t& count) {
  std::string text = lister.room_for_rows(350);
  text += "{\"links\":[";
  fmt::memory_buffer line;
  lister.for_each_row([&](LinkRow& row) {
    lister.describe(row);
    const auto& [errors, flapping, readings] = row.condition;
    Answer kinds;
    for (std::size_t at = 0; row.finding != nullptr && at < row.finding->kinds.size(); ++at)
      kinds.push_back(name_of(row.finding->kinds[at]));
    line.clear();
    line.append(std::string_view{count++ > 0 ? ",\n{\"from\":" : "\n{\"from\":"});
    add_end_as_json(line, row, 0);
    line.append(std::string_view{",\"to\":"});
    add_end_as_json(line, row, 1);
    fmt::format_to(
        fmt::appender{line},
        FMT_COMPILE(",\"rate\":{},\"state\":\"{}\",\"errors\":{},\"load\":{},\"flaps\":{},"
                    "\"hold_s\":{},\"down_unix_us\":{},\"bad\":{},\"problem\":{}}}"),
        row.rate.empty() ? "null" : '"' + row.rate + '"', row.state,
        number_or_null(readings[0] || readings[1], errors),
        number_or_null(row.load.has_value(), std::round(row.load.value_or(0) * 1e4) / 1e4),
        flapping.flaps, hold_seconds(row),
        number_or_null(row.down_since.has_value(),
                       unix_microseconds(row.down_since.value_or(WallTime{}))),
        row.finding ? as_text(kinds) : "[]", row.finding ? as_text(row.finding->summary) : "null");
    text.append(line.data(), line.size());
  });
  return std::move(text += "\n]}\n");
}

}  // namespace

Result<std::string> links_answer(FabricKnowledge& knowledge, const ControlRequest& request) {
  std::optional<Selection> only;
  if (!request.arguments.empty()) {
    auto found = find_selection(knowledge, request.arguments.front());
    if (!found) return found.error();
    only = std::move(*found);
  }
  const bool only_bad = request.flags.contains("bad");
  const LinkLister lister{knowledge, std::move(only), only_bad};
  std::size_t count = 0;
  std::string text =
      (request.flags.contains("json") ? links_as_json : links_as_table)(lister, count);
  if (text.empty()) text = only_bad ? "No bad links\n" : "No links\n";
  return document_answer(std::move(text), only_bad && count > 0);
}

}  // namespace weft
