#include "routing/repair/write_order.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "routing/graph/lid_masks.hpp"
#include "routing/repair/stale_entries.hpp"
#include "routing/repair/state.hpp"
#include "routing/repair/stray_loops.hpp"

namespace weft {
namespace {

/// For this many waves a block waits until it can be written whole, if others can go meanwhile.
constexpr std::size_t kPatientWaves = 6;
/// A plan for over a quarter of all blocks, and more than this, mends the broken paths first.
constexpr std::size_t kBlocksOfALongPlan = 1024;

struct StaleBlock {
  std::uint16_t index;
  SwitchIndex at;

  auto operator<=>(const StaleBlock&) const = default;
};

using Slot = repair::PendingBlock::Slot;

/// Plans one block index at a time, since entries for different LIDs never depend on each other.
///
/// An entry is written only after every entry further along its new path, so a packet follows old
/// entries and then new ones to the end. An entry that turns up also waits for the old entries that
/// come down into its switch. Under one order these rules never wait for each other in a circle.
class WritePlanner {
 public:
  WritePlanner(const Routes& wanted, std::span<const InstalledLft> installed,
               const Network& network, const repair::UnsettledPorts& ports)
      : installed_{installed}, ports_{ports}, block_{wanted, network} {}

  void plan_block(std::span<const StaleBlock> stale, bool mends_first) {
    block_.turn_to(stale.front().index);
    for (const StaleBlock& block : stale) open(block.at);
    if (ports_.any_link_inactive())
      repair::clear_stale_entries(block_, ports_, installed_, plan_.before_activation);

    if (mends_first) mend_broken_paths();
    for (std::size_t wave = 0; !block_.open.empty(); ++wave) plan_wave(wave);
  }

  WritePlan finish() && {
    plan_.waves.insert(plan_.waves.begin(), mending_.begin(), mending_.end());
    return std::move(plan_);
  }

 private:
  void open(SwitchIndex at) {
    Slot& one = block_.slot(at);
    one.held = installed_[at].table.block(block_.index());
    one.unknown = installed_[at].unknown[block_.index()];
    const SwitchInfo& info = block_.node(at).switch_info;
    // Raising the top would put whatever the block holds in force, so it is written first.
    if (one.unknown && block_.index() >= blocks_up_to(info.get(SwitchInfo::kLinearFdbTop)) &&
        one.held == Lft::kEmptyBlock && !installed_[at].lagging) {
      plan_.before_activation.push_back({at, block_.index(), *one.wanted});
      one.unknown = false;
      return;
    }
    one.pending = one.unknown ? kEveryLid : lids_differing(one.held, *one.wanted);
    block_.open.push_back(at);
  }

  bool new_path_is_clear(SwitchIndex from, std::size_t column) {
    const LidMask bit = lid_bit(column);
    trail_.clear();
    for (SwitchIndex at = block_.beyond(from, (*block_.opened(from).wanted)[column]);
         at != kNobody && (block_.slot(at).clear & bit) == 0 &&
         trail_.size() < block_.switch_count();
         at = block_.beyond(at, (*block_.opened(at).wanted)[column])) {
      if ((block_.opened(at).pending & bit) != 0) return false;
      trail_.push_back(at);
    }
    for (const SwitchIndex at : trail_) block_.opened(at).clear |= bit;
    return true;
  }

  /// The pending entries that turn up while an old entry may still come down to them.
  LidMask awaiting_earlier_switches(SwitchIndex at) {
    const Slot& one = block_.opened(at);
    LidMask turning = 0;
    for_each_set_bit(one.pending & contested_, [&](std::size_t column) {
      const bool was_up = !one.unknown && block_.goes_up(at, block_.beyond(at, one.held[column]));
      if (!was_up && block_.goes_up(at, block_.beyond(at, (*one.wanted)[column])))
        turning |= lid_bit(column);
    });
    if (turning == 0) return 0;
    LidMask arriving = 0;
    for (const Port& port : block_.node(at).ports) {
      if (!port.peer.is_switch() || !block_.goes_up(at, port.peer.index)) continue;
      const Slot& above = block_.opened(port.peer.index);
      if (above.index != block_.index() || (above.pending & turning) == 0) continue;
      const LidMask down =
          above.unknown ? kEveryLid : lids_leaving_by(above.held, port.peer_port.value());
      arriving |= above.pending & down;
    }
    return turning & arriving;
  }

