#include "bench/managed_fabric.hpp"

#include <filesystem>

#include "harness/audit.hpp"
#include "weft/fabric/topology_edit.hpp"
#include "weft/routing/quality.hpp"

namespace weft::bench {

Result<harness::ProcessPtr> ManagedFabric::launch(const harness::Words& flags, const Node* host) {
  const harness::ScratchFolder& folder = simulator_.folder();
  std::filesystem::path log = trial_.log.empty() ? folder.path_of("manager.log") : trial_.log;
  harness::Words environment;
  if (host != nullptr) {
    if (const Result<> made = folder.write("standby/.keep", ""); !made) return made.error();
    environment = {"OSM_CACHE_DIR=" + folder.path_of("standby"),
                   "OSM_TMP_DIR=" + folder.path_of("standby")};
    log.replace_extension("standby.log");
  }
  harness::Words command = trial_.command;
  command.insert(command.end(), {"-f", log});
  command.insert(command.end(), flags.begin(), flags.end());
  return harness::Process::start(
      simulator_.client(std::move(command), std::move(environment), host));
}

void ManagedFabric::put_in_charge(harness::ProcessPtr manager) {
  manager_ = std::move(manager);
  cpu_before_ = manager_ ? manager_->cpu_time() : harness::Clock::duration{};
}

void ManagedFabric::begin_event() {
  if (manager_) cpu_before_ = manager_->cpu_time();
  simulator_.reset_traffic();
}

Sample ManagedFabric::costs() const {
  return {{kCpuSeconds.key, in_seconds(manager_->cpu_time() - cpu_before_)},
          {kPeakMegabytes.key, manager_->peak_megabytes()}};
}

Result<Sample> ManagedFabric::settle(harness::Clock::time_point start, End end) {
  // A manager may let some time pass before its first SMP.
  constexpr int kPausesBeforeFirstSmp = 10;
  harness::Traffic traffic;
  for (int pauses = 0; traffic.smps() == 0; ++pauses) {
    if (pauses == kPausesBeforeFirstSmp) return Error{"sent no SMP"};
    const Result<> settled = simulator_.wait_until_quiet(*manager_, trial_.quiet, trial_.limit);
    if (manager_->status() == 0)
      return Error{"exited with status 0; it must stay in the foreground"};
    if (!settled) return settled.error();
    traffic = simulator_.traffic();
  }
  sets_ = traffic.sets;
  const bool only_reads = end == End::kLastSmp || traffic.sets == 0;
  Sample sample = costs();
  sample[kMilliseconds.key] =
      1000 * in_seconds((only_reads ? traffic.last_smp : traffic.last_set) - start);
  sample[kSmps.key] = static_cast<double>(traffic.smps());
  sample[kLftSets.key] = static_cast<double>(traffic.lft_sets);
  return sample;
}

Result<Sample> ManagedFabric::verified(Sample sample, const Topology& expected) {
  Result<harness::Audit> found = harness::audit(simulator_, trial_.with_lanes);
  if (!found) return found.error();
  const Routes earlier = std::exchange(routes_, std::move(found->routes));
  if (manager_->status()) return manager_->failure();
  if (simulator_.traffic().sets != sets_)
    return Error{"went on writing after a pause; raise --quiet-ms"};
  if (trial_.allows_credit_loops && found->has_only_credit_loop) {
    sample[kCreditLoop.key] = 1;
  } else if (!found->faults.empty()) {
    return Error{found->faults.front()};
  }
  const std::size_t reached = reachable_nodes(*routes_.topology).size();
  if (const std::size_t count = reachable_nodes(expected).size(); reached != count) {
    return fail("{} nodes can be reached instead of {}", reached, count);
  }

  const RouteQuality quality = measure_quality(routes_);
  sample[kBusiestLink.key] = static_cast<double>(quality.busiest_link_pairs());
  sample[kAllToAll.key] = quality.all_to_all_bandwidth;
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

Result<> ManagedFabric::check_sa() {
  const Lid own = routes_.topology->find(routes_.topology->manager)->lid;
  if (harness::time_path_queries(simulator_, {&own, 1}, trial_.limit)) return {};
  return manager_->status() ? manager_->failure() : Error{"hung: its SA does not answer"};
}

}  // namespace weft::bench
