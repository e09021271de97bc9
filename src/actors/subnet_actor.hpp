#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "actors/election_actor.hpp"
#include "actors/patrol.hpp"
#include "actors/programmer.hpp"
#include "actors/registrar.hpp"

namespace weft {

/// Runs sweeps. Bring-up, repair, restart and takeover are one path: wait until the reads are
/// quiet, take a snapshot, get a plan for it, and hand out whatever differs.
class SubnetActor {
 public:
  struct Colleagues {
    Discovery& discovery;
    ElectionActor& election;
    Patrol& patrol;
  };

  SubnetActor(const Surroundings& surroundings, DeviceContext& context, Colleagues colleagues);

  void observe(SubnetObserver& observer) { observers_.push_back(&observer); }
  const std::vector<SubnetObserver*>& observers() const { return observers_; }
  const Published<SubnetView>& view() const { return view_; }
  bool is_idle() const;

  /// Something has changed or finished. Safe to call from the middle of any actor's work.
  void advance_soon();
  void rediscover();
  void on_trap() { sweep_.open(SweepCause::kTrap); }
  void on_request() { sweep_.open(SweepCause::kRequest); }
  void resweep();
  void on_routing_options_changed() { planner_.start_afresh(); }
  void when_blocks_settle(Task task);

 private:
  enum class Phase : std::uint8_t {
    kStopped,
    /// Reading, or with nothing to do.
    kWatching,
    kAssigningLids,
    kProgramming,
  };

  void start_term(std::uint64_t term);
  void advance();
  void watch();
  bool reads_are_quiet();
  bool has_link();
  bool holds_mastership();
  void start_pass();
  bool prepare_switches(const Topology& topology);
  void on_plan(const RoutePlanner::Outcome& outcome);
  void program();
  void complete_sweep();
  void fail_sweep(std::string reason);
  void close_sweep();
  void ask_switches_cut_off(const Routes* before, const Topology& now, const Findings& findings);
  /// With the routes in force, unless others are given.
  void publish_view(RoutesPtr routes = nullptr);
  void schedule_retry();
  void retry();

  EventLoop& loop_;
  Workers& workers_;
  DeviceContext& context_;
  Inventory& inventory_;
  Discovery& discovery_;
  ElectionActor& election_;
  Patrol& patrol_;
  Registrar registrar_;
  RoutePlanner planner_;
  Programmer programmer_;
  SweepLog sweep_;
  std::unique_ptr<Timer> patience_timer_;
  std::unique_ptr<Timer> retry_timer_;
  std::vector<SubnetObserver*> observers_;
  std::vector<Task> block_waiters_;
  Published<SubnetView> view_;

  Phase phase_ = Phase::kStopped;
  /// Counts discoveries from scratch, so that what an earlier one started can be told apart.
  std::uint64_t term_ = 0;
  bool advance_is_due_ = false;
  bool in_charge_ = false;
  RoutesPtr in_force_;
  std::uint64_t swept_revision_ = 0;
  /// Tables other than `in_force_` and the latest may have been in the switches during the sweep.
  bool was_interrupted_ = false;
  bool has_unfinished_devices_ = false;
  std::optional<SweepLog::Mark> resweep_started_;
  bool resweep_again_ = false;
  std::uint64_t reads_at_last_look_ = 0;
  bool out_of_patience_ = false;
  std::optional<std::uint64_t> quiet_revision_;
  unsigned retries_ = 0;
};

}  // namespace weft
