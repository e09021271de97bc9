#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "routing/engines/engine.hpp"
#include "routing/graph/hops.hpp"
#include "routing/graph/manager_reach.hpp"
#include "routing/repair/baseline.hpp"
#include "routing/repair/follow.hpp"
#include "routing/repair/lane_assignment.hpp"
#include "routing/repair/moved_paths.hpp"
#include "routing/repair/renewal.hpp"
#include "weft/routing/repair.hpp"

namespace weft::repair {
namespace {

// Repaired tables are less even than new ones, and must not be taken for bad ones.
constexpr double kTolerableBusiestLink = 2.0;
constexpr double kTolerableCongestion = 1.5;
/// With more holes than this share of the entries, new tables are the quicker and better remedy.
constexpr std::size_t kRepairableOneIn = 4;

/// Absent hosts keep their entries, so the top stays where the tables end.
Lid top_to_keep(const Routes& routes) {
  std::size_t top = routes.top_lid.value();
  std::size_t limit = kMaxUnicastLid.value();
  for (SwitchIndex at = 0; at < routes.lfts.size(); ++at) {
    if (!routes.topology->switches[at]) continue;
    const std::size_t capacity =
        routes.topology->switches[at]->switch_info.get(SwitchInfo::kLinearFdbCap);
    if (capacity > routes.top_lid.value()) limit = std::min(limit, capacity - 1);
    for (std::size_t end = routes.lfts[at].block_count(); end * kLidsPerBlock > top + 1; --end) {
      const LidMask used = ~lids_leaving_by(routes.lfts[at].block(end - 1), kNoPort.value());
      if (used == 0) continue;
      top =
          std::max(top, end * kLidsPerBlock - 1 - static_cast<std::size_t>(std::countl_zero(used)));
      break;
    }
  }
  return Lid{std::min(top, limit)};
}

/// In proportion to the pairs that a pair shares its links with.
double congestion(const LinkLoads& loads, const Network& network) {
  const std::vector<std::int32_t>& pairs = loads.pairs();
  return std::inner_product(pairs.begin(), pairs.end(), network.slowness().begin(), 0.0,
                            std::plus{},
                            [](double load, double slowness) { return load * load * slowness; });
}

/// One call of `adopt`. Each step fails with the reason why the tables must go.
class Adoption {
 public:
  Adoption(const Routes& fresh, Routes found, const RoutingOptions& options,
           const PassContext& context)
      : fresh_{fresh},
        standard_{fresh.repair_state->verdict},
        guarantees_{guarantees_of(standard_)},
        options_{options},
        context_{context},
        routes_{std::move(found)},
        network_{routes_.topology, options},
        verdict_{verify(routes_, *context.parallel)} {
    network_.fit_to(routes_.lfts);
  }

  Result<Pass> run() {
    const std::size_t most = network_.size() * network_.homes.size() / kRepairableOneIn;
    if (verdict_.unreachable_switch_pairs != 0 &&
        !suspect_holes(network_, routes_.lfts, guarantees_.every_lid, most, holes_)) {
      return fail("too much of them is missing");
    }
    if (Result<> step = check_safety(); !step) return step.error();
    const std::vector<Lft> found = routes_.lfts;
    find_order();
    if (!fill_holes() && !impose_fresh_order(found))
      return fail("their holes cannot be filled safely");
    const auto entry = [&](SwitchIndex at, Lid lid) { return routes_.lfts[at].port(lid); };
    if (!cut_off_from_manager(*routes_.topology, entry).empty()) {
      return fail("they leave a switch no way for its traps");
    }
    if (Result<> step = check_balance(); !step) return step.error();
    Pass pass{.routes = std::move(routes_), .kind = PassKind::kAdopted};
    if (pass.routes.lfts != found)
      pass.notes.emplace_back("the tables found had holes, which were mended");
    return pass;
  }

