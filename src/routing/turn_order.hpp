#pragma once

#include "routing/switch_graph.hpp"
#include "weft/routing/routes.hpp"

namespace weft {

/// The order, by `SwitchIndex`, that `engine` would route this graph by. Null if the engine obeys
/// none or cannot route the graph. Present switches have distinct places.
std::shared_ptr<const TurnOrder> turn_order_for(Engine engine, const SwitchGraph& graph,
                                                const RoutingOptions& options);

}  // namespace weft
