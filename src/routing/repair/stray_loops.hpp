#pragma once

#include <vector>

#include "routing/repair/unsettled_ports.hpp"

namespace weft::repair {

/// The tables of `routes`, less one entry of each circle that an absent LID would go round. Nothing
/// verifies those entries, and the cables that they name may have moved.
std::vector<Lft> without_stray_loops(const Routes& routes, const Network& network,
                                     const UnsettledPorts& ports);

/// Clears the entries that send an absent LID to an overdue switch. Routes go round that switch,
/// and these alone could make its old table part of a credit loop, for which the repair would wait.
void send_no_strays_to_overdue(std::vector<Lft>& tables, const Network& network,
                               const Topology& topology, std::span<const InstalledLft> installed);

}  // namespace weft::repair
