#include "control/commands/status.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "control/sweep_phases.hpp"
#include "weft/base/large_text.hpp"
#include "weft/base/text.hpp"
#include "weft/control/inspection.hpp"
#include "weft/control/names.hpp"
#include "weft/fabric/link_settings.hpp"

namespace weft {
namespace {

double in_milliseconds(Duration duration) {
  return static_cast<double>(
             std::chrono::duration_cast<std::chrono::microseconds>(duration).count()) /
         1000;
}

std::array<std::pair<const char*, Duration>, 5> times_of(const SweepRecord& record) {
  const auto phases = named_phases(record);
  return {{{"total", record.total()}, phases[0], phases[1], phases[2], phases[3]}};
}

Answer engine_fields(const SubnetView& view) {
  if (!view.routes || view.options->election.observe) return {};
  const Routes& routes = *view.routes;
  Answer asked = Answer::array();
  for (const Engine engine : view.options->routing.engines) asked.push_back(engine_name(engine));
  const bool by_default = view.options->routing.engines == RoutingOptions{}.engines;
  std::string why = by_default ? "the default" : "first in routing_engine";
  if (!routes.fallbacks.empty()) why = "the engines before it could not route this fabric";
  return {{"name", engine_name(routes.engine)},
          {"why", why},
          {"asked_for", asked},
          {"fallbacks", routes.fallbacks},
          {"lanes", routes.lane_range().count}};
}

Answer progress_fields(const SweepProgress& progress) {
  SweepRecord marked;
  marked.*progress.phase = Duration{1};
  return {
      {"phase",
       std::ranges::max(named_phases(marked), {}, &std::pair<const char*, Duration>::second).first},
      {"switches_found", progress.switches_found},
      {"hosts_found", progress.hosts_found}};
}

Answer rebuild_fields(const SubnetView& view, const std::vector<UnpreparedSwitch>& unprepared) {
  if (!view.is_master()) return {};
  std::set<Guid> ready;
  for (const auto& node : view.topology->switches) {
    if (node) ready.insert(node->port_guid());
  }
  Answer not_ready = Answer::array();
  for (const UnpreparedSwitch& each : unprepared) {
    ready.erase(each.guid);
    not_ready.push_back(
        {{"guid", fmt::format("{}", each.guid)}, {"label", each.label}, {"reason", each.reason}});
  }
  return {{"ready", ready.size()}, {"not_ready", std::move(not_ready)}};
}

Answer census_fields(const SubnetView& view) {
  const Topology none;
  const Topology& topology = view.topology ? *view.topology : none;
  std::size_t links_waiting = 0;
  if (view.is_master() && view.routes) {
    for_each_link_change(topology, *view.options, 1, [&](auto...) { ++links_waiting; });
  }
  const Census census = take_census(topology);
  return {{"switches", census.switches},
          {"hosts", census.hosts},
          {"links", census.links},
          {"links_avoided", census.links_avoided},
          {"links_waiting", links_waiting},
          {"ports_down", census.ports_down},
          {"ports_inactive", census.ports_inactive},
          {"lids", census.lids}};
}

std::string name_of_port(const SubnetView& view, Guid guid) {
  std::string name;
  if (!view.topology) return name;
  view.topology->for_each_node([&](NodeRef, const Node& node) {
    if (node.port_guid() == guid || node.node_guid() == guid)
      name = printable(name_in(*view.options, node));
  });
  return name;
}

Answer mirror_fields(const std::vector<StandbyMirror>& mirrors, Guid standby) {
  const auto mirror = std::ranges::find(mirrors, standby, &StandbyMirror::guid);
  if (mirror == mirrors.end()) return {};
  return {{"current", mirror->is_current},
          {"bytes_behind", mirror->bytes_behind},
          {"lag_ms", in_milliseconds(mirror->lag)}};
}

Answer managers_fields(const SubnetView& view, const std::vector<StandbyMirror>& mirrors) {
  Answer managers = Answer::array();
  for (std::size_t index = 1; index < view.managers.size(); ++index) {
    const SmInfo& other = view.managers[index];
    managers.push_back({{"guid", fmt::format("{}", other.get(SmInfo::kGuid))},
                        {"name", name_of_port(view, other.get(SmInfo::kGuid))},
                        {"priority", other.get(SmInfo::kPriority)},
                        {"state", state_word(other.get(SmInfo::kState))},
                        {"mirror", mirror_fields(mirrors, other.get(SmInfo::kGuid))}});
  }
  return managers;
}

Answer target_fields(const SubnetView& view, const DrainTarget& target) {
  return {{"guid", fmt::format("{}", target.switch_guid)},
          {"name", name_of_port(view, target.switch_guid)},
          {"port", target.port ? Answer(target.port->value()) : Answer{}}};
}

}  // namespace

Answer sweep_fields(const DatedSweep& sweep) {
  constexpr std::array kPassWords{"full", "repair", "adopted"};
  const SweepRecord& record = sweep.record;
  Answer times;
  for (const auto& [phase, time] : times_of(record)) times[phase] = in_milliseconds(time);
  return {{"number", record.number},
          {"cause", cause_name(record.cause)},
          {"succeeded", record.succeeded},
          {"summary", record.summary},
          {"started_unix_us",
           std::chrono::duration_cast<std::chrono::microseconds>(sweep.started.time_since_epoch())
               .count()},
          {"ms", times},
          {"pass",
           record.pass ? Answer(kPassWords.at(static_cast<std::size_t>(*record.pass))) : Answer{}},
          {"gets", record.gets},
          {"sets", record.sets},
          {"retries", record.retries},
          {"unanswered", record.unanswered},
          {"lft_blocks", record.lft_blocks},
          {"paths_moved", record.paths_moved}};
}

std::string status_answer(const StatusFacts& facts) {
  const SubnetView view = facts.view ? *facts.view : SubnetView{};
  Answer drained = Answer::array();
  for (const DrainTarget& target : facts.drained) drained.push_back(target_fields(view, target));
  const SubnetCounters& counters = facts.counters;
  return as_line({
      {"state",
       view.options && view.options->election.observe ? "observing" : state_word(facts.state)},
      {"sweeping", !facts.idle},
      {"progress", facts.idle && facts.state != SmState::kDiscovering
                       ? Answer{}
                       : progress_fields(facts.progress)},
      {"port", facts.daemon.port},
      {"priority", view.options ? Answer(view.options->election.priority) : Answer{}},
      {"version", facts.daemon.version},
      {"config_file",
       facts.daemon.config_file.empty() ? Answer{} : Answer(facts.daemon.config_file)},
      {"uptime_s", std::chrono::duration_cast<std::chrono::seconds>(facts.uptime).count()},
      {"engine", engine_fields(view)},
      {"path_rebuild", rebuild_fields(view, facts.unprepared)},
      {"other_managers", managers_fields(view, facts.mirrors)},
      {"mirror_current",
       facts.state == SmState::kStandby ? Answer(facts.has_current_mirror) : Answer{}},
      {"counts", census_fields(facts.fabric ? *facts.fabric : view)},
      {"smps",
       {{"gets", counters.gets},
        {"sets", counters.sets},
        {"retries", counters.retries},
        {"unanswered", counters.unanswered},
        {"lft_blocks", counters.lft_blocks},
        {"traps", counters.traps}}},
      {"longest_handler_ms",
       {{"elapsed", in_milliseconds(facts.daemon.longest_handler.elapsed)},
        {"processor", in_milliseconds(facts.daemon.longest_handler.processor)}}},
      {"last_sweep", facts.last_sweep ? sweep_fields(*facts.last_sweep) : Answer{}},
      {"drained", drained},
      {"problems", facts.problems.listed},
      {"problem_count", facts.problems.count},
  });
}

std::string sweeps_answer(const std::vector<DatedSweepPtr>& sweeps) {
  constexpr std::size_t kUsualSweepBytes = 512;
  std::string line = room_for_text(sweeps.size() * kUsualSweepBytes);
  line += R"({"sweeps":[)";
  for (const DatedSweepPtr& sweep : sweeps) add_element(line, sweep_fields(*sweep));
  Answer percentiles = Answer::object();
  const auto phases = times_of({});
  for (std::size_t phase = 0; phase < phases.size() && !sweeps.empty(); ++phase) {
    std::vector<Duration> times(sweeps.size());
    std::transform(
        sweeps.begin(), sweeps.end(), times.begin(),
        [phase](const DatedSweepPtr& sweep) { return times_of(sweep->record)[phase].second; });
    std::sort(times.begin(), times.end());
    for (const auto& [name, percent] :
         {std::pair{"p50", 50U}, {"p90", 90U}, {"p99", 99U}, {"max", 100U}}) {
      percentiles[name][phases[phase].first] =
          in_milliseconds(times[(times.size() * percent - 1) / 100]);
    }
  }
  line += R"(],"percentiles_ms":)" + as_text(percentiles) + "}\n";
  return line;
}

void add_drain_outcome(const SubnetView& view, const std::vector<DrainTarget>& targets,
                       Answer& answer) {
  Answer each = Answer::array();
  std::size_t total = 0;
  for (const DrainTarget& target : targets) {
    const std::size_t lids = lids_routed_over(*view.topology, *view.routes, target);
    each.emplace_back(target_fields(view, target))["lids_still_routed"] = lids;
    total += lids;
  }
  answer["drained"] = target_fields(view, targets.front());
  answer["lids_still_routed"] = total;
  answer["targets"] = std::move(each);
}

}  // namespace weft
