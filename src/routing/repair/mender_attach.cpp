// How a Mender chooses new ports for the loose sites.

#include <algorithm>
#include <utility>

#include "routing/repair/mender.hpp"

namespace weft::repair {

/// True if nothing is left loose.
bool Mender::reattach() {
  if (!rules_.thrifty) return grow_outwards(SIZE_MAX);
  grow_outwards(0);
  for (std::size_t before = 0;
       loose_count_ > 0 && std::exchange(before, loose_count_) != loose_count_;) {
    grow_outwards(1);
  }
  return loose_count_ == 0;
}

bool Mender::grow_outwards(std::size_t paths_with_new_turns) {
  new_turns_left_ = paths_with_new_turns;
  for (const SwitchIndex at : loosened_) {
    if (!sites_[at].loose) continue;
    sites_[at].least_depth = 0;
    sites_[at].depth = kUnmeasured;
  }
  for (const SwitchIndex at : loosened_) {
    if (!sites_[at].loose) continue;
    const std::uint32_t shortest = gather_candidates(at);
    // With no loose neighbour, nothing better can turn up.
    has_loose_neighbour_ ? enqueue(at, shortest) : choose_candidate(at, shortest);
  }
  while (!queue_.empty()) {
    const auto [queued_depth, at] = queue_.top();
    queue_.pop();
    if (sites_[at].loose && sites_[at].depth == queued_depth) try_to_attach(at);
  }
  return loose_count_ == 0;
}

void Mender::enqueue(SwitchIndex at, std::uint32_t depth) {
  if (depth >= sites_[at].depth) return;
  sites_[at].depth = depth;
  queue_.emplace(depth, at);
}

void Mender::try_to_attach(SwitchIndex at) {
  Site& one = sites_[at];
  if (may_stay(at)) {
    add_traffic(at, -one.carried);
    has_loose_neighbour_ = true;
    return displace(at, one.port);
  }
  const std::uint32_t due = std::exchange(one.depth, kUnmeasured);
  const std::uint32_t shortest = gather_candidates(at);
  shortest > due ? enqueue(at, shortest) : choose_candidate(at, shortest);
}

void Mender::choose_candidate(SwitchIndex at, std::uint32_t shortest) {
  if (candidates_.empty()) return;
  Site& one = sites_[at];

  add_traffic(at, -one.carried);
  rank_candidates(at);
  const Candidate* chosen = first_admitted(at);
  if (!chosen) {
    add_traffic(at, one.carried);
    one.least_depth = shortest + 1;
    return enqueue(at, shortest + 1);
  }
  displace(at, chosen->port);
}

/// A short cut for the commonest case: the path was mended further on, and is as good as any.
bool Mender::may_stay(SwitchIndex at) {
  const Site& one = sites_[at];
  const SwitchIndex through = next(at);
  if (rules_.turns || weigh_every_choice_ || through == kNobody) return false;
  const Site& other = site(through);
  if (other.loose || other.crooked || other.depth + 1 != one.depth ||
      turns_wrongly(at, through, next(through)))
    return false;
  for (; one.carried != 0 && at != home_.at; at = next(at)) {
    if (loads_[cabling_.exit(at, sites_[at].port)] > rules_.tolerated_load) return false;
  }
  return true;
}

void Mender::displace(SwitchIndex at, std::uint8_t port) {
  Site& one = sites_[at];
  attach(at, port);
  one.displaced = true;
  one.weighed = one.carried != 0;
  if (loose_count_ == 0 || !has_loose_neighbour_) return;
  network_.for_each_link(at, [&](std::uint8_t, SwitchIndex neighbour) {
    if (sites_[neighbour].turn == turn_ && sites_[neighbour].loose)
      enqueue(neighbour, one.depth + 1);
  });
}

/// Lists the ports that join the attached sites soonest, and returns the depth that they give.
std::uint32_t Mender::gather_candidates(SwitchIndex at, bool only_down) {
  candidates_.clear();
  has_loose_neighbour_ = false;
  if (std::exchange(prefetched_, turn_) != turn_) {
    network_.for_each_link(at, [&](std::uint8_t, SwitchIndex neighbour) {
      if (const SwitchIndex after = next(neighbour); after != kNobody)
        entries_.prefetch(after, lid_);
    });
  }
  std::uint32_t shortest = kUnmeasured;

  network_.for_each_link(at, [&](std::uint8_t port, SwitchIndex neighbour) {
    const Site& other = site(neighbour);
    has_loose_neighbour_ |= other.loose;
    if (other.loose || cabling_.exit(at, port) == shunned_) return;
    if (only_down && !descends(at, neighbour)) return;
    const std::uint32_t links = depth_through(at, neighbour);
    if (links == kUnmeasured || links > shortest || links < sites_[at].least_depth) return;
    if (std::exchange(shortest, links) != links) candidates_.clear();
    candidates_.push_back({.port = port});
  });
  return shortest;
}

/// Stops at the first link that carries more than `limit`.
void Mender::weigh(SwitchIndex at, Candidate& candidate, std::int64_t limit) const {
  candidate.busiest = INT32_MIN;
  // Every site on the way has been opened, and its link is usable.
  for (std::uint8_t port = candidate.port; at != home_.at && candidate.busiest <= limit;
       port = sites_[at].port) {
    const Exit exit = cabling_.exit(at, port);
    candidate.busiest = std::max<std::int64_t>(candidate.busiest, loads_[exit]);
    candidate.total += loads_[exit];
    at = cabling_.peer[exit];
  }
}

void Mender::rank_candidates(SwitchIndex at) {
  const Site& one = sites_[at];
  const bool weighed = one.carried != 0 || (weigh_every_choice_ && home_.is_host());
  if (!weighed || rules_.variation != 0) {
    const std::size_t first =
        rules_.variation != 0 ? scattered(at, rules_.variation) >> 16 : lid_.value();
    std::swap(candidates_.front(), candidates_[first % candidates_.size()]);
    if (rules_.variation != 0) return;
  } else {
    std::int64_t best = INT64_MAX;
    for (Candidate& candidate : candidates_) {
      const bool may_drop_out = !rules_.turns && candidate.port != one.old_port;
      weigh(at, candidate, may_drop_out ? best : INT64_MAX);
      best = std::min(best, candidate.busiest);
    }
    const auto sorted_end = rules_.turns ? candidates_.end() : candidates_.begin() + 1;
    std::partial_sort(candidates_.begin(), sorted_end, candidates_.end());
  }
  const auto same =
      std::find_if(candidates_.begin(), candidates_.end(),
                   [&](const Candidate& other) { return other.port == one.old_port; });
  if (same != candidates_.end() && (same->busiest <= candidates_.front().busiest ||
                                    same->busiest + one.carried <= rules_.tolerated_load)) {
    std::rotate(candidates_.begin(), same, same + 1);
  }
}

const Mender::Candidate* Mender::first_admitted(SwitchIndex at) {
  const bool guarded = rules_.guarded == Guarded::kAll || senders(at) > 0;
  if (!rules_.turns || !guarded || lawless_) return candidates_.data();
  const std::size_t lane = lane_of(routes_, at, lid_);
  // Each new turn narrows the choice for the routes still to come, and lanes leave little room.
  const bool spare_turns = routes_.lanes || rules_.thrifty;
  for (std::size_t place = 0; spare_turns && place < candidates_.size(); ++place) {
    trace(at, candidates_[place].port);
    if (rules_.turns->has(lane, path_)) return &candidates_[place];
  }
  for (std::size_t place = 0; new_turns_left_ > 0 && place < candidates_.size(); ++place) {
    trace(at, candidates_[place].port);
    if (!rules_.turns->try_add(network_, lane, path_)) continue;
    --new_turns_left_;
    return &candidates_[place];
  }
  return nullptr;
}

void Mender::trace(SwitchIndex at, std::uint8_t port) {
  path_.clear();
  for (; at != home_.at; port = sites_[at].port) {
    path_.push_back(cabling_.exit(at, port));
    at = cabling_.peer[path_.back()];
  }
}

/// Its traffic must have been taken off its old path.
void Mender::attach(SwitchIndex at, std::uint8_t port) {
  Site& one = sites_[at];
  one.port = port;
  const SwitchIndex through = network_.next(at, port);
  one.depth = depth(through) + 1;
  one.crooked = sites_[through].crooked || turns_wrongly(at, through, next(through));
  one.loose = false;
  --loose_count_;
  add_traffic(at, one.carried);
}

}  // namespace weft::repair
