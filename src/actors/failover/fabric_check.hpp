#pragma once

#include <deque>

#include "actors/election/election_actor.hpp"
#include "actors/monitor/sliced_walk.hpp"
#include "weft/state/recovered_state.hpp"

namespace weft {

/// The reads that must come between filling the inventory from a state and the election: three
/// SMPs for each switch, and one for each host that may be a manager. What they find, a pulled
/// cable or a rival, is handled as it would be at any other time. A device that hangs holds the
/// check up only if it may be a manager.
class FabricCheck {
 public:
  /// `wake` runs every millisecond, until the check is destroyed.
  FabricCheck(EventLoop& loop, FabricReader& fabric, const ElectionActor& election,
              const RecoveredState& recovered, Task wake);
  ~FabricCheck() { life_.request_stop(); }
  void stop() { walk_.stop(); }

  /// Goes on as far as the answers allow.
  void advance();
  bool has_read_switches() const { return stage_ > Stage::kSwitches; }
  bool reads_hosts() const { return stage_ == Stage::kHosts; }
  bool is_done() const;
  /// Whether the ports that have been read are as the state has them.
  Result<> outcome() const;

 private:
  enum class Stage : std::uint8_t { kSwitches, kWithoutHosts, kHosts };

  void visit(DeviceActor& device);
  void read_manager(Guid port);
  void begin(Stage stage);
  bool has_answers() const { return !walk_.is_under_way() && awaited_.empty(); }

  FabricReader& fabric_;
  const ElectionActor& election_;
  const RecoveredState& recovered_;
  std::stop_source life_;
  std::unique_ptr<Timer> timer_;
  SlicedWalk walk_;
  Stage stage_ = Stage::kSwitches;
  std::deque<NodeRef> awaited_;
  TimePoint awaited_at_;
  std::set<Guid> managers_;
  /// Any host may be a manager, or hold an M_Key that the state does not show.
  bool needs_every_answer_;
  Result<> samples_;
};

}  // namespace weft
