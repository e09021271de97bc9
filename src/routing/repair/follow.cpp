#include "routing/repair/follow.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "routing/graph/hop_update.hpp"
#include "routing/repair/overlay.hpp"

namespace weft::repair {

namespace {

/// Below the 1.5 that is promised, since a trial is less well balanced than fresh tables.
constexpr float kMostRiseForDamping = 1.4F;
constexpr float kRiseToSpareDampedLinks = 1.2F;

float peak_of(const Pass& pass) {
  const RepairState& state = *pass.routes.repair_state;
  if (state.in_use.has_counted_loads()) return state.in_use.loads->peak(state.network);
  return LinkLoads{state.network, pass.routes.lfts}.peak(state.network);
}

std::size_t count_new_links(const Network& network, std::span<const SwitchPort> damped) {
  return static_cast<std::size_t>(std::ranges::count_if(damped, [&](SwitchPort link) {
    return network.cabling->beyond(link.first, link.second) == kNobody;
  }));
}

/// Whether some switch would gain a good part of its links, up or down, from the new ones.
bool has_many_new_links(const Network& network, std::span<const SwitchPort> damped) {
  constexpr std::ptrdiff_t kLinksForEachNew = 4;
  std::vector<std::ptrdiff_t> new_links(network.size());
  for (const auto& [at, port] : damped) {
    if (network.cabling->beyond(at, port) != kNobody) continue;
    for (const SwitchIndex end : {at, network.topology->switches[at]->ports[port].peer.index}) {
      if (kLinksForEachNew * ++new_links[end] >= std::ranges::count(network.usable_at(end), 1))
        return true;
    }
  }
  return false;
}

/// Cheap, so that links which flap all day cost no trial while the rest have room.
bool might_need(const Pass& pass, std::span<const SwitchPort> damped) {
  const RepairState& state = *pass.routes.repair_state;
  const Network& network = state.network;
  const float peak = peak_of(pass);
  if (peak <= kMostRiseForDamping * least_possible_peak(network, damped)) return false;
  const RepairState::DampingTrial last = state.damping_trial;
  if (peak <= kMostRiseForDamping * last.peak &&
      4 * count_new_links(network, damped) <= 5 * last.new_links)
    return false;
  // With the links of the cabling alone, the peak is hardly below the baseline's.
  return peak > kMostRiseForDamping * state.baseline->loads->peak(network.cabling->slowness) ||
         has_many_new_links(network, damped);
}

/// Those at an end of a link with more strain than `limit`.
std::vector<SwitchPort> beside_overloads(const Pass& pass, std::vector<SwitchPort> damped,
                                         float limit) {
  const RepairState& state = *pass.routes.repair_state;
  const Network& network = state.network;
  std::vector<bool> overloaded(network.size());
  for (Exit exit = 0; exit < network.usable.size(); ++exit) {
    if (static_cast<float>((*state.in_use.loads)[exit]) * network.slowness()[exit] <= limit)
      continue;
    overloaded[network.cabling->peer[exit]] = overloaded[network.cabling->owner(exit)] = true;
  }
  std::erase_if(damped, [&](SwitchPort link) {
    const Port& port = network.topology->switches[link.first]->ports[link.second];
    return !overloaded[link.first] && !overloaded[port.peer.index];
  });
  return damped;
}

Result<Pass> admitting_damped_links(const Routes& previous, const RepairState& before,
                                    const Network& later, const HomeChanges& homes,
                                    const RoutingOptions& options, const PassContext& context) {
  const auto with = [&](std::span<const SwitchPort> admitted) {
    Network network = later;
    network.admit(admitted);
    Result<Pass> pass =
        Overlay{previous, before, std::move(network), homes, options, context}.run();
    if (pass && !admitted.empty()) {
      pass->notes.push_back(fmt::format(
          "{} links that flap or are new carry routes, since the others would be overloaded",
          admitted.size()));
    }
    return pass;
  };
  const std::vector<SwitchPort> damped = later.damped_links();
  Result<Pass> without = with({});
  if (!without || damped.empty() || !might_need(*without, damped)) return without;
  Result<Pass> with_all = with(damped);
  if (!with_all) return without;
  const float limit = kMostRiseForDamping * peak_of(*with_all);
  if (peak_of(*without) <= limit) {
    auto state = std::make_shared<RepairState>(*without->routes.repair_state);
    state->damping_trial = {peak_of(*with_all), count_new_links(later, damped)};
    without->routes.repair_state = std::move(state);
    return without;
  }
  const std::vector<SwitchPort> nearest = beside_overloads(*without, damped, limit);
  if (nearest.empty() || nearest.size() == damped.size()) return with_all;
  Result<Pass> with_nearest = with(nearest);
  return with_nearest && peak_of(*with_nearest) <= kRiseToSpareDampedLinks * peak_of(*with_all)
             ? with_nearest
             : with_all;
}

}  // namespace

Result<Pass> follow_network(const Routes& previous, const RepairState& before, const Network& later,
                            const HomeChanges& homes, const RoutingOptions& options,
                            const PassContext& context) {
  // A plain loss does not wait for the count, since its detours can be balanced among themselves.
  std::optional<RepairState> counted;
  if (!before.baseline->has_counted_loads() &&
      (!homes.rehomed.empty() || later.senders != before.network.senders ||
       later.cabling != before.network.cabling || !later.slowed_links().empty() ||
       !later.damped_links().empty())) {
    counted.emplace(before).count_loads();
  }
  Result<Pass> pass;
  std::shared_ptr<const HopMatrix> hops;
  context.parallel->for_each(2, [&](std::size_t part) {
    if (part == 0) {
      pass = admitting_damped_links(previous, counted ? *counted : before, later, homes, options,
                                    context);
    } else {
      hops = updated_hops(previous.hops, before.network, later, *context.parallel);
    }
  });
  if (pass) {  // it may have admitted damped links
    pass->routes.hops =
        updated_hops(std::move(hops), later, pass->routes.repair_state->network, *context.parallel);
  }
  return pass;
}

Result<Pass> follow_topology(const Routes& previous, TopologyPtr topology,
                             const RoutingOptions& options, const PassContext& context) {
  Network network = previous.repair_state->network;
  const std::optional<HomeChanges> homes = network.advance(std::move(topology), options);
  if (!homes) return fail("cables have moved or a switch was replaced");
  return follow_network(previous, *previous.repair_state, network, *homes, options, context);
}

}  // namespace weft::repair
