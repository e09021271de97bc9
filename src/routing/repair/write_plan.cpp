#include "weft/routing/write_plan.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "routing/graph/lid_masks.hpp"
#include "routing/repair/state.hpp"
#include "routing/repair/stray_loops.hpp"

namespace weft {
namespace {

constexpr SwitchIndex kEndOfPath = 0xFFFFFFFF;
/// For this many waves a block waits until it can be written whole, if others can go meanwhile.
constexpr std::size_t kPatientWaves = 6;
/// A plan for over a quarter of all blocks, and more than this, mends the broken paths first.
constexpr std::size_t kBlocksOfALongPlan = 1024;

struct StaleBlock {
  std::uint16_t index;
  SwitchIndex at;

  auto operator<=>(const StaleBlock&) const = default;
};

using repair::is_inactive_switch_link;

/// Plans one block index at a time, since entries for different LIDs never depend on each other.
///
/// An entry is written only after every entry further along its new path, so a packet follows old
/// entries and then new ones to the end. An entry that turns up also waits for the old entries that
/// come down into its switch. Under one order these rules never wait for each other in a circle.
class WritePlanner {
 public:
  WritePlanner(const Routes& wanted, std::span<const InstalledLft> installed,
               const Routes* previous, const Network& network, const repair::UnsettledPorts& ports)
      : wanted_{wanted},
        installed_{installed},
        previous_{previous},
        network_{network},
        ports_{ports},
        switches_{wanted.topology->switches},
        slots_(switches_.size()) {}

  void plan_block(std::span<const StaleBlock> stale, bool mends_first) {
    index_ = stale.front().index;
    open_.clear();
    for (const StaleBlock& block : stale) open(block.at);
    if (ports_.any_link_inactive()) disarm();

    if (mends_first) mend_broken_paths();
    for (std::size_t wave = 0; !open_.empty(); ++wave) plan_wave(wave);
  }

  WritePlan finish() && {
    plan_.waves.insert(plan_.waves.begin(), mending_.begin(), mending_.end());
    return std::move(plan_);
  }

 private:
  /// One switch's part in the block that is being planned.
  struct Slot {
    std::size_t index = kMaxLftBlocks;
    const LftBlock* wanted = nullptr;
    LidMask pending = 0;
    /// Nothing is pending from here to the end of the new path.
    LidMask clear = 0;
    /// The old path from here has been examined.
    LidMask walked = 0;
    /// On the new path of an entry whose old path is broken.
    LidMask urgent = 0;
    bool unknown = false;
    bool write_early = false;
    /// What the switch holds. It counts only where `pending` is set.
    LftBlock held;

    std::uint8_t in_force(std::size_t column) const {
      return (pending & lid_bit(column)) != 0 ? held[column] : (*wanted)[column];
    }
  };

  Slot& slot(SwitchIndex at) {
    Slot& found = slots_[at];
    if (std::exchange(found.index, index_) != index_) {
      found.wanted = &wanted_.lfts[at].block(index_);
      found.pending = found.clear = found.walked = found.urgent = 0;
      found.unknown = found.write_early = false;
    }
    return found;
  }

  SwitchIndex beyond(SwitchIndex at, std::size_t port) const {
    // The network's arrays are far quicker to read than the nodes, but lack the unused links.
    if (at < network_.size() && network_.topology->switches[at] == switches_[at]) {
      if (const SwitchIndex next = network_.next(at, port); next != kNobody) return next;
    }
    const std::vector<Port>& ports = switches_[at]->ports;
    return port < ports.size() && ports[port].peer.is_switch() ? ports[port].peer.index
                                                               : kEndOfPath;
  }

  bool goes_up(SwitchIndex from, SwitchIndex to) const {
    return wanted_.order && to != kEndOfPath && (*wanted_.order)[to] < (*wanted_.order)[from];
  }

  void open(SwitchIndex at) {
    Slot& one = slot(at);
    one.held = installed_[at].table.block(index_);
    one.unknown = installed_[at].unknown[index_];
    const SwitchInfo& info = switches_[at]->switch_info;
    // Raising the top would put whatever the block holds in force, so it is written first.
    if (one.unknown && index_ >= blocks_up_to(info.get(SwitchInfo::kLinearFdbTop)) &&
        one.held == Lft::kEmptyBlock && !installed_[at].lagging) {
      plan_.before_activation.push_back({at, index_, *one.wanted});
      one.unknown = false;
      return;
    }
    one.pending = one.unknown ? kEveryLid : lids_differing(one.held, *one.wanted);
    open_.push_back(at);
  }

