#pragma once

#include <memory>

#include "actors/route_planner.hpp"
#include "actors/sweep_log.hpp"

namespace weft {

/// Hands a plan to the device actors in a safe order. Each step starts when the last is confirmed.
class Programmer {
 public:
  enum class Step : std::uint8_t {
    // These two need no routes, and so run while the workers compute them.
    kAddresses,
    kPKeys,
    /// Whatever a link needs before it carries traffic, and the whole table of an idle switch.
    kTables,
    kArmSwitchLinks,
    kActivateSwitchLinks,
    /// The tables of the switches that carry traffic, which may use the links just activated.
    kWaves,
    /// Entries above the old top take effect only now, when all of them are in place.
    kTops,
    /// Makes up for the traps that could not reach a new master until now.
    kLastLook,
    /// A host comes last, so that it finds its routes, its keys and the SA ready.
    kArmHostLinks,
    kActivateHostLinks,
    kCheck,
    kDone,
  };

  Programmer(Workers& workers, DeviceContext& context) : workers_{workers}, context_{context} {}

  void on_new_term() { last_looks_left_ = kLastLooks; }

  void restart();
  void set_plan(std::shared_ptr<const Plan> plan) { plan_ = std::move(plan); }
  const Plan* plan() const { return plan_.get(); }
  Step next_step() const { return step_; }
  SweepLog::Phase next_phase() const;
  /// False if the next step must wait for the plan.
  bool start_next_step();
  /// Gives the step to some more devices, since all at once would hold up the reactor.
  /// False once every device has it.
  bool hand_out_more();
  /// After the last step. False if some device is not as it should be.
  bool finish();

 private:
  /// A look that finds news is repeated, but a flapping link must not keep the hosts waiting.
  static constexpr unsigned kLastLooks = 3;

  void hand_out(DeviceActor& device);
  void write_tables();
  void write_wave(const Wave& wave);

  Workers& workers_;
  DeviceContext& context_;
  std::shared_ptr<const Plan> plan_;
  unsigned last_looks_left_ = 0;
  Step step_ = Step::kDone;
  Step current_step_ = Step::kDone;
  std::size_t next_device_ = 0;
  std::size_t next_wave_ = 0;
  std::vector<DeviceActor*> unfinished_;
};

}  // namespace weft
