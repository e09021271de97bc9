#include "actors/discovery/lag_monitor.hpp"

#include "actors/discovery/directed_routes.hpp"

namespace weft {
namespace {

// With more devices at work than this, a lost SMP delays nothing yet.
constexpr std::size_t kFewSenders = 256;
// Once every wait is explained, only time can change anything.
constexpr unsigned kPatiencesBetweenIdleLooks = 10;
constexpr std::chrono::milliseconds kLinkCheckPeriod{50};

}  // namespace

LagMonitor::LagMonitor(EventLoop& loop, const DeviceContext& context, Inventory& inventory,
                       Task on_late)
    : context_{context},
      inventory_{inventory},
      on_late_{std::move(on_late)},
      timer_{loop.make_timer([this] { look(); })} {}

void LagMonitor::watch(DeviceActor& device) {
  watched_.push_back(&device);
  look_within(patience_of(context_.pipeline));
}

void LagMonitor::look_within(Duration delay) {
  const TimePoint when = context_.loop.now() + delay;
  if (when + delay / 2 >= next_look_) return;
  next_look_ = when;
  timer_->fire_after(delay);
}

bool LagMonitor::is_late(const DeviceActor& device) const {
  const auto since = device.sender().waiting_since();
  return since && (device.sender().last_answer_was_late() ||
                   context_.loop.now() - *since >= patience_of(context_.pipeline));
}

// The switch before it has answered since its own answer fell due.
bool LagMonitor::is_to_blame(const DeviceActor& device) const {
  const auto since = device.sender().waiting_since();
  const DeviceActor* parent = device.standing().parent;
  return since && parent != nullptr &&
         parent->sender().answered_at() >= *since + patience_of(context_.pipeline);
}

bool LagMonitor::is_explained(const DeviceActor& device) const {
  const auto is_at_fault = [this](const DeviceActor& at) {
    return at.sender().is_lagging() || is_to_blame(at);
  };
  return is_at_fault(device) || is_behind(device, is_at_fault);
}

void LagMonitor::look() {
  next_look_ = TimePoint::max();
  std::erase_if(watched_, [](DeviceActor* each) { return !each->sender().is_still_waiting(); });
  if (watched_.empty()) return;
  std::vector<DeviceActor*> late;
  std::ranges::copy_if(watched_, std::back_inserter(late),
                       [this](const DeviceActor* each) { return is_late(*each); });
  const bool all_are_late = late.size() == watched_.size();
  const Workload& workload = context_.workload;
  if (all_are_late ||
      workload.senders(Purpose::kReading) + workload.senders(Purpose::kWriting) <= kFewSenders) {
    investigate(late);
  }
  const auto is_settled = [this](const DeviceActor* each) { return is_explained(*each); };
  const Duration patience = patience_of(context_.pipeline);
  look_within(all_are_late && std::ranges::all_of(late, is_settled)
                  ? kPatiencesBetweenIdleLooks * patience
                  : patience / 2);
  if (!late.empty()) on_late_();
}

// No trap can tell a standby, or a bring-up, that the link has gone.
void LagMonitor::check_link_to(const DeviceActor& device) {
  DeviceActor& parent = *device.standing().parent;
  const PortNum port = device.standing().parent_port;
  const bool raises_trap = context_.mastership.is_master() &&
                           parent.node().port(port).info.state() == PortState::kActive &&
                           !context_.agenda.is_cold();
  if (!raises_trap && !parent.is_reading() &&
      context_.loop.now() - parent.sender().answered_at() >= kLinkCheckPeriod) {
    parent.read_port(port);
  }
}

void LagMonitor::investigate(const std::vector<DeviceActor*>& late) {
  const Duration patience = patience_of(context_.pipeline);
  std::set<NodeRef> blocking;
  for (const DeviceActor* device : late) {
    const TimePoint due = *device->sender().waiting_since() + patience;
    if (context_.loop.now() < due) continue;
    if (is_to_blame(*device)) {
      check_link_to(*device);
      continue;
    }
    for (const Standing* at = &device->standing(); at->parent != nullptr;
         at = &at->parent->standing()) {
      DeviceActor& before = *at->parent;
      if (before.sender().answered_at() >= due) break;
      if (at != &device->standing() || device->ref().is_switch()) {
        if (is_to_blame(before) || before.sender().is_lagging()) blocking.insert(before.ref());
      }
      if (!before.is_reading() && !before.sender().is_lagging()) before.read_port(at->parent_port);
    }
  }
  for (const NodeRef ref : blocking) {
    if (ref.is_switch()) bypass_switch(inventory_, *inventory_.find(ref));
  }
  if (!blocking.empty()) context_.pipeline.retry_rerouted();
}

std::optional<LagMonitor::Stall> LagMonitor::stall(bool counts_laggards) const {
  Stall stall;
  for (DeviceActor* device : watched_) {
    const SmpSender& sender = device->sender();
    if (!sender.busy(Purpose::kWriting) || (sender.is_lagging() && !counts_laggards)) continue;
    if (!is_late(*device)) return std::nullopt;
    stall.devices.push_back(device);
    stall.is_proven = stall.is_proven && is_explained(*device);
  }
  const Workload& workload = context_.workload;
  const std::size_t senders = workload.senders(Purpose::kWriting) +
                              (counts_laggards ? workload.senders(Purpose::kWriting, true) : 0);
  return senders > 0 && stall.devices.size() == senders ? std::optional{stall} : std::nullopt;
}

}  // namespace weft
