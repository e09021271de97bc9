#pragma once

#include "bench/trial.hpp"
#include "weft/routing/routes.hpp"

namespace weft::bench {

inline double in_seconds(harness::Clock::duration span) {
  return std::chrono::duration<double>{span}.count();
}

/// A simulator and the manager that is in charge of it: what every event is timed and judged by.
class ManagedFabric {
 public:
  enum class End : std::uint8_t { kLastSet, kLastSmp };

  ManagedFabric(const Trial& trial, harness::Simulator& simulator)
      : trial_{trial}, simulator_{simulator} {}

  /// At the topology's manager, or at `host` with a cache and a log of its own. `flags` come last.
  Result<harness::ProcessPtr> launch(const harness::Words& flags, const Node* host = nullptr);
  void put_in_charge(harness::ProcessPtr manager);
  bool has_manager() const { return manager_ != nullptr; }
  const harness::Process& manager() const { return *manager_; }

  /// SMPs and CPU time count from here.
  void begin_event();
  /// What has been spent since, with no time in it.
  Sample costs() const;
  /// Waits until the manager has sent something and gone quiet.
  Result<Sample> settle(harness::Clock::time_point start, End end);

  /// Reads the tables back, and adds their quality to the sample. `expected` is what is left of the
  /// fabric. Call it after `settle`.
  Result<Sample> verified(Sample sample, const Topology& expected);
  /// Right tables may be an earlier event's work, so the manager must show that it is awake.
  Result<> check_sa();

  /// As they were last read back.
  const Routes& routes() const { return routes_; }

 private:
  const Trial& trial_;
  harness::Simulator& simulator_;
  harness::ProcessPtr manager_;
  harness::Clock::duration cpu_before_{};
  /// When the manager had last settled.
  std::uint64_t sets_ = 0;
  Routes routes_;
};

}  // namespace weft::bench