  /// Clears the old entries that would circle, or turn the wrong way, once all links are Active.
  void disarm() {
    for (const SwitchIndex at : open_) {
      for_each_set_bit(slots_[at].pending, [&](std::size_t column) { walk_old_path(at, column); });
      if (wanted_.order) clear_wrong_turns_from_waking_links(at);
      if (ports_.any_exit_blind()) clear_paths_to_blind_exits(at);
    }
    for (const SwitchIndex at : open_) {
      Slot& one = slots_[at];
      // An unanswered Set may have left either version, and only one of them was examined.
      if (one.unknown && previous_ && at < previous_->lfts.size() &&
          previous_->lfts[at].block(index_) != one.held) {
        one.write_early = true;
      }
      if (!one.write_early) continue;
      plan_.before_activation.push_back({at, index_, one.held});
      one.unknown = false;
      one.pending = lids_differing(one.held, *one.wanted);
    }
    std::erase_if(open_, [&](SwitchIndex at) { return slots_[at].pending == 0; });
  }

  void clear_entry(SwitchIndex at, std::size_t column) {
    slots_[at].held[column] = kNoPort.value();
    slots_[at].write_early = true;
  }

  /// Such a path delivers nothing yet, so clearing an entry on it loses nothing.
  bool old_path_wakes(SwitchIndex at, std::size_t column) {
    for (std::size_t hop = 0; hop < slots_.size(); ++hop) {
      const std::uint8_t port = slot(at).in_force(column);
      if (beyond(at, port) == kEndOfPath) break;
      if (is_inactive_switch_link(switches_[at]->ports[port])) return true;
      at = beyond(at, port);
    }
    return false;
  }

  void walk_old_path(SwitchIndex from, std::size_t column) {
    const LidMask bit = lid_bit(column);
    trail_.clear();
    SwitchIndex at = from;
    while (at != kEndOfPath && (slot(at).walked & bit) == 0) {
      slots_[at].walked |= bit;
      trail_.push_back(at);
      const SwitchIndex next = beyond(at, slots_[at].in_force(column));
      if (next != kEndOfPath && (slots_[at].pending & bit) != 0 && goes_up(next, at)) {
        const std::uint8_t onward = slot(next).in_force(column);
        if (goes_up(next, beyond(next, onward)) && old_path_wakes(at, column)) {
          return clear_entry(at, column);
        }
      }
      at = next;
    }
    // The wanted entries make no circle by themselves, so a pending one breaks it.
    const auto culprit =
        std::find_if(std::find(trail_.begin(), trail_.end(), at), trail_.end(),
                     [&](SwitchIndex on_circle) { return (slots_[on_circle].pending & bit) != 0; });
    if (culprit != trail_.end()) clear_entry(*culprit, column);
  }

  /// A link that comes up could lead the packets that return from there round again.
  void clear_paths_to_blind_exits(SwitchIndex at) {
    for_each_set_bit(slots_[at].pending, [&](std::size_t column) {
      const auto exit_at = [&](SwitchIndex hop) { return slot(hop).in_force(column); };
      if (ports_.path_ends_blind(at, exit_at)) clear_entry(at, column);
    });
  }

  /// The other way to a wrong turn: an entry that stays comes down to an old one that goes up.
  void clear_wrong_turns_from_waking_links(SwitchIndex at) {
    Slot& one = slots_[at];
    const std::vector<Port>& ports = switches_[at]->ports;
    for_each_set_bit(one.pending, [&](std::size_t column) {
      const std::uint8_t exit = one.held[column];
      if (!goes_up(at, beyond(at, exit)) || goes_up(at, beyond(at, (*one.wanted)[column]))) return;
      for (const Port& port : ports) {
        if (!port.peer.is_switch() || !goes_up(at, port.peer.index)) continue;
        if (slot(port.peer.index).in_force(column) == port.peer_port.value() &&
            (is_inactive_switch_link(port) || old_path_wakes(at, column))) {
          return clear_entry(at, column);
        }
      }
    });
  }

  bool new_path_is_clear(SwitchIndex from, std::size_t column) {
    const LidMask bit = lid_bit(column);
    trail_.clear();
    for (SwitchIndex at = beyond(from, (*slots_[from].wanted)[column]);
         at != kEndOfPath && (slot(at).clear & bit) == 0 && trail_.size() < slots_.size();
         at = beyond(at, (*slots_[at].wanted)[column])) {
      if ((slots_[at].pending & bit) != 0) return false;
      trail_.push_back(at);
    }
    for (const SwitchIndex at : trail_) slots_[at].clear |= bit;
    return true;
  }

