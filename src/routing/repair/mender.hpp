#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <queue>
#include <span>
#include <vector>

#include "routing/repair/entrances.hpp"
#include "routing/repair/entry_reader.hpp"
#include "routing/repair/traffic.hpp"

namespace weft::repair {

/// What a new route must respect besides `Routes::order`, and what it should aim for.
struct MendingRules {
  /// For tables with no order. It gains the turns that are taken.
  TurnGraph* turns = nullptr;
  Guarded guarded = Guarded::kNone;
  /// Longer routes are preferred to new turns, which leaves the most room for other routes.
  bool thrifty = false;
  /// Intact routes beside a switch that `turns` leaves no way may be drawn again to make one.
  bool may_move_neighbours = false;
  /// A route between hosts that `turns` leaves no way for takes one regardless.
  bool may_risk_credit_loops = false;
  /// Intact routes may move for the sake of traffic from or to switches.
  bool every_lid = true;
  /// Rather, such traffic may turn against the order, as it does in the engine's own tables.
  bool switch_traffic_may_leave_order = false;
  /// Every entry obeys the order already, so the only suspects are those on lost links.
  bool only_links_lost = false;
  /// Entries return to these tables wherever their path there is whole.
  const Routes* baseline = nullptr;
  /// An entry is not changed merely for balance while its links carry no more than this.
  std::int32_t tolerated_load = 0;
  /// Mending fails once a link carries more.
  std::int32_t greatest_load = INT32_MAX;
  /// Varies the choice between equally short routes; 0 takes the least loaded.
  std::uint32_t variation = 0;
};

/// A different pseudo-random ranking of the numbers for each variation.
constexpr std::uint32_t scattered(std::uint32_t number, std::uint32_t variation) {
  const std::uint32_t mixed = (number + variation * 0x632BE5ABU) * 0x9E3779B1U;
  return (mixed ^ mixed >> 15) * 0x85EBCA6BU;
}

/// An entry that may be wrong.
struct Suspect {
  Lid lid;
  /// Choose it anew even if it works.
  bool reconsider = false;
  /// `kNobody` stands for every switch.
  SwitchIndex at = kNobody;

  std::uint64_t key() const {
    return std::uint64_t{lid.value()} << 33 | std::uint64_t{reconsider} << 32 | at;
  }
};

/// Mends one LID at a time. It loosens the broken entries and those that lead to them, then
/// reattaches these outwards from the intact part: shortest first, then unchanged, then least
/// loaded.
class Mender {
 public:
  Mender(const Network& network, Routes& routes, Loads& loads, const MendingRules& rules);

  /// All suspects have the same LID, and it is routed. False if an entry that is needed stays
  /// empty, or a link is overloaded.
  bool mend(std::span<const Suspect> suspects);

 private:
  static constexpr std::uint32_t kUnmeasured = 0xFFFFFFFF;
  enum class Answer : std::uint8_t { kUnknown, kNo, kYes };

  /// One switch's part in the LID that is being mended.
  struct Site {
    std::uint32_t turn = 0;
    /// Links to the destination. For a loose site, the depth that it is queued at.
    std::uint32_t depth = kUnmeasured;
    /// For a loose site, the senders whose present path runs through it.
    std::int32_t carried = 0;
    /// No route shorter than this has been refused yet.
    std::uint32_t least_depth = 0;
    std::uint8_t port = 0;
    std::uint8_t old_port = 0;
    bool loose = false;
    bool listed = false;
    /// It lost its path and was given another.
    bool displaced = false;
    /// Its port was chosen, or left alone, in view of the traffic through it.
    bool weighed = false;
    /// Its path turns against the order somewhere. Known once its depth is.
    bool crooked = false;
    Answer baseline_whole = Answer::kUnknown;
  };

  struct Candidate {
    std::int64_t busiest = 0;
    std::int64_t total = 0;
    std::uint8_t port = 0;

    auto operator<=>(const Candidate&) const = default;
  };

  [[gnu::always_inline]] Site& site(SwitchIndex at) {
    if (sites_[at].turn != turn_) {
      const std::uint8_t port = entries_.entry(at, lid_);
      sites_[at] = {.turn = turn_, .port = port, .old_port = port};
    }
    return sites_[at];
  }

  /// A path ends at home, even if the cabling has a link on the port that a host has moved to.
  [[gnu::always_inline]] SwitchIndex next(SwitchIndex at) {
    return at == home_.at ? kNobody : network_.next(at, site(at).port);
  }
  std::uint32_t depth(SwitchIndex at);
  std::int32_t senders(SwitchIndex at) const { return home_.is_host() ? network_.senders[at] : 0; }
  bool turns_wrongly(SwitchIndex from, SwitchIndex through, SwitchIndex to) const {
    return order_ && to != kNobody && (*order_)[through] > std::max((*order_)[from], (*order_)[to]);
  }

