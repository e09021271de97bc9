#include "routing/repair/reattacher.hpp"

#include <utility>

namespace weft::repair {

bool Reattacher::reattach() {
  const bool spares_turns = rules_.strategy.guard == Strategy::Guard::kFewestNewTurns;
  grow_outwards(spares_turns ? 0 : SIZE_MAX);
  // A site that stayed behind a loose one becomes a way home once that is attached. Its own
  // neighbours are not queued for that, so they are all tried again.
  for (std::size_t before = 0; (spares_turns || tree_.entrances().is_trusted()) &&
                               tree_.loose_count() > 0 &&
                               std::exchange(before, tree_.loose_count()) != tree_.loose_count();) {
    grow_outwards(1);
  }
  return tree_.loose_count() == 0;
}

void Reattacher::grow_outwards(std::size_t paths_with_new_turns) {
  chooser_.new_turns_left = paths_with_new_turns;
  for (const SwitchIndex at : tree_.touched()) {
    if (!tree_.opened(at).loose) continue;
    tree_.opened(at).least_depth = 0;
    tree_.opened(at).depth = kUnmeasured;
  }
  for (const SwitchIndex at : tree_.touched()) {
    if (!tree_.opened(at).loose) continue;
    if (const std::uint32_t former = std::exchange(tree_.opened(at).former_depth, 0)) {
      enqueue(at, former);
      continue;
    }
    const std::uint32_t shortest = chooser_.gather_candidates(at);
    // With no loose neighbour, nothing better can turn up.
    chooser_.has_loose_neighbour() ? enqueue(at, shortest) : choose_candidate(at, shortest);
  }
  while (!queue_.empty()) {
    const auto [queued_depth, at] = queue_.top();
    queue_.pop();
    if (tree_.opened(at).loose && tree_.opened(at).depth == queued_depth) try_to_attach(at);
  }
}

void Reattacher::enqueue(SwitchIndex at, std::uint32_t depth) {
  if (depth >= tree_.opened(at).depth) return;
  tree_.opened(at).depth = depth;
  queue_.emplace(depth, at);
}

void Reattacher::try_to_attach(SwitchIndex at) {
  Site& one = tree_.opened(at);
  if (may_stay(at)) {
    tree_.add_traffic(at, -one.carried);
    return displace(at, one.port, true);
  }
  const std::uint32_t due = std::exchange(one.depth, kUnmeasured);
  if (is_one_of_many(at)) {
    tree_.add_traffic(at, -one.carried);
    if (const auto port = chooser_.choose_among_few(at, due)) return displace(at, *port, true);
    tree_.add_traffic(at, one.carried);
  }
  const std::uint32_t shortest = chooser_.gather_candidates(at);
  shortest > due ? enqueue(at, shortest) : choose_candidate(at, shortest);
}

bool Reattacher::is_one_of_many(SwitchIndex at) {
  constexpr std::size_t kMany = 128;
  return tree_.touched().size() >= kMany && tree_.entrances().is_trusted() &&
         !tree_.weighs_every_choice && !tree_.may_break_rule &&
         tree_.opened(at).carried == tree_.senders(at) && tree_.senders(at) != 0;
}

void Reattacher::choose_candidate(SwitchIndex at, std::uint32_t shortest) {
  if (!chooser_.has_candidates()) return;
  Site& one = tree_.opened(at);

  tree_.add_traffic(at, -one.carried);
  const std::optional<std::uint8_t> chosen = chooser_.choose(at);
  if (!chosen) {
    tree_.add_traffic(at, one.carried);
    one.least_depth = shortest + 1;
    return enqueue(at, shortest + 1);
  }
  displace(at, *chosen, chooser_.has_loose_neighbour());
}

/// A short cut for the commonest case: the path was mended further on, and is as good as any.
bool Reattacher::may_stay(SwitchIndex at) {
  const Site& one = tree_.opened(at);
  const SwitchIndex through = tree_.next(at);
  if (rules_.turns || tree_.weighs_every_choice || through == kNobody) return false;
  const Site& other = tree_.site(through);
  if (other.loose || other.off_order || other.depth + 1 != one.depth ||
      tree_.turns_wrongly(at, through, tree_.next(through)))
    return false;
  for (; one.carried != 0 && at != tree_.home().at; at = tree_.next(at)) {
    if (tree_.strain(tree_.cabling().exit(at, tree_.opened(at).port)) > rules_.tolerated_strain)
      return false;
  }
  return true;
}

void Reattacher::displace(SwitchIndex at, std::uint8_t port, bool may_have_loose_neighbour) {
  Site& one = tree_.opened(at);
  tree_.attach(at, port);
  one.displaced = true;
  one.weighed = one.carried != 0;
  if (tree_.loose_count() == 0 || !may_have_loose_neighbour) return;
  tree_.entrances().for_each(at, port, [&](Exit exit) {
    const SwitchIndex neighbour = tree_.cabling().peer[exit];
    if (tree_.is_loose(neighbour) && tree_.network().usable[exit] != 0)
      enqueue(neighbour, one.depth + 1);
  });
}

}  // namespace weft::repair
