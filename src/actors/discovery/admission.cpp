#include "actors/discovery/admission.hpp"

namespace weft {
namespace {

bool is_active(const Port& port) { return port.info.state() == PortState::kActive; }

// No link could be activated before it had taken a table, but paths can be kept from an unseen
// part.
bool is_unreadable(const DeviceActor& device) {
  if (!device.ref().is_switch() || !is_left_behind(device, Scope::kEverything)) return false;
  const auto& actor = static_cast<const SwitchActor&>(device);
  return actor.lft().is_unread() && !actor.is_idle();
}

/// Whatever is not as the last sweep left it is on the inventory's list of unconfigured devices, so
/// only those are looked at, unless switches may have been cut off or joined.
class Admission {
 public:
  Admission(Inventory& inventory, Scope scope) : inventory_{inventory}, scope_{scope} {
    DeviceActor* local = inventory.local();
    root_ = local->ref().is_switch() ? as_switch(local)
                                     : as_switch(inventory.peer(*local, local->own_port()));
    if (inventory.has_deferred() || std::ranges::any_of(inventory.unconfigured(), [this](auto* at) {
          return at->standing().present && at->ref().is_switch() && may_change_reach(*at);
        })) {
      walk();
    }
  }

  bool strands_traffic() const {
    bool strands = root_ != nullptr && root_->is_idle();
    if (reached_.empty()) return strands;
    inventory_.for_each_switch([&](const SwitchActor& each) {
      if (reached_[each.ref().index] || !accepts(each)) return;
      strands |= std::ranges::any_of(each.node().ports, [](const Port& port) {
        return port.peer.is_host() && is_active(port);
      });
    });
    return strands;
  }

  void commit() {
    inventory_.set_admitted(*inventory_.local(), true);
    if (!reached_.empty()) {
      inventory_.for_each_switch(
          [this](SwitchActor& each) { inventory_.set_admitted(each, reached_[each.ref().index]); });
    }
    // The list grows meanwhile.
    for (std::size_t at = 0; at < inventory_.unconfigured().size(); ++at) {
      DeviceActor& device = *inventory_.unconfigured()[at];
      if (!device.standing().present) continue;
      if (device.ref().is_host() && !device.is_local()) {
        settle_link(*device.standing().parent, device.standing().parent_port);
        continue;
      }
      device.for_each_cabled_port([&](PortNum number, const Port& port) {
        if (port.peer) settle_link(device, number);
      });
    }
  }

 private:
  bool accepts(const DeviceActor& device) const {
    const Standing& standing = device.standing();
    if (device.is_local()) return true;
    return !standing.unfit && !is_unreadable(device) &&
           (standing.admitted ||
            (scope_ != Scope::kRepair && standing.complete && !is_left_behind(device, scope_) &&
             !unexplored_.contains(device.ref())));
  }

  bool has_unexplored_link(const DeviceActor& device) const {
    bool has = false;
    device.for_each_cabled_port([&](PortNum number, const Port& port) {
      if (!is_active(port)) return;
      const DeviceActor* peer = device.peer(number);
      has |= peer != nullptr ? !accepts(*peer) && !peer->standing().unfit
                             : !device.cable(number).rejected;
    });
    return has;
  }

  // Switches that carry traffic under another master join only once all that their Active links
  // lead to has been read or given up on, since any port there may hold a LID that is in use here.
  void find_unexplored_parts() {
    const Lid manager = inventory_.local()->context().settings.manager_lid;
    std::set<NodeRef> seen;
    std::set<NodeRef> unexplored;
    inventory_.for_each_switch([&](const SwitchActor& first) {
      if (first.standing().admitted || first.is_idle() || !seen.insert(first.ref()).second) return;
      std::vector<const DeviceActor*> part{&first};
      bool is_joined = false;
      bool is_foreign = false;
      bool is_open = false;
      for (std::size_t at = 0; at < part.size(); ++at) {
        const DeviceActor& device = *part[at];
        const PortInfo& own = device.node().end_port().info;
        is_joined |= &device == root_;
        is_foreign |= own.get(PortInfo::kMasterSmLid) != manager ||
                      own.get(PortInfo::kLid) != device.node().lid;
        is_open |= has_unexplored_link(device);
        device.for_each_cabled_port([&](PortNum number, const Port& port) {
          if (!port.peer.is_switch() || !is_active(port)) return;
          const DeviceActor* peer = device.peer(number);
          is_joined |= peer->standing().admitted;
          if (!peer->standing().admitted && seen.insert(port.peer).second) part.push_back(peer);
        });
      }
      if (is_joined || !is_foreign || !is_open) return;
      for (const DeviceActor* each : part) unexplored.insert(each->ref());
    });
    unexplored_ = std::move(unexplored);
  }

  bool accepts_link(const DeviceActor& device, PortNum port) const {
    const DeviceActor& peer = *device.peer(port);
    const Cable& cable = device.cable(port);
    if (!accepts(device) || !accepts(peer)) return false;
    if (is_active(device.node().port(port)) && is_active(*device.far_end(port))) {
      return cable.admitted || scope_ != Scope::kRepair;
    }
    const bool is_mute = device.port_reader().is_mute(port) ||
                         peer.port_reader().is_mute(device.node().port(port).peer_port);
    return scope_ != Scope::kRepair && !cable.stuck && !is_mute &&
           !is_left_behind(device, scope_) && !is_left_behind(peer, scope_);
  }

  bool may_change_reach(const DeviceActor& device) const {
    bool may = !device.standing().admitted || !accepts(device);
    device.for_each_cabled_port([&](PortNum number, const Port& port) {
      may = may || (port.peer.is_switch() && !accepts_link(device, number));
    });
    return may;
  }

  void walk() {
    reached_.resize(inventory_.switch_slots());
    if (root_ == nullptr || !accepts(*root_)) return;
    if (scope_ != Scope::kRepair) find_unexplored_parts();
    reached_[root_->ref().index] = true;
    std::vector<const DeviceActor*> found{root_};
    for (std::size_t at = 0; at < found.size() && found.size() < reached_.size(); ++at) {
      const DeviceActor& device = *found[at];
      device.for_each_cabled_port([&](PortNum number, const Port& port) {
        if (!port.peer.is_switch() || reached_[port.peer.index] || !accepts_link(device, number)) {
          return;
        }
        reached_[port.peer.index] = true;
        found.push_back(device.peer(number));
      });
    }
  }

  void settle_link(DeviceActor& device, PortNum port) {
    DeviceActor& peer = *inventory_.peer(device, port);
    const bool is_admitted = device.standing().admitted;
    if (peer.ref().is_host() && !peer.is_local()) {
      inventory_.set_admitted(peer, is_admitted && accepts(peer));
    }
    const bool joins_switches = device.ref().is_switch() && peer.ref().is_switch();
    inventory_.set_link_admitted(
        device, port,
        is_admitted && peer.standing().admitted && (!joins_switches || accepts_link(device, port)));
  }

  Inventory& inventory_;
  Scope scope_;
  const SwitchActor* root_;
  /// By switch. Empty if no switch can have been cut off or joined.
  std::vector<bool> reached_;
  std::set<NodeRef> unexplored_;
};

}  // namespace

Scope admit(Inventory& inventory, Scope scope, bool may_widen) {
  if (inventory.local() == nullptr) return scope;
  Admission admission{inventory, scope};
  if (scope == Scope::kRepair && may_widen && admission.strands_traffic()) {
    return admit(inventory, Scope::kSound);
  }
  admission.commit();
  return scope;
}

}  // namespace weft