  enum class Demand { kWholeBlocks, kAnyEntry, kDespiteTurns, kDespiteCircles };

  LidMask ready_entries(SwitchIndex at, Demand demand) {
    LidMask ready = block_.opened(at).pending;
    if (demand == Demand::kDespiteCircles) return ready;
    for (LidMask left = ready & contested_; left != 0; left &= left - 1) {
      const auto column = static_cast<std::size_t>(std::countr_zero(left));
      if (new_path_is_clear(at, column)) continue;
      if (demand == Demand::kWholeBlocks) return 0;
      ready &= ~lid_bit(column);
    }
    if (ready == 0 || demand == Demand::kDespiteTurns) return ready;
    ready &= ~awaiting_earlier_switches(at);
    return demand == Demand::kWholeBlocks && ready != block_.opened(at).pending ? 0 : ready;
  }

  bool is_uncabled(SwitchIndex at, std::size_t port) const {
    const std::vector<Port>& ports = block_.node(at).ports;
    return port != 0 && port < ports.size() && !ports[port].peer;
  }

  void mark_if_broken(SwitchIndex from, std::size_t column) {
    SwitchIndex at = from;
    for (std::size_t hop = 0; !is_uncabled(at, block_.slot(at).in_force(column)); ++hop) {
      at = block_.beyond(at, block_.opened(at).in_force(column));
      if (at == kNobody || hop == block_.switch_count()) return;
    }
    for (at = from; at != kNobody && (block_.slot(at).urgent & lid_bit(column)) == 0;
         at = block_.beyond(at, (*block_.opened(at).wanted)[column])) {
      block_.opened(at).urgent |= lid_bit(column);
    }
  }

  /// Plans waves of their own for the writes that lost traffic waits for, by the usual rules.
  void mend_broken_paths() {
    LidMask cut = 0;
    for (const SwitchIndex at : block_.open) {
      const Slot& one = block_.opened(at);
      for_each_set_bit(lids_differing(one.held, *one.wanted), [&](std::size_t column) {
        if (is_uncabled(at, one.held[column])) cut |= lid_bit(column);
      });
    }
    for (const SwitchIndex at : block_.open) {
      for_each_set_bit(block_.opened(at).pending & cut,
                       [&](std::size_t column) { mark_if_broken(at, column); });
    }
    for (std::size_t wave = 0; cut != 0; ++wave) {
      begin_wave();
      for (const SwitchIndex at : block_.open) {
        const LidMask urgent = block_.opened(at).pending & block_.opened(at).urgent;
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
    for (const SwitchIndex at : block_.open) {
      contested_ |= pending & block_.opened(at).pending;
      pending |= block_.opened(at).pending;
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
      if (demand >= Demand::kDespiteTurns && std::ranges::any_of(block_.open, forbids)) {
        plan_.withheld.insert(plan_.withheld.end(), block_.open.begin(), block_.open.end());
        return block_.open.clear();
      }
      for (const SwitchIndex at : block_.open) {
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
      Slot& one = block_.opened(at);
      for (LidMask left = ready; left != 0; left &= left - 1) {
        const auto column = static_cast<std::size_t>(std::countr_zero(left));
        one.held[column] = (*one.wanted)[column];
      }
      waves[wave].push_back({at, block_.index(), one.held});
      one.unknown = false;
      one.pending &= ~ready;
    }
    block_.close_finished();
  }

  std::span<const InstalledLft> installed_;
  const repair::UnsettledPorts& ports_;
  /// Pending at several switches. The other entries have nothing to wait for.
  LidMask contested_ = 0;
  repair::PendingBlock block_;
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

WritePlan repair::order_writes(const Routes& routes, std::span<const InstalledLft> installed) {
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
  // Last, so that being overdue only ever takes entries away.
  repair::send_no_strays_to_overdue(wanted.lfts, network, *routes.topology, installed);
  const std::vector<StaleBlock> stale = stale_blocks(wanted, installed);
  WritePlanner planner{wanted, installed, network, ports};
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
