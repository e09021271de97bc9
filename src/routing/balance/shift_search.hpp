#pragma once

#include "routing/engines/engine.hpp"

namespace weft {

/// Moves single entries so that fewer flows of one shift share a link, with hosts in the order of
/// their descriptions. No path gets longer, leaves `order` if there is one, or raises the peak.
/// The work grows with the square of the hosts, so a large fabric is left as it is.
void part_shifts(const EngineInput& input, const TurnOrder* order, std::vector<Lft>& lfts);

}  // namespace weft
