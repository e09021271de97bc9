#include "routing/repair/overlay.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "routing/engines/ordered_engines.hpp"
#include "routing/graph/hops.hpp"
#include "routing/graph/manager_reach.hpp"
#include "routing/graph/turn_order.hpp"
#include "routing/lanes/former_lanes.hpp"
#include "routing/repair/growth.hpp"

namespace weft::repair {

namespace {

/// Factors on the baseline's peak. Within the first, a detour is taken without looking further.
/// Past the second, the detours are levelled afterwards.
constexpr float kToleratedRise = 1.1F;
constexpr float kRiseThatCallsForLevelling = 1.15F;
/// Traffic is waiting, so this is about a millisecond.
constexpr std::int64_t kPatienceInARepair = 100'000;

}  // namespace

Overlay::Overlay(const Routes& previous, const RepairState& before, Network later,
                 const HomeChanges& homes, const RoutingOptions& options,
                 const PassContext& context)
    : previous_{previous},
      before_{before},
      homes_{homes},
      options_{options},
      context_{context},
      state_{before},
      links_{later.changes_since(before.network)},
      start_{std::move(state_.in_use)} {
  state_.network = std::move(later);
}

Result<Pass> Overlay::run() {
  if (!extend_baseline(state_, before_.network, links_, homes_, context_.stop)) return cancelled();
  choose_start();
  start_.loaded_blocks.clear();
  std::optional<Pass> pass = start_.routes.order ? repair_by_order(start_) : repair_by_strategies();
  if (context_.stop.stop_requested()) return cancelled();
  if (!pass) return full_pass();
  if (from_baseline_ && before_.detached && !pass->routes.repair_state->detached) {
    pass->notes.emplace_back("a fault was undone, so routes start again from the first ones");
  }
  return *std::move(pass);
}

void Overlay::choose_start() {
  const auto is_faster = [&](SwitchPort link) {
    return network_.slowness()[network_.cabling->exit(link.first, link.second)] <
           before_.network.slowness()[before_.network.cabling->exit(link.first, link.second)];
  };
  std::ranges::copy_if(links_.retrained, std::back_inserter(links_.regained), is_faster);
  std::ranges::copy(links_.new_switches, std::back_inserter(links_.returned));
  const bool mended = !links_.regained.empty() || !links_.returned.empty() ||
                      network_.cabling != before_.network.cabling;
  if (mended) state_.damping_trial = {};
  const bool is_overlay = start_.routes.order && !state_.detached;
  if (!network_.has_faults() || (mended && !is_overlay)) {
    start_ = *state_.baseline;
    from_baseline_ = true;
    kind_ = std::exchange(state_.detached, false) ? PassKind::kFull : PassKind::kRepair;
    links_.lost.clear();
    if (network_.has_faults()) links_.lost = network_.lost_links();
    must_reorder_ = !links_.lost.empty();
    start_.follow_loads(network_);
  } else {
    newcomers_ = everywhere(homes_.rehomed);
    if (state_.detached) std::ranges::copy(everywhere(homes_.back), std::back_inserter(newcomers_));
    start_.routes.lfts.resize(network_.size());
    if (is_overlay) start_.first_order = state_.baseline->first_order;
    if (mended) suspect_overlay();
    start_.follow_loads(network_);
    copy_from_neighbours(network_, start_, homes_.rehomed);
    must_reorder_ = mended || !links_.lost.empty();
  }
  if (state_.baseline->has_counted_loads()) {
    if (!start_.has_counted_loads()) start_.count_loads(network_);
    healthy_peak_ = state_.baseline->loads->peak(network_.cabling->slowness);
  }
  std::erase_if(links_.lost, [&](auto link) { return network_.present[link.first] == 0; });
  suspect_links(start_.routes.lfts, links_.lost, suspects_);
}

void Overlay::suspect_overlay() {
  restoring_ = true;
  const std::vector<Lft>& baseline = state_.baseline->routes.lfts;
  for (const SwitchIndex at : links_.returned) {
    start_.routes.lfts[at] = baseline[at];
    suspect_switch(network_, at, suspects_);
  }
  for (SwitchIndex at = 0; at < network_.size(); ++at) {
    for_each_lid_differing(start_.routes.lfts[at], baseline[at], [&](Lid lid) {
      suspects_.push_back({lid, false, at});
    });
  }
  if (links_.returned.empty() && links_.lost.empty() &&
      network_.cabling == before_.network.cabling && start_.routes.order == start_.first_order) {
    spare_unaffected_lids();
  }
}

void Overlay::spare_unaffected_lids() {
  std::vector<Suspect> regained;
  suspect_links(state_.baseline->routes.lfts, links_.regained, regained);
  std::vector<bool> affected(kMaxLftBlocks * kLidsPerBlock);
  for (const Suspect& entry : regained) affected[entry.lid.value()] = true;
  for (const Suspect& entry : suspects_) {
    if (start_.routes.lfts[entry.at].port(entry.lid) == kNoPort) affected[entry.lid.value()] = true;
  }
  std::erase_if(suspects_, [&](const Suspect& entry) { return !affected[entry.lid.value()]; });
}

bool Overlay::repair(Layer& layer, RepairRules rules, std::vector<Suspect> suspects,
                     std::vector<Lid>* hardest) const {
  rules.tolerated_strain = kToleratedRise * healthy_peak_;
  // No search helps a switch that has lost several of its links.
  if (links_.lost.size() > 2)
    rules.tolerated_strain = std::max(rules.tolerated_strain, least_possible_peak(network_));
  if (!layer.has_counted_loads() && !links_.lost.empty()) {
    // The loads show only the change, and a link of a full tree has a pair for each host.
    const auto hosts = std::accumulate(network_.senders.begin(), network_.senders.end(), 0.0F);
    const auto [at, port] = links_.lost.front();
    rules.tolerated_strain =
        (kToleratedRise - 1) * hosts * network_.slowness()[network_.cabling->exit(at, port)];
  }
  if (layer.routes.order && !state_.detached) rules.baseline = &state_.baseline->routes;
  if (!layer.repair(network_, rules, newcomers_, context_)) return false;
  if (!restoring_) rules.baseline = nullptr;
  rules.obeyed_order = layer.routes.order && previous_.order && before_.verdict.obeys_order &&
                       !layer.guarantees.switch_traffic_may_leave_order && !from_baseline_ &&
                       !restoring_;
  return layer.repair(network_, rules, std::move(suspects), context_, hardest);
}

void Overlay::level(Layer& layer) const {
  if (healthy_peak_ == 0 || !layer.has_counted_loads()) return;
  if (!links_.retrained.empty() || restoring_ || from_baseline_) {
    std::vector<Exit> slowed = network_.slowed_links();
    if (!slowed.empty()) {
      layer.level(network_, {.stop = context_.stop}, [&](Leveller& leveller) {
        // When another fault is undone, those that were relieved before need nothing more.
        leveller.relieve(std::move(slowed), links_.retrained.empty()
                                                ? kRiseThatCallsForLevelling * healthy_peak_
                                                : leveller.usual_strain());
      });
    }
  }
  const float limit = kRiseThatCallsForLevelling * healthy_peak_;
  if (links_.lost.empty() || layer.loads->peak(network_) <= limit) return;
  const PathsInForce intact{&previous_.lfts, before_.network.senders};
  layer.level(network_, {.in_force = intact, .patience = kPatienceInARepair, .stop = context_.stop},
              [&](Leveller& leveller) { leveller.level(limit); });
  // A lost spine's traffic joins entries that intact paths use, and these may crowd one cable.
  if (network_.present == before_.network.present) return;
  layer.level(network_, {.patience = kPatienceInARepair, .stop = context_.stop},
              [&](Leveller& leveller) {
                leveller.even_out_parallel_cables(limit, kRiseThatCallsForLevelling);
              });
  relieve_bottlenecks(layer);
}

// Intact paths move only if a trial shows that this gains every job as much as the rise allowed.
void Overlay::relieve_bottlenecks(Layer& layer) const {
  const auto levelled_to = [&](float limit) {
    Layer trial = layer;
    trial.level(network_, {.patience = kPatienceInARepair, .stop = context_.stop},
                [&](Leveller& leveller) { leveller.level(limit); });
    return trial;
  };
  const auto is_well_above = [&](float peak) {
    return layer.loads->peak(network_) > kRiseThatCallsForLevelling * peak;
  };
  const float least = std::max(healthy_peak_, least_possible_peak(network_));
  if (!is_well_above(least)) return;
  const float attainable = levelled_to(least).loads->peak(network_);
  if (is_well_above(attainable)) layer = levelled_to(kToleratedRise * attainable);
}

std::optional<Pass> Overlay::repair_by_order(const Layer& start) {
  Layer layer = start;
  std::vector<Suspect> suspects = suspects_;
  const auto keeps_its_place = [&](SwitchPort link) {
    return has_earlier_neighbour(network_, *layer.first_order, link.first);
  };
  const bool holds = !restoring_ && layer.routes.order == layer.first_order &&
                     std::ranges::all_of(links_.lost, keeps_its_place);
  if (must_reorder_ && !holds) {
    change_order(network_, layer.routes, reconnected(network_, layer.first_order, layer.roots),
                 suspects);
  }
  if (!repair(layer, {}, std::move(suspects))) return {};
  const std::vector<SwitchIndex> cut_off = cut_off_in(layer.routes);
  if (!cut_off.empty()) return repair_towards_manager(start, cut_off);
  level(layer);
  return verified(std::move(layer));
}

std::vector<SwitchIndex> Overlay::cut_off_in(const Routes& routes) const {
  if (find_engine(routes.engine)->promises_every_lid) return {};
  return cut_off_from_manager(*network_.topology,
                              [&](SwitchIndex at, Lid lid) { return routes.lfts[at].port(lid); });
}

std::optional<Pass> Overlay::repair_towards_manager(Layer layer,
                                                    std::span<const SwitchIndex> cut_off) {
  std::vector<Suspect> suspects = suspects_;
  const SwitchIndex root = managers_switch(*network_.topology).index;
  change_order(network_, layer.routes, reconnected(network_, layer.first_order, {&root, 1}),
               suspects);
  suspects.push_back({network_.topology->find(network_.topology->manager)->lid});
  for (const SwitchIndex at : cut_off) suspects.push_back({network_.topology->switches[at]->lid});
  if (!repair(layer, {}, std::move(suspects))) return {};
  if (!cut_off_in(layer.routes).empty()) return {};
  return verified(std::move(layer));
}

std::optional<Pass> Overlay::repair_by_strategies() {
  const bool promises =
      find_engine(start_.routes.engine)->promises_no_credit_loop != LoopFree::kNone;
  const bool has_choices = !suspects_.empty() || !newcomers_.empty();
  std::vector<Lid> hardest;
  std::uint32_t seeds = 0;
  for (const Strategy& strategy : kStrategies) {
    if (promises && strategy.last_resort == Strategy::LastResort::kRiskCreditLoop) continue;
    std::optional<Pass> pass;
    if (strategy.guard == Strategy::Guard::kNewOrder) {
      if (start_.guarded != LoopFree::kNone) pass = impose_order(start_);
    } else if (has_choices || strategy.guard == Strategy::Guard::kKnownTurns) {
      if (strategy.guard == Strategy::Guard::kWholePaths) start_.collect_turns(network_);
      if (strategy.shuffles == 0) pass = try_detours(strategy, 0, hardest);
      for (std::uint32_t tried = 0; !pass && tried < strategy.shuffles; ++tried) {
        pass = try_detours(strategy, ++seeds, hardest);
      }
    }
    if (pass && !strategy.note.empty()) pass->notes.emplace_back(strategy.note);
    if (pass || context_.stop.stop_requested()) return pass;
  }
  return {};
}

std::optional<Pass> Overlay::try_detours(const Strategy& strategy, std::uint32_t seed,
                                         std::vector<Lid>& hardest) {
  Layer layer = start_;
  if (!repair(layer, {.strategy = strategy, .seed = seed}, suspects_, &hardest)) return {};
  if (strategy.last_resort == Strategy::LastResort::kRiskCreditLoop) layer.forget_turns();
  return verified(std::move(layer));
}

std::optional<Pass> Overlay::impose_order(Layer layer) {
  const SwitchGraph graph{network_};
  const HopMatrix hops = hop_matrix(graph, *context_.parallel);
  const Places places = auto_layering({network_, graph, hops, options_, context_}).places;
  layer.first_order = layer.routes.order = to_turn_order(graph, places);
  layer.roots = roots_of(network_, *layer.routes.order);
  layer.guarantees = {};
  layer.forget_turns();
  std::vector<Suspect> suspects = suspects_;
  suspect_wrong_turns(network_, layer.routes, suspects);
  const bool was_detached = std::exchange(state_.detached, true);
  std::optional<Pass> pass;
  if (repair(layer, {}, std::move(suspects))) pass = verified(std::move(layer));
  if (!pass) {
    state_.detached = was_detached;
    return {};
  }
  pass->kind = PassKind::kFull;
  return pass;
}

Result<Pass> Overlay::full_pass() {
  const std::string reason =
      fmt::format("the rule of {} cannot be kept by moving only the broken paths",
                  engine_name(start_.routes.engine));
  if (!network_.has_faults()) return Error{reason};
  // Absent hosts get their entries too, so that their return will cost nothing.
  Network everyone = network_;
  everyone.advance(
      network_.with_absent_hosts(*network_.topology, *network_.cabling, network_.topology),
      options_);
  Result<VerifiedPass> fresh = run_engines(everyone, options_, context_);
  if (!fresh) return Error{reason};
  state_.detached = must_reorder_ = true;
  kind_ = PassKind::kFull;
  Layer layer{fresh->pass.routes, network_, fresh->verdict};
  std::optional<Pass> pass;
  if (layer.routes.order && start_.routes.order && layer.routes.engine == start_.routes.engine) {
    Layer old = start_;
    old.first_order = layer.first_order;
    old.roots = layer.roots;
    old.guarantees = layer.guarantees;
    pass = repair_by_order(old);
  }
  const bool kept_old_routes = pass.has_value();
  if (!pass) pass = verified(std::move(layer));
  if (!pass) return Error{reason};
  fresh->pass.routes = std::move(pass->routes);
  fresh->pass.notes.push_back(fmt::format("{}, so a full pass {}", reason,
                                          kept_old_routes
                                              ? "chose a new order and kept the routes that obey it"
                                              : "replaced the routes"));
  return std::move(fresh->pass);
}

std::optional<Pass> Overlay::verified(Layer layer) const {
  Pass pass{.routes = layer.routes, .kind = kind_};
  Routes& routes = pass.routes;
  routes.topology = network_.topology;
  routes.top_lid = std::max({routes.top_lid, previous_.top_lid, network_.top_lid()});
  carry_service_levels(previous_, routes);
  Verdict verdict = reverify(routes, nearest_verdict(), *context_.parallel);
  if (!keeps_promise(routes.engine, verdict) || (routes.order && !verdict.certified)) return {};

  if (!verdict.host_credit_loop.empty() && before_.verdict.host_credit_loop.empty()) {
    pass.warnings = describe(*network_.topology, verdict);
  }
  if (!routes.order &&
      std::exchange(layer.guarded, loop_freedom(verdict)) != loop_freedom(verdict)) {
    layer.forget_turns();
  }
  auto state = std::make_shared<RepairState>(state_);
  state->in_use = std::move(layer);
  if (!routes.order && !network_.has_faults()) state->baseline_verdict = verdict;
  state->verdict = std::move(verdict);
  routes.repair_state = std::move(state);
  return pass;
}

const Verdict& Overlay::nearest_verdict() const {
  return from_baseline_ && !start_.routes.order && state_.baseline_verdict.evidence
             ? state_.baseline_verdict
             : state_.verdict;
}

}  // namespace weft::repair
