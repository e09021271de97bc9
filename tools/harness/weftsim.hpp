#pragma once

#include "harness/simulator.hpp"

namespace weft::harness {

/// The options of `weftsim run` that have these names.
struct LinkConditions {
  double loss = 0;
  double latency_us = 0.5;
  double service_us = 20;

  bool operator==(const LinkConditions&) const = default;
};

/// A switch that is taken down there loses its power, and comes back blank.
Result<std::unique_ptr<Simulator>> start_weftsim(const Topology& topology,
                                                 const LinkConditions& conditions,
                                                 std::uint64_t seed);

}  // namespace weft::harness
