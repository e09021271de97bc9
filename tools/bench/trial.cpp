#include "bench/trial.hpp"

#include <algorithm>
#include <csignal>
#include <random>

#include "bench/ailing_repair.hpp"
#include "bench/fault_sites.hpp"
#include "bench/managed_fabric.hpp"
#include "bench/tiers.hpp"
#include "bench/traffic_replay.hpp"
#include "harness/audit.hpp"
#include "harness/sa_watch.hpp"

namespace weft::bench {
namespace {

using harness::Clock;
using End = ManagedFabric::End;

constexpr std::size_t kLoadQueries = 20'000;
/// A master and its standby are calm if they do no more than this in so long.
constexpr harness::Background kStandbyPolls{.polls = 100};
constexpr std::chrono::seconds kStandbyCalm{2};
/// On a large fabric, the queries of an SA watch alone can take over a tenth of a manager's time.
constexpr harness::Background kWatched{.polls = 100, .processor = 0.5};
/// Well below what any manager reads in a second.
constexpr std::size_t kCounterPortsPerSecond = 2'500;
constexpr int kMostCounterSweeps = 5;

// OpenSM's ftree and updn want the top tier in a file.
std::string roots_file(const Topology& topology) {
  const std::vector<Tier> tiers = switch_tiers(topology);
  std::string text;
  for (const SwitchIndex index : tiers.back()) {
    text += fmt::format("{}\n", topology.switches[index]->node_guid());
  }
  return text;
}

class TrialRun {
 public:
  TrialRun(const Trial& trial, harness::Simulator& simulator)
      : trial_{trial},
        simulator_{simulator},
        fabric_{trial, simulator},
        hosts_{other_hosts(trial.topology)} {}

  bool run() {
    for (const Event event : trial_.events) {
      if (!find_sites(event)) continue;
      Result<Sample> sample = measure(event);
      bool can_go_on = static_cast<bool>(sample);
      if (sample && event != Event::kSaLoad && event != Event::kCounters) {
        sample = fabric_.verified(*std::move(sample), without_sites(trial_.topology, down_));
        if (const Result<> awake = sample ? fabric_.check_sa() : Result<>{}; !awake) {
          sample = awake.error();
          can_go_on = false;
        }
      }
      if (harness::interruption() != 0) return false;
      trial_.report(event, sample);
      if (!can_go_on) return event >= Event::kSaLoad;
    }
    return true;
  }

 private:
  /// False if the fabric has no place for the event.
  bool find_sites(Event event) {
    if (is_fault(event)) down_ = pick_sites(trial_.topology, event, trial_.seed);
    if (is_fault(event) || is_recovery(event)) return !down_.empty();
    if (event == Event::kBesideFlaps || event == Event::kBesideHung) {
      ailment_ = pick_ailment(trial_.topology, event, trial_.seed);
      return !ailment_.pulled.empty();
    }
    return !needs_standby(event) || hosts_.size() >= 2;
  }

  Result<Sample> measure(Event event) {
    if (event == Event::kCold || event == Event::kSlowLinks) return start();
    if (!fabric_.has_manager()) {
      Result<Sample> started = start();
      if (started) started = fabric_.verified({}, trial_.topology);
      if (!started) return fail("at its start: {}", started.error().message);
    }
    if (is_fault(event)) return break_sites();
    if (is_recovery(event)) return restore_sites();
    if (needs_standby(event)) return fail_over(event == Event::kFailover ? SIGKILL : SIGTERM);
    switch (event) {
      case Event::kResweep:
        return resweep();
      case Event::kRestart:
      case Event::kCrash:
        return replace_manager(event == Event::kCrash ? SIGKILL : SIGTERM, nullptr);
      case Event::kSaLoad:
        return load_sa();
      case Event::kCounters:
        return sweep_counters();
      default:
        down_ = ailment_.flapping;
        down_.push_back(ailment_.pulled.front());
        return time_ailing_repair(trial_, simulator_, fabric_, ailment_);
    }
  }

