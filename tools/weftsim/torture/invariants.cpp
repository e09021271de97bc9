#include "weftsim/torture/invariants.hpp"

#include <algorithm>

#include "weftsim/console.hpp"

namespace weft::sim {
namespace {

using model::PortId;

constexpr unsigned kDeviceWindow = 2;

bool lids_overlap(const model::DevicePort& one, const model::DevicePort& other) {
  return one.owns(other.lid()) || other.owns(one.lid());
}

}  // namespace

Invariants::Invariants(World& world) : world_{world} {
  world.fabric.on_set = [this](const model::SmpEvent& set) { check_set(set); };
  const std::uint64_t key = world.scenario.options.keys.m_key.value();
  if (key == 0) return;
  world.trace.on_log = [&world, hex = fmt::format("{:x}", key),
                        decimal = std::to_string(key)](std::string_view line) {
    if (line.find(hex) != line.npos || line.find(decimal) != line.npos)
      world.fail("the M_Key is in the log");
  };
}

Invariants::~Invariants() { world_.fabric.on_set = nullptr; }

void Invariants::check_set(const model::SmpEvent& set) {
  check_writer(set);
  const model::SenderCounters& sent = world_.fabric.counters.by_sender[set.sender];
  if (sent.widest_window > kDeviceWindow && !world_.excuses.mistaken_identity) {
    world_.fail(fmt::format("{} held {} SMPs from one manager",
                            world_.fabric.label(sent.widest_window_at), sent.widest_window));
  }
  if (world_.excuses.tampering) return;
  const model::Device& device = world_.fabric.device(set.target.device);
  if (set.attribute() == AttributeId::kLinearForwardingTable) {
    check_loops(set.target.device, set.modifier() * 64, 64);
  } else if (set.attribute() == AttributeId::kSwitchInfo) {
    check_loops(set.target.device, 0, static_cast<unsigned>(device.lft.size()));
  } else if (set.attribute() == AttributeId::kPortInfo) {
    check_port(set);
  }
}

void Invariants::check_writer(const model::SmpEvent& set) {
  const auto seat = std::ranges::find(world_.seats, set.sender, &Seat::port);
  if (!seat->master_until || *seat->master_until < set.submitted) {
    world_.fail(fmt::format("{} is not master, and wrote {} at {}", world_.fabric.label(set.sender),
                            attribute_label(set.attribute()), world_.fabric.label(set.target)));
  }
  // A master may write until it can know of another; but then neither knows what the other did.
  for (const Seat& rival : world_.seats) {
    if (contested_ || rival.port == set.sender || !rival.master_until ||
        *rival.master_until < set.submitted)
      continue;
    contested_ =
        std::ranges::count(reachable_end_ports(world_.fabric, rival.port), set.target) != 0;
  }
}

void Invariants::check_port(const model::SmpEvent& set) {
  const model::Device& device = world_.fabric.device(set.target.device);
  const unsigned number = set.modifier() & 0xFF;
  const bool activates = PortInfo::from(set.request.smp_data()).state() == PortState::kActive;
  if (!device.is_switch() || number == 0) return check_lid(set.target, activates);
  if (activates) {
    check_loops(set.target.device, 0, static_cast<unsigned>(device.lft.size()));
  }
}

void Invariants::check_lid(PortId end, bool goes_live) {
  const model::Fabric& fabric = world_.fabric;
  const model::DevicePort& port = fabric.port(end);
  if (port.lid() == kNoLid || world_.excuses.mistaken_identity || contested_) return;
  // One manager with a sound disk never changes a LID, nor lends out an absent port's.
  const bool has_one_book = world_.seats.size() == 1 && !world_.excuses.amnesia;
  const Lid first = first_lids_.emplace(end, port.lid()).first->second;
  if (has_one_book && first != port.lid()) {
    world_.fail(fmt::format("{} had LID {} and now has {}", fabric.label(end), first, port.lid()));
  }
  for (const auto& [other, lid] : first_lids_) {
    if (other == end || !lids_overlap(port, fabric.port(other))) continue;
    // Otherwise it may be about to change, as the halves of a split are merged.
    if (has_one_book || (goes_live && fabric.port(other).is_active() &&
                         std::ranges::count(reachable_end_ports(fabric, end), other) != 0)) {
      world_.fail(fmt::format("{} and {} share LID {}", fabric.label(end), fabric.label(other),
                              port.lid()));
    }
  }
}

void Invariants::check_loops(model::DeviceId id, unsigned first_lid, unsigned lids) {
  if (contested_) return;
  for (unsigned lid = first_lid; lid < first_lid + lids; ++lid) {
    if (!world_.fabric.device(id).exit_for(Lid{lid})) continue;
    if (const auto loop = model::forwarding_loop(world_.fabric, id, Lid{lid})) {
      return world_.fail(fmt::format("after a Set at {}, {}", world_.fabric.label({id, 0}), *loop));
    }
  }
}

}  // namespace weft::sim
