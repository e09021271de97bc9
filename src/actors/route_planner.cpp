#include "actors/route_planner.hpp"

#include <algorithm>

#include "actors/letting_go.hpp"
#include "weft/routing/repair.hpp"

namespace weft {
namespace {

struct PlanRequest {
  TopologyPtr topology;
  std::shared_ptr<const Options> options;
  std::vector<InstalledLft> installed;
  RoutesPtr previous;
  RoutesPtr being_installed;
  bool graph_changed = false;
  bool options_changed = false;
};

Result<Pass> run_pass(const PlanRequest& request, const PassContext& context) {
  const RoutingOptions& options = request.options->routing;
  if (request.previous && !request.options_changed) {
    return reroute(request.topology, options, *request.previous, context);
  }
  const bool all_idle = std::all_of(request.installed.begin(), request.installed.end(),
                                    [](const InstalledLft& each) { return each.idle; });
  if (request.previous || all_idle) return route(request.topology, options, context);
  std::vector<Lft> found;
  found.reserve(request.installed.size());
  for (const InstalledLft& each : request.installed)
    found.push_back(each.idle ? Lft{} : each.table);
  return adopt(request.topology, options, found, context);
}

RoutePlanner::Outcome make_plan(PlanRequest& request, const PassContext& context) {
  auto plan = std::make_shared<Plan>();
  Routes routes;
  if (request.previous && !request.graph_changed && !request.options_changed) {
    routes = *request.previous;
    routes.topology = request.topology;  // the write order depends on which links are Active
  } else {
    Result<Pass> pass = run_pass(request, context);
    if (!pass) return pass.error();
    routes = std::move(pass->routes);
    plan->pass = *std::move(pass);
  }
  plan->routes = std::make_shared<const Routes>(std::move(routes));

  const auto below_top =
      ~std::bitset<kMaxLftBlocks>{} >> (kMaxLftBlocks - blocks_up_to(plan->routes->top_lid));
  for (InstalledLft& each : request.installed) each.unknown &= below_top;
  plan->writes = plan_writes(*plan->routes, request.installed, request.being_installed.get());
  const auto sort_by_switch = [](Wave& wave) {
    const auto earlier = [](const BlockWrite& one, const BlockWrite& other) {
      return one.target < other.target;
    };
    if (!std::is_sorted(wave.begin(), wave.end(), earlier)) {
      std::stable_sort(wave.begin(), wave.end(), earlier);
    }
  };
  sort_by_switch(plan->writes.before_activation);
  std::for_each(plan->writes.waves.begin(), plan->writes.waves.end(), sort_by_switch);
  return std::shared_ptr<const Plan>{std::move(plan)};
}

}  // namespace

RoutePlanner::RoutePlanner(Workers& workers, DeviceContext& context)
    : workers_{workers}, context_{context} {}

void RoutePlanner::plan(TopologyPtr topology, std::function<void(Outcome)> done) {
  planning_ = true;
  planning_graph_ = context_.inventory.graph_revision();
  stop_ = {};
  auto request = std::make_shared<PlanRequest>(PlanRequest{
      .topology = std::move(topology),
      .options = context_.options,
      .installed = std::vector<InstalledLft>(context_.inventory.switch_slots(), {.idle = true}),
      .previous = routes_,
      .being_installed = being_installed_,
      .graph_changed = planning_graph_ != routed_graph_,
      .options_changed = options_version_ != routed_options_version_});
  context_.inventory.for_each_switch([&](const SwitchActor& each) {
    request->installed[each.ref().index] = each.installed_lft();
  });
  workers_.compute(
      [request = std::move(request), context = PassContext{&workers_, stop_.get_token()}] {
        return make_plan(*request, context);
      },
      [this, term = term_, version = options_version_, done = std::move(done)](Outcome outcome) {
        planning_ = false;
        last_was_cancelled_ = !outcome && stop_.stop_requested();
        if (term != term_ || last_was_cancelled_) return done({});
        if (outcome) {
          routes_ = (*outcome)->routes;
          routed_graph_ = planning_graph_;
          routed_options_version_ = version;
        }
        done(std::move(outcome));
      });
}

void RoutePlanner::cancel_if_overtaken() {
  if (planning_ && !last_was_cancelled_ && planning_graph_ != context_.inventory.graph_revision()) {
    stop_.request_stop();
  }
}

void RoutePlanner::reset() {
  ++term_;
  stop_.request_stop();
  let_go(workers_, std::move(routes_));
  let_go(workers_, std::move(being_installed_));
  let_go(workers_, std::move(untidy_));
}

void RoutePlanner::publish_hops(std::shared_ptr<const HopMatrix> matrix) {
  context_.inventory.for_each_switch([&](SwitchActor& each) {
    if (each.ref().index < matrix->switch_count) each.publish_hops(matrix);
  });
  let_go(workers_, std::exchange(hops_, std::move(matrix)));
}

void RoutePlanner::tidy_up(TopologyPtr topology) {
  if (!routes_ || routed_graph_ != context_.inventory.graph_revision()) return;
  // With the ports as the sweep left them, the next repair finds only real changes.
  auto current = std::make_shared<Routes>(*routes_);
  current->topology = topology;
  being_installed_ = routes_ = std::move(current);
  if (tidying_) {
    untidy_ = std::move(topology);
    return;
  }
  tidying_ = true;
  const std::uint64_t backbone = context_.inventory.backbone_revision();
  using Tidied = std::pair<RoutesPtr, std::shared_ptr<const HopMatrix>>;
  workers_.compute(
      [routes = routes_, options = context_.options,
       needs_hops = std::exchange(tidied_backbone_, backbone) != backbone]() -> Tidied {
        // One thread is enough here, and leaves the others to a repair.
        return {std::make_shared<const Routes>(prepared_for_repair(*routes, options->routing)),
                needs_hops ? std::make_shared<const HopMatrix>(hop_matrix(*routes->topology))
                           : nullptr};
      },
      [this, before = routes_](Tidied tidied) mutable {
        tidying_ = false;
        if (routes_ == before && !planning_) being_installed_ = routes_ = std::move(tidied.first);
        let_go(workers_, std::move(before));
        if (tidied.second) publish_hops(std::move(tidied.second));
        if (untidy_ && !planning_) tidy_up(std::move(untidy_));
      });
}

}  // namespace weft
