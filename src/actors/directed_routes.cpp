#include "actors/directed_routes.hpp"

#include <queue>
#include <tuple>

namespace weft {
namespace {

void set_parent(DeviceActor& device, DeviceActor& parent, PortNum port) {
  device.standing.parent = &parent;
  device.standing.parent_port = port;
}

}  // namespace

std::vector<DeviceActor*> switches_behind(const Inventory& inventory, DeviceActor& root) {
  std::vector<DeviceActor*> found{&root};
  for (std::size_t next = 0; next < found.size(); ++next) {
    const DeviceActor& parent = *found[next];
    parent.for_each_cabled_port([&](PortNum number, const Port& port) {
      DeviceActor* child = inventory.find_switch(port.peer);
      if (child != nullptr && is_reached_through(*child, parent, number)) found.push_back(child);
    });
  }
  return found;
}

bool is_reached_through(const DeviceActor& device, const DeviceActor& parent, PortNum port) {
  return device.standing.parent == &parent && device.standing.parent_port == port;
}

std::vector<DeviceActor*> mend_directed_routes(const Inventory& inventory, DeviceActor& orphan) {
  if (!orphan.ref().is_switch()) return {&orphan};
  const std::vector<DeviceActor*> affected = switches_behind(inventory, orphan);
  std::vector<bool> adrift(inventory.switch_slots());
  for (const DeviceActor* each : affected) adrift[each->ref().index] = true;

  // (hops, switch, its parent, the parent's port), nearest first
  using Offer = std::tuple<std::size_t, NodeRef, NodeRef, PortNum>;
  std::priority_queue<Offer, std::vector<Offer>, std::greater<>> offers;
  for (const DeviceActor* each : affected) {
    each->for_each_cabled_port([&](PortNum, const Port& port) {
      if (!port.peer.is_switch() || adrift[port.peer.index]) return;
      offers.emplace(inventory.find(port.peer)->depth() + 1, each->ref(), port.peer,
                     port.peer_port);
    });
  }
  for (std::size_t left = affected.size(); left > 0 && !offers.empty();) {
    const auto [hops, ref, parent, parent_port] = offers.top();
    offers.pop();
    if (!adrift[ref.index] || hops >= DrPath::kMaxHops) continue;
    adrift[ref.index] = false;
    --left;
    DeviceActor& device = *inventory.find(ref);
    set_parent(device, *inventory.find(parent), parent_port);
    device.for_each_cabled_port([&, further = hops + 1](PortNum number, const Port& port) {
      if (port.peer.is_switch() && adrift[port.peer.index]) {
        offers.emplace(further, port.peer, device.ref(), number);
      }
    });
  }

  std::vector<DeviceActor*> lost;
  for (DeviceActor* each : affected) {
    if (!adrift[each->ref().index]) continue;
    lost.push_back(each);
    each->for_each_cabled_port([&](PortNum, const Port& port) {
      DeviceActor* host = port.peer.is_host() ? inventory.find(port.peer) : nullptr;
      if (host != nullptr && host != inventory.local()) lost.push_back(host);
    });
  }
  return lost;
}

void shorten_directed_route(DeviceActor& device, DeviceActor& neighbour, PortNum neighbour_port) {
  if (device.ref().is_switch() && neighbour.ref().is_switch() &&
      neighbour.depth() + 1 < device.depth()) {
    set_parent(device, neighbour, neighbour_port);
  }
}

void vary_directed_route(const Inventory& inventory, DeviceActor& device) {
  const DeviceActor* parent = device.standing.parent;
  if (!device.ref().is_switch() || parent == nullptr) return;
  const std::vector<Port>& ports = device.node().ports;
  const std::size_t current = parent->node().port(device.standing.parent_port).peer_port.value();
  for (std::size_t step = 1; step < ports.size(); ++step) {
    const Port& port = ports[(current + step) % ports.size()];
    DeviceActor* other = inventory.find_switch(port.peer);
    // The device itself has failed, so this also rules out those behind it.
    if (other != nullptr && other->failure().empty() && !is_behind_failure(*other) &&
        other->depth() + 1 < DrPath::kMaxHops) {
      return set_parent(device, *other, port.peer_port);
    }
  }
}

bool is_behind_failure(const DeviceActor& device) {
  for (const DeviceActor* at = device.standing.parent; at != nullptr; at = at->standing.parent) {
    if (!at->failure().empty()) return true;
  }
  return false;
}

}  // namespace weft
