#include "actors/device/node_reader.hpp"

#include "actors/discovery/inventory.hpp"

namespace weft {

void NodeReader::audit() {
  confirm_links();
  read_description(Purpose::kPeriodic);
}

bool NodeReader::compose(SmpTask task, Smp& smp) {
  if (task.operation == kReadDescription) return compose_get(smp, AttributeId::kNodeDescription);
  return device_.confirms_link(PortNum{task.index}) && compose_get(smp, AttributeId::kNodeInfo);
}

// The check comes in through the link itself, and is this device's load all the same.
std::optional<DrPath> NodeReader::path_for(SmpTask task) const {
  if (task.operation != kConfirmLink) return device_.path();
  const PortNum port{task.index};
  const DeviceActor* neighbour = device_.peer(port);
  const auto route = neighbour != nullptr ? neighbour->path() : std::nullopt;
  return route ? route->through(device_.node().port(port).peer_port) : std::nullopt;
}

void NodeReader::complete(SmpTask task, const Smp& smp, const SmpReply& reply) {
  if (task.operation == kConfirmLink) return check_link(PortNum{task.index}, reply);
  // A device can work without a name.
  if (reply.end == SmpReply::End::kRefused || !device_.sender().require_answer(smp, reply)) return;
  std::string text{reply.data.begin(), std::find(reply.data.begin(), reply.data.end(), 0)};
  if (text == device_.node().description) return;
  device_.edit_node().description = std::move(text);
  device_.raise({DeviceEvent::Kind::kNews});
}

void NodeReader::check_link(PortNum port, const SmpReply& reply) {
  const Node& node = device_.node();
  const NodeInfo found = NodeInfo::from(reply.data);
  if (!reply.answered() || found.get(NodeInfo::kPortGuid) != node.port_guid() ||
      found.get(NodeInfo::kNodeGuid) != node.node_guid() ||
      found.get(NodeInfo::kPortCount) != node.info.get(NodeInfo::kPortCount) ||
      found.get(NodeInfo::kLocalPort) != port) {
    device_.raise({DeviceEvent::Kind::kLinkDoubted, port});
    // The port that did answer has a new cable too.
    DeviceActor* named = as_switch(context().inventory.find(found.get(NodeInfo::kPortGuid)));
    const PortNum arrival = found.get(NodeInfo::kLocalPort);
    if (named != nullptr && named->has_port(arrival)) {
      named->raise({DeviceEvent::Kind::kLinkDoubted, arrival});
    }
    return;
  }
  if (const Guid image = found.get(NodeInfo::kSystemImageGuid);
      image != node.info.get(NodeInfo::kSystemImageGuid)) {
    device_.edit_node().info.set(NodeInfo::kSystemImageGuid, image);
    device_.raise({DeviceEvent::Kind::kNews});
  }
  // New firmware may have another number of P_Keys.
  if (const auto room = found.get(NodeInfo::kPartitionCap);
      room != node.info.get(NodeInfo::kPartitionCap)) {
    device_.edit_node().info.set(NodeInfo::kPartitionCap, room);
    device_.forget_tables();
  }
}

}  // namespace weft
