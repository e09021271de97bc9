#include "actors/programmer.hpp"

#include <algorithm>

namespace weft {

void Programmer::restart() {
  plan_.reset();
  step_ = Step::kAddresses;
  next_wave_ = 0;
}

SweepLog::Phase Programmer::next_phase() const {
  if (!plan_) return &SweepRecord::routing;
  const bool writes_tables =
      step_ <= Step::kTables || step_ == Step::kWaves || step_ == Step::kTops;
  return writes_tables ? &SweepRecord::programming : &SweepRecord::activation;
}

void Programmer::queue_for_each_port(Chore chore) {
  for (DeviceActor* device : context_.inventory.in_sweep()) {
    device->queue_for_each_port(Purpose::kWriting, chore);
  }
}

bool Programmer::start_next_step() {
  if (step_ >= Step::kTables && !plan_) return false;
  switch (step_) {
    case Step::kAddresses:
      write_addresses();
      break;
    case Step::kPKeys:
      for (DeviceActor* device : context_.inventory.in_sweep()) {
        device->queue(Purpose::kWriting, Chore::kPlanPKeys);
      }
      break;
    case Step::kTables:
      write_tables();
      break;
    case Step::kArmSwitchLinks:
      queue_for_each_port(Chore::kArmSwitchLink);
      break;
    case Step::kActivateSwitchLinks:
      queue_for_each_port(Chore::kActivateSwitchLink);
      break;
    case Step::kWaves:
      if (next_wave_ == plan_->writes.waves.size()) break;
      write_wave(plan_->writes.waves[next_wave_++]);
      return true;
    case Step::kTops:
      context_.inventory.for_each_switch([](SwitchActor& each) { each.write_top(); });
      break;
    case Step::kArmHostLinks:
      queue_for_each_port(Chore::kArmHostLink);
      break;
    case Step::kActivateHostLinks:
      queue_for_each_port(Chore::kActivateHostLink);
      break;
    case Step::kDone:
      return false;
  }
  step_ = static_cast<Step>(static_cast<unsigned>(step_) + 1);
  return true;
}

// Switches and the local port get their LIDs early, since traps need both.
void Programmer::write_addresses() {
  for (DeviceActor* device : context_.inventory.in_sweep()) {
    if (device->ref().is_switch() || device == context_.inventory.local()) {
      device->queue(Purpose::kWriting, Chore::kSetAddress, device->own_port().value());
    }
    if (device->standing.present) device->read_pkeys_if_unknown();
  }
}

void Programmer::write_tables() {
  Inventory& inventory = context_.inventory;
  const Routes& routes = *plan_->routes;
  if (std::exchange(context_.lanes, routes.lane_range()) != routes.lane_range()) {
    inventory.for_each_device([&](DeviceActor& device) { inventory.add_to_sweep(device); });
  }
  const bool has_lane_tables = context_.options->qos || context_.lanes != LaneRange{};
  if (has_lane_tables) queue_for_each_port(Chore::kPlanQos);
  queue_for_each_port(Chore::kSetLanes);
  inventory.for_each_switch([&](SwitchActor& each) {
    each.want_lft(routes.lfts[each.ref().index], routes.top_lid);
    if (each.standing.in_sweep)
      each.queue_for_each_port(Purpose::kWriting, Chore::kPlanEnforcement);
    if (!each.is_idle()) return;
    each.fill_lft();
    each.write_top();
  });
  write_wave(plan_->writes.before_activation);
}

void Programmer::write_wave(const Wave& wave) {
  for (auto first = wave.begin(); first != wave.end();) {
    const SwitchIndex target = first->target;
    const auto end = std::partition_point(
        first, wave.end(), [target](const BlockWrite& write) { return write.target == target; });
    if (SwitchActor* actor = context_.inventory.find_switch(NodeRef::to_switch(target))) {
      actor->write_wave(plan_, {first, end});
    }
    first = end;
  }
}

bool Programmer::finish() {
  Inventory& inventory = context_.inventory;
  inventory.for_each_switch([](SwitchActor& each) { each.settle_lft(); });
  std::vector<DeviceActor*> unfinished;
  for (DeviceActor* device : inventory.in_sweep()) {
    if (!device->standing.present) continue;
    context_.problems.resolve({Topic::kDevice, device->node().port_guid(), kManagementPort});
    if (device->has_inactive_link()) unfinished.push_back(device);
  }
  inventory.end_sweep();
  for (DeviceActor* device : unfinished) inventory.add_to_sweep(*device);
  plan_.reset();
  return unfinished.empty();
}

}  // namespace weft
