#include "routing/repair/break_patcher.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "routing/balance/scattered.hpp"

namespace weft::repair {

void BreakPatcher::mend(SwitchIndex at) {
  const std::uint32_t links = tree_.entrances().is_trusted() ? old_depth(at) : kUnmeasured;
  Senders senders;
  if (links != kUnmeasured) {
    if (tree_.home().weighs) add_senders_behind(at, tree_.opened(at).port, senders);
    if (take_a_like_way(at, links, senders.count)) return;
  }
  if (tree_.order() && !tree_.home().weighs && patch_near_the_break(at)) return;
  if (links == kUnmeasured) return tree_.loosen(at);
  // Routes that carry no load need not be the shortest.
  const bool is_idle = senders.count == 0 && !senders.has_leaf && rules_.guarantees.every_lid;
  tree_.loosen(at, is_idle ? LidTree::Feeders::kFromAbove : LidTree::Feeders::kAll, links);
}

/// The commonest repair by far: a lost link gives way to a path that is no longer. Each path that
/// is looked at costs a cache miss a switch, so this looks at as few as it can.
bool BreakPatcher::take_a_like_way(SwitchIndex at, std::uint32_t links, std::int32_t carried) {
  Site& one = tree_.opened(at);
  tree_.add_traffic(at, -carried);
  const auto way = carried == 0 ? any_way(at, links) : quietest_way(at, links, carried);
  // What is too much for any one way may yet be spread by the switches that send it.
  if (!way || (carried > tree_.senders(at) && way->busiest > rules_.tolerated_strain)) {
    tree_.add_traffic(at, carried);
    return false;
  }
  one.carried = carried;
  one.displaced = true;
  one.weighed = carried != 0;
  tree_.patch(at, way->port);
  return true;
}

/// Across lost links too.
std::uint32_t BreakPatcher::old_depth(SwitchIndex at) {
  for (std::uint32_t links = 0; at != kNobody && links < kLongestOldPath; ++links) {
    if (at == tree_.home().at) return links;
    at = tree_.cabling().beyond(at, tree_.site(at).port);
  }
  return kUnmeasured;
}

/// Across lost links too, as the loads are. `at` must not lie on a circle.
void BreakPatcher::add_senders_behind(SwitchIndex at, std::uint8_t port, Senders& senders) {
  if (tree_.network().present[at] != 0) {
    senders.count += tree_.senders(at);
    senders.has_leaf = senders.has_leaf || (senders.count == 0 && tree_.is_last(at));
  }
  tree_.entrances().for_each(at, port, [&](Exit exit) {
    if (tree_.is_fed_through(exit))
      add_senders_behind(tree_.cabling().peer[exit], tree_.cabling().peer_port[exit], senders);
  });
}

bool BreakPatcher::leads_home(SwitchIndex at, std::uint8_t port, std::uint32_t most_links) {
  const SwitchIndex neighbour = tree_.network().next(at, port);
  // Routes may come down to an entry that went down, so it must go on doing so.
  return neighbour != kNobody &&
         (tree_.descends(at, neighbour) || tree_.entrances().climbs(at, tree_.opened(at).port)) &&
         !tree_.site(neighbour).loose && tree_.depth_through(at, neighbour) <= most_links;
}

std::optional<ExitChooser::Candidate> BreakPatcher::any_way(SwitchIndex at,
                                                            std::uint32_t most_links) {
  const std::span<const std::uint8_t> ports =
      tree_.entrances().ports_going(at, tree_.entrances().climbs(at, tree_.opened(at).port));
  // LIDs that shared a link are evenly spaced, so their remainders would not spread them.
  const std::size_t first = scattered(tree_.lid().value(), 0) >> 16;
  for (std::size_t tried = 0; tried < ports.size(); ++tried) {
    const std::uint8_t port = ports[(first + tried) % ports.size()];
    if (leads_home(at, port, most_links)) return Candidate{.port = port};
  }
  return std::nullopt;
}

/// No path is quieter than its first link, so those are tried in rising order of strain.
std::optional<ExitChooser::Candidate> BreakPatcher::quietest_way(SwitchIndex at,
                                                                 std::uint32_t most_links,
                                                                 std::int32_t pairs) {
  const Exit first = tree_.cabling().first_exit[at];
  std::array<std::int64_t, 256> untried;
  auto end = untried.begin();
  tree_.network().for_each_link(at, [&](std::uint8_t port, SwitchIndex) {
    *end++ = static_cast<std::int64_t>(16 * tree_.strain(first + port, pairs)) * 256 + port;
  });
  std::optional<Candidate> best;
  while (end != untried.begin()) {
    const auto quietest = std::min_element(untried.begin(), end);
    Candidate way{.port = static_cast<std::uint8_t>(*quietest)};
    *quietest = *--end;
    if (best && tree_.strain(first + way.port, pairs) >= best->busiest) break;
    if (!leads_home(at, way.port, most_links)) continue;
    chooser_.weigh(at, way, pairs, std::numeric_limits<float>::max());
    if (!best || way < *best) best = way;
  }
  return best;
}

bool BreakPatcher::patch_near_the_break(SwitchIndex at) {
  bool patched = patch_in_place(at);
  // At the order's root every neighbour leads back, and nearly the whole fabric lies behind.
  tree_.network().for_each_link(at, [&](std::uint8_t, SwitchIndex neighbour) {
    patched = patched || (tree_.next(neighbour) == at && !tree_.site(neighbour).loose &&
                          patch_in_place(neighbour) && patch_in_place(at));
  });
  return patched;
}

bool BreakPatcher::patch_in_place(SwitchIndex at) {
  bool entered_from_above = false;
  tree_.network().for_each_link(at, [&](std::uint8_t, SwitchIndex neighbour) {
    entered_from_above |=
        (*tree_.order())[neighbour] < (*tree_.order())[at] && tree_.next(neighbour) == at;
  });
  if (chooser_.gather_candidates(at, entered_from_above) == kUnmeasured) return false;
  tree_.patch(at, *chooser_.choose(at));
  return true;
}

}  // namespace weft::repair
