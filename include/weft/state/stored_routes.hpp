#pragma once

#include "weft/routing/pass.hpp"
#include "weft/state/subnet_state.hpp"

namespace weft {

void store_routes(const Routes& routes, SubnetState& state);
void store_baseline(const Routes& routes, SubnetState& state);

/// By slot of a topology: where a state has that switch, or `kNotStored`.
using StoredSlots = std::vector<SwitchIndex>;
inline constexpr SwitchIndex kNotStored = UINT32_MAX;

/// For the switches that are present in both.
StoredSlots stored_slots(const SubnetState& state, const Topology& topology);

/// The stored tables and SLs, in the slots of `topology`. Not verified.
Routes stored_routes_for(const SubnetState& state, TopologyPtr topology, const StoredSlots& slots);
/// Likewise.
std::optional<Baseline> stored_baseline_for(const SubnetState& state, const StoredSlots& slots);

}  // namespace weft