  harness::Words flags() const {
    if (needs_standby(trial_.events.back())) return {"-s", "0", "-p", "10"};
    if (trial_.events.back() != Event::kCounters) return {"-s", "0"};
    // The sweeps must stand well apart. Without periodic sweeps, a manager may read no counters.
    std::size_t ports = 0;
    trial_.topology.for_each_node([&](NodeRef, const Node& node) { ports += node.ports.size(); });
    const auto seconds = std::chrono::ceil<std::chrono::seconds>(2 * trial_.quiet).count();
    return {"-s", "3600", "--perfmgr", "--perfmgr_sweep_time_s",
            fmt::format("{}", static_cast<std::size_t>(seconds) + ports / kCounterPortsPerSecond)};
  }

  /// Returns the time at which it was started.
  Result<Clock::time_point> launch_manager() {
    fabric_.put_in_charge(nullptr);
    fabric_.begin_event();
    const Clock::time_point start = Clock::now();
    auto manager = fabric_.launch(flags());
    if (!manager) return manager.error();
    fabric_.put_in_charge(*std::move(manager));
    return start;
  }

  Result<Sample> start() {
    const Result<Clock::time_point> start = launch_manager();
    if (!start) return start.error();
    return fabric_.settle(*start, End::kLastSet);
  }

  Result<Sample> resweep() {
    fabric_.begin_event();
    const Clock::time_point start = Clock::now();
    fabric_.manager().signal(SIGHUP);
    return fabric_.settle(start, End::kLastSmp);
  }

  Result<Sample> break_sites() {
    if (const Result<> on = simulator_.record_lft_writes(true); !on) return on.error();
    fabric_.begin_event();
    const Result<Clock::time_point> start = simulator_.set_up(trial_.topology, down_, false);
    if (!start) return start.error();
    Result<Sample> sample = fabric_.settle(*start, End::kLastSet);
    if (!sample) return sample;
    const auto writes = simulator_.take_lft_writes(trial_.topology);
    if (!writes) return writes.error();
    if (const Result<> off = simulator_.record_lft_writes(false); !off) return off.error();

    TrafficReplay replay{fabric_.routes(), without_sites(trial_.topology, down_)};
    replay.play(*writes);
    if (const auto mended = replay.flows() ? replay.rewind_to_last_needed_write() : std::nullopt) {
      (*sample)[kTrafficCut.key] = 1000 * in_seconds(*mended - *start);
    }
    return sample;
  }

  Result<Sample> restore_sites() {
    fabric_.begin_event();
    const auto start = simulator_.set_up(trial_.topology, std::exchange(down_, {}), true);
    if (!start) return start.error();
    return fabric_.settle(*start, End::kLastSet);
  }

  Result<Sample> fail_over(int signal) {
    auto standby = fabric_.launch({"-s", "0", "-p", "5"}, hosts_.back());
    if (!standby) return standby.error();
    const Clock::duration calm = std::max<Clock::duration>(trial_.quiet, kStandbyCalm);
    const Result<> done = simulator_.wait_until_quiet(**standby, calm, trial_.limit, kStandbyPolls);
    if (!done) return fail("the standby: {}", done.error().message);
    return replace_manager(signal, *std::move(standby));
  }

  /// Ends the manager. The standby takes its place or, if that is null, the manager starts again.
  Result<Sample> replace_manager(int signal, harness::ProcessPtr standby) {
    std::optional<harness::SaWatch> watch;
    if (!hosts_.empty()) {
      auto started = harness::SaWatch::start(simulator_, *hosts_[(hosts_.size() - 1) / 2],
                                             standby != nullptr, trial_.limit);
      if (!started) return started.error();
      watch = *std::move(started);
    }
    fabric_.begin_event();
    Result<Clock::time_point> start = Clock::now();
    fabric_.manager().signal(signal);
    if (!fabric_.manager().wait(trial_.limit)) return Error{"ignored SIGTERM"};
    standby ? fabric_.put_in_charge(std::move(standby)) : void(start = launch_manager());
    if (!start) return start.error();
    if (!watch) return fabric_.settle(*start, End::kLastSmp);

    const Result<Clock::duration> silence = longest_silence(*std::exchange(watch, std::nullopt));
    if (!silence) return silence.error();
    Result<Sample> sample = fabric_.settle(*start, End::kLastSmp);
    if (sample) (*sample)[kSaSilent.key] = 1000 * in_seconds(*silence);
    return sample;
  }

