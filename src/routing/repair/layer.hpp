#pragma once

#include <bitset>
#include <map>
#include <memory>
#include <vector>

#include "routing/balance/leveller.hpp"
#include "routing/repair/lid_tree.hpp"
#include "routing/repair/repair_rules.hpp"
#include "routing/repair/suspects.hpp"
#include "weft/routing/pass.hpp"
#include "weft/routing/verifier.hpp"

namespace weft::repair {

/// By switch at a break: the blocks whose broken entries carried traffic between hosts.
using LoadedBlocks = std::map<SwitchIndex, std::bitset<kMaxLftBlocks>>;

/// One set of tables, and what repair knows about it.
struct Layer {
  Layer() = default;
  Layer(Routes tables, const Network& network, const Verdict& verdict);

  /// Brings the loads in line with the network's hosts, and counts them if that never was done.
  void count_loads(const Network& network);
  /// The same, but loads that never were counted stay so.
  void follow_loads(const Network& network);
  bool has_counted_loads() const { return loads->is_counted(); }
  /// For tables with no order, drops the turns that no whole path takes any more.
  void collect_turns(const Network& network);
  void forget_turns();

  /// Repairs the suspects, and keeps loads and turns up to date. False if it was cancelled.
  /// With `hardest`, those LIDs go first, and it also fails at the first that it cannot repair,
  /// which moves to their front.
  bool repair(const Network& network, RepairRules rules, std::vector<Suspect> suspects,
              const PassContext& context, std::vector<Lid>* hardest = nullptr);

  /// Calls `work(Leveller&)`. The tables must have an order and counted loads.
  template <class Work>
  void level(const Network& network, LevellingRules rules, Work&& work) {
    const auto own = std::make_shared<LinkLoads>(*loads);
    loads = own;
    rules.order = routes.order.get();
    Leveller leveller{network, routes.lfts, *own, std::move(rules)};
    work(leveller);
  }

  /// With no topology, hops or repair state.
  Routes routes;
  /// The order as the engine gave it, and its roots. Faults may bend `Routes::order` away from it.
  OrderPtr first_order;
  std::vector<SwitchIndex> roots;
  Guarantees guarantees;
  /// For tables with no order.
  LoopFree guarded = LoopFree::kNone;
  std::shared_ptr<const TurnGraph> turns;
  bool turns_exact = false;
  std::shared_ptr<const LinkLoads> loads;
  /// The greatest strain in fresh tables, as last known; 0 until loads are counted.
  float fair_peak = 0;
  /// Of the last repair. They only say which writes are worth sending first.
  LoadedBlocks loaded_blocks;

 private:
  void take_changes(std::span<const ChangedEntry> changes);
};

Guarantees guarantees_of(const Verdict& verdict);

}  // namespace weft::repair
