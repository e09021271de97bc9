#pragma once

#include <span>

#include "routing/repair/break_patcher.hpp"
#include "routing/repair/reattacher.hpp"
#include "routing/repair/suspects.hpp"

namespace weft::repair {

/// Repairs one LID at a time. It patches a broken entry in place if it can. Otherwise it loosens it
/// and those that lead to it, and has them reattached.
class RouteRepairer {
 public:
  RouteRepairer(const Network& network, const Routes& routes, LinkLoads& loads,
                const RepairRules& rules);
  RouteRepairer(const RouteRepairer&) = delete;

  /// All suspects have the same LID, and it is routed. False if an entry that is needed stays
  /// empty.
  bool repair(std::span<const Suspect> suspects, std::vector<ChangedEntry>& changes);

 private:
  void inspect(SwitchIndex at, bool reconsider, bool mind_the_turn = true);
  void inspect_all(bool reconsider);
  bool baseline_is_whole(SwitchIndex at);
  void restore(SwitchIndex at);
  bool reattach_all();
  bool loosen_overloaded_spares();
  bool carries_intact_paths(SwitchIndex at);
  bool open_a_way_down();
  void redraw_neighbours();
  bool give_up_on_rules();

  RepairRules rules_;
  LidTree tree_;
  ExitChooser chooser_{tree_, rules_};
  Reattacher reattacher_{tree_, chooser_, rules_};
  BreakPatcher patcher_{tree_, chooser_, rules_};
};

}  // namespace weft::repair
