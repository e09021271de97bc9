#pragma once

#include <optional>
#include <string>

#include "weft/base/result.hpp"
#include "weft/routing/routes.hpp"

namespace weft {

/// `levels`, with each SL replaced by its lane in `opensm-sl2vl.dump`, as OpenSM or Weft writes it.
/// Nothing if an SL in use has different lanes on different links, or some link is not listed.
Result<std::optional<LaneMap>> mapped_to_lanes(const Topology& topology, LaneMap levels,
                                               const std::string& path);

}  // namespace weft
