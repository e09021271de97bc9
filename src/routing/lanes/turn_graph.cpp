#include "routing/lanes/turn_graph.hpp"

#include <algorithm>
#include <utility>

#include "routing/graph/delivery_tree.hpp"

namespace weft {

TurnGraph::TurnGraph(const Network& network, const Routes& routes, LoopFree whose)
    : cabling_{network.cabling} {
  for (SwitchIndex at = 0; at < network.size(); ++at) {
    words_ = std::max(words_, (cabling_->port_count(at) + 63) / 64);
  }
  bits_.resize(first_word(routes.lane_range().count, 0));
  std::vector<Lid> lids;
  lids.reserve(network.homes.size());
  for (std::size_t lid = 0; lid < network.homes.size(); ++lid) lids.emplace_back(lid);
  add_routes(network, routes, whose, lids);
}

bool TurnGraph::add_routes(const Network& network, const Routes& routes, LoopFree whose,
                           std::span<const Lid> lids) {
  const bool hosts_only = whose != LoopFree::kAll;
  const auto sends = [&](SwitchIndex at) { return !hosts_only || network.has_hosts[at] != 0; };
  std::vector<unsigned> passing(network.size());
  DeliveryTree tree{*cabling_, routes.lfts, network.usable};
  std::uint64_t new_turns = 0;
  for (const Lid lid : lids) {
    if (!network.is_routed(lid) || (hosts_only && !network.homes[lid.value()].is_host())) continue;
    const SwitchIndex home = network.homes[lid.value()].at;
    // The last entry is no turn, so it may still be wrong.
    tree.aim_at(lid, {home, routes.lfts[home].port(lid)});
    for (SwitchIndex at = 0; at < network.size(); ++at) {
      if (sends(at)) tree.hops_from(at);
    }
    for (auto at = tree.delivering().rbegin(); at != tree.delivering().rend(); ++at) {
      const unsigned lanes =
          std::exchange(passing[*at], 0) | (sends(*at) ? lanes_in_use(routes, *at, lid) : 0);
      const SwitchIndex next = tree.next(*at);
      if (next == home) continue;
      passing[next] |= lanes;
      const std::size_t onward = tree.port(next);
      const std::uint64_t bit = std::uint64_t{1} << onward % 64;
      for_each_set_bit(lanes, [&](std::size_t lane) {
        std::uint64_t& word = bits_[first_word(lane, tree.exit(*at)) + onward / 64];
        new_turns |= bit & ~word;
        word |= bit;
      });
    }
  }
  return new_turns != 0;
}

std::pair<std::size_t, std::uint64_t> TurnGraph::locate(std::size_t lane, Exit from,
                                                        Exit to) const {
  const std::size_t port = to - cabling_->first_exit[cabling_->peer[from]];
  return {first_word(lane, from) + port / 64, std::uint64_t{1} << port % 64};
}

bool TurnGraph::has(std::size_t lane, std::span<const Exit> path) const {
  for (std::size_t hop = 1; hop < path.size(); ++hop) {
    const auto [word, bit] = locate(lane, path[hop - 1], path[hop]);
    if ((bits_[word] & bit) == 0) return false;
  }
  return true;
}

bool TurnGraph::try_add(const Network& network, std::size_t lane, std::span<const Exit> path) {
  for (std::size_t hop = 1; hop < path.size(); ++hop) {
    const auto [word, bit] = locate(lane, path[hop - 1], path[hop]);
    if ((refused_[word] & bit) != 0) return false;
  }
  std::vector<std::pair<std::size_t, std::uint64_t>> added;
  for (std::size_t hop = 1; hop < path.size(); ++hop) {
    const auto turn = locate(lane, path[hop - 1], path[hop]);
    if ((bits_[turn.first] & turn.second) != 0) continue;
    if (leads_to(network, lane, path[hop], path[hop - 1])) {
      for (const auto& [word, bit] : added) bits_[word] &= ~bit;
      if (added.empty()) refused_[turn.first] |= turn.second;
      return false;
    }
    bits_[turn.first] |= turn.second;
    added.push_back(turn);
  }
  return true;
}

// From both ends, always on the side that has less left to look at.
bool TurnGraph::leads_to(const Network& network, std::size_t lane, Exit from, Exit goal) {
  if (seen_in_.empty() || (search_ += 2) == 0) {
    seen_in_.assign(cabling_->peer.size(), 0);
    search_ = 2;
  }
  constexpr std::uint32_t kAhead = 0;
  constexpr std::uint32_t kBehind = 1;
  bool met = false;
  const auto reach = [&](std::uint32_t side, Exit exit) {
    if (network.usable[exit] == 0 || seen_in_[exit] == search_ + side) return;
    met |= std::exchange(seen_in_[exit], search_ + side) >= search_;
    queues_[side].push_back(exit);
  };
  for (std::vector<Exit>& queue : queues_) queue.clear();
  reach(kAhead, from);
  reach(kBehind, goal);
  std::array<std::size_t, 2> heads{};
  const auto left = [&](std::uint32_t side) { return queues_[side].size() - heads[side]; };
  while (!met && left(kAhead) > 0 && left(kBehind) > 0) {
    const std::uint32_t side = left(kAhead) <= left(kBehind) ? kAhead : kBehind;
    const Exit exit = queues_[side][heads[side]++];
    if (side == kAhead) {
      for_each_turn(lane, exit, [&](std::size_t port) {
        reach(kAhead, cabling_->exit(cabling_->peer[exit], port));
      });
      continue;
    }
    cabling_->for_each_exit(cabling_->peer[cabling_->reverse(exit)], [&](Exit outwards) {
      const auto [word, bit] = locate(lane, cabling_->reverse(outwards), exit);
      if ((bits_[word] & bit) != 0) reach(kBehind, cabling_->reverse(outwards));
    });
  }
  return met;
}

}  // namespace weft
