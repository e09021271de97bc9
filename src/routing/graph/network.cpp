#include "routing/graph/network.hpp"

#include <algorithm>
#include <cstring>

#include "routing/graph/changed_nodes.hpp"
#include "routing/graph/host_scale.hpp"
#include "weft/fabric/joined_switches.hpp"
#include "weft/fabric/link_kind.hpp"

namespace weft {
namespace {

bool is_throttled(const PortInfo& near, const PortInfo& far) {
  const auto both = [&](auto field) -> unsigned { return near.get(field) & far.get(field); };
  const LinkKind best =
      LinkKind::from_masks(both(PortInfo::kLinkWidthEnabled), both(PortInfo::kLinkSpeedEnabled),
                           both(PortInfo::kLinkSpeedExtEnabled));
  return std::ranges::any_of(std::array{LinkKind::of(near), LinkKind::of(far)}, [&](LinkKind kind) {
    return kind.width < best.width || kind.speed < best.speed;
  });
}

bool names_port(const Lft& table, std::uint8_t port) {
  for (std::size_t index = 0; index < table.block_count(); ++index) {
    if (lids_leaving_by(table.block(index), port) != 0) return true;
  }
  return false;
}

}  // namespace

Network::Network(Cabling known)
    : topology{std::make_shared<const Topology>()},
      cabling{std::make_shared<Cabling>(std::move(known))},
      usable(cabling->exit_count()),
      present(size()),
      settled(size()),
      states_(usable.size()) {}

Network::Network(TopologyPtr of, const RoutingOptions& options) : Network{Cabling{*of}} {
  advance(std::move(of), options);
}

std::optional<HomeChanges> Network::advance(TopologyPtr later, const RoutingOptions& options) {
  if (later->switches.size() < size()) return std::nullopt;
  std::vector<NodeRef> differing = changed_nodes(*topology, *later);
  const std::span<const NodeRef> switches{differing.begin(),
                                          std::ranges::find_if(differing, &NodeRef::is_host)};
  bool has_new_switches = later->switches.size() > size();
  for (const NodeRef ref : switches) {
    const Node* node = later->find(ref);
    if (node == nullptr) continue;
    if (!cabling->knows(ref.index)) {
      has_new_switches = true;
    } else if (node->node_guid() != cabling->guids[ref.index] ||
               node->ports.size() != cabling->port_count(ref.index)) {
      return std::nullopt;
    }
  }
  const TopologyPtr earlier = std::exchange(topology, std::move(later));
  if (has_new_switches) take_in_switches();
  for (const NodeRef ref : switches) {
    if (!read_links(ref.index, options)) return std::nullopt;
  }
  if (slowed_ && *slowed_ == cabling->slowness) slowed_ = nullptr;
  if (!choose_usable_links()) return std::nullopt;
  return follow(*earlier, *topology, std::move(differing), options);
}

void Network::take_in_switches() {
  auto larger = std::make_shared<Cabling>(cabling->with_switches_of(*topology));
  usable = cabling->renumbered(usable, *larger);
  states_ = cabling->renumbered(states_, *larger);
  if (slowed_)
    slowed_ = std::make_shared<std::vector<float>>(cabling->renumbered(*slowed_, *larger));
  cabling = std::move(larger);
  present.resize(size());
  settled.resize(size());
}

Cabling& Network::own_cabling() {
  // A copy is made at the first change in a generation, since the earlier one still has its own.
  if (cabling.use_count() > 1) cabling = std::make_shared<Cabling>(*cabling);
  return const_cast<Cabling&>(*cabling);
}

SwitchPort Network::far_end(SwitchPort end) const {
  const Port& port = topology->switches[end.first]->ports[end.second];
  return {port.peer.index, port.peer_port.value()};
}

bool Network::is_cabled(SwitchPort end) const {
  const Exit exit = cabling->exit(end.first, end.second);
  return far_end(end) == SwitchPort{cabling->peer[exit], cabling->peer_port[exit]};
}

bool Network::add_to_cabling(SwitchPort end) {
  if (is_cabled(end)) return true;
  const std::array ends{end, far_end(end)};
  for (const auto& [at, port] : ends) {
    if (cabling->beyond(at, port) != kNobody) return false;
  }
  own_cabling().add_link(*topology, end.first, end.second);
  for (const auto& [at, port] : ends) {
    read_rate(cabling->exit(at, port), cabling->slowness[cabling->exit(at, port)]);
  }
  return true;
}

void Network::read_rate(Exit exit, float now) {
  if (now < cabling->slowness[exit]) own_cabling().slowness[exit] = now;
  if (now == slowness()[exit]) return;
  if (slowed_.use_count() != 1) {
    slowed_ = std::make_shared<std::vector<float>>(slowness().begin(), slowness().end());
  }
  (*slowed_)[exit] = now;
}

bool Network::read_links(SwitchIndex at, const RoutingOptions& options) {
  const Node* node = topology->switches[at].get();
  present[at] = node != nullptr;
  settled[at] = 1;
  for (std::size_t number = 1; number < cabling->port_count(at); ++number) {
    const SwitchPort end{at, number};
    const Exit exit = cabling->exit(at, number);
    const Port* port = node != nullptr ? &node->ports[number] : nullptr;
    const bool loops_back = port && port->peer == NodeRef::to_switch(at);
    if (loops_back || (port && (port->peer ? port->info.state() != PortState::kActive
                                           : may_carry_traffic(*port)))) {
      settled[at] = 0;
    }
    if (!port || !port->peer.is_switch() || loops_back) {
      states_[exit] = LinkState::kNone;
      read_rate(exit, cabling->slowness[exit]);
      continue;
    }
    const bool throttled =
        options.avoid_throttled_links &&
        is_throttled(port->info, topology->find(port->peer)->port(port->peer_port).info);
    if (throttled || port->avoided == Avoidance::kDrained) {
      states_[exit] = LinkState::kDrained;
    } else if (port->avoided == Avoidance::kNone) {
      states_[exit] = LinkState::kSound;
      if (!add_to_cabling(end)) return false;
    } else if (states_[exit] != LinkState::kAdmitted || !is_cabled(end)) {
      states_[exit] = LinkState::kDamped;
    }
    // One end may have been read again without the other.
    if (options.avoid_throttled_links) {
      states_[cabling->exit(port->peer.index, port->peer_port.value())] = states_[exit];
    }
    is_cabled(end) ? read_rate(exit, slowness_of(*node, *port)) : void(settled[at] = 0);
  }
  return true;
}

std::vector<SwitchPort> Network::links_in(LinkState state) const {
  std::vector<SwitchPort> links;
  for (std::size_t from = 0; from < states_.size(); ++from) {
    const void* found = std::memchr(&states_[from], static_cast<int>(state), states_.size() - from);
    if (found == nullptr) break;
    from = static_cast<std::size_t>(static_cast<const LinkState*>(found) - states_.data());
    const auto after = std::ranges::upper_bound(cabling->first_exit, from);
    const SwitchPort end{after - cabling->first_exit.begin() - 1, from - *(after - 1)};
    if (end < far_end(end)) links.push_back(end);
  }
  return links;
}

void Network::set_both_ends(std::vector<std::uint8_t>& flags, SwitchPort end) const {
  const Exit exit = cabling->exit(end.first, end.second);
  flags[exit] = flags[cabling->reverse(exit)] = 1;
}

bool Network::choose_usable_links() {
  std::vector<std::uint8_t> wanted(states_.size());
  std::ranges::transform(states_, wanted.begin(), [](LinkState state) {
    return (state == LinkState::kSound) | (state == LinkState::kAdmitted);
  });
  std::vector<SwitchPort> avoided = links_in(LinkState::kDamped);
  std::ranges::copy(links_in(LinkState::kDrained), std::back_inserter(avoided));
  if (!avoided.empty()) {
    JoinedSwitches joined{size()};
    for (SwitchIndex at = 0; at < size(); ++at) {
      cabling->for_each_exit(at, [&](Exit exit) {
        if (wanted[exit] != 0 && cabling->peer[exit] < at) joined.join(at, cabling->peer[exit]);
      });
    }
    std::erase_if(avoided, [&](SwitchPort end) {
      return joined.leader(end.first) == joined.leader(far_end(end).first);
    });
    // A link in use stays, and ties fall the same way whatever the order of the slots.
    const auto reluctance = [&](SwitchPort end) {
      const Exit exit = cabling->exit(end.first, end.second);
      const SwitchPort far = far_end(end);
      return std::tuple{!is_cabled(end), usable[exit] == 0, states_[exit],
                        std::min(std::pair{cabling->guids[end.first], end.second},
                                 std::pair{cabling->guids[far.first], far.second})};
    };
    std::ranges::sort(avoided, {}, reluctance);
    for (const SwitchPort& end : avoided) {
      if (!joined.join(end.first, far_end(end).first)) continue;
      if (!add_to_cabling(end)) return false;
      set_both_ends(wanted, end);
    }
  }
  usable = std::move(wanted);
  return true;
}

std::vector<SwitchPort> Network::damped_links() const {
  std::vector<SwitchPort> links = links_in(LinkState::kDamped);
  std::erase_if(links, [&](SwitchPort end) { return next(end.first, end.second) != kNobody; });
  return links;
}

void Network::admit(std::span<const SwitchPort> damped) {
  for (const SwitchPort& end : damped) {
    if (!add_to_cabling(end)) continue;
    const Exit exit = cabling->exit(end.first, end.second);
    states_[exit] = states_[cabling->reverse(exit)] = LinkState::kAdmitted;
    set_both_ends(usable, end);
  }
}

void Network::fit_to(const std::vector<Lft>& tables) {
  for (const auto& [at, port] : lost_links()) {
    const Exit exit = cabling->exit(at, port);
    if (cabling->peer[exit] == kNobody) continue;
    const Exit back = cabling->reverse(exit);
    if (names_port(tables[at], port) ||
        names_port(tables[cabling->peer[exit]], cabling->peer_port[exit])) {
      usable[exit] = 1;
    } else {
      Cabling& own = own_cabling();
      own.peer[exit] = own.peer[back] = kNobody;
      settled[at] = settled[far_end({at, port}).first] = 0;
    }
  }
}

LinkChanges Network::changes_since(const Network& earlier) const {
  LinkChanges changes;
  const Cabling& old = *earlier.cabling;
  const bool same_rates = cabling == earlier.cabling && slowed_ == earlier.slowed_;
  for (SwitchIndex at = 0; at < size(); ++at) {
    const bool known = old.knows(at);
    if (present[at] != 0 && !known) changes.new_switches.push_back(at);
    if (present[at] != 0 && known && earlier.present[at] == 0) changes.returned.push_back(at);
    if (same_rates && std::ranges::equal(usable_at(at), earlier.usable_at(at))) continue;
    cabling->for_each_exit(at, [&](Exit exit) {
      const SwitchPort end{at, exit - cabling->first_exit[at]};
      if (!known || old.beyond(at, end.second) == kNobody) return changes.added.push_back(end);
      const Exit was = old.exit(at, end.second);
      if (cabling->slowness[exit] < old.slowness[was]) changes.added.push_back(end);
      if (usable[exit] != earlier.usable[was]) {
        (usable[exit] != 0 ? changes.regained : changes.lost).push_back(end);
      } else if (usable[exit] != 0 && slowness()[exit] != earlier.slowness()[was]) {
        changes.retrained.push_back(end);
      }
    });
  }
  return changes;
}

Network Network::without_faults() const {
  Network whole = *this;
  std::ranges::transform(cabling->peer, whole.usable.begin(),
                         [](SwitchIndex peer) { return peer != kNobody; });
  for (SwitchIndex at = 0; at < size(); ++at) whole.present[at] = cabling->knows(at);
  whole.slowed_ = nullptr;
  return whole;
}

std::optional<Network> Network::by_host_rate() const {
  const HostScale scale{*topology};
  if (scale.is_level()) return std::nullopt;
  Network weighed = *this;
  for (const auto& host : topology->hosts) {
    if (!host || host->lid == kNoLid || !host->end_port().peer.is_switch()) continue;
    const std::span own{&weighed.homes[host->lid.value()], host->lid_count()};
    if (!own.front().weighs) continue;
    for (Home& home : own) home.weight = scale.weight_of(*host);
    weighed.senders[own.front().at] += static_cast<std::uint16_t>(own.front().weight - 1);
  }
  return weighed;
}

bool Network::has_faults() const {
  for (SwitchIndex at = 0; at < size(); ++at) {
    if (present[at] == 0 && cabling->knows(at)) return true;
  }
  const SwitchIndex* const peers = cabling->peer.data();
  unsigned lost = 0;
  for (std::size_t exit = 0; exit < usable.size(); ++exit) {
    lost |= static_cast<unsigned>(peers[exit] != kNobody) ^ usable[exit];
  }
  return lost != 0 || slowed_;
}

std::vector<SwitchPort> Network::lost_links() const {
  std::vector<SwitchPort> lost;
  for (SwitchIndex at = 0; at < size(); ++at) {
    cabling->for_each_exit(at, [&](Exit exit) {
      if (usable[exit] == 0) lost.emplace_back(at, exit - cabling->first_exit[at]);
    });
  }
  return lost;
}

std::vector<Exit> Network::slowed_links() const {
  std::vector<Exit> slowed;
  for (Exit exit = 0; slowed_ && exit < usable.size(); ++exit) {
    if (usable[exit] != 0 && (*slowed_)[exit] > cabling->slowness[exit]) slowed.push_back(exit);
  }
  return slowed;
}

}  // namespace weft
