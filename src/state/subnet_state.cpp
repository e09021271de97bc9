#include "weft/state/subnet_state.hpp"

#include <fmt/ranges.h>
#include <sodium.h>

#include <unordered_set>

namespace weft {
namespace {

constexpr unsigned kLanesForData = 15;

bool has_sound_shape(NodeRef ref, const Node& node) {
  const NodeType type = node.info.get(NodeInfo::kNodeType);
  const unsigned ports = node.info.get(NodeInfo::kPortCount);
  const unsigned arrival = node.info.get(NodeInfo::kLocalPort).value();
  return type >= NodeType::kChannelAdapter && type <= NodeType::kRouter &&
         node.is_switch() == ref.is_switch() && ports >= 1 && arrival <= ports &&
         (arrival >= 1 || node.is_switch()) && ports < kNoPort.value() &&
         node.ports.size() == (node.is_switch() ? ports + 1 : 1) && node.node_guid() != Guid{} &&
         node.port_guid() != Guid{} && node.lmc <= 7;
}

bool has_sound_ports(const Topology& topology, NodeRef ref, const Node& node) {
  for (std::size_t at = 0; at < node.ports.size(); ++at) {
    const Port& port = node.ports[at];
    const PortState state = port.info.state();
    if (state < PortState::kDown || state > PortState::kActive) return false;
    if (port.avoided > Avoidance::kDrained || port.peer.kind > NodeRef::Kind::kHost) return false;
    if (!port.peer) continue;
    const Node* peer = topology.find(port.peer);
    const PortNum number = node.number_of(at);
    if (peer == nullptr || number == kManagementPort) return false;
    const bool has_port = peer->is_switch() ? port.peer_port.value() < peer->ports.size()
                                            : port.peer_port == peer->number_of(0);
    if (!has_port) return false;
    const Port& far = peer->port(port.peer_port);
    if (&far == &port || far.peer != ref || far.peer_port != number) return false;
    if (far.avoided != port.avoided) return false;
  }
  return true;
}

bool claims_its_lids(const Node& node, std::vector<bool>& taken) {
  const unsigned first = node.lid.value();
  for (unsigned lid = first; lid < first + node.lid_count(); ++lid) {
    if (lid >= taken.size() || taken[lid] || first % node.lid_count() != 0) return false;
    taken[lid] = true;
  }
  return true;
}

Result<> check_topology(const Topology& topology) {
  Result<> outcome;
  std::unordered_set<Guid> guids(topology.switches.size() + topology.hosts.size());
  std::vector<bool> lids(kMaxUnicastLid.value() + 1U);
  topology.for_each_node([&](NodeRef ref, const Node& node) {
    if (!has_sound_shape(ref, node) || !guids.insert(node.port_guid()).second ||
        !claims_its_lids(node, lids)) {
      outcome = fail("port {} is malformed, or has another's GUID or LID", node.port_guid());
    }
  });
  if (!outcome) return outcome;
  topology.for_each_node([&](NodeRef ref, const Node& node) {
    if (!has_sound_ports(topology, ref, node)) {
      outcome = fail("the links of {} are malformed", node.port_guid());
    }
  });
  if (topology.manager.kind > NodeRef::Kind::kHost || topology.find(topology.manager) == nullptr) {
    return fail("it has no manager");
  }
  return outcome;
}

bool are_sound(const StoredLanes& lanes) {
  if (!lanes.map) return true;
  const LaneRange range = lanes.map->range;
  const auto is_sound_row = [&](const std::vector<std::uint8_t>& row) {
    return row.empty() || std::ranges::max(row) < range.first + range.count;
  };
  return unsigned{range.first} + range.count <= kLanesForData &&
         std::ranges::all_of(lanes.map->service_levels, is_sound_row);
}

}  // namespace

Result<> check_state(const SubnetState& state, const SubnetState* sound) {
  const Topology& topology = state.topology;
  if (sound == nullptr || topology.manager != sound->topology.manager ||
      topology.switches != sound->topology.switches || topology.hosts != sound->topology.hosts) {
    if (Result<> checked = check_topology(topology); !checked) return checked;
  }
  if (state.summary.engine > Engine::kFile || state.summary.top_lid > kMaxUnicastLid) {
    return fail("its routes are malformed");
  }
  if (!std::ranges::all_of(state.lanes, are_sound)) return fail("its SLs are malformed");
  for (const auto& [guid, range] : *state.lids) {
    if (!is_unicast(range.first) || range.last < range.first || !is_unicast(range.last)) {
      return fail("the LIDs of {} are malformed", guid);
    }
  }
  return {};
}

std::uint64_t options_digest(const Options& options) {
  const RoutingOptions& routing = options.routing;
  std::vector<std::string_view> engines;
  engines.reserve(routing.engines.size());
  for (const Engine engine : routing.engines) engines.push_back(engine_name(engine));
  const std::string text = fmt::format(
      "{}", std::tie(options.lids.lmc, options.lids.lmc_esp0, options.ports.subnet_prefix, engines,
                     routing.no_fallback, routing.roots, routing.switch_ids, routing.compute_ports,
                     routing.io_ports, routing.routing_order, routing.port_search_order,
                     routing.hop_weights, routing.unprofiled_ports, routing.avoid_throttled_links,
                     routing.connect_roots, routing.connect_switches, routing.max_reverse_hops,
                     routing.do_mesh_analysis, routing.lash_start_vl));
  std::array<std::uint8_t, crypto_generichash_BYTES> digest{};
  crypto_generichash(digest.data(), digest.size(),
                     reinterpret_cast<const std::uint8_t*>(text.data()), text.size(), nullptr, 0);
  return Bits{0, 64}.read(digest.data());
}

}  // namespace weft
