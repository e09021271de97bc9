#include "routing/repair/route_repairer.hpp"

#include <algorithm>
#include <queue>

#include "routing/balance/scattered.hpp"

namespace weft::repair {

RouteRepairer::RouteRepairer(const Network& network, const Routes& routes, LinkLoads& loads,
                             const RepairRules& rules)
    : rules_{rules}, tree_{network, routes, loads, rules.obeyed_order} {}

bool RouteRepairer::repair(std::span<const Suspect> suspects, std::vector<ChangedEntry>& changes) {
  tree_.aim_at(suspects.front().lid);
  tree_.entrances().distrust(std::ranges::any_of(suspects, &Suspect::turns_wrongly));
  for (const Suspect& suspect : suspects) {
    if (suspect.at == kNobody) inspect_all(suspect.reconsider);
  }
  for (const Suspect& suspect : suspects) {
    if (suspect.at != kNobody) inspect(suspect.at, suspect.reconsider);
  }
  const std::vector<SwitchIndex>& touched = tree_.touched();
  if (touched.empty()) return true;

  if (tree_.loose_count() > 0) tree_.weigh_loose_sites();
  for (std::size_t place = 0; rules_.baseline && place < touched.size(); ++place) {
    if (baseline_is_whole(touched[place])) restore(touched[place]);
  }
  bool whole = reattach_all();
  if (tree_.home().weighs && !rules_.turns && loosen_overloaded_spares()) whole &= reattach_all();
  tree_.list_changes(changes);
  return whole;
}

bool RouteRepairer::reattach_all() {
  // Each round turns an entry downwards. Past the bound, the holes left call for a full pass.
  for (std::size_t round = 0;
       !reattacher_.reattach() && round < tree_.network().size() && open_a_way_down();) {
    ++round;
  }
  if (rules_.strategy.last_resort == Strategy::LastResort::kMoveNeighbours) redraw_neighbours();
  return tree_.loose_count() == 0 || give_up_on_rules();
}

void RouteRepairer::inspect(SwitchIndex at, bool reconsider, bool mind_the_turn) {
  if (at == tree_.home().at || tree_.site(at).loose) return;
  const std::uint8_t port = tree_.opened(at).port;
  if (rules_.baseline && baseline_is_whole(at)) {
    if (port != rules_.baseline->lfts[at].port(tree_.lid()).value()) tree_.loosen(at);
    return;
  }
  const SwitchIndex through = tree_.next(at);
  if (through == kNobody) return patcher_.mend(at);
  if (reconsider || (mind_the_turn && tree_.turns_wrongly(at, through, tree_.next(through)))) {
    tree_.loosen(at);
  }
}

void RouteRepairer::inspect_all(bool reconsider) {
  // Entries that are only reconsidered may stay unused, and would all pick the same quiet link.
  tree_.weighs_every_choice |= !reconsider;
  for (SwitchIndex at = 0; at < tree_.network().size(); ++at) {
    if (tree_.network().present[at] != 0)
      inspect(at, reconsider, !rules_.guarantees.switch_traffic_may_leave_order);
  }
  for (SwitchIndex at = 0; at < tree_.network().size(); ++at) {
    if (tree_.network().present[at] == 0 || tree_.site(at).loose) continue;
    if (tree_.depth(at) == kUnmeasured || (tree_.opened(at).off_order && tree_.serves_hosts(at)))
      tree_.loosen(at);
  }
}

bool RouteRepairer::baseline_is_whole(SwitchIndex at) {
  if (at == tree_.home().at) return true;
  if (tree_.site(at).baseline_whole == LidTree::Answer::kUnknown) {
    tree_.opened(at).baseline_whole = LidTree::Answer::kNo;
    const auto onward = [&](SwitchIndex from) {
      if (from == tree_.home().at) return kNobody;
      return tree_.network().next(from, rules_.baseline->lfts[from].port(tree_.lid()).value());
    };
    const SwitchIndex through = onward(at);
    if (through != kNobody && baseline_is_whole(through) &&
        (rules_.baseline->order == tree_.routes().order ||
         !tree_.turns_wrongly(at, through, onward(through)))) {
      tree_.opened(at).baseline_whole = LidTree::Answer::kYes;
    }
  }
  return tree_.opened(at).baseline_whole == LidTree::Answer::kYes;
}

void RouteRepairer::restore(SwitchIndex at) {
  if (!tree_.site(at).loose) return;
  const std::uint8_t port = rules_.baseline->lfts[at].port(tree_.lid()).value();
  restore(tree_.network().next(at, port));
  tree_.add_traffic(at, -tree_.opened(at).carried);
  tree_.attach(at, port);
}

// An entry that no host used was not balanced by the engine, and can change without moving a path.
bool RouteRepairer::loosen_overloaded_spares() {
  for (std::size_t place = 0; place < tree_.touched().size(); ++place) {
    const SwitchIndex from = tree_.touched()[place];
    if (tree_.senders(from) == 0 || !tree_.opened(from).displaced || tree_.opened(from).loose)
      continue;
    for (SwitchIndex at = tree_.next(from); at != kNobody && at != tree_.home().at;
         at = tree_.next(at)) {
      if (tree_.opened(at).weighed ||
          tree_.strain(tree_.cabling().exit(at, tree_.opened(at).port)) <= rules_.tolerated_strain)
        continue;
      tree_.opened(at).weighed = true;
      if (!tree_.opened(at).loose && !carries_intact_paths(at)) tree_.loosen(at);
    }
  }
  if (tree_.loose_count() > 0) tree_.weigh_loose_sites();
  return tree_.loose_count() > 0;
}

bool RouteRepairer::carries_intact_paths(SwitchIndex at) {
  bool found = tree_.senders(at) > 0 && !tree_.site(at).displaced;
  tree_.entrances().for_each(at, tree_.site(at).port, [&](Exit exit) {
    found = found || (tree_.network().usable[exit] != 0 && tree_.is_fed_through(exit) &&
                      carries_intact_paths(tree_.cabling().peer[exit]));
  });
  return found;
}

// A site with no way up needs a path that only goes down, and entries that go up may be in its way.
// Turning an entry downwards is always allowed, so this converts the cheapest chain of them.
bool RouteRepairer::open_a_way_down() {
  const auto needs_it = [&](SwitchIndex at) {
    return tree_.opened(at).loose &&
           (tree_.serves_hosts(at) ||
            (rules_.guarantees.every_lid && !rules_.guarantees.switch_traffic_may_leave_order));
  };
  if (!tree_.order() || std::none_of(tree_.touched().begin(), tree_.touched().end(), needs_it))
    return false;
  const TurnOrder& order = *tree_.order();
  using Queued = std::pair<std::uint32_t, SwitchIndex>;
  std::priority_queue<Queued, std::vector<Queued>, std::greater<>> queue;
  std::vector<std::uint32_t> costs(tree_.network().size(), kUnmeasured);
  std::vector<std::pair<SwitchIndex, std::uint8_t>> came_from(tree_.network().size(), {kNobody, 0});
  for (const SwitchIndex at : tree_.touched()) {
    if (tree_.opened(at).loose) queue.emplace(costs[at] = 0, at);
  }
  SwitchIndex end = kNobody;
  while (!queue.empty() && end == kNobody) {
    const std::uint32_t cost = queue.top().first;
    const SwitchIndex at = queue.top().second;
    queue.pop();
    if (cost != costs[at]) continue;
    if (at == tree_.home().at ||
        (!tree_.site(at).loose && tree_.depth(at) != kUnmeasured && !tree_.opened(at).off_order &&
         order[tree_.next(at)] > order[at])) {
      end = at;
      break;
    }
    const std::uint32_t onward = cost + (tree_.opened(at).listed ? 1
                                         : tree_.senders(at) > 0 ? 64
                                                                 : 8);
    tree_.network().for_each_link(at, [&](std::uint8_t port, SwitchIndex below) {
      if (order[below] < order[at] || onward >= costs[below]) return;
      came_from[below] = {at, port};
      queue.emplace(costs[below] = onward, below);
    });
  }
  if (end == kNobody) return false;

  for (SwitchIndex at = came_from[end].first; at != kNobody; at = came_from[at].first) {
    if (!tree_.opened(at).loose) tree_.loosen(at);
  }
  tree_.weigh_loose_sites();
  for (; came_from[end].first != kNobody; end = came_from[end].first) {
    const auto [at, port] = came_from[end];
    tree_.add_traffic(at, -tree_.opened(at).carried);
    tree_.attach(at, port);
  }
  return true;
}

void RouteRepairer::redraw_neighbours() {
  constexpr int kRounds = 24;
  std::vector<SwitchIndex> around;
  for (int round = 0; round < kRounds && tree_.loose_count() > 0; ++round) {
    around.clear();
    for (const SwitchIndex at : tree_.touched()) {
      if (!tree_.opened(at).loose) continue;
      tree_.network().for_each_link(at, [&](std::uint8_t, SwitchIndex neighbour) {
        if (!tree_.site(neighbour).loose && neighbour != tree_.home().at)
          around.push_back(neighbour);
      });
    }
    if (around.empty()) return;
    SwitchIndex chosen = around[(scattered(0, ++rules_.seed) >> 16) % around.size()];
    // The turn that is in the way may be further along.
    if (round % 3 == 2 && tree_.next(chosen) != kNobody && tree_.next(chosen) != tree_.home().at)
      chosen = tree_.next(chosen);
    tree_.loosen(chosen);
    tree_.weigh_loose_sites();
    chooser_.shunned = tree_.cabling().exit(chosen, tree_.opened(chosen).port);
    reattacher_.reattach();
    chooser_.shunned = kNobody;
    if (tree_.loose_count() > 0) reattacher_.reattach();
  }
}

/// False if it leaves a hole that the tables may not have.
bool RouteRepairer::give_up_on_rules() {
  const bool hosts_stranded =
      std::any_of(tree_.touched().begin(), tree_.touched().end(),
                  [&](SwitchIndex at) { return tree_.opened(at).loose && tree_.serves_hosts(at); });
  tree_.may_break_rule = tree_.order()
                             ? rules_.guarantees.switch_traffic_may_leave_order && !hosts_stranded
                             : rules_.strategy.last_resort == Strategy::LastResort::kRiskCreditLoop;
  if (tree_.may_break_rule && reattacher_.reattach()) return true;

  tree_.abandon_loose_sites();
  return !hosts_stranded && !rules_.guarantees.every_lid;
}

}  // namespace weft::repair
