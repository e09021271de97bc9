#include "actors/discovery/link_policy.hpp"

namespace weft {
namespace {

constexpr std::chrono::milliseconds kFlapReviewPeriod{500};

}  // namespace

LinkPolicy::LinkPolicy(EventLoop& loop, Inventory& inventory, Agenda& agenda)
    : inventory_{inventory}, agenda_{agenda}, damping_{loop}, review_timer_{loop.make_timer([this] {
        review();
      })} {}

FlapDamping::Link LinkPolicy::link_at(const DeviceActor& device, PortNum port) const {
  return FlapDamping::link_between(device, port, *device.peer(port),
                                   device.node().port(port).peer_port);
}

void LinkPolicy::on_link_found(DeviceActor& device, PortNum port, bool is_new) {
  damping_.forget_old_if_due();
  if (is_new) damping_.note_new(link_at(device, port));
  apply(device, port, Change::kMinor);
}

bool LinkPolicy::is_drained(const DeviceActor& device, PortNum port) const {
  const Guid guid = device.node().node_guid();
  return drained_.contains({guid, port}) || drained_.contains({guid, std::nullopt}) ||
         routed_round_.contains(device.ref()) || cleared_for_bounce_.contains({device.ref(), port});
}

void LinkPolicy::apply(DeviceActor& device, PortNum port, Change change) {
  const Port& near = device.node().port(port);
  if (!device.ref().is_switch() || !near.peer.is_switch()) return;
  Avoidance avoidance = Avoidance::kNone;
  if (damping_.is_damped(link_at(device, port))) {
    avoidance = Avoidance::kDamped;
    if (!review_timer_->is_set()) review_timer_->fire_after(kFlapReviewPeriod);
  }
  if (is_drained(device, port) || is_drained(*device.peer(port), near.peer_port)) {
    avoidance = Avoidance::kDrained;
  }
  inventory_.set_avoided(device, port, avoidance, change);
}

void LinkPolicy::apply_to_all(DeviceActor& device, Change change) {
  device.for_each_cabled_port([&](PortNum number, const Port&) { apply(device, number, change); });
}

void LinkPolicy::review() {
  for (const auto& [link, history] : damping_.histories()) {
    DeviceActor* device = inventory_.find(link.first.port_guid);
    if (device != nullptr && device->has_port(link.first.port)) {
      apply(*device, link.first.port, Change::kMinor);
    }
  }
  damping_.forget_old_if_due();
}

void LinkPolicy::end_probation_of_leaves() {
  if (damping_.histories().empty()) return;
  const auto serves_jobs = [this](const Port& port) {
    return port.peer.is_host() && !inventory_.find(port.peer)->node().is_aggregation_node();
  };
  for (DeviceActor* device : inventory_.unconfigured()) {
    const Standing& standing = device->standing();
    if (!standing.present || standing.admitted || !device->ref().is_switch() ||
        std::ranges::none_of(device->node().ports, serves_jobs)) {
      continue;
    }
    device->for_each_cabled_port([&](PortNum number, const Port& port) {
      if (port.peer.is_switch()) damping_.end_probation(link_at(*device, number));
    });
    apply_to_all(*device, Change::kMinor);
  }
}

void LinkPolicy::set_cleared_for_bounce(PortRef link, bool cleared) {
  cleared ? void(cleared_for_bounce_.insert(link)) : void(cleared_for_bounce_.erase(link));
  if (DeviceActor* device = inventory_.find(link)) apply(*device, link.second, Change::kGrowth);
}

void LinkPolicy::set_routed_round(DeviceActor& device, bool routed_round) {
  routed_round ? void(routed_round_.insert(device.ref())) : on_departure(device);
  apply_to_all(device, routed_round ? Change::kLoss : Change::kMinor);
}

Result<> LinkPolicy::set_drained(const DrainTarget& target, bool drained) {
  SwitchActor* found = nullptr;
  inventory_.for_each_switch([&](SwitchActor& each) {
    if (each.node().node_guid() == target.switch_guid) found = &each;
  });
  if (!drained) {
    if (drained_.erase(target) == 0) return fail("that link or switch is not drained");
  } else if (found == nullptr) {
    return fail("no switch in the fabric has GUID {}", target.switch_guid);
  } else if (target.port &&
             (!found->has_port(*target.port) || found->node().port(*target.port).peer.is_host())) {
    return fail("port {} of {} has no link to another switch", *target.port, found->label());
  } else {
    drained_.insert(target);
  }
  if (found != nullptr) apply_to_all(*found, Change::kGrowth);
  // Whoever asked waits for the next sweep's record, which must not be that of an older plan.
  agenda_.interrupt();
  agenda_.note(Change::kGrowth);
  return {};
}

}  // namespace weft
