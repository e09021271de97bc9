#include "routing/repair/traffic.hpp"

#include <algorithm>
#include <utility>

namespace weft::repair {
namespace {

/// The tree that one LID's entries make over the usable links.
class RouteTree {
 public:
  RouteTree(const Network& network, const std::vector<Lft>& lfts);

  /// `lid` must be routed. Cheapest in rising order of LID.
  void aim_at(Lid lid);

  /// Follows the entries from `start`, as far as they have not been followed yet.
  bool arrives(SwitchIndex start);

  std::uint8_t port(SwitchIndex at) const { return blocks_[at][column_]; }
  Exit exit(SwitchIndex at) const { return network_.cabling->exit(at, port(at)); }

  /// The switches found to arrive, each after its next one. The LID's own is left out.
  std::span<const SwitchIndex> arriving() const { return arriving_; }

 private:
  enum class Fate : std::uint8_t { kUnknown, kLost, kArrives };

  const Network& network_;
  const std::vector<Lft>& lfts_;
  std::size_t block_index_ = kMaxLftBlocks;
  std::size_t column_ = 0;
  std::vector<LftBlock> blocks_;
  std::vector<Fate> fates_;
  std::vector<SwitchIndex> trail_;
  std::vector<SwitchIndex> arriving_;
};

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

/// Pushes the host pairs of one block of LIDs at a time through the tables.
class LoadCounter {
 public:
  LoadCounter(const Network& network, const std::vector<Lft>& lfts)
      : network_{network},
        lfts_{lfts},
        loads_(network.usable.size()),
        pairs_(network.size()),
        waiting_(network.size()) {}

  void count(std::size_t block) {
    LidMask hosts = 0;
    for (std::size_t lid = block * kLidsPerBlock; lid < (block + 1) * kLidsPerBlock; ++lid) {
      if (network_.is_routed(Lid{lid}) && network_.homes[lid].is_host()) hosts |= lid_bit(lid);
    }
    for (SwitchIndex at = 0; at < network_.size() && hosts != 0; ++at) {
      const std::int32_t senders = network_.present[at] != 0 ? network_.senders[at] : 0;
      if (senders > 0) forward(at, block, hosts, [senders](std::size_t) { return senders; });
    }
    bool moved = hosts != 0;
    for (std::size_t round = 0; std::exchange(moved, false); ++round) {
      for (SwitchIndex at = 0; at < network_.size(); ++at) {
        if (waiting_[at] == 0) continue;
        forward(at, block, round < kLongestOldPath ? waiting_[at] : 0,
                [&](std::size_t column) { return pairs_[at][column]; });
        waiting_[at] = 0;
        pairs_[at] = {};
        moved = true;
      }
    }
  }

  Loads finish() && { return std::move(loads_); }

 private:
  template <class Pairs>
  void forward(SwitchIndex at, std::size_t index, LidMask lids, Pairs&& pairs_for) {
    const Cabling& cabling = *network_.cabling;
    const LftBlock block = lfts_[at].block(index);
    const std::size_t ports = cabling.port_count(at);
    const SwitchIndex* const peers = &cabling.peer[cabling.first_exit[at]];
    std::int32_t* const loads = &loads_[cabling.first_exit[at]];
    for_each_set_bit(lids, [&](std::size_t column) {
      const std::size_t port = block[column];
      if (port >= ports || peers[port] == kNobody) return;
      // A host may have moved to a port that the cabling has a link on.
      if (network_.homes[index * kLidsPerBlock + column].at == at) return;
      const SwitchIndex next = peers[port];
      const std::int32_t pairs = pairs_for(column);
      loads[port] += pairs;
      pairs_[next][column] += pairs;
      waiting_[next] |= lid_bit(column);
    });
  }

  const Network& network_;
  const std::vector<Lft>& lfts_;
  Loads loads_;
  /// By switch: what has arrived and not yet been passed on.
  std::vector<std::array<std::int32_t, kLidsPerBlock>> pairs_;
  std::vector<LidMask> waiting_;
};

}  // namespace

Loads count_loads(const Network& network, const std::vector<Lft>& lfts) {
  LoadCounter counter{network, lfts};
  for (std::size_t block = 0; block < blocks_up_to(network.top_lid()); ++block)
    counter.count(block);
  return std::move(counter).finish();
}

TurnGraph::TurnGraph(const Network& network, const Routes& routes, Guarded guarded)
    : cabling_{network.cabling} {
  for (SwitchIndex at = 0; at < network.size(); ++at) {
    words_ = std::max(words_, (cabling_->port_count(at) + 63) / 64);
  }
  bits_.resize(first_word(routes.lane_range().count, 0));
  const bool hosts_only = guarded != Guarded::kAll;
  std::vector<std::uint16_t> passing(network.size());
  RouteTree tree{network, routes.lfts};
  for (std::size_t number = 0; number < network.homes.size(); ++number) {
    const Lid lid{number};
    if (!network.is_routed(lid) || (hosts_only && !network.homes[number].is_host())) continue;
    tree.aim_at(lid);
    for (SwitchIndex at = 0; at < network.size(); ++at) {
      if (!hosts_only || network.senders[at] > 0) tree.arrives(at);
    }
    const SwitchIndex home = network.homes[number].at;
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
  }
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

}  // namespace weft::repair
