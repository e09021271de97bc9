#pragma once

#include <functional>
#include <string>
#include <vector>

#include "bench/results.hpp"
#include "harness/simulator.hpp"

namespace weft::bench {

/// One manager's way through the events, on a fresh simulator.
struct Trial {
  const Topology& topology;
  /// The manager is started first, whether or not they begin with the cold start.
  const std::vector<Event>& events;
  harness::Words command;
  std::uint64_t seed = 1;
  /// A manager that does nothing for this long has finished with an event.
  harness::Clock::duration quiet;
  /// For each event.
  harness::Clock::duration limit;
  bool with_lanes = false;
  bool allows_credit_loops = false;
  /// The manager's log, by absolute path; empty to drop it with the scratch folder.
  std::string log;
  /// Hears each event's end. An event that the fabric has no site for is passed over.
  std::function<void(Event, const Result<Sample>&)> report;
};

/// The value is false if the manager crashed or hung.
Result<bool> run_trial(const Trial& trial, harness::Simulator& simulator);

}  // namespace weft::bench
