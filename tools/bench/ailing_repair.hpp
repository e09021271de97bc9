#pragma once

#include "bench/fault_sites.hpp"
#include "bench/managed_fabric.hpp"

namespace weft::bench {

/// Pulls a cable while others flap or a switch hangs, and times until no traffic is sent into it.
/// Then the switch is cured, the flapping cables are left out, and the manager settles.
Result<Sample> time_ailing_repair(const Trial& trial, harness::Simulator& simulator,
                                  ManagedFabric& fabric, const Ailment& ailment);

}  // namespace weft::bench
