#pragma once

#include <memory>
#include <vector>

#include "actors/monitor/sliced_walk.hpp"
#include "weft/actors/sweep_record.hpp"

namespace weft {

/// The background reads that find what no trap has announced.
class PeriodicSweeper {
 public:
  PeriodicSweeper(EventLoop& loop, const DeviceContext& context, Inventory& inventory);

  /// Starts the timers, or restarts them with new options.
  void start();
  void stop();
  /// For a new master: starts, and catches up on what discovery could not do before the election.
  void take_charge(bool had_company, Duration discovery_took);
  /// True once, if another manager may have written to the ports after they were read.
  bool take_doubt_of_ports() { return std::exchange(doubts_ports_, false); }
  bool is_taking_charge() const { return first_walk_.is_under_way(); }

  /// One SMP for each switch.
  void sweep_lightly();
  /// Every link and every port.
  void sweep_deeply();
  /// Audits everything, but not too often: with a duplicate GUID, every audit finds cause for the
  /// next.
  void look_for_stray_sets();
  /// To what a change that these reads find is put down.
  SweepCause cause() const { return cause_; }
  void set_cause(SweepCause cause) { cause_ = cause; }

 private:
  void on_tick();
  void audit_some();
  void audit_unsearched();
  void renew_leases();
  void take_charge_of(DeviceActor& device);

  EventLoop& loop_;
  const DeviceContext& context_;
  Inventory& inventory_;
  std::unique_ptr<Timer> timer_;
  std::unique_ptr<Timer> search_timer_;
  SlicedWalk first_walk_;
  SlicedWalk link_walk_;
  SlicedWalk deep_walk_;
  SlicedWalk search_walk_;
  SlicedWalk lease_walk_;
  TimePoint next_search_;
  std::vector<NodeRef> unsearched_;
  SweepCause cause_ = SweepCause::kTimer;
  bool audit_is_next_ = false;
  /// A cable moved before the election leaves no flag, so the first light sweep checks them all.
  bool doubts_links_ = false;
  /// Inactive links cannot wait for that.
  bool doubts_inactive_links_ = false;
  bool doubts_ports_ = false;
  std::size_t next_audited_ = 0;
  TimePoint leases_renewed_;
};

}  // namespace weft
