#include "routing/balance/leveller.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "routing/balance/scattered.hpp"

namespace weft {
namespace {

/// Relieving one link makes room for another.
constexpr int kMostRounds = 4;
/// A link that cannot meet the limit raises it for the rest, but by no more than this factor, so
/// that one true bottleneck does not hide the other overloads.
constexpr float kMostRise = 1.12F;
constexpr float kFirstStep = 0.01F;
constexpr float kStepGrowth = 1.5F;
/// Steps that lead to a move cost this many times less patience than those in vain.
constexpr std::int64_t kDiscountForProgress = 32;

}  // namespace

Leveller::Leveller(const Network& network, std::vector<Lft>& lfts, LinkLoads& loads,
                   LevellingRules rules)
    : network_{network},
      cabling_{*network.cabling},
      slowness_{network.slowness()},
      lfts_{lfts},
      loads_{loads},
      rules_{std::move(rules)},
      entries_{lfts},
      entrances_{cabling_, rules_.order} {}

float Leveller::usual_strain() const {
  std::vector<std::pair<float, std::int32_t>> links;
  std::int64_t total = 0;
  for (Exit exit = 0; exit < cabling_.exit_count(); ++exit) {
    if (loads_[exit] > 0) total += links.emplace_back(strain(exit), loads_[exit]).second;
  }
  std::ranges::sort(links);
  std::int64_t within = 0;
  for (const auto& [strain, pairs] : links) {
    if (4 * (within += pairs) >= 3 * total) return strain;
  }
  return 0;
}

void Leveller::level(float limit) {
  for (int round = 0; round < kMostRounds && !gives_up(); ++round) {
    std::vector<Exit> links;
    for (Exit exit = 0; exit < cabling_.exit_count(); ++exit) {
      if (strain(exit) > limit && network_.usable[exit] != 0) links.push_back(exit);
    }
    const std::size_t moves_before = moves_;
    relieve(std::move(links), limit);
    if (moves_ == moves_before) return;
  }
}

float Leveller::relieve(std::vector<Exit> links, float limit) {
  // By GUID among equals, so that the order of the slots does not matter.
  std::ranges::sort(links, {}, [&](Exit exit) {
    return std::tuple{-strain(exit), cabling_.guids[cabling_.peer[exit]], cabling_.peer_port[exit]};
  });
  const float ceiling = kMostRise * limit;
  for (const Exit link : links) {
    if (strain(link) > limit && !gives_up()) limit = std::min(relieve_link(link, limit), ceiling);
  }
  return limit;
}

float Leveller::mean_strain(std::span<const Exit> links) const {
  float pairs = 0;
  float capacity = 0;
  for (const Exit link : links) {
    pairs += static_cast<float>(loads_[link]);
    capacity += 1 / slowness_[link];
  }
  return links.empty() ? 0 : pairs / capacity;
}

void Leveller::even_out_parallel_cables(float limit, float factor) {
  for (Exit link = 0; link < cabling_.exit_count(); ++link) {
    if (strain(link) <= limit || network_.usable[link] == 0) continue;
    const SwitchIndex at = cabling_.owner(link);
    std::vector<Exit> cables;
    network_.for_each_link(at, [&](std::uint8_t port, SwitchIndex other) {
      if (other == cabling_.peer[link]) cables.push_back(cabling_.exit(at, port));
    });
    // With two, a path that is moved off one only crowds the other.
    if (cables.size() > 2) relieve({link}, std::max(limit, factor * mean_strain(cables)));
  }
}

void Leveller::fill(std::span<const Exit> links) {
  // What one link could not reach, its like need not try for.
  float slack = 1 + kFirstStep / 4;
  for (const Exit link : links) {
    std::vector<Exit> siblings = busier_siblings(link);
    const float mean = mean_strain(siblings);
    if (mean > 0)
      slack = std::midpoint(1.0F,
                            std::min(relieve(std::move(siblings), slack * mean) / mean, kMostRise));
  }
}

std::vector<Exit> Leveller::busier_siblings(Exit link) const {
  std::vector<Exit> busier;
  float busiest = 0;
  for (const Exit end : {link, cabling_.reverse(link)}) {
    const SwitchIndex at = cabling_.owner(end);
    std::vector<Exit> siblings;
    float most = 0;
    network_.for_each_link(at, [&](std::uint8_t port, SwitchIndex other) {
      if (goes_down(at, other) != goes_down(at, cabling_.peer[end])) return;
      const Exit exit = cabling_.exit(at, port);
      siblings.push_back(end == link ? exit : cabling_.reverse(exit));
      most = std::max(most, strain(siblings.back()));
    });
    if (most <= busiest) continue;
    busiest = most;
    busier = std::move(siblings);
  }
  return busier;
}

float Leveller::relieve_link(Exit link, float limit) {
  const SwitchIndex tail = cabling_.owner(link);
  PortBits ports;
  ports.insert(link - cabling_.first_exit[tail]);
  std::vector<Lid> lids;
  for_each_lid_leaving_by(lfts_[tail], ports, [&](Lid lid) {
    if (network_.is_routed(lid) && network_.homes[lid.value()].weighs) lids.push_back(lid);
  });
  // So that no run of hosts loses all its routes over the link.
  std::ranges::sort(lids, {}, [](Lid lid) { return scattered(lid.value()); });
  // The limit is 0 if no traffic crossed a link when it was set.
  const float first_step = kFirstStep * (limit > 0 ? limit : strain(link));
  for (float step = first_step; !gives_up(); step *= kStepGrowth) {
    --rules_.patience;
    shed(link, lids, limit);
    if (strain(link) <= limit * (1 + kFirstStep / 2)) break;
    limit = std::min(limit + step, std::midpoint(limit, strain(link)));
  }
  return limit;
}

void Leveller::shed(Exit link, std::span<const Lid> lids, float limit) {
  steps_ = 0;
  const std::size_t moves_before = moves_;
  for (auto lid = lids.begin(); lid != lids.end() && strain(link) > limit; ++lid) {
    lid_ = *lid;
    const SwitchIndex tail = cabling_.owner(link);
    if (cabling_.exit(tail, port(tail)) != link || !gather_feeders(tail)) continue;
    for (auto one = feeders_.begin(); one != feeders_.end() && strain(link) > limit; ++one) {
      one->diverted = feeders_[one->next].diverted ||
                      (one->carried > 0 && one->unmoved == 0 && divert(*one, limit));
    }
  }
  rules_.patience -= moves_ != moves_before ? steps_ / kDiscountForProgress : steps_;
}

bool Leveller::has_moved(SwitchIndex at) {
  const std::vector<Lft>* before = rules_.in_force.lfts;
  return before == nullptr || at >= before->size() || (*before)[at].port(lid_).value() != port(at);
}

/// False if the path does not arrive.
bool Leveller::gather_feeders(SwitchIndex tail) {
  const SwitchIndex home = network_.homes[lid_.value()].at;
  bool moved = false;
  beyond_.clear();
  for (SwitchIndex at = tail; at != home; beyond_.push_back(at)) {
    moved = moved || has_moved(at);
    at = network_.next(at, port(at));
    if (at == kNobody || beyond_.size() == kLongestOldPath) return false;
  }
  feeders_.assign(1, {tail, 0, static_cast<std::uint32_t>(beyond_.size()), 0, 0, moved});
  for (std::uint32_t place = 0; place < feeders_.size(); ++place) {
    const Feeder one = feeders_[place];
    entrances_.for_each(one.at, port(one.at), [&](Exit exit) {
      const SwitchIndex from = cabling_.peer[exit];
      ++steps_;
      if (network_.usable[exit] == 0 || port(from) != cabling_.peer_port[exit] || from == home)
        return;
      feeders_[place].must_descend |= goes_down(from, one.at);
      feeders_.push_back({from, place, one.depth + 1, 0, 0, one.moved || has_moved(from)});
    });
  }
  const std::span<const std::uint16_t> old_senders = rules_.in_force.senders;
  for (std::size_t place = feeders_.size(); place-- > 0;) {
    Feeder& one = feeders_[place];
    one.carried += network_.senders[one.at] * network_.homes[lid_.value()].weight;
    if (rules_.cap.loads != nullptr) one.capped += rules_.cap.senders[one.at];
    if (!one.moved && one.at < old_senders.size()) one.unmoved += old_senders[one.at];
    if (place == 0) break;
    feeders_[one.next].carried += one.carried;
    feeders_[one.next].capped += one.capped;
    feeders_[one.next].unmoved += one.unmoved;
  }
  return !beyond_.empty();
}

bool Leveller::divert(const Feeder& feeder, float limit) {
  const SwitchIndex at = feeder.at;
  const std::uint8_t old_port = port(at);
  Detour best{.strain = limit};
  network_.for_each_link(at, [&](std::uint8_t port, SwitchIndex next) {
    ++steps_;
    Detour detour{.port = port};
    if (port == old_port || (feeder.must_descend && !goes_down(at, next)) ||
        !follow_detour(feeder, detour, best.strain)) {
      return;
    }
    if (best.joins == kNobody ||
        std::tie(detour.strain, detour.total) < std::tie(best.strain, best.total)) {
      best = detour;
    }
  });
  if (best.joins == kNobody) return false;
  add_traffic(at, best.joins, feeder, -1);
  lfts_[at].set_port(lid_, PortNum{best.port});
  entries_.forget(at);
  add_traffic(at, best.joins, feeder, 1);
  ++moves_;
  return true;
}

/// False unless it is allowed, keeps off the link, is no longer and stays within `limit`.
bool Leveller::follow_detour(const Feeder& feeder, Detour& detour, float limit) {
  SwitchIndex at = feeder.at;
  std::uint8_t exit_port = detour.port;
  for (std::uint32_t links = 1; links <= feeder.depth; ++links) {
    const Exit exit = cabling_.exit(at, exit_port);
    const float with_it = strain(exit, feeder.carried);
    const SwitchIndex next = cabling_.beyond(at, exit_port);
    if (with_it > limit || next == feeders_.front().at) return false;
    if (const LoadCap& cap = rules_.cap;
        cap.loads != nullptr &&
        static_cast<float>((*cap.loads)[exit] + feeder.capped) * slowness_[exit] > cap.limit) {
      return false;
    }
    ++steps_;
    detour.strain = std::max(detour.strain, with_it);
    detour.total += with_it;
    if (next != beyond_.back()) {
      exit_port = port(next);
      const SwitchIndex after = network_.next(next, exit_port);
      if (after == kNobody || (goes_down(at, next) && !goes_down(next, after))) return false;
    }
    if (const auto joined = std::ranges::find(beyond_, next); joined != beyond_.end()) {
      detour.joins = next;
      return links + (beyond_.end() - joined - 1) <= feeder.depth;
    }
    at = next;
  }
  return false;
}

void Leveller::add_traffic(SwitchIndex from, SwitchIndex to, const Feeder& feeder, int sign) {
  while (from != to) {
    const Exit exit = cabling_.exit(from, port(from));
    loads_[exit] += sign * feeder.carried;
    if (rules_.cap.loads != nullptr) (*rules_.cap.loads)[exit] += sign * feeder.capped;
    from = cabling_.peer[exit];
  }
}

}  // namespace weft
