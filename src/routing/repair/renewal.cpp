#include "routing/repair/renewal.hpp"

#include <algorithm>

#include "routing/lanes/former_lanes.hpp"
#include "routing/repair/follow.hpp"
#include "weft/routing/quality.hpp"
#include "weft/routing/repair.hpp"

namespace weft::repair {

namespace {

/// A factor on the peak of fresh tables.
constexpr float kPeakAimedFor = 1.02F;
constexpr std::int64_t kPatienceToKeepRoutes = 4'000'000;

/// The held tables, with the fresh entries for the switches and LIDs that they do not know.
std::vector<Lft> filled_from(const Routes& fresh, const Routes& held) {
  const Network& now = fresh.repair_state->network;
  const Network& was = held.repair_state->network;
  std::vector<LidMask> unknown(blocks_up_to(now.top_lid()));
  for (std::size_t lid = 0; lid < now.homes.size(); ++lid) {
    const Home home = now.homes[lid];
    if (home.at != kNobody && (!was.is_routed(Lid{lid}) || was.homes[lid].at != home.at)) {
      unknown[lid / kLidsPerBlock] |= lid_bit(lid);
    }
  }
  std::vector<Lft> tables = fresh.lfts;
  for (SwitchIndex at = 0; at < std::min(now.size(), was.size()); ++at) {
    if (!now.present[at] || !was.present[at] || now.cabling->guids[at] != was.cabling->guids[at])
      continue;
    tables[at] = held.lfts[at];
    for (std::size_t index = 0; index < unknown.size(); ++index) {
      if (unknown[index] == 0) continue;
      LftBlock block = tables[at].block(index);
      const LftBlock& wanted = fresh.lfts[at].block(index);
      for_each_set_bit(unknown[index], [&](std::size_t column) { block[column] = wanted[column]; });
      tables[at].set_block(index, block);
    }
  }
  return tables;
}

}  // namespace

Balance balance_of(const Routes& routes) {
  const RepairState& state = *routes.repair_state;
  const float peak = state.in_use.has_counted_loads()
                         ? state.in_use.loads->peak(state.network)
                         : LinkLoads{state.network, routes.lfts}.peak(state.network);
  return {peak, estimate_shift_bandwidth(routes)};
}

std::optional<Routes> made_to_obey(const Routes& fresh, std::vector<Lft> tables, Lid top_lid,
                                   std::optional<float> peak, const PassContext& context) {
  constexpr std::size_t kRepairableOneIn = 4;
  if (!fresh.order) return {};
  Network network = fresh.repair_state->network;
  network.fit_to(fresh.lfts);
  Routes routes = fresh;
  routes.lfts = std::move(tables);
  routes.top_lid = std::max(top_lid, fresh.top_lid);
  Layer layer{routes, network, fresh.repair_state->verdict};
  std::vector<Suspect> suspects;
  const std::size_t most = network.size() * network.homes.size() / kRepairableOneIn;
  if (!suspect_holes(network, routes.lfts, layer.guarantees.every_lid, most, suspects)) return {};
  suspect_wrong_turns(network, routes, suspects);
  if (suspects.size() > most) return {};

  layer.fair_peak = fresh.repair_state->in_use.fair_peak;
  layer.count_loads(network);
  const RepairRules rules{.tolerated_strain = peak.value_or(layer.fair_peak)};
  if (!layer.repair(network, rules, std::move(suspects), context)) return {};
  if (peak) {
    layer.level(network, {.patience = kPatienceToKeepRoutes, .stop = context.stop},
                [&](Leveller& leveller) { leveller.level(*peak); });
  }
  routes.lfts = layer.routes.lfts;
  for (Lft& table : routes.lfts) table.flatten();
  const Verdict verdict = verify(routes, *context.parallel);
  if (!keeps_promise(routes.engine, verdict) || !verdict.certified ||
      loop_freedom(verdict) < loop_freedom(fresh.repair_state->verdict)) {
    return {};
  }
  auto state = std::make_shared<RepairState>(routes, std::move(network), verdict);
  state->in_use.loads = layer.loads;
  state->in_use.fair_peak = layer.fair_peak;
  state->baseline = std::make_shared<const Layer>(state->in_use);
  routes.repair_state = std::move(state);
  return routes;
}

Result<> Renewal::make_fresh() {
  if (fresh_) return {};
  const Network& known = held_.repair_state->network;
  const TopologyPtr padded = known.with_absent_hosts(*known.topology, *known.cabling, topology_);
  Result<Pass> pass = route(padded, options_, context_);
  if (!pass && padded != topology_) pass = route(topology_, options_, context_);
  if (!pass) return pass.error();

  carry_service_levels(held_, pass->routes);
  if (pass->routes.former_lanes && pass->routes.lanes) {
    Result<Pass> safe = follow_topology(pass->routes, pass->routes.topology, options_, context_);
    if (!safe) return fail("no new tables are safe on the SLs that open connections use");
    pass->routes = std::move(safe->routes);
    std::ranges::move(safe->notes, std::back_inserter(pass->notes));
  }
  fresh_ = *std::move(pass);
  return {};
}

Result<Pass> Renewal::without_absent_hosts(Pass pass) const {
  if (pass.routes.topology == topology_) return pass;
  Result<Pass> thinned = follow_topology(pass.routes, topology_, options_, context_);
  if (!thinned) return thinned;
  pass.routes = std::move(thinned->routes);
  return pass;
}

Result<Pass> Renewal::anew() {
  if (const Result<> made = make_fresh(); !made) return made.error();
  return without_absent_hosts(*fresh_);
}

Result<Balance> Renewal::measure_fresh() {
  if (const Result<> made = make_fresh(); !made) return made.error();
  if (!fresh_balance_) {
    auto state = std::make_shared<RepairState>(*fresh_->routes.repair_state);
    state->count_loads();
    state->in_use.fair_peak = state->in_use.loads->peak(state->network);
    fresh_->routes.repair_state = std::move(state);
    fresh_balance_ = balance_of(fresh_->routes);
  }
  return *fresh_balance_;
}

bool Renewal::is_nearly_as_good(const Routes& routes, Tolerance tolerance) const {
  const Balance balance = balance_of(routes);
  return routes.engine == fresh_->routes.engine &&
         balance.peak <= tolerance.peak * fresh_balance_->peak &&
         balance.shift_bandwidth >= tolerance.shift * fresh_balance_->shift_bandwidth;
}

Result<Pass> Renewal::keeping_routes() {
  if (const Result<> made = make_fresh(); !made) return made.error();
  const Routes& fresh = fresh_->routes;
  if (held_.engine != fresh.engine || !fresh.order || fresh.engine == Engine::kFile) return anew();
  const auto peak = static_cast<float>(measure_fresh()->peak);
  std::optional<Routes> kept =
      made_to_obey(fresh, filled_from(fresh, held_), held_.top_lid, kPeakAimedFor * peak, context_);
  if (context_.stop.stop_requested()) return cancelled();
  if (!kept || !is_nearly_as_good(*kept, {})) return anew();
  Pass pass = *fresh_;
  pass.routes = *std::move(kept);
  pass.notes.emplace_back("routes were kept wherever they are safe and their links have room");
  return without_absent_hosts(std::move(pass));
}

Result<BalanceCheck> Renewal::compare() {
  const Result<Balance> fresh = measure_fresh();
  if (!fresh) return fresh.error();
  return BalanceCheck{balance_of(held_), *fresh};
}

std::optional<Pass> Renewal::levelled_in_place(bool moves_paths) const {
  auto state = std::make_shared<RepairState>(*held_.repair_state);
  state->count_loads();
  Layer& layer = state->in_use;
  layer.fair_peak = static_cast<float>(fresh_balance_->peak);
  Pass pass{.routes = held_, .kind = PassKind::kRepair};
  if (moves_paths) {
    layer.level(state->network, {.patience = kPatienceToKeepRoutes, .stop = context_.stop},
                [&](Leveller& leveller) { leveller.level(kPeakAimedFor * layer.fair_peak); });
    pass.routes.lfts = layer.routes.lfts;
    state->verdict = reverify(pass.routes, state->verdict, *context_.parallel);
    if (!keeps_promise(held_.engine, state->verdict) || !state->verdict.certified) return {};
    state->baseline_is_fresh = false;
  }
  Layer baseline = layer;
  if (state->detached || state->network.has_faults()) {
    // It cannot be compared now, so only a further rise has it looked at again.
    baseline = *state->baseline;
    baseline.fair_peak = baseline.loads->peak(state->network.cabling->slowness);
  }
  state->baseline = std::make_shared<const Layer>(std::move(baseline));
  state->review_tolerance = 0;
  pass.routes.repair_state = std::move(state);
  return pass;
}

Result<Pass> Renewal::rebalanced(Tolerance tolerance) {
  if (const Result<Balance> fresh = measure_fresh(); !fresh) return fresh.error();
  if (is_nearly_as_good(held_, tolerance)) return *levelled_in_place(false);
  if (held_.order && held_.engine != Engine::kFile) {
    std::optional<Pass> pass = levelled_in_place(true);
    if (pass && is_nearly_as_good(pass->routes, {.shift = tolerance.shift}) &&
        balance_of(pass->routes).peak < balance_of(held_).peak) {
      return *std::move(pass);
    }
  }
  return keeping_routes();
}

}  // namespace weft::repair
