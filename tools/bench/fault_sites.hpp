#pragma once

#include <cstdint>
#include <vector>

#include "bench/events.hpp"
#include "harness/simulator.hpp"

namespace weft::bench {

using FaultSites = std::vector<harness::FaultSite>;

/// What a `down` event takes away; none if the fabric has no place for it. The manager's own port
/// and switch are spared. A seed picks the same sites with any standard library.
FaultSites pick_sites(const Topology& topology, Event fault, std::uint64_t seed);

}  // namespace weft::bench
