#include "actors/programmer.hpp"

#include <algorithm>

#include "actors/letting_go.hpp"

namespace weft {

namespace {

// Its old LID may be in use behind a link that is about to be activated.
bool is_live_under_another_lid(const Node& node) {
  const PortInfo& port = node.end_port().info;
  return !node.is_switch() && port.state() > PortState::kInit &&
         port.get(PortInfo::kLid) != node.lid;
}

}  // namespace

void Programmer::restart() {
  plan_.reset();
  step_ = Step::kAddresses;
  current_step_ = Step::kDone;
  next_wave_ = 0;
  unfinished_.clear();
}

SweepLog::Phase Programmer::next_phase() const {
  if (!plan_) return &SweepRecord::routing;
  const bool writes_tables =
      step_ <= Step::kTables || step_ == Step::kWaves || step_ == Step::kTops;
  return writes_tables ? &SweepRecord::programming : &SweepRecord::activation;
}

bool Programmer::start_next_step() {
  if (step_ == Step::kDone || (step_ >= Step::kTables && !plan_)) return false;
  if (step_ == Step::kWaves && next_wave_ < plan_->writes.waves.size()) {
    write_wave(plan_->writes.waves[next_wave_++]);
    return true;
  }
  if (step_ == Step::kTables) write_tables();
  if (step_ == Step::kTops) {
    context_.inventory.for_each_switch([](SwitchActor& each) { each.write_top(); });
  }
  if (step_ == Step::kArmHostLinks) last_looks_left_ = 0;
  if (step_ == Step::kLastLook && last_looks_left_ > 0) {
    --last_looks_left_;
    context_.inventory.for_each_switch([](SwitchActor& each) { each.take_last_look(); });
  }
  current_step_ = std::exchange(step_, static_cast<Step>(static_cast<unsigned>(step_) + 1));
  next_device_ = 0;
  return true;
}

bool Programmer::hand_out_more() {
  const bool visits_devices = current_step_ != Step::kDone &&
                              (current_step_ < Step::kWaves || current_step_ > Step::kLastLook);
  if (!visits_devices) return false;
  const std::vector<DeviceActor*>& devices = context_.inventory.in_sweep();
  for (std::size_t ports = 0; next_device_ < devices.size(); ++next_device_) {
    if (ports >= kPortsPerSlice) return true;
    DeviceActor& device = *devices[next_device_];
    ports += device.node().ports.size();
    if (device.standing.present) hand_out(device);
  }
  current_step_ = Step::kDone;
  return false;
}

void Programmer::hand_out(DeviceActor& device) {
  const auto for_each_port = [&](Chore chore) {
    device.queue_for_each_port(Purpose::kWriting, chore);
  };
  switch (current_step_) {
    case Step::kAddresses:
      // Switches and the local port get their LIDs early, since traps need both.
      if (device.ref().is_switch() || &device == context_.inventory.local()) {
        device.queue(Purpose::kWriting, Chore::kSetAddress, device.own_port().value());
      }
      return device.read_pkeys_if_unknown();
    case Step::kPKeys:
      return device.queue(Purpose::kWriting, Chore::kPlanPKeys);
    case Step::kTables:
      if (context_.options->qos || context_.lanes != LaneRange{}) for_each_port(Chore::kPlanQos);
      if (device.ref().is_switch()) for_each_port(Chore::kPlanEnforcement);
      if (is_live_under_another_lid(device.node())) for_each_port(Chore::kSetAddress);
      return for_each_port(Chore::kSetLanes);
    case Step::kArmSwitchLinks:
    case Step::kActivateSwitchLinks:
      if (!device.ref().is_switch()) return;
      return for_each_port(current_step_ == Step::kArmSwitchLinks ? Chore::kArmSwitchLink
                                                                  : Chore::kActivateSwitchLink);
    case Step::kArmHostLinks:
      return for_each_port(Chore::kArmHostLink);
    case Step::kActivateHostLinks:
      return for_each_port(Chore::kActivateHostLink);
    case Step::kCheck:
      context_.problems.resolve({Topic::kDevice, device.node().port_guid(), kManagementPort});
      if (device.is_unfinished()) unfinished_.push_back(&device);
      return;
    default:
      return;
  }
}

void Programmer::write_tables() {
  Inventory& inventory = context_.inventory;
  const Routes& routes = *plan_->routes;
  if (std::exchange(context_.lanes, routes.lane_range()) != routes.lane_range()) {
    inventory.for_each_device([&](DeviceActor& device) { inventory.add_to_sweep(device); });
  }
  inventory.for_each_switch([&](SwitchActor& each) {
    each.want_lft(plan_->writes.tables[each.ref().index], routes.top_lid);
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
  auto replaced = std::make_shared<std::vector<Lft>>();
  replaced->reserve(inventory.switch_slots());
  inventory.for_each_switch([&](SwitchActor& each) { replaced->push_back(each.settle_lft()); });
  let_go(workers_, std::move(replaced));
  inventory.end_sweep();
  for (DeviceActor* device : unfinished_) inventory.add_to_sweep(*device);
  let_go(workers_, std::move(plan_));
  return unfinished_.empty();
}

}  // namespace weft
