#include "routing/repair/lid_tree.hpp"

#include <utility>

namespace weft::repair {

LidTree::LidTree(const Network& network, const Routes& routes, LinkLoads& loads, bool obeyed_order)
    : network_{network},
      cabling_{*network.cabling},
      slowness_{network.slowness()},
      routes_{routes},
      loads_{loads},
      order_{routes.order.get()},
      sites_(network.size()),
      is_last_(network.size()),
      entries_{routes.lfts},
      entrances_{cabling_, obeyed_order ? order_ : nullptr} {}

void LidTree::aim_at(Lid lid) {
  ++turn_;
  lid_ = lid;
  home_ = network_.homes[lid.value()];
  loosened_.clear();
  weighs_every_choice = may_break_rule = false;
  Site& home = site(home_.at);
  home.depth = 0;
  if (std::exchange(home.port, home_.port) != home_.port) loosened_.push_back(home_.at);
}

void LidTree::abandon_loose_sites() {
  for (const SwitchIndex at : loosened_) {
    if (!std::exchange(sites_[at].loose, false)) continue;
    add_traffic(at, -sites_[at].carried);
    sites_[at].port = kNoPort.value();
  }
  loose_count_ = 0;
}

std::uint32_t LidTree::depth(SwitchIndex at) {
  trail_.clear();
  for (; at != kNobody && site(at).depth == kUnmeasured && !sites_[at].loose &&
         trail_.size() < sites_.size();
       at = next(at)) {
    trail_.push_back(at);
  }
  if (at == kNobody || sites_[at].depth == kUnmeasured || sites_[at].loose) return kUnmeasured;
  std::uint32_t links = sites_[at].depth;
  for (; !trail_.empty(); at = trail_.back(), trail_.pop_back()) {
    Site& one = sites_[trail_.back()];
    one.depth = ++links;
    one.off_order = sites_[at].off_order || turns_wrongly(trail_.back(), at, next(at));
  }
  return links;
}

void LidTree::loosen(SwitchIndex at, Feeders feeders, std::uint32_t former_depth) {
  trail_.clear();
  const auto mark = [&](SwitchIndex which, std::uint32_t links) {
    Site& one = sites_[which];
    one.former_depth = former_depth != 0 ? links : 0;
    one.loose = true;
    one.depth = kUnmeasured;
    ++loose_count_;
    trail_.push_back(which);
    if (!std::exchange(one.listed, true)) loosened_.push_back(which);
  };
  for (mark(at, former_depth); !trail_.empty();) {
    const SwitchIndex broken = trail_.back();
    trail_.pop_back();
    entrances_.for_each(broken, sites_[broken].port, [&](Exit exit) {
      const SwitchIndex from = cabling_.peer[exit];
      if (feeders == Feeders::kFromAbove && descends(broken, from)) return;
      if (is_fed_through(exit) && network_.usable[exit] != 0 && !site(from).loose)
        mark(from, sites_[broken].former_depth + 1);
    });
  }
  // Choosing for so many will read nearly every switch's entry.
  constexpr std::size_t kSitesForEachLoose = 8;
  if (kSitesForEachLoose * loose_count_ > sites_.size() &&
      std::exchange(prefetched_turn_, turn_) != turn_) {
    entries_.prefetch_all(lid_);
  }
}

// A loose site takes the traffic behind it along when it moves. Whoever leaves it later takes its
// own share away again, so the loads always match the entries.
void LidTree::weigh_loose_sites() {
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

void LidTree::add_traffic(SwitchIndex from, std::int32_t pairs) {
  for (std::size_t hop = 0; pairs != 0 && from != home_.at && hop < kLongestOldPath; ++hop) {
    const std::uint8_t port = sites_[from].port;
    const SwitchIndex to = cabling_.beyond(from, port);
    if (to == kNobody) return;
    loads_[cabling_.exit(from, port)] += pairs;
    site(to).carried += pairs;
    from = to;
  }
}

void LidTree::attach(SwitchIndex at, std::uint8_t port) {
  Site& one = sites_[at];
  one.port = port;
  const SwitchIndex through = network_.next(at, port);
  one.depth = depth(through) + 1;
  one.off_order = sites_[through].off_order || turns_wrongly(at, through, next(through));
  one.loose = false;
  --loose_count_;
  add_traffic(at, one.carried);
}

void LidTree::patch(SwitchIndex at, std::uint8_t port) {
  if (!std::exchange(sites_[at].listed, true)) loosened_.push_back(at);
  ++loose_count_;
  attach(at, port);
}

void LidTree::list_changes(std::vector<ChangedEntry>& changes) const {
  for (const SwitchIndex at : loosened_) {
    const Site& one = sites_[at];
    if (one.port == one.old_port) continue;
    changes.push_back({at, lid_, PortNum{one.port},
                       one.carried != 0 && network_.next(at, one.old_port) == kNobody});
  }
}

}  // namespace weft::repair
