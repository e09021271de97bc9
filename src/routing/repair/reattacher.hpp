#pragma once

#include <functional>
#include <queue>
#include <vector>

#include "routing/repair/exit_chooser.hpp"

namespace weft::repair {

/// Gives the loose sites of a tree new ports, outwards from the intact part: by the shortest route,
/// then unchanged, then the quietest.
class Reattacher {
 public:
  Reattacher(LidTree& tree, ExitChooser& chooser, const RepairRules& rules)
      : tree_{tree}, chooser_{chooser}, rules_{rules} {}

  /// True if nothing is left loose.
  bool reattach();

 private:
  using Site = LidTree::Site;
  using Queued = std::pair<std::uint32_t, SwitchIndex>;

  void grow_outwards(std::size_t paths_with_new_turns);
  void enqueue(SwitchIndex at, std::uint32_t depth);
  void try_to_attach(SwitchIndex at);
  bool may_stay(SwitchIndex at);
  bool is_one_of_many(SwitchIndex at);
  void choose_candidate(SwitchIndex at, std::uint32_t shortest);
  void displace(SwitchIndex at, std::uint8_t port, bool may_have_loose_neighbour);

  LidTree& tree_;
  ExitChooser& chooser_;
  const RepairRules& rules_;
  std::priority_queue<Queued, std::vector<Queued>, std::greater<>> queue_;
};

}  // namespace weft::repair
