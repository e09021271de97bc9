#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "weft/config/options.hpp"
#include "weft/routing/pass.hpp"
#include "weft/routing/write_plan.hpp"

namespace weft {

/// It has no link that can carry traffic.
bool is_idle_switch(const Node& node);

struct PlanRequest {
  TopologyPtr topology;
  std::shared_ptr<const Options> options;
  std::vector<InstalledLft> installed;
  RoutesPtr previous;
  RoutesPtr being_installed;
  /// If set, it takes the place of `previous`.
  RoutesPtr proposed;
  bool graph_changed = false;
  bool options_changed = false;
  /// Gives the last routes that had SLs, which are in no table of the fabric. May be empty.
  std::function<Routes(const TopologyPtr&)> remembered;
  /// Switches that carry traffic by tables that cannot be read.
  std::vector<SwitchIndex> unreadable;
};

/// Repairs the previous routes, adopts the tables found, or routes afresh.
Result<Pass> run_pass(const PlanRequest& request, const PassContext& context);

inline bool needs_fresh_routes(const Options& before, const Options& now) {
  return before.routing != now.routing;
}

/// The routes that a sweep ends with, and the writes that lead to them.
struct Plan {
  RoutesPtr routes;
  /// Each wave is sorted by switch, and then by block.
  WritePlan writes;
  /// Nothing if the routes needed no pass. Its `routes` have been moved out.
  std::optional<Pass> pass;
};

/// Runs a pass if the request needs one, and orders the writes. It uses up the request.
Result<std::shared_ptr<const Plan>> make_plan(PlanRequest& request, PassContext context);

}  // namespace weft
