#include "actors/patrol.hpp"

namespace weft {
namespace {

// A large fabric is audited once in this many intervals: hourly, by default.
constexpr std::size_t kIntervalsPerAudit = 360;
constexpr std::chrono::seconds kStraySearchPause{5};

}  // namespace

Patrol::Patrol(EventLoop& loop, DeviceContext& context)
    : loop_{loop},
      context_{context},
      inventory_{context.inventory},
      timer_{loop.make_timer([this] { on_tick(); })},
      stray_timer_{loop.make_timer([this] { search_for_strays(); })} {}

void Patrol::start() {
  audit_is_next_ = false;
  const std::chrono::seconds interval = context_.options->sweep.interval;
  interval.count() == 0 ? timer_->cancel() : timer_->fire_after(interval);
}

void Patrol::stop() {
  timer_->cancel();
  stray_timer_->cancel();
}

void Patrol::look_for_strays() {
  unsearched_.clear();
  inventory_.for_each_device([this](DeviceActor& device) { unsearched_.push_back(device.ref()); });
  stray_timer_->fire_after(std::max(next_stray_search_ - loop_.now(), Duration::zero()));
}

// A device cannot be audited while a sweep has it, so its turn comes later.
void Patrol::search_for_strays() {
  next_stray_search_ = loop_.now() + kStraySearchPause;
  cause_ = SweepCause::kAudit;
  for (const NodeRef ref : std::exchange(unsearched_, {})) {
    DeviceActor* device = inventory_.find(ref);
    if (device == nullptr) continue;
    if (device->standing.in_sweep) unsearched_.push_back(ref);
    audit(*device);
  }
  if (!unsearched_.empty()) stray_timer_->fire_after(kStraySearchPause);
}

// Light sweeps and audits alternate, each once an interval.
void Patrol::on_tick() {
  timer_->fire_after(Duration{context_.options->sweep.interval} / 2);
  if (!context_.may_write || inventory_.local() == nullptr) return;
  if (std::exchange(audit_is_next_, !audit_is_next_)) return audit_some();
  cause_ = SweepCause::kTimer;
  sweep_lightly();
  renew_leases();
  if (std::exchange(doubts_links_, false)) {
    inventory_.for_each_device([](DeviceActor& device) { device.confirm_links(); });
  }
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

void Patrol::sweep_deeply() {
  inventory_.for_each_device([](DeviceActor& device) {
    if (!device.standing.complete) return;
    device.read_everything(Purpose::kPatrol);
    device.confirm_links();
  });
}

void Patrol::audit_everything() {
  cause_ = SweepCause::kAudit;
  inventory_.for_each_device([this](DeviceActor& device) { audit(device); });
}

void Patrol::audit(DeviceActor& device) {
  if (device.standing.complete && !device.standing.in_sweep) device.audit();
}

void Patrol::audit_some() {
  const std::size_t slots = inventory_.switch_slots();
  if (context_.workload.busy(Purpose::kWriting)) return;
  if (!inventory_.local()->ref().is_switch() &&
      !inventory_.local()->node().end_port().peer.is_switch()) {
    return audit_everything();
  }
  cause_ = SweepCause::kAudit;
  for (std::size_t left = slots / kIntervalsPerAudit + 1, tries = 0; left > 0 && tries < slots;
       ++tries) {
    const auto index = static_cast<SwitchIndex>(next_audited_++ % slots);
    DeviceActor* audited = inventory_.find(NodeRef::to_switch(index));
    if (audited == nullptr) continue;
    --left;
    audit(*audited);
    audited->for_each_cabled_port([this](PortNum, const Port& port) {
      if (port.peer.is_host()) audit(*inventory_.find(port.peer));
    });
  }
}

// A port whose lease runs out drops its protection. Light sweeps reach only the switches.
void Patrol::renew_leases() {
  const std::chrono::seconds lease{context_.options->keys.m_key_lease_period};
  const auto interval = context_.options->sweep.interval;
  if (lease.count() == 0 || loop_.now() + 2 * interval < leases_renewed_ + lease) return;
  leases_renewed_ = loop_.now();
  inventory_.for_each_host(
      [](DeviceActor& host) { host.read_port(host.own_port(), Purpose::kPatrol); });
}

}  // namespace weft
