#pragma once

#include <optional>
#include <string>
#include <vector>

#include "weft/routing/baseline.hpp"
#include "weft/routing/pass.hpp"

namespace weft {

/// Brings `previous` up to date with a later generation of its topology, and verifies the result.
/// Only broken paths move, and paths return to the baseline as soon as it is whole again.
/// New hosts, links and switches are taken in, and links that retrain get their share of routes.
Result<Pass> reroute(TopologyPtr topology, const RoutingOptions& options, const Routes& previous,
                     const PassContext& context = {});

/// Fresh tables in the place of `previous`, as new options need. Unlike those of `route`, they are
/// safe on the SLs that open connections still use, and the paths that move are counted.
Result<Pass> route_again(TopologyPtr topology, const RoutingOptions& options,
                         const Routes& previous, const PassContext& context = {});

/// Takes over the tables read from the switches (by index; empty for a switch that has none).
/// They are kept, and mended where needed, unless they are unsafe or clearly worse than new ones.
/// SLs are in no table: those in the `lanes` and `former_lanes` of `remembered` stay if they are
/// safe.
Result<Pass> adopt(TopologyPtr topology, const RoutingOptions& options,
                   const std::vector<Lft>& found, const PassContext& context = {},
                   const Routes* remembered = nullptr);

/// Makes routes that were stored fit for `reroute`, without a full pass. They need a topology, and
/// are not trusted: it fails unless they keep their engine's promise. Without a `baseline` that
/// fits them, they become the baseline themselves.
Result<Routes> resume(Routes stored, const std::optional<Baseline>& baseline,
                      const RoutingOptions& options, const PassContext& context = {});

/// The credit loop between hosts that verification found in routes from these functions, if any.
std::optional<std::string> describe_credit_loop(const Routes& routes);

/// The pairs of present hosts whose path in `after`, from these functions, is not that in `before`.
std::uint64_t count_moved_paths(const Routes& before, const Routes& after);

/// The same routes, with whatever `reroute` would otherwise have to work out first.
/// Call it while nothing is urgent, so that the next repair costs only what the fault touches.
Routes prepared_for_repair(Routes routes, const RoutingOptions& options,
                           const PassContext& context = {});

}  // namespace weft
