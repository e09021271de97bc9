// How a packet gets from its sender to an agent or a kernel. Its whole route is decided at the
// moment it is sent; it arrives after the latency of each hop, and its turn in any transit queues.
#include <algorithm>

#include "model/agent.hpp"
#include "model/kernel.hpp"

namespace weft::model {

struct Fabric::Journey {
  /// The port that the packet last came in by; at first, its sender.
  PortId at;
  Duration latency{};
  unsigned hops = 0;
  /// The switches whose transit queues it must pass, the last first.
  std::vector<DeviceId> queues;
};

namespace {

constexpr unsigned kLongestRoute = 255;
constexpr Duration kRmppSegmentTime = std::chrono::microseconds{1};

void corrupt_header(Mad& mad, Random& random) {
  const auto noise = static_cast<std::uint8_t>(random.between(1, 255));
  constexpr std::array<std::size_t, 5> kVersionAttributeAndModifier{2, 16, 17, 22, 23};
  if (random.chance(0.2)) {
    mad.set(Mad::kDirectedStatus, mad_status::kBusy);
  } else {
    mad.bytes[random.pick(kVersionAttributeAndModifier)] ^= noise;
  }
  for (std::uint8_t& byte : mad.smp_data()) byte = static_cast<std::uint8_t>(random.next());
}

void garble_data(Mad& mad, Random& random) {
  for (unsigned count = random.between(1, 4); count > 0; --count) {
    mad.smp_data()[random.below(64)] = static_cast<std::uint8_t>(random.next());
  }
}

}  // namespace

bool Fabric::cross_link(Journey& journey, unsigned exit) const {
  const Device& from = device(journey.at.device);
  if (exit == 0 || exit > from.port_count()) return false;
  const auto far = peer({journey.at.device, exit});
  if (!far) return false;
  journey.at = *far;
  journey.latency += from.hop_latency.value_or(conditions.hop_latency);
  return ++journey.hops <= kLongestRoute;
}

bool Fabric::walk_directed(Journey& journey, Packet& packet) const {
  Mad& mad = packet.mad;
  const unsigned hops = mad.get(Mad::kHopCount);
  const bool returning = mad.get(Mad::kReturning);
  // The route may start with a LID-routed part, which the response then ends with.
  const Lid origin = mad.get(Mad::kDrSlid);
  if (mad.get(Mad::kDrDlid) != kPermissiveLid) return false;
  if (!returning && origin != kPermissiveLid && !walk_by_lid(journey, packet, packet.to.lid)) {
    return false;
  }
  for (unsigned hop = 1; hop <= hops; ++hop) {
    const Device& here = device(journey.at.device);
    if (journey.hops > 0 && (!here.is_switch() || (here.hung && !here.muted))) return false;
    if (journey.hops > 0 && conditions.transit_depth != 0) {
      journey.queues.insert(journey.queues.begin(), journey.at.device);
    }
    if (!cross_link(journey,
                    returning ? mad.return_path()[hops + 1 - hop] : mad.initial_path()[hop])) {
      return false;
    }
    if (!returning) mad.return_path()[hop] = static_cast<std::uint8_t>(journey.at.number);
  }
  mad.set(Mad::kHopPointer, static_cast<std::uint8_t>(returning ? 0 : hops + 1));
  if (origin == kPermissiveLid) packet.source_lid = kPermissiveLid;
  return !returning || origin == kPermissiveLid || walk_by_lid(journey, packet, origin);
}

bool Fabric::walk_by_lid(Journey& journey, const Packet& packet, Lid destination) const {
  const unsigned start = journey.hops;
  if (port(end_port_of(journey.at)).owns(destination)) return true;
  while (true) {
    const Device& here = device(journey.at.device);
    if (!here.is_switch() && journey.hops > start) return port(journey.at).owns(destination);
    const auto exit = here.is_switch() ? here.exit_for(destination) : journey.at.number;
    if (!exit) return false;
    if (*exit == 0) return here.ports[0].owns(destination);
    const DevicePort& out = here.ports[*exit];
    const unsigned input = here.is_switch() ? journey.at.number : 0;
    if (!cross_link(journey, *exit)) return false;
    // SMPs travel on VL15, which needs only a trained link and knows no partitions.
    if (packet.is_smp()) continue;
    const DevicePort& in = port(journey.at);
    if (!out.is_active() || in.info.state() < PortState::kArmed ||
        !out.lane_for(input, packet.to.service_level & 0xF) ||
        !passes_enforcement(out, packet.pkey, false) ||
        !passes_enforcement(in, packet.pkey, true)) {
      return false;
    }
  }
}

void Fabric::count_request(const Packet& packet) {
  const Method method = packet.mad.get(Mad::kMethod);
  if (method != Method::kGet && method != Method::kSet) return;
  SenderCounters& sent = counters.by_sender[packet.sender];
  for (SmpCount* count : {&sent.total, &sent.by_attribute[packet.mad.get(Mad::kAttribute)]}) {
    ++(method == Method::kSet ? count->sets : count->gets);
  }
  if (!counters.first_smp) counters.first_smp = now();
  counters.last_smp = now();
  if (method == Method::kSet) counters.last_set = now();
}

std::optional<PortId> Fabric::transmit(Packet packet) {
  if (!device(packet.sender.device).powered) return std::nullopt;
  const DevicePort& source = port(packet.sender);
  packet.source_lid = Lid{source.lid().value() | (packet.to.path_bits & (source.lid_count() - 1))};
  if (packet.is_smp()) {
    count_request(packet);
  } else {
    ++counters.gmps;
    if (packet.to.pkey_index >= source.pkeys.size()) return std::nullopt;
    packet.pkey = source.pkeys[packet.to.pkey_index];
    const std::size_t alias = packet.to.global ? packet.to.global->gid_index : 0;
    packet.source_gid = {
        source.info.get(PortInfo::kGidPrefix),
        alias != 0 && alias < source.guids.size() ? source.guids[alias] : source.guid};
  }
  if (on_gmp && !packet.is_smp() && !on_gmp(packet.mad)) return std::nullopt;
  Journey journey{packet.sender};
  if (!(packet.is_directed() ? walk_directed(journey, packet)
                             : walk_by_lid(journey, packet, packet.to.lid))) {
    return std::nullopt;
  }
  launch(std::move(packet), journey);
  return end_port_of(journey.at);
}

void Fabric::launch(Packet packet, const Journey& journey) {
  const bool for_kernel = !packet.is_smp() || packet.mad.get(Mad::kIsResponse) ||
                          packet.mad.get(Mad::kMethod) == Method::kTrap;
  Duration delay = journey.latency + kRmppSegmentTime * (packet.message.size() / 200);
  unsigned copies = 1;
  if (journey.hops > 0) {
    const Device& remote = device(for_kernel ? packet.sender.device : journey.at.device);
    const double loss =
        packet.is_smp() ? remote.loss.value_or(conditions.loss) : conditions.gmp_loss;
    if (random_.chance(loss / 2)) {
      ++counters.lost;
      return;
    }
  }
  if (journey.hops > 0 && packet.is_smp()) {
    if (random_.chance(conditions.repeated)) copies = 2;
    if (for_kernel) {
      if (random_.chance(conditions.late)) delay += random_.up_to(conditions.longest_delay);
      if (random_.chance(conditions.garbled)) garble_data(packet.mad, random_);
      if (packet.is_response() && random_.chance(conditions.corrupted)) {
        corrupt_header(packet.mad, random_);
      }
    }
  }
  for (; copies > 0; --copies, packet.is_copy = true) {
    auto shared = std::make_shared<Packet>(packet);
    Task arrive = [this, shared = std::move(shared), for_kernel, arrival = journey.at] {
      if (!device(arrival.device).powered) return;
      if (port(arrival).real_host) return port(arrival).real_host(*shared);
      if (for_kernel) return Descriptor::dispatch(*this, end_port_of(arrival), *shared);
      enqueue(arrival, shared);
    };
    if (!journey.queues.empty()) {
      arrive = std::bind_front(&Fabric::pass_on, this, journey.queues, std::move(arrive));
    }
    clock_.after(delay, std::move(arrive));
  }
}

void Fabric::pass_on(std::vector<DeviceId> switches, Task arrive) {
  if (switches.empty()) return arrive();
  TimePoint& busy_until = device(switches.back()).transit_busy_until;
  const Duration wait = std::max(busy_until - now(), Duration::zero());
  if (conditions.transit_depth != 0 &&
      wait > conditions.transit_time * (conditions.transit_depth - 1)) {
    ++counters.overflowed_in_transit;
    return;
  }
  busy_until = now() + wait + conditions.transit_time;
  switches.pop_back();
  clock_.after(busy_until - now(),
               [this, rest = std::move(switches), arrive = std::move(arrive)]() mutable {
                 pass_on(std::move(rest), std::move(arrive));
               });
}

Duration Fabric::service_time(const Device& target, const Mad& request) const {
  const Duration usual = target.service_time.value_or(conditions.service_time);
  const bool sets_many_tables = request.get(Mad::kAttribute) == AttributeId::kSlToVlTable &&
                                request.get(Mad::kMethod) == Method::kSet &&
                                (request.get(Mad::kModifier) & 0x3'0000) != 0;
  return sets_many_tables ? conditions.optimized_sl_to_vl_time.value_or(usual) : usual;
}

void Fabric::enqueue(PortId arrival, std::shared_ptr<Packet> packet) {
  const Device& target = device(arrival.device);
  DevicePort& end = port(end_port_of(arrival));
  if (target.hung) return;
  // A port's own SMPs reach its agent without crossing a link, so VL15 cannot drop them.
  const bool is_local = packet->sender == arrival;
  if (!is_local && end.queued_smps.size() >= target.queue_depth.value_or(conditions.queue_depth)) {
    ++counters.overflowed;
    return;
  }
  if (!is_local) {
    end.queued_smps.push_back(packet);
    note_window(end_port_of(arrival), packet->sender);
  }
  end.busy_until = std::max(end.busy_until, now()) + service_time(target, packet->mad);
  clock_.after(end.busy_until - now(),
               [this, arrival, is_local, packet = std::move(packet), boots = target.boots] {
                 if (device(arrival.device).boots != boots) return;
                 auto& queue = port(end_port_of(arrival)).queued_smps;
                 if (!is_local) queue.erase(queue.begin());
                 if (!device(arrival.device).hung) serve(arrival, *packet);
               });
}

void Fabric::note_window(PortId end, PortId sender) {
  // A program that has just started cannot know what the one before it had sent.
  const auto program_of = [](const Packet& packet) {
    return packet.mad.get(Mad::kTransactionId) >> 32;
  };
  const std::uint64_t program = program_of(*port(end).queued_smps.back());
  unsigned window = 0;
  for (const auto& held : port(end).queued_smps) {
    const AttributeId attribute = held->mad.get(Mad::kAttribute);

    if (held->sender == sender && program_of(*held) == program && !held->is_copy &&
        !held->is_response() && attribute != AttributeId::kNodeInfo &&
        attribute != AttributeId::kSmInfo) {
      ++window;
    }
  }
  counters.deepest_queue =
      std::max(counters.deepest_queue, static_cast<unsigned>(port(end).queued_smps.size()));
  if (SenderCounters& sent = counters.by_sender[sender]; window > sent.widest_window) {
    sent.widest_window = window;
    sent.widest_window_at = end;
  }
}

void Fabric::serve(PortId arrival, const Packet& packet) {
  const PortId end = end_port_of(arrival);
  const Mad& request = packet.mad;
  const Method method = request.get(Mad::kMethod);
  if (method == Method::kTrapRepress) {
    // One with an agent's number in its transaction ID answers a program's trap, not the device's.
    const std::uint64_t transaction = request.get(Mad::kTransactionId);
    if (transaction >> 32 != 0) return Descriptor::dispatch(*this, end, packet);
    if (passes_key_check(*this, end, packet)) repress_trap(end, transaction);
    return;
  }
  const SmpEvent event{packet.sender, end, request, packet.submitted};
  if (request.get(Mad::kBaseVersion) != 1 || (on_request && !on_request(event))) return;
  const auto matches = [&](const SmpFilter& smps) { return smps.matches(request, end.number); };
  if (std::ranges::any_of(device(end.device).ignored, matches)) return;
  const bool is_refused =
      std::ranges::any_of(device(end.device).refused, matches) || (refuses && refuses(event));
  if (event.attribute() == AttributeId::kSmInfo && !is_refused)
    return Descriptor::dispatch(*this, end, packet);
  if (!passes_key_check(*this, end, packet)) return;

  SmpData data{};
  std::uint16_t status = mad_status::kBadVersion;
  if (is_refused) {
    status = mad_status::kBadField;
  } else if (request.get(Mad::kClassVersion) == 1) {
    status = method == Method::kGet || method == Method::kSet
                 ? serve_attribute(*this, arrival, request, data)
                 : mad_status::kBadMethod;
  }
  if (status != mad_status::kOk) ++counters.refused;
  Packet response = response_to(packet, end, status);
  std::ranges::copy(data, response.mad.smp_data().begin());
  if (event.is_set() && !is_refused && on_set) on_set(event);
  if (!on_response || on_response(event, response.mad)) transmit(std::move(response));
}

}  // namespace weft::model
