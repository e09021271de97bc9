#pragma once

#include <functional>
#include <memory>

#include "weft/base/result.hpp"
#include "weft/reactor/event_loop.hpp"
#include "weft/reactor/mad_port.hpp"
#include "weft/routing/routes.hpp"

namespace weft::live {

/// Asks the SA for the SL from one host of each switch to each LID of every other switch's hosts.
/// Keep the returned handle, and `topology`, until `done` has run.
std::shared_ptr<void> ask_service_levels(EventLoop& loop, MadPort& sa_port,
                                         const Topology& topology,
                                         std::function<void(Result<LaneMap>)> done);

}  // namespace weft::live
