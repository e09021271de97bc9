#pragma once

#include <optional>
#include <vector>

#include "routing/repair/state.hpp"

namespace weft::repair {

/// One call of `reroute`.
class Rerouting {
 public:
  Rerouting(TopologyPtr topology, const RoutingOptions& options, const Routes& previous,
            const PassContext& context);
  Result<Pass> run();

 private:
  /// False if the baseline cannot be stretched to the new topology.
  bool follow_topology();
  /// Routes the newcomers as if nothing had failed.
  bool extend_baseline();
  /// Decides which tables to mend, and which of their entries to examine.
  void choose_start();
  void suspect_overlay();
  /// Leaves the detours round other faults alone.
  void spare_unaffected_lids();
  /// The newcomers first, then `suspects`, as `mend_layer` does.
  bool mend(Layer& layer, MendingRules rules, std::vector<Suspect> suspects,
            std::vector<Lid>* hardest = nullptr) const;
  std::optional<Pass> repair_by_order(const Layer& start);
  std::vector<SwitchIndex> cut_off_in(const Routes& routes) const;
  /// An order with several roots can leave a switch no way for its traps. One that starts at the
  /// manager's switch cannot, and on a tree the routes between hosts obey that one too.
  std::optional<Pass> repair_towards_manager(Layer layer, std::span<const SwitchIndex> cut_off);
  std::optional<Pass> repair_by_turns();
  std::int32_t tolerable_load_to_keep_sls();
  /// Each closes no cycle on its pair's own lane. A LID that finds none goes first the next time.
  std::optional<Pass> repair_by_detours();
  /// Tables that obey an order are safe on every lane, whatever the SLs.
  std::optional<Pass> repair_by_new_order(std::int32_t greatest_load);
  /// Takes detours that close credit loops, and opens these again with other SLs if the engine can.
  std::optional<Pass> repair_regardless(const MendingRules& rules) const;
  /// Nothing if the tables break their engine's promise.
  std::optional<Pass> verified(Layer layer) const;
  /// Turns that were checked cannot be taken back, so those of the baseline are the better start.
  const Verdict& nearest_verdict() const;
  /// Absent hosts get their entries too, so that their return will cost nothing.
  Result<Pass> route_everyone() const;
  Result<Pass> new_baseline(std::string_view reason) const;
  /// The baseline stays, for when the faults are undone.
  Result<Pass> full_pass(std::string_view reason);

  TopologyPtr topology_;
  const RoutingOptions& options_;
  const PassContext& context_;
  const Routes& previous_;
  std::shared_ptr<const RepairState> before_;
  RepairState state_;
  Network& network_ = state_.network;
  NetworkChanges changes_;
  std::vector<SwitchIndex> grafted_;
  /// The tables that each attempt starts from.
  Layer start_;
  std::vector<Suspect> newcomers_;
  std::vector<Suspect> suspects_;
  PassKind kind_ = PassKind::kRepair;
  bool from_baseline_ = false;
  bool restoring_ = false;
  bool must_reorder_ = false;
};

}  // namespace weft::repair
