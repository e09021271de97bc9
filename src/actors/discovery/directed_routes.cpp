#include "actors/discovery/directed_routes.hpp"

#include <array>

namespace weft {
namespace {

bool is_sick(const DeviceActor& device) {
  const auto since = device.sender().waiting_since();
  const DeviceContext& context = device.context();
  return device.sender().is_lagging() ||
         (since && context.loop.now() - *since > patience_of(context.pipeline));
}

bool is_a_sound_way(const DeviceActor& device) {
  return !is_sick(device) && !is_behind(device, is_sick);
}

/// Finds the shortest ways back into the tree for the switches that have lost theirs.
class RouteSearch {
 public:
  /// If `avoids_sick`, no new route passes a sick switch, even if it is the only way.
  RouteSearch(Inventory& inventory, const std::vector<DeviceActor*>& detached, bool avoids_sick)
      : inventory_{inventory},
        hops_(inventory.switch_slots(), kAttached),
        left_{detached.size()},
        avoids_sick_{avoids_sick} {
    for (const DeviceActor* each : detached) hops_[each->ref().index] = kDetached;
    // The links that cross between the two sets are found from the smaller one.
    if (2 * detached.size() > hops_.size()) {
      inventory.for_each_switch([this](DeviceActor& each) {
        if (can_be_parent(each)) offer_to_neighbours(each, each.depth() + 1);
      });
    } else {
      for (const DeviceActor* each : detached) ask_attached_neighbours(*each);
    }
    for (std::size_t hops = 1; hops <= deepest_ && (left_ > 0 || hops + 1 < deepest_); ++hops) {
      for (DeviceActor* each : by_hops_[hops]) {
        if (hops_[each->ref().index] == hops) offer_to_neighbours(*each, hops + 1);
      }
    }
  }

  bool is_lost(NodeRef ref) const { return ref.is_switch() && hops_[ref.index] == kDetached; }

 private:
  static constexpr std::uint8_t kAttached = 0;
  static constexpr std::uint8_t kDetached = DrPath::kMaxHops;

  bool can_be_parent(const DeviceActor& device) const {
    return hops_[device.ref().index] == kAttached && (!avoids_sick_ || is_a_sound_way(device));
  }

  void ask_attached_neighbours(const DeviceActor& device) {
    device.for_each_cabled_port([&](PortNum, const Port& port) {
      if (!port.peer.is_switch() || hops_[port.peer.index] != kAttached) return;
      DeviceActor& neighbour = *inventory_.find(port.peer);
      if (can_be_parent(neighbour))
        offer(device.ref(), neighbour, port.peer_port, neighbour.depth() + 1);
    });
  }

  void offer_to_neighbours(DeviceActor& parent, std::size_t hops) {
    if (avoids_sick_ && parent.sender().is_lagging()) return;
    parent.for_each_cabled_port([&](PortNum number, const Port& port) {
      if (port.peer.is_switch()) offer(port.peer, parent, number, hops);
    });
  }

  void offer(NodeRef ref, DeviceActor& parent, PortNum port, std::size_t hops) {
    std::uint8_t& best = hops_[ref.index];
    if (hops >= best) return;
    if (best == kDetached) --left_;
    best = static_cast<std::uint8_t>(hops);
    deepest_ = std::max(deepest_, hops);
    inventory_.set_parent(*by_hops_[hops].emplace_back(inventory_.find(ref)), parent, port);
  }

