#pragma once

#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "harness/simulator.hpp"
#include "weft/routing/routes.hpp"

namespace weft::bench {

/// Plays a manager's writes over the tables from before a fault, to tell when traffic flowed again:
/// when every host that was left had a path to every other, and kept one.
class TrafficReplay {
 public:
  /// `left` is what the fault leaves of the fabric. Its nodes are matched to `before` by GUID.
  TrafficReplay(const Routes& before, Topology left);

  void play(std::span<const harness::LftWrite> writes);

  /// Whether all traffic flows after the writes so far.
  bool flows();

  /// The time of the last write without which some traffic would not flow; nothing if none was
  /// needed. `flows` must hold. It takes the later writes back.
  std::optional<harness::Clock::time_point> rewind_to_last_needed_write();

 private:
  struct Replaced {
    harness::Clock::time_point time;
    SwitchIndex at;
    std::uint32_t block;
    LftBlock ports;
  };

  bool arrives(SwitchIndex from, std::size_t lid) const;
  bool arrives_from_all(std::size_t lid) const;

  Topology topology_;
  std::unordered_map<Guid, SwitchIndex> index_of_;
  std::vector<Lft::Row> tables_;
  /// The switches that have hosts.
  std::vector<SwitchIndex> senders_;
  /// By LID: its host, if it has one.
  std::vector<NodeRef> hosts_;
  /// By LID: known to be reached from everywhere.
  std::vector<bool> is_reached_;
  std::vector<Replaced> history_;
};

}  // namespace weft::bench
