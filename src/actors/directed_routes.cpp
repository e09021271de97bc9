#include "actors/directed_routes.hpp"

#include <array>

namespace weft {
namespace {

void set_parent(DeviceActor& device, DeviceActor& parent, PortNum port) {
  device.standing.parent = &parent;
  device.standing.parent_port = port;
}

/// Finds the shortest ways back into the tree for the switches that have lost theirs.
class Regrowth {
 public:
  Regrowth(const Inventory& inventory, const std::vector<DeviceActor*>& adrift)
      : inventory_{inventory}, hops_(inventory.switch_slots(), kAnchored), left_{adrift.size()} {
    for (const DeviceActor* each : adrift) hops_[each->ref().index] = kAdrift;
    // The links that cross between the two sets are found from the smaller one.
    if (2 * adrift.size() > hops_.size()) {
      inventory.for_each_switch([this](DeviceActor& each) {
        if (hops_[each.ref().index] == kAnchored) offer_to_neighbours(each, each.depth() + 1);
      });
    } else {
      for (const DeviceActor* each : adrift) ask_anchored_neighbours(*each);
    }
    for (std::size_t hops = 1; hops <= deepest_ && (left_ > 0 || hops + 1 < deepest_); ++hops) {
      for (DeviceActor* each : by_hops_[hops]) {
        if (hops_[each->ref().index] == hops) offer_to_neighbours(*each, hops + 1);
      }
    }
  }

  bool is_lost(NodeRef ref) const { return ref.is_switch() && hops_[ref.index] == kAdrift; }

 private:
  static constexpr std::uint8_t kAnchored = 0;
  static constexpr std::uint8_t kAdrift = DrPath::kMaxHops;

  void ask_anchored_neighbours(const DeviceActor& device) {
    device.for_each_cabled_port([&](PortNum, const Port& port) {
      if (!port.peer.is_switch() || hops_[port.peer.index] != kAnchored) return;
      DeviceActor& neighbour = *inventory_.find(port.peer);
      offer(device.ref(), neighbour, port.peer_port, neighbour.depth() + 1);
    });
  }

  void offer_to_neighbours(DeviceActor& parent, std::size_t hops) {
    parent.for_each_cabled_port([&](PortNum number, const Port& port) {
      if (port.peer.is_switch()) offer(port.peer, parent, number, hops);
    });
  }

  void offer(NodeRef ref, DeviceActor& parent, PortNum port, std::size_t hops) {
    std::uint8_t& best = hops_[ref.index];
    if (hops >= best) return;
    if (best == kAdrift) --left_;
    best = static_cast<std::uint8_t>(hops);
    deepest_ = std::max(deepest_, hops);
    set_parent(*by_hops_[hops].emplace_back(inventory_.find(ref)), parent, port);
  }

  const Inventory& inventory_;
  /// By switch: the length of its best new route so far.
  std::vector<std::uint8_t> hops_;
  std::array<std::vector<DeviceActor*>, DrPath::kMaxHops> by_hops_;
  std::size_t left_;
  std::size_t deepest_ = 0;
};

}  // namespace

std::vector<DeviceActor*> switches_behind(const Inventory& inventory, DeviceActor& root) {
  std::vector<DeviceActor*> found;
  inventory.for_each_switch([&](DeviceActor& each) {
    const DeviceActor* at = &each;
    while (at != nullptr && at != &root) at = at->standing.parent;
    if (at != nullptr) found.push_back(&each);
  });
  return found;
}

bool is_reached_through(const DeviceActor& device, const DeviceActor& parent, PortNum port) {
  return device.standing.parent == &parent && device.standing.parent_port == port;
}

std::vector<DeviceActor*> mend_directed_routes(Inventory& inventory, DeviceActor& orphan) {
  if (!orphan.ref().is_switch()) return {&orphan};
  const std::vector<DeviceActor*> adrift = switches_behind(inventory, orphan);
  const Regrowth regrowth{inventory, adrift};
  std::vector<DeviceActor*> lost;
  for (DeviceActor* each : adrift) {
    if (!regrowth.is_lost(each->ref())) continue;
    lost.push_back(each);
    each->for_each_cabled_port([&](PortNum number, const Port& port) {
      if (port.peer.is_host() && port.peer != inventory.local()->ref()) {
        lost.push_back(inventory.find_even_if_absent(port.peer));
      } else if (port.peer && !regrowth.is_lost(port.peer)) {
        inventory.unlink(*each, number);
      }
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
