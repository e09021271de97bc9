#pragma once

#include "routing/repair/pending_block.hpp"
#include "routing/repair/unsettled_ports.hpp"
#include "weft/routing/write_plan.hpp"

namespace weft::repair {

/// Adds the writes that clear the old entries which would circle, or turn the wrong way, once all
/// links are Active.
void clear_stale_entries(PendingBlock& block, const UnsettledPorts& ports,
                         std::span<const InstalledLft> installed, Wave& writes);

}  // namespace weft::repair
