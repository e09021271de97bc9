#pragma once

#include <vector>

#include "weft/routing/pass.hpp"

namespace weft {

/// Brings `previous` up to date with a later generation of its topology, and verifies the result.
/// Only broken paths move, and paths return to the baseline as soon as it is whole again.
Result<Pass> reroute(TopologyPtr topology, const RoutingOptions& options, const Routes& previous,
                     const PassContext& context = {});

/// Takes over the tables read from the switches (by index; empty for a switch that has none).
/// They are kept, and mended where needed, unless they are unsafe or clearly worse than new ones.
Result<Pass> adopt(TopologyPtr topology, const RoutingOptions& options,
                   const std::vector<Lft>& found, const PassContext& context = {});

/// The same routes, with whatever `reroute` would otherwise have to work out first.
/// Call it while nothing is urgent, so that the next repair costs only what the fault touches.
Routes prepared_for_repair(Routes routes, const RoutingOptions& options,
                           const PassContext& context = {});

}  // namespace weft
