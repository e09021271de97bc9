#pragma once

#include "harness/simulator.hpp"

namespace weft::harness {

/// The options of `weftsim run` that have these names.
struct LinkConditions {
  double loss = 0;
  double latency_us = 0.5;
  double service_us = 20;
  /// Deeper than the model's own, at which a manager with many SMPs in flight loses some.
  unsigned queue_depth = 1000;

  bool operator==(const LinkConditions&) const = default;
};

/// A switch that is taken down there loses its power, and comes back blank.
Result<std::unique_ptr<Simulator>> start_weftsim(const Topology& topology,
                                                 const LinkConditions& conditions,
                                                 std::uint64_t seed);

}  // namespace weft::harness
