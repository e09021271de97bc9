#include <algorithm>
#include <csignal>
#include <random>

#include "bench/trial.hpp"
#include "harness/audit.hpp"
#include "weft/fabric/topology_edit.hpp"
#include "weft/routing/quality.hpp"

namespace weft::bench {
namespace {

using harness::Clock;

constexpr std::size_t kLoadQueries = 20'000;
constexpr int kPausesBeforeFirstSmp = 10;

double in_seconds(Clock::duration span) { return std::chrono::duration<double>{span}.count(); }

// The switches farthest from the leaves, which OpenSM's ftree and updn want in a file. A leaf has
// several hosts; a spine may have the odd one too.
std::string roots_file(const Topology& topology) {
  constexpr std::ptrdiff_t kFewestLeafHosts = 4;
  std::vector<bool> seen(topology.switches.size());
  std::vector<std::ptrdiff_t> hosts_on(topology.switches.size());
  std::ptrdiff_t most = 0;
  topology.for_each_node([&](NodeRef ref, const Node& node) {
    const NodeRef leaf = node.end_port().peer;
    if (ref.is_host() && leaf.is_switch()) most = std::max(most, ++hosts_on[leaf.index]);
  });
  std::vector<SwitchIndex> tier;
  std::vector<SwitchIndex> above;
  for (SwitchIndex index = 0; index < seen.size(); ++index) {
    seen[index] = topology.switches[index] && hosts_on[index] >= std::min(most, kFewestLeafHosts);
    if (seen[index]) above.push_back(index);
  }
  while (!above.empty()) {
    tier = std::exchange(above, {});
    for (const SwitchIndex index : tier) {
      for (const Port& port : topology.switches[index]->ports) {
        if (!port.peer.is_switch() || seen[port.peer.index]) continue;
        seen[port.peer.index] = true;
        above.push_back(port.peer.index);
      }
    }
  }
  std::string text;
  for (const SwitchIndex index : tier) {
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
      std::optional<FaultSite> site;
      if (is_fault(event) || is_recovery(event)) {
        site = pick_site(trial_.topology, event, trial_.seed);
        if (!site) continue;
      }
      Result<Sample> sample = event == Event::kSaLoad ? load_sa() : time(event, site);
      const bool can_go_on = static_cast<bool>(sample);
      if (sample && event != Event::kSaLoad) sample = verified(*std::move(sample), event, site);
      if (harness::interruption() != 0) return false;
      trial_.report(event, sample);
      if (!can_go_on) return event == Event::kSaLoad;
    }
    return true;
  }

 private:
  Result<Sample> time(Event event, const std::optional<FaultSite>& site) {
    const bool starts = event == Event::kCold || event == Event::kRestart;
    if (starts && manager_ && !manager_->stop(trial_.limit)) return Error{"ignored SIGTERM"};
    const Clock::duration cpu_before = starts ? Clock::duration{} : manager_->cpu_time();
    simulator_.reset_traffic();
    const Clock::time_point start = Clock::now();
    if (const Result<> caused = starts ? start_manager() : provoke(event, site); !caused) {
      return caused.error();
    }
    // A manager may let some time pass before its first SMP.
    traffic_ = {};
    for (int pauses = 0; traffic_.gets + traffic_.sets == 0; ++pauses) {
      if (pauses == kPausesBeforeFirstSmp) return Error{"sent no SMP"};
      const Result<> settled = simulator_.wait_until_quiet(*manager_, trial_.quiet, trial_.limit);
      if (!settled) return settled.error();
      traffic_ = simulator_.traffic();
    }
    const bool only_reads = event == Event::kResweep || event == Event::kRestart;
    const Clock::time_point end =
        only_reads || traffic_.sets == 0 ? traffic_.last_smp : traffic_.last_set;
    return Sample{{kMilliseconds.key, 1000 * in_seconds(end - start)},
                  {kSmps.key, static_cast<double>(traffic_.gets + traffic_.sets)},
                  {kLftSets.key, static_cast<double>(traffic_.lft_sets)},
                  {kCpuSeconds.key, in_seconds(manager_->cpu_time() - cpu_before)},
                  {kPeakMegabytes.key, manager_->peak_megabytes()}};
  }

  Result<> start_manager() {
    harness::Words command = trial_.command;
    command.insert(command.end(), {"-s", "0", "-f", simulator_.folder().path_of("manager.log")});
    auto started = harness::Process::start(simulator_.client(std::move(command)));
    if (!started) return started.error();
    manager_ = *std::move(started);
    return {};
  }

  Result<> provoke(Event event, const std::optional<FaultSite>& site) {
    if (!site) {
      manager_->signal(SIGHUP);
      return {};
    }
    return simulator_.set_up(*trial_.topology.find(site->node), site->port, is_recovery(event));
  }

  std::size_t nodes_in_reach(Event event, const std::optional<FaultSite>& site) const {
    TopologyEditor editor{trial_.topology};
    if (site && is_fault(event)) {
      site->port ? editor.unlink(site->node, *site->port) : editor.remove(site->node);
    }
    return reachable_nodes(editor.current()).size();
  }

  Result<Sample> verified(Sample sample, Event event, const std::optional<FaultSite>& site) {
    Result<harness::Audit> found = harness::audit(simulator_, trial_.with_lanes);
    if (!found) return found.error();
    const Routes earlier = std::exchange(routes_, std::move(found->routes));
    if (manager_->status()) return manager_->failure();
    if (simulator_.traffic().sets != traffic_.sets) {
      return Error{"went on writing after a pause; raise --quiet-ms"};
    }
    if (!found->faults.empty()) return Error{found->faults.front()};
    const std::size_t reached = reachable_nodes(*routes_.topology).size();
    if (const std::size_t expected = nodes_in_reach(event, site); reached != expected) {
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
    const Result<Clock::duration> took = harness::time_path_queries(simulator_, targets);
    if (!took) return manager_->status() ? manager_->failure() : took.error();
    return Sample{{kMilliseconds.key, 1000 * in_seconds(*took)},
                  {kCpuSeconds.key, in_seconds(manager_->cpu_time() - cpu_before)},
                  {kPeakMegabytes.key, manager_->peak_megabytes()},
                  {kQueriesPerSecond.key, kLoadQueries / in_seconds(*took)}};
  }

  const Trial& trial_;
  harness::Simulator& simulator_;
  harness::ProcessPtr manager_;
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