  /// The pending entries that turn up while an old entry may still come down to them.
  LidMask awaiting_earlier_switches(SwitchIndex at) {
    const Slot& one = slots_[at];
    LidMask turning = 0;
    for_each_set_bit(one.pending & contested_, [&](std::size_t column) {
      const bool was_up = !one.unknown && goes_up(at, beyond(at, one.held[column]));
      if (!was_up && goes_up(at, beyond(at, (*one.wanted)[column]))) turning |= lid_bit(column);
    });
    if (turning == 0) return 0;
    LidMask arriving = 0;
    for (const Port& port : switches_[at]->ports) {
      if (!port.peer.is_switch() || !goes_up(at, port.peer.index)) continue;
      const Slot& above = slots_[port.peer.index];
      if (above.index != index_ || (above.pending & turning) == 0) continue;
      const LidMask down =
          above.unknown ? kEveryLid : lids_leaving_by(above.held, port.peer_port.value());
      arriving |= above.pending & down;
    }
    return turning & arriving;
  }

  enum class Demand { kWholeBlocks, kAnyEntry, kDespiteTurns, kDespiteCircles };

  LidMask ready_entries(SwitchIndex at, Demand demand) {
    LidMask ready = slots_[at].pending;
    if (demand == Demand::kDespiteCircles) return ready;
    for (LidMask left = ready & contested_; left != 0; left &= left - 1) {
      const auto column = static_cast<std::size_t>(std::countr_zero(left));
      if (new_path_is_clear(at, column)) continue;
      if (demand == Demand::kWholeBlocks) return 0;
      ready &= ~lid_bit(column);
    }
    if (ready == 0 || demand == Demand::kDespiteTurns) return ready;
    ready &= ~awaiting_earlier_switches(at);
    return demand == Demand::kWholeBlocks && ready != slots_[at].pending ? 0 : ready;
  }

  bool is_dead_end(SwitchIndex at, std::size_t port) const {
    const std::vector<Port>& ports = switches_[at]->ports;
    return port != 0 && port < ports.size() && !ports[port].peer;
  }

  void mark_if_broken(SwitchIndex from, std::size_t column) {
    SwitchIndex at = from;
    for (std::size_t hop = 0; !is_dead_end(at, slot(at).in_force(column)); ++hop) {
      at = beyond(at, slots_[at].in_force(column));
      if (at == kEndOfPath || hop == slots_.size()) return;
    }
    for (at = from; at != kEndOfPath && (slot(at).urgent & lid_bit(column)) == 0;
         at = beyond(at, (*slots_[at].wanted)[column])) {
      slots_[at].urgent |= lid_bit(column);
    }
  }

  /// Plans waves of their own for the writes that lost traffic waits for, by the usual rules.
  void mend_broken_paths() {
    LidMask cut = 0;
    for (const SwitchIndex at : open_) {
      const Slot& one = slots_[at];
      for_each_set_bit(lids_differing(one.held, *one.wanted), [&](std::size_t column) {
        if (is_dead_end(at, one.held[column])) cut |= lid_bit(column);
      });
    }
    for (const SwitchIndex at : open_) {
      for_each_set_bit(slots_[at].pending & cut,
                       [&](std::size_t column) { mark_if_broken(at, column); });
    }
    for (std::size_t wave = 0; cut != 0; ++wave) {
      begin_wave();
      for (const SwitchIndex at : open_) {
        const LidMask urgent = slots_[at].pending & slots_[at].urgent;
        if (urgent == 0 || installed_[at].lagging) continue;
        const LidMask ready = ready_entries(at, Demand::kAnyEntry);
        if ((ready & urgent) != 0) ready_.emplace_back(at, ready);
      }
      if (ready_.empty()) return;
      end_wave(mending_, wave);
    }
  }

  void begin_wave() {
    ready_.clear();
    LidMask pending = contested_ = 0;
    for (const SwitchIndex at : open_) {
      contested_ |= pending & slots_[at].pending;
      pending |= slots_[at].pending;
    }
  }

  void plan_wave(std::size_t wave) {
    begin_wave();
    const auto lags = [this](SwitchIndex at) { return installed_[at].lagging; };
    // The last two are needed only for entries that are off the order or that nobody owns.
    for (const Demand demand : {Demand::kWholeBlocks, Demand::kAnyEntry, Demand::kDespiteTurns,
                                Demand::kDespiteCircles}) {
      if (demand == Demand::kWholeBlocks && wave >= kPatientWaves) continue;
      const auto forbids = [&](SwitchIndex at) {
        return lags(at) && (demand == Demand::kDespiteCircles || !installed_[at].overdue);
      };
      if (demand >= Demand::kDespiteTurns && std::ranges::any_of(open_, forbids)) {
        plan_.withheld.insert(plan_.withheld.end(), open_.begin(), open_.end());
        return open_.clear();
      }
      for (const SwitchIndex at : open_) {
        if (lags(at)) continue;
        if (const LidMask ready = ready_entries(at, demand)) ready_.emplace_back(at, ready);
      }
      if (!ready_.empty()) break;
    }
    end_wave(plan_.waves, wave);
  }

