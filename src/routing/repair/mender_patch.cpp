// How a Mender changes an entry at the break, and leaves those that lead to it alone.

#include <algorithm>
#include <utility>

#include "routing/repair/mender.hpp"

namespace weft::repair {

/// The commonest repair by far: a lost link gives way to a path that is no longer. Each path that
/// is looked at costs a cache miss a switch, so this looks at as few as it can.
bool Mender::take_a_like_way(SwitchIndex at) {
  Site& one = sites_[at];
  if (!order_ || !rules_.only_links_lost) return false;
  const std::uint32_t links = old_depth(at);
  if (links == kUnmeasured) return false;
  const std::int32_t carried = home_.is_host() ? senders_behind(at, one.port) : 0;
  add_traffic(at, -carried);
  const auto way = carried == 0 ? any_way(at, links) : quietest_way(at, links);
  // What is too much for any one way may yet be spread by the switches that send it.
  if (!way || (carried > senders(at) && way->busiest + carried > rules_.tolerated_load)) {
    add_traffic(at, carried);
    return false;
  }
  one.carried = carried;
  one.displaced = true;
  one.weighed = carried != 0;
  patch(at, way->port);
  return true;
}

/// Across lost links too.
std::uint32_t Mender::old_depth(SwitchIndex at) {
  for (std::uint32_t links = 0; at != kNobody && links < kLongestOldPath; ++links) {
    if (at == home_.at) return links;
    at = cabling_.beyond(at, site(at).port);
  }
  return kUnmeasured;
}

/// Across lost links too, as the loads are. `at` must not lie on a circle.
std::int32_t Mender::senders_behind(SwitchIndex at, std::uint8_t port) {
  std::int32_t sum = network_.present[at] != 0 ? senders(at) : 0;
  entrances_.for_each(at, port, [&](Exit exit) {
    if (is_fed_through(exit)) sum += senders_behind(cabling_.peer[exit], cabling_.peer_port[exit]);
  });
  return sum;
}

bool Mender::leads_home(SwitchIndex at, std::uint8_t port, std::uint32_t most_links) {
  const SwitchIndex neighbour = network_.next(at, port);
  // Routes may come down to an entry that went down, so it must go on doing so.
  return neighbour != kNobody &&
         (descends(at, neighbour) || entrances_.climbs(at, sites_[at].port)) &&
         !site(neighbour).loose && depth_through(at, neighbour) <= most_links;
}

std::optional<Mender::Candidate> Mender::any_way(SwitchIndex at, std::uint32_t most_links) {
  const std::span<const std::uint8_t> ports =
      entrances_.ports_going(at, entrances_.climbs(at, sites_[at].port));
  // LIDs that shared a link are evenly spaced, so their remainders would not spread them.
  const std::size_t first = scattered(lid_.value(), 0) >> 16;
  for (std::size_t tried = 0; tried < ports.size(); ++tried) {
    const std::uint8_t port = ports[(first + tried) % ports.size()];
    if (leads_home(at, port, most_links)) return Candidate{.port = port};
  }
  return std::nullopt;
}

/// No path is quieter than its first link, so those are tried in rising order of load.
std::optional<Mender::Candidate> Mender::quietest_way(SwitchIndex at, std::uint32_t most_links) {
  const Exit first = cabling_.first_exit[at];
  std::array<std::int64_t, 256> untried;
  auto end = untried.begin();
  network_.for_each_link(at, [&](std::uint8_t port, SwitchIndex) {
    *end++ = std::int64_t{loads_[first + port]} * 256 + port;
  });
  std::optional<Candidate> best;
  while (end != untried.begin()) {
    const auto quietest = std::min_element(untried.begin(), end);
    Candidate way{.port = static_cast<std::uint8_t>(*quietest)};
    *quietest = *--end;
    if (best && loads_[first + way.port] >= best->busiest) break;
    if (!leads_home(at, way.port, most_links)) continue;
    weigh(at, way, INT64_MAX);
    if (!best || way < *best) best = way;
  }
  return best;
}

/// Routes to switches need not be the shortest, so those that lead to a broken entry may stay.
bool Mender::patch_near_the_break(SwitchIndex at) {
  bool patched = patch_in_place(at);
  // At the order's root every neighbour leads back, and nearly the whole fabric lies behind.
  network_.for_each_link(at, [&](std::uint8_t, SwitchIndex neighbour) {
    patched = patched || (next(neighbour) == at && !site(neighbour).loose &&
                          patch_in_place(neighbour) && patch_in_place(at));
  });
  return patched;
}

bool Mender::patch_in_place(SwitchIndex at) {
  bool entered_from_above = false;
  network_.for_each_link(at, [&](std::uint8_t, SwitchIndex neighbour) {
    entered_from_above |= (*order_)[neighbour] < (*order_)[at] && next(neighbour) == at;
  });
  if (gather_candidates(at, entered_from_above) == kUnmeasured) return false;
  rank_candidates(at);
  patch(at, candidates_.front().port);
  return true;
}

void Mender::patch(SwitchIndex at, std::uint8_t port) {
  if (!std::exchange(sites_[at].listed, true)) loosened_.push_back(at);
  ++loose_count_;
  attach(at, port);
}

}  // namespace weft::repair
