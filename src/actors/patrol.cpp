#include "actors/patrol.hpp"

namespace weft {
namespace {

// A large fabric is audited once in this many intervals: hourly, by default.
constexpr std::size_t kIntervalsPerAudit = 360;
constexpr std::chrono::seconds kStraySearchPause{5};

void audit_if_possible(DeviceActor& device) {
  if (device.standing.complete && !device.standing.in_sweep) device.audit();
}

void read_links_and_ports(DeviceActor& device) {
  if (!device.standing.complete) return;
  device.read_everything(Purpose::kPatrol);
  device.confirm_links();
}

void renew_host_lease(DeviceActor& device) {
  if (device.ref().is_host()) device.read_port(device.own_port(), Purpose::kPatrol);
}

}  // namespace

Patrol::Patrol(EventLoop& loop, DeviceContext& context)
    : loop_{loop},
      context_{context},
      inventory_{context.inventory},
      timer_{loop.make_timer([this] { on_tick(); })},
      stray_timer_{loop.make_timer([this] { search_for_strays(); })},
      first_tour_{loop, context, Purpose::kReading,
                  [this](DeviceActor& device) {
                    if (SwitchActor* each = Inventory::as_switch(&device)) {
                      each->take_charge();
                      if (doubts_switch_links_) doubt_inactive_links(*each);
                    }
                  }},
      link_tour_{loop, context, Purpose::kPatrol, &DeviceActor::confirm_links},
      deep_tour_{loop, context, Purpose::kPatrol, read_links_and_ports},
      stray_tour_{loop, context, Purpose::kPatrol,
                  [this](DeviceActor& device) {
                    // A device cannot be audited while a sweep has it, so its turn comes later.
                    if (!device.standing.in_sweep) return audit_if_possible(device);
                    unsearched_.push_back(device.ref());
                    if (!stray_timer_->is_set()) stray_timer_->fire_after(kStraySearchPause);
                  }},
      lease_tour_{loop, context, Purpose::kPatrol, renew_host_lease} {}

// Routes for a moved cable's old place could loop, or a host get another's keys. If discovery had
// to wait, or had company, there was time for a move.
void Patrol::take_charge(bool had_company) {
  doubts_links_ = true;
  doubts_host_links_ = context_.pipeline.counts().retries > 0;
  doubts_switch_links_ = doubts_host_links_ || had_company;
  first_tour_.start(inventory_.slots());
  start();
}

void Patrol::doubt_inactive_links(DeviceActor& device) {
  device.for_each_cabled_port([&](PortNum number, const Port& port) {
    if (port.info.state() == PortState::kActive) return;
    if (port.peer.is_switch()) {
      device.queue(Purpose::kReading, Chore::kConfirmLink, number.value());
    } else if (doubts_host_links_ && port.peer.is_host()) {
      inventory_.find(port.peer)->queue(Purpose::kReading, Chore::kConfirmLink,
                                        port.peer_port.value());
    }
  });
}

void Patrol::start() {
  audit_is_next_ = false;
  const std::chrono::seconds interval = context_.options->sweep.interval;
  interval.count() == 0 ? timer_->cancel() : timer_->fire_after(interval);
}

void Patrol::stop() {
  timer_->cancel();
  stray_timer_->cancel();
  for (Tour* tour : {&first_tour_, &link_tour_, &deep_tour_, &stray_tour_, &lease_tour_}) {
    tour->stop();
  }
}

void Patrol::look_for_strays() {
  stray_tour_.stop();
  unsearched_ = inventory_.slots();
  stray_timer_->fire_after(std::max(next_stray_search_ - loop_.now(), Duration::zero()));
}

void Patrol::search_for_strays() {
  next_stray_search_ = loop_.now() + kStraySearchPause;
  cause_ = SweepCause::kAudit;
  stray_tour_.start(std::exchange(unsearched_, {}));
}

// Light sweeps and audits alternate, each once an interval.
void Patrol::on_tick() {
  timer_->fire_after(Duration{context_.options->sweep.interval} / 2);
  if (!context_.may_write || inventory_.local() == nullptr) return;
  if (std::exchange(audit_is_next_, !audit_is_next_)) return audit_some();
  cause_ = SweepCause::kTimer;
  sweep_lightly();
  renew_leases();
  if (std::exchange(doubts_links_, false)) link_tour_.start(inventory_.slots());
}

void Patrol::sweep_lightly() {
  DeviceActor* local = inventory_.local();
  if (local == nullptr) return;
  // Two hosts back to back have no switch to keep a flag for them.
  if (local->node().end_port().peer.is_host()) return sweep_deeply();
  local->read_port(local->own_port(), Purpose::kPatrol);
  inventory_.for_each_switch([](SwitchActor& each) {
    if (each.standing.complete) each.check_for_changes(Purpose::kPatrol);
  });
}

void Patrol::sweep_deeply() { deep_tour_.start(inventory_.slots()); }

void Patrol::audit_some() {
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
void Patrol::renew_leases() {
  const std::chrono::seconds lease{context_.options->keys.m_key_lease_period};
  const auto interval = context_.options->sweep.interval;
  if (lease.count() == 0 || loop_.now() + 2 * interval < leases_renewed_ + lease) return;
  leases_renewed_ = loop_.now();
  lease_tour_.start(inventory_.slots());
}

}  // namespace weft
