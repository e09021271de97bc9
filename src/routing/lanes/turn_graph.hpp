#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "routing/engines/engine.hpp"
#include "routing/graph/network.hpp"

namespace weft {

/// The turns from link to link that routes take on each lane. It may hold some no longer taken.
///
/// It describes tables that exist, so it is filled in bulk at one bit a turn, is cheap to copy, and
/// may hold cycles: under an engine that allows them, or over links that are down. That rules out
/// the topological order and the counts on which `AcyclicDependencies` rests.
class TurnGraph {
 public:
  /// From the routes that arrive.
  TurnGraph(const Network& network, const Routes& routes, LoopFree whose);

  /// Adds the turns of the routes to some LIDs. True if any was new.
  bool add_routes(const Network& network, const Routes& routes, LoopFree whose,
                  std::span<const Lid> lids);

  bool has(std::size_t lane, std::span<const Exit> path) const;
  /// Call it when links have been lost, since the cycles through them are gone.
  void forget_refusals() { refused_.assign(bits_.size(), 0); }
  /// Adds the turns of `path`, or none if they would close a cycle over the usable links.
  bool try_add(const Network& network, std::size_t lane, std::span<const Exit> path);

  /// Calls `visit(port)` for each port by which traffic from `exit` leaves the next switch.
  template <class Visit>
  void for_each_turn(std::size_t lane, Exit exit, Visit&& visit) const {
    for (std::size_t word = 0; word < words_; ++word) {
      for_each_set_bit(bits_[first_word(lane, exit) + word],
                       [&](std::size_t bit) { visit(word * 64 + bit); });
    }
  }

 private:
  std::size_t first_word(std::size_t lane, Exit exit) const {
    return (lane * cabling_->peer.size() + exit) * words_;
  }
  /// The word that holds a turn, and its bit.
  std::pair<std::size_t, std::uint64_t> locate(std::size_t lane, Exit from, Exit to) const;
  bool leads_to(const Network& network, std::size_t lane, Exit from, Exit goal);

  std::shared_ptr<const Cabling> cabling_;
  std::size_t words_ = 1;
  std::vector<std::uint64_t> bits_;
  /// Laid out like `bits_`: turns that close a cycle by themselves, so that none is searched twice.
  std::vector<std::uint64_t> refused_;
  std::array<std::vector<Exit>, 2> queues_;
  std::vector<std::uint32_t> seen_in_;
  std::uint32_t search_ = 0;
};

/// A bit for each lane that the traffic may be on, counted from the first of the range.
inline unsigned lanes_in_use(const Routes& routes, SwitchIndex from, Lid to) {
  const LaneRange range = routes.lane_range();
  return routes.service_levels_in_use(from, to) >> range.first & ((1U << range.count) - 1);
}

}  // namespace weft
