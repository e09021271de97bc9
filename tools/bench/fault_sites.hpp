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

/// For a repair on a fabric that is unwell. No switch is cut off without all of these cables.
struct Ailment {
  /// The cable to pull; none if the fabric has no place for the event.
  FaultSites pulled;
  FaultSites flapping;
  NodeRef hung;
};

Ailment pick_ailment(const Topology& topology, Event event, std::uint64_t seed);

/// With one link between switches in 200, rounded up, on one lane.
Topology with_slow_links(const Topology& topology, std::uint64_t seed);

/// The hosts besides the manager's at which a program can be attached, nearest first.
std::vector<const Node*> other_hosts(const Topology& topology);

/// Takes the sites away, and whatever the manager then no longer reaches.
Topology without_sites(const Topology& topology, const FaultSites& sites);

}  // namespace weft::bench
