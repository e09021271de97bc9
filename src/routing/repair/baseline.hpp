#pragma once

#include "routing/repair/state.hpp"
#include "weft/routing/baseline.hpp"

namespace weft::repair {

/// The state that verified `routes` had when `baseline` was taken from them. Null if the two do not
/// fit. The baseline's tables are not trusted: every pass that starts from them is verified.
std::shared_ptr<const RepairState> state_with(const Baseline& baseline, const Routes& routes,
                                              const Verdict& verdict,
                                              const RoutingOptions& options);

}  // namespace weft::repair
