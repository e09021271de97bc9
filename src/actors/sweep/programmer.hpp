#pragma once

#include <memory>

#include "actors/discovery/fabric_reader.hpp"
#include "actors/sweep/route_planner.hpp"
#include "actors/sweep/sweep_log.hpp"

namespace weft {

/// Hands a plan to the device actors in a safe order. Each step starts when the last is confirmed.
class Programmer {
 public:
  /// `wake` runs when a pause is over.
  Programmer(EventLoop& loop, Workers& workers, FabricReader& fabric, Task wake);

  void begin(Scope scope);
  void set_plan(std::shared_ptr<const Plan> plan) { plan_ = std::move(plan); }
  const Plan* plan() const { return plan_.get(); }
  SweepStep next_step() const { return step_; }
  SweepLog::Phase next_phase() const;
  /// The step under way has writes for devices that lag, and cannot end without them.
  bool waits_for_laggards() const { return scope_ == Scope::kEverything || needs_laggards_; }
  /// Gives the step to some more devices, since all at once would hold up the reactor.
  /// False once every device has it.
  bool hand_out_more();
  /// False while the step must be waited for. It may decide to repeat steps, or interrupt the
  /// sweep.
  bool ends_step();
  /// False if the next step must wait for the plan.
  bool start_next_step();
  /// After the last step. False if some device is not as it should be.
  bool finish();
  void abort();

 private:
  /// A look that finds news is repeated, but a flapping link must not keep the hosts waiting.
  static constexpr unsigned kLastLooks = 3;

  void hand_out(DeviceActor& device);
  void check(DeviceActor& device);
  bool report(DeviceActor& device);
  bool is_planned(const SwitchActor& actor) const;
  void want_table(SwitchActor& actor);
  void fill_if_idle(SwitchActor& actor);
  void write_tables();
  void write_wave(const Wave& wave);
  void take_last_look();
  bool are_switch_links_active();
  bool are_hosts_done();
  void go_back_to(SweepStep step, unsigned round);
  /// Calls `visit(SwitchActor&)` for each switch whose table the plan brings wholly up to date.
  template <class Visit>
  void for_each_planned_switch(Visit&& visit);

  Workers& workers_;
  FabricReader& fabric_;
  Inventory& inventory_;
  std::unique_ptr<Timer> pause_timer_;
  std::shared_ptr<const Plan> plan_;
  Scope scope_ = Scope::kSound;
  SweepStep step_ = SweepStep::kDone;
  SweepStep current_step_ = SweepStep::kDone;
  std::size_t next_device_ = 0;
  std::size_t next_wave_ = 0;
  unsigned last_looks_left_ = kLastLooks;
  unsigned activation_rounds_ = 0;
  unsigned host_rounds_ = 0;
  /// A switch that the step has writes for, but that has failed.
  const SwitchActor* failed_ = nullptr;
  bool needs_laggards_ = false;
  bool is_all_done_ = true;
};

}  // namespace weft
