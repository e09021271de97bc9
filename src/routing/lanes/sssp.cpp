#include <algorithm>
#include <numeric>
#include <unordered_set>

#include "routing/lanes/cheapest_paths.hpp"
#include "routing/lanes/pair_layers.hpp"
#include "weft/routing/verifier.hpp"

namespace weft {
namespace {

/// Compute nodes, I/O nodes, then the other hosts: the first to be routed get the best paths.
std::vector<const Endpoint*> hosts_by_role(const SwitchGraph& graph,
                                           const RoutingOptions& options) {
  const std::unordered_set<Guid> compute(options.compute_ports.begin(),
                                         options.compute_ports.end());
  const std::unordered_set<Guid> io(options.io_ports.begin(), options.io_ports.end());
  const auto role = [&](const Endpoint* host) {
    const Guid guid = host->node->port_guid();
    return compute.contains(guid) ? 0 : io.contains(guid) ? 1 : 2;
  };
  std::vector<const Endpoint*> hosts;
  for (const Endpoint& host : graph.hosts) hosts.push_back(&host);
  std::stable_sort(hosts.begin(), hosts.end(), [&](auto* a, auto* b) { return role(a) < role(b); });
  return hosts;
}

std::vector<Lft> cheapest_tables(const EngineInput& input) {
  const SwitchGraph& graph = input.graph;
  std::vector<const Endpoint*> targets = hosts_by_role(graph, input.options);
  for (const Endpoint& target : graph.switches) targets.push_back(&target);
  NewTables tables{graph, *input.context.parallel};
  CheapestPaths cheapest{graph};
  Vertex aimed_at = kNoVertex;
  for (const Endpoint* target : targets) {
    if (input.cancelled()) break;
    if (target->at != aimed_at) cheapest.aim_at(aimed_at = target->at);
    cheapest.route_into(tables, *target);
  }
  return std::move(tables).finish();
}

/// Follows every LID on the far switch, since one SL serves them all.
PairLayers::Tracer tracer_through(const SwitchGraph& graph, const std::vector<Lft>& lfts) {
  std::vector<std::vector<LinkId>> link_of_port(graph.size());
  for (const GraphLink& link : graph.links) {
    link_of_port[link.from].resize(link.port.value() + 1, kNoLink);
    link_of_port[link.from].back() = graph.id_of(link);
  }
  return [&graph, &lfts, link_of_port](Vertex from, Vertex to, std::vector<Dependency>& found) {
    const auto follow = [&](const Endpoint& target) {
      for (unsigned offset = 0; offset < target.lid_count; ++offset) {
        LinkId held = kNoLink;
        for (Vertex at = from; at != to; at = graph.links[held].to) {
          const PortNum port = lfts[graph.slot(at)].port(Lid{target.lid.value() + offset});
          if (port == kNoPort) return;
          const LinkId link = link_of_port[at][port.value()];
          if (held != kNoLink) found.push_back({held, link});
          held = link;
        }
      }
    };
    for (const Endpoint& host : graph.hosts_on(to)) follow(host);
    follow(graph.switches[to]);
  };
}

}  // namespace

Result<Pass> route_sssp(const EngineInput& input) {
  return Pass{.routes = {.lfts = cheapest_tables(input)}};
}

Result<Pass> route_dfsssp(const EngineInput& input) {
  const SwitchGraph& graph = input.graph;
  Pass pass{
      .routes = {.topology = {TopologyPtr{}, graph.topology}, .lfts = cheapest_tables(input)}};
  if (verify(pass.routes, *input.context.parallel).host_credit_loop.empty()) return pass;

  const unsigned available = lanes_available(graph);
  std::vector<Vertex> switches(graph.size());
  std::iota(switches.begin(), switches.end(), Vertex{0});
  PairLayers layers{input, switches, tracer_through(graph, pass.routes.lfts)};
  if (const unsigned needed = layers.assign(available); needed > available) {
    return too_few_lanes(needed, available);
  }
  layers.balance();
  pass.routes.lanes = layers.lane_map(0);
  return pass;
}

}  // namespace weft
