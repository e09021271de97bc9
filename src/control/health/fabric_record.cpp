#include "control/health/fabric_record.hpp"

#include "weft/base/text.hpp"

namespace weft {

const KnownPort* FabricRecord::find(CableEnd end) const {
  const auto node = nodes.find(end.port_guid);
  const bool is_known = node != nodes.end() && end.port.value() < node->second.ports.size();
  return is_known ? &node->second.ports[end.port.value()] : nullptr;
}

KnownPort* FabricRecord::find(CableEnd end) {
  return const_cast<KnownPort*>(std::as_const(*this).find(end));
}

const CableHistory* FabricRecord::history_of(const Cable& cable) const {
  const auto found = histories.find(cable);
  return found != histories.end() ? &found->second : nullptr;
}

Acceptance FabricRecord::acceptance_of(const Cable& cable) const {
  const auto found = acceptances.find(cable.one);
  return found != acceptances.end() && found->second.peer == cable.other ? found->second
                                                                         : Acceptance{};
}

bool FabricRecord::joins(CableEnd from, CableEnd to) const {
  const KnownPort* port = find(from);
  return port != nullptr && port->is_up && port->peer == to;
}

std::string_view FabricRecord::name_of(const Options& options, Guid port_guid) const {
  const auto node = nodes.find(port_guid);
  if (node == nodes.end()) return {};
  const auto mapped = options.node_names.find(node->second.node_guid);
  return mapped != options.node_names.end() ? mapped->second : node->second.description;
}

std::string FabricRecord::label(const Options& options, Guid port_guid) const {
  return fmt::format("\"{}\" ({})", printable(name_of(options, port_guid)), port_guid);
}

std::string FabricRecord::label(const Options& options, CableEnd end) const {
  return fmt::format("{} port {}", label(options, end.port_guid), end.port);
}

std::string FabricRecord::label(const Options& options, const Cable& cable) const {
  return fmt::format("{} to {}", label(options, cable.one), label(options, cable.other));
}

CableEnd FabricRecord::switch_link_at(CableEnd end) const {
  const KnownPort* port = find(end);
  const bool joins_switches = port != nullptr && port->is_up && nodes.at(end.port_guid).is_switch &&
                              nodes.at(port->peer.port_guid).is_switch;
  return joins_switches ? port->peer : CableEnd{};
}

void FabricRecord::expect(CableEnd end, CableEnd far) {
  const auto expect_nothing = [this](CableEnd at) {
    const CableEnd former = std::exchange(find(at)->expected, {});
    if (KnownPort* port = find(former); port != nullptr && port->expected == at)
      port->expected = {};
  };
  expect_nothing(end);
  if (far == CableEnd{}) return;
  expect_nothing(far);
  find(end)->expected = far;
  find(far)->expected = end;
}

void FabricRecord::forget(const std::set<Guid>& port_guids) {
  if (port_guids.empty()) return;
  const auto is_gone = [&](CableEnd end) { return port_guids.contains(end.port_guid); };
  for (const Guid guid : port_guids) nodes.erase(guid);
  // A port whose cable was moved still names a node that no longer names it.
  for (auto& [guid, node] : nodes) {
    for (KnownPort& port : node.ports) {
      if (is_gone(port.peer)) port.peer = {};
      if (is_gone(port.expected)) port.expected = {};
    }
  }
  std::erase_if(histories, [&](const auto& entry) {
    return is_gone(entry.first.one) || is_gone(entry.first.other);
  });
  std::erase_if(hosts_hit, [&](const auto& entry) { return is_gone(entry.first); });
}

}  // namespace weft
