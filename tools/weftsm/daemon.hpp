#pragma once

#include "weft/config/configuration.hpp"
#include "weft/reactor/event_loop.hpp"

namespace weft {

/// Opens the port and manages the subnet until told to stop, and returns the exit status.
/// `on_ready` runs once nothing more can refuse the start. An error means that something did.
Result<int> run_daemon(Configuration configuration, const Places& places, const Task& on_ready);

}  // namespace weft
