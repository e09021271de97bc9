#pragma once

#include <vector>

#include "routing/repair/unsettled_ports.hpp"

namespace weft::repair {

/// The tables of `routes`, less one entry of each circle that an absent LID would go round. Nothing
/// verifies those entries, and the cables that they name may have moved.
std::vector<Lft> without_stray_loops(const Routes& routes, const Network& network,
                                     const UnsettledPorts& ports);

}  // namespace weft::repair
