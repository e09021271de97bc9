#pragma once

#include "routing/balance/port_selection.hpp"

namespace weft {

/// Measures the load that `tables` put on each link and moves single entries to better ones among
/// the rule's shortest paths. The work is bounded, so the largest fabrics keep their first tables.
void search_locally(const EngineInput& input, const PortSelection& selection,
                    const MoveFinder& finder, NewTables& tables);

/// Whether the search will give the hosts of each switch one set of routes, chosen from scratch.
bool bundles_routes(const SwitchGraph& graph, const Heights& heights);

/// It has no trunks to keep, and so many switches that the hosts of each may share their routes.
bool is_large_and_flat(const SwitchGraph& graph, const Heights& heights);

}  // namespace weft
