#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <memory>

#include "bench/trial.hpp"
#include "command.hpp"
#include "harness/ibsim.hpp"
#include "harness/weftsim.hpp"
#include "json.hpp"
#include "weft/base/text.hpp"
#include "weft/fabric/topology_file.hpp"

namespace weft::cli {
namespace {

// Unless told how many, there are as many runs as fit the time, judging by those so far.
constexpr unsigned kUsualRuns = 3;
constexpr std::chrono::seconds kUsualTime{80};

struct BenchSettings {
  std::string fabric = "tree3:16";
  GeneratorOptions generator;
  std::vector<std::string> managers;
  std::string events;
  unsigned runs = 0;
  std::string simulator = "ibsim";
  harness::LinkConditions conditions;
  unsigned quiet_ms = 0;
  unsigned limit_s = 600;
  bool lanes = false;
  std::string chart;
  std::string logs;
};

Json outcome_as_json(const bench::Outcome& outcome) {
  Json entry{{"status", outcome.status()}};
  if (!outcome.failures.empty()) entry["failures"] = outcome.failures;
  for (const bench::Metric& metric : bench::kMetrics) {
    const auto spread = outcome.spread(metric);
    if (!spread) continue;
    entry["runs"] = outcome.samples.size();
    entry[std::string{metric.key}] = {{"min", spread->least},
                                      {"median", spread->median},
                                      {"p95", spread->p95},
                                      {"max", spread->most}};
  }
  return entry;
}

Json results_as_json(const bench::Results& results) {
  Json managers = Json::array();
  for (const bench::Contender& contender : results.contenders) {
    Json events = Json::object();
    for (const auto& [event, outcome] : contender.outcomes) {
      events[std::string{bench::event_name(event)}] = outcome_as_json(outcome);
    }
    managers.push_back({{"command", contender.command}, {"events", std::move(events)}});
  }
  return {{"title", results.title}, {"managers", std::move(managers)}};
}

class Benchmark {
 public:
  explicit Benchmark(BenchSettings settings) : settings_{std::move(settings)} {}

  /// Finds every mistake that it can before the first run.
  Result<> prepare() {
    if (settings_.limit_s == 0) return Error{"--limit-s must be at least 1"};
    if (settings_.simulator != "ibsim" && settings_.simulator != "weftsim") {
      return Error{"--simulator is ibsim or weftsim"};
    }
    if (settings_.simulator == "ibsim" && settings_.conditions != harness::LinkConditions{}) {
      return Error{"--loss, --latency-us and --service-us need --simulator weftsim"};
    }
    if (Result<> writable = check_outputs(); !writable) return writable;
    auto events = bench::events_named(settings_.events);
    if (!events) return events.error();
    results_.events = *std::move(events);
    if (Result<> enlisted = enlist_managers(); !enlisted) return enlisted;
    auto topology = load_fabric(settings_.fabric, settings_.generator);
    if (!topology) return topology.error();
    topology_ = *std::move(topology);
    return {};
  }

  /// The managers take turns, so that a change in the machine's load falls on all alike.
  Result<> run() {
    const harness::Clock::time_point start = harness::Clock::now();
    std::vector<bool> broken(commands_.size());
    unsigned runs = 0;
    for (; has_next_run(runs, harness::Clock::now() - start); ++runs) {
      if (std::ranges::count(broken, false) == 0) break;
      for (std::size_t index = 0; index < commands_.size(); ++index) {
        if (harness::interruption() != 0) return {};
        if (broken[index]) continue;
        const Result<bool> survived = run_once(runs, index);
        if (!survived) return survived.error();
        broken[index] = !*survived;
      }
    }
    results_.title = fmt::format("{} on {}: {} hosts, {} switches, {} {}", settings_.fabric,
                                 ground(), topology_.hosts.size(), topology_.switches.size(), runs,
                                 runs == 1 ? "run" : "runs");
    return {};
  }

  const bench::Results& results() const { return results_; }

 private:
  Result<> check_outputs() {
    const std::string chart_folder =
        settings_.chart.substr(0, settings_.chart.rfind('/') + 1) + ".";
    if (!settings_.chart.empty() && access(chart_folder.c_str(), W_OK) != 0) {
      return fail("{}: cannot write in that folder", printable(settings_.chart));
    }
    if (settings_.logs.empty()) return {};
    std::error_code ignored;
    std::filesystem::create_directories(settings_.logs, ignored);
    if (access((settings_.logs + "/.").c_str(), W_OK) != 0) {
      return fail("{}: cannot write in that folder", printable(settings_.logs));
    }
    return {};
  }

  bool has_next_run(unsigned done, harness::Clock::duration spent) const {
    if (settings_.runs != 0) return done < settings_.runs;
    return done == 0 || (done < kUsualRuns && spent + spent / done <= kUsualTime);
  }

  // Managers pause for longer on large fabrics, and a lost trap is sent again only after a second.
  harness::Clock::duration quiet_time() const {
    if (settings_.quiet_ms != 0) return std::chrono::milliseconds{settings_.quiet_ms};
    const std::size_t least = settings_.conditions.loss > 0 ? 2500 : 300;
    return std::chrono::milliseconds{least + topology_.hosts.size() / 10};
  }

  std::string log_path(unsigned round, std::size_t index) const {
    if (settings_.logs.empty()) return "";
    return std::filesystem::absolute(settings_.logs) /
           fmt::format("manager{}-run{}.log", index + 1, round + 1);
  }

