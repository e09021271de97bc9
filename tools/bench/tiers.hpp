#pragma once

#include <vector>

#include "weft/fabric/topology.hpp"

namespace weft::bench {

using Tier = std::vector<SwitchIndex>;

/// The switches by their distance from the leaves, which come first. There is always that tier.
/// A leaf has several hosts; a spine may have the odd one too.
std::vector<Tier> switch_tiers(const Topology& topology);

}  // namespace weft::bench
