#include "routing/verifier/survey.hpp"

#include <utility>

namespace weft::verifier {
namespace {

bool is_addressed_on_a_switch(const Node& node) {
  return node.lid != kNoLid && (node.is_switch() || node.end_port().peer.is_switch());
}

}  // namespace

Survey::Survey(TopologyPtr of) : topology{std::move(of)}, hosts_on(topology->switches.size()) {
  first_exit.push_back(0);
  for (const auto& node : topology->switches) {
    const std::size_t ports = node ? node->ports.size() : 0;
    first_exit.push_back(first_exit.back() + static_cast<std::uint32_t>(ports));
  }
  next.assign(first_exit.back(), kNoSwitch);
  SurveyChanges unused;
  topology->for_each_node([&](NodeRef ref, const Node& node) {
    if (ref.is_switch()) read_ports(ref.index, &node, unused);
    claim(node, ref.index, unused);
  });
}

std::optional<SurveyChanges> Survey::advance(TopologyPtr later) {
  if (later->switches.size() != size()) return std::nullopt;
  SurveyChanges changes;
  std::vector<NodeRef> differing;
  for (SwitchIndex at = 0; at < size(); ++at) {
    const Node* node = later->switches[at].get();
    if (node == topology->switches[at].get()) continue;
    if (node && node->ports.size() != port_count(at)) return std::nullopt;
    differing.push_back(NodeRef::to_switch(at));
    const PortBits recabled = read_ports(at, node, changes);
    if (!node || !present(at)) changes.switches_changed = true;
    if (node && !present(at)) changes.arrived.push_back(at);
    if (node && present(at)) changes.recabled.emplace_back(at, recabled);
  }
  for (HostIndex slot = 0; slot < std::max(later->hosts.size(), topology->hosts.size()); ++slot) {
    const NodeRef ref = NodeRef::to_host(slot);
    if (later->find(ref) != topology->find(ref)) differing.push_back(ref);
  }
  for (const NodeRef ref : differing) {
    if (const Node* node = topology->find(ref)) release(*node);
  }
  for (const NodeRef ref : differing) {
    if (const Node* node = later->find(ref)) claim(*node, ref.index, changes);
  }
  topology = std::move(later);
  return changes;
}

LidMask Survey::owned_in(std::size_t block) const {
  LidMask mask = 0;
  for (std::size_t lid = block * kLidsPerBlock; lid < (block + 1) * kLidsPerBlock; ++lid) {
    if (deliveries[lid].at != kNoSwitch) mask |= lid_bit(lid);
  }
  return mask;
}

LidMask Survey::hosts_in(std::size_t block) const {
  LidMask mask = 0;
  for (std::size_t lid = block * kLidsPerBlock; lid < (block + 1) * kLidsPerBlock; ++lid) {
    if (deliveries[lid].to_host()) mask |= lid_bit(lid);
  }
  return mask;
}

PortBits Survey::read_ports(SwitchIndex at, const Node* node, SurveyChanges& changes) {
  PortBits changed;
  for (std::size_t port = 1; port < port_count(at); ++port) {
    const NodeRef peer = node ? node->ports[port].peer : NodeRef{};
    const SwitchIndex now = peer.is_switch() ? peer.index : kNoSwitch;
    if (std::exchange(next[first_exit[at] + port], now) == now) continue;
    changed.insert(port);
    changes.rewired |= now != kNoSwitch;
  }
  return changed;
}

void Survey::claim(const Node& node, SwitchIndex slot, SurveyChanges& changes) {
  if (!is_addressed_on_a_switch(node)) return;
  Delivery delivery{slot, 0};
  if (!node.is_switch()) {
    delivery = {node.end_port().peer.index, node.end_port().peer_port.value()};
    if (hosts_on[delivery.at]++ == 0) changes.first_host_on_a_switch = true;
  }
  const std::size_t end = node.lid.value() + node.lid_count();
  if (end > deliveries.size()) deliveries.resize(blocks_up_to(Lid{end - 1}) * kLidsPerBlock);
  for (std::size_t lid = node.lid.value(); lid < end; ++lid) {
    deliveries[lid] = delivery;
    changes.claimed.emplace_back(lid);
  }
}

void Survey::release(const Node& node) {
  if (!is_addressed_on_a_switch(node)) return;
  if (!node.is_switch()) --hosts_on[node.end_port().peer.index];
  std::fill_n(deliveries.begin() + node.lid.value(), node.lid_count(), Delivery{});
}

}  // namespace weft::verifier
