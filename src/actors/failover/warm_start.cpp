#include "actors/failover/warm_start.hpp"

#include "actors/discovery/admission.hpp"
#include "weft/routing/repair.hpp"
#include "weft/state/keys/key_ring.hpp"

namespace weft {

WarmStart::WarmStart(const Environment& environment, FabricReader& fabric,
                     const ElectionActor& election, RecoveredState recovered,
                     std::shared_ptr<const LidBook> lids, Task wake)
    : loop_{environment.loop},
      workers_{environment.workers},
      fabric_{fabric},
      election_{election},
      recovered_{std::move(recovered)},
      wake_{std::move(wake)},
      fill_timer_{loop_.make_timer([this] { fill_some(); })} {
  const Term life{life_.get_token()};
  actors_[0].resize(state().topology.switches.size());
  actors_[1].resize(state().topology.hosts.size());
  fabric_.discovery.start_from_memory(life.guard(std::bind_front(&WarmStart::on_local_port, this)));
  workers_.compute(
      [state = recovered_.state, lids = std::move(lids), options = fabric.settings.options] {
        return check_premises(*state, *lids, *options);
      },
      life.guard([this](const Result<>& outcome) {
        has_checked_premises_ = true;
        outcome ? wake_() : refuse(outcome.error());
      }));
}

void WarmStart::refuse(Error reason) {
  if (!refusal_) refusal_ = std::move(reason);
  wake_();
}

void WarmStart::on_local_port(const NodeInfo& info, SecretKey key) {
  const Topology& topology = state().topology;
  NodeRef local;
  topology.for_each_node([&](NodeRef ref, const Node& node) {
    if (node.port_guid() == info.get(NodeInfo::kPortGuid)) local = ref;
  });
  if (!local || (recovered_.is_stored() && local != topology.manager)) {
    return refuse(fail("it is another port's or another subnet's"));
  }
  add(local, key, nullptr, {});
  fill_some();
}

DeviceActor& WarmStart::add(NodeRef stored, SecretKey key, DeviceActor* parent,
                            PortNum parent_port) {
  const Node& node = *state().topology.find(stored);
  Inventory& inventory = fabric_.inventory;
  DeviceActor& device =
      inventory.add(fabric_.context, node.info, key, parent, parent_port, /*recalled=*/&node);
  if (node.lid != kNoLid) inventory.set_lid(node.port_guid(), node.lid, node.lmc);
  if (SwitchActor* each = as_switch(&device); each != nullptr && recovered_.tables) {
    each->recall_table(state().lfts[stored.index], state().summary.top_lid);
  } else if (each != nullptr) {
    // The keys that its ports enforce are as little known as its routes.
    for (Port& port : std::span{device.edit_node().ports}.subspan(1)) port.pkeys.clear();
  }
  inventory.set_complete(device, true);
  unexplored_.push_back(stored);
  return *(actor_of(stored) = &device);
}

void WarmStart::add_neighbours(NodeRef stored) {
  const Node& node = *state().topology.find(stored);
  DeviceActor& device = *actor_of(stored);
  Inventory& inventory = fabric_.inventory;
  for (std::size_t at = 0; at < node.ports.size(); ++at) {
    const Port& port = node.ports[at];
    if (!port.peer || device.node().ports[at].peer) continue;
    const PortNum number = node.number_of(at);
    DeviceActor* peer = actor_of(port.peer);
    if (peer == nullptr) {
      const Guid guid = state().topology.find(port.peer)->port_guid();
      const KeyOptions& keys = fabric_.context.options().keys;
      const KeyBook& book = *fabric_.settings.stored_keys;
      const SecretKey key = key_to_try(keys, book, guid, stored_key(keys, book, guid), 0);
      peer = &add(port.peer, key, &device, number);
    }
    inventory.link(device, number, *peer, port.peer_port);
    inventory.set_identified(device, number, true);
    inventory.set_identified(*peer, port.peer_port, true);
    inventory.set_avoided(device, number, port.avoided, Change::kMinor);
  }
}

void WarmStart::fill_some() {
  if (refusal_) return;
  for (std::size_t ports = 0; !unexplored_.empty(); unexplored_.pop_front()) {
    if (ports >= kPortsPerSlice) return fill_timer_->fire_after({});
    ports += state().topology.find(unexplored_.front())->ports.size();
    add_neighbours(unexplored_.front());
  }
  if (!std::exchange(has_admitted_, true)) {
    admit(fabric_.inventory, Scope::kEverything);
    reserve_absent_switches();
  }
  if (fabric_.snapshots.prepare_some()) return fill_timer_->fire_after({});
  std::size_t stored = 0;
  state().topology.for_each_node([&stored](NodeRef, const Node&) { ++stored; });
  if (fabric_.inventory.admitted_count() != stored) return refuse(fail("its fabric is not whole"));
  start_check();
}

// The baseline has tables for them, which they find again by their slots.
void WarmStart::reserve_absent_switches() {
  if (!state().baseline) return;
  for (const AbsentSwitch& absent : state().baseline->switches) {
    if (absent.at >= actors_[0].size() || actors_[0][absent.at] != nullptr) continue;
    actors_[0][absent.at] = fabric_.inventory.reserve_switch(fabric_.context, absent.node_guid);
  }
}

StoredSlots WarmStart::switch_slots() const {
  StoredSlots slots(fabric_.inventory.switch_slots(), kNotStored);
  for (SwitchIndex stored = 0; stored < actors_[0].size(); ++stored) {
    if (actors_[0][stored] != nullptr) slots[actors_[0][stored]->ref().index] = stored;
  }
  return slots;
}

void WarmStart::start_check() {
  fabric_.discovery.resume();
  fabric_.agenda.dismiss();  // forgetting the last inventory is no loss to repair
  graph_ = fabric_.inventory.graph_revision();
  workers_.compute(
      [state = recovered_.state, topology = fabric_.snapshots.take(), slots = switch_slots(),
       options = fabric_.settings.options,
       context = PassContext{&workers_, life_.get_token()}]() -> Result<RoutesPtr> {
        const Result<Routes> routes =
            resume(stored_routes_for(*state, topology, slots), stored_baseline_for(*state, slots),
                   options->routing, context);
        if (!routes) return fail("its routes cannot be used: {}", routes.error().message);
        return std::make_shared<const Routes>(*routes);
      },
      Term{life_.get_token()}.guard([this](const Result<RoutesPtr>& routes) {
        if (!routes) return refuse(routes.error());
        routes_ = *routes;
        wake_();
      }));
  check_.emplace(loop_, fabric_, election_, recovered_, wake_);
}

std::optional<Result<>> WarmStart::verdict() {
  if (refusal_) return *refusal_;
  if (!fabric_.discovery.is_suspended() && fabric_.inventory.local() == nullptr) {
    return fail("this manager's port does not answer");
  }
  if (!check_) return {};
  check_->advance();
  if (!routes_ || !has_checked_premises_ || !check_->has_read_switches()) return {};
  if (has_sound_paths_ && !check_->is_done()) return {};
  const Result<> outcome = check_->outcome();
  has_sound_paths_ = static_cast<bool>(outcome);
  return !outcome || check_->is_done() ? std::optional{outcome} : std::nullopt;
}

}  // namespace weft
