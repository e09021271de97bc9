#include "harness/audit.hpp"

#include <algorithm>
#include <fstream>
#include <unordered_map>

#include "harness/probe_files.hpp"
#include "weft/base/text.hpp"
#include "weft/fabric/topology_edit.hpp"
#include "weft/fabric/topology_file.hpp"
#include "weft/routing/verifier.hpp"

namespace weft::harness {
namespace {

Result<> run_probe(Simulator& simulator, const std::string& job, Clock::duration limit) {
  const Result<std::string> probe = find_helper("weft_probe");
  if (!probe) return probe.error();
  if (Result<> suspended = simulator.suspend_loss(true); !suspended) return suspended;
  const auto output = output_of(simulator.client({*probe, job}), limit);
  Result<> resumed = simulator.suspend_loss(false);
  return output ? resumed : output.error();
}

// Gives each node the LIDs in its port, unless they are unusable. The verifier finds shared ones.
Topology with_found_lids(const Topology& found, std::vector<std::string>& faults) {
  TopologyEditor editor{found};
  std::vector<const Node*> without;
  found.for_each_node([&](NodeRef ref, const Node& node) {
    const Lid lid = node.end_port().info.get(PortInfo::kLid);
    const std::uint8_t lmc = node.end_port().info.get(PortInfo::kLmc);
    if (lid == kNoLid || lid.value() % (1 << lmc) != 0) return without.push_back(&node);
    editor.edit(ref).lid = lid;
    editor.edit(ref).lmc = lmc;
  });
  if (!without.empty()) {
    faults.push_back(fmt::format("{} ports have no LID, or a misaligned one, such as {}",
                                 without.size(), without.front()->label()));
  }
  return editor.snapshot();
}

Result<> read_tables(const std::string& path, Routes& routes) {
  std::unordered_map<Guid, SwitchIndex> index_of;
  routes.topology->for_each_node([&](NodeRef ref, const Node& node) {
    if (ref.is_switch()) index_of[node.port_guid()] = ref.index;
  });
  routes.lfts.resize(index_of.size());
  LaneMap lanes;
  lanes.service_levels.resize(index_of.size());

  std::ifstream file{path, std::ios::binary};
  const auto take = [&](void* bytes, std::size_t size) {
    return file.read(static_cast<char*>(bytes), static_cast<std::streamsize>(size)).good();
  };
  for (std::size_t left = index_of.size(); left > 0; --left) {
    probe_files::TableHeading heading{};
    if (!take(&heading, sizeof heading) || !index_of.contains(heading.port_guid)) {
      return fail("{}: damaged", path);
    }
    const SwitchIndex index = index_of[heading.port_guid];
    Lft::Row row(heading.blocks);
    std::vector<std::uint8_t>& levels = lanes.service_levels[index];
    levels.resize(heading.service_levels);
    if (!take(row.data(), row.size() * kLidsPerBlock) || !take(levels.data(), levels.size())) {
      return fail("{}: damaged", path);
    }
    routes.lfts[index] = Lft{std::move(row)};
    for (const std::uint8_t level : levels) {
      lanes.range.count = std::max(lanes.range.count, static_cast<std::uint8_t>(level + 1));
    }
  }
  if (lanes.range.count > 1) routes.lanes = std::make_shared<LaneMap>(std::move(lanes));
  return {};
}

}  // namespace

Result<Audit> audit(Simulator& simulator, bool with_lanes) {
  constexpr std::chrono::minutes kLongestSurvey{15};
  const Result<> ran = run_probe(simulator, with_lanes ? "lanes" : "tables", kLongestSurvey);
  if (!ran) return ran.error();
  const ScratchFolder& folder = simulator.folder();
  const Result<Topology> found =
      parse_topology({"the fabric", contents_of(folder.path_of(probe_files::kTopology))});
  if (!found) return found.error();

  Audit result;
  const std::string port_faults = contents_of(folder.path_of(probe_files::kFaults));
  for (const std::string_view fault : split(port_faults, "\n")) result.faults.emplace_back(fault);
  Routes& routes = result.routes;
  routes.topology = std::make_shared<Topology>(with_found_lids(*found, result.faults));
  routes.top_lid = routes.topology->top_lid();
  if (const Result<> read = read_tables(folder.path_of(probe_files::kTables), routes); !read) {
    return read.error();
  }

  Verdict verdict = verify(routes);
  result.unreachable_switch_pairs = std::exchange(verdict.unreachable_switch_pairs, 0);
  verdict.lost_switch_routes.clear();
  verdict.switch_credit_loop.clear();
  if (verdict.safe()) return result;
  result.has_only_credit_loop = verdict.delivers() && result.faults.empty();
  for (std::string& fault : describe(*routes.topology, verdict)) {
    result.faults.push_back(std::move(fault));
  }
  return result;
}

Result<Clock::duration> time_path_queries(Simulator& simulator, std::span<const Lid> targets,
                                          Clock::duration limit) {
  std::string list;
  for (const Lid lid : targets) list += fmt::format("{}\n", lid);
  const ScratchFolder& folder = simulator.folder();
  if (const Result<> listed = folder.write(probe_files::kQueries, list); !listed) {
    return listed.error();
  }
  if (const Result<> ran = run_probe(simulator, "queries", limit); !ran) return ran.error();
  const auto took = parse_unsigned(contents_of(folder.path_of(probe_files::kQueryTime)), 10);
  if (!took) return Error{"the probe left no time"};
  return Clock::duration{std::chrono::nanoseconds{*took}};
}

}  // namespace weft::harness
