#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "routing/balance/link_loads.hpp"
#include "routing/graph/entrances.hpp"
#include "routing/graph/entry_reader.hpp"

namespace weft::repair {

inline constexpr std::uint32_t kUnmeasured = 0xFFFFFFFF;

/// Repair only reads the tables and lists these, so that two threads can work on the same ones.
struct ChangedEntry {
  SwitchIndex at;
  Lid lid;
  PortNum port;
  /// It was broken, and carried traffic between hosts.
  bool was_loaded;
};

/// The entries of one LID while they are repaired, and the traffic on them. It reads only those
/// that are asked about. A *loose* entry is one that is waiting to be chosen anew.
class LidTree {
 public:
  enum class Answer : std::uint8_t { kUnknown, kNo, kYes };

  /// One switch's part.
  struct Site {
    std::uint32_t turn = 0;
    /// Links to the destination. For a loose site, the depth that it is queued at.
    std::uint32_t depth = kUnmeasured;
    /// For a loose site, the senders whose present path runs through it.
    std::int32_t carried = 0;
    /// No route shorter than this has been refused yet.
    std::uint32_t least_depth = 0;
    /// The depth that it had before a loss, which cannot have made it nearer, or else 0.
    std::uint32_t former_depth = 0;
    std::uint8_t port = 0;
    std::uint8_t old_port = 0;
    bool loose = false;
    bool listed = false;
    /// It lost its path and was given another.
    bool displaced = false;
    /// Its port was chosen, or left alone, in view of the traffic through it.
    bool weighed = false;
    /// Its path turns against the order somewhere. Known once its depth is.
    bool off_order = false;
    Answer baseline_whole = Answer::kUnknown;
  };

  /// If every entry obeys the order, fewer need reading to find who feeds one.
  LidTree(const Network& network, const Routes& routes, LinkLoads& loads, bool obeyed_order);

  /// Starts on a LID that is routed, and sets the entry of its own switch right.
  void aim_at(Lid lid);
  void list_changes(std::vector<ChangedEntry>& changes) const;

  const Network& network() const { return network_; }
  const Cabling& cabling() const { return cabling_; }
  const Routes& routes() const { return routes_; }
  const TurnOrder* order() const { return order_; }
  Entrances& entrances() { return entrances_; }
  Lid lid() const { return lid_; }
  Home home() const { return home_; }
  /// Every site that has been loose.
  const std::vector<SwitchIndex>& touched() const { return loosened_; }
  std::size_t loose_count() const { return loose_count_; }

  [[gnu::always_inline]] Site& site(SwitchIndex at) {
    if (sites_[at].turn != turn_) {
      const std::uint8_t port = entries_.entry(at, lid_);
      sites_[at] = {.turn = turn_, .port = port, .old_port = port};
    }
    return sites_[at];
  }
  /// One that `site` has been asked for.
  Site& opened(SwitchIndex at) { return sites_[at]; }
  bool is_loose(SwitchIndex at) const { return sites_[at].turn == turn_ && sites_[at].loose; }

  /// A path ends at home, even if the cabling has a link on the port that a host has moved to.
  [[gnu::always_inline]] SwitchIndex next(SwitchIndex at) {
    return at == home_.at ? kNobody : network_.next(at, site(at).port);
  }
  /// For a site that is not loose. Its path may still end nowhere, or at a loose site.
  std::uint32_t depth(SwitchIndex at);
  /// The depth that `at` would have by way of a neighbour that is not loose, if that is allowed.
  std::uint32_t depth_through(SwitchIndex at, SwitchIndex neighbour) {
    if (!may_break_rule && descends(at, neighbour) &&
        ((neighbour != home_.at && is_last(neighbour)) ||
         turns_wrongly(at, neighbour, next(neighbour))))
      return kUnmeasured;
    const Site& other = site(neighbour);
    const std::uint32_t beyond = other.depth != kUnmeasured ? other.depth : depth(neighbour);
    return beyond == kUnmeasured || (other.off_order && !may_break_rule) ? kUnmeasured : beyond + 1;
  }
  bool descends(SwitchIndex from, SwitchIndex to) const {
    return order_ && (*order_)[to] > (*order_)[from];
  }
  /// No link leads down from it. The tables must have an order.
  bool is_last(SwitchIndex at) {
    if (is_last_[at] == Answer::kUnknown) {
      const auto is_below = [&](SwitchIndex next) { return descends(at, next); };
      is_last_[at] = network_.any_link(at, is_below) ? Answer::kNo : Answer::kYes;
    }
    return is_last_[at] == Answer::kYes;
  }
  bool turns_wrongly(SwitchIndex from, SwitchIndex through, SwitchIndex to) const {
    return order_ && to != kNobody && (*order_)[through] > std::max((*order_)[from], (*order_)[to]);
  }
  /// Whether the switch beyond `exit` sends the LID back through that link.
  bool is_fed_through(Exit exit) {
    const SwitchIndex from = cabling_.peer[exit];
    const std::uint8_t port =
        sites_[from].turn == turn_ ? sites_[from].port : entries_.entry(from, lid_);
    return port == cabling_.peer_port[exit] && from != home_.at;
  }

  std::int32_t senders(SwitchIndex at) const { return home_.weighs ? network_.senders[at] : 0; }
  /// Its entry starts a route between hosts.
  bool serves_hosts(SwitchIndex at) const { return home_.is_host() && network_.has_hosts[at] != 0; }
  float strain(Exit exit, std::int32_t more = 0) const {
    return static_cast<float>(loads_[exit] + more) * slowness_[exit];
  }

  enum class Feeders : std::uint8_t {
    kAll,
    /// Those that come up to a site obey the order wherever it goes on to, and so may stay.
    kFromAbove,
  };
  /// Along with the sites whose path runs through it.
  void loosen(SwitchIndex at, Feeders feeders = Feeders::kAll, std::uint32_t former_depth = 0);
  /// Works out `Site::carried`.
  void weigh_loose_sites();
  /// Along the present entries, and across lost links too.
  void add_traffic(SwitchIndex from, std::int32_t pairs);
  /// Gives a loose site a port. Its traffic must have been taken off its old path.
  void attach(SwitchIndex at, std::uint8_t port);
  /// The same for one that is not loose, whose feeders stay as they are.
  void patch(SwitchIndex at, std::uint8_t port);
  /// Leaves the sites that are still loose with no route.
  void abandon_loose_sites();

  /// For this LID, routes may turn against the order, or take turns that close a cycle.
  bool may_break_rule = false;
  /// Entries that carry no traffic yet are chosen by load too.
  bool weighs_every_choice = false;

 private:
  const Network& network_;
  const Cabling& cabling_;
  std::span<const float> slowness_;
  const Routes& routes_;
  LinkLoads& loads_;
  const TurnOrder* order_;
  Lid lid_;
  Home home_;
  std::uint32_t turn_ = 0;
  std::uint32_t prefetched_turn_ = 0;
  std::vector<Site> sites_;
  std::vector<Answer> is_last_;
  EntryReader entries_;
  Entrances entrances_;
  std::vector<SwitchIndex> loosened_;
  std::size_t loose_count_ = 0;
  std::vector<SwitchIndex> trail_;
};

}  // namespace weft::repair
