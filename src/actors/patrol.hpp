#pragma once

#include <memory>
#include <vector>

#include "actors/discovery.hpp"
#include "actors/tour.hpp"
#include "weft/actors/sweep_record.hpp"

namespace weft {

/// The background reads that find what no trap has announced.
class Patrol {
 public:
  Patrol(EventLoop& loop, DeviceContext& context);

  /// Starts the timers, or restarts them with new options.
  void start();
  void stop();
  /// For a new master: starts, and catches up on what discovery could not do before the election.
  void take_charge(bool had_company);

  /// One SMP for each switch.
  void sweep_lightly();
  /// Every link and every port.
  void sweep_deeply();
  /// Audits everything, but not too often: with a duplicate GUID, every audit finds cause for the
  /// next.
  void look_for_strays();
  /// To what a change that the patrol finds is put down.
  SweepCause cause() const { return cause_; }
  void set_cause(SweepCause cause) { cause_ = cause; }

 private:
  void on_tick();
  void audit_some();
  void search_for_strays();
  void renew_leases();
  void doubt_inactive_links(DeviceActor& device);

  EventLoop& loop_;
  DeviceContext& context_;
  Inventory& inventory_;
  std::unique_ptr<Timer> timer_;
  std::unique_ptr<Timer> stray_timer_;
  Tour first_tour_;
  Tour link_tour_;
  Tour deep_tour_;
  Tour stray_tour_;
  Tour lease_tour_;
  TimePoint next_stray_search_;
  std::vector<NodeRef> unsearched_;
  SweepCause cause_ = SweepCause::kTimer;
  bool audit_is_next_ = false;
  /// A cable moved before the election leaves no flag, so the first light sweep checks them all.
  bool doubts_links_ = false;
  /// Inactive links of these kinds cannot wait for that.
  bool doubts_switch_links_ = false;
  bool doubts_host_links_ = false;
  std::size_t next_audited_ = 0;
  TimePoint leases_renewed_;
};

}  // namespace weft
