#pragma once

#include "weft/routing/write_plan.hpp"

namespace weft::repair {

/// `plan_writes` by its two rules alone. The second holds back nothing for an overdue
/// switch, so if there is one the caller must look for credit loops.
WritePlan order_writes(const Routes& routes, std::span<const InstalledLft> installed);

}  // namespace weft::repair
