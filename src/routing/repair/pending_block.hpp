#pragma once

#include <utility>
#include <vector>

#include "routing/graph/network.hpp"
#include "weft/routing/routes.hpp"

namespace weft::repair {

/// One block index in every switch, while its writes are planned.
class PendingBlock {
 public:
  PendingBlock(const Routes& wanted, const Network& network)
      : wanted_{wanted},
        network_{network},
        switches_{wanted.topology->switches},
        slots_(switches_.size()) {}

  void turn_to(std::uint16_t index) {
    index_ = index;
    open.clear();
  }
  std::uint16_t index() const { return index_; }
  std::size_t switch_count() const { return slots_.size(); }
  const Node& node(SwitchIndex at) const { return *switches_[at]; }
  bool has_order() const { return wanted_.order != nullptr; }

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

  /// One that `slot` has been asked for in this block, or else its `index` is another's.
  Slot& opened(SwitchIndex at) { return slots_[at]; }
  void close_finished() {
    std::erase_if(open, [&](SwitchIndex at) { return slots_[at].pending == 0; });
  }

  SwitchIndex beyond(SwitchIndex at, std::size_t port) const {
    // The network's arrays are far quicker to read than the nodes, but lack the unused links.
    if (at < network_.size() && network_.topology->switches[at] == switches_[at]) {
      if (const SwitchIndex next = network_.next(at, port); next != kNobody) return next;
    }
    const std::vector<Port>& ports = switches_[at]->ports;
    return port < ports.size() && ports[port].peer.is_switch() ? ports[port].peer.index : kNobody;
  }

  bool goes_up(SwitchIndex from, SwitchIndex to) const {
    return wanted_.order && to != kNobody && (*wanted_.order)[to] < (*wanted_.order)[from];
  }

  /// The switches that still have pending entries.
  std::vector<SwitchIndex> open;

 private:
  const Routes& wanted_;
  const Network& network_;
  const std::vector<std::shared_ptr<const Node>>& switches_;
  std::uint16_t index_ = 0;
  std::vector<Slot> slots_;
};

}  // namespace weft::repair
