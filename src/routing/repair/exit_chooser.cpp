#include "routing/repair/exit_chooser.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "routing/balance/scattered.hpp"

namespace weft::repair {

std::uint32_t ExitChooser::gather_candidates(SwitchIndex at, bool only_down) {
  candidates_.clear();
  has_loose_neighbour_ = false;
  std::uint32_t shortest = kUnmeasured;

  tree_.network().for_each_link(at, [&](std::uint8_t port, SwitchIndex neighbour) {
    const bool is_loose = tree_.is_loose(neighbour);
    has_loose_neighbour_ |= is_loose;
    if (is_loose || tree_.cabling().exit(at, port) == shunned) return;
    if (only_down && !tree_.descends(at, neighbour)) return;
    const std::uint32_t links = tree_.depth_through(at, neighbour);
    if (links == kUnmeasured || links > shortest || links < tree_.opened(at).least_depth) return;
    if (std::exchange(shortest, links) != links) candidates_.clear();
    candidates_.push_back({.port = port});
  });
  return shortest;
}

std::optional<std::uint8_t> ExitChooser::choose(SwitchIndex at) {
  rank_candidates(at);
  const Candidate* chosen = first_admitted(at);
  return chosen != nullptr ? std::optional{chosen->port} : std::nullopt;
}

std::optional<std::uint8_t> ExitChooser::choose_among_few(SwitchIndex at, std::uint32_t depth) {
  constexpr std::size_t kFew = 3;
  const LidTree::Site& one = tree_.opened(at);
  const std::span<const std::uint8_t> ports =
      tree_.entrances().ports_going(at, tree_.entrances().climbs(at, one.port));
  std::optional<Candidate> best;
  for (std::size_t tried = 0, weighed = 0; tried < ports.size() && weighed < kFew; ++tried) {
    Candidate way{.port = ports[ports_tried_++ % ports.size()]};
    const SwitchIndex neighbour = tree_.network().next(at, way.port);
    if (neighbour == kNobody || tree_.is_loose(neighbour) ||
        tree_.depth_through(at, neighbour) != depth)
      continue;
    ++weighed;
    weigh(at, way, one.carried, best ? best->busiest : rules_.tolerated_strain);
    if (way.busiest <= rules_.tolerated_strain && (!best || way < *best)) best = way;
  }
  return best ? std::optional{best->port} : std::nullopt;
}

void ExitChooser::weigh(SwitchIndex at, Candidate& candidate, std::int32_t pairs,
                        float limit) const {
  // Routes to one host do not slow each other, so those to a new one gather on a trunk if it has
  // room, as in a full pass.
  const bool gathers = tree_.weighs_every_choice && tree_.order() != nullptr;
  candidate.busiest = gathers ? rules_.tolerated_strain : std::numeric_limits<float>::lowest();
  std::int32_t own = 0;
  // Every site on the way has been opened, and its link is usable.
  for (std::uint8_t port = candidate.port; at != tree_.home().at && candidate.busiest <= limit;) {
    const Exit exit = tree_.cabling().exit(at, port);
    candidate.busiest = std::max(candidate.busiest, tree_.strain(exit, pairs));
    candidate.total += tree_.strain(exit, -2 * own);
    at = tree_.cabling().peer[exit];
    port = tree_.opened(at).port;
    if (gathers) own = tree_.opened(at).carried;
  }
}

void ExitChooser::rank_candidates(SwitchIndex at) {
  const LidTree::Site& one = tree_.opened(at);
  const bool weighed = one.carried != 0 || (tree_.weighs_every_choice && tree_.home().weighs);
  if (!weighed || rules_.seed != 0) {
    const std::size_t first =
        rules_.seed != 0 ? scattered(at, rules_.seed) >> 16 : tree_.lid().value();
    std::swap(candidates_.front(), candidates_[first % candidates_.size()]);
    if (rules_.seed != 0) return;
  } else {
    constexpr float kNoLimit = std::numeric_limits<float>::max();
    float best = kNoLimit;
    for (Candidate& candidate : candidates_) {
      const bool may_drop_out = !rules_.turns && candidate.port != one.old_port;
      weigh(at, candidate, one.carried, may_drop_out ? best : kNoLimit);
      best = std::min(best, candidate.busiest);
    }
    const auto sorted_end = rules_.turns ? candidates_.end() : candidates_.begin() + 1;
    std::partial_sort(candidates_.begin(), sorted_end, candidates_.end());
  }
  const auto same =
      std::find_if(candidates_.begin(), candidates_.end(),
                   [&](const Candidate& other) { return other.port == one.old_port; });
  if (same != candidates_.end() &&
      (same->busiest <= candidates_.front().busiest || same->busiest <= rules_.tolerated_strain)) {
    std::rotate(candidates_.begin(), same, same + 1);
  }
}

const ExitChooser::Candidate* ExitChooser::first_admitted(SwitchIndex at) {
  const bool guarded = rules_.guarded == LoopFree::kAll || tree_.serves_hosts(at);
  if (!rules_.turns || !guarded || tree_.may_break_rule) return candidates_.data();
  const unsigned lanes = lanes_in_use(tree_.routes(), at, tree_.lid());
  const auto on_every_lane = [&](const Candidate& candidate, auto&& holds) {
    trace(at, candidate.port);
    bool all = true;
    for_each_set_bit(lanes, [&](std::size_t lane) { all = all && holds(lane); });
    return all;
  };
  const auto has_turns = [&](std::size_t lane) { return rules_.turns->has(lane, path_); };
  const auto adds_turns = [&](std::size_t lane) {
    return rules_.turns->try_add(tree_.network(), lane, path_);
  };
  // Each new turn narrows the choice for the routes still to come, and lanes leave little room.
  if (tree_.routes().lanes || rules_.strategy.guard == Strategy::Guard::kFewestNewTurns) {
    for (const Candidate& candidate : candidates_) {
      if (on_every_lane(candidate, has_turns)) return &candidate;
    }
  }
  for (const Candidate& candidate : candidates_) {
    if (new_turns_left == 0 || !on_every_lane(candidate, adds_turns)) continue;
    --new_turns_left;
    return &candidate;
  }
  return nullptr;
}

void ExitChooser::trace(SwitchIndex at, std::uint8_t port) {
  path_.clear();
  for (; at != tree_.home().at; port = tree_.opened(at).port) {
    path_.push_back(tree_.cabling().exit(at, port));
    at = tree_.cabling().peer[path_.back()];
  }
}

}  // namespace weft::repair
