#pragma once

#include <cstdint>
#include <span>
#include <stop_token>
#include <vector>

#include "routing/balance/link_loads.hpp"
#include "routing/graph/entrances.hpp"
#include "routing/graph/entry_reader.hpp"

namespace weft {

/// The paths that jobs are using. No entry on one changes.
struct PathsInForce {
  const std::vector<Lft>* lfts = nullptr;
  /// By switch.
  std::span<const std::uint16_t> senders;
};

/// A second count of the same traffic, which is kept up to date and within a limit of its own.
struct LoadCap {
  LinkLoads* loads = nullptr;
  /// By switch. Each LID counts once.
  std::span<const std::uint16_t> senders;
  float limit = 0;
};

struct LevellingRules {
  /// Null allows any turn.
  const TurnOrder* order = nullptr;
  /// Without tables in it, any path may move.
  PathsInForce in_force;
  LoadCap cap;
  /// The links that it may look at in vain. Work is not counted in time, so tables are repeatable.
  std::int64_t patience = 1'000'000;
  std::stop_token stop;
};

/// Takes routes off the links with the most strain, onto paths that are no longer and have room.
/// It changes the entry nearest to the link that it can, and stops as soon as the link is within
/// the limit, so the cost and the paths moved follow the overload and not the size of the fabric.
class Leveller {
 public:
  /// `loads` must have been counted for these tables.
  Leveller(const Network& network, std::vector<Lft>& lfts, LinkLoads& loads, LevellingRules rules);

  /// The strain that three quarters of the traffic stays within.
  float usual_strain() const;

  /// Brings every link down to `limit`, or as near as it can.
  void level(float limit);
  /// The same for some links. Returns the limit that it had to settle for.
  float relieve(std::vector<Exit> links, float limit);
  /// Relieves the links above `limit` that have over `factor` times the mean of the cables beside
  /// them.
  void even_out_parallel_cables(float limit, float factor);
  /// Has each new or faster link take its share from the others at its busier end.
  void fill(std::span<const Exit> links);

 private:
  /// A switch whose route to the LID at hand crosses the link at hand.
  struct Feeder {
    SwitchIndex at;
    /// A place in `feeders_`.
    std::uint32_t next;
    std::uint32_t depth;
    /// The hosts that send through it, and those of them whose path is the one in force.
    std::int32_t carried = 0;
    std::int32_t unmoved = 0;
    /// Its path from here on is not the one in force, or no longer crosses the link.
    bool moved = false;
    bool diverted = false;
    /// Like `carried`, as the cap counts.
    std::int32_t capped = 0;
    /// Some route comes down to it, and may not turn up again.
    bool must_descend = false;
  };

  struct Detour {
    float strain = 0;
    float total = 0;
    std::uint8_t port = 0;
    /// Where it joins the old path.
    SwitchIndex joins = kNobody;
  };

  float strain(Exit exit, std::int32_t more = 0) const {
    return static_cast<float>(loads_[exit] + more) * slowness_[exit];
  }
  std::uint8_t port(SwitchIndex at) { return entries_.entry(at, lid_); }
  bool goes_down(SwitchIndex from, SwitchIndex to) const {
    return rules_.order != nullptr && (*rules_.order)[to] > (*rules_.order)[from];
  }
  bool has_moved(SwitchIndex at);
  bool gives_up() const { return rules_.patience <= 0 || rules_.stop.stop_requested(); }

  /// The strain that some links would have if they shared their routes by rate.
  float mean_strain(std::span<const Exit> links) const;
  /// The links that go the same way as `link` at its busier end, itself included.
  std::vector<Exit> busier_siblings(Exit link) const;
  float relieve_link(Exit link, float limit);
  void shed(Exit link, std::span<const Lid> lids, float limit);
  bool gather_feeders(SwitchIndex tail);
  bool divert(const Feeder& feeder, float limit);
  bool follow_detour(const Feeder& feeder, Detour& detour, float limit);
  void add_traffic(SwitchIndex from, SwitchIndex to, const Feeder& feeder, int sign);

  const Network& network_;
  const Cabling& cabling_;
  std::span<const float> slowness_;
  std::vector<Lft>& lfts_;
  LinkLoads& loads_;
  LevellingRules rules_;
  EntryReader entries_;
  Entrances entrances_;

  Lid lid_;
  std::vector<Feeder> feeders_;
  /// The switches after the link, up to the LID's own.
  std::vector<SwitchIndex> beyond_;
  std::int64_t steps_ = 0;
  std::size_t moves_ = 0;
};

}  // namespace weft
