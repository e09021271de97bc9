#include "weftsim/torture/storm.hpp"

#include <algorithm>

namespace weft::sim {

using model::DeviceId;
using model::PortId;
using namespace std::chrono_literals;

Storm::Storm(World& world)
    : world_{world},
      fabric_{world.fabric},
      random_{world.fabric.random().next()},
      hosts_{fabric_.hosts()},
      switches_{fabric_.switches()} {
  struct Kind {
    Strike strike;
    /// The share of seeds that use it. Few kinds at a time dig deeper than all at once.
    double share;
    bool raises_no_trap = false;
  };
  for (const Kind& kind : std::initializer_list<Kind>{
           {&Storm::pull_cable, 0.7},        {&Storm::return_cable, 0.6},
           {&Storm::flap_link, 0.5},         {&Storm::swap_cables, 0.25},
           {&Storm::split_fabric, 0.25},     {&Storm::reboot_host, 0.5},
           {&Storm::reboot_switch, 0.5},     {&Storm::power_down, 0.3},
           {&Storm::hang_device, 0.3, true}, {&Storm::clone_device, 0.1},
           {&Storm::change_weather, 0.5},    {&Storm::garble_answers, 0.05, true},
           {&Storm::tamper, 0.1, true},      {&Storm::raise_traps, 0.2},
           {&Storm::kill_manager, 0.4},      {&Storm::fill_disk, 0.05},
           {&Storm::ask_for_sweep, 0.2},     {&Storm::drain_link, 0.15},
           {&Storm::change_membership, 0.5}, {&Storm::edit_partitions, 0.25},
           {&Storm::add_ailment, 0.15}}) {
    if (random_.chance(kind.share) && (world.scenario.sweeps() || !kind.raises_no_trap)) {
      strikes_.push_back(kind.strike);
    }
  }
  if (strikes_.empty()) strikes_.push_back(&Storm::flap_link);
  if (!random_.chance(0.5)) return;
  for (const PortId host : hosts_) world.hosts.join(host, model::kBroadcastMgid);
}

void Storm::strike() { (this->*random_.pick(strikes_))(); }

void Storm::sicken() {
  for (unsigned count = random_.pick(std::array{0U, 0U, 0U, 1U, 1U, 3U}); count > 0; --count) {
    ailments_.add();
  }
}

void Storm::await_a_repair() {
  const std::vector<PortId> trunks = fabric_.trunks();
  if (trunks.empty()) return;
  if (const auto limit = pull(random_.pick(trunks))) world_.run_for(*limit);
}

void Storm::strike_gently() {
  const PortId host = any_host();
  switch (random_.below(3)) {
    case 0:
      if (!has_seat(host.device)) fabric_.reboot(host.device, random_.up_to(1s));
      return;
    case 1: {
      const PortId trunk = random_.pick(fabric_.trunks());
      return fabric_.retrain(trunk, random_.up_to(1s));
    }
    default:
      return change_membership();
  }
}

void Storm::calm() {
  world_.trace.say("the storm ends");
  for (const model::Clock::Ticket& sequel : sequels_) fabric_.clock().cancel(sequel);
  fabric_.conditions = world_.scenario.conditions;
  ailments_.cure();
  restore_identities();
  const bool mends_all = random_.chance(0.6);
  for (DeviceId id = 0; id < fabric_.devices().size(); ++id) {
    if (mends_all || has_seat(id)) restore_power(id);
  }
  while (mends_all && !pulled_.empty()) return_cable();
  for (Seat& seat : world_.seats) {
    seat.store->disk_full = false;
    // What a manager has been told falsely, it may believe for as long as it runs.
    if (garbled_) world_.kill(seat);
    if (&seat == &world_.seats.front() || random_.chance(0.5)) world_.start(seat);
  }
}

PortId Storm::any_cable() {
  const auto trunks = fabric_.trunks();
  return !trunks.empty() && random_.chance(0.7) ? random_.pick(trunks) : any_host();
}

bool Storm::has_seat(DeviceId id) const {
  return std::ranges::any_of(world_.seats,
                             [id](const Seat& seat) { return seat.port.device == id; });
}

void Storm::later(Duration delay, Task task) {
  sequels_.push_back(fabric_.clock().after(delay, std::move(task)));
}

void Storm::cut_power(DeviceId id) {
  world_.trace.say("{} loses power", world_.name_of(id));
  for (Seat& seat : world_.seats) {
    if (seat.port.device == id) world_.kill(seat);
  }
  fabric_.power_off(id);
}

void Storm::restore_power(DeviceId id) {
  if (fabric_.device(id).powered) return;
  world_.trace.say("{} boots", world_.name_of(id));
  fabric_.power_on(id);
  for (Seat& seat : world_.seats) {
    if (seat.port.device == id) world_.start(seat);
  }
}

void Storm::replug(PortId end) {
  if (!fabric_.replug(end)) return;
  progress_.forget(end);
  world_.trace.say("{} is plugged into {} again", fabric_.label(end),
                   fabric_.label(*fabric_.port(end).cable));
}

void Storm::restore_identities() {
  for (const auto& [id, original] : std::exchange(impostors_, {})) {
    cut_power(id);
    fabric_.copy_guids(id, original);
    restore_power(id);
  }
}

std::optional<Duration> Storm::pull(PortId end) {
  const auto far = fabric_.port(end).cable;
  if (!far) return std::nullopt;
  world_.trace.say("the cable from {} to {} is pulled", fabric_.label(end), fabric_.label(*far));
  const std::optional<Duration> limit = progress_.expect_repair(end);
  fabric_.unplug(end);
  pulled_.push_back(end);
  return limit;
}

void Storm::return_cable() {
  if (pulled_.empty()) return pull_cable();
  std::swap(pulled_[random_.below(pulled_.size())], pulled_.back());
  replug(pulled_.back());
  pulled_.pop_back();
}

void Storm::flap_link() {
  const PortId end = any_cable();
  Duration start{};
  for (unsigned count = random_.pick(std::array{1U, 1U, 2U, 8U}); count > 0; --count) {
    const Duration down_for = 1us + random_.any_scale_up_to(500ms);
    later(start, [this, end, down_for] {
      world_.trace.say("the link at {} drops for {} us", fabric_.label(end), down_for / 1us);
      fabric_.retrain(end, down_for);
    });
    start += down_for + random_.any_scale_up_to(2s);
  }
}

void Storm::swap_cables() {
  const PortId one = any_cable();
  const PortId other = any_cable();
  const auto one_far = fabric_.port(one).cable;
  const auto other_far = fabric_.port(other).cable;
  if (!one_far || !other_far || one == other) return;
  world_.trace.say("{} moves to {}, and {} to {}", fabric_.label(one), fabric_.label(*other_far),
                   fabric_.label(other), fabric_.label(*one_far));
  world_.excuses.mistaken_identity = true;
  for (const Seat& seat : world_.seats) {
    for (const PortId end : {one, other, *one_far, *other_far}) {
      world_.excuses.moved[seat.port][end] = {};
    }
  }
  fabric_.plug(one, *other_far);
  fabric_.plug(other, *one_far);
}

void Storm::split_fabric() {
  const PortId centre{any_switch(), 0};
  std::vector<DeviceId> side;
  const std::size_t size = 1 + random_.below(switches_.size() / 2);
  for (const PortId end : reachable_end_ports(fabric_, centre)) {
    if (end.number == 0 && side.size() < size) side.push_back(end.device);
  }
  world_.trace.say("{} switches around {} are split off", side.size(),
                   world_.name_of(centre.device));
  for (const PortId host : hosts_) {
    const auto leaf = fabric_.port(host).cable;
    if (leaf && std::ranges::count(side, leaf->device) != 0) side.push_back(host.device);
  }
  const std::vector<PortId> cut = fabric_.split(side);
  pulled_.insert(pulled_.end(), cut.begin(), cut.end());
  later(random_.any_scale_up_to(200s), [this, cut] {
    for (const PortId end : cut) replug(end);
  });
}

void Storm::reboot(DeviceId id) {
  cut_power(id);
  later(random_.any_scale_up_to(5s), [this, id] { restore_power(id); });
}

void Storm::power_down() { cut_power(random_.chance(0.6) ? any_switch() : any_host().device); }

void Storm::hang_device() {
  const DeviceId id = random_.chance(0.7) ? any_switch() : any_host().device;
  world_.trace.say("{} hangs", world_.name_of(id));
  world_.excuses.sick.insert(id);
  fabric_.hang(id);
  later(random_.any_scale_up_to(100s), [this, id] {
    world_.trace.say("{} answers again", world_.name_of(id));
    fabric_.resume(id);
  });
}

void Storm::clone_device() {
  const bool of_switches = random_.chance(0.4);
  const DeviceId copy = of_switches ? any_switch() : any_host().device;
  const DeviceId original = of_switches ? any_switch() : any_host().device;
  if (copy == original || has_seat(copy)) return;
  world_.excuses.mistaken_identity = true;
  // Sets for a switch may reach its twin.
  world_.excuses.tampering |= of_switches;
  impostors_.emplace(copy, fabric_.device(copy));
  cut_power(copy);
  world_.trace.say("{} takes the GUIDs of {}", world_.name_of(copy), world_.name_of(original));
  fabric_.copy_guids(copy, fabric_.device(original));
  restore_power(copy);
}

void Storm::change_weather() {
  model::Conditions& now = fabric_.conditions = world_.scenario.conditions;
  const auto share = [this] { return random_.pick(std::array{0.0, 0.0, 0.01, 0.05, 0.3}); };
  now.gmp_loss = now.loss = share();
  now.late = share();
  now.repeated = share();
  now.corrupted = share();
  world_.excuses.upheaval_until = TimePoint::max();
  world_.trace.say("MADs: {} lost, {} late, {} repeated, {} corrupted", now.loss, now.late,
                   now.repeated, now.corrupted);
}

void Storm::garble_answers() {
  world_.trace.say("some answers and traps are garbled");
  fabric_.conditions.garbled = 0.02;
  garbled_ = true;
  world_.excuses.tampering = world_.excuses.mistaken_identity = world_.excuses.amnesia = true;
}

void Storm::tamper() {
  world_.excuses.tampering = true;
  if (const DeviceId id = any_switch(); random_.chance(0.7) && !fabric_.device(id).lft.empty()) {
    model::Device& device = fabric_.device(id);
    const std::size_t lid = random_.below(device.lft.size());
    device.lft[lid] = static_cast<std::uint8_t>(random_.between(1, device.port_count()));
    return world_.trace.say("someone sends LID {} out of {}", lid,
                            fabric_.label({id, device.lft[lid]}));
  }
  const PortId host = any_host();
  const Lid lid = fabric_.port(any_host()).lid();
  fabric_.port(host).info.set(PortInfo::kLid, lid);
  world_.trace.say("someone gives LID {} to {}", lid, fabric_.label(host));
}

void Storm::raise_traps() {
  const PortId subject = any_cable();
  const auto number =
      static_cast<TrapNumber>(random_.pick(std::array{128, 129, 131, 144, 145, 257}));
  const unsigned count = random_.pick(std::array{1U, 20U, 200U});
  world_.trace.say("{} raises trap {}, {} times", fabric_.label(subject), static_cast<int>(number),
                   count);
  for (unsigned turn = 0; turn < count; ++turn) {
    later(turn * 3ms, [this, subject, number] { fabric_.raise_trap(subject, number); });
  }
}

void Storm::kill_manager() {
  Seat& seat = world_.seats[random_.below(world_.seats.size())];
  random_.chance(0.4) ? world_.stop(seat) : world_.kill(seat);
  if (!seat.process && random_.chance(0.3)) damage_state(seat);
  later(random_.any_scale_up_to(100s), [this, &seat] { world_.start(seat); });
}

void Storm::damage_state(Seat& seat) {
  std::string& journal = seat.store->journal;
  if (journal.empty()) return;
  const std::size_t place = random_.below(journal.size());
  const bool cuts = random_.chance(0.5);
  world_.trace.say("its state is {} at byte {}", cuts ? "cut" : "damaged", place);
  cuts ? journal.resize(place) : void(journal[place] ^= 0x04);
}

void Storm::fill_disk() {
  Seat& seat = world_.seats[random_.below(world_.seats.size())];
  world_.trace.say("the disk of {} is full", fabric_.label(seat.port));
  world_.excuses.amnesia = true;
  seat.store->disk_full = true;
}

void Storm::ask_for_sweep() {
  world_.trace.say("a resweep is asked for");
  for (Seat& seat : world_.seats) {
    if (seat.process) seat.process->manager().resweep();
  }
}

void Storm::drain_link() {
  const PortId end = any_cable();
  const DrainTarget target{fabric_.device(end.device).info.get(NodeInfo::kNodeGuid),
                           PortNum{end.number}};
  const bool drained = random_.chance(0.7);
  for (Seat& seat : world_.seats) {
    if (seat.process && seat.process->manager().set_drained(target, drained)) {
      world_.trace.say("{} is {}", fabric_.label(end), drained ? "drained" : "undrained");
    }
  }
}

void Storm::change_membership() {
  const Gid mgid{model::kBroadcastMgid.prefix, Guid{random_.between(1, 4)}};
  for (unsigned count = random_.between(1, 6); count > 0; --count) {
    const PortId host = any_host();
    const bool joins = random_.chance(0.6);
    world_.trace.say("{} {} group {}", fabric_.label(host), joins ? "joins" : "leaves",
                     mgid.guid.value());
    joins ? world_.hosts.join(host, mgid) : world_.hosts.leave(host, mgid);
  }
}

void Storm::edit_partitions() {
  std::map<PortId, std::set<PKey>> members;
  // Now and then there are enough to fill most of a switch port's table.
  const unsigned partitions = random_.pick(std::array{0U, 2U, 5U, 30U});
  for (const PortId host : hosts_) {
    for (unsigned partition = 1; partition <= partitions; ++partition) {
      if (random_.chance(0.5))
        members[host].insert(PKey{partition | (random_.chance(0.5) ? 0x8000 : 0)});
    }
  }
  world_.trace.say("the hosts are dealt into {} partitions", partitions);
  world_.set_partitions(std::move(members), random_.chance(0.5));
}

}  // namespace weft::sim
