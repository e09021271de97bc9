#include "actors/discovery/snapshots.hpp"

namespace weft {

void Snapshots::note_edit(const DeviceActor& device) {
  const NodeRef ref = device.ref();
  std::vector<bool>& is_edited = is_edited_[ref.is_host()];
  if (ref.index >= is_edited.size()) is_edited.resize(ref.index + 1);
  if (is_edited[ref.index]) return;
  is_edited[ref.index] = true;
  edited_.push_back(&device);
}

std::shared_ptr<const Node> Snapshots::copy_of(const DeviceActor& device) const {
  auto node = std::make_shared<Node>(device.node());
  // Readers take an empty table for the default key. A port whose keys are unknown has none.
  if (node->end_port().pkeys.empty()) node->ports.front().pkeys.resize(1);
  // The next master must know of a host that has not yet been told to register again, and takes
  // the keys that it inherits to be in force.
  node->ports.front().info.set(PortInfo::kClientReregister, device.port_writer().owes_reregister());
  const SwitchActor* each = inventory_.find_switch(device.ref());
  const bool lacks_keys = each != nullptr && !each->enforcement().is_confirmed();
  for (std::size_t at = 0; at < node->ports.size(); ++at) {
    Port& port = node->ports[at];
    if (lacks_keys && at > 0) port.pkeys.clear();
    const bool is_admitted = device.standing().cables[at].admitted;
    if (port.peer && !is_admitted) port = {.info = port.info};
    port.operational_vls = device.usable_lanes(node->number_of(at));
  }
  return node;
}

void Snapshots::renew() {
  if (std::exchange(is_handed_over_, false)) next_ = *latest_;
}

bool Snapshots::prepare_some() {
  if (edited_.empty()) return false;
  renew();
  next_.switches.resize(is_edited_[0].size());
  next_.hosts.resize(is_edited_[1].size());
  for (std::size_t ports = 0; !edited_.empty() && ports < kPortsPerSlice; edited_.pop_back()) {
    const DeviceActor& device = *edited_.back();
    const NodeRef ref = device.ref();
    is_edited_[ref.is_host()][ref.index] = false;
    latest_.reset();
    ports += device.node().ports.size() + 1;
    (ref.is_switch() ? next_.switches : next_.hosts)[ref.index] =
        device.standing().admitted ? copy_of(device) : nullptr;
  }
  return !edited_.empty();
}

TopologyPtr Snapshots::take() {
  while (prepare_some()) {
  }
  if (!latest_) {
    ++next_.generation;
    const DeviceActor* local = inventory_.local();
    next_.manager = local != nullptr && local->standing().admitted ? local->ref() : NodeRef{};
    latest_ = std::make_shared<const Topology>(std::move(next_));
    is_handed_over_ = true;
  }
  return latest_;
}

}  // namespace weft
