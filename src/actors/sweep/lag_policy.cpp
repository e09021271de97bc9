#include "actors/sweep/lag_policy.hpp"

#include "weft/routing/transit.hpp"

namespace weft {
Duration series_time(const SmpOptions& options) {
  return RetrySchedule{options.timeout, options.retries}.listen(0);
}

LagPolicy::LagPolicy(EventLoop& loop, FabricReader& fabric, Task wake)
    : fabric_{fabric}, inventory_{fabric.inventory}, timer_{loop.make_timer(std::move(wake))} {
  fabric.settings.overdue.clear();
}

void LagPolicy::review_stall(bool waits_for_laggards) {
  Agenda& agenda = fabric_.agenda;
  const auto stall = fabric_.lag_monitor.stall(waits_for_laggards);
  if (!stall || std::exchange(stalled_epoch_, agenda.write_epoch()) != agenda.write_epoch()) {
    stalled_since_.reset();
  }
  if (!stall) return;
  const TimePoint now = fabric_.context.loop.now();
  stalled_since_ = stalled_since_.value_or(now);
  if (agenda.running() == Scope::kEverything) {
    if (agenda.is_due()) agenda.interrupt();
    return;
  }
  // Lost traffic waits for nobody. Other work allows for a few lost SMPs.
  const bool loses_traffic = !agenda.is_cold() && (agenda.mends_a_loss() ||
                                                   agenda.repair_due_since() || unfinished_since_);
  if ((loses_traffic && stall->is_proven) ||
      now - *stalled_since_ >= series_time(fabric_.context.options().smp)) {
    for (DeviceActor* device : stall->devices) set_aside(*device);
  }
}

void LagPolicy::set_aside(DeviceActor& device) {
  if (device.sender().is_lagging()) return;
  inventory_.set_lagging(device, true);
  if (device.ref().is_switch()) fabric_.agenda.interrupt();
}

void LagPolicy::review_unfinished_repair(const RoutesPtr& routes) {
  if (!unfinished_since_) return;
  // Long enough for the retry of one lost SMP.
  const auto has_waited_since = [this](TimePoint since) {
    const Duration left =
        since + fabric_.context.options().smp.timeout * 9 / 8 - fabric_.context.loop.now();
    if (left > Duration::zero() && !timer_->is_set()) timer_->fire_after(left);
    return left <= Duration::zero();
  };
  if (!has_waited_since(*unfinished_since_)) return;
  for (const auto& [index, since] : lagging_since_) {
    if (has_waited_since(since) && fabric_.settings.overdue.insert(index).second) {
      fabric_.agenda.note(Change::kLoss);
    }
  }
  for (const SwitchIndex index : std::exchange(unfinished_at_, {})) {
    DeviceActor* device = inventory_.find(NodeRef::to_switch(index));
    if (device == nullptr || !device->sender().is_lagging() ||
        fabric_.link_policy.routed_round().contains(device->ref()) ||
        !carries_transit(*routes, index)) {
      continue;
    }
    fabric_.problems.raise({Topic::kLag, device->guid()},
                           fmt::format("ERR 3115: {} is too slow to take its part in a repair, and "
                                       "routes go round it until it has caught up",
                                       device->label()));
    fabric_.link_policy.set_routed_round(*device, true);
  }
}

void LagPolicy::on_sweep_end(Scope scope, bool mended_a_loss,
                             const std::vector<SwitchIndex>& withheld) {
  if (withheld.empty()) {
    unfinished_since_.reset();
  } else if (mended_a_loss || unfinished_since_) {
    unfinished_since_ = unfinished_since_.value_or(fabric_.context.loop.now());
    unfinished_at_ = withheld;
  }
  const auto earlier = std::exchange(lagging_since_, {});
  for (const NodeRef ref : inventory_.laggards()) {
    if (!unfinished_since_ || !ref.is_switch() || !std::ranges::binary_search(withheld, ref.index))
      continue;
    lagging_since_[ref.index] =
        earlier.contains(ref.index) ? earlier.at(ref.index) : fabric_.context.loop.now();
  }
  std::erase_if(fabric_.settings.overdue,
                [this](SwitchIndex index) { return !lagging_since_.contains(index); });
  if (scope == Scope::kRepair) return;
  for (const NodeRef ref : std::set{inventory_.laggards()}) {
    DeviceActor& device = *inventory_.find(ref);
    if (is_left_behind(device, scope)) continue;
    inventory_.set_lagging(device, false);
    if (device.standing().unconfigured) fabric_.agenda.note(Change::kMinor);
  }
  for (const NodeRef ref : std::set{fabric_.link_policy.routed_round()}) {
    DeviceActor& device = *inventory_.find(ref);
    if (device.sender().is_lagging() || std::ranges::binary_search(withheld, ref.index)) continue;
    fabric_.problems.resolve({Topic::kLag, device.guid()});
    fabric_.link_policy.set_routed_round(device, false);
  }
}

bool LagPolicy::has_laggards_to_serve() const {
  return std::ranges::any_of(inventory_.laggards(), [this](NodeRef ref) {
    return !is_left_behind(*inventory_.find(ref), Scope::kEverything);
  });
}

}  // namespace weft
