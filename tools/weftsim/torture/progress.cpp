#include "weftsim/torture/progress.hpp"

#include <algorithm>

namespace weft::sim {
namespace {

using model::DeviceId;
using model::PortId;
using namespace std::chrono_literals;

// The limit is this, and what the seed's workers, devices and traps take however well Weft does.
constexpr Duration kTimeToRepair = 2s;
constexpr unsigned kJobsOfARepair = 6;
constexpr unsigned kServiceTimesOfARepair = 400;
constexpr Duration kWaitForSpacedTraps = 4s;

}  // namespace

Progress::~Progress() {
  for (const auto& [end, check] : checks_) world_.fabric.clock().cancel(check);
}

std::optional<Duration> Progress::expect_repair(PortId end) {
  model::Fabric& fabric = world_.fabric;
  const Scenario& scenario = world_.scenario;
  const std::optional<PortId> far = fabric.peer(end);
  const auto master = std::ranges::find_if(world_.seats, &Seat::is_master);
  if (!far || end.device == far->device || !fabric.device(end.device).is_switch() ||
      !fabric.device(far->device).is_switch() || master == world_.seats.end() ||
      !master->process->has_routes()) {
    return std::nullopt;
  }
  const Pull pull{{end, *far}, &*master, fabric.now()};
  const bool raises_trap = std::ranges::any_of(pull.ends, [&](PortId each) {
    const auto way = trace_route(fabric, {each.device, 0}, fabric.port(master->port).lid());
    const auto is_pulled = [&](PortId hop) { return hop == end || hop == *far; };
    return is_sound(each.device) && way && std::ranges::none_of(*way, is_pulled);
  });
  if (!raises_trap && !scenario.sweeps()) return std::nullopt;
  Duration limit = kTimeToRepair + kJobsOfARepair * scenario.longest_job +
                   kServiceTimesOfARepair * scenario.conditions.service_time;
  if (scenario.conditions.space_traps) limit += kWaitForSpacedTraps;
  if (!raises_trap) limit += scenario.options.sweep.interval;
  checks_[end] = checks_[*far] = fabric.clock().after(limit, [this, pull] { check(pull); });
  return limit;
}

void Progress::forget(PortId end) {
  if (const auto check = checks_.extract(end)) world_.fabric.clock().cancel(check.mapped());
}

bool Progress::has_been_active_since(PortId end, TimePoint since) const {
  const auto is_steady = [&](PortId port) {
    return world_.fabric.port(port).is_active() && world_.activated_at[port] < since;
  };
  return is_steady(end) && is_steady(*world_.fabric.peer(end));
}

bool Progress::is_sound(DeviceId id) const {
  return world_.fabric.device(id).powered && !world_.excuses.sick.contains(id);
}

std::set<DeviceId> Progress::sound_switches(const Pull& pull) const {
  const model::Fabric& fabric = world_.fabric;
  std::set<DeviceId> found;
  std::vector<PortId> exits{pull.master->port};
  if (pull.master->port.number != 0 && !is_sound(pull.master->port.device)) return found;
  while (!exits.empty()) {
    const PortId exit = exits.back();
    exits.pop_back();
    const bool is_start = exit.number == 0;
    if (!is_start && !has_been_active_since(exit, pull.at)) continue;
    const DeviceId id = is_start ? exit.device : fabric.peer(exit)->device;
    if (!fabric.device(id).is_switch() || !is_sound(id) || !found.insert(id).second) continue;
    for (unsigned port = 1; port <= fabric.device(id).port_count(); ++port) {
      exits.push_back({id, port});
    }
  }
  return found;
}

bool Progress::runs_into(const Pull& pull, DeviceId leaf, Lid lid) const {
  const model::Fabric& fabric = world_.fabric;
  DeviceId at = leaf;
  for (std::size_t hops = 0; hops < fabric.devices().size(); ++hops) {
    const PortId exit{at, fabric.device(at).exit_for(lid).value_or(0)};
    if (exit == pull.ends[0] || exit == pull.ends[1]) return true;
    const auto far = fabric.peer(exit);
    if (!far || !fabric.port(exit).is_active() || !fabric.device(far->device).is_switch()) break;
    at = far->device;
  }
  return false;
}

void Progress::check(const Pull& pull) {
  const model::Fabric& fabric = world_.fabric;
  if (!pull.master->is_master() || world_.excuses.tampering || world_.excuses.mistaken_identity ||
      world_.excuses.upheaval_until >= pull.at) {
    return;
  }
  const std::set<DeviceId> sound = sound_switches(pull);
  // Only an end that answers can say that the link is down.
  if (!sound.contains(pull.ends[0].device) && !sound.contains(pull.ends[1].device)) return;
  std::vector<PortId> hosts = fabric.hosts();
  std::erase_if(hosts, [&](PortId host) {
    return !has_been_active_since(host, pull.at) || !is_sound(host.device) ||
           !sound.contains(fabric.peer(host)->device);
  });
  std::map<DeviceId, PortId> senders;
  for (const PortId host : hosts) senders.emplace(fabric.peer(host)->device, host);
  for (const auto& [leaf, from] : senders) {
    for (const PortId to : hosts) {
      if (!runs_into(pull, leaf, fabric.port(to).lid())) continue;
      return world_.fail(
          fmt::format("{} ms after the cable at {} was pulled, {} still sends into it "
                      "for {}",
                      (fabric.now() - pull.at) / 1ms, fabric.label(pull.ends[0]),
                      fabric.label(from), fabric.label(to)));
    }
  }
  ++world_.repairs_checked;
}

}  // namespace weft::sim
