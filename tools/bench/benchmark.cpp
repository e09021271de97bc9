#include "bench/benchmark.hpp"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "bench/command_words.hpp"
#include "bench/fault_sites.hpp"
#include "bench/trial.hpp"
#include "harness/ibsim.hpp"
#include "weft/base/text.hpp"
#include "weft/fabric/topology_file.hpp"

namespace weft::bench {
namespace {

// Unless told how many, there are as many runs as fit the time, judging by those so far.
constexpr unsigned kUsualRuns = 3;
constexpr std::chrono::seconds kUsualTime{80};

// OpenSM at the fastest setting that keeps a fat tree's bandwidth, and at the fastest of all.
constexpr std::array<std::pair<std::string_view, std::string_view>, 2> kNamedManagers{{
    {"opensm-tuned", "opensm -R ftree -a roots --maxsmps 64 -A"},
    {"opensm-quickest", "opensm -R dnup --maxsmps 64 -A"},
}};

// ibsim reports a lost SMP at once, so a hung switch would cost a manager no time there. And OpenSM
// stalls on it in the middle of a counter sweep.
bool needs_weftsim(Event event) { return event == Event::kBesideHung || event == Event::kCounters; }

class Benchmark {
 public:
  explicit Benchmark(Settings settings) : settings_{std::move(settings)} {}

  /// Finds every mistake that it can before the first run.
  Result<> prepare() {
    if (settings_.limit_s == 0) return Error{"--limit-s must be at least 1"};
    if (settings_.simulator.empty()) {
      settings_.simulator = settings_.conditions == harness::LinkConditions{} ? "ibsim" : "weftsim";
    }
    if (settings_.simulator != "ibsim" && settings_.simulator != "weftsim") {
      return Error{"--simulator is ibsim or weftsim"};
    }
    if (settings_.simulator == "ibsim" && settings_.conditions != harness::LinkConditions{}) {
      return Error{"--loss, --latency-us, --service-us and --queue-depth need --simulator weftsim"};
    }
    if (Result<> writable = make_log_folder(); !writable) return writable;
    auto events = events_named(settings_.events);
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
        fmt::print(stderr, "Run {}, {}:", runs + 1, results_.contenders[index].command);
        Result<bool> survived = true;
        for (const std::vector<Event>& events : split_into_trials(results_.events)) {
          if (survived && *survived) survived = run_once(runs, index, events);
        }
        fmt::print(stderr, "\n");
        if (!survived) return survived.error();
        broken[index] = !*survived;
      }
    }
    results_.title = fmt::format("{} on {}: {} hosts, {} switches, {} {}", settings_.fabric,
                                 ground(), topology_.hosts.size(), topology_.switches.size(), runs,
                                 runs == 1 ? "run" : "runs");
    return {};
  }

  const Results& results() const { return results_; }

 private:
  Result<> make_log_folder() const {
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

  std::string log_path(unsigned round, std::size_t index, Event first) const {
    if (settings_.logs.empty()) return "";
    return std::filesystem::absolute(settings_.logs) /
           fmt::format("manager{}-run{}{}.log", index + 1, round + 1,
                       first == Event::kCold ? "" : fmt::format("-{}", event_name(first)));
  }

  Result<> enlist_managers() {
    if (settings_.managers.empty()) {
      settings_.managers = {"weftsm", "opensm-tuned", "opensm-quickest"};
    }
    for (const std::string& given : settings_.managers) {
      const auto* named =
          std::ranges::find(kNamedManagers, given, [](const auto& entry) { return entry.first; });
      const bool is_named = named != kNamedManagers.end();
      const std::string line{is_named ? named->second : given};
      auto words = command_words(line);
      if (!words) return words.error();
      if (const auto found = harness::find_program(words->front()); !found) return found.error();
      Contender& contender = results_.contenders.emplace_back(Contender{
          line, is_named ? given : std::filesystem::path{words->front()}.filename().string()});
      commands_.push_back(*std::move(words));
      for (const Event event : results_.events) contender.outcomes[event];
    }
    return {};
  }

  std::string ground() const {
    if (settings_.simulator == "ibsim") {
      std::vector<std::string_view> apart;
      for (const Event event : results_.events) {
        if (needs_weftsim(event)) apart.push_back(event_name(event));
      }
      return apart.empty() ? "ibsim"
                           : fmt::format("ibsim ({} on weftsim)", fmt::join(apart, " and "));
    }
    const harness::LinkConditions& link = settings_.conditions;
    return fmt::format("weftsim ({} us a hop, {} us an SMP, {}% lost)", link.latency_us,
                       link.service_us, link.loss);
  }

  Result<std::unique_ptr<harness::Simulator>> start_simulator(const Topology& topology, Event event,
                                                              std::uint64_t seed) const {
    if (settings_.simulator == "weftsim" || needs_weftsim(event)) {
      return harness::start_weftsim(topology, settings_.conditions, seed);
    }
    auto ibsim = harness::Ibsim::start(topology);
    if (!ibsim) return ibsim.error();
    return {*std::move(ibsim)};
  }

  Result<bool> run_once(unsigned round, std::size_t index, const std::vector<Event>& events) {
    const std::uint64_t seed = settings_.generator.seed + round;
    const bool slows = events.front() == Event::kSlowLinks;
    const Topology topology = slows ? with_slow_links(topology_, seed) : topology_;
    // A manager that has run off into the background may make the folder again before it is killed.
    std::optional<harness::ScratchFolder> remains;
    const harness::Subreaper subreaper;
    const auto simulator = start_simulator(topology, events.front(), seed);
    if (!simulator) return simulator.error();
    remains.emplace((*simulator)->folder().path());
    const auto report = [&](Event event, const Result<Sample>& sample) {
      Outcome& outcome = results_.contenders[index].outcomes[event];
      sample ? outcome.samples.push_back(*sample)
             : outcome.failures.push_back(sample.error().message);
      fmt::print(stderr, " {}{}", event_name(event), sample ? "" : " (failed)");
    };
    return run_trial({topology, events, commands_[index], seed, quiet_time(),
                      std::chrono::seconds{settings_.limit_s}, settings_.lanes,
                      settings_.allow_credit_loops, log_path(round, index, events.front()), report},
                     **simulator);
  }

  Settings settings_;
  Topology topology_;
  std::vector<harness::Words> commands_;
  Results results_;
};

}  // namespace

Result<Results> run_benchmark(const Settings& settings) {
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
  return benchmark.results();
}

}  // namespace weft::bench
