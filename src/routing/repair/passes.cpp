// What callers ask for: each function picks between a repair and a full pass.

#include <fmt/format.h>

#include <algorithm>

#include "routing/repair/follow.hpp"
#include "routing/repair/moved_paths.hpp"
#include "routing/repair/renewal.hpp"
#include "weft/routing/repair.hpp"

namespace weft {
namespace {

/// Factors on the peak of fresh tables. Past the first, growth has the routes compared with fresh
/// ones. They stay within the second, or within the third if new links are of no use to them.
constexpr float kPeakThatCallsForReview = 1.15F;
constexpr float kPeakThatPassesReview = 1.1F;
constexpr float kPeakBesideIdleLinks = 1.03F;
constexpr double kShiftThatPassesReview = 0.8;
/// A full pass is quicker than taking in more than this many at once.
constexpr std::ptrdiff_t kMostNewLinks = 48;

Pass as_baseline(VerifiedPass fresh, Network network) {
  auto state = std::make_shared<RepairState>(fresh.pass.routes, std::move(network), fresh.verdict);
  state->baseline_is_fresh = true;
  fresh.pass.routes.repair_state = std::move(state);
  return std::move(fresh.pass);
}

Routes with_state(Routes routes, const RoutingOptions& options, const PassContext& context) {
  routes.repair_state = state_of(routes, options, *context.parallel);
  return routes;
}

Result<Pass> counted_against(const Routes& previous, Result<Pass> pass,
                             const PassContext& context) {
  if (context.stop.stop_requested()) return cancelled();
  if (pass && context.counts_moved_paths)
    pass->paths_moved = count_moved_paths(previous, pass->routes);
  return pass;
}

/// The hosts that the baseline has no entries for, not counting the weightless.
std::ptrdiff_t count_newcomers(const RepairState& before, const Network& later,
                               const HomeChanges& homes) {
  const std::vector<Lft>& tables = before.baseline->routes.lfts;
  return std::ranges::count_if(homes.rehomed, [&](Lid lid) {
    const Home home = later.homes[lid.value()];
    const Node* host =
        later.topology->find(later.topology->switches[home.at]->ports[home.port].peer);
    const bool has_entries = home.at < tables.size() && tables[home.at].port(lid) != kNoPort;
    return !has_entries && home.weighs && host->lid == lid;
  });
}

/// As `RepairState::review_tolerance`, for the changes that led from `before` to `routes`.
float review_tolerance(const RepairState& before, const Routes& routes, const LinkChanges& links,
                       bool has_new_hosts) {
  const RepairState& state = *routes.repair_state;
  const Network& network = state.network;
  if (!state.in_use.has_counted_loads() || !state.baseline->has_counted_loads())
    return before.review_tolerance;
  bool has_new_links = false;
  bool has_idle_links = false;
  for (const auto& [at, port] : links.added) {
    if (network.topology->switches[at]->ports[port].is_avoided()) continue;
    has_new_links = true;
    has_idle_links |= (*state.in_use.loads)[network.cabling->exit(at, port)] == 0;
  }
  // Without an order no new link is put to use, and another engine may suit the fabric now.
  if (has_idle_links || (has_new_links && (!routes.order || !routes.fallbacks.empty()))) {
    return kPeakBesideIdleLinks;
  }
  const auto exceeds = [](float peak, float fair) { return peak > kPeakThatCallsForReview * fair; };
  const repair::Layer& baseline = *state.baseline;
  // Routes that are moved one by one onto many new links no longer keep shifts apart.
  constexpr std::ptrdiff_t kLinksForEachNew = 32;
  const bool has_many = has_new_links && kLinksForEachNew * std::ssize(links.added) >=
                                             std::ranges::count(network.usable, 1);
  const bool is_due =
      has_many ||
      (has_new_hosts &&
       exceeds(baseline.loads->peak(network.cabling->slowness), baseline.fair_peak)) ||
      (has_new_links && exceeds(state.in_use.loads->peak(network), least_possible_peak(network))) ||
      (!links.retrained.empty() &&
       exceeds(state.in_use.loads->peak(network), state.in_use.fair_peak));
  return before.review_tolerance == 0 && is_due ? kPeakThatPassesReview : before.review_tolerance;
}

Result<Pass> repair_or_renew(TopologyPtr topology, const RoutingOptions& options,
                             const Routes& previous, const PassContext& context) {
  const auto renewed = [&](std::string_view reason) {
    Result<Pass> pass = repair::Renewal{previous, topology, options, context}.keeping_routes();
    if (pass)
      pass->notes.insert(pass->notes.begin(), fmt::format("{}, so a full pass ran", reason));
    return pass;
  };
  const RepairState& before = *previous.repair_state;
  Network network = before.network;
  const std::optional<HomeChanges> homes = network.advance(topology, options);
  if (!homes) return renewed("cables have moved or a switch was replaced");
  const std::ptrdiff_t newcomers = count_newcomers(before, network, *homes);
  const LinkChanges links = network.changes_since(before.network);
  const auto is_sound = [&](SwitchPort end) {
    return !topology->switches[end.first]->ports[end.second].is_avoided();
  };
  if (newcomers > before.room_to_grow ||
      std::ranges::count_if(links.added, is_sound) > 2 * kMostNewLinks) {
    return renewed("the fabric has grown");
  }

  Result<Pass> pass = repair::follow_network(previous, before, network, *homes, options, context);
  if (context.stop.stop_requested()) return cancelled();
  if (!pass) return renewed(pass.error().message);

  const bool has_new_hosts = newcomers > 0 || network.senders != before.network.senders;
  const float tolerance = review_tolerance(before, pass->routes, links, has_new_hosts);
  if (newcomers > 0 || tolerance != before.review_tolerance) {
    auto state = std::make_shared<RepairState>(*pass->routes.repair_state);
    state->room_to_grow -= newcomers;
    state->review_tolerance = tolerance;
    pass->routes.repair_state = std::move(state);
  }
  // Traffic that a fault has cut does not wait for the comparison; the next change brings it.
  if (tolerance == 0 || !links.lost.empty()) return pass;
  Result<Pass> reviewed = repair::Renewal{pass->routes, topology, options, context}.rebalanced(
      {tolerance, kShiftThatPassesReview});
  if (!reviewed) return reviewed;
  if (reviewed->routes.lfts != pass->routes.lfts) {
    pass->notes.emplace_back(
        "the fabric has grown or retrained, so some routes moved to keep it balanced");
  }
  reviewed->notes.insert(reviewed->notes.begin(), pass->notes.begin(), pass->notes.end());
  if (reviewed->kind == PassKind::kRepair) reviewed->warnings = std::move(pass->warnings);
  return reviewed;
}

}  // namespace

// The baseline uses the avoided links too, so that their return to service restores it.
Result<Pass> route(TopologyPtr topology, const RoutingOptions& options,
                   const PassContext& context) {
  const Network network{std::move(topology), options};
  if (network.has_faults()) {
    Network whole = network.without_faults();
    if (Result<VerifiedPass> fresh = run_engines(whole, options, context)) {
      Pass pass = as_baseline(*std::move(fresh), std::move(whole));
      pass.routes = prepared_for_repair(std::move(pass.routes), options, context);
      if (Result<Pass> avoiding =
              repair::follow_topology(pass.routes, network.topology, options, context)) {
        pass.routes = std::move(avoiding->routes);
        std::ranges::move(avoiding->notes, std::back_inserter(pass.notes));
        std::ranges::move(avoiding->warnings, std::back_inserter(pass.warnings));
        return pass;
      }
    }
  }
  Result<VerifiedPass> fresh = run_engines(network, options, context);
  if (!fresh) return fresh.error();
  return as_baseline(*std::move(fresh), network);
}

Result<Pass> route_again(TopologyPtr topology, const RoutingOptions& options,
                         const Routes& previous, const PassContext& context) {
  const Routes held = with_state(previous, options, context);
  return counted_against(held, repair::Renewal{held, std::move(topology), options, context}.anew(),
                         context);
}

Result<Pass> reroute(TopologyPtr topology, const RoutingOptions& options, const Routes& previous,
                     const PassContext& context) {
  if (!previous.repair_state) {
    return reroute(std::move(topology), options, with_state(previous, options, context), context);
  }
  return counted_against(previous, repair_or_renew(std::move(topology), options, previous, context),
                         context);
}

std::optional<std::string> describe_credit_loop(const Routes& routes) {
  if (!routes.repair_state || routes.repair_state->verdict.host_credit_loop.empty()) return {};
  const RepairState& state = *routes.repair_state;
  return describe(*state.network.topology,
                  Verdict{.host_credit_loop = state.verdict.host_credit_loop})
      .front();
}

std::uint64_t count_moved_paths(const Routes& before, const Routes& after) {
  return repair::count_moved_paths(after.repair_state->network, before.lfts, after);
}

std::string BalanceCheck::describe() const {
  if (now.peak * now.shift_bandwidth >= fresh.peak * fresh.shift_bandwidth &&
      now.peak > fresh.peak) {
    return fmt::format("the busiest link carries {:.2f} times what it would with fresh tables",
                       now.peak / fresh.peak);
  }
  return fmt::format(
      "shift traffic gets {:.2f} of line rate, and would get {:.2f} with fresh tables",
      now.shift_bandwidth, fresh.shift_bandwidth);
}

Result<BalanceCheck> check_balance(const Routes& routes, const RoutingOptions& options,
                                   const PassContext& context) {
  const Routes held = with_state(routes, options, context);
  const RepairState& state = *held.repair_state;
  if (state.baseline_is_fresh && !state.detached) {
    const Network& network = state.network;
    const auto is_near_the_best = [&] {
      const BalanceCheck bound{{state.in_use.loads->peak(network)}, {least_possible_peak(network)}};
      return state.in_use.has_counted_loads() && !bound.is_clearly_worse();
    };
    if (!network.has_faults() || is_near_the_best()) return BalanceCheck{};
  }
  return repair::Renewal{held, held.topology, options, context}.compare();
}

Result<Rebalancing> rebalance(const Routes& routes, const RoutingOptions& options,
                              const PassContext& context) {
  const Routes held = prepared_for_repair(routes, options, context);
  repair::Renewal renewal{held, held.topology, options, context};
  const Result<BalanceCheck> check = renewal.compare();
  if (!check) return check.error();
  Result<Pass> pass = counted_against(held, renewal.rebalanced({kPeakBesideIdleLinks}), context);
  if (!pass) return pass.error();
  const Balance after = repair::balance_of(pass->routes);
  return Rebalancing{*std::move(pass), check->now, after, check->fresh};
}

}  // namespace weft
