#include "routing/balance/link_loads.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <optional>
#include <utility>

namespace weft {
namespace {

/// Pushes the traffic for one block of LIDs at a time through the tables.
class TrafficPusher {
 public:
  /// `targets` is by LID, in whole blocks.
  TrafficPusher(const Cabling& cabling, const std::vector<Lft>& lfts,
                std::span<const SwitchIndex> targets, std::vector<std::int32_t>& loads)
      : cabling_{cabling},
        lfts_{lfts},
        targets_{targets},
        loads_{loads},
        arrived_(cabling.size()),
        waiting_(cabling.size()),
        delivered_(cabling.size()) {}

  /// From each of `senders`, a switch and its weight, to each LID of `lids`. `weights` is by
  /// column.
  void push(std::span<const std::pair<SwitchIndex, std::int32_t>> senders, std::size_t block,
            LidMask lids, const std::uint8_t* weights) {
    if (lids == 0) return;
    const SwitchIndex* const targets = &targets_[block * kLidsPerBlock];
    for_each_set_bit(lids,
                     [&](std::size_t column) { delivered_[targets[column]] |= lid_bit(column); });
    for (const auto& [at, pairs] : senders) {
      forward(at, block, lids,
              [pairs = pairs, weights](std::size_t column) { return pairs * weights[column]; });
    }
    for (std::size_t round = 0; !next_.empty(); ++round) {
      open_.swap(next_);
      next_.clear();
      for (const SwitchIndex at : open_) __builtin_prefetch(&lfts_[at].block(block));
      for (const SwitchIndex at : open_) {
        const LidMask waiting = std::exchange(waiting_[at], 0);
        forward(at, block, round < kLongestOldPath ? waiting : 0,
                [&](std::size_t column) { return arrived_[at][column]; });
        for_each_set_bit(waiting, [&](std::size_t column) { arrived_[at][column] = 0; });
      }
    }
    for_each_set_bit(lids, [&](std::size_t column) { delivered_[targets[column]] = 0; });
  }

 private:
  template <class Pairs>
  void forward(SwitchIndex at, std::size_t index, LidMask lids, Pairs&& pairs_for) {
    const LftBlock& stored = lfts_[at].block(index);
    __builtin_prefetch(stored.data() + 2 * kLidsPerBlock - 1);
    // Locals, because the compiler must assume that the stores below could change the members.
    const LftBlock block = stored;
    const std::size_t ports = cabling_.port_count(at);
    const SwitchIndex* const peers = &cabling_.peer[cabling_.first_exit[at]];
    std::int32_t* const loads = &loads_[cabling_.first_exit[at]];
    auto* const arrived = arrived_.data();
    LidMask* const waiting = waiting_.data();
    // A host may have moved to a port that the cabling has a link on.
    for_each_set_bit(lids & ~delivered_[at], [&](std::size_t column) {
      const std::size_t port = block[column];
      if (port >= ports || peers[port] == kNobody) return;
      const SwitchIndex next = peers[port];
      const std::int32_t pairs = pairs_for(column);
      loads[port] += pairs;
      arrived[next][column] += pairs;
      if (waiting[next] == 0) [[unlikely]]
        next_.push_back(next);
      waiting[next] |= lid_bit(column);
    });
  }

