// How discovery deals with devices that stop answering, and with those that it has turned away.
#include "actors/directed_routes.hpp"
#include "actors/discovery.hpp"

namespace weft {
namespace {

// Each failure is a whole series of retries, by another route where there is one.
constexpr std::uint8_t kFailuresBeforeBarring = 3;

}  // namespace

void Discovery::on_failure(DeviceActor& device) {
  failed_.push_back(device.ref());
  inventory_.mark_unconfigured(device);
  // A broken link on the way is likelier than a broken device.
  for (const DeviceActor* at = &device; at->standing.parent != nullptr; at = at->standing.parent) {
    at->standing.parent->read_port(at->standing.parent_port);
  }
  if (device.ref().is_switch()) ask_neighbours(device);
}

void Discovery::ask_neighbours(const DeviceActor& device) {
  device.for_each_cabled_port([&](PortNum, const Port& port) {
    SwitchActor* neighbour = inventory_.find_switch(port.peer);
    if (neighbour != nullptr && !neighbour->is_reading()) {
      neighbour->check_for_changes(Purpose::kReading);
    }
  });
}

bool Discovery::settle() {
  const bool had_failures = !failed_.empty();
  if (had_failures) recover_failed();
  if (had_failures || context_.workload.busy(Purpose::kReading)) return had_failures;
  for (const auto& [ref, port] : std::exchange(disputed_, {})) {
    DeviceActor* device = inventory_.find(ref);
    if (device == nullptr || !device->has_port(port)) continue;
    device->cable(port).rejected = false;
    probe_if_unidentified(*device, port, Purpose::kReading);
  }
  return context_.workload.busy(Purpose::kReading);
}

void Discovery::recover_failed() {
  const std::vector<NodeRef> failed = std::exchange(failed_, {});
  const auto still_failed = [this](NodeRef ref) {
    DeviceActor* device = inventory_.find(ref);
    return device != nullptr && !device->failure().empty() ? device : nullptr;
  };
  for (const NodeRef ref : failed) {
    DeviceActor* device = still_failed(ref);
    if (device == nullptr || is_behind_failure(*device)) continue;
    on_probation_.push_back(ref);
    if (++device->standing.failures >= kFailuresBeforeBarring) {
      bar(*device, device->failure(), false);
    } else {
      vary_directed_route(inventory_, *device);
    }
  }
  for (const NodeRef ref : failed) {
    if (DeviceActor* device = still_failed(ref)) device->resume();
  }
}

void Discovery::forgive_failures() {
  for (const NodeRef ref : std::exchange(on_probation_, {})) {
    if (DeviceActor* device = inventory_.find(ref)) {
      device->standing.failures = device->standing.links_lost = 0;
    }
  }
}

void Discovery::bar(DeviceActor& device, std::string_view reason, bool until_resweep) {
  const Guid guid = device.node().port_guid();
  const Subject subject{Topic::kDevice, guid, kManagementPort};
  if (!context_.problems.is_open(subject)) {
    context_.problems.raise(subject,
                            fmt::format("ERR 3113: {} is left out: it {}", device.label(), reason));
  }
  if (&device == inventory_.local()) return stop();
  barred_[guid] = until_resweep;
  device.for_each_cabled_port([&](PortNum, const Port& port) {
    DeviceActor* neighbour = inventory_.find(port.peer);
    if (neighbour != nullptr && neighbour != &device && can_probe_from(*neighbour)) {
      reject(*neighbour, port.peer_port, "");
    }
  });
}

void Discovery::retry_rejected(bool is_resweep) {
  std::erase_if(barred_, [&](const auto& bar) { return is_resweep || !bar.second; });
  std::erase_if(rejected_, [this](const PortRef& port) {
    const DeviceActor* device = inventory_.find(port.first);
    return device == nullptr || !device->has_port(port.second);
  });
  if (rejected_.empty()) context_.problems.resolve_all(Topic::kDevice);
  for (const auto& [ref, port] : rejected_) {
    DeviceActor& device = *inventory_.find(ref);
    device.cable(port).rejected = false;
    device.standing.has_twin = false;  // or a link between two former twins is never believed
    probe_if_unidentified(device, port, Purpose::kPatrol);
  }
}

}  // namespace weft