  Inventory& inventory_;
  /// By switch: the length of its best new route so far.
  std::vector<std::uint8_t> hops_;
  std::array<std::vector<DeviceActor*>, DrPath::kMaxHops> by_hops_;
  std::size_t left_;
  std::size_t deepest_ = 0;
  bool avoids_sick_;
};

}  // namespace

std::vector<DeviceActor*> switches_behind(const Inventory& inventory, DeviceActor& root) {
  std::vector<DeviceActor*> found;
  const auto is_root = [&root](const DeviceActor& at) { return &at == &root; };
  inventory.for_each_switch([&](DeviceActor& each) {
    if (is_root(each) || is_behind(each, is_root)) found.push_back(&each);
  });
  return found;
}

bool is_reached_through(const DeviceActor& device, const DeviceActor& parent, PortNum port) {
  return device.standing().parent == &parent && device.standing().parent_port == port;
}

std::vector<DeviceActor*> mend_directed_routes(Inventory& inventory, DeviceActor& orphan) {
  if (!orphan.ref().is_switch()) return {&orphan};
  const std::vector<DeviceActor*> detached = switches_behind(inventory, orphan);
  const RouteSearch search{inventory, detached, false};
  std::vector<DeviceActor*> lost;
  for (DeviceActor* each : detached) {
    if (!search.is_lost(each->ref())) continue;
    lost.push_back(each);
    each->for_each_cabled_port([&](PortNum number, const Port& port) {
      if (port.peer.is_host() && port.peer != inventory.local()->ref()) {
        lost.push_back(inventory.find(port.peer));
      } else if (port.peer && !search.is_lost(port.peer)) {
        inventory.unlink(*each, number);
      }
    });
  }
  return lost;
}

void bypass_switch(Inventory& inventory, DeviceActor& sick) {
  std::vector<DeviceActor*> behind = switches_behind(inventory, sick);
  std::erase(behind, &sick);
  const RouteSearch search{inventory, behind, true};
}

void shorten_directed_route(Inventory& inventory, DeviceActor& device, PortNum port) {
  DeviceActor& neighbour = *inventory.peer(device, port);
  if (device.ref().is_switch() && neighbour.ref().is_switch() &&
      neighbour.depth() + 1 < device.depth() && !device.node().port(port).is_avoided() &&
      is_a_sound_way(neighbour)) {
    inventory.set_parent(device, neighbour, device.node().port(port).peer_port);
  }
}

void straighten_directed_routes(Inventory& inventory, const HopMatrix& hops) {
  const DeviceActor* local = inventory.local();
  const NodeRef root = local->ref().is_switch() ? local->ref() : local->node().end_port().peer;
  if (!root.is_switch() || root.index >= hops.switch_count) return;
  const auto distances = hops.from(root.index);
  const std::size_t root_depth = inventory.find(root)->depth();
  std::vector<DeviceActor*> detoured;
  inventory.for_each_switch([&](DeviceActor& each) {
    const SwitchIndex index = each.ref().index;
    if (index < distances.size() && each.depth() > root_depth + distances[index]) {
      detoured.push_back(&each);
    }
  });
  const auto distance = [&](const DeviceActor* each) { return distances[each->ref().index]; };
  std::ranges::stable_sort(detoured, {}, distance);
  for (DeviceActor* each : detoured) {
    each->for_each_cabled_port([&](PortNum number, const Port& port) {
      if (port.peer.is_switch() && port.peer.index < distances.size() &&
          distances[port.peer.index] < distance(each) && each->cable(number).identified) {
        shorten_directed_route(inventory, *each, number);
      }
    });
  }
}

void vary_directed_route(Inventory& inventory, DeviceActor& device) {
  const DeviceActor* parent = device.standing().parent;
  if (!device.ref().is_switch() || parent == nullptr) return;
  const std::vector<Port>& ports = device.node().ports;
  const std::size_t current = parent->node().port(device.standing().parent_port).peer_port.value();
  for (std::size_t step = 1; step < ports.size(); ++step) {
    const Port& port = ports[(current + step) % ports.size()];
    DeviceActor* other = inventory.find_switch(port.peer);
    // The device itself lags, so this also rules out those behind it.
    if (other != nullptr && is_a_sound_way(*other) && other->depth() + 1 < DrPath::kMaxHops) {
      return inventory.set_parent(device, *other, port.peer_port);
    }
  }
}

}  // namespace weft