  const Cabling& cabling_;
  const std::vector<Lft>& lfts_;
  std::span<const SwitchIndex> targets_;
  std::vector<std::int32_t>& loads_;
  /// By switch: what has arrived and not yet been passed on, and the LIDs that end there.
  std::vector<std::array<std::int32_t, kLidsPerBlock>> arrived_;
  std::vector<LidMask> waiting_;
  std::vector<LidMask> delivered_;
  std::vector<SwitchIndex> open_;
  std::vector<SwitchIndex> next_;
};

/// Adds `senders(switch)` pairs from each switch to each of `targets` that is `wanted`.
template <class Senders, class Wanted>
void add_pairs(const Cabling& cabling, const std::vector<Lft>& lfts,
               std::span<const SwitchIndex> targets, std::span<const std::uint8_t> weights,
               Senders&& senders, Wanted&& wanted, std::vector<std::int32_t>& loads) {
  std::vector<std::pair<SwitchIndex, std::int32_t>> sending;
  for (SwitchIndex at = 0; at < cabling.size(); ++at) {
    if (const std::int32_t pairs = senders(at); pairs != 0) sending.emplace_back(at, pairs);
  }
  std::optional<TrafficPusher> pusher;
  for (std::size_t first = 0; first < targets.size() && !sending.empty(); first += kLidsPerBlock) {
    LidMask lids = 0;
    for (std::size_t lid = first; lid < first + kLidsPerBlock; ++lid) {
      if (targets[lid] != kNobody && wanted(lid)) lids |= lid_bit(lid);
    }
    if (lids == 0) continue;
    if (!pusher) pusher.emplace(cabling, lfts, targets, loads);
    pusher->push(sending, first / kLidsPerBlock, lids, &weights[first]);
  }
}

}  // namespace

LinkLoads::Demand::Demand(const Network& network)
    : senders{network.senders},
      targets(blocks_up_to(network.top_lid()) * kLidsPerBlock, kNobody),
      weights(targets.size()) {
  for (SwitchIndex at = 0; at < network.size(); ++at) {
    if (network.present[at] == 0) senders[at] = 0;
  }
  for (std::size_t lid = 0; lid < network.homes.size(); ++lid) {
    const Home home = network.homes[lid];
    if (!home.weighs || network.present[home.at] == 0) continue;
    targets[lid] = home.at;
    weights[lid] = home.weight;
  }
}

LinkLoads::LinkLoads(const Network& network)
    : cabling_{network.cabling}, pairs_(cabling_->exit_count()) {}

LinkLoads::LinkLoads(const Network& network, const std::vector<Lft>& lfts) : LinkLoads{network} {
  counted_ = true;
  demand_ = std::make_shared<const Demand>(network);
  add_pairs(
      *cabling_, lfts, demand_->targets, demand_->weights,
      [&](SwitchIndex at) { return demand_->senders[at]; }, [](std::size_t) { return true; },
      pairs_);
}

bool LinkLoads::is_up_to_date(const Network& network) const {
  return cabling_ == network.cabling && (!counted_ || *demand_ == Demand{network});
}

void LinkLoads::follow(const Network& network, const std::vector<Lft>& lfts) {
  if (cabling_ != network.cabling) {
    pairs_ = cabling_->renumbered(pairs_, *network.cabling);
    cabling_ = network.cabling;
  }
  if (!counted_) return;
  auto now = std::make_shared<const Demand>(network);
  Demand was = *std::exchange(demand_, now);
  was.senders.resize(now->senders.size());
  was.targets.resize(now->targets.size(), kNobody);
  was.weights.resize(now->weights.size());
  const auto stays = [&](std::size_t lid) {
    return was.targets[lid] == now->targets[lid] && was.weights[lid] == now->weights[lid];
  };
  add_pairs(
      *cabling_, lfts, was.targets, was.weights, [&](SwitchIndex at) { return -was.senders[at]; },
      std::not_fn(stays), pairs_);
  add_pairs(
      *cabling_, lfts, now->targets, now->weights, [&](SwitchIndex at) { return now->senders[at]; },
      std::not_fn(stays), pairs_);
  add_pairs(
      *cabling_, lfts, now->targets, now->weights,
      [&](SwitchIndex at) { return now->senders[at] - was.senders[at]; }, stays, pairs_);
}

bool LinkLoads::merge(const LinkLoads& before, const LinkLoads& other,
                      std::span<const float> slowness, float limit) {
  std::int32_t crowded = 0;
  for (std::size_t exit = 0; exit < pairs_.size(); ++exit) {
    const std::int32_t gain = other.pairs_[exit] - before.pairs_[exit];
    const std::int32_t lesser_gain = std::min(gain, pairs_[exit] - before.pairs_[exit]);
    pairs_[exit] += gain;
    crowded |=
        static_cast<float>(pairs_[exit]) * slowness[exit] > limit ? std::max(lesser_gain, 0) : 0;
  }
  return crowded == 0;
}

float LinkLoads::peak(std::span<const float> slowness) const {
  // Integers, since a maximum of floats is not vectorised; positive floats sort as their bits do.
  std::int32_t most = 0;
  for (std::size_t exit = 0; exit < pairs_.size(); ++exit) {
    most = std::max(most,
                    std::bit_cast<std::int32_t>(static_cast<float>(pairs_[exit]) * slowness[exit]));
  }
  return std::bit_cast<float>(most);
}

float least_possible_peak(const Network& network, std::span<const SwitchPort> more) {
  std::vector<float> capacity(network.size());
  for (const auto& [at, number] : more) {
    const Node& node = *network.topology->switches[at];
    const Port& port = node.ports[number];
    for (const SwitchIndex end : {at, port.peer.index})
      capacity[end] += 1 / slowness_of(node, port);
  }
  std::vector<float> own_lids(network.size());
  float lids = 0;
  for (const Home home : network.homes) {
    if (!home.weighs || network.present[home.at] == 0) continue;
    own_lids[home.at] += home.weight;
    lids += home.weight;
  }
  float least = 0;
  for (SwitchIndex at = 0; at < network.size(); ++at) {
    if (network.senders[at] == 0) continue;
    network.for_each_link(at, [&](std::uint8_t port, SwitchIndex) {
      capacity[at] += 1 / network.slowness()[network.cabling->exit(at, port)];
    });
    const float pairs = static_cast<float>(network.senders[at]) * (lids - own_lids[at]);
    if (capacity[at] > 0) least = std::max(least, pairs / capacity[at]);
  }
  return least;
}

}  // namespace weft
