#include "routing/repair/traffic.hpp"

#include <algorithm>
#include <utility>

namespace weft::repair {
namespace {

/// Calls `visit(lid, tree)` with the routes from the hosts to each host, or from all to all.
template <class Visit>
void for_each_tree(const Network& network, const std::vector<Lft>& lfts, bool hosts_only,
                   Visit&& visit) {
  std::vector<SwitchIndex> sources;
  for (SwitchIndex at = 0; at < network.size(); ++at) {
    if (network.present[at] != 0 && (!hosts_only || network.senders[at] > 0)) sources.push_back(at);
  }
  RouteTree tree{network, lfts};
  for (std::size_t lid = 0; lid < network.homes.size(); ++lid) {
    if (!network.is_routed(Lid{lid}) || (hosts_only && !network.homes[lid].is_host())) continue;
    tree.aim_at(Lid{lid});
    for (const SwitchIndex source : sources) tree.arrives(source);
    visit(Lid{lid}, tree);
  }
}

}  // namespace

RouteTree::RouteTree(const Network& network, const std::vector<Lft>& lfts)
    : network_{network}, lfts_{lfts}, blocks_(network.size()), fates_(network.size()) {}

void RouteTree::aim_at(Lid lid) {
  if (std::exchange(block_index_, lid.value() / kLidsPerBlock) != lid.value() / kLidsPerBlock) {
    for (SwitchIndex at = 0; at < network_.size(); ++at)
      blocks_[at] = lfts_[at].block(block_index_);
  }
  column_ = lid.value() % kLidsPerBlock;
  std::fill(fates_.begin(), fates_.end(), Fate::kUnknown);
  fates_[network_.homes[lid.value()].at] = Fate::kArrives;
  arriving_.clear();
}

bool RouteTree::arrives(SwitchIndex start) {
  SwitchIndex at = start;
  // Marking the trail as lost on the way ends a circle too.
  for (; at != kNobody && fates_[at] == Fate::kUnknown; at = network_.next(at, port(at))) {
    fates_[at] = Fate::kLost;
    trail_.push_back(at);
  }
  const bool arrived = at != kNobody && fates_[at] == Fate::kArrives;
  for (; arrived && !trail_.empty(); trail_.pop_back()) {
    fates_[trail_.back()] = Fate::kArrives;
    arriving_.push_back(trail_.back());
  }
  trail_.clear();
  return arrived;
}

Loads count_loads(const Network& network, const std::vector<Lft>& lfts) {
  Loads loads(network.usable.size());
  std::vector<std::int32_t> passing(network.size());
  for_each_tree(network, lfts, true, [&](Lid lid, const RouteTree& tree) {
    const std::span<const SwitchIndex> arriving = tree.arriving();
    for (auto at = arriving.rbegin(); at != arriving.rend(); ++at) {
      const std::int32_t pairs = std::exchange(passing[*at], 0) + network.senders[*at];
      const Exit exit = tree.exit(*at);
      loads[exit] += pairs;
      passing[network.cabling->peer[exit]] += pairs;
    }
    passing[network.homes[lid.value()].at] = 0;
  });
  return loads;
}

TurnGraph::TurnGraph(const Network& network, const Routes& routes, Guarded guarded)
    : cabling_{network.cabling} {
  for (SwitchIndex at = 0; at < network.size(); ++at) {
    words_ = std::max(words_, (cabling_->port_count(at) + 63) / 64);
  }
  bits_.resize(first_word(routes.lane_range().count, 0));
  const bool hosts_only = guarded != Guarded::kAll;
  std::vector<std::uint16_t> passing(network.size());
  for_each_tree(network, routes.lfts, hosts_only, [&](Lid lid, const RouteTree& tree) {
    const SwitchIndex home = network.homes[lid.value()].at;
    const std::span<const SwitchIndex> arriving = tree.arriving();
    for (auto at = arriving.rbegin(); at != arriving.rend(); ++at) {
      unsigned lanes = std::exchange(passing[*at], 0);
      if (!hosts_only || network.senders[*at] > 0) lanes |= 1U << lane_of(routes, *at, lid);
      const Exit exit = tree.exit(*at);
      const SwitchIndex next = cabling_->peer[exit];
      if (next == home) continue;
      passing[next] |= static_cast<std::uint16_t>(lanes);
      const std::size_t onward = tree.port(next);
      for_each_set_bit(lanes, [&](std::size_t lane) {
        bits_[first_word(lane, exit) + onward / 64] |= std::uint64_t{1} << onward % 64;
      });
    }
  });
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
  std::vector<std::pair<std::size_t, std::uint64_t>> added;
  for (std::size_t hop = 1; hop < path.size(); ++hop) {
    const auto turn = locate(lane, path[hop - 1], path[hop]);
    if ((bits_[turn.first] & turn.second) != 0) continue;
    if (leads_to(network, lane, path[hop], path[hop - 1])) {
      for (const auto& [word, bit] : added) bits_[word] &= ~bit;
      return false;
    }
    bits_[turn.first] |= turn.second;
    added.push_back(turn);
  }
  return true;
}

bool TurnGraph::leads_to(const Network& network, std::size_t lane, Exit from, Exit goal) {
  if (seen_in_.empty() || ++search_ == 0) {
    seen_in_.assign(cabling_->peer.size(), 0);
    search_ = 1;
  }
  std::vector<Exit> queue{from};
  for (std::size_t head = 0; head < queue.size() && seen_in_[goal] != search_; ++head) {
    const Exit exit = queue[head];
    for_each_turn(lane, exit, [&](std::size_t port) {
      const Exit onward = cabling_->exit(cabling_->peer[exit], port);
      if (network.usable[onward] != 0 && std::exchange(seen_in_[onward], search_) != search_) {
        queue.push_back(onward);
      }
    });
  }
  return seen_in_[goal] == search_;
}

}  // namespace weft::repair
