#pragma once

#include <bitset>
#include <cstdint>
#include <span>
#include <vector>

#include "weft/routing/routes.hpp"

namespace weft {

/// What one switch holds.
struct InstalledLft {
  /// Entries above the switch's LinearFDBTop are not in force, and read as `kNoPort` here.
  Lft table;
  /// Blocks to write whatever `table` says: never read, or their last Set went unanswered.
  std::bitset<kMaxLftBlocks> unknown;
  /// No traffic crosses it, since it has no Active link. Such a switch is given its whole new
  /// table before any link is activated, so the plan leaves it out.
  bool idle = false;
  /// It is slow or silent. The waves leave out its writes, and those that would have to wait for
  /// them.
  bool lagging = false;
  /// It has lagged for so long that only writes which could close a loop, of either kind, wait for
  /// it.
  bool overdue = false;
  /// The unknown blocks that a Set may have changed, so that they need not be as `table` says.
  std::bitset<kMaxLftBlocks> unanswered;
  /// What those Sets were last bringing it to.
  Lft offered;
};

struct BlockWrite {
  SwitchIndex target;
  std::uint16_t index;
  LftBlock block;
  /// No traffic between hosts waits for it, so the switch's other writes of the wave go first.
  bool can_wait = false;
};

/// Writes that may land in any order. A block appears at most once.
using Wave = std::vector<BlockWrite>;

struct WritePlan {
  /// Clears entries that would become dangerous when a link that is not yet Active comes up.
  Wave before_activation;
  /// Sent once the links between switches are Active; each wave after the last is confirmed.
  std::vector<Wave> waves;
  /// What each switch ends with: the wanted table, less entries that send an absent LID in a
  /// circle.
  std::vector<Lft> tables;
  /// The switches that do not reach their table because of one that lags, in rising order.
  std::vector<SwitchIndex> withheld;
  /// The switches that must be given their whole table first, in rising order.
  std::vector<SwitchIndex> idle;
};

/// Orders the writes from `installed` (by switch index) to `routes`, so that no forwarding loop
/// exists at any moment, and no credit loop either while both obey one turn order.
/// `previous` is what the switches were last being brought to, if anything.
WritePlan plan_writes(const Routes& routes, std::span<const InstalledLft> installed,
                      const Routes* previous);

}  // namespace weft
