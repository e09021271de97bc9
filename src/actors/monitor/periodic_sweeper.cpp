#include "actors/monitor/periodic_sweeper.hpp"

namespace weft {
namespace {

// A large fabric is audited once in this many intervals: hourly, by default.
constexpr std::size_t kIntervalsPerAudit = 360;
constexpr std::chrono::seconds kSearchPause{5};
// To pull it, plug it in elsewhere and have the link train.
constexpr std::chrono::seconds kTimeToMoveACable{5};
constexpr std::size_t kSwitchesOfASmallFabric = 100;

bool awaits_sweep(const DeviceActor& device) {
  return device.standing().in_sweep ||
         (device.standing().unconfigured && !device.port_reader().has_mute_ports());
}

bool is_coming_up(const Port& port) {
  return port.info.state() == PortState::kInit || port.info.state() == PortState::kArmed;
}

// Another manager may have been bringing it up while it was read, and have gone since.
bool is_half_up(const Inventory& inventory) {
  bool has_idle_switch = false;
  inventory.for_each_switch([&](const SwitchActor& each) { has_idle_switch |= each.is_idle(); });
  if (!has_idle_switch) return false;
  bool has_live_port = false;
  inventory.for_each_device([&](const DeviceActor& device) {
    device.for_each_cabled_port([&](PortNum, const Port& port) {
      has_live_port = has_live_port || port.info.state() >= PortState::kArmed;
    });
  });
  return has_live_port;
}

void audit_if_possible(DeviceActor& device) {
  if (device.standing().complete && !awaits_sweep(device)) device.audit();
}

void read_links_and_ports(DeviceActor& device) {
  if (!device.standing().complete) return;
  device.read_everything(Purpose::kPeriodic);
  device.node_reader().confirm_links();
}

void renew_host_lease(DeviceActor& device) {
  if (device.ref().is_host()) device.read_port(device.own_port(), Purpose::kPeriodic);
}

}  // namespace

PeriodicSweeper::PeriodicSweeper(EventLoop& loop, const DeviceContext& context,
                                 Inventory& inventory)
    : loop_{loop},
      context_{context},
      inventory_{inventory},
      timer_{loop.make_timer([this] { on_tick(); })},
      search_timer_{loop.make_timer([this] { audit_unsearched(); })},
      first_walk_{loop, context, Purpose::kReading,
                  std::bind_front(&PeriodicSweeper::take_charge_of, this)},
      link_walk_{loop, context, Purpose::kPeriodic,
                 [](DeviceActor& device) { device.node_reader().confirm_links(); }},
      deep_walk_{loop, context, Purpose::kPeriodic, read_links_and_ports},
      search_walk_{loop, context, Purpose::kPeriodic,
                   [this](DeviceActor& device) {
                     // A device cannot be audited while a sweep has it, so its turn comes later.
                     if (!awaits_sweep(device)) return audit_if_possible(device);
                     unsearched_.push_back(device.ref());
                     if (!search_timer_->is_set()) search_timer_->fire_after(kSearchPause);
                   }},
      lease_walk_{loop, context, Purpose::kPeriodic, renew_host_lease} {}

// Routes for a moved cable's old place could loop, or a host get another's keys. The check costs an
// SMP a link, so a large fabric is spared it if discovery was too quick for a move.
void PeriodicSweeper::take_charge(bool had_company, Duration discovery_took) {
  doubts_links_ = true;
  doubts_inactive_links_ = had_company || discovery_took >= kTimeToMoveACable ||
                           inventory_.switch_slots() <= kSwitchesOfASmallFabric;
  // The ports of a cold fabric are all written anyway.
  const bool is_cold = inventory_.local()->node().end_port().info.get(PortInfo::kLid) == kNoLid;
  const bool had_to_wait = doubts_inactive_links_ && context_.pipeline.counts().retries > 0;
  doubts_ports_ = had_company || (had_to_wait && !is_cold) || is_half_up(inventory_);
  first_walk_.start(inventory_.slots());
  start();
}

void PeriodicSweeper::take_charge_of(DeviceActor& device) {
  SwitchActor* each = as_switch(&device);
  if (each == nullptr) return;
  // Another manager may have brought it up since it was read, and a Set would lower its top.
  const bool is_in_doubt = doubts_ports_ && each->lft().is_unread();
  if (!is_in_doubt) {
    each->switch_info().take_charge();
    each->review_table();
  } else if (std::ranges::any_of(each->node().ports, is_coming_up)) {
    each->read_everything(Purpose::kReading);
  } else {
    each->check_for_changes(Purpose::kReading);
  }
  // The flag that is about to be cleared may hide a move since the ports were probed.
  if (is_in_doubt ||
      (doubts_inactive_links_ && each->node().switch_info.get(SwitchInfo::kPortStateChange))) {
    each->raise({DeviceEvent::Kind::kPortsChanged});
  }
  if (each->is_reading()) inventory_.set_complete(device, false);
}

void PeriodicSweeper::start() {
  audit_is_next_ = false;
  const std::chrono::seconds interval = context_.options().sweep.interval;
  interval.count() == 0 ? timer_->cancel() : timer_->fire_after(interval);
}

void PeriodicSweeper::stop() {
  timer_->cancel();
  search_timer_->cancel();
  for (SlicedWalk* walk : {&first_walk_, &link_walk_, &deep_walk_, &search_walk_, &lease_walk_}) {
    walk->stop();
  }
}

void PeriodicSweeper::look_for_stray_sets() {
  search_walk_.stop();
  unsearched_ = inventory_.slots();
  search_timer_->fire_after(std::max(next_search_ - loop_.now(), Duration::zero()));
}

void PeriodicSweeper::audit_unsearched() {
  next_search_ = loop_.now() + kSearchPause;
  cause_ = SweepCause::kAudit;
  search_walk_.start(std::exchange(unsearched_, {}));
}

// Light sweeps and audits alternate, each once an interval.
void PeriodicSweeper::on_tick() {
  timer_->fire_after(Duration{context_.options().sweep.interval} / 2);
  if (!context_.mastership.is_master() || inventory_.local() == nullptr) return;
  if (std::exchange(audit_is_next_, !audit_is_next_)) return audit_some();
  cause_ = SweepCause::kTimer;
  sweep_lightly();
  renew_leases();
  if (std::exchange(doubts_links_, false)) link_walk_.start(inventory_.slots());
}

void PeriodicSweeper::sweep_lightly() {
  DeviceActor* local = inventory_.local();
  if (local == nullptr) return;
  // Two hosts back to back have no switch to keep a flag for them.
  if (local->node().end_port().peer.is_host()) return sweep_deeply();
  local->read_port(local->own_port(), Purpose::kPeriodic);
  inventory_.for_each_switch([](SwitchActor& each) {
    if (each.standing().complete) each.check_for_changes(Purpose::kPeriodic);
  });
}

void PeriodicSweeper::sweep_deeply() { deep_walk_.start(inventory_.slots()); }

void PeriodicSweeper::audit_some() {
  const std::size_t slots = inventory_.switch_slots();
  if (context_.workload.busy(Purpose::kWriting)) return;
  cause_ = SweepCause::kAudit;
  if (!inventory_.local()->ref().is_switch() &&
      !inventory_.local()->node().end_port().peer.is_switch()) {
    return inventory_.for_each_device(audit_if_possible);
  }
  for (std::size_t left = slots / kIntervalsPerAudit + 1, tries = 0; left > 0 && tries < slots;
       ++tries) {
    const auto index = static_cast<SwitchIndex>(next_audited_++ % slots);
    DeviceActor* audited = inventory_.find(NodeRef::to_switch(index));
    if (audited == nullptr) continue;
    --left;
    audit_if_possible(*audited);
    audited->for_each_cabled_port([this](PortNum, const Port& port) {
      if (port.peer.is_host()) audit_if_possible(*inventory_.find(port.peer));
    });
  }
}

// A port whose lease runs out drops its protection. Light sweeps reach only the switches.
void PeriodicSweeper::renew_leases() {
  const std::chrono::seconds lease{context_.options().keys.m_key_lease_period};
  const auto interval = context_.options().sweep.interval;
  if (lease.count() == 0 || loop_.now() + 2 * interval < leases_renewed_ + lease) return;
  leases_renewed_ = loop_.now();
  lease_walk_.start(inventory_.slots());
}

}  // namespace weft
