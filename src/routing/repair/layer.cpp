#include "routing/repair/layer.hpp"

#include <algorithm>
#include <utility>

#include "routing/balance/scattered.hpp"
#include "routing/repair/route_repairer.hpp"

namespace weft::repair {

namespace {

/// The runs of suspects that have one LID, in rising order.
std::vector<std::span<const Suspect>> grouped_by_lid(std::vector<Suspect>& suspects) {
  std::stable_sort(suspects.begin(), suspects.end(), [](const Suspect& one, const Suspect& other) {
    return one.key() < other.key();
  });
  std::vector<std::span<const Suspect>> runs;
  for (auto first = suspects.begin(); first != suspects.end();) {
    const auto end = std::find_if(first, suspects.end(),
                                  [&](const Suspect& other) { return other.lid != first->lid; });
    runs.emplace_back(std::exchange(first, end), end);
  }
  return runs;
}

}  // namespace

Guarantees guarantees_of(const Verdict& verdict) {
  return {.every_lid = verdict.unreachable_switch_pairs == 0,
          .switch_traffic_may_leave_order = verdict.certified && !verdict.obeys_order};
}

Layer::Layer(Routes tables, const Network& network, const Verdict& verdict)
    : routes{std::move(tables)},
      first_order{routes.order},
      guarantees{guarantees_of(verdict)},
      guarded{loop_freedom(verdict)},
      loads{std::make_shared<const LinkLoads>(network)} {
  routes.topology = nullptr;
  routes.hops = nullptr;
  routes.repair_state = nullptr;
  if (routes.order) roots = roots_of(network, *routes.order);
}

void Layer::count_loads(const Network& network) {
  if (has_counted_loads()) return follow_loads(network);
  loads = std::make_shared<const LinkLoads>(network, routes.lfts);
  if (fair_peak == 0) fair_peak = loads->peak(network);
}

void Layer::follow_loads(const Network& network) {
  if (loads->is_up_to_date(network)) return;
  auto followed = std::make_shared<LinkLoads>(*loads);
  followed->follow(network, routes.lfts);
  loads = std::move(followed);
}

void Layer::collect_turns(const Network& network) {
  if (routes.order || guarded == LoopFree::kNone) return;
  turns = std::make_shared<const TurnGraph>(network, routes, guarded);
  turns_exact = true;
}

void Layer::forget_turns() {
  turns = nullptr;
  turns_exact = false;
}

bool Layer::repair(const Network& network, RepairRules rules, std::vector<Suspect> suspects,
                   const std::stop_token& stop, std::vector<Lid>* hardest) {
  std::erase_if(suspects, [&](const Suspect& suspect) {
    return !network.is_routed(suspect.lid) ||
           (suspect.at != kNobody && network.present[suspect.at] == 0);
  });
  if (suspects.empty()) return true;
  rules.guarantees = guarantees;
  const auto own_loads = std::make_shared<LinkLoads>(*loads);
  loads = own_loads;
  if (!routes.order && guarded != LoopFree::kNone) {
    if (!turns) collect_turns(network);
    auto own_turns = std::make_shared<TurnGraph>(*turns);
    own_turns->forget_refusals();
    rules.turns = own_turns.get();
    rules.guarded = guarded;
    turns = std::move(own_turns);
    turns_exact = false;
  }
  std::vector<std::span<const Suspect>> runs = grouped_by_lid(suspects);
  if (rules.seed != 0 || (hardest && !hardest->empty())) {
    const auto rank = [&](std::span<const Suspect> run) {
      const Lid lid = run.front().lid;
      return std::pair{
          hardest ? std::find(hardest->begin(), hardest->end(), lid) - hardest->begin() : 0,
          rules.seed != 0 ? scattered(lid.value(), rules.seed) : lid.value()};
    };
    std::stable_sort(runs.begin(), runs.end(),
                     [&](auto one, auto other) { return rank(one) < rank(other); });
  }
  RouteRepairer repairer{network, routes, *own_loads, rules};
  for (const std::span<const Suspect> run : runs) {
    if (!repairer.repair(run, loaded_blocks) && hardest) {
      std::erase(*hardest, run.front().lid);
      hardest->insert(hardest->begin(), run.front().lid);
      return false;
    }
    if (stop.stop_requested()) return false;
  }
  return true;
}

}  // namespace weft::repair
