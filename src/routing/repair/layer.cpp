#include "routing/repair/layer.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "routing/balance/scattered.hpp"
#include "routing/repair/route_repairer.hpp"

namespace weft::repair {

namespace {

/// The suspects that have one LID.
using SuspectRun = std::span<const Suspect>;

/// These bound the list of changes, and how long two threads go without seeing each other's loads.
constexpr std::size_t kLidsAtOnce = 1024;
constexpr std::size_t kSuspectsAtOnce = 4096;

/// In rising order.
std::vector<SuspectRun> grouped_by_lid(std::vector<Suspect>& suspects) {
  std::stable_sort(suspects.begin(), suspects.end(), [](const Suspect& one, const Suspect& other) {
    return one.key() < other.key();
  });
  std::vector<SuspectRun> runs;
  for (auto first = suspects.begin(); first != suspects.end();) {
    const auto end = std::find_if(first, suspects.end(),
                                  [&](const Suspect& other) { return other.lid != first->lid; });
    runs.emplace_back(std::exchange(first, end), end);
  }
  return runs;
}

/// The LIDs that one thread repairs, and what comes of it.
struct RepairShare {
  void repair(const Network& network, const Layer& layer, const RepairRules& rules,
              const std::stop_token& stop, bool ends_at_failure) {
    loads = std::make_shared<LinkLoads>(*layer.loads);
    changes.clear();
    RouteRepairer repairer{network, layer.routes, *loads, rules};
    for (const SuspectRun run : runs) {
      if (!repairer.repair(run, changes) && ends_at_failure) failed = run.front().lid;
      if (failed || stop.stop_requested()) return;
    }
  }

  std::vector<SuspectRun> runs;
  std::shared_ptr<LinkLoads> loads;
  std::vector<ChangedEntry> changes;
  std::optional<Lid> failed;
};

/// Takes the next runs off `left`. Under an order, routes that broke on their way up are mended on
/// other links than those that broke on their way down, so neither needs to know of the other. In
/// a large repair each route counts for so little that any two halves will do.
std::vector<RepairShare> next_shares(std::span<const SuspectRun>& left, const Network& network,
                                     const Routes& routes, const RepairRules& rules) {
  std::size_t count = 0;
  std::size_t suspects = 0;
  while (count < std::min(left.size(), kLidsAtOnce) && suspects < kSuspectsAtOnce) {
    suspects += left[count++].size();
  }
  const Entrances entrances{*network.cabling, rules.obeyed_order ? routes.order.get() : nullptr};
  const auto breaks_upwards = [&](const Suspect& entry) {
    return entry.at != kNobody &&
           entrances.climbs(entry.at, routes.lfts[entry.at].port(entry.lid).value());
  };
  const bool is_large = rules.obeyed_order && 2 * suspects >= kSuspectsAtOnce;
  std::vector<RepairShare> shares(2);
  for (std::size_t index = 0; index < count; ++index) {
    const bool is_second =
        is_large ? index % 2 != 0 : std::ranges::all_of(left[index], breaks_upwards);
    shares[is_second ? 1 : 0].runs.push_back(left[index]);
  }
  left = left.subspan(count);
  std::erase_if(shares, [](const RepairShare& share) { return share.runs.empty(); });
  return shares;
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
                   const PassContext& context, std::vector<Lid>* hardest) {
  std::erase_if(suspects, [&](const Suspect& suspect) {
    return !network.is_routed(suspect.lid) ||
           (suspect.at != kNobody && network.present[suspect.at] == 0);
  });
  if (suspects.empty()) return true;
  rules.guarantees = guarantees;
  if (!routes.order && guarded != LoopFree::kNone) {
    if (!turns) collect_turns(network);
    auto own_turns = std::make_shared<TurnGraph>(*turns);
    own_turns->forget_refusals();
    rules.turns = own_turns.get();
    rules.guarded = guarded;
    turns = std::move(own_turns);
    turns_exact = false;
  }
  std::vector<SuspectRun> runs = grouped_by_lid(suspects);
  if (rules.seed != 0 || (hardest && !hardest->empty())) {
    const auto rank = [&](SuspectRun run) {
      const Lid lid = run.front().lid;
      return std::pair{
          hardest ? std::find(hardest->begin(), hardest->end(), lid) - hardest->begin() : 0,
          rules.seed != 0 ? scattered(lid.value(), rules.seed) : lid.value()};
    };
    std::stable_sort(runs.begin(), runs.end(),
                     [&](auto one, auto other) { return rank(one) < rank(other); });
  }
  for (std::span<const SuspectRun> left = runs; !left.empty();) {
    std::vector<RepairShare> shares = next_shares(left, network, routes, rules);
    const auto work = [&](RepairShare& share) {
      share.repair(network, *this, rules, context.stop, hardest != nullptr);
    };
    context.parallel->for_each(shares.size(), [&](std::size_t index) { work(shares[index]); });
    const std::shared_ptr<const LinkLoads> before = loads;
    for (RepairShare& share : shares) {
      // If the two have crowded one link after all, the second starts again in view of the first.
      if (loads != before &&
          !share.loads->merge(*before, *loads, network.slowness(), rules.tolerated_strain)) {
        work(share);
      }
      if (hardest != nullptr && share.failed) {
        std::erase(*hardest, *share.failed);
        hardest->insert(hardest->begin(), *share.failed);
      }
      if (share.failed || context.stop.stop_requested()) return false;
      take_changes(share.changes);
      loads = std::move(share.loads);
    }
  }
  return true;
}

void Layer::take_changes(std::span<const ChangedEntry> changes) {
  for (const ChangedEntry& change : changes) {
    routes.lfts[change.at].set_port(change.lid, change.port);
    if (change.was_loaded) loaded_blocks[change.at].set(change.lid.value() / kLidsPerBlock);
  }
}

}  // namespace weft::repair
