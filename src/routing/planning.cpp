#include "weft/routing/planning.hpp"

#include <algorithm>

#include "weft/routing/repair.hpp"

namespace weft {
namespace {

WritePlan sorted_writes(PlanRequest& request, const Routes& routes) {
  const auto below_top =
      ~std::bitset<kMaxLftBlocks>{} >> (kMaxLftBlocks - blocks_up_to(routes.top_lid));
  for (InstalledLft& each : request.installed) each.unknown &= below_top;
  // A block that was written in stages would wipe out the entries that are to come later.
  for (const SwitchIndex index : request.unreadable) {
    request.installed[index].table = routes.lfts[index];
  }
  WritePlan writes = plan_writes(routes, request.installed, request.being_installed.get());
  const auto sort_by_switch = [](Wave& wave) {
    const auto earlier = [](const BlockWrite& one, const BlockWrite& other) {
      return std::pair{one.target, one.index} < std::pair{other.target, other.index};
    };
    if (!std::is_sorted(wave.begin(), wave.end(), earlier)) {
      std::sort(wave.begin(), wave.end(), earlier);
    }
  };
  sort_by_switch(writes.before_activation);
  std::ranges::for_each(writes.waves, sort_by_switch);
  return writes;
}

}  // namespace

bool is_idle_switch(const Node& node) {
  return std::none_of(node.ports.begin() + 1, node.ports.end(),
                      [](const Port& port) { return port.info.state() >= PortState::kArmed; });
}

Result<Pass> run_pass(const PlanRequest& request, const PassContext& context) {
  const RoutingOptions& options = request.options->routing;
  if (request.previous && request.options_changed) {
    return route_again(request.topology, options, *request.previous, context);
  }
  if (request.previous) {
    const Routes& from = request.proposed ? *request.proposed : *request.previous;
    return reroute(request.topology, options, from, context);
  }
  const bool all_idle = std::all_of(request.installed.begin(), request.installed.end(),
                                    [](const InstalledLft& each) { return each.idle; });
  if (all_idle) return route(request.topology, options, context);
  std::vector<Lft> found;
  found.reserve(request.installed.size());
  for (const InstalledLft& each : request.installed)
    found.push_back(each.idle ? Lft{} : each.table);
  if (!request.remembered) return adopt(request.topology, options, found, context);
  const Routes remembered = request.remembered(request.topology);
  return adopt(request.topology, options, found, context, &remembered);
}

Result<std::shared_ptr<const Plan>> make_plan(PlanRequest& request, PassContext context) {
  auto plan = std::make_shared<Plan>();
  Routes routes;
  if (request.previous && !request.graph_changed && !request.options_changed && !request.proposed) {
    routes = *request.previous;
    routes.topology = request.topology;  // the write order depends on which links are Active
  } else {
    context.counts_moved_paths = false;
    Result<Pass> pass = run_pass(request, context);
    if (!pass) return pass.error();
    routes = std::move(pass->routes);
    plan->pass = *std::move(pass);
  }
  plan->routes = std::make_shared<const Routes>(std::move(routes));
  context.parallel->for_each(plan->pass && request.previous ? 2 : 1, [&](std::size_t part) {
    if (part == 0) {
      plan->writes = sorted_writes(request, *plan->routes);
    } else {
      plan->pass->paths_moved = count_moved_paths(*request.previous, *plan->routes);
    }
  });
  return std::shared_ptr<const Plan>{std::move(plan)};
}

}  // namespace weft
