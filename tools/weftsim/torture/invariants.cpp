#include "weftsim/torture/invariants.hpp"

#include <algorithm>

#include "weftsim/console.hpp"

namespace weft::sim {
namespace {

using model::PortId;

constexpr unsigned kDeviceWindow = 2;

bool activates(const model::SmpEvent& set) {
  return set.attribute() == AttributeId::kPortInfo &&
         PortInfo::from(set.request.smp_data()).state() == PortState::kActive;
}

bool lids_overlap(const model::DevicePort& one, const model::DevicePort& other) {
  return one.owns(other.lid()) || other.owns(one.lid());
}

// The end ports that Active links join to the switch of `barrier`, without the link at that port.
std::set<PortId> live_side(const model::Fabric& fabric, PortId barrier) {
  std::set<PortId> side{{barrier.device, 0}};
  for (std::vector<model::DeviceId> open{barrier.device}; !open.empty();) {
    PortId exit{open.back(), 1};
    open.pop_back();
    for (; exit.number <= fabric.device(exit.device).port_count(); ++exit.number) {
      const auto far = fabric.peer(exit);
      if (exit == barrier || !far || *far == barrier || fabric.device(far->device).hung ||
          !fabric.port(exit).is_active() || !fabric.port(*far).is_active()) {
        continue;
      }
      const PortId end = fabric.end_port_of(*far);
      if (side.insert(end).second && end.number == 0) open.push_back(end.device);
    }
  }
  return side;
}

}  // namespace

Invariants::Invariants(World& world) : world_{world} {
  world.fabric.on_request = [this](const model::SmpEvent& smp) {
    look_ahead(smp);
    return true;
  };
  world.fabric.on_set = [this](const model::SmpEvent& set) { check_set(set); };
  world.fabric.on_answer = std::bind_front(&Invariants::note_answer, this);
  const std::uint64_t key = world.scenario.options.keys.m_key.value();
  if (key == 0) return;
  world.trace.on_log = [&world, hex = fmt::format("{:x}", key),
                        decimal = std::to_string(key)](std::string_view line) {
    if (line.find(hex) != line.npos || line.find(decimal) != line.npos)
      world.fail("the M_Key is in the log");
  };
}

Invariants::~Invariants() {
  world_.fabric.on_request = nullptr;
  world_.fabric.on_set = nullptr;
  world_.fabric.on_answer = nullptr;
}

void Invariants::look_ahead(const model::SmpEvent& smp) {
  if (smp.is_set()) looping_before_ = looping_lids(smp);
  auto& moved = world_.excuses.moved[smp.sender];
  const unsigned hops = moved.empty() ? 0 : smp.request.get(Mad::kHopCount);
  PortId at = smp.sender;
  for (unsigned hop = 1; hop <= hops; ++hop) {
    const PortId exit{at.device, smp.request.initial_path()[hop]};
    // A cable may have moved since the SMP passed, so its path may no longer fit the devices.
    if (exit.number >= world_.fabric.device(at.device).ports.size()) return;
    const model::DevicePort& port = world_.fabric.port(exit);
    const auto far = port.cable ? port.cable : port.last_cable;
    if (!far) return;
    at = *far;
    if (hop == hops && smp.attribute() == AttributeId::kNodeInfo) {
      for (const auto move : {moved.find(exit), moved.find(at)}) {
        if (move == moved.end() || move->second.known_since != TimePoint::max()) continue;
        move->second.probes.insert(smp.request.get(Mad::kTransactionId));
      }
    } else if (moved.contains(exit) && smp.submitted <= moved[exit].known_since) {
      // It went astray, and its sender cannot know yet, nor tell which port a probe looked through.
      world_.excuses.tampering |= smp.is_set();
      return;
    }
  }
}

void Invariants::note_answer(PortId manager, const Mad& answer) {
  if (answer.get(Mad::kAttribute) != AttributeId::kNodeInfo || answer.get(Mad::kModifier) != 0 ||
      answer.get(Mad::kClassVersion) != 1 || answer.get(Mad::kDirectedStatus) != 0) {
    return;
  }
  for (auto& [port, move] : world_.excuses.moved[manager]) {
    if (move.probes.contains(answer.get(Mad::kTransactionId))) move = {{}, world_.fabric.now()};
  }
}

void Invariants::check_set(const model::SmpEvent& set) {
  check_writer(set);
  if (activates(set)) {
    const unsigned number = set.target.number != 0 ? set.target.number : set.modifier() & 0xFF;
    world_.activated_at[{set.target.device, number}] = world_.fabric.now();
  }
  model::SenderCounters& sent = world_.fabric.counters.by_sender[set.sender];
  // A device that has turned slow looks like loss at first, so retries join what it still holds.
  if (world_.excuses.slow.contains(sent.widest_window_at.device)) sent.widest_window = 0;
  if (sent.widest_window > kDeviceWindow && !world_.excuses.mistaken_identity) {
    world_.fail(fmt::format("{} held {} SMPs from one manager",
                            world_.fabric.label(sent.widest_window_at), sent.widest_window));
  }
  if (world_.excuses.tampering) return;
  for (const Lid lid : looping_lids(set)) {
    if (looping_before_.contains(lid)) continue;
    world_.fail(fmt::format("after a Set of {} at {}, {}", attribute_label(set.attribute()),
                            world_.fabric.label(set.target),
                            *model::forwarding_loop(world_.fabric, set.target.device, lid)));
  }
  if (set.attribute() == AttributeId::kPortInfo &&
      (set.target.number != 0 || (set.modifier() & 0xFF) == 0)) {
    check_lid(set.target, activates(set));
  } else if (activates(set)) {
    check_joined_sides({set.target.device, set.modifier() & 0xFF});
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
    // Otherwise it may be about to change, as the halves of a split are merged. A link in Init may
    // have come up this instant, so `check_joined_sides` judges what lies behind one.
    const auto switch_of = [&](PortId at) {
      return PortId{fabric.peer(at).value_or(at).device, 0};
    };
    const auto are_joined = [&, other = other] {
      return fabric.peer(end) == other ||
             live_side(fabric, switch_of(end)).contains(switch_of(other));
    };
    if (has_one_book || (goes_live && fabric.port(other).is_active() && are_joined())) {
      world_.fail(fmt::format("{} and {} share LID {}", fabric.label(end), fabric.label(other),
                              port.lid()));
    }
  }
}

void Invariants::check_joined_sides(PortId exit) {
  const model::Fabric& fabric = world_.fabric;
  if (world_.excuses.mistaken_identity || contested_) return;
  const auto far = fabric.peer(exit);
  if (!far || !fabric.device(far->device).is_switch() || !fabric.port(exit).is_active() ||
      !fabric.port(*far).is_active()) {
    return;
  }
  const std::set<PortId> near_side = live_side(fabric, exit);
  if (near_side.contains({far->device, 0})) return;
  for (const PortId one : live_side(fabric, *far)) {
    for (const PortId other : near_side) {
      if (one == other || !lids_overlap(fabric.port(one), fabric.port(other))) continue;
      world_.fail(fmt::format("activating {} joins {} and {}, which share LID {}",
                              fabric.label(exit), fabric.label(one), fabric.label(other),
                              fabric.port(one).lid()));
    }
  }
}

std::set<Lid> Invariants::looping_lids(const model::SmpEvent& set) const {
  const model::Device& device = world_.fabric.device(set.target.device);
  const bool writes_block = set.attribute() == AttributeId::kLinearForwardingTable;
  std::set<Lid> looping;
  if (contested_ || world_.excuses.tampering ||
      !(writes_block || activates(set) || set.attribute() == AttributeId::kSwitchInfo))
    return looping;
  const std::size_t first = writes_block ? set.modifier() * 64 : 0;
  for (std::size_t lid = first; lid < (writes_block ? first + 64 : device.lft.size()); ++lid) {
    if (goes_round(world_.fabric, set.target.device, Lid{lid})) looping.insert(Lid{lid});
  }
  return looping;
}

}  // namespace weft::sim
