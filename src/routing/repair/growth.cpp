#include "routing/repair/growth.hpp"

#include <algorithm>

namespace weft::repair {

namespace {

/// A new host's routes may raise the peak by this factor before other ways are sought for them.
constexpr float kRiseForNewHosts = 1.03F;
constexpr std::int64_t kPatienceForNewHosts = 200'000;

/// A switch that joined late may have got its place from the one link that it had then.
void place_late_switches(const Network& whole, const RepairState& state, const LinkChanges& links,
                         Layer& baseline, std::vector<Suspect>& suspects) {
  OrderPtr order = baseline.routes.order;
  if (order && order->size() < whole.size()) {
    auto longer = std::make_shared<TurnOrder>(*order);
    longer->resize(whole.size(), kNobody);
    order = std::move(longer);
  }
  for (const SwitchIndex at : state.late_switches) {
    const bool is_new = std::ranges::count(links.new_switches, at) != 0;
    if (!is_new && std::ranges::count(links.added, at, &SwitchPort::first) == 0) continue;
    if (order) order = with_switch_placed(whole, *order, baseline.roots, at);
    if (is_new || whole.senders[at] == 0) suspect_switch(whole, at, suspects);
  }
  if (order == baseline.routes.order) return;
  change_order(whole, baseline.routes, reconnected(whole, order, baseline.roots), suspects);
  baseline.first_order = baseline.routes.order;
}

/// The new links that routes could move to.
std::vector<SwitchPort> links_to_fill(const Network& whole, const RepairState& state,
                                      const LinkChanges& links) {
  // A new leaf's routes have just been chosen over all its links.
  std::vector<SwitchPort> added = links.added;
  std::erase_if(added, [&](SwitchPort link) {
    return std::ranges::any_of(links.new_switches, [&](SwitchIndex at) {
      return (at == link.first || at == whole.next(link.first, link.second)) &&
             (whole.senders[at] > 0 || std::ranges::count(whole.usable_at(at), 1) < 2);
    });
  });
  // The first link of a late spine was of no use to others until now.
  for (const SwitchIndex at : state.late_switches) {
    if (whole.senders[at] > 0 || std::ranges::count(added, at, &SwitchPort::first) == 0) continue;
    whole.for_each_link(at, [&](std::uint8_t port, SwitchIndex next) {
      added.insert(added.end(),
                   {{at, port}, {next, whole.cabling->peer_port[whole.cabling->exit(at, port)]}});
    });
  }
  std::ranges::sort(added);
  added.erase(std::unique(added.begin(), added.end()), added.end());
  return added;
}

bool put_to_use(const Network& whole, std::span<const SwitchPort> added, const RepairRules& rules,
                Layer& baseline, const std::stop_token& stop) {
  if (added.empty()) return true;
  std::vector<Suspect> suspects;
  suspect_long_ways(whole, baseline.routes.lfts, added, suspects);
  if (!baseline.repair(whole, rules, std::move(suspects), {.stop = stop})) return false;
  constexpr std::int64_t kPatienceForEachLink = 400'000;
  std::vector<Exit> exits;
  for (const auto& [at, port] : added) exits.push_back(whole.cabling->exit(at, port));
  baseline.level(whole, {.patience = kPatienceForEachLink * std::ssize(added), .stop = stop},
                 [&](Leveller& leveller) { leveller.fill(exits); });
  return true;
}

}  // namespace

void copy_from_neighbours(const Network& network, Layer& layer, std::span<const Lid> lids) {
  Routes& routes = layer.routes;
  if (!routes.lanes || lids.empty()) return;
  std::vector<bool> is_new(network.homes.size());
  for (const Lid lid : lids) is_new[lid.value()] = true;
  std::vector<Lid> models(network.size());
  for (std::size_t lid = 0; lid < network.homes.size(); ++lid) {
    const Home home = network.homes[lid];
    if (home.at == kNobody || is_new[lid]) continue;
    if (models[home.at] == kNoLid || (home.is_host() && home.present)) models[home.at] = Lid{lid};
  }
  auto lanes = std::make_shared<LaneMap>(*routes.lanes);
  lanes->service_levels.resize(network.size());
  for (const Lid lid : lids) {
    const Home home = network.homes[lid.value()];
    const Lid model = models[home.at];
    // Under lash, entries from before a restart take the same switches as the model's.
    const bool has_entries =
        routes.engine == Engine::kLash && routes.lfts[home.at].port(lid) == PortNum{home.port};
    for (SwitchIndex at = 0; model != kNoLid && at < network.size(); ++at) {
      std::vector<std::uint8_t>& levels = lanes->service_levels[at];
      levels.resize(std::max(levels.size(), network.homes.size()), lanes->range.first);
      levels[lid.value()] = levels[model.value()];
      if (!has_entries) routes.lfts[at].set_port(lid, routes.lfts[at].port(model));
    }
  }
  routes.lanes = std::move(lanes);
  layer.loads = std::make_shared<const LinkLoads>(network);
}

bool extend_baseline(RepairState& state, const Network& earlier, const LinkChanges& links,
                     const HomeChanges& homes, const std::stop_token& stop) {
  const Network& network = state.network;
  const bool has_new_hosts = !homes.rehomed.empty() || network.has_hosts != earlier.has_hosts ||
                             network.senders != earlier.senders;
  if (!has_new_hosts && network.cabling == earlier.cabling) return true;

  const Network whole = network.without_faults();
  Layer baseline = *state.baseline;
  baseline.routes.lfts.resize(whole.size());
  baseline.turns_exact = state.baseline_is_fresh = false;
  if (network.cabling != earlier.cabling) baseline.forget_turns();
  baseline.follow_loads(whole);
  copy_from_neighbours(whole, baseline, homes.rehomed);
  baseline.count_loads(whole);

  std::vector<Suspect> suspects = everywhere(homes.rehomed);
  std::ranges::copy(links.new_switches, std::back_inserter(state.late_switches));
  place_late_switches(whole, state, links, baseline, suspects);
  const float peak = baseline.loads->peak(whole);
  RepairRules rules{.tolerated_strain = kRiseForNewHosts * peak};
  if (find_engine(baseline.routes.engine)->promises_no_credit_loop == LoopFree::kNone) {
    rules.strategy.last_resort = Strategy::LastResort::kRiskCreditLoop;
  }
  if (!baseline.repair(whole, rules, std::move(suspects), {.stop = stop})) return false;
  if (baseline.routes.order &&
      !put_to_use(whole, links_to_fill(whole, state, links), rules, baseline, stop))
    return false;
  if (baseline.routes.order && has_new_hosts) {
    const float limit = kRiseForNewHosts * baseline.fair_peak;
    const PathsInForce old{&state.baseline->routes.lfts, earlier.senders};
    baseline.level(whole, {.in_force = old, .patience = kPatienceForNewHosts, .stop = stop},
                   [&](Leveller& leveller) { leveller.level(limit); });
  }
  state.baseline = std::make_shared<const Layer>(std::move(baseline));
  return true;
}

}  // namespace weft::repair
