#include "actors/discovery/inventory.hpp"

#include "actors/device/host_actor.hpp"
#include "weft/base/assert.hpp"

namespace weft {
namespace {

// Absent devices keep their slot, so that their routes are still there when they return.
constexpr std::size_t kAbsentSlotsKept = 16384;

DeviceActor* if_present(DeviceActor* device) {
  return device != nullptr && device->standing().present ? device : nullptr;
}

}  // namespace

DeviceActor* Inventory::find_even_if_absent(NodeRef ref) const {
  if (ref.is_switch() && ref.index < switches_.size()) return switches_[ref.index].get();
  if (ref.is_host() && ref.index < hosts_.size()) return hosts_[ref.index].get();
  return nullptr;
}

DeviceActor* Inventory::find(NodeRef ref) const { return if_present(find_even_if_absent(ref)); }

DeviceActor* Inventory::find(Guid port_guid) const {
  const auto entry = by_guid_.find(port_guid);
  return entry == by_guid_.end() ? nullptr : if_present(entry->second);
}

DeviceActor* Inventory::find(Lid lid) const {
  DeviceActor* owner = lid.value() < by_lid_.size() ? if_present(by_lid_[lid.value()]) : nullptr;
  if (owner == nullptr) return nullptr;
  const Node& node = owner->node();
  return static_cast<unsigned>(lid.value() - node.lid.value()) < node.lid_count() ? owner : nullptr;
}

DeviceActor* Inventory::find(PortRef port) const {
  DeviceActor* device = find(port.first);
  return device != nullptr && device->has_port(port.second) ? device : nullptr;
}

std::vector<NodeRef> Inventory::slots() const {
  std::vector<NodeRef> all;
  all.reserve(switches_.size() + hosts_.size());
  for (const auto& each : switches_) all.push_back(each->ref());
  for (const auto& each : hosts_) all.push_back(each->ref());
  return all;
}

DeviceActor& Inventory::slot_for(const DeviceContext& context, const NodeInfo& info) {
  const bool is_switch = info.get(NodeInfo::kNodeType) == NodeType::kSwitch;
  // Growing it step by step would end in one long rehash.
  if (by_guid_.size() == kPortsPerSlice) by_guid_.reserve(kMaxUnicastLid.value());
  DeviceActor*& slot = by_guid_[info.get(NodeInfo::kPortGuid)];
  if (slot != nullptr && slot->ref().is_switch() == is_switch) return *slot;
  if (slot != nullptr) slot->edit_node() = {};

  for (auto& departed = departed_[is_switch ? 0 : 1]; departed.size() > kAbsentSlotsKept;) {
    DeviceActor* oldest = departed.front();
    departed.pop_front();
    oldest->standing_.listed_as_departed = false;
    if (oldest->standing_.present) continue;
    by_guid_.erase(oldest->guid());
    return *(slot = oldest);
  }
  if (is_switch) {
    const auto ref = NodeRef::to_switch(static_cast<SwitchIndex>(switches_.size()));
    return *(slot = switches_.emplace_back(std::make_unique<SwitchActor>(context, ref)).get());
  }
  const auto ref = NodeRef::to_host(static_cast<HostIndex>(hosts_.size()));
  return *(slot = hosts_.emplace_back(std::make_unique<HostActor>(context, ref)).get());
}

DeviceActor& Inventory::add(const DeviceContext& context, const NodeInfo& info, SecretKey key,
                            DeviceActor* parent, PortNum parent_port, const Node* recalled) {
  DeviceActor& device = slot_for(context, info);
  Standing& standing = device.standing_;
  WEFT_ASSERT(!standing.present && !standing.admitted);
  standing.present = true;
  standing.complete = standing.unfit = false;
  standing.parent = parent;
  standing.parent_port = parent_port;
  standing.cables.assign(device.ref().is_switch() ? info.get(NodeInfo::kPortCount) + 1U : 1U, {});
  if (parent == nullptr) local_ = &device;
  ++incomplete_count_;
  device.arrive(info, key, recalled);
  mark_unconfigured(device);
  agenda_.note(Change::kMinor);
  return device;
}

DeviceActor* Inventory::reserve_switch(const DeviceContext& context, Guid port_guid) {
  if (find(port_guid) != nullptr) return nullptr;
  const NodeInfo info =
      NodeInfo{}.set(NodeInfo::kNodeType, NodeType::kSwitch).set(NodeInfo::kPortGuid, port_guid);
  DeviceActor& device = slot_for(context, info);
  if (device.guid() != port_guid) device.edit_node() = {.info = info};
  return &device;
}

void Inventory::remove(DeviceActor& device) {
  Standing& standing = device.standing_;
  if (standing.admitted && device.ref().is_switch()) {
    agenda_.interrupt();  // it may still forward, by entries that the plan meant to change
    agenda_.note(Change::kLoss);
  }
  // Its LID may be what its switch had no room for.
  if (standing.parent != nullptr && standing.parent->standing_.unfit) agenda_.note(Change::kMinor);
  set_admitted(device, false);
  if (!standing.complete) --incomplete_count_;
  set_lagging(device, false);
  device.sender().restart();
  deferred_.erase(device.ref());
  standing.present = standing.in_sweep = false;
  standing.parent = nullptr;
  if (!std::exchange(standing.listed_as_departed, true)) {
    departed_[device.ref().is_switch() ? 0 : 1].push_back(&device);
  }
  if (local_ == &device) local_ = nullptr;
  device.raise({DeviceEvent::Kind::kManagerGone});
}

void Inventory::clear() {
  end_sweep(true);
  for (const NodeRef ref : slots()) {
    DeviceActor& device = *find_even_if_absent(ref);
    if (device.standing_.present) remove(device);
    device.node_.lid = kNoLid;
    device.clear_pushed_tables();
    device.standing_.unconfigured = false;
  }
  unconfigured_.clear();
}

template <class Visit>
void Inventory::for_both_ends(DeviceActor& device, PortNum port, Visit&& visit) {
  const PortNum far_port = device.node().port(port).peer_port;
  DeviceActor* far = peer(device, port);
  WEFT_ASSERT(far != nullptr && far->node().port(far_port).peer == device.ref());
  visit(*far, far_port, far->standing_.cables[far->position(far_port)]);
  visit(device, port, device.standing_.cables[device.position(port)]);
}

void Inventory::link(DeviceActor& one, PortNum one_port, DeviceActor& other, PortNum other_port) {
  const auto attach = [this](DeviceActor& near, PortNum port, DeviceActor& far, PortNum far_port) {
    Port& end = near.edit_node().port(port);
    WEFT_ASSERT(!end.peer);
    end.peer = far.ref();
    end.peer_port = far_port;
    mark_unconfigured(near);
  };
  attach(one, one_port, other, other_port);
  attach(other, other_port, one, one_port);
  // Behind a switch there may be ports with LIDs that the sweep under way is about to activate.
  // But no traffic crosses a link in Init, which a bring-up can therefore leave to its next sweep.
  const bool can_wait =
      !one.ref().is_switch() || !other.ref().is_switch() ||
      (agenda_.is_bringing_up() && one.node().port(one_port).info.state() == PortState::kInit);
  agenda_.note(can_wait ? Change::kMinor : Change::kGrowth);
}

void Inventory::unlink(DeviceActor& device, PortNum port) {
  if (device.cable(port).admitted) {
    change_graph(is_in_use(device, port) ? Change::kLoss : Change::kMinor);
  }
  for_both_ends(device, port, [](DeviceActor& end, PortNum number, Cable& cable) {
    Port& edited = end.edit_node().port(number);
    edited.peer = {};
    edited.peer_port = {};
    edited.avoided = Avoidance::kNone;
    cable = {};
  });
}

bool Inventory::is_in_use(const DeviceActor& device, PortNum port) const {
  const Port& near = device.node().port(port);
  const SwitchActor* one = find_switch(device.ref());
  const SwitchActor* other = find_switch(near.peer);
  return one != nullptr && other != nullptr && device.cable(port).admitted &&
         (!near.is_avoided() || one->lft().uses(port) || other->lft().uses(near.peer_port));
}

void Inventory::set_identified(DeviceActor& device, PortNum port, bool identified) {
  Cable& cable = device.standing_.cables[device.position(port)];
  cable.probe = 0;
  cable.is_doubted = cable.is_doubted && !identified;
  if (!std::exchange(cable.identified, identified) && identified) resume_behind(device, port);
}

void Inventory::set_doubted(DeviceActor& device, PortNum port) {
  set_identified(device, port, false);
  device.standing_.cables[device.position(port)].is_doubted = true;
}

void Inventory::resume_behind(DeviceActor& parent, PortNum port) {
  DeviceActor* child = peer(parent, port);
  if (child == nullptr || child->standing_.parent != &parent ||
      child->standing_.parent_port != port) {
    return;
  }
  child->sender().resume_if_path_is_sure();
  child->for_each_cabled_port([&](PortNum number, const Port&) { resume_behind(*child, number); });
}

void Inventory::set_probe(DeviceActor& device, PortNum port, std::uint16_t probe) {
  device.standing_.cables[device.position(port)].probe = probe;
}

void Inventory::set_parent(DeviceActor& device, DeviceActor& parent, PortNum port) {
  WEFT_ASSERT(!device.is_local() && parent.node().port(port).peer == device.ref());
  device.standing_.parent = &parent;
  device.standing_.parent_port = port;
}

void Inventory::set_complete(DeviceActor& device, bool complete) {
  if (std::exchange(device.standing_.complete, complete) == complete) return;
  complete ? --incomplete_count_ : ++incomplete_count_;
  if (complete && !device.standing_.admitted) agenda_.note(Change::kMinor);
}

bool Inventory::all_complete() const {
  const auto is_incomplete = [this](NodeRef ref) { return !find(ref)->standing_.complete; };
  return std::cmp_equal(incomplete_count_, std::ranges::count_if(laggards_, is_incomplete));
}

void Inventory::set_admitted(DeviceActor& device, bool admitted) {
  if (std::exchange(device.standing_.admitted, admitted) == admitted) return;
  admitted ? ++admitted_count_ : --admitted_count_;
  if (device.edit_node().lid == kNoLid) admitted ? ++without_lid_count_ : --without_lid_count_;
  ++graph_revision_;
  mark_unconfigured(device);
}

void Inventory::set_link_admitted(DeviceActor& device, PortNum port, bool admitted) {
  if (device.cable(port).admitted == admitted) return;
  ++graph_revision_;
  for_both_ends(device, port, [&](DeviceActor& end, PortNum, Cable& cable) {
    WEFT_ASSERT(end.standing_.admitted || !admitted);
    cable.admitted = admitted;
    if (!admitted && end.ref().is_host()) end.port_writer().ask_to_reregister();
    end.edit_node();
    mark_unconfigured(end);
  });
}

void Inventory::set_avoided(DeviceActor& device, PortNum port, Avoidance avoided, Change change) {
  if (device.node().port(port).avoided == avoided) return;
  for_both_ends(device, port, [avoided](DeviceActor& end, PortNum number, Cable&) {
    end.edit_node().port(number).avoided = avoided;
  });
  if (device.cable(port).admitted) change_graph(change);
}

void Inventory::set_lid(Guid port_guid, Lid lid, std::uint8_t lmc) {
  const auto entry = by_guid_.find(port_guid);
  if (entry == by_guid_.end()) return;
  DeviceActor& device = *entry->second;
  Node& node = device.edit_node();
  const bool had_none = std::exchange(node.lid, lid) == kNoLid;
  node.lmc = lmc;
  by_lid_.resize(std::max<std::size_t>(by_lid_.size(), lid.value() + node.lid_count()));
  std::fill_n(by_lid_.begin() + lid.value(), node.lid_count(), &device);
  if (!device.standing_.admitted) return;
  if (had_none) --without_lid_count_;
  if (lid == kNoLid) ++without_lid_count_;
  mark_unconfigured(device);
  if (DeviceActor* leaf = find(node.end_port().peer)) mark_unconfigured(*leaf);
  change_graph(Change::kGrowth);
}

Lid Inventory::top_lid() const {
  std::size_t end = by_lid_.size();
  while (end > 0 && find(Lid{end - 1}) == nullptr) --end;
  return end == 0 ? kNoLid : Lid{end - 1};
}

void Inventory::change_graph(Change change) {
  ++graph_revision_;
  agenda_.note(change);
}

void Inventory::set_unfit(DeviceActor& device, bool unfit) {
  device.standing_.unfit = unfit;
  mark_unconfigured(device);
  agenda_.note(unfit ? Change::kLoss : Change::kMinor);
}

void Inventory::set_rejected(DeviceActor& device, PortNum port) {
  if (!std::exchange(device.standing_.cables[device.position(port)].rejected, true)) {
    note_dead_end(device);
  }
}

void Inventory::note_dead_end(const DeviceActor& device) {
  if (!device.standing_.admitted) agenda_.note(Change::kMinor);
}

void Inventory::set_stuck(DeviceActor& device, PortNum port) {
  for_both_ends(device, port, [this](DeviceActor& end, PortNum, Cable& cable) {
    cable.stuck = true;
    mark_unconfigured(end);
    defer(end);
  });
  agenda_.note(Change::kGrowth);
}

void Inventory::set_lagging(DeviceActor& device, bool lagging) {
  device.sender().set_lagging(lagging);
  if (!lagging) return void(laggards_.erase(device.ref()));
  laggards_.insert(device.ref());
  device.standing_.in_sweep = false;
  mark_unconfigured(device);
}

void Inventory::defer(const DeviceActor& device) {
  deferred_.insert(device.ref());
  agenda_.note_news();
}

void Inventory::take_up_deferred() {
  for (const NodeRef ref : std::exchange(deferred_, {})) {
    DeviceActor& device = *find(ref);
    for (Cable& cable : device.standing_.cables) cable.stuck = false;
    device.retry_refused_blocks();
    device.read_everything(Purpose::kReading);
    mark_unconfigured(device);
    agenda_.note(Change::kMinor);
  }
}

void Inventory::mark_unconfigured(DeviceActor& device) {
  if (!std::exchange(device.standing_.unconfigured, true)) unconfigured_.push_back(&device);
}

void Inventory::begin_sweep(Scope scope) {
  WEFT_ASSERT(in_sweep_.empty());
  std::erase_if(unconfigured_, [&](DeviceActor* device) {
    Standing& standing = device->standing_;
    if (standing.present && (!standing.admitted || is_left_behind(*device, scope))) return false;
    standing.unconfigured = false;
    standing.in_sweep = standing.present;
    if (standing.present) in_sweep_.push_back(device);
    return true;
  });
}

void Inventory::join_sweep(DeviceActor& device) {
  Standing& standing = device.standing_;
  if (standing.in_sweep) return;
  const std::optional<Scope> scope = agenda_.running();
  if (scope > Scope::kRepair && standing.admitted && !is_left_behind(device, *scope)) {
    standing.in_sweep = true;
    in_sweep_.push_back(&device);
  } else {
    mark_unconfigured(device);
  }
}

void Inventory::end_sweep(bool is_finished) {
  for (DeviceActor* device : std::exchange(in_sweep_, {})) {
    if (std::exchange(device->standing_.in_sweep, false) && !is_finished)
      mark_unconfigured(*device);
  }
}

}  // namespace weft
