#include "routing/repair/stale_entries.hpp"

#include <algorithm>

namespace weft::repair {
namespace {

class StaleEntryClearer {
 public:
  StaleEntryClearer(PendingBlock& block, const UnsettledPorts& ports)
      : block_{block}, ports_{ports} {}

  void run(std::span<const InstalledLft> installed, Wave& writes) {
    for (const SwitchIndex at : block_.open) {
      for_each_set_bit(block_.opened(at).pending,
                       [&](std::size_t column) { walk_old_path(at, column); });
      if (block_.has_order()) clear_wrong_turns_from_waking_links(at);
      if (ports_.any_exit_blind()) clear_paths_to_blind_exits(at);
    }
    for (const SwitchIndex at : block_.open) {
      Slot& one = block_.opened(at);
      // An unanswered Set may have left either version, and only one of them was examined.
      // A block that could not be read has not been examined at all.
      if (one.unknown &&
          (one.held == Lft::kEmptyBlock || installed[at].unanswered[block_.index()])) {
        one.write_early = true;
      }
      if (!one.write_early) continue;
      writes.push_back({at, block_.index(), one.held});
      one.unknown = false;
      one.pending = lids_differing(one.held, *one.wanted);
    }
    block_.close_finished();
  }

 private:
  using Slot = PendingBlock::Slot;

  void clear_entry(SwitchIndex at, std::size_t column) {
    block_.opened(at).held[column] = kNoPort.value();
    block_.opened(at).write_early = true;
  }

  /// Such a path delivers nothing yet, so clearing an entry on it loses nothing.
  bool old_path_wakes(SwitchIndex at, std::size_t column) {
    for (std::size_t hop = 0; hop < block_.switch_count(); ++hop) {
      const std::uint8_t port = block_.slot(at).in_force(column);
      if (block_.beyond(at, port) == kNobody) break;
      if (is_inactive_switch_link(block_.node(at).ports[port])) return true;
      at = block_.beyond(at, port);
    }
    return false;
  }

  void walk_old_path(SwitchIndex from, std::size_t column) {
    const LidMask bit = lid_bit(column);
    trail_.clear();
    SwitchIndex at = from;
    while (at != kNobody && (block_.slot(at).walked & bit) == 0) {
      block_.opened(at).walked |= bit;
      trail_.push_back(at);
      const SwitchIndex next = block_.beyond(at, block_.opened(at).in_force(column));
      if (next != kNobody && (block_.opened(at).pending & bit) != 0 && block_.goes_up(next, at)) {
        const std::uint8_t onward = block_.slot(next).in_force(column);
        if (block_.goes_up(next, block_.beyond(next, onward)) && old_path_wakes(at, column)) {
          return clear_entry(at, column);
        }
      }
      at = next;
    }
    // The wanted entries make no circle by themselves, so a pending one breaks it.
    const auto culprit = std::find_if(
        std::find(trail_.begin(), trail_.end(), at), trail_.end(),
        [&](SwitchIndex on_circle) { return (block_.opened(on_circle).pending & bit) != 0; });
    if (culprit != trail_.end()) clear_entry(*culprit, column);
  }

  /// A link that comes up could lead the packets that return from there round again.
  void clear_paths_to_blind_exits(SwitchIndex at) {
    for_each_set_bit(block_.opened(at).pending, [&](std::size_t column) {
      const auto exit_at = [&](SwitchIndex hop) { return block_.slot(hop).in_force(column); };
      if (ports_.path_ends_blind(at, exit_at)) clear_entry(at, column);
    });
  }

  /// The other way to a wrong turn: an entry that stays comes down to an old one that goes up.
  void clear_wrong_turns_from_waking_links(SwitchIndex at) {
    Slot& one = block_.opened(at);
    const std::vector<Port>& ports = block_.node(at).ports;
    for_each_set_bit(one.pending, [&](std::size_t column) {
      const std::uint8_t exit = one.held[column];
      if (!block_.goes_up(at, block_.beyond(at, exit)) ||
          block_.goes_up(at, block_.beyond(at, (*one.wanted)[column])))
        return;
      for (const Port& port : ports) {
        if (!port.peer.is_switch() || !block_.goes_up(at, port.peer.index)) continue;
        if (block_.slot(port.peer.index).in_force(column) == port.peer_port.value() &&
            (is_inactive_switch_link(port) || old_path_wakes(at, column))) {
          return clear_entry(at, column);
        }
      }
    });
  }

  PendingBlock& block_;
  const UnsettledPorts& ports_;
  std::vector<SwitchIndex> trail_;
};

}  // namespace

void clear_stale_entries(PendingBlock& block, const UnsettledPorts& ports,
                         std::span<const InstalledLft> installed, Wave& writes) {
  StaleEntryClearer{block, ports}.run(installed, writes);
}

}  // namespace weft::repair
