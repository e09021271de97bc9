#pragma once

#include <cstdint>
#include <functional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "weft/base/parallel.hpp"
#include "weft/base/result.hpp"
#include "weft/routing/routes.hpp"

namespace weft {

struct PassContext {
  Parallel* parallel = &Parallel::serial();
  /// Once it is requested, the pass soon fails.
  std::stop_token stop;
  /// If set, a step that can take many seconds tells it often how far it has come, from one thread.
  std::function<void(std::string_view step, double share_done)> progress;
  /// If not, `reroute` and `route_again` leave that to a caller who has other work to do meanwhile.
  bool counts_moved_paths = true;
};

enum class PassKind : std::uint8_t { kFull, kRepair, kAdopted };

struct Pass {
  Routes routes;
  PassKind kind = PassKind::kFull;
  /// Host pairs whose path differs from the previous tables'.
  std::uint64_t paths_moved = 0;
  /// For the log: what was found or decided, such as why a repair became a full pass.
  std::vector<std::string> notes;
  /// What the operator should act on, such as the links of a credit loop or an unknown GUID.
  std::vector<std::string> warnings;
};

/// Routes from scratch with the first engine in the list that can, and verifies the result.
/// The tables depend on neither the thread count nor the order of the topology's slots.
Result<Pass> route(TopologyPtr topology, const RoutingOptions& options,
                   const PassContext& context = {});

}  // namespace weft
