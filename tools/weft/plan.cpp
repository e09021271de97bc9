#include <filesystem>

#include "daemon_link.hpp"
#include "live/live_fabric.hpp"
#include "weft/control/plan/plan_answer.hpp"
#include "weft/fabric/state_files.hpp"
#include "weft/reactor/asio_loop.hpp"
#include "weft/reactor/worker_pool.hpp"

namespace weft::cli {
namespace {

struct PlanSettings {
  std::string config_file;
  std::vector<std::string> daemon_flags;
  bool takeover = false;
  DaemonLink link;
};

bool finds_local_master(const DaemonLink& link) {
  const Result<Json> status = link.ask({"status"});
  return status && status->at("state") == "master";
}

Result<Json> ask_for_reload_plan(const PlanSettings& settings) {
  constexpr std::chrono::seconds kLongestPlan{600};
  const std::string& file = settings.config_file;
  return settings.link.ask({"plan", file.empty() ? "" : std::filesystem::absolute(file).string()},
                           kLongestPlan);
}

Result<Json> make_takeover_plan(const PlanSettings& settings) {
  std::vector<std::string> flags = settings.daemon_flags;
  if (!settings.config_file.empty()) flags.insert(flags.end(), {"-F", settings.config_file});
  if (!settings.link.guid.empty()) flags.insert(flags.end(), {"-g", settings.link.guid});
  const Result<CommandLine> command_line = parse_command_line(flags);
  if (!command_line) return command_line.error();
  const Places places = Places::from_environment();
  Result<Configuration> loaded = load_configuration(*command_line, places);
  if (!loaded) return fail("weftsm would refuse to start: {}", loaded.error().message);

  StoredState stored = StateFiles{places.cache_folder}.load(loaded->notices);
  const Result<Survey> survey =
      live::survey_live_fabric({*loaded->options, std::move(stored.keys), loaded->process.guid});
  if (!survey) return survey.error();
  loaded->notices.insert(loaded->notices.end(), survey->problems.begin(), survey->problems.end());
  AsioLoop loop;
  WorkerPool workers{loop};
  const Result<Forecast> forecast =
      forecast_takeover(*survey, stored.lids, *loaded->options, {&workers});
  if (!forecast) return forecast.error();
  return Json::parse(plan_answer("takeover", *loaded, *forecast));
}

void print_plan_row(std::string_view title, const std::string& text) {
  fmt::print("{:24}{}\n", title, text);
}

void print_plan_tally(std::string_view title, const Json& tally, bool even_if_none) {
  if (tally.at("count") == 0 && !even_if_none) return;
  print_plan_row(title, plain(tally.at("count")));
  for (const Json& example : tally.at("examples")) print_plan_row("", "  " + plain(example));
}

void print_plan_routes(const Json& plan) {
  print_plan_row("Routes", fmt::format("{}; the tables in force are {}", plain(plan.at("engine")),
                                       plan.at("keeps_tables") ? "kept" : "replaced"));
  const Json& moved = plan.at("paths_moved");
  print_plan_row("Paths moved", moved.is_null() ? "unknown" : plain(moved));
  const auto figure = [](const Json& balance, const char* name) -> std::string {
    if (balance.is_null()) return "unknown";
    const Json& value = balance.at(name);
    return value.is_number_float() ? fmt::format("{:.3f}", value.get<double>()) : plain(value);
  };
  for (const auto& [title, name] : {std::pair{"Busiest link", "busiest_link"},
                                    {"Random bandwidth", "random_bandwidth"},
                                    {"Shift bandwidth", "shift_bandwidth"},
                                    {"Unreachable pairs", "unreachable_host_pairs"}}) {
    print_plan_row(title, fmt::format("{} before, {} after", figure(plan.at("before"), name),
                                      figure(plan.at("after"), name)));
  }
}

void print_plan(const Json& plan) {
  const Json& file = plan.at("config_file");
  fmt::print("A {} with {}, on {} switches and {} hosts\n\n", plain(plan.at("occasion")),
             file.is_null() ? "no configuration file" : plain(file), plain(plan.at("switches")),
             plain(plan.at("hosts")));
  print_plan_tally("LIDs changed", plan.at("lids_changed"), true);
  print_plan_tally("GID prefixes changed", plan.at("gids_changed"), false);
  print_plan_tally("Links bounced", plan.at("links_bounced"), true);
  print_plan_tally("Links that wait", plan.at("links_waiting"), false);
  print_plan_tally("P_Keys gained", plan.at("pkeys_gained"), true);
  print_plan_tally("P_Keys lost", plan.at("pkeys_lost"), true);
  print_plan_tally("P_Keys moved", plan.at("pkeys_moved"), false);
  print_plan_routes(plan);
  for (const auto& [what, name] :
       {std::pair{"adaptive routing, on {} switches", "adaptive_switches"},
        {"SR-IOV virtual ports, on {} ports", "virtualized_ports"},
        {"SHARP, on {} aggregation nodes", "aggregation_nodes"}}) {
    const Json& count = plan.at(name).at("count");
    if (count != 0)
      print_plan_row("The site would lose", fmt::format(fmt::runtime(what), plain(count)));
  }
  for (const Json& loss : plan.at("losses")) print_plan_row("Not supported", plain(loss));
  for (const Json& note : plan.at("notes")) print_plan_row("Note", plain(note));
  fmt::print("\nTraffic would {}be disturbed.\n", plan.at("disturbs_traffic") ? "" : "not ");
}

Result<int> run_plan(const PlanSettings& settings, bool json) {
  const bool is_reload =
      !settings.takeover && settings.daemon_flags.empty() && finds_local_master(settings.link);
  const Result<Json> plan =
      is_reload ? ask_for_reload_plan(settings) : make_takeover_plan(settings);
  if (!plan) return plan.error();
  json ? print_json(*plan) : print_plan(*plan);
  return plan->at("disturbs_traffic") ? kFoundFault : 0;
}

}  // namespace

Command plan_command() {
  const auto settings = std::make_shared<PlanSettings>();
  return {"plan", "Say what a takeover or a reload would do, and change nothing",
          settings->link.arguments(
              {{"FLAGS", &settings->daemon_flags, "After --, the flags that weftsm would be given"},
               {"-F,--config", &settings->config_file, "The opensm.conf to plan with"},
               {"--takeover", &settings->takeover,
                "Plan a fresh start even if weftsm is master on this machine"}}),
          [settings](bool json) { return run_plan(*settings, json); }};
}

}  // namespace weft::cli
