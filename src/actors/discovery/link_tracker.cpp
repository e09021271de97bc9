#include "actors/discovery/link_tracker.hpp"

#include <spdlog/spdlog.h>

#include "actors/discovery/directed_routes.hpp"

namespace weft {
namespace {

constexpr std::size_t kChangesLoggedPerSweep = 100;

}  // namespace

void LinkTracker::clear() {
  inventory_.for_each_device([this](const DeviceActor& device) { policy_.on_departure(device); });
  inventory_.clear();
  former_switch_peers_.clear();
  links_lost_.clear();
  findings_ = {};
  announcing_ = false;
}

bool LinkTracker::may_announce() const {
  return announcing_ && findings_.devices_found + findings_.devices_lost < kChangesLoggedPerSweep;
}

DeviceActor& LinkTracker::add_device(const NodeInfo& info, SecretKey key, DeviceActor& from,
                                     PortNum port) {
  DeviceActor& device = inventory_.add(context_, info, key, &from, port);
  if (may_announce()) spdlog::info("Discovered new port with GUID:{}", device.guid());
  ++findings_.devices_found;
  return device;
}

bool LinkTracker::is_new(PortRef near, PortRef far) const {
  if (!announcing_ && !agenda_.running()) return false;
  const auto former = former_switch_peers_.find(near);
  return former == former_switch_peers_.end() || former->second.port != far;
}

void LinkTracker::connect(DeviceActor& from, PortNum port, DeviceActor& peer, PortNum peer_port) {
  const PortRef near{from.ref(), port};
  const PortRef far{peer.ref(), peer_port};
  // Links among devices that are all new wait with those devices' links to the rest.
  const bool on_probation = from.ref().is_switch() && peer.ref().is_switch() && announcing_ &&
                            (from.standing().admitted || peer.standing().admitted) &&
                            is_new(near, far);
  inventory_.link(from, port, peer, peer_port);
  for (const auto& [end, other] : {std::pair{near, far}, std::pair{far, near}}) {
    note_move(end, other);
    former_switch_peers_.erase(end);
  }
  // The local port stays in the inventory while it is cut off, but loses its memberships.
  if (from.ref().is_host()) from.forget_tables();
  inventory_.set_identified(from, port, true);
  inventory_.set_identified(peer, peer_port, true);
  policy_.on_link_found(from, port, on_probation);
  shorten_directed_route(inventory_, peer, peer_port);
  shorten_directed_route(inventory_, from, port);
  ++findings_.links_found;
  if (announcing_ && findings_.first.empty()) {
    findings_.first = fmt::format("found a link from port {} of {} to port {} of {}", port,
                                  from.label(), peer_port, peer.guid());
  }
}

void LinkTracker::reconfirm(DeviceActor& from, PortNum port) {
  DeviceActor& peer = *inventory_.peer(from, port);
  const PortNum peer_port = from.node().port(port).peer_port;
  inventory_.set_identified(from, port, true);
  // What answered may be the twin of the far end, which only that end's own probe can show.
  if (!peer.cable(peer_port).is_doubted || is_reached_through(peer, from, port)) {
    inventory_.set_identified(peer, peer_port, true);
  }
  policy_.on_link_found(from, port, false);
  const PortState state = from.node().port(port).info.state();
  if (state != PortState::kActive && !from.cable(port).stuck) {
    if (peer.ref().is_host()) peer.forget_tables();  // it may have rebooted
    inventory_.mark_unconfigured(from);
    inventory_.mark_unconfigured(peer);
    agenda_.note(Change::kMinor);
  }
  if (peer.ref().is_host() || peer.node().port(peer_port).info.state() != state) {
    peer.read_port(peer_port);
  }
}

void LinkTracker::doubt(DeviceActor& device, PortNum port) {
  const Port& near = device.node().port(port);
  DeviceActor* neighbour = inventory_.find(near.peer);
  if (neighbour == nullptr) return;
  for (const auto& [end, number] :
       {std::pair{neighbour, near.peer_port}, std::pair{&device, port}}) {
    if (!can_probe_from(*end)) continue;
    inventory_.set_doubted(*end, number);
    end->read_port(number);
  }
}

void LinkTracker::lose(DeviceActor& device, PortNum port) {
  const Port& near = device.node().port(port);
  DeviceActor& peer = *inventory_.find(near.peer);
  const bool is_news = device.cable(port).identified || peer.cable(near.peer_port).identified;
  const bool is_bounce = policy_.is_cleared_for_bounce({device.ref(), port}) ||
                         policy_.is_cleared_for_bounce({near.peer, near.peer_port});
  if (is_news && !is_bounce && device.ref().is_switch() && peer.ref().is_switch()) {
    policy_.damping().note_loss(device, port, peer, near.peer_port);
  }
  inventory_.set_identified(device, port, false);
  inventory_.set_identified(peer, near.peer_port, false);
  if (near.info.state() > PortState::kDown) {
    inventory_.mark_unconfigured(device);
    agenda_.note(inventory_.is_in_use(device, port) ? Change::kBounce : Change::kMinor);
  }
  // The port forwards to some other device, so even a repair's writes could close a loop.
  if (near.info.state() == PortState::kActive) agenda_.interrupt();
  findings_.lost_ends.insert({{device.ref(), port}, {near.peer, near.peer_port}});
  if (announcing_ && findings_.first.empty()) {
    findings_.first = fmt::format("lost the link from port {} of {} to port {} of {}", port,
                                  device.label(), near.peer_port, peer.label());
  }
  for (SwitchActor* end : {as_switch(&device), as_switch(&peer)}) {
    if (end != nullptr && !end->is_reading()) end->check_for_changes(Purpose::kReading);
  }
  if (can_probe_from(peer)) peer.read_port(near.peer_port);
  if (!peer.ref().is_switch()) return;
  peer.port_reader().read_next(near.peer_port);
  // A switch that loses two links at once is probably gone, and its neighbours can say so sooner
  // than its silence will.
  if (++links_lost_[peer.ref()] == 2) ask_neighbours(peer);
}

void LinkTracker::ask_neighbours(const DeviceActor& device) {
  device.for_each_cabled_port([&](PortNum, const Port& port) {
    SwitchActor* neighbour = inventory_.find_switch(port.peer);
    if (neighbour == nullptr) return;
    neighbour->is_reading() ? neighbour->port_reader().read_next(port.peer_port)
                            : neighbour->check_for_changes(Purpose::kReading);
  });
}

bool LinkTracker::has_explained_all_reads() const {
  std::size_t ends_left = 0;
  std::set<NodeRef> being_read;
  for (const auto& [ref, port] : findings_.lost_ends) {
    const DeviceActor* end = inventory_.find(PortRef{ref, port});
    if (end == nullptr) continue;
    // Until the far end has answered, it may be gone with all its links.
    if (end->node().port(port).info.state() != PortState::kDown) return false;
    ++ends_left;
    if (end->is_reading() && !end->sender().is_lagging()) being_read.insert(ref);
  }
  const std::size_t ends = findings_.lost_ends.size();
  if (ends != 2 && ends != 2 * ends_left) return false;
  // Where cables flap, their switches and the prober are nearly always at work.
  std::size_t probers = 0;
  for (const auto& [link, history] : policy_.damping().histories()) {
    if (history.losses < FlapDamping::kLossesBeforeHolding) continue;
    probers = 1;
    for (const CableEnd& end : {link.first, link.second}) {
      const DeviceActor* each = inventory_.find(end.port_guid);
      if (each != nullptr && each->is_reading() && !each->sender().is_lagging()) {
        being_read.insert(each->ref());
      }
    }
  }
  return being_read.size() + probers >= context_.workload.senders(Purpose::kReading);
}

void LinkTracker::disconnect(DeviceActor& device, PortNum port) {
  DeviceActor* far = inventory_.peer(device, port);
  if (far == nullptr) return;
  const PortNum far_port = device.node().port(port).peer_port;
  const PortRef near_end{device.ref(), port};
  const PortRef far_end{far->ref(), far_port};
  if (far->ref().is_switch()) former_switch_peers_[near_end] = {far_end, sweeps_ended_};
  if (device.ref().is_switch()) former_switch_peers_[far_end] = {near_end, sweeps_ended_};
  inventory_.unlink(device, port);
  for (const auto& [end, number] : {std::pair{&device, port}, std::pair{far, far_port}}) {
    for (const Topic topic : {Topic::kActivation, Topic::kEnforcement}) {
      context_.problems.resolve({topic, end->guid(), number});
    }
  }
  DeviceActor* orphan = is_reached_through(*far, device, port)       ? far
                        : is_reached_through(device, *far, far_port) ? &device
                                                                     : nullptr;
  if (orphan == nullptr) return;
  remove_devices(mend_directed_routes(inventory_, *orphan));
  if (orphan->ref().is_switch()) context_.pipeline.retry_rerouted();
}

void LinkTracker::remove_devices(const std::vector<DeviceActor*>& lost) {
  for (const DeviceActor* each : lost) {
    if (may_announce()) {
      spdlog::info("Removed port with GUID:{} LID:{} of node:{}", each->guid(), each->node().lid,
                   each->label());
    }
    ++findings_.devices_lost;
    if (!each->ref().is_switch()) continue;
    policy_.damping().note_reboot(each->guid());
    each->for_each_cabled_port([&](PortNum number, const Port& port) {
      if (!port.peer.is_switch()) return;
      former_switch_peers_[{each->ref(), number}] = {{port.peer, port.peer_port}, sweeps_ended_};
    });
  }
  for (DeviceActor* each : lost) {
    context_.problems.resolve_device(each->guid());
    policy_.on_departure(*each);
    on_departure(*each);
    inventory_.remove(*each);
  }
}

bool LinkTracker::note_move(PortRef near, PortRef far) {
  const auto former = former_switch_peers_.find(near);
  if (former == former_switch_peers_.end() || former->second.port == far) return false;
  suspects_stray_sets_ |= former->second.lost_in_sweep == sweeps_ended_;
  return true;
}

bool LinkTracker::note_other_master() {
  if (!announcing_) return false;
  suspects_stray_sets_ = true;
  agenda_.note(Change::kMinor);
  return true;
}

bool LinkTracker::take_suspicion_of_stray_sets() {
  ++sweeps_ended_;
  links_lost_.clear();
  return std::exchange(suspects_stray_sets_, false);
}

}  // namespace weft