  bool descends(SwitchIndex from, SwitchIndex to) const {
    return order_ && (*order_)[to] > (*order_)[from];
  }
  /// The depth that `at` would have by way of a neighbour that is not loose, if the order allows
  /// it.
  std::uint32_t depth_through(SwitchIndex at, SwitchIndex neighbour) {
    if (!lawless_ && descends(at, neighbour) && turns_wrongly(at, neighbour, next(neighbour)))
      return kUnmeasured;
    const Site& other = sites_[neighbour];
    const std::uint32_t beyond = other.depth != kUnmeasured ? other.depth : depth(neighbour);
    return beyond == kUnmeasured || (other.crooked && !lawless_) ? kUnmeasured : beyond + 1;
  }
  /// Whether the switch beyond `exit` sends the LID back through that link.
  bool is_fed_through(Exit exit) {
    const SwitchIndex from = cabling_.peer[exit];
    const std::uint8_t port =
        sites_[from].turn == turn_ ? sites_[from].port : entries_.entry(from, lid_);
    return port == cabling_.peer_port[exit] && from != home_.at;
  }

  void inspect(SwitchIndex at, bool reconsider, bool mind_the_turn = true);
  void inspect_all(bool reconsider);
  void loosen(SwitchIndex at);
  void weigh_loose_sites();
  void add_traffic(SwitchIndex from, std::int32_t pairs);

  bool baseline_is_whole(SwitchIndex at);
  void restore(SwitchIndex at);

  bool take_a_like_way(SwitchIndex at);
  std::uint32_t old_depth(SwitchIndex at);
  std::int32_t senders_behind(SwitchIndex at, std::uint8_t port);
  bool leads_home(SwitchIndex at, std::uint8_t port, std::uint32_t most_links);
  std::optional<Candidate> any_way(SwitchIndex at, std::uint32_t most_links);
  std::optional<Candidate> quietest_way(SwitchIndex at, std::uint32_t most_links);
  bool patch_near_the_break(SwitchIndex at);
  bool patch_in_place(SwitchIndex at);
  void patch(SwitchIndex at, std::uint8_t port);

  bool reattach();
  bool grow_outwards(std::size_t paths_with_new_turns);
  void enqueue(SwitchIndex at, std::uint32_t depth);
  void try_to_attach(SwitchIndex at);
  bool may_stay(SwitchIndex at);
  void choose_candidate(SwitchIndex at, std::uint32_t shortest);
  void displace(SwitchIndex at, std::uint8_t port);
  std::uint32_t gather_candidates(SwitchIndex at, bool only_down = false);
  void rank_candidates(SwitchIndex at);
  void weigh(SwitchIndex at, Candidate& candidate, std::int64_t limit) const;
  const Candidate* first_admitted(SwitchIndex at);
  void trace(SwitchIndex at, std::uint8_t port);
  void attach(SwitchIndex at, std::uint8_t port);

  bool loosen_overloaded_spares();
  bool carries_intact_paths(SwitchIndex at);
  bool open_a_way_down();
  void redraw_neighbours();
  bool give_up_on_rules();
  void commit();

  const Network& network_;
  const Cabling& cabling_;
  Routes& routes_;
  Loads& loads_;
  MendingRules rules_;
  const TurnOrder* order_;

  Lid lid_;
  Home home_;
  std::uint32_t turn_ = 0;
  bool weigh_every_choice_ = false;
  bool lawless_ = false;
  bool overloaded_ = false;
  /// The last turn in which entries were prefetched.
  std::uint32_t prefetched_ = 0;
  /// The site that is being attached may have one.
  bool has_loose_neighbour_ = false;
  Exit shunned_ = kNobody;
  std::size_t new_turns_left_ = 0;
  std::vector<Site> sites_;
  EntryReader entries_;
  Entrances entrances_;
  /// Every site that has been loose.
  std::vector<SwitchIndex> loosened_;
  std::size_t loose_count_ = 0;
  using Queued = std::pair<std::uint32_t, SwitchIndex>;
  std::priority_queue<Queued, std::vector<Queued>, std::greater<>> queue_;
  std::vector<Candidate> candidates_;
  std::vector<SwitchIndex> trail_;
  std::vector<Exit> path_;
};

}  // namespace weft::repair
