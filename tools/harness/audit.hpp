#pragma once

#include <span>
#include <string>
#include <vector>

#include "harness/simulator.hpp"
#include "weft/routing/routes.hpp"

namespace weft::harness {

/// A fabric as its devices hold it, whichever manager wrote to them.
struct Audit {
  /// The nodes carry the LIDs found in their ports.
  Routes routes;
  /// Ports that are not Active, missing or shared LIDs, hosts that cannot reach each other,
  /// forwarding loops and credit loops, one sentence each.
  std::vector<std::string> faults;
  /// Nothing else is wrong.
  bool has_only_credit_loop = false;
  /// Not a fault, since some engines do not join all switches.
  std::uint64_t unreachable_switch_pairs = 0;
};

/// Reads everything back and verifies it. All traffic is taken to share one lane, unless
/// `with_lanes` has the SA asked for each path's service level; then SL n counts as VL n.
Result<Audit> audit(Simulator& simulator, bool with_lanes = false);

/// The time that the SA takes to answer a PathRecord query for each LID, with many in flight.
Result<Clock::duration> time_path_queries(Simulator& simulator, std::span<const Lid> targets,
                                          Clock::duration limit);

}  // namespace weft::harness
