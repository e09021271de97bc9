#pragma once

#include "actors/failover/state_keeper.hpp"

namespace weft {

/// Ends a mastership in good order, when the manager stops or a stronger one has appeared: it lets
/// the sweep finish, writes the final state, and hands over once the successor has that. Every wait
/// is bounded, and the master works on through the first.
class StepDown {
 public:
  struct Colleagues {
    const Inventory& inventory;
    ElectionActor& election;
    ViewPublisher& views;
    std::optional<StateKeeper>& keeper;
    const MirrorServer& server;
    const JournalWriter& disk;
    Marks& marks;
  };

  /// `on_end` runs when the final state is no longer needed.
  StepDown(EventLoop& loop, Colleagues colleagues, Task on_end);

  void hand_over_to(Guid successor);
  /// `done` runs when the process may end.
  void stop(bool may_hand_over, Task done);
  bool is_under_way() const { return stage_ != Stage::kNone; }

 private:
  enum class Stage : std::uint8_t { kNone, kSettling, kClosing, kAwaitingSuccessor, kLingering };

  void enter(Stage stage, Duration longest);
  void on_tick();
  bool is_ready_to_close() const;
  void close();
  void hand_over();
  bool successor_is_current() const;
  bool has_been_redirected() const;
  void finish();

  EventLoop& loop_;
  Colleagues with_;
  Task on_end_;
  std::unique_ptr<Timer> timer_;
  Stage stage_ = Stage::kNone;
  TimePoint since_;
  TimePoint deadline_;
  std::optional<Guid> successor_;
  /// Set while the manager is stopping.
  Task on_stopped_;
};

}  // namespace weft
