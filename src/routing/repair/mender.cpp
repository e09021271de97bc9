#include "routing/repair/mender.hpp"

#include <algorithm>
#include <utility>

namespace weft::repair {

Mender::Mender(const Network& network, Routes& routes, Loads& loads, const MendingRules& rules)
    : network_{network},
      cabling_{*network.cabling},
      routes_{routes},
      loads_{loads},
      rules_{rules},
      order_{routes.order.get()},
      sites_(network.size()),
      entries_{routes.lfts},
      entrances_{cabling_, rules.only_links_lost ? order_ : nullptr} {}

bool Mender::mend(std::span<const Suspect> suspects) {
  ++turn_;
  lid_ = suspects.front().lid;
  home_ = network_.homes[lid_.value()];
  loosened_.clear();
  weigh_every_choice_ = lawless_ = false;

  Site& home = site(home_.at);
  home.depth = 0;
  if (std::exchange(home.port, home_.port) != home_.port) loosened_.push_back(home_.at);
  for (const Suspect& suspect : suspects) {
    if (suspect.at == kNobody) inspect_all(suspect.reconsider);
  }
  for (const Suspect& suspect : suspects) {
    if (suspect.at != kNobody) inspect(suspect.at, suspect.reconsider);
  }
  if (loosened_.empty()) return true;

  if (loose_count_ > 0) weigh_loose_sites();
  for (std::size_t place = 0; rules_.baseline && place < loosened_.size(); ++place) {
    if (baseline_is_whole(loosened_[place])) restore(loosened_[place]);
  }
  bool whole = true;
  const auto reattach_all = [&] {
    // Each round turns an entry downwards. Past the bound, the holes left call for a full pass.
    for (std::size_t round = 0; !reattach() && round < sites_.size() && open_a_way_down();) ++round;
    if (rules_.may_move_neighbours) redraw_neighbours();
    if (loose_count_ > 0) whole &= give_up_on_rules();
  };
  reattach_all();
  if (home_.is_host() && !rules_.turns && loosen_overloaded_spares()) reattach_all();
  commit();
  return whole && !overloaded_;
}

/// For a site that is not loose. Its path may still end nowhere, if it always did.
std::uint32_t Mender::depth(SwitchIndex at) {
  trail_.clear();
  for (; at != kNobody && site(at).depth == kUnmeasured && trail_.size() < sites_.size();
       at = next(at)) {
    trail_.push_back(at);
  }
  if (at == kNobody || sites_[at].depth == kUnmeasured) return kUnmeasured;
  std::uint32_t links = sites_[at].depth;
  for (; !trail_.empty(); at = trail_.back(), trail_.pop_back()) {
    Site& one = sites_[trail_.back()];
    one.depth = ++links;
    one.crooked = sites_[at].crooked || turns_wrongly(trail_.back(), at, next(at));
  }
  return links;
}

void Mender::inspect(SwitchIndex at, bool reconsider, bool mind_the_turn) {
  if (at == home_.at || site(at).loose) return;
  const std::uint8_t port = sites_[at].port;
  if (rules_.baseline && baseline_is_whole(at)) {
    if (port != rules_.baseline->lfts[at].port(lid_).value()) loosen(at);
    return;
  }
  const SwitchIndex through = next(at);
  if (through == kNobody && take_a_like_way(at)) return;
  if (through == kNobody && order_ && !home_.is_host() && patch_near_the_break(at)) return;
  if (reconsider || through == kNobody ||
      (mind_the_turn && turns_wrongly(at, through, next(through)))) {
    loosen(at);
  }
}

void Mender::inspect_all(bool reconsider) {
  weigh_every_choice_ = true;
  for (SwitchIndex at = 0; at < network_.size(); ++at) {
    if (network_.present[at] != 0) inspect(at, reconsider, !rules_.switch_traffic_may_leave_order);
  }
  for (SwitchIndex at = 0; at < network_.size(); ++at) {
    if (network_.present[at] == 0 || site(at).loose) continue;
    if (depth(at) == kUnmeasured || (sites_[at].crooked && senders(at) > 0)) loosen(at);
  }
}

/// Along with every site whose path runs through it.
void Mender::loosen(SwitchIndex at) {
  trail_.clear();
  const auto mark = [&](SwitchIndex which) {
    Site& one = sites_[which];
    one.loose = true;
    one.depth = kUnmeasured;
    ++loose_count_;
    trail_.push_back(which);
    if (!std::exchange(one.listed, true)) loosened_.push_back(which);
  };
  for (mark(at); !trail_.empty();) {
    const SwitchIndex broken = trail_.back();
    trail_.pop_back();
    entrances_.for_each(broken, sites_[broken].port, [&](Exit exit) {
      const SwitchIndex from = cabling_.peer[exit];
      if (is_fed_through(exit) && network_.usable[exit] != 0 && !site(from).loose) mark(from);
    });
  }
}

// A loose site takes the traffic behind it along when it moves. Whoever leaves it later takes its
// own share away again, so the loads always match the entries.
void Mender::weigh_loose_sites() {
  for (const SwitchIndex at : loosened_) sites_[at].carried = 0;
  for (const SwitchIndex from : loosened_) {
    const std::int32_t pairs = senders(from);
    if (pairs == 0 || !sites_[from].loose) continue;
    SwitchIndex at = from;
    for (std::size_t hop = 0; at != kNobody && hop < kLongestOldPath; ++hop) {
      site(at).carried += pairs;
      at = at == home_.at ? kNobody : cabling_.beyond(at, sites_[at].port);
    }
  }
}

/// Along the present entries, and across lost links too.
void Mender::add_traffic(SwitchIndex from, std::int32_t pairs) {
  for (std::size_t hop = 0; pairs != 0 && from != home_.at && hop < kLongestOldPath; ++hop) {
    const std::uint8_t port = sites_[from].port;
    const SwitchIndex to = cabling_.beyond(from, port);
    if (to == kNobody) return;
    overloaded_ |= (loads_[cabling_.exit(from, port)] += pairs) > rules_.greatest_load;
    site(to).carried += pairs;
    from = to;
  }
}

bool Mender::baseline_is_whole(SwitchIndex at) {
  if (at == home_.at) return true;
  if (site(at).baseline_whole == Answer::kUnknown) {
    sites_[at].baseline_whole = Answer::kNo;
    const auto onward = [&](SwitchIndex from) {
      if (from == home_.at) return kNobody;
      return network_.next(from, rules_.baseline->lfts[from].port(lid_).value());
    };
    const SwitchIndex through = onward(at);
    if (through != kNobody && baseline_is_whole(through) &&
        (rules_.baseline->order == routes_.order || !turns_wrongly(at, through, onward(through)))) {
      sites_[at].baseline_whole = Answer::kYes;
    }
  }
  return sites_[at].baseline_whole == Answer::kYes;
}

void Mender::restore(SwitchIndex at) {
  if (!site(at).loose) return;
  const std::uint8_t port = rules_.baseline->lfts[at].port(lid_).value();
  restore(network_.next(at, port));
  add_traffic(at, -sites_[at].carried);
  attach(at, port);
}

// An entry that no host used was not balanced by the engine, and can change without moving a path.
bool Mender::loosen_overloaded_spares() {
  for (std::size_t place = 0; place < loosened_.size(); ++place) {
    const SwitchIndex from = loosened_[place];
    if (senders(from) == 0 || !sites_[from].displaced || sites_[from].loose) continue;
    for (SwitchIndex at = next(from); at != kNobody && at != home_.at; at = next(at)) {
      if (sites_[at].weighed || loads_[cabling_.exit(at, sites_[at].port)] <= rules_.tolerated_load)
        continue;
      sites_[at].weighed = true;
      if (!sites_[at].loose && !carries_intact_paths(at)) loosen(at);
    }
  }
  if (loose_count_ > 0) weigh_loose_sites();
  return loose_count_ > 0;
}

bool Mender::carries_intact_paths(SwitchIndex at) {
  bool found = senders(at) > 0 && !site(at).displaced;
  entrances_.for_each(at, site(at).port, [&](Exit exit) {
    found = found || (network_.usable[exit] != 0 && is_fed_through(exit) &&
                      carries_intact_paths(cabling_.peer[exit]));
  });
  return found;
}

// A site with no way up needs a path that only goes down, and entries that go up may be in its way.
// Turning an entry downwards is always allowed, so this converts the cheapest chain of them.
bool Mender::open_a_way_down() {
  const auto needs_it = [&](SwitchIndex at) {
    return sites_[at].loose &&
           (senders(at) > 0 || (rules_.every_lid && !rules_.switch_traffic_may_leave_order));
  };
  if (!order_ || std::none_of(loosened_.begin(), loosened_.end(), needs_it)) return false;
  const TurnOrder& order = *order_;
  std::vector<std::uint32_t> costs(sites_.size(), kUnmeasured);
  std::vector<std::pair<SwitchIndex, std::uint8_t>> came_from(sites_.size(), {kNobody, 0});
  for (const SwitchIndex at : loosened_) {
    if (sites_[at].loose) queue_.emplace(costs[at] = 0, at);
  }
  SwitchIndex end = kNobody;
  while (!queue_.empty() && end == kNobody) {
    const std::uint32_t cost = queue_.top().first;
    const SwitchIndex at = queue_.top().second;
    queue_.pop();
    if (cost != costs[at]) continue;
    if (at == home_.at || (!site(at).loose && depth(at) != kUnmeasured && !sites_[at].crooked &&
                           order[next(at)] > order[at])) {
      end = at;
      break;
    }
    const std::uint32_t onward = cost + (sites_[at].listed ? 1 : senders(at) > 0 ? 64 : 8);
    network_.for_each_link(at, [&](std::uint8_t port, SwitchIndex below) {
      if (order[below] < order[at] || onward >= costs[below]) return;
      came_from[below] = {at, port};
      queue_.emplace(costs[below] = onward, below);
    });
  }
  queue_ = {};
  if (end == kNobody) return false;

  for (SwitchIndex at = came_from[end].first; at != kNobody; at = came_from[at].first) {
    if (!sites_[at].loose) loosen(at);
  }
  weigh_loose_sites();
  for (; came_from[end].first != kNobody; end = came_from[end].first) {
    const auto [at, port] = came_from[end];
    add_traffic(at, -sites_[at].carried);
    attach(at, port);
  }
  return true;
}

void Mender::redraw_neighbours() {
  constexpr int kRounds = 24;
  std::vector<SwitchIndex> around;
  for (int round = 0; round < kRounds && loose_count_ > 0; ++round) {
    around.clear();
    for (const SwitchIndex at : loosened_) {
      if (!sites_[at].loose) continue;
      network_.for_each_link(at, [&](std::uint8_t, SwitchIndex neighbour) {
        if (!site(neighbour).loose && neighbour != home_.at) around.push_back(neighbour);
      });
    }
    if (around.empty()) return;
    SwitchIndex chosen = around[(scattered(0, ++rules_.variation) >> 16) % around.size()];
    // The turn that is in the way may be further along.
    if (round % 3 == 2 && next(chosen) != kNobody && next(chosen) != home_.at)
      chosen = next(chosen);
    loosen(chosen);
    weigh_loose_sites();
    shunned_ = cabling_.exit(chosen, sites_[chosen].port);
    reattach();
    shunned_ = kNobody;
    if (loose_count_ > 0) reattach();
  }
}

/// False if it leaves a hole that the tables may not have.
bool Mender::give_up_on_rules() {
  const bool hosts_stranded = std::any_of(loosened_.begin(), loosened_.end(), [&](SwitchIndex at) {
    return sites_[at].loose && senders(at) > 0;
  });
  lawless_ = order_ ? rules_.switch_traffic_may_leave_order && !hosts_stranded
                    : rules_.may_risk_credit_loops;
  if (lawless_ && reattach()) return true;

  for (const SwitchIndex at : loosened_) {
    if (!std::exchange(sites_[at].loose, false)) continue;
    add_traffic(at, -sites_[at].carried);
    sites_[at].port = kNoPort.value();
  }
  loose_count_ = 0;
  return !hosts_stranded && !rules_.every_lid;
}

void Mender::commit() {
  for (const SwitchIndex at : loosened_) {
    if (sites_[at].port == sites_[at].old_port) continue;
    routes_.lfts[at].set_port(lid_, PortNum{sites_[at].port});
    entries_.forget(at);
  }
}

}  // namespace weft::repair
