#pragma once

#include <string>

#include "weft/fabric/topology.hpp"

namespace weft {

/// Registers cases that time routing on one thread, with names that hold `spec`.
void add_routing_benchmarks(const std::string& spec, const Topology& topology);

}  // namespace weft
