#pragma once

#include "routing/switch_graph.hpp"
#include "weft/routing/hop_matrix.hpp"

namespace weft {

/// `hop_matrix`, indexed by vertex on both sides.
HopMatrix vertex_hops(const SwitchGraph& graph, Parallel& parallel);

}  // namespace weft
