#include "routing/verifier/survey.hpp"

#include <algorithm>
#include <utility>

namespace weft::verifier {
namespace {

/// Switches first. Repair has its own way to find these, so that a slip in one cannot hide a change
/// from both.
std::vector<NodeRef> nodes_not_shared(const Topology& earlier, const Topology& later) {
  std::vector<NodeRef> refs;
  for (const auto kind : {NodeRef::Kind::kSwitch, NodeRef::Kind::kHost}) {
    const auto nodes = kind == NodeRef::Kind::kSwitch ? &Topology::switches : &Topology::hosts;
    const std::size_t slots = std::max((earlier.*nodes).size(), (later.*nodes).size());
    for (NodeRef ref{kind, 0}; ref.index < slots; ++ref.index) {
      if (earlier.find(ref) != later.find(ref)) refs.push_back(ref);
    }
  }
  return refs;
}

bool is_addressed_on_a_switch(const Node& node) {
  return node.lid != kNoLid && (node.is_switch() || node.end_port().peer.is_switch());
}

bool is_addressed_alike(const Node* was, const Node* is) {
  return was && is && was->lid == is->lid && was->lmc == is->lmc &&
         was->end_port().peer == is->end_port().peer &&
         was->end_port().peer_port == is->end_port().peer_port;
}

}  // namespace

Survey::Survey(TopologyPtr of)
    : topology{std::move(of)}, hosts_on(topology->switches.size()), has_had_hosts(hosts_on.size()) {
  first_exit.push_back(0);
  for (const auto& node : topology->switches) {
    const std::size_t ports = node ? node->ports.size() : 0;
    first_exit.push_back(first_exit.back() + static_cast<std::uint32_t>(ports));
  }
  next.assign(first_exit.back(), kNoSwitch);
  SurveyChanges unused;
  topology->for_each_node([&](NodeRef ref, const Node& node) {
    if (ref.is_switch()) read_ports(ref.index, &node, unused);
    claim(node, ref, unused);
  });
}

std::optional<SurveyChanges> Survey::advance(TopologyPtr later) {
  if (later->switches.size() != size()) return std::nullopt;
  SurveyChanges changes;
  std::vector<NodeRef> differing = nodes_not_shared(*topology, *later);
  for (const NodeRef ref : differing) {
    if (!ref.is_switch()) break;
    const SwitchIndex at = ref.index;
    const Node* node = later->find(ref);
    if (node && node->ports.size() != port_count(at)) return std::nullopt;
    const PortBits recabled = read_ports(at, node, changes);
    if (!node || !present(at)) changes.switches_changed = true;
    if (node && !present(at)) changes.arrived.push_back(at);
    if (node && present(at)) changes.recabled.emplace_back(at, recabled);
  }
  std::erase_if(differing, [&](NodeRef ref) {
    return is_addressed_alike(topology->find(ref), later->find(ref));
  });
  for (const NodeRef ref : differing) {
    if (const Node* node = topology->find(ref)) release(*node);
  }
  topology = std::move(later);
  for (const NodeRef ref : differing) {
    if (const Node* node = topology->find(ref)) claim(*node, ref, changes);
  }
  if (!shared_lids.empty()) return std::nullopt;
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

void Survey::claim(const Node& node, NodeRef ref, SurveyChanges& changes) {
  if (!is_addressed_on_a_switch(node)) return;
  Delivery delivery{ref.index, 0};
  if (!node.is_switch()) {
    delivery = {node.end_port().peer.index, node.end_port().peer_port.value()};
    if (hosts_on[delivery.at]++ == 0) changes.first_host_on_a_switch = true;
    changes.new_sender |= !has_had_hosts[delivery.at];
    has_had_hosts[delivery.at] = true;
  }
  const std::size_t end = node.lid.value() + node.lid_count();
  if (end > deliveries.size()) deliveries.resize(blocks_up_to(Lid{end - 1}) * kLidsPerBlock);
  for (std::size_t lid = node.lid.value(); lid < end; ++lid) {
    if (!owned(Lid{lid})) {
      deliveries[lid] = delivery;
      changes.claimed.emplace_back(lid);
    } else if (shared_lids.empty() || shared_lids.back().other != ref) {
      shared_lids.push_back({Lid{lid}, owner_of(deliveries[lid]), ref});
    }
  }
}

NodeRef Survey::owner_of(Delivery delivery) const {
  return delivery.to_host() ? topology->switches[delivery.at]->ports[delivery.port].peer
                            : NodeRef::to_switch(delivery.at);
}

void Survey::release(const Node& node) {
  if (!is_addressed_on_a_switch(node)) return;
  if (!node.is_switch()) --hosts_on[node.end_port().peer.index];
  std::fill_n(deliveries.begin() + node.lid.value(), node.lid_count(), Delivery{});
}

}  // namespace weft::verifier
