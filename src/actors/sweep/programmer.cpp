#include "actors/sweep/programmer.hpp"

#include <algorithm>

#include "weft/base/assert.hpp"

namespace weft {
namespace {

// A link that was in doubt at its turn gets further rounds, after a pause that doubles. One that
// was simply not activated uses up several.
constexpr unsigned kActivationRounds = 9;
constexpr unsigned kRoundsOfARefusal = 5;
constexpr unsigned kHostRounds = 7;
constexpr std::chrono::milliseconds kFirstActivationPause{1};
// Those that are hurried take half of the widest window at most.
constexpr std::ptrdiff_t kMostHurried = 16;
constexpr std::ptrdiff_t kWritesNotWorthHurrying = 2;
// The reads that a last look starts may never go quiet.
constexpr std::chrono::seconds kLongestLastLook{1};

bool visits_devices(SweepStep step) {
  return step < SweepStep::kWaves || (step > SweepStep::kLastLook && step < SweepStep::kDone);
}

}  // namespace

Programmer::Programmer(EventLoop& loop, Workers& workers, FabricReader& fabric, Task wake)
    : workers_{workers},
      fabric_{fabric},
      inventory_{fabric.inventory},
      pause_timer_{loop.make_timer(std::move(wake))} {}

void Programmer::begin(Scope scope) {
  scope_ = scope;
  step_ = scope == Scope::kRepair ? SweepStep::kTables : SweepStep::kAddresses;
  current_step_ = SweepStep::kDone;
  next_wave_ = activation_rounds_ = host_rounds_ = 0;
  needs_laggards_ = false;
  failed_ = nullptr;
  is_all_done_ = true;
  // A repair visits no device, and so most of its steps are empty.
  if (scope != Scope::kRepair) inventory_.begin_sweep(scope);
}

SweepLog::Phase Programmer::next_phase() const {
  if (!plan_) return &SweepRecord::routing;
  const bool writes_tables =
      step_ <= SweepStep::kTables || step_ == SweepStep::kWaves || step_ == SweepStep::kTops;
  return writes_tables ? &SweepRecord::programming : &SweepRecord::activation;
}

bool Programmer::is_planned(const SwitchActor& actor) const {
  return actor.standing().admitted &&
         !std::ranges::binary_search(plan_->writes.withheld, actor.ref().index);
}

template <class Visit>
void Programmer::for_each_planned_switch(Visit&& visit) {
  inventory_.for_each_switch([&](SwitchActor& each) {
    if (is_planned(each)) visit(each);
  });
}

bool Programmer::start_next_step() {
  if (step_ >= SweepStep::kTables && !plan_) return false;
  needs_laggards_ = false;
  current_step_ = step_;
  next_device_ = 0;
  if (step_ == SweepStep::kWaves && next_wave_ < plan_->writes.waves.size()) {
    write_wave(plan_->writes.waves[next_wave_++]);
    return true;
  }
  if (step_ == SweepStep::kTables && host_rounds_ > 0) {
    step_ = SweepStep::kArmHostLinks;
    return true;
  }
  if (step_ == SweepStep::kTables) write_tables();
  if (step_ == SweepStep::kTops) {
    for_each_planned_switch(
        [this](SwitchActor& each) { each.switch_info().write_top(plan_->routes->top_lid); });
  }
  if (step_ == SweepStep::kLastLook) take_last_look();
  if (step_ == SweepStep::kArmHostLinks && scope_ != Scope::kRepair) last_looks_left_ = 0;
  step_ = static_cast<SweepStep>(static_cast<unsigned>(step_) + 1);
  return true;
}

bool Programmer::hand_out_more() {
  if (!visits_devices(current_step_)) return false;
  const std::vector<DeviceActor*>& devices = inventory_.in_sweep();
  for (std::size_t ports = 0; next_device_ < devices.size(); ++next_device_) {
    if (ports >= kPortsPerSlice) return true;
    DeviceActor& device = *devices[next_device_];
    ports += device.node().ports.size();
    if (device.standing().in_sweep) hand_out(device);
  }
  return false;
}

void Programmer::hand_out(DeviceActor& device) {
  if (current_step_ == SweepStep::kCheck) return check(device);
  if (current_step_ == SweepStep::kAddresses) {
    // Both ends of a link take the steps that activate it.
    device.for_each_cabled_port([&](PortNum number, const Port&) {
      if (device.port_writer().awaits_activation(number)) {
        inventory_.join_sweep(*inventory_.peer(device, number));
      }
    });
  }
  // Later rounds are for the devices that have changed meanwhile.
  if (host_rounds_ == 0 || device.standing().unconfigured) device.start(current_step_);
  if (host_rounds_ > 0) return;
  // Its routes come behind its lane tables, so that a switch which refuses those gets none.
  SwitchActor* each = as_switch(&device);
  if (current_step_ == SweepStep::kTables && each != nullptr && is_planned(*each)) {
    fill_if_idle(*each);
  }
}

void Programmer::check(DeviceActor& device) {
  // If it has changed again, the next sweep will judge it.
  const bool is_reported = !device.standing().unconfigured && report(device);
  // Its far end may have dropped out of the sweep, and an Active end would not fetch it back.
  bool is_left_inactive = false;
  device.for_each_cabled_port([&](PortNum number, const Port&) {
    is_left_inactive |= device.port_writer().awaits_activation(number);
  });
  if (is_reported || (is_left_inactive && !fabric_.agenda.is_due())) inventory_.defer(device);
  if (is_left_inactive && !is_reported) inventory_.mark_unconfigured(device);
}

// True if the device is not as it should be.
bool Programmer::report(DeviceActor& device) {
  fabric_.problems.resolve({Topic::kDevice, device.guid()});
  const bool lacks_table = device.ref().is_host() && !device.may_carry_traffic();
  if (!device.port_writer().report_unfinished() && !lacks_table) return false;
  is_all_done_ = false;
  return true;
}

bool Programmer::ends_step() {
  // Until it takes tasks again, the next plan would end the same way.
  if (failed_ != nullptr) {
    if (failed_->sender().failure().empty()) fabric_.agenda.interrupt();
    return false;
  }
  const Workload& workload = fabric_.workload;
  if (waits_for_laggards() ? workload.busy_or_lagging(Purpose::kWriting)
                           : workload.busy(Purpose::kWriting)) {
    return false;
  }
  if (current_step_ == SweepStep::kLastLook && !workload.busy(Purpose::kReading)) {
    pause_timer_->cancel();
  }
  if (pause_timer_->is_set()) return false;
  if (current_step_ == SweepStep::kActivateHostLinks) return are_hosts_done();
  return current_step_ != SweepStep::kActivateSwitchLinks || are_switch_links_active();
}

// The waves move traffic to these links, so all must be Active, or else be left out of the plan.
bool Programmer::are_switch_links_active() {
  std::vector<std::pair<DeviceActor*, PortNum>> inactive;
  bool was_in_doubt = false;
  for (DeviceActor* device : inventory_.in_sweep()) {
    if (!device->ref().is_switch() || !device->standing().in_sweep) continue;
    device->for_each_cabled_port([&](PortNum number, const Port& port) {
      if (!port.peer.is_switch() || !device->port_writer().awaits_activation(number)) return;
      // A link that has bounced since is for the next sweep, unless routes in use wait for it.
      if (device->standing().unconfigured &&
          (!inventory_.is_in_use(*device, number) ||
           (fabric_.agenda.is_bringing_up() && fabric_.links.has_lost({device->ref(), number})))) {
        return;
      }
      inactive.emplace_back(device, number);
      was_in_doubt |= device->port_writer().was_in_doubt(number);
    });
  }
  if (inactive.empty()) return true;
  activation_rounds_ += was_in_doubt ? 1 : kRoundsOfARefusal;
  if (activation_rounds_ < kActivationRounds) {
    go_back_to(SweepStep::kArmSwitchLinks, activation_rounds_);
    return false;
  }
  for (const auto& [device, port] : inactive) {
    if (!device->cable(port).stuck) device->port_writer().report_inactive(port);
    inventory_.set_stuck(*device, port);
  }
  return false;
}

// A flapping cable puts all the hosts of its leaf in doubt, and they must get their keys again. The
// next sweep would do that too, but after a bring-up it may have to wait for many repairs.
bool Programmer::are_hosts_done() {
  const auto was_passed_over = [](const DeviceActor* device) {
    const PortWriter& writer = device->port_writer();
    return device->ref().is_host() && device->standing().in_sweep &&
           writer.awaits_activation(device->own_port()) && writer.was_in_doubt(device->own_port());
  };
  if (!fabric_.agenda.is_bringing_up() || host_rounds_ == kHostRounds ||
      std::ranges::none_of(inventory_.in_sweep(), was_passed_over)) {
    return true;
  }
  go_back_to(SweepStep::kAddresses, ++host_rounds_);
  return false;
}

void Programmer::go_back_to(SweepStep step, unsigned round) {
  pause_timer_->fire_after(kFirstActivationPause * (1 << round));
  current_step_ = SweepStep::kDone;
  step_ = step;
}

void Programmer::want_table(SwitchActor& actor) {
  actor.lft().want(plan_->writes.tables[actor.ref().index], plan_->routes->top_lid,
                   actor.switch_info().top());
}

void Programmer::fill_if_idle(SwitchActor& actor) {
  if (!std::ranges::binary_search(plan_->writes.idle, actor.ref().index)) return;
  actor.lft().fill();
  actor.switch_info().write_top(plan_->routes->top_lid);
}

void Programmer::write_tables() {
  // A Set of an earlier sweep may have armed a link since the plan was made.
  for (const SwitchIndex index : plan_->writes.idle) {
    if (!inventory_.find_switch(NodeRef::to_switch(index))->is_idle()) {
      return fabric_.agenda.interrupt();
    }
  }
  const Routes& routes = *plan_->routes;
  if (std::exchange(fabric_.settings.lanes, routes.lane_range()) != routes.lane_range()) {
    inventory_.for_each_device([this](DeviceActor& device) { inventory_.join_sweep(device); });
  }
  for_each_planned_switch([&](SwitchActor& each) {
    want_table(each);
    if (!each.standing().in_sweep) fill_if_idle(each);
  });
  write_wave(plan_->writes.before_activation);
}

void Programmer::write_wave(const Wave& wave) {
  for (auto first = wave.begin(); first != wave.end();) {
    const SwitchIndex target = first->target;
    const auto end = std::partition_point(
        first, wave.end(), [target](const BlockWrite& write) { return write.target == target; });
    SwitchActor* actor = inventory_.find_switch(NodeRef::to_switch(target));
    WEFT_ASSERT(actor != nullptr);  // losing a switch interrupts the sweep
    if (std::ranges::binary_search(plan_->writes.withheld, target)) want_table(*actor);
    needs_laggards_ |= actor->sender().is_lagging();
    // A device that has failed takes no tasks, and the step would pass without them.
    if (!actor->sender().failure().empty()) return void(failed_ = actor);
    if (end - first > std::max(std::ssize(wave) / kMostHurried, kWritesNotWorthHurrying))
      SmpPipeline::hurry(actor->sender());
    actor->lft().write_wave(plan_, {first, end});
    first = end;
  }
}

void Programmer::take_last_look() {
  if (scope_ == Scope::kRepair || last_looks_left_ == 0) return;
  --last_looks_left_;
  for_each_planned_switch([this](SwitchActor& each) {
    if (!each.was_in_use()) return;
    each.check_for_changes(Purpose::kWriting);
    if (!pause_timer_->is_set()) pause_timer_->fire_after(kLongestLastLook);
  });
}

bool Programmer::finish() {
  auto replaced = std::make_shared<std::vector<Lft>>();
  replaced->reserve(inventory_.switch_slots());
  for_each_planned_switch([&](SwitchActor& each) {
    replaced->push_back(each.lft().settle());
    each.note_use();
    if (each.standing().in_sweep ? each.unconfirmed_vital_table() == nullptr
                                 : each.lft().is_confirmed()) {
      return;
    }
    is_all_done_ = false;
    inventory_.defer(each);
  });
  release_on_worker(workers_, std::move(replaced));
  // Admission must look again at the links that it has left out.
  for (DeviceActor* device : inventory_.in_sweep()) {
    if (device->port_reader().has_mute_ports()) inventory_.mark_unconfigured(*device);
  }
  inventory_.end_sweep(true);
  release_on_worker(workers_, std::move(plan_));
  return is_all_done_;
}

void Programmer::abort() {
  pause_timer_->cancel();
  inventory_.end_sweep(false);
  release_on_worker(workers_, std::move(plan_));
}

}  // namespace weft
