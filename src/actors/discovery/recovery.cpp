#include "actors/discovery/recovery.hpp"

#include "actors/discovery/directed_routes.hpp"

namespace weft {
namespace {

// Each failure is a whole series of retries, by another route where there is one.
constexpr unsigned kFailuresBeforeQuarantine = 3;

bool has_failed(const DeviceActor& device) { return !device.sender().failure().empty(); }

}  // namespace

Recovery::Recovery(EventLoop& loop, const DeviceContext& context, Inventory& inventory,
                   Agenda& agenda, LinkTracker& links, Discovery& discovery)
    : context_{context},
      inventory_{inventory},
      agenda_{agenda},
      links_{links},
      discovery_{discovery},
      silent_retries_{loop, [this] { retry_silent(Purpose::kAside); }},
      duplicate_retries_{loop,
                         [this] { discovery_.retry(Wait::Reason::kDuplicate, Purpose::kAside); }} {
  context.events.listen(std::bind_front(&Recovery::on_event, this));
}

void Recovery::clear() {
  silent_retries_.reset();
  duplicate_retries_.reset();
  failed_.clear();
  failures_.clear();
  mute_ports_.clear();
}

void Recovery::on_event(DeviceActor& device, const DeviceEvent& event) {
  if (!device.standing().present) return;
  if (event.kind == DeviceEvent::Kind::kFailed) {
    on_failure(device);
  } else if (event.kind == DeviceEvent::Kind::kPortMute) {
    mute_ports_.emplace(device.ref(), event.port);
    inventory_.mark_unconfigured(device);
    agenda_.note(device.cable(event.port).admitted ? Change::kLoss : Change::kMinor);
  } else if (event.kind == DeviceEvent::Kind::kCaughtUp && device.sender().is_lagging()) {
    inventory_.set_lagging(device, false);
    agenda_.note(Change::kMinor);
  } else if (event.kind == DeviceEvent::Kind::kReadsDone && !context_.mastership.is_master()) {
    // A master waits until the device has been through a sweep. The others only read.
    context_.problems.resolve({Topic::kDevice, device.guid()});
  }
}

void Recovery::on_failure(DeviceActor& device) {
  // The order of the writes may count on this switch.
  if (device.ref().is_switch() && device.standing().admitted) {
    agenda_.interrupt();
  }
  inventory_.set_lagging(device, true);
  failed_.insert(device.ref());
  agenda_.note_news();
  // A probe that waited in its queue is gone.
  if (!device.is_local()) {
    inventory_.set_probe(*device.standing().parent, device.standing().parent_port, 0);
  }
  // A broken link on the way is likelier than a broken device.
  for (const Standing* at = &device.standing(); at->parent != nullptr;
       at = &at->parent->standing()) {
    at->parent->read_port(at->parent_port);
  }
  if (device.ref().is_switch()) links_.ask_neighbours(device);
}

void Recovery::recover_failed() {
  std::vector<DeviceActor*> due;
  std::erase_if(failed_, [&](NodeRef ref) {
    DeviceActor* device = inventory_.find(ref);
    if (device == nullptr || !has_failed(*device)) return true;
    const auto is_being_checked = [](const DeviceActor& at) {
      return at.is_reading() && !at.sender().is_lagging();
    };
    if (is_behind(*device, is_being_checked)) return false;
    due.push_back(device);
    return true;
  });
  for (DeviceActor* device : due) {
    const auto is_silent = [](const DeviceActor& at) { return at.sender().is_silent(); };
    const bool is_excused = !device->sender().has_refused() && is_behind(*device, is_silent);
    if (!device->standing().present || is_excused) continue;
    if (++failures_[device->ref()] < kFailuresBeforeQuarantine) {
      vary_directed_route(inventory_, *device);
      continue;
    }
    failures_.erase(device->ref());
    discovery_.quarantine(*device, std::string{device->sender().failure()});
  }
  for (DeviceActor* device : due) {
    if (device->standing().present) device->resume();
  }
}

void Recovery::settle() {
  if (!failed_.empty()) recover_failed();
  // An observer retries at each of its polls.
  if (!context_.mastership.is_master() && context_.mastership.role() != Role::kStandby) return;
  std::erase_if(mute_ports_, [this](PortRef port) {
    const DeviceActor* device = inventory_.find(port);
    return device == nullptr || !device->port_reader().is_mute(port.second);
  });
  // A device that answers again is back within one sweep interval, its series of retries included.
  const std::chrono::seconds interval = context_.options().sweep.interval;
  const Duration longest = Duration{interval.count() > 0 ? interval : SweepOptions{}.interval} / 2;
  const bool has_silent = !mute_ports_.empty() || discovery_.has_waiting(Wait::Reason::kRejected);
  has_silent ? silent_retries_.schedule(longest) : silent_retries_.reset();
  if (discovery_.has_waiting(Wait::Reason::kDuplicate)) {
    duplicate_retries_.schedule();
  } else if (!discovery_.has_waiting(Wait::Reason::kDisputed) &&
             !context_.workload.busy(Purpose::kReading)) {
    duplicate_retries_.reset();
  }
}

void Recovery::retry_silent(Purpose purpose) {
  discovery_.retry(Wait::Reason::kRejected, purpose);
  for (const PortRef& port : mute_ports_) {
    if (DeviceActor* device = inventory_.find(port))
      device->read_port(port.second, Purpose::kAside);
  }
  settle();
}

void Recovery::retry_all() {
  discovery_.retry(Wait::Reason::kDuplicate, Purpose::kPeriodic);
  retry_silent(Purpose::kPeriodic);
}

void Recovery::forgive() {
  std::erase_if(failures_, [this](const auto& entry) {
    const DeviceActor* device = inventory_.find(entry.first);
    return device == nullptr || (!device->standing().unconfigured && !device->is_reading());
  });
}

}  // namespace weft