  void end_wave(std::vector<Wave>& waves, std::size_t wave) {
    if (waves.size() <= wave) waves.emplace_back();
    for (const auto& [at, ready] : ready_) {
      Slot& one = slots_[at];
      for (LidMask left = ready; left != 0; left &= left - 1) {
        const auto column = static_cast<std::size_t>(std::countr_zero(left));
        one.held[column] = (*one.wanted)[column];
      }
      waves[wave].push_back({at, index_, one.held});
      one.unknown = false;
      one.pending &= ~ready;
    }
    std::erase_if(open_, [&](SwitchIndex at) { return slots_[at].pending == 0; });
  }

  const Routes& wanted_;
  std::span<const InstalledLft> installed_;
  const Routes* previous_;
  const Network& network_;
  const repair::UnsettledPorts& ports_;
  const std::vector<std::shared_ptr<const Node>>& switches_;
  std::uint16_t index_ = 0;
  /// Pending at several switches. The other entries have nothing to wait for.
  LidMask contested_ = 0;
  std::vector<Slot> slots_;
  /// The switches that still have pending entries.
  std::vector<SwitchIndex> open_;
  std::vector<SwitchIndex> trail_;
  std::vector<std::pair<SwitchIndex, LidMask>> ready_;
  std::vector<Wave> mending_;
  WritePlan plan_;
};

std::vector<StaleBlock> stale_blocks(const Routes& wanted,
                                     std::span<const InstalledLft> installed) {
  std::vector<StaleBlock> stale;
  const std::size_t count = std::min(blocks_up_to(wanted.top_lid), kMaxLftBlocks);
  const auto in_use = ~std::bitset<kMaxLftBlocks>{} >> (kMaxLftBlocks - count);
  for (SwitchIndex at = 0; at < std::min(installed.size(), wanted.lfts.size()); ++at) {
    const InstalledLft& one = installed[at];
    if (one.idle || !wanted.topology->find(NodeRef::to_switch(at))) continue;
    // A top that falls does so last, so the blocks above the new one are in force until then.
    const SwitchInfo& info = wanted.topology->switches[at]->switch_info;
    for (const std::uint16_t index : one.table.blocks_differing_from(wanted.lfts[at])) {
      if (index < count ? !one.unknown[index]
                        : index < blocks_up_to(info.get(SwitchInfo::kLinearFdbTop)))
        stale.push_back({index, at});
    }
    if ((one.unknown & in_use).none()) continue;
    for (std::size_t index = 0; index < count; ++index) {
      if (one.unknown[index]) stale.push_back({static_cast<std::uint16_t>(index), at});
    }
  }
  std::sort(stale.begin(), stale.end());
  return stale;
}

void mark_writes_that_can_wait(WritePlan& plan, const repair::LoadedBlocks& loaded) {
  for (Wave& wave : plan.waves) {
    for (BlockWrite& write : wave) {
      const auto blocks = loaded.find(write.target);
      write.can_wait = blocks != loaded.end() && !blocks->second[write.index];
    }
  }
}

}  // namespace

WritePlan plan_writes(const Routes& routes, std::span<const InstalledLft> installed,
                      const Routes* previous) {
  Routes wanted;
  wanted.topology = routes.topology;
  wanted.order = routes.order;
  wanted.top_lid = routes.top_lid;
  std::optional<Network> fresh;
  const Network& network =
      routes.repair_state ? routes.repair_state->network : fresh.emplace(routes.topology);
  const repair::UnsettledPorts ports{*routes.topology, network};
  wanted.lfts = repair::without_stray_loops(routes, network, ports);
  ports.open_no_blind_paths(wanted.lfts, wanted.top_lid, installed);
  const std::vector<StaleBlock> stale = stale_blocks(wanted, installed);
  WritePlanner planner{wanted, installed, previous, network, ports};
  const bool is_long = stale.size() > kBlocksOfALongPlan &&
                       4 * stale.size() > installed.size() * blocks_up_to(wanted.top_lid);
  for (auto first = stale.begin(); first != stale.end();) {
    const auto end = std::find_if(first, stale.end(),
                                  [&](StaleBlock block) { return block.index != first->index; });
    planner.plan_block({first, end}, is_long);
    first = end;
  }
  WritePlan plan = std::move(planner).finish();
  if (routes.repair_state)
    mark_writes_that_can_wait(plan, routes.repair_state->in_use.loaded_blocks);
  plan.tables = std::move(wanted.lfts);
  for (SwitchIndex at = 0; at < installed.size(); ++at) {
    if (!installed[at].idle || !routes.topology->find(NodeRef::to_switch(at))) continue;
    (installed[at].lagging ? plan.withheld : plan.idle).push_back(at);
  }
  std::ranges::sort(plan.withheld);
  plan.withheld.erase(std::unique(plan.withheld.begin(), plan.withheld.end()), plan.withheld.end());
  return plan;
}

}  // namespace weft
