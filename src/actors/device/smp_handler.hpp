#pragma once

#include <algorithm>
#include <span>

#include "actors/device/device_context.hpp"

namespace weft {

/// The steps of a sweep, in their order. Each starts when the last is confirmed.
enum class SweepStep : std::uint8_t {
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

/// One part of a device's actor: it looks after one attribute, and takes its turns in the device's
/// queue. To add one, make it a member of the actor.
class SmpHandler {
 public:
  explicit SmpHandler(DeviceActor& device);
  SmpHandler(const SmpHandler&) = delete;
  virtual ~SmpHandler() = default;

  /// Its number among the device's handlers.
  std::uint8_t place() const { return place_; }

  /// Fills in `smp` if the task needs one.
  virtual bool compose(SmpTask task, Smp& smp) = 0;
  /// Takes an answer, a refusal or a timeout.
  virtual void complete(SmpTask task, const Smp& smp, const SmpReply& reply) = 0;
  /// What was composed will not be sent, or not again.
  virtual void withdraw(SmpTask /*task*/) {}
  virtual std::optional<DrPath> path_for(SmpTask task) const;

  /// Queues its share of the step.
  virtual void start(SweepStep /*step*/) {}
  /// Reads back what it wrote, to find what changed behind this manager's back.
  virtual void audit() {}
  /// The device has just been found, perhaps not for the first time.
  virtual void on_arrival() {}
  /// Its node has then been filled from a stored state, in place of the first reads.
  virtual void on_recall() {}
  /// The device may have been reset, so nothing that was written to it can be counted on.
  virtual void forget() {}
  /// The device's tasks are gone, those in flight too.
  virtual void on_tasks_dropped() {}

 protected:
  void queue(Purpose purpose, std::uint8_t operation, std::uint32_t first = 0,
             std::size_t count = 1);
  /// If that task is waiting, it goes next.
  void hasten(Purpose purpose, std::uint8_t operation, std::uint32_t index);
  void queue_for_each_port(Purpose purpose, std::uint8_t operation);
  const DeviceContext& context() const;

  static bool compose_get(Smp& smp, AttributeId attribute, std::uint32_t modifier = 0) {
    smp.method = Method::kGet;
    smp.attribute = attribute;
    smp.modifier = modifier;
    return true;
  }
  static bool compose_set(Smp& smp, AttributeId attribute, std::uint32_t modifier,
                          std::span<const std::uint8_t> data) {
    compose_get(smp, attribute, modifier);
    smp.method = Method::kSet;
    std::copy(data.begin(), data.end(), smp.data.begin());
    return true;
  }

  DeviceActor& device_;

 private:
  std::uint8_t place_;
};

}  // namespace weft
