#include "model/kernel.hpp"

#include <algorithm>
#include <cerrno>

#include "model/agent.hpp"
#include "model/performance_agent.hpp"

namespace weft::model {
namespace {

constexpr unsigned kMaxAgents = 32;
constexpr std::size_t kRmppHeaderEnd = 36;
constexpr std::size_t kSaHeaderEnd = 56;
constexpr std::size_t kSaSegmentData = Mad::kSize - kSaHeaderEnd;
constexpr std::chrono::milliseconds kRmppAckTimeout{2000};

constexpr Mad::At<bool> kRmppActive{215, 1};

bool claims(const AgentSpec& spec, const Mad& request) {
  return spec.mad_class == request.get(Mad::kClass) &&
         spec.class_version == request.get(Mad::kClassVersion) &&
         spec.methods[static_cast<std::size_t>(request.get(Mad::kMethod))];
}

/// The kernel writes its own RMPP header. A reassembled message keeps the first segment's.
void segment(Packet& packet, std::span<const std::uint8_t> bytes) {
  constexpr std::size_t kRepeatedHeader = kSaHeaderEnd - kRmppHeaderEnd;
  const std::size_t data = std::max(bytes.size(), kSaHeaderEnd) - kSaHeaderEnd;
  const std::size_t segments =
      std::max<std::size_t>((data + kSaSegmentData - 1) / kSaSegmentData, 1);
  const unsigned active_first_last = segments == 1 ? 7 : 3;
  Bits{192, 32}.write(packet.mad.bytes.data(), 0x0101'F800 | active_first_last << 8);
  Bits{224, 32}.write(packet.mad.bytes.data(), 1);
  Bits{256, 32}.write(packet.mad.bytes.data(), data + segments * kRepeatedHeader);
  packet.message.assign(bytes.begin(), bytes.end());
  packet.message.resize(kSaHeaderEnd + data);
  std::copy_n(packet.mad.bytes.begin(), kRmppHeaderEnd, packet.message.begin());
}

/// The packet's source as its receiver sees it, or nothing if the port discards the packet.
std::optional<MadAddress> source_of(const Packet& packet, DevicePort& port) {
  MadAddress from{.lid = packet.source_lid, .service_level = packet.to.service_level};
  if (port.owns(packet.to.lid)) {
    from.path_bits = static_cast<std::uint8_t>(packet.to.lid.value() & (port.lid_count() - 1));
  }
  if (packet.is_smp()) return from;
  if (packet.to.queue_pair != 1) return std::nullopt;
  from.queue_pair = 1;
  const auto entry =
      std::ranges::find_if(port.pkeys, [&](PKey key) { return pkeys_admit(key, packet.pkey); });
  if (entry == port.pkeys.end()) {
    const unsigned violations = std::min(port.info.get(PortInfo::kPKeyViolations) + 1U, 0xFFFFU);
    port.info.set(PortInfo::kPKeyViolations, static_cast<std::uint16_t>(violations));
    return std::nullopt;
  }
  from.pkey_index = static_cast<std::uint16_t>(entry - port.pkeys.begin());
  if ((from.global = packet.to.global)) {
    const auto alias = std::ranges::find(port.guids, packet.to.global->gid.guid);
    from.global->gid_index =
        static_cast<std::uint8_t>(alias != port.guids.end() ? alias - port.guids.begin() : 0);
    from.global->gid = packet.source_gid;
  }
  return from;
}

}  // namespace

Descriptor::Descriptor(Fabric& fabric, PortId end, Receiver receiver)
    : fabric_{fabric}, end_{end}, receiver_{std::move(receiver)} {
  fabric.port(end).descriptors.push_back(this);
}

Descriptor::~Descriptor() {
  while (!sends_.empty()) finish(sends_.begin());
  std::erase(fabric_.port(end_).descriptors, this);
}

Result<unsigned, int> Descriptor::register_agent(const AgentSpec& spec) {
  if (agents_.size() == kMaxAgents) return ENOMEM;
  if (spec.rmpp && is_smp_class(spec.mad_class)) return EINVAL;
  for (const Descriptor* other : fabric_.port(end_).descriptors) {
    for (const auto& [id, agent] : other->agents_) {
      if (agent.spec.mad_class == spec.mad_class &&
          agent.spec.class_version == spec.class_version &&
          (agent.spec.methods & spec.methods).any()) {
        return EINVAL;
      }
    }
  }
  unsigned id = 0;
  while (agents_.contains(id)) ++id;
  agents_[id] = {spec, fabric_.next_agent_id()};
  return id;
}

int Descriptor::unregister_agent(unsigned agent) {
  for (auto send = sends_.begin(); send != sends_.end();) {
    const auto current = send++;
    if (current->second.agent == agent) finish(current);
  }
  return agents_.erase(agent) != 0 ? 0 : EINVAL;
}

bool Descriptor::can_leave(const Mad& mad) const {
  const unsigned hops = mad.get(Mad::kHopCount);
  const bool returning = mad.get(Mad::kReturning);
  if (hops > 63 || mad.get(Mad::kHopPointer) != (returning ? hops + 1 : 0)) return false;
  if (hops == 0 || fabric_.device(end_.device).is_switch()) return true;
  if (returning) return mad.return_path()[hops] == end_.number;
  return mad.get(Mad::kDrSlid) != kPermissiveLid || mad.initial_path()[1] == end_.number;
}

int Descriptor::send(unsigned agent, std::span<const std::uint8_t> bytes, const MadAddress& to,
                     Delivery delivery) {
  const auto sender = agents_.find(agent);
  if (sender == agents_.end() || bytes.size() < kRmppHeaderEnd) return EINVAL;
  Packet packet{.mad = Mad::from(bytes), .sender = end_, .to = to, .submitted = fabric_.now()};
  const MadClass mad_class = packet.mad.get(Mad::kClass);
  const bool is_rmpp = sender->second.spec.rmpp && mad_class == MadClass::kSubnetAdministration &&
                       packet.mad.get(kRmppActive);
  if (!is_rmpp && bytes.size() > Mad::kSize) return EINVAL;
  if (packet.is_directed() && !can_leave(packet.mad)) return EINVAL;
  if (!packet.is_response()) {
    packet.mad.set(Mad::kTransactionId, std::uint64_t{sender->second.high_transaction} << 32 |
                                            packet.mad.get(Mad::kTransactionIdLow));
  }
  const SendKey key{packet.mad.get(Mad::kTransactionId), mad_class,
                    packet.is_response() ? std::optional{to.lid} : std::nullopt};
  if (sends_.contains(key)) return EINVAL;
  if (is_rmpp) segment(packet, bytes);
  // On the wrong queue pair, or to the wrong one, an SMP is accepted and never seen again.
  const bool on_qp0 = is_smp_class(sender->second.spec.mad_class);
  if (sender->second.spec.mad_class != MadClass{} && packet.is_smp() != on_qp0)
    packet.to.lid = kNoLid;
  if (packet.is_smp() && to.queue_pair != 0) packet.to.lid = kNoLid;

  if (!is_rmpp && delivery.timeout.count() == 0) {
    fabric_.transmit(std::move(packet));
  } else {
    attempt(sends_.emplace(key, Send{agent, std::move(packet), delivery}).first);
  }
  return 0;
}

// The kernel drops the segments of an answer whose agent has gone, as it has once the program
// exits.
bool Descriptor::is_acknowledged_at(const DevicePort& port, const Packet& packet) {
  const auto is_its = [&](const auto& entry) {
    const Agent& agent = entry.second;
    return packet.is_response()
               ? agent.high_transaction == packet.mad.get(Mad::kTransactionId) >> 32
               : claims(agent.spec, packet.mad);
  };
  return std::ranges::any_of(port.descriptors, [&](const Descriptor* descriptor) {
    return std::ranges::any_of(descriptor->agents_, is_its);
  });
}

void Descriptor::attempt(Sends::iterator send) {
  Send& state = send->second;
  const std::uint64_t lost_before = fabric_.counters.lost;
  const auto target = fabric_.transmit(state.packet);
  Duration wait = state.delivery.timeout;
  if (!state.packet.message.empty()) {
    const bool acknowledged = target && fabric_.counters.lost == lost_before &&
                              is_acknowledged_at(fabric_.port(*target), state.packet);
    if (!acknowledged) {
      wait = wait.count() == 0 ? kRmppAckTimeout : std::min<Duration>(wait, kRmppAckTimeout);
    } else if (state.packet.is_response() || wait.count() == 0) {
      const auto transfer = std::chrono::microseconds{state.packet.message.size() / kSaSegmentData};
      state.timer = fabric_.clock().after(transfer, [this, send] { finish(send); });
      return;
    }
  }
  state.timer = fabric_.clock().after(wait, [this, send] { expire(send); });
}

void Descriptor::expire(Sends::iterator send) {
  Send& state = send->second;
  if (state.delivery.retries > 0) {
    --state.delivery.retries;
    return attempt(send);
  }
  const unsigned agent = state.agent;
  const Mad mad = state.packet.mad;
  const MadAddress to = state.packet.to;
  finish(send);
  hand_over(agent, {std::span{mad.bytes}.first(Mad::kHeaderSize), to, true});
}

void Descriptor::finish(Sends::iterator send) {
  fabric_.clock().cancel(send->second.timer);
  sends_.erase(send);
}

void Descriptor::hand_over(unsigned agent, const Arrival& arrival) {
  fabric_.clock().running_on = end_.device;
  receiver_(agent, arrival);
}

bool Descriptor::take(const Packet& packet, const MadAddress& from) {
  unsigned agent = 0;
  if (packet.is_response()) {
    const auto send = sends_.find(
        {packet.mad.get(Mad::kTransactionId), packet.mad.get(Mad::kClass), std::nullopt});
    if (send == sends_.end()) return false;
    const MadAddress& asked = send->second.packet.to;
    const unsigned path_mask = fabric_.port(end_).lid_count() - 1;
    if (!packet.is_directed() &&
        (asked.global.has_value() != from.global.has_value() ||
         (!from.global && (asked.path_bits & path_mask) != from.path_bits))) {
      return false;
    }
    agent = send->second.agent;
    finish(send);
    if (fabric_.on_answer) fabric_.on_answer(end_, packet.mad);
  } else {
    const auto owner = std::ranges::find_if(
        agents_, [&](const auto& entry) { return claims(entry.second.spec, packet.mad); });
    if (owner == agents_.end()) return false;
    agent = owner->first;
  }
  const bool reassembles = agents_.at(agent).spec.rmpp && !packet.message.empty();
  using Bytes = std::span<const std::uint8_t>;
  hand_over(agent, {reassembles ? Bytes{packet.message} : Bytes{packet.mad.bytes}, from});
  return true;
}

void Descriptor::dispatch(Fabric& fabric, PortId end, const Packet& packet) {
  const auto from = source_of(packet, fabric.port(end));
  if (!from || packet.mad.get(Mad::kBaseVersion) != 1) return;
  for (Descriptor* descriptor : fabric.port(end).descriptors) {
    if (descriptor->take(packet, *from)) return;
  }
  if (const Method method = packet.mad.get(Mad::kMethod);
      (method == Method::kGet || method == Method::kSet) && !fabric.device(end.device).hung) {
    Packet answer = response_to(packet, end, mad_status::kBadAttribute);
    if (packet.mad.get(Mad::kClass) == MadClass::kPerformance) {
      answer.mad = packet.mad;
      const std::uint16_t status = serve_performance(fabric, end, answer.mad);
      answer.mad.set(Mad::kMethod, Method::kGetResponse).set(Mad::kStatus, status);
    }
    answer.to = *from;
    fabric.transmit(std::move(answer));
  }
}

ModelPort::ModelPort(Fabric& fabric, PortId end, Role role)
    : fabric_{fabric},
      end_{end},
      descriptor_{fabric, end, [this](unsigned /*agent*/, const Arrival& arrival) {
                    if (receiver_) receiver_(arrival);
                  }} {
  const auto add = [this](AgentSpec spec, std::initializer_list<Method> methods) {
    for (const Method method : methods) spec.methods.set(static_cast<std::size_t>(method));
    const auto agent = descriptor_.register_agent(spec);
    if (agent) agents_[spec.mad_class] = *agent;
    is_open_ = is_open_ && agent;
  };
  using enum Method;
  const AgentSpec administration{MadClass::kSubnetAdministration, 2, true};
  if (role == Role::kAdministrator)
    add(administration, {kGet, kSet, kGetTable, kGetMulti, kDelete});
  if (role == Role::kSaClient) add(administration, {kReport});
  for (const MadClass smp_class : {MadClass::kDirectedSmp, MadClass::kLidRoutedSmp}) {
    if (role == Role::kManager) add({smp_class}, {kGet, kSet, kTrap});
    if (role == Role::kSmpClient) add({smp_class}, {});
  }
}

ModelPort::~ModelPort() {
  if (on_link_change_) fabric_.port(end_).on_watched_event = nullptr;
  if (link_check_) fabric_.clock().cancel(*link_check_);
}

// The real port polls. This one does so only from an event until the port is Active again.
void ModelPort::watch_link(Task on_inactive) {
  on_link_change_ = std::move(on_inactive);
  fabric_.port(end_).on_watched_event = [this] { poll_link_soon(); };
  poll_link_soon();
}

void ModelPort::poll_link_soon() {
  if (link_check_) return;
  link_check_ = fabric_.clock().after(std::chrono::milliseconds{250}, [this] {
    link_check_.reset();
    if (fabric_.port(end_).is_active()) return;
    poll_link_soon();
    fabric_.clock().running_on = end_.device;
    on_link_change_();
  });
}

Result<> ModelPort::open_class(GmpClass gmp_class, bool serves) {
  if (agents_.contains(gmp_class.id)) return {};
  AgentSpec spec{gmp_class.id};
  for (const Method method : {Method::kGet, Method::kSet}) {
    spec.methods[static_cast<std::size_t>(method)] = serves;
  }
  const auto agent = descriptor_.register_agent(spec);
  if (!agent) return fail("another program on the port serves that class");
  agents_[gmp_class.id] = *agent;
  return {};
}

bool ModelPort::send(std::span<const std::uint8_t> mad, const MadAddress& to, Delivery delivery) {
  const auto agent = mad.size() > 1 ? agents_.find(MadClass{mad[1]}) : agents_.end();
  return agent != agents_.end() && descriptor_.send(agent->second, mad, to, delivery) == 0;
}

}  // namespace weft::model
