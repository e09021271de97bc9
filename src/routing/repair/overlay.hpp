#pragma once

#include <optional>
#include <vector>

#include "routing/repair/state.hpp"

namespace weft::repair {

/// Lays repairs over the baseline, to bring the routes in line with one later network.
class Overlay {
 public:
  /// `later` is the network of `before`, advanced; `homes` is what that returned.
  Overlay(const Routes& previous, const RepairState& before, Network later,
          const HomeChanges& homes, const RoutingOptions& options, const PassContext& context);

  /// Verified routes, or why there are none. They lack their hops and the count of moved paths.
  Result<Pass> run();

 private:
  /// Decides which tables to repair, and which of their entries to examine.
  void choose_start();
  void suspect_overlay();
  /// Leaves the detours round other faults alone.
  void spare_unaffected_lids();
  /// The newcomers first, then `suspects`, as `Layer::repair` does.
  bool repair(Layer& layer, RepairRules rules, std::vector<Suspect> suspects,
              std::vector<Lid>* hardest = nullptr) const;
  void level(Layer& layer) const;
  void relieve_bottlenecks(Layer& layer) const;

  std::optional<Pass> repair_by_order(const Layer& start);
  std::vector<SwitchIndex> cut_off_in(const Routes& routes) const;
  /// An order with several roots can leave a switch no way for its traps. One that starts at the
  /// manager's switch cannot, and on a tree the routes between hosts obey that one too.
  std::optional<Pass> repair_towards_manager(Layer layer, std::span<const SwitchIndex> cut_off);

  /// For tables that obey no order: the first of `kStrategies` that works.
  std::optional<Pass> repair_by_strategies();
  /// A LID that finds no detour goes to the front of `hardest`, and so first the next time.
  std::optional<Pass> try_detours(const Strategy& strategy, std::uint32_t seed,
                                  std::vector<Lid>& hardest);
  std::optional<Pass> impose_order(Layer layer);

  /// The baseline stays, for when the faults are undone.
  Result<Pass> full_pass();
  /// Nothing if the tables break their engine's promise.
  std::optional<Pass> verified(Layer layer) const;
  /// Turns that were checked cannot be taken back, so those of the baseline are the better start.
  const Verdict& nearest_verdict() const;

  const Routes& previous_;
  const RepairState& before_;
  const HomeChanges& homes_;
  const RoutingOptions& options_;
  const PassContext& context_;
  RepairState state_;
  const Network& network_ = state_.network;
  LinkChanges links_;
  /// The tables that each attempt starts from.
  Layer start_;
  std::vector<Suspect> newcomers_;
  std::vector<Suspect> suspects_;
  /// The greatest strain in the baseline, or 0 if its loads were never counted.
  float healthy_peak_ = 0;
  PassKind kind_ = PassKind::kRepair;
  bool from_baseline_ = false;
  bool restoring_ = false;
  bool must_reorder_ = false;
};

}  // namespace weft::repair
