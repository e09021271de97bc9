// Lets a repair get past a switch that is overdue, where that closes no credit loop.
#include <algorithm>
#include <set>
#include <utility>

#include "routing/graph/lid_masks.hpp"
#include "routing/repair/write_order.hpp"

namespace weft {
namespace {

using Tables = std::vector<InstalledLft>;

void apply_writes(const Wave& wave, Tables& tables) {
  for (const BlockWrite& write : wave) {
    tables[write.target].table.set_block(write.index, write.block);
    tables[write.target].unknown[write.index] = false;
  }
}

/// The credit dependencies of all the tables that can be in force while one wave lands.
///
/// A loop needs a turn from down to up, which the wanted tables lack. So it is sought only behind
/// the stale entries that make one, and the cost follows the change.
class WaveDependencies {
 public:
  WaveDependencies(const Routes& routes, const Tables& before, const Tables& after)
      : routes_{routes}, switches_{routes.topology->switches}, before_{before}, after_{after} {}

  bool has_loop() const {
    std::set<Link> wrong_turns;
    for_each_stale_block([&](SwitchIndex at, std::size_t index) {
      for_each_wrong_turn(at, index, [&](Link down, LidMask) { wrong_turns.insert(down); });
    });
    return std::ranges::any_of(wrong_turns, [this](Link link) { return waits_for_itself(link); });
  }

 private:
  using Link = std::pair<SwitchIndex, std::size_t>;

  template <class Visit>
  void for_each_stale_block(const Visit& visit) const {
    for (SwitchIndex at = 0; at < std::min(before_.size(), switches_.size()); ++at) {
      if (!switches_[at] || before_[at].idle) continue;
      auto stale = before_[at].unknown;
      for (const std::uint16_t index : before_[at].table.blocks_differing_from(routes_.lfts[at])) {
        stale.set(index);
      }
      for (std::size_t index = 0; index < blocks_; ++index) {
        if (stale[index]) visit(at, index);
      }
    }
  }

  const Port& port_of(Link link) const { return switches_[link.first]->ports[link.second]; }

  template <class Test>
  PortBits ports_towards(SwitchIndex at, const Test& test) const {
    PortBits found;
    for (std::size_t number = 1; number < switches_[at]->ports.size(); ++number) {
      const NodeRef peer = port_of({at, number}).peer;
      if (peer.is_switch() && test(peer.index)) found.insert(number);
    }
    return found;
  }

  bool is_above(SwitchIndex one, SwitchIndex other) const {
    return (*routes_.order)[one] < (*routes_.order)[other];
  }

  template <class Ports>
  LidMask leaving(SwitchIndex at, std::size_t index, const Ports& ports) const {
    const LidMask unknown =
        before_[at].unknown[index] ? lids_leaving_by(before_[at].offered.block(index), ports) : 0;
    return unknown | lids_leaving_by(before_[at].table.block(index), ports) |
           lids_leaving_by(after_[at].table.block(index), ports);
  }

  LidMask leaving(Link link, std::size_t index) const {
    return leaving(link.first, index, static_cast<std::uint8_t>(link.second));
  }

  /// Calls `visit(Link, LidMask)` for each of the switch's links by which LIDs of this block come
  /// down to entries that go up.
  template <class Visit>
  void for_each_wrong_turn(SwitchIndex at, std::size_t index, const Visit& visit) const {
    for (std::size_t number = 1; number < switches_[at]->ports.size(); ++number) {
      const Port& port = port_of({at, number});
      if (!port.peer.is_switch()) continue;
      const Link down = is_above(at, port.peer.index)
                            ? Link{at, number}
                            : Link{port.peer.index, port.peer_port.value()};
      const SwitchIndex below = port_of(down).peer.index;
      const LidMask arriving = leaving(down, index);
      if (arriving == 0) continue;
      const auto is_up = [&](SwitchIndex peer) { return is_above(peer, below); };
      if (const LidMask turning = arriving & leaving(below, index, ports_towards(below, is_up))) {
        visit(down, turning);
      }
    }
  }

  bool feeds(Link from, Link to) const {
    for (std::size_t index = 0; index < blocks_; ++index) {
      const LidMask arriving = leaving(from, index);
      if (arriving != 0 && (arriving & leaving(to, index)) != 0) return true;
    }
    return false;
  }

  bool waits_for_itself(Link start) const {
    std::set<Link> seen;
    for (std::vector<Link> open{start}; !open.empty() && !seen.contains(start);) {
      const Link link = open.back();
      open.pop_back();
      for (const Port& port : switches_[link.first]->ports) {
        const Link inward{port.peer.index, port.peer_port.value()};
        if (!port.peer.is_switch() || seen.contains(inward) || !feeds(inward, link)) continue;
        seen.insert(inward);
        open.push_back(inward);
      }
    }
    return seen.contains(start);
  }

