#pragma once

#include "actors/discovery/inventory.hpp"

namespace weft {

/// Decides which of the devices and links that discovery has found a sweep of this scope routes.
/// The rest wait outside the snapshots, so nothing waits for them.
///
/// Returns the scope that the sweep must have: a repair is widened if hosts that carry traffic can
/// only be reached by activating a link.
Scope admit(Inventory& inventory, Scope scope, bool may_widen = true);

}  // namespace weft
