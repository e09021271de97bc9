#pragma once

#include <optional>
#include <vector>

#include "routing/repair/lid_tree.hpp"
#include "routing/repair/repair_rules.hpp"

namespace weft::repair {

/// Lists the ports by which a switch could join the attached part of a tree, and picks one.
class ExitChooser {
 public:
  struct Candidate {
    /// The greatest strain on its path, and a price for the whole path.
    float busiest = 0;
    float total = 0;
    std::uint8_t port = 0;

    auto operator<=>(const Candidate&) const = default;
  };

  ExitChooser(LidTree& tree, const RepairRules& rules) : tree_{tree}, rules_{rules} {}

  /// Lists the ports that join the attached sites soonest, and returns the depth that they give.
  std::uint32_t gather_candidates(SwitchIndex at, bool only_down = false);
  bool has_candidates() const { return !candidates_.empty(); }
  /// Of the switch that they were last gathered for.
  bool has_loose_neighbour() const { return has_loose_neighbour_; }
  /// The best of them that closes no credit loop. The switch's traffic must be off its old path.
  std::optional<std::uint8_t> choose(SwitchIndex at);

  /// For a LID that very many switches must find a new way to. Each adds so little that the best of
  /// a few ports, taken in turn, spreads them as well as the best of all. Nothing if those give
  /// another depth or too much strain.
  std::optional<std::uint8_t> choose_among_few(SwitchIndex at, std::uint32_t depth);

  /// Judges a path with `pairs` more on it. Stops at the first link with more strain than `limit`.
  void weigh(SwitchIndex at, Candidate& candidate, std::int32_t pairs, float limit) const;

  /// No candidate leaves by this one.
  Exit shunned = kNobody;
  /// How many more paths may take turns that no route has taken yet.
  std::size_t new_turns_left = SIZE_MAX;

 private:
  void rank_candidates(SwitchIndex at);
  const Candidate* first_admitted(SwitchIndex at);
  void trace(SwitchIndex at, std::uint8_t port);

  LidTree& tree_;
  const RepairRules& rules_;
  bool has_loose_neighbour_ = false;
  std::size_t ports_tried_ = 0;
  std::vector<Candidate> candidates_;
  std::vector<Exit> path_;
};

}  // namespace weft::repair
