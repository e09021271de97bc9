#include "bench/trial.hpp"

#include <algorithm>
#include <csignal>
#include <random>

#include "bench/fault_sites.hpp"
#include "bench/tiers.hpp"
#include "harness/audit.hpp"
#include "weft/fabric/topology_edit.hpp"
#include "weft/routing/quality.hpp"

namespace weft::bench {
namespace {

using harness::Clock;

constexpr std::size_t kLoadQueries = 20'000;
constexpr int kPausesBeforeFirstSmp = 10;

double in_seconds(Clock::duration span) { return std::chrono::duration<double>{span}.count(); }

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
      : trial_{trial}, simulator_{simulator} {}

  bool run() {
    for (const Event event : trial_.events) {
      if (is_fault(event)) sites_ = pick_sites(trial_.topology, event, trial_.seed);
      if ((is_fault(event) || is_recovery(event)) && sites_.empty()) continue;
      Result<Sample> sample = event == Event::kSaLoad ? load_sa() : time(event);
      bool can_go_on = static_cast<bool>(sample);
      if (sample && event != Event::kSaLoad) sample = verified(*std::move(sample), event);
      // Right tables may be an earlier event's work, so the manager must show that it is awake.
      if (sample && event != Event::kSaLoad && !answers_a_query()) {
        sample = manager_->status() ? manager_->failure() : Error{"hung: its SA does not answer"};
        can_go_on = false;
      }
      if (harness::interruption() != 0) return false;
      trial_.report(event, sample);
      if (!can_go_on) return event == Event::kSaLoad;
    }
    return true;
  }

 private:
  Result<Sample> time(Event event) {
    const bool starts = event == Event::kCold || event == Event::kRestart;
    if (starts && manager_ && !manager_->stop(trial_.limit)) return Error{"ignored SIGTERM"};
    const Clock::duration cpu_before = starts ? Clock::duration{} : manager_->cpu_time();
    simulator_.reset_traffic();
    const Result<Clock::time_point> start = starts ? start_manager() : provoke(event);
    if (!start) return start.error();
    // A manager may let some time pass before its first SMP.
    traffic_ = {};
    for (int pauses = 0; traffic_.gets + traffic_.sets == 0; ++pauses) {
      if (pauses == kPausesBeforeFirstSmp) return Error{"sent no SMP"};
      const Result<> settled = simulator_.wait_until_quiet(*manager_, trial_.quiet, trial_.limit);
      if (manager_->status() == 0)
        return Error{"exited with status 0; it must stay in the foreground"};
      if (!settled) return settled.error();
      traffic_ = simulator_.traffic();
    }
    const bool only_reads = event == Event::kResweep || event == Event::kRestart;
    const Clock::time_point end =
        only_reads || traffic_.sets == 0 ? traffic_.last_smp : traffic_.last_set;
    return Sample{{kMilliseconds.key, 1000 * in_seconds(end - *start)},
                  {kSmps.key, static_cast<double>(traffic_.gets + traffic_.sets)},
                  {kLftSets.key, static_cast<double>(traffic_.lft_sets)},
                  {kCpuSeconds.key, in_seconds(manager_->cpu_time() - cpu_before)},
                  {kPeakMegabytes.key, manager_->peak_megabytes()}};
  }

  Result<Clock::time_point> start_manager() {
    harness::Words command = trial_.command;
    const std::string log =
        trial_.log.empty() ? simulator_.folder().path_of("manager.log") : trial_.log;
    command.insert(command.end(), {"-s", "0", "-f", log});
    manager_.reset();
    const harness::Launch launch = simulator_.client(std::move(command));
    const Clock::time_point start = Clock::now();
    auto started = harness::Process::start(launch);
    if (!started) return started.error();
    manager_ = *std::move(started);
    return start;
  }

  Result<Clock::time_point> provoke(Event event) {
    if (event != Event::kResweep)
      return simulator_.set_up(trial_.topology, sites_, is_recovery(event));
    const Clock::time_point start = Clock::now();
    manager_->signal(SIGHUP);
    return start;
  }

  std::size_t nodes_in_reach(Event event) const {
    if (!is_fault(event)) return reachable_nodes(trial_.topology).size();
    TopologyEditor editor{trial_.topology};
    for (const auto& [node, port] : sites_) port ? editor.unlink(node, *port) : editor.remove(node);
    return reachable_nodes(editor.current()).size();
  }

  bool answers_a_query() {
    const Lid own = routes_.topology->find(routes_.topology->manager)->lid;
    return static_cast<bool>(harness::time_path_queries(simulator_, {&own, 1}, trial_.limit));
  }

  Result<Sample> verified(Sample sample, Event event) {
    Result<harness::Audit> found = harness::audit(simulator_, trial_.with_lanes);
    if (!found) return found.error();
    const Routes earlier = std::exchange(routes_, std::move(found->routes));
    if (manager_->status()) return manager_->failure();
    if (simulator_.traffic().sets != traffic_.sets) {
      return Error{"went on writing after a pause; raise --quiet-ms"};
    }
    if (!found->faults.empty()) return Error{found->faults.front()};
    const std::size_t reached = reachable_nodes(*routes_.topology).size();
    if (const std::size_t expected = nodes_in_reach(event); reached != expected) {
      return fail("{} nodes can be reached instead of {}", reached, expected);
    }

    const RouteQuality quality = measure_quality(routes_);
    sample[kBusiestLink.key] = static_cast<double>(quality.busiest_link_pairs());
    sample[kRandomBandwidth.key] = quality.random_bandwidth;
    sample[kShiftBandwidth.key] = quality.shift_bandwidth;
    sample[kLostSwitchPairs.key] = static_cast<double>(found->unreachable_switch_pairs);
    if (earlier.topology) {
      const PathChanges changes = compare_paths(earlier, routes_);
      sample[kPathsBroken.key] = static_cast<double>(changes.broken);
      sample[kPathsMoved.key] = static_cast<double>(changes.intact_moved);
    }
    return sample;
  }

  Result<Sample> load_sa() {
    if (!routes_.topology || routes_.topology->hosts.empty()) return Error{"no host is known"};
    const auto& hosts = routes_.topology->hosts;
    std::mt19937_64 random{trial_.seed};
    std::vector<Lid> targets(kLoadQueries);
    for (Lid& lid : targets) lid = hosts[random() % hosts.size()]->lid;
    const Clock::duration cpu_before = manager_->cpu_time();
    const Result<Clock::duration> took =
        harness::time_path_queries(simulator_, targets, trial_.limit);
    if (!took) return manager_->status() ? manager_->failure() : took.error();
    return Sample{{kMilliseconds.key, 1000 * in_seconds(*took)},
                  {kCpuSeconds.key, in_seconds(manager_->cpu_time() - cpu_before)},
                  {kPeakMegabytes.key, manager_->peak_megabytes()},
                  {kQueriesPerSecond.key, kLoadQueries / in_seconds(*took)}};
  }

  const Trial& trial_;
  harness::Simulator& simulator_;
  harness::ProcessPtr manager_;
  /// Of the last fault.
  FaultSites sites_;
  /// As they were when the last event had ended.
  harness::Traffic traffic_;
  Routes routes_;
};

}  // namespace

Result<bool> run_trial(const Trial& trial, harness::Simulator& simulator) {
  const Result<> written = simulator.folder().write("roots", roots_file(trial.topology));
  if (!written) return written.error();
  return TrialRun{trial, simulator}.run();
}

}  // namespace weft::bench
