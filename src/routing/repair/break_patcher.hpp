#pragma once

#include <optional>

#include "routing/repair/exit_chooser.hpp"

namespace weft::repair {

/// Changes an entry at the break if it can, and leaves those that lead to it alone. That needs
/// tables with a turn order.
class BreakPatcher {
 public:
  BreakPatcher(LidTree& tree, ExitChooser& chooser, const RepairRules& rules)
      : tree_{tree}, chooser_{chooser}, rules_{rules} {}

  /// For an entry that names no usable link. What cannot be patched is loosened.
  void mend(SwitchIndex at);

 private:
  using Site = LidTree::Site;
  using Candidate = ExitChooser::Candidate;

  /// Those who send through an entry.
  struct Senders {
    std::int32_t count = 0;
    /// Some switch among them is a leaf, whose hosts may be yet to come.
    bool has_leaf = false;
  };

  bool take_a_like_way(SwitchIndex at, std::uint32_t links, std::int32_t carried);
  bool patch_near_the_break(SwitchIndex at);
  std::uint32_t old_depth(SwitchIndex at);
  void add_senders_behind(SwitchIndex at, std::uint8_t port, Senders& senders);
  bool leads_home(SwitchIndex at, std::uint8_t port, std::uint32_t most_links);
  std::optional<Candidate> any_way(SwitchIndex at, std::uint32_t most_links);
  std::optional<Candidate> quietest_way(SwitchIndex at, std::uint32_t most_links,
                                        std::int32_t pairs);
  bool patch_in_place(SwitchIndex at);

  LidTree& tree_;
  ExitChooser& chooser_;
  const RepairRules& rules_;
};

}  // namespace weft::repair
