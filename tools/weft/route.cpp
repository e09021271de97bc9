#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <chrono>
#include <optional>

#include "command.hpp"
#include "routes_report.hpp"
#include "routing_flags.hpp"
#include "weft/base/progress.hpp"
#include "weft/base/text.hpp"
#include "weft/config/routing_files.hpp"
#include "weft/fabric/lid_assignment.hpp"
#include "weft/fabric/topology_edit.hpp"
#include "weft/fabric/topology_file.hpp"
#include "weft/reactor/asio_loop.hpp"
#include "weft/reactor/worker_pool.hpp"
#include "weft/routing/dumps.hpp"
#include "weft/routing/repair.hpp"
#include "what_if.hpp"

namespace weft::cli {
namespace {

struct RouteSettings {
  std::string fabric;
  GeneratorOptions generator;
  std::vector<std::string> engine_lists;
  std::string compared;
  std::vector<std::string> failing_links;
  std::vector<std::string> failing_switches;
  std::string dump_folder;
  unsigned lanes = 8;
  unsigned threads = 0;
  RoutingFlags flags;
};

/// One pass or repair, with all that is said about it.
struct Trial {
  std::string asked;
  Result<Pass> pass;
  double milliseconds = 0;
  std::optional<RoutesReport> report;
  /// After a failure only.
  std::optional<PathChanges> changes;
  std::size_t blocks_written = 0;

