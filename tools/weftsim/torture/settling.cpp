#include <algorithm>

#include "weftsim/torture/invariants.hpp"

namespace weft::sim {
namespace {

using model::PortId;
using Ports = std::vector<PortId>;

bool is_among(const Ports& ports, PortId port) { return std::ranges::count(ports, port) != 0; }

std::set<PKey> keys_in(const model::DevicePort& port) {
  std::set<PKey> keys;
  std::ranges::copy_if(port.pkeys, std::inserter(keys, keys.end()),
                       [](PKey key) { return key != PKey{0} && key != PKey{0x8000}; });
  return keys;
}

std::string wrong_keys(const World& world, const Seat& master, const Ports& side) {
  const model::Fabric& fabric = world.fabric;
  for (const PortId end : side) {
    const model::DevicePort& port = fabric.port(end);
    if (port.info.get(PortInfo::kMKey) != world.scenario.options.keys.m_key) {
      return fabric.label(end) + " has the wrong M_Key\n";
    }
    if (keys_in(port) != world.pkeys_due(end, master))
      return fabric.label(end) + " has the wrong P_Keys\n";
    const auto leaf = fabric.peer(end);
    if (leaf && (keys_in(fabric.port(*leaf)) != keys_in(port) ||
                 !fabric.port(*leaf).info.get(PortInfo::kEnforceInbound))) {
      return fabric.label(*leaf) + " does not enforce its host's P_Keys\n";
    }
  }
  return "";
}

/// The strongest manager on each side of a split is its master, and the others stand by.
std::string unsettled_side(const World& world, const Seat& seat) {
  const Ports side = reachable_end_ports(world.fabric, seat.port);
  const auto strength = [&](const Seat& each) {
    return std::pair{each.priority, ~world.fabric.port(each.port).guid.value()};
  };
  const bool is_strongest = std::ranges::none_of(world.seats, [&](const Seat& other) {
    return other.process && is_among(side, other.port) && strength(other) > strength(seat);
  });
  if (seat.process->manager().state() != (is_strongest ? SmState::kMaster : SmState::kStandby)) {
    return fmt::format("{} is not {}\n", world.fabric.label(seat.port),
                       is_strongest ? "master" : "standby");
  }
  if (!is_strongest) return "";
  std::string faults = seat.process->faults();
  if (faults.empty()) faults = wrong_keys(world, seat, side);
  if (!faults.empty()) return faults;
  const auto undelivered = world.hosts.undelivered(side);
  return undelivered ? *undelivered + "\n" : "";
}

}  // namespace

std::string unsettled(const World& world) {
  std::string faults;
  for (const Seat& seat : world.seats) {
    if (seat.is_stopping) return world.fabric.label(seat.port) + " has not stopped\n";
    if (seat.process && world.fabric.port(seat.port).is_up()) faults += unsettled_side(world, seat);
  }
  return faults;
}

Duration settle(World& world, Duration span) {
  const TimePoint start = world.fabric.now();
  while (!world.failure) {
    // Looking is dear, so look less often as time passes, and never in step with a timer.
    world.run_for(std::chrono::microseconds{997} + (world.fabric.now() - start) * 3 / 7);
    const bool is_last_look = world.fabric.now() - start > span;
    const auto is_busy = [&world](const Seat& seat) {
      return seat.is_master() && world.fabric.port(seat.port).is_up() && !seat.process->is_quiet();
    };
    if (!is_last_look && std::ranges::any_of(world.seats, is_busy)) continue;
    std::string faults = unsettled(world);
    if (faults.empty()) break;
    if (is_last_look) {
      faults.pop_back();
      world.fail(fmt::format("not settled after {} s: {}", span / std::chrono::seconds{1}, faults));
    }
  }
  return world.fabric.now() - start;
}

}  // namespace weft::sim
