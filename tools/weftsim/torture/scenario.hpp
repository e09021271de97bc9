#pragma once

#include <string>
#include <vector>

#include "model/fabric.hpp"
#include "weft/config/options.hpp"

namespace weft::sim {

/// What a seed decides before the first SMP.
struct Scenario {
  struct Manager {
    NodeRef node;
    std::uint8_t priority = 0;
  };

  std::uint64_t seed = 0;
  std::string spec;
  Topology topology;
  /// The weather when it is calm: times and queues, and no loss.
  model::Conditions conditions;
  Duration longest_job = std::chrono::milliseconds{2};
  /// The same for every manager, but for the priority.
  Options options;
  std::vector<Manager> managers;

  /// Without periodic sweeps, only faults that raise a trap can be found.
  bool sweeps() const { return options.sweep.interval.count() != 0; }
  std::string summary() const;
};

Scenario draw_scenario(std::uint64_t seed);

}  // namespace weft::sim
