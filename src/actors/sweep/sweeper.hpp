#pragma once

#include <optional>

#include "actors/monitor/periodic_sweeper.hpp"
#include "actors/sweep/balance_keeper.hpp"
#include "actors/sweep/key_manager.hpp"
#include "actors/sweep/lag_policy.hpp"
#include "actors/sweep/lid_manager.hpp"
#include "actors/sweep/link_bouncer.hpp"
#include "actors/sweep/programmer.hpp"
#include "actors/sweep/view_publisher.hpp"

namespace weft {

/// Runs a master's sweeps, for one term. Bring-up, repair, restart and takeover are one path: wait
/// for the reads, admit what the sweep covers, get a plan for it, and hand out whatever differs.
class Sweeper {
 public:
  struct Colleagues {
    FabricReader& fabric;
    const ElectionActor& election;
    StoredBooks& books;
    ViewPublisher& views;
    SweepLog& log;
  };

  /// `wake` must see to it that `advance` is called soon, but not at once.
  Sweeper(const Environment& environment, Colleagues colleagues, const Task& wake);

  const Term& term() const { return term_; }
  bool is_idle() const;
  /// The switches hold `routes` already, so the SA can serve and repairs can run at once.
  void resume(RoutesPtr routes, std::uint64_t graph);
  /// Every device has been through a sweep of this term.
  bool has_swept() const { return has_swept_; }
  bool is_settled() const { return has_swept_ && !scope_ && !agenda_.is_due(); }
  /// Also, every switch has confirmed the routes of the last view.
  bool holds_routes() const;

  void advance();
  /// Call before destroying it, unless the process is ending.
  void stop();

  void resweep();
  /// Sweeps the ports whose P_Keys the present options change.
  void repartition();
  PeriodicSweeper& periodic() { return periodic_; }
  RoutePlanner& planner() { return planner_; }
  BalanceKeeper& balance() { return balance_; }

 private:
  struct Admission {
    Scope asked;
    Scope given;
    std::uint64_t serial;
  };

  void take_up_resweep();
  std::optional<Scope> next_scope() const;
  bool reads_allow(Scope scope);
  void try_to_start(Scope asked);
  bool prepare_switches();
  void on_plan(std::uint32_t epoch, const RoutePlanner::Outcome& outcome);
  void program();
  void complete_sweep();
  void fail_sweep(std::string reason);
  Findings close_sweep();
  void ask_switches_cut_off(const Routes* before, const Topology& now, const Findings& findings);
  void rest();

  Workers& workers_;
  FabricReader& fabric_;
  Inventory& inventory_;
  Agenda& agenda_;
  StoredBooks& books_;
  ViewPublisher& views_;
  SweepLog& log_;
  Task wake_;
  Term term_;
  LidManager lids_;
  KeyManager keys_;
  RoutePlanner planner_;
  LinkBouncer bouncer_;
  BalanceKeeper balance_;
  Programmer programmer_;
  LagPolicy lag_policy_;
  PeriodicSweeper periodic_;
  std::unique_ptr<Timer> patience_timer_;
  Backoff retries_;

  /// Of the sweep under way, or of the one that has just been interrupted.
  std::optional<Scope> scope_;
  /// The scope that the repair which is due must have, as its last plan has shown.
  std::optional<Scope> repair_scope_;
  bool has_swept_ = false;
  /// The last one, which holds while the agenda's serial does.
  std::optional<Admission> admission_;
  RoutesPtr in_force_;
  /// Tables other than `in_force_` and the latest may have been in the switches during the sweep.
  bool was_interrupted_ = false;
  /// Some switches hold older tables than `in_force_`, because one lags.
  bool has_withheld_ = false;
  std::optional<SweepLog::Mark> resweep_started_;
  bool resweep_again_ = false;
  unsigned repartitions_ = 0;
};

}  // namespace weft
