#include "weft/control/topology/cabling_plan.hpp"

#include <algorithm>
#include <span>
#include <unordered_map>

#include "control/health/link_rates.hpp"
#include "weft/base/text.hpp"
#include "weft/control/names.hpp"
#include "weft/fabric/topology_edit.hpp"
#include "weft/fabric/topology_file.hpp"

namespace weft {
namespace {

CablingPlan plan_of(const Topology& topology) {
  CablingPlan plan;
  const auto number_of = [&](NodeRef ref) {
    return ref.is_switch() ? ref.index : topology.switches.size() + ref.index;
  };
  topology.for_each_node([&](NodeRef ref, const Node& node) {
    plan.devices.push_back({node.description, node.port_guid(), ref.is_switch()});
  });
  for_each_link(topology, [&](const LinkView& link) {
    plan.links.push_back({{number_of(link.ref), link.port},
                          {number_of(link.peer_ref), link.peer_port},
                          kind_at(link.node, link.port),
                          mbps_at(link.node, link.port)});
  });
  return plan;
}

/// Empty cells count, and a separator in quotes does not end one.
std::vector<std::string> cells_of(std::string_view line, char separator) {
  std::vector<std::string> cells(1);
  bool is_quoted = false;
  for (const char letter : line) {
    if (letter == '"') {
      is_quoted = !is_quoted;
    } else if (letter == separator && !is_quoted) {
      cells.emplace_back();
    } else {
      cells.back() += letter;
    }
  }
  for (std::string& cell : cells) cell = std::string{trim(cell)};
  return cells;
}

class NdtReader {
 public:
  static constexpr std::array<std::string_view, 4> kColumns{"startdevice", "startport", "enddevice",
                                                            "endport"};

  /// People write `Start Device` and `start_device` too.
  static std::string letters_of(std::string_view text) {
    std::string letters = lower_case(text);
    std::erase_if(letters, [](char each) { return each < 'a' || each > 'z'; });
    return letters;
  }

  static bool is_heading(const Line& line) {
    return letters_of(line.text).find(kColumns[0]) != std::string::npos &&
           line.text.find_first_of(",;\t") != line.text.npos;
  }

  Result<> take(const Line& line) {
    // A spreadsheet saves with whichever its language uses.
    if (is_heading(line)) separator_ = line.text[line.text.find_first_of(",;\t")];
    const std::vector<std::string> cells = cells_of(line.text, separator_);
    if (is_heading(line)) return take_heading(cells);
    if (line.text.starts_with('#') || std::ranges::all_of(cells, &std::string::empty)) return {};
    CablingPlan::Link link;
    for (const std::size_t side : {0, 2}) {
      const std::size_t device = places_[side], port = places_[side + 1];
      if (std::max(device, port) >= cells.size() || cells[device].empty() || cells[port].empty())
        return fail(
            "expected a device and a port for both ends, as in: leaf1,Port 19,spine1,Port 1");
      const auto end = end_at(cells[device], cells[port]);
      if (!end) return end.error();
      (side == 0 ? link.one : link.other) = *end;
    }
    if (plan.links.size() >= kMaxFabricPorts) return fail("over {} cables", kMaxFabricPorts);
    plan.links.push_back(link);
    return {};
  }

  CablingPlan plan{.is_partial = true};

 private:
  Result<> take_heading(const std::vector<std::string>& cells) {
    for (std::size_t column = 0; column < kColumns.size(); ++column) {
      const auto found = std::ranges::find(cells, kColumns[column], letters_of);
      if (found == cells.end())
        return fail("the heading must name StartDevice, StartPort, EndDevice and EndPort");
      places_[column] = static_cast<std::size_t>(found - cells.begin());
    }
    return {};
  }

  /// A port is `Port 7`, `7`, a director's `Blade 16_Port 2/20`, or an adapter's description.
  Result<CablingPlan::End> end_at(std::string name, const std::string& port) {
    const std::string lowered = lower_case(port);
    const auto words = split(lowered, " \t_/");
    std::optional<bool> is_switch;
    if (words.size() == 5 && words[0] == "blade" && words[2] == "port") {
      name = fmt::format("{}/L{:02}/U{}", name, parse_unsigned(words[1], 10).value_or(0), words[3]);
    } else if (words.empty() ||
               (words[0] != "port" && (words.size() > 1 || !parse_unsigned(words[0], 10)))) {
      name = lowered.starts_with(lower_case(name)) ? port : name + ' ' + port;
      is_switch = false;
    }
    const auto [known, is_new] = devices_.try_emplace(lower_case(name), plan.devices.size());
    if (is_new) plan.devices.push_back({name, Guid{}, is_switch});
    if (is_switch == false) return CablingPlan::End{known->second};
    const auto number = parse_unsigned(words.back(), 10);
    if (words.size() == 3 || !number || *number == 0 || *number > kMaxPortsPerNode)
      return fail("\"{}\" is no port; write Port 1 to Port 254", printable(port));
    return CablingPlan::End{known->second, PortNum{*number}};
  }

  char separator_ = ',';
  std::array<std::size_t, 4> places_{0, 1, 2, 3};
  std::unordered_map<std::string, std::size_t> devices_;
};

}  // namespace

Result<CablingPlan> parse_cabling_plan(const TextFile& file) {
  const std::vector<Line> lines = file.lines();
  // A title may come before the heading.
  const auto start = lines.begin() + std::min<std::ptrdiff_t>(std::ssize(lines), 20);
  auto first = std::find_if(lines.begin(), start, NdtReader::is_heading);
  if (first == start && !lines.empty() && !lines.front().text.starts_with('#') &&
      cells_of(lines.front().text, ',').size() >= NdtReader::kColumns.size())
    first = lines.begin();
  if (first == start) {
    const auto topology = parse_topology(file);
    if (!topology) return topology.error();
    return plan_of(*topology);
  }
  NdtReader reader;
  for (const Line& line : std::span{first, lines.end()}) {
    if (const auto taken = reader.take(line); !taken)
      return file.error_at(line, taken.error().message);
  }
  if (reader.plan.links.empty()) return fail("{}: lists no cable", file.name());
  return std::move(reader.plan);
}

}  // namespace weft
