// How discovery follows links: those that appear, vanish, or turn out to lead elsewhere.
#include "actors/discovery.hpp"

#include <spdlog/spdlog.h>

#include "actors/directed_routes.hpp"

namespace weft {
namespace {

// A moved cable settles within two more looks; a GUID that is in two places never does.
constexpr std::uint8_t kDisputesOfADuplicate = 3;
constexpr std::uint8_t kProbesBeforeGivingUp = 2;
constexpr std::size_t kChangesLoggedPerSweep = 100;

bool is_well_formed(const NodeInfo& info, bool is_local) {
  const NodeType type = info.get(NodeInfo::kNodeType);
  const unsigned ports = info.get(NodeInfo::kPortCount);
  const unsigned arrival = info.get(NodeInfo::kLocalPort).value();
  return type >= NodeType::kChannelAdapter && type <= NodeType::kRouter && ports >= 1 &&
         ports < kNoPort.value() && arrival <= ports &&
         (arrival >= 1 || (is_local && type == NodeType::kSwitch)) &&
         info.get(NodeInfo::kNodeGuid) != Guid{} && info.get(NodeInfo::kPortGuid) != Guid{};
}

bool is_same_device(const NodeInfo& one, const NodeInfo& other) {
  return one.get(NodeInfo::kNodeGuid) == other.get(NodeInfo::kNodeGuid) &&
         one.get(NodeInfo::kNodeType) == other.get(NodeInfo::kNodeType) &&
         one.get(NodeInfo::kPortCount) == other.get(NodeInfo::kPortCount);
}

Subject neighbour_subject(const DeviceActor& device, PortNum port) {
  return {Topic::kNeighbour, device.node().port_guid(), port};
}

// The end of a link whose directed route crosses it, if either's does.
DeviceActor* end_reached_across(DeviceActor& one, PortNum port, DeviceActor& other,
                                PortNum other_port) {
  if (is_reached_through(other, one, port)) return &other;
  return is_reached_through(one, other, other_port) ? &one : nullptr;
}

void read_afresh(DeviceActor& device) {
  device.forget_tables();
  device.read_everything(Purpose::kReading);
}

// SMPs for the switches behind a moved cable were answered by others, beginning with `impostor`.
void undo_mistaken_identity(const Inventory& inventory, DeviceActor* behind, Guid impostor) {
  if (behind == nullptr || !behind->ref().is_switch()) return;
  for (DeviceActor* each : switches_behind(inventory, *behind)) read_afresh(*each);
  if (DeviceActor* other = inventory.find(impostor)) read_afresh(*other);
}

}  // namespace

Discovery::Discovery(DeviceContext& context, LinkPolicy& link_policy)
    : context_{context},
      inventory_{context.inventory},
      link_policy_{link_policy},
      prober_{context, std::bind_front(&Discovery::on_probe, this)} {
  context.discovery = this;
}

void Discovery::stop() {
  prober_.clear();
  inventory_.clear();
  disputed_.clear();
  rejected_.clear();
  failed_.clear();
  on_probation_.clear();
  barred_.clear();
  former_switch_peers_.clear();
  findings_ = {};
  announcing_ = false;
}

void Discovery::start() { prober_.probe_local_port(); }

bool Discovery::may_announce() {
  return announcing_ && findings_.devices_found + findings_.devices_lost < kChangesLoggedPerSweep;
}

// Only switches forward, so of the hosts only the local one can look through its port.
bool Discovery::can_probe_from(const DeviceActor& device) const {
  return device.ref().is_switch() || &device == inventory_.local();
}

void Discovery::probe_if_unidentified(DeviceActor& device, PortNum port, Purpose purpose) {
  const Cable& cable = device.cable(port);
  if (!cable.identified && !cable.rejected &&
      device.node().port(port).info.state() > PortState::kDown) {
    prober_.probe(device, port, purpose);
  }
}

void Discovery::on_port_state(DeviceActor& device, PortNum port, PortState before) {
  const Port& near = device.node().port(port);
  const PortState state = near.info.state();
  if (port == kManagementPort) return;
  if (!can_probe_from(device)) {
    if (state < before || state == PortState::kDown) on_link_doubted(device, port);
    return;
  }
  if (near.peer && (state < before || state == PortState::kDown)) on_link_down(device, port);
  if (state == PortState::kDown) {
    device.cable(port) = {.probe_serial = device.cable(port).probe_serial};
    if (rejected_.erase({device.ref(), port}) > 0) {
      context_.problems.resolve(neighbour_subject(device, port));
    }
    disconnect(device, port);
  } else if (!device.is_reading()) {
    probe_if_unidentified(device, port, Purpose::kReading);
  }
}

// The link may already be up again.
void Discovery::on_link_down(DeviceActor& device, PortNum port) {
  const Port& near = device.node().port(port);
  DeviceActor& peer = *inventory_.find(near.peer);
  if (device.cable(port).identified || peer.cable(near.peer_port).identified) {
    link_policy_.on_link_lost(device, port);
  }
  inventory_.doubt(device, port);
  inventory_.doubt(peer, near.peer_port);
  inventory_.mark_unconfigured(device);
  findings_.lost_ends.insert({{device.ref(), port}, {near.peer, near.peer_port}});
  if (announcing_ && findings_.first.empty()) {
    findings_.first = fmt::format("lost the link from port {} of {} to port {} of {}", port,
                                  device.label(), near.peer_port, peer.label());
  }
  for (DeviceActor* end : {&device, &peer}) {
    SwitchActor* end_switch = Inventory::as_switch(end);
    if (end_switch != nullptr && !end->is_reading())
      end_switch->check_for_changes(Purpose::kReading);
  }
  if (!peer.ref().is_switch()) return;
  peer.read_port(near.peer_port);
  // A switch that loses two links at once is probably gone, and its neighbours can say so sooner
  // than its silence will.
  if (++peer.standing.links_lost == 2) ask_neighbours(peer);
  on_probation_.push_back(peer.ref());
}

void Discovery::disconnect(DeviceActor& device, PortNum port) {
  const PortNum far_port = device.node().port(port).peer_port;
  DeviceActor* far = inventory_.find(device.node().port(port).peer);
  if (far == nullptr) return;
  const PortRef near_end{device.ref(), port};
  const PortRef far_end{far->ref(), far_port};
  if (far->ref().is_switch()) former_switch_peers_[near_end] = {far_end, sweeps_ended_};
  if (device.ref().is_switch()) former_switch_peers_[far_end] = {near_end, sweeps_ended_};
  inventory_.unlink(device, port);
  DeviceActor* orphan = end_reached_across(device, port, *far, far_port);
  if (orphan == nullptr) return;
  const std::vector<DeviceActor*> lost = mend_directed_routes(inventory_, *orphan);
  for (DeviceActor* each : lost) {
    if (may_announce()) {
      spdlog::info("Removed port with GUID:{} LID:{} of node:{}", each->node().port_guid(),
                   each->node().lid, each->label());
    }
    ++findings_.devices_lost;
  }
  for (DeviceActor* each : lost) {
    for (const Topic topic :
         {Topic::kNeighbour, Topic::kActivation, Topic::kTables, Topic::kEnforcement}) {
      context_.problems.resolve_all(topic, each->node().port_guid());
    }
    inventory_.remove(*each);
  }
  if (orphan->ref().is_switch()) context_.pipeline.retry_rerouted();
}

void Discovery::on_link_doubted(DeviceActor& device, PortNum port) {
  const Port& near = device.node().port(port);
  DeviceActor* neighbour = inventory_.find(near.peer);
  if (neighbour == nullptr) return;
  for (const auto& [end, number] :
       {std::pair{neighbour, near.peer_port}, std::pair{&device, port}}) {
    if (!can_probe_from(*end)) continue;
    inventory_.doubt(*end, number);
    end->read_port(number);
  }
}

void Discovery::on_read(DeviceActor& device) {
  if (!device.standing.present) return;
  if (can_probe_from(device)) {
    device.for_each_cabled_port([&](PortNum number, const Port&) {
      probe_if_unidentified(device, number, Purpose::kReading);
    });
  }
  if (SwitchActor* as_switch = Inventory::as_switch(&device)) as_switch->review_table();
  if (!device.is_reading()) inventory_.mark_complete(device);
}

void Discovery::on_probe(DeviceActor* from, PortNum port, const SmpReply& reply, SecretKey key) {
  const NodeInfo info = NodeInfo::from(reply.data);
  const bool usable = reply.answered() && is_well_formed(info, from == nullptr);
  if (from == nullptr) {
    if (usable) inventory_.admit(context_, info, key, nullptr, {});
  } else if (usable) {
    on_neighbour(*from, port, info, key);
  } else {
    on_probe_failed(*from, port, reply);
  }
}

void Discovery::on_probe_failed(DeviceActor& from, PortNum port, const SmpReply& reply) {
  Cable& cable = from.cable(port);
  // The link may just have gone down, or the way to this switch may be broken.
  if (cable.failed_probes + 1 < kProbesBeforeGivingUp) {
    ++cable.failed_probes;
    return from.read_port(port);
  }
  const std::string_view fault =
      reply.answered()                         ? "gave a malformed NodeInfo"
      : reply.end == SmpReply::End::kRefused   ? "refused to identify itself"
      : reply.end == SmpReply::End::kWithdrawn ? "is more than 63 hops away"
                                               : "does not answer; it may be hung, or protected by "
                                                 "an unknown M_Key";
  reject(from, port,
         fmt::format("ERR 3113: The device behind port {} of {} {}", port, from.label(), fault));
}

void Discovery::on_neighbour(DeviceActor& from, PortNum port, const NodeInfo& info, SecretKey key) {
  const Guid guid = info.get(NodeInfo::kPortGuid);
  const PortNum arrival = info.get(NodeInfo::kLocalPort);
  const auto fits = [&](const DeviceActor& known) {
    return is_same_device(known.node().info, info) && known.has_port(arrival);
  };
  if (DeviceActor* peer = inventory_.find(from.node().port(port).peer)) {
    const PortNum peer_port = from.node().port(port).peer_port;
    if (peer->node().port_guid() == guid && fits(*peer) && peer_port == arrival) {
      // A probe that went out over this cable and came back proves nothing about its far end.
      if (is_reached_through(from, *peer, peer_port) && !peer->cable(peer_port).identified) {
        return peer->read_port(peer_port);
      }
      return reconfirm(from, port, *peer, arrival);
    }
    suspects_strays_ |= peer->ref().is_switch();
    on_link_down(from, port);
    undo_mistaken_identity(inventory_, end_reached_across(from, port, *peer, peer_port), guid);
    disconnect(from, port);
    if (!from.standing.present) return;
  }

  DeviceActor* known = inventory_.find(guid);
  if (known == nullptr) {
    if (barred_.contains(guid)) return reject(from, port, "");
    known = &inventory_.admit(context_, info, key, &from, port);
    if (may_announce()) spdlog::info("Discovered new port with GUID:{}", guid);
    ++findings_.devices_found;
  } else if (!fits(*known) || known->standing.has_twin || known->node().port(arrival).peer ||
             known->node().port(arrival).info.state() == PortState::kDown ||
             (known == &from && arrival == port)) {
    return dispute(from, port, *known, arrival);
  } else if (would_misdirect_multicast(from, port, *known, arrival) ||
             would_misdirect_multicast(*known, arrival, from, port)) {
    return reject(from, port, "");  // until a retry finds that the trees have left this port
  }
  connect(from, port, *known, arrival);
}

bool Discovery::note_move(PortRef near, PortRef far) {
  const auto former = former_switch_peers_.find(near);
  if (former == former_switch_peers_.end() || former->second.port == far) return false;
  suspects_strays_ |= former->second.lost_in_sweep == sweeps_ended_;
  return true;
}

bool Discovery::would_misdirect_multicast(const DeviceActor& device, PortNum port,
                                          const DeviceActor& peer, PortNum peer_port) {
  return note_move({device.ref(), port}, {peer.ref(), peer_port}) &&
         device.sends_multicast_through(port);
}

void Discovery::mark_identified(DeviceActor& device, PortNum port) {
  Cable& cable = device.cable(port);
  cable = {.identified = true, .probe_serial = cable.probe_serial};
  rejected_.erase({device.ref(), port});
  context_.problems.resolve(neighbour_subject(device, port));
}

void Discovery::reconfirm(DeviceActor& from, PortNum port, DeviceActor& peer, PortNum peer_port) {
  mark_identified(from, port);
  mark_identified(peer, peer_port);
  link_policy_.on_link_found(from, port);
  const PortState state = from.node().port(port).info.state();
  if (state != PortState::kActive) {
    inventory_.mark_unconfigured(from);
    if (peer.ref().is_host()) peer.forget_tables();  // it may have rebooted
    inventory_.add_to_sweep(peer);
  }
  if (peer.ref().is_host() || peer.node().port(peer_port).info.state() != state) {
    peer.read_port(peer_port);
  }
}

void Discovery::connect(DeviceActor& from, PortNum port, DeviceActor& peer, PortNum peer_port) {
  inventory_.link(from, port, peer, peer_port);
  const PortRef near{from.ref(), port};
  const PortRef far{peer.ref(), peer_port};
  for (const auto& [end, other] : {std::pair{near, far}, std::pair{far, near}}) {
    note_move(end, other);
    former_switch_peers_.erase(end);
  }
  // The local port stays in the inventory while it is cut off, but loses its memberships.
  if (from.ref().is_host()) from.forget_tables();
  mark_identified(from, port);
  mark_identified(peer, peer_port);
  link_policy_.on_link_found(from, port);
  shorten_directed_route(peer, from, port);
  shorten_directed_route(from, peer, peer_port);
  ++findings_.links_found;
  if (announcing_ && findings_.first.empty()) {
    findings_.first = fmt::format("found a link from port {} of {} to port {} of {}", port,
                                  from.label(), peer_port, peer.node().port_guid());
  }
}

// The answer names a port that is thought to be elsewhere, or down. Either a cable has moved, or
// two devices have one GUID; looking again at the old place tells which.
void Discovery::dispute(DeviceActor& from, PortNum port, DeviceActor& known, PortNum claimed) {
  if (++from.cable(port).disputes >= kDisputesOfADuplicate) {
    from.cable(port).disputes = 0;
    reject(from, port,
           fmt::format("ERR 0D01: Duplicate GUID: the device behind port {} of {} has the GUID of "
                       "{}, and is left out",
                       port, from.label(), known.label()));
    if (known.ref().is_switch() && !known.standing.has_twin) distrust(known);
    return;
  }
  disputed_.emplace_back(from.ref(), port);
  from.cable(port).rejected = true;  // until the reads below have settled
  if (known.has_port(claimed) && known.node().port(claimed).peer) {
    on_link_doubted(known, claimed);
  } else if (known.has_port(claimed)) {
    known.read_port(claimed);
  }
  // What answers in the old place may be another device, which only the way to it can show.
  DeviceActor* parent = known.standing.parent;
  if (parent != nullptr && (!known.has_port(claimed) || from.cable(port).disputes > 1)) {
    on_link_doubted(*parent, known.standing.parent_port);
  }
}

// Some of its links may really be its twin's.
void Discovery::distrust(DeviceActor& twin) {
  twin.standing.has_twin = true;
  twin.for_each_cabled_port([&](PortNum number, const Port& port) {
    DeviceActor* peer = inventory_.find(port.peer);
    const PortNum peer_port = port.peer_port;
    if (peer == nullptr || is_reached_through(twin, *peer, peer_port)) return;
    disconnect(twin, number);
    if (can_probe_from(*peer)) peer->read_port(peer_port);
  });
  read_afresh(twin);
  suspects_strays_ = true;
}

void Discovery::reject(DeviceActor& from, PortNum port, std::string problem) {
  if (!problem.empty()) context_.problems.raise(neighbour_subject(from, port), std::move(problem));
  from.cable(port).rejected = true;
  rejected_.emplace(from.ref(), port);
  disconnect(from, port);
}

DeviceActor* Discovery::trace_sender(const Mad& request) {
  const std::size_t hops = request.get(Mad::kHopCount);
  DeviceActor* at = hops <= DrPath::kMaxHops ? inventory_.local() : nullptr;
  for (std::size_t hop = hops; hop > 0 && at != nullptr; --hop) {
    const PortNum port =
        at->ref().is_switch() ? PortNum{request.return_path()[hop]} : at->own_port();
    if (!can_probe_from(*at) || !at->has_port(port)) return nullptr;
    DeviceActor* next = inventory_.find(at->node().port(port).peer);
    if (next == nullptr) at->read_port(port);
    at = next;
  }
  return at;
}

}  // namespace weft