  Result<> enlist_managers() {
    if (settings_.managers.empty()) {
      settings_.managers = {"weftsm", "opensm -R ftree -a roots --maxsmps 64 -A"};
    }
    for (const std::string& line : settings_.managers) {
      auto words = bench::command_words(line);
      if (!words) return words.error();
      if (const auto found = harness::find_program(words->front()); !found) return found.error();
      bench::Contender& contender = results_.contenders.emplace_back(
          bench::Contender{line, std::filesystem::path{words->front()}.filename()});
      commands_.push_back(*std::move(words));
      for (const bench::Event event : results_.events) contender.outcomes[event];
    }
    return {};
  }

  std::string ground() const {
    if (settings_.simulator == "ibsim") return "ibsim";
    const harness::LinkConditions& link = settings_.conditions;
    return fmt::format("weftsim ({} us a hop, {} us an SMP, {}% lost)", link.latency_us,
                       link.service_us, link.loss);
  }

  Result<std::unique_ptr<harness::Simulator>> start_simulator(std::uint64_t seed) const {
    if (settings_.simulator == "weftsim") {
      return harness::start_weftsim(topology_, settings_.conditions, seed);
    }
    auto ibsim = harness::Ibsim::start(topology_);
    if (!ibsim) return ibsim.error();
    return {*std::move(ibsim)};
  }

  Result<bool> run_once(unsigned round, std::size_t index) {
    const std::uint64_t seed = settings_.generator.seed + round;
    const harness::Orphanage orphanage;
    const auto simulator = start_simulator(seed);
    if (!simulator) return simulator.error();
    bench::Contender& contender = results_.contenders[index];
    fmt::print(stderr, "Run {}, {}:", round + 1, contender.command);
    const auto report = [&](bench::Event event, const Result<bench::Sample>& sample) {
      bench::Outcome& outcome = contender.outcomes[event];
      sample ? outcome.samples.push_back(*sample)
             : outcome.failures.push_back(sample.error().message);
      fmt::print(stderr, " {}{}", bench::event_name(event), sample ? "" : " (failed)");
    };
    Result<bool> survived = bench::run_trial(
        {topology_, results_.events, commands_[index], seed, quiet_time(),
         std::chrono::seconds{settings_.limit_s}, settings_.lanes, log_path(round, index), report},
        **simulator);
    fmt::print(stderr, "\n");
    return survived;
  }

  BenchSettings settings_;
  Topology topology_;
  std::vector<harness::Words> commands_;
  bench::Results results_;
};

Result<int> run_bench(const BenchSettings& settings, bool json) {
  Benchmark benchmark{settings};
  if (const Result<> prepared = benchmark.prepare(); !prepared) return prepared.error();
  harness::catch_interruptions();
  const Result<> ran = benchmark.run();
  if (const int number = harness::interruption(); number != 0) {
    // All is cleaned up by now. Dying of the signal lets a calling script stop too.
    std::signal(number, SIG_DFL);
    std::raise(number);
  }
  if (!ran) return ran.error();

  const bench::Results& results = benchmark.results();
  json ? print_json(results_as_json(results)) : fmt::print("{}", bench::format_table(results));
  if (!settings.chart.empty()) {
    const Result<> drawn = replace_file(settings.chart, bench::format_chart(results));
    if (!drawn) return drawn.error();
  }
  return results.any_failed() ? kFoundFault : 0;
}

}  // namespace

Command bench_command() {
  const auto settings = std::make_shared<BenchSettings>();
  std::vector<Argument> arguments = fabric_arguments(settings->fabric, settings->generator);
  arguments.insert(
      arguments.end(),
      {{"--sm", &settings->managers,
        "A manager's command line; repeat to compare. The default is weftsm and a tuned OpenSM"},
       {"--events", &settings->events,
        "Some of cold, resweep, link_down, link_up, host_down, host_up, switch_down,\n"
        "switch_up, restart and sa_load, which are the default, and leaf_down, leaf_up,\n"
        "pod_down, pod_up, links_down and links_up, with commas; or all"},
       {"-n,--runs", &settings->runs,
        "How often to repeat; each run fails other links and nodes. The default is 3,\n"
        "or as many as fit in 80 s"},
       {"--chart", &settings->chart, "Draw the times in this SVG file"},
       {"--logs", &settings->logs, "Keep the managers' logs in this folder"},
       {"--lanes", &settings->lanes,
        "Verify with the SA's service levels, as lash and dfsssp need"},
       {"--quiet-ms", &settings->quiet_ms,
        "A manager that is idle for this long has finished. The default is 300, or 2500\n"
        "with --loss, and 1 more for every 10 hosts"},
       {"--simulator", &settings->simulator, "ibsim, or weftsim for latency and loss"},
       {"--loss", &settings->conditions.loss, "weftsim: percent of SMP exchanges that are lost"},
       {"--latency-us", &settings->conditions.latency_us, "weftsim: time for each hop"},
       {"--service-us", &settings->conditions.service_us, "weftsim: a device's time for each SMP"},
       {"--limit-s", &settings->limit_s, "A manager that is busy for this long has failed"}});
  return {"bench", "Time subnet managers through the same events on a simulated fabric",
          std::move(arguments), [settings](bool json) { return run_bench(*settings, json); }};
}

}  // namespace weft::cli
