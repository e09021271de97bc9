#pragma once

#include <memory>
#include <vector>

#include "actors/discovery.hpp"
#include "weft/actors/sweep_record.hpp"

namespace weft {

/// The background reads that find what no trap has announced.
class Patrol {
 public:
  Patrol(EventLoop& loop, DeviceContext& context);

  /// Starts the timers, or restarts them with new options.
  void start();
  void stop();
  /// The links were identified before PortStateChange was first cleared, so one that was moved
  /// in between has left no trace. The next light sweep checks them all.
  void doubt_links() { doubts_links_ = true; }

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
  void audit_everything();
  void audit_some();
  void search_for_strays();
  void audit(DeviceActor& device);
  void renew_leases();

  EventLoop& loop_;
  DeviceContext& context_;
  Inventory& inventory_;
  std::unique_ptr<Timer> timer_;
  std::unique_ptr<Timer> stray_timer_;
  TimePoint next_stray_search_;
  std::vector<NodeRef> unsearched_;
  SweepCause cause_ = SweepCause::kTimer;
  bool audit_is_next_ = false;
  bool doubts_links_ = false;
  std::size_t next_audited_ = 0;
  TimePoint leases_renewed_;
};

}  // namespace weft