  bool is_sound() const { return report && report->is_sound(); }
};

PassContext context_with_progress(Parallel& parallel) {
  return {&parallel, {}, progress_lines([](const std::string& line) {
            fmt::print(stderr, "{}\n", line);
          })};
}

Trial run_trial(std::string asked, Parallel& parallel, const std::function<Result<Pass>()>& work) {
  const auto start = std::chrono::steady_clock::now();
  Trial trial{std::move(asked), work()};
  trial.milliseconds =
      std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  if (trial.pass) trial.report.emplace(trial.pass->routes, parallel);
  return trial;
}

Trial run_repair(const Trial& healthy, const TopologyPtr& damaged, const RoutingOptions& options,
                 Parallel& parallel) {
  if (!healthy.pass) return {healthy.asked, fail("there are no tables to repair")};
  const PassContext context = context_with_progress(parallel);
  const Routes before = prepared_for_repair(healthy.pass->routes, options, context);
  Trial trial = run_trial(healthy.asked, parallel,
                          [&] { return reroute(damaged, options, before, context); });
  if (!trial.pass) return trial;
  const Routes& after = trial.pass->routes;
  trial.changes = compare_paths(before, after);
  for (SwitchIndex index = 0; index < damaged->switches.size(); ++index) {
    if (!damaged->switches[index]) continue;
    trial.blocks_written += after.lfts[index].blocks_differing_from(before.lfts[index]).size();
  }
  return trial;
}

std::string repair_kind(const Trial& trial) {
  return trial.pass->kind == PassKind::kRepair ? "local" : "full pass";
}

/// The verifier's findings are printed from the report, so the pass need not repeat them.
std::vector<std::string> other_than_faults(std::vector<std::string> lines,
                                           const RoutesReport& report) {
  for (const std::string& fault : describe(*report.topology, report.verdict)) {
    std::erase_if(lines, [&](const std::string& line) { return line.ends_with(fault); });
  }
  return lines;
}

Figures trial_figures(const Trial& trial) {
  if (!trial.pass) return {{"engine", trial.asked}, {"verdict", "cannot route"}};
  const Routes& routes = trial.pass->routes;
  Figures figures = figures_of(*trial.report);
  const std::string used{engine_name(routes.engine)};
  figures.insert(figures.begin(),
                 {"engine", routes.fallbacks.empty() ? used : trial.asked + " -> " + used});
  if (trial.changes) {
    figures.insert(figures.end(),
                   {{"repair", repair_kind(trial)},
                    {"paths broken", fmt::to_string(trial.changes->broken)},
                    {"intact paths moved", fmt::to_string(trial.changes->intact_moved)},
                    {"LFT blocks changed", fmt::to_string(trial.blocks_written)}});
  }
  figures.emplace_back("time, ms", fmt::format("{:.1f}", trial.milliseconds));
  return figures;
}

Json trial_as_json(const Trial& trial) {
  Json json{{"asked", trial.asked}};
  if (!trial.pass) {
    json.update(
        {{"verdict", "cannot route"}, {"safe", false}, {"error", trial.pass.error().message}});
    return json;
  }
  json["engine"] = engine_name(trial.pass->routes.engine);
  json.update(as_json(*trial.report));
  if (trial.changes) {
    json.update({{"repair", repair_kind(trial)},
                 {"paths_broken", trial.changes->broken},
                 {"intact_paths_moved", trial.changes->intact_moved},
                 {"lft_blocks_changed", trial.blocks_written}});
  }
  json.update({{"ms", trial.milliseconds},
               {"fallbacks", trial.pass->routes.fallbacks},
               {"notes", other_than_faults(trial.pass->notes, *trial.report)},
               {"warnings", other_than_faults(trial.pass->warnings, *trial.report)}});
  return json;
}

Json trials_as_json(const std::vector<Trial>& trials) {
  Json list = Json::array();
  for (const Trial& trial : trials) list.push_back(trial_as_json(trial));
  return list;
}

void print_trials(const std::vector<Trial>& trials) {
  std::vector<Figures> columns;
  columns.reserve(trials.size());
  for (const Trial& trial : trials) columns.push_back(trial_figures(trial));
  fmt::print("\n");
  print_side_by_side(columns);
  for (const Trial& trial : trials) {
    fmt::print("\n{}", trials.size() > 1 ? trial.asked + ":\n" : "");
    if (!trial.pass) {
      fmt::print("{}\n", trial.pass.error().message);
      continue;
    }
    for (const std::string& reason : trial.pass->routes.fallbacks) fmt::print("{}\n", reason);
    for (const auto& note : other_than_faults(trial.pass->notes, *trial.report))
      fmt::print("{}\n", note);
    print_details(*trial.report, trials.size() > 1 ? 1 : 5);
  }
}

/// One for each column.
std::vector<std::string> engine_lists(const RouteSettings& settings) {
  std::vector<std::string> lists = settings.engine_lists;
  const std::string_view compared = equals_ignoring_case(settings.compared, "all")
                                        ? "auto,ftree,updn,dnup,minhop,dor,lash,sssp,dfsssp"
                                        : std::string_view{settings.compared};
  for (const std::string_view engine : split(compared, ", "))
    lists.push_back(fmt::format("{},no_fallback", engine));
  return lists;
}

Result<std::vector<RoutingOptions>> options_to_try(const std::vector<std::string>& lists,
                                                   const RoutingOptions& base) {
  std::vector<std::string> already_given;
  std::vector<RoutingOptions> choices(std::max<std::size_t>(lists.size(), 1), base);
  for (std::size_t index = 0; index < lists.size(); ++index) {
    const Result<> chosen = choose_engines(lists[index], choices[index], already_given);
    if (!chosen) return chosen.error();
  }
  return choices;
}

std::string engine_list(const RoutingOptions& options) {
  std::vector<std::string_view> names;
  names.reserve(options.engines.size());
  for (const Engine engine : options.engines) names.push_back(engine_name(engine));
  return fmt::format("{}", fmt::join(names, ","));
}

/// The fabric as the daemon would see it: with LIDs, and with the lanes that its links would have.
Result<TopologyPtr> fabric_to_route(const RouteSettings& settings, const Options& options,
                                    std::vector<std::string>& warnings) {
  std::uint8_t lane_code = 1;
  while (lane_code < 5 && lane_count(lane_code) != settings.lanes) ++lane_code;
  if (lane_count(lane_code) != settings.lanes) return fail("--lanes must be 1, 2, 4, 8 or 15");
  Result<Topology> loaded = load_fabric(settings.fabric, settings.generator);
  if (!loaded) return loaded.error();
  const Topology addressed = with_lids(*std::move(loaded), options.lids);
  TopologyEditor editor{addressed};
  addressed.for_each_node([&](NodeRef ref, const Node& node) {
    Node& edited = editor.edit(ref);
    for (Port& port : edited.ports)
      port.operational_vls = std::min(lane_code, options.ports.max_op_vls);
    const auto name = options.node_names.find(node.node_guid());
    if (name != options.node_names.end()) edited.description = name->second;
  });
  const std::size_t nodes = addressed.switches.size() + addressed.hosts.size();
  if (const std::size_t apart = nodes - reachable_nodes(addressed).size(); apart > 0) {
    warnings.push_back(fmt::format("no cables join {} nodes to the first one", apart));
  }
  return TopologyPtr{std::make_shared<const Topology>(editor.snapshot())};
}

void print_route_results(const Topology& topology, const std::vector<Trial>& healthy,
                         const DamagedFabric& damaged, const std::vector<Trial>& repaired,
                         bool json) {
  if (json) {
    Json all{{"fabric", size_as_json(topology)}, {"results", trials_as_json(healthy)}};
    if (!repaired.empty()) {
      all["what_if"] = {{"failed", damaged.failures},
                        {"hosts_cut_off", damaged.hosts_cut_off},
                        {"results", trials_as_json(repaired)}};
    }
    return print_json(all);
  }
  print_size(topology);
  print_trials(healthy);
  if (repaired.empty()) return;
  fmt::print("\nWithout {}:\n{} hosts are cut off\n", fmt::join(damaged.failures, " and "),
             damaged.hosts_cut_off);
  print_trials(repaired);
}

Result<int> run_route(const RouteSettings& settings, bool json) {
  constexpr unsigned kMostThreads = 256;
  if (settings.threads > kMostThreads) return fail("--threads must be at most {}", kMostThreads);
  std::vector<std::string> warnings;
  const std::vector<std::string> lists = engine_lists(settings);
  // Which files are read depends on the engines, so the configuration is told of them all.
  const Result<Options> options =
      settings.flags.load(fmt::format("{}", fmt::join(lists, ",")), warnings);
  if (!options) return options.error();
  const auto choices = options_to_try(lists, options->routing);
  if (!choices) return choices.error();
  if (choices->size() > 1 && !settings.dump_folder.empty())
    return fail("--dump takes one engine's tables");
  const Result<TopologyPtr> topology = fabric_to_route(settings, *options, warnings);
  if (!topology) return topology.error();
  const bool what_if = !settings.failing_links.empty() || !settings.failing_switches.empty();
  const Result<DamagedFabric> damaged =
      what_if ? damage_fabric(**topology, settings.failing_links, settings.failing_switches)
              : DamagedFabric{};
  if (!damaged) return damaged.error();

  AsioLoop loop;
  WorkerPool pool{loop, {.cores = settings.threads}};
  std::vector<Trial> healthy;
  std::vector<Trial> repaired;
  for (const RoutingOptions& choice : *choices) {
    healthy.push_back(run_trial(engine_list(choice), pool, [&] {
      return route(*topology, choice, context_with_progress(pool));
    }));
    if (what_if) repaired.push_back(run_repair(healthy.back(), damaged->topology, choice, pool));
  }
  bool sound = true;
  for (const auto* trials : {&healthy, &repaired}) {
    for (const Trial& trial : *trials) {
      sound &= trial.is_sound();
      if (!trial.pass) continue;
      for (std::string& warning : other_than_faults(trial.pass->warnings, *trial.report)) {
        if (std::count(warnings.begin(), warnings.end(), warning) == 0)
          warnings.push_back(std::move(warning));
      }
    }
  }
  print_warnings(warnings);
  print_route_results(**topology, healthy, *damaged, repaired, json);

  const Trial& last = what_if ? repaired.front() : healthy.front();
  if (!settings.dump_folder.empty() && last.pass) {
    mkdir(settings.dump_folder.c_str(), 0777);  // If this fails, so does the first file.
    const Result<> written = write_dumps(last.pass->routes, settings.dump_folder);
    if (!written) return written.error();
  }
  return sound ? 0 : kFoundFault;
}

}  // namespace

Command route_command() {
  const auto settings = std::make_shared<RouteSettings>();
  std::vector<Argument> arguments = fabric_arguments(settings->fabric, settings->generator);
  arguments.insert(
      arguments.end(),
      {{"-R,--routing_engine", &settings->engine_lists,
        "An engine, or a list to fall back through as for weftsm. Repeat it to compare"},
       {"--compare", &settings->compared,
        "Engines to show side by side, such as auto,minhop, or all"},
       {"--fail-link", &settings->failing_links,
        "What if the link at NODE:PORT fails? May be repeated"},
       {"--fail-switch", &settings->failing_switches, "What if this switch fails? May be repeated"},
       {"--dump,--dump_files_dir", &settings->dump_folder,
        "Write OpenSM's dump files into this folder"},
       {"--lanes", &settings->lanes,
        "The data lanes of each link, which a topology file does not record"},
       {"--threads", &settings->threads, "By default, one for each core"}});
  settings->flags.declare(arguments);
  return {"route", "Route a fabric with none attached, and judge the tables", std::move(arguments),
          [settings](bool json) { return run_route(*settings, json); }};
}

}  // namespace weft::cli