 private:
  Result<> check_safety() {
    if (verdict_.forwarding_loops > 0) return fail("they have a forwarding loop");
    // The SLs of the last manager are in no table, so they are worked out again.
    if (!verdict_.host_credit_loop.empty() && assign_lanes(network_, routes_, options_)) {
      verdict_ = verify(routes_, *context_.parallel);
    }
    if (loop_freedom(verdict_) < least_loop_freedom()) {
      return fail("they have a credit loop that new ones would not");
    }
    return {};
  }

  /// An order that only a fault has imposed is not the engine's.
  bool needs_order() const { return fresh_.repair_state->baseline->routes.order && fresh_.order; }

  LoopFree least_loop_freedom() const {
    const bool covers_switches = needs_order() && !guarantees_.switch_traffic_may_leave_order;
    return std::min(loop_freedom(standard_), covers_switches ? LoopFree::kAll : LoopFree::kHosts);
  }

  void find_order() {
    if (!needs_order() || verdict_.obeys_order) return;
    if (verdict_.certified && guarantees_.switch_traffic_may_leave_order) return;
    const LoopFree whose =
        guarantees_.switch_traffic_may_leave_order ? LoopFree::kHosts : LoopFree::kAll;
    routes_.order = order_allowing(network_, TurnGraph{network_, routes_, whose}, *fresh_.order);
    verdict_ = verify(routes_, *context_.parallel);
  }

  /// False if the tables then fall short of fresh ones in safety.
  bool fill_holes() {
    if (!holes_.empty()) {
      Layer layer{routes_, network_, verdict_};
      layer.guarantees = guarantees_;
      if (layer.routes.order && guarantees_.every_lid) {
        change_order(network_, layer.routes, reconnected(network_, layer.routes.order, {}), holes_);
        // An entry that led into a hole had no turn when the order was worked out.
        suspect_wrong_turns(network_, layer.routes, holes_);
      }
      layer.count_loads(network_);
      const RepairRules rules{.tolerated_strain = layer.fair_peak};
      if (!layer.repair(network_, rules, std::move(holes_), context_)) return false;
      routes_.lfts = std::move(layer.routes.lfts);
      routes_.order = layer.routes.order;
      verdict_ = verify(routes_, *context_.parallel);
    }
    routes_.hops = nullptr;
    routes_.repair_state = std::make_shared<const RepairState>(routes_, network_, verdict_);
    return keeps_promise(routes_.engine, verdict_) && (!routes_.order || verdict_.certified) &&
           loop_freedom(verdict_) >= least_loop_freedom();
  }

  bool impose_fresh_order(const std::vector<Lft>& found) {
    std::optional<Routes> obeying = made_to_obey(fresh_, found, routes_.top_lid, {}, context_);
    if (!obeying) return false;
    routes_ = *std::move(obeying);
    return true;
  }

  Result<> check_balance() {
    auto state = std::make_shared<RepairState>(*routes_.repair_state);
    const Network& fresh_network = fresh_.repair_state->network;
    std::optional<LinkLoads> fresh_loads;
    context_.parallel->for_each(2, [&](std::size_t which) {
      which == 0 ? state->count_loads() : void(fresh_loads.emplace(fresh_network, fresh_.lfts));
    });
    const LinkLoads& loads = *state->in_use.loads;
    const float peak = loads.peak(state->network);
    const float fresh_peak = fresh_loads->peak(fresh_network);
    if (peak > kTolerableBusiestLink * fresh_peak ||
        congestion(loads, state->network) >
            kTolerableCongestion * congestion(*fresh_loads, fresh_network)) {
      return fail("they are badly balanced: their busiest link carries {:.2f} times what it need",
                  peak / fresh_peak);
    }
    routes_.repair_state = std::move(state);
    return {};
  }

  const Routes& fresh_;
  const Verdict& standard_;
  Guarantees guarantees_;
  const RoutingOptions& options_;
  const PassContext& context_;
  Routes routes_;
  Network network_;
  Verdict verdict_;
  std::vector<Suspect> holes_;
};

/// The tables found may use links that are avoided now.
Result<Pass> off_avoided_links(Result<Pass> kept, const Routes& fresh,
                               const RoutingOptions& options, const PassContext& context) {
  if (!kept) return kept;
  const bool same_links =
      kept->routes.repair_state->network.usable == fresh.repair_state->network.usable;
  if (same_links && !fresh.repair_state->network.has_faults()) {
    kept->routes.hops = fresh.hops;
    return kept;
  }
  Result<Pass> avoiding = follow_topology(kept->routes, fresh.topology, options, context);
  if (!avoiding) return avoiding;
  kept->routes = std::move(avoiding->routes);
  return kept;
}

}  // namespace
}  // namespace weft::repair