  const Routes& routes_;
  const std::vector<std::shared_ptr<const Node>>& switches_;
  const Tables& before_;
  const Tables& after_;
  std::size_t blocks_ = blocks_up_to(routes_.top_lid);
};

/// Applies the waves, and stops if one of them could close a credit loop.
bool apply_safely(const Routes& routes, std::span<const Wave> waves, Tables& tables) {
  return std::ranges::all_of(waves, [&](const Wave& wave) {
    const Tables before = tables;
    apply_writes(wave, tables);
    return !WaveDependencies{routes, before, tables}.has_loop();
  });
}

/// Clears the entries that can be written without the switches that lag. Whatever is in force after
/// that is a part of the final tables.
Wave cut_of(const Routes& routes, const Tables& tables) {
  Tables last = tables;
  for (const Wave& wave : repair::order_writes(routes, tables).waves) {
    apply_writes(wave, last);
  }
  Wave cut;
  for (SwitchIndex at = 0; at < tables.size(); ++at) {
    for (const std::uint16_t index : tables[at].table.blocks_differing_from(last[at].table)) {
      LftBlock block = tables[at].table.block(index);
      for_each_set_bit(lids_differing(block, last[at].table.block(index)),
                       [&](std::size_t column) { block[column] = kNoPort.value(); });
      cut.push_back({at, index, block});
    }
  }
  return cut;
}

bool restores(const Wave& cut, const Tables& before, const Tables& after,
              const std::vector<Lft>& wanted) {
  return std::ranges::all_of(cut, [&](const BlockWrite& write) {
    const auto block = [&](const Lft& table) { return table.block(write.index); };
    return (lids_differing(write.block, block(before[write.target].table)) &
            lids_differing(block(after[write.target].table), block(wanted[write.target]))) == 0;
  });
}

void withhold_waves(WritePlan& plan) {
  std::set<SwitchIndex> withheld{plan.withheld.begin(), plan.withheld.end()};
  for (const Wave& wave : std::exchange(plan.waves, {})) {
    for (const BlockWrite& write : wave) withheld.insert(write.target);
  }
  plan.withheld.assign(withheld.begin(), withheld.end());
}

/// Adds the writes that only the turn rule holds back. `tables` are as the plan leaves them.
bool add_waived_writes(const Routes& routes, const Tables& tables, const Wave& cut,
                       WritePlan& plan) {
  Tables next = tables;
  apply_writes(cut, next);
  WritePlan rest = repair::order_writes(routes, next);
  if (!rest.before_activation.empty() || !apply_safely(routes, rest.waves, next) ||
      !restores(cut, tables, next, rest.tables)) {
    return false;
  }
  if (!cut.empty()) plan.waves.push_back(cut);
  std::ranges::move(rest.waves, std::back_inserter(plan.waves));
  plan.tables = std::move(rest.tables);
  plan.withheld = std::move(rest.withheld);
  return true;
}

}  // namespace

WritePlan plan_writes(const Routes& routes, std::span<const InstalledLft> installed,
                      const Routes* previous) {
  const bool keeps_order = previous != nullptr && previous->order == routes.order;
  const auto needs_care = [&](const InstalledLft& each) {
    return each.overdue || (each.lagging && !keeps_order);
  };
  if (!routes.order || std::ranges::none_of(installed, needs_care)) {
    return repair::order_writes(routes, installed);
  }
  Tables tables{installed.begin(), installed.end()};
  for (InstalledLft& each : tables) each.overdue = false;
  WritePlan plan = repair::order_writes(routes, tables);
  tables.assign(installed.begin(), installed.end());
  for (const SwitchIndex at : plan.idle) tables[at] = {.table = plan.tables[at], .idle = true};
  apply_writes(plan.before_activation, tables);
  // Tables that have a loop already are best replaced as soon as may be.
  if (WaveDependencies{routes, tables, tables}.has_loop()) {
    return repair::order_writes(routes, installed);
  }
  if (Tables next = tables; apply_safely(routes, plan.waves, next)) {
    tables = std::move(next);
  } else {
    withhold_waves(plan);
  }
  if (plan.withheld.empty() || add_waived_writes(routes, tables, {}, plan) ||
      add_waived_writes(routes, tables, cut_of(routes, tables), plan)) {
    return plan;
  }
  // Writes are withheld until a switch catches up or is left out, so there must be one.
  if (std::ranges::any_of(installed, &InstalledLft::lagging)) return plan;
  return repair::order_writes(routes, installed);
}

}  // namespace weft
