#pragma once

#include "weft/routing/routes.hpp"

namespace weft {

/// Whether some route comes to this switch from another and goes on to a third. Routing round a
/// leaf gains nothing, unless lost links have made it such a way between others.
bool carries_transit(const Routes& routes, SwitchIndex at);

}  // namespace weft