  /// Ends the watch once the new manager serves, and has nothing else left to do.
  Result<Clock::duration> longest_silence(harness::SaWatch watch) const {
    const harness::Process& manager = fabric_.manager();
    Result<> done = watch.wait_for_answers(Clock::now(), trial_.limit, &manager);
    if (done) done = simulator_.wait_until_quiet(manager, trial_.quiet, trial_.limit, kWatched);
    // A silence that is still going on is not yet between two answers.
    if (done) done = watch.wait_for_answers(Clock::now(), trial_.limit, &manager);
    if (!done) return done.error();
    return watch.longest_silence();
  }

  Result<Sample> load_sa() {
    const Routes& routes = fabric_.routes();
    if (!routes.topology || routes.topology->hosts.empty()) return Error{"no host is known"};
    const auto& hosts = routes.topology->hosts;
    std::mt19937_64 random{trial_.seed};
    std::vector<Lid> targets(kLoadQueries);
    for (Lid& lid : targets) lid = hosts[random() % hosts.size()]->lid;
    fabric_.begin_event();
    const Result<Clock::duration> took =
        harness::time_path_queries(simulator_, targets, trial_.limit);
    if (!took) return fabric_.manager().status() ? fabric_.manager().failure() : took.error();
    Sample sample = fabric_.costs();
    sample[kMilliseconds.key] = 1000 * in_seconds(*took);
    sample[kQueriesPerSecond.key] = kLoadQueries / in_seconds(*took);
    return sample;
  }

  // The first sweep is not timed, since it may have met the start. Nor is one that only asks what
  // each device can count.
  Result<Sample> sweep_counters() {
    harness::Traffic seen;
    const auto has_swept = [&] {
      seen = simulator_.traffic();
      return fabric_.manager().status() ||
             (seen.counter_mads > 0 && Clock::now() - seen.last_counter_mad > trial_.quiet);
    };
    std::size_t ports = 0;
    trial_.topology.for_each_node([&](NodeRef, const Node& node) {
      for (const Port& port : node.ports) ports += port.peer.is_switch() ? 1 : 0;
    });
    for (int sweep = 0; sweep < 2 || seen.counter_mads < ports; ++sweep) {
      if (sweep == kMostCounterSweeps)
        return fail("sent {} MADs in a sweep of {} ports", seen.counter_mads, ports);
      if (sweep > 0) fabric_.begin_event();
      if (!harness::wait_until(has_swept, trial_.limit)) {
        return Error{seen.counter_mads == 0 ? "read no counters" : "read counters without a pause"};
      }
      if (fabric_.manager().status()) return fabric_.manager().failure();
    }
    Sample sample = fabric_.costs();
    sample[kMilliseconds.key] = 1000 * in_seconds(seen.last_counter_mad - seen.first_counter_mad);
    sample[kCounterMads.key] = static_cast<double>(seen.counter_mads);
    return sample;
  }

  const Trial& trial_;
  harness::Simulator& simulator_;
  ManagedFabric fabric_;
  /// Where a standby and a client can run.
  std::vector<const Node*> hosts_;
  /// What the last fault took away, until it is back.
  FaultSites down_;
  Ailment ailment_;
};

}  // namespace

Result<bool> run_trial(const Trial& trial, harness::Simulator& simulator) {
  const Result<> written = simulator.folder().write("roots", roots_file(trial.topology));
  if (!written) return written.error();
  return TrialRun{trial, simulator}.run();
}

}  // namespace weft::bench