namespace weft {

Result<Routes> resume(Routes stored, const std::optional<Baseline>& baseline,
                      const RoutingOptions& options, const PassContext& context) {
  const LaneRange range = stored.lane_range();
  const auto in_range = [&](const LaneMap& lanes) {
    return std::ranges::all_of(lanes.service_levels, [&](const std::vector<std::uint8_t>& levels) {
      return std::ranges::all_of(levels,
                                 [&](unsigned level) { return level - range.first < range.count; });
    });
  };
  const std::size_t switches = stored.topology->switches.size();
  if (find_engine(stored.engine) == nullptr || stored.lfts.size() != switches ||
      (stored.order && stored.order->size() != switches) ||
      (stored.lanes && !in_range(*stored.lanes))) {
    return fail("they do not fit the fabric");
  }
  Verdict verdict = verify(stored, *context.parallel);
  if (stored.order && !verdict.certified) {
    stored.order = nullptr;
    verdict = verify(stored, *context.parallel);
  }
  if (!keeps_promise(stored.engine, verdict)) return fail("they fail verification");
  stored.top_lid = std::max(stored.top_lid, stored.topology->top_lid());
  stored.repair_state =
      baseline ? repair::state_with(*baseline, stored, verdict, options) : nullptr;
  if (!stored.repair_state) {
    stored.repair_state =
        std::make_shared<const RepairState>(stored, Network{stored.topology, options}, verdict);
  }
  stored.hops = std::make_shared<const HopMatrix>(
      hop_matrix(SwitchGraph{stored.repair_state->network}, *context.parallel));
  return stored;
}

Result<Pass> adopt(TopologyPtr topology, const RoutingOptions& options,
                   const std::vector<Lft>& found, const PassContext& context,
                   const Routes* remembered) {
  Result<Pass> fresh = route(std::move(topology), options, context);
  const bool blank =
      std::all_of(found.begin(), found.end(), [](auto& table) { return table == Lft{}; });
  if (!fresh || blank) return fresh;

  Routes routes = fresh->routes;
  for (SwitchIndex at = 0; at < routes.lfts.size(); ++at) {
    if (routes.topology->switches[at]) routes.lfts[at] = at < found.size() ? found[at] : Lft{};
  }
  const bool has_own_levels = remembered != nullptr && remembered->lanes &&
                              (routes.engine == Engine::kLash || routes.engine == Engine::kDfsssp);
  if (has_own_levels) {
    routes.lanes = remembered->lanes;
    routes.former_lanes = remembered->former_lanes;
  } else if (routes.lfts == fresh->routes.lfts) {
    fresh->kind = PassKind::kAdopted;
    fresh->notes.clear();
    return fresh;
  }
  // The operator who supplies the tables wants those and no others.
  if (routes.engine == Engine::kFile) return fresh;
  if (!routes.repair_state->baseline->routes.order) routes.order = nullptr;
  routes.top_lid = repair::top_to_keep(routes);
  Result<Pass> kept = repair::off_avoided_links(
      repair::Adoption{fresh->routes, std::move(routes), options, context}.run(), fresh->routes,
      options, context);
  if (context.stop.stop_requested()) return cancelled();
  if (!kept) {
    fresh->notes.push_back("the tables found were replaced because " + kept.error().message);
    fresh->paths_moved =
        repair::count_moved_paths(fresh->routes.repair_state->network, found, fresh->routes);
    return fresh;
  }
  kept->paths_moved =
      repair::count_moved_paths(kept->routes.repair_state->network, found, kept->routes);
  kept->warnings = std::move(fresh->warnings);
  return kept;
}

}  // namespace weft
