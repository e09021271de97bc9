#include <algorithm>
#include <unordered_set>

#include "routing/balance/link_loads.hpp"
#include "routing/engines/ordered_engines.hpp"
#include "routing/graph/turn_order.hpp"

namespace weft {
namespace {

/// Tells compute nodes from other hosts. A port in both lists is a compute node.
class HostRoles {
 public:
  explicit HostRoles(const RoutingOptions& options)
      : compute_(options.compute_ports.begin(), options.compute_ports.end()),
        io_(options.io_ports.begin(), options.io_ports.end()) {}

  bool is_io(const Endpoint& host) const {
    return io_.contains(host.node->port_guid()) && !may_compute(host);
  }

  bool may_compute(const Endpoint& host) const {
    const Guid guid = host.node->port_guid();
    return compute_.empty() ? !io_.contains(guid) : compute_.contains(guid);
  }

  /// Without a list, hosts above the leaves are taken for storage and services.
  bool computes(const Endpoint& host, const Heights& heights) const {
    return may_compute(host) && (!compute_.empty() || heights[host.at] <= 0);
  }

 private:
  std::unordered_set<Guid> compute_;
  std::unordered_set<Guid> io_;
};

Heights ftree_heights(const EngineInput& input) {
  const SwitchGraph& graph = input.graph;
  const std::vector<Vertex> roots = switches_named(graph, input.options.roots);
  if (!roots.empty()) return heights_below(graph, roots);
  const std::vector<Vertex> leaves = switches_named(graph, input.options.compute_ports);
  return leaves.empty() ? inferred_heights(graph, input.hops)
                        : heights_above(graph, input.hops, leaves);
}

/// Leaf by leaf, each padded with gaps to the fullest.
std::vector<HostTurn> compute_turns(const SwitchGraph& graph, const Heights& heights,
                                    const HostRoles& roles) {
  std::vector<std::vector<HostTurn>> leaves;
  std::size_t fullest = 0;
  for (const Vertex v : host_switches_in_tree_order(graph, heights)) {
    std::vector<HostTurn> leaf;
    for (const Endpoint& host : graph.hosts_on(v)) {
      if (roles.computes(host, heights)) leaf.push_back({&host, v});
    }
    fullest = std::max(fullest, leaf.size());
    if (!leaf.empty()) leaves.push_back(std::move(leaf));
  }
  std::vector<HostTurn> turns;
  for (std::vector<HostTurn>& leaf : leaves) {
    leaf.resize(fullest, {nullptr, leaf.front().at});
    turns.insert(turns.end(), leaf.begin(), leaf.end());
  }
  return turns;
}

/// OpenSM leaves I/O nodes apart rather than exceed the limit. Here the order makes such routes
/// safe, so the hosts are connected and the operator is told.
void report_reverse_hops(const EngineInput& input, const Heights& heights, const HostRoles& roles,
                         Pass& pass) {
  std::vector<Vertex> raised;
  int most_needed = 0;
  for (const Endpoint& host : input.graph.hosts) {
    if (heights[host.at] <= 0) continue;
    if (raised.empty() || raised.back() != host.at) raised.push_back(host.at);
    if (roles.is_io(host)) most_needed = std::max(most_needed, heights[host.at]);
  }
  if (raised.size() < 2) return;
  pass.notes.push_back(fmt::format(
      "ftree: {} switches above the leaves have hosts; routes between them that must go down and "
      "up again all turn at one leaf, so that they cannot deadlock",
      raised.size()));
  if (const int limit = input.options.max_reverse_hops; limit != 0 && most_needed > limit) {
    pass.warnings.push_back(fmt::format(
        "ftree: routes to I/O nodes may take {} reverse hops, more than max_reverse_hops {}; they "
        "are kept, since those nodes would otherwise be unreachable",
        most_needed, limit));
  }
}

Result<Layering> ftree_layering(const EngineInput& input) {
  const SwitchGraph& graph = input.graph;
  Heights heights = ftree_heights(input);
  std::size_t level_links = 0;
  for (const GraphLink& link : graph.links) level_links += heights[link.from] == heights[link.to];
  // Two switches on a cable are as much of a tree as they can be.
  if (graph.size() > 2 && 2 * level_links > graph.links.size()) {
    return fail("it is not a tree: {} of its {} links join switches of the same tier",
                level_links / 2, graph.links.size() / 2);
  }
  Places places = least_congested_order(graph, heights, *input.context.parallel);
  return Layering{std::move(heights), std::move(places)};
}

enum class HostOrder : std::uint8_t { kPadded, kPacked };

Pass route_in_host_order(const EngineInput& input, const Layering& layering, const HostRoles& roles,
                         HostOrder order) {
  const SwitchGraph& graph = input.graph;
  const Heights& heights = layering.heights;
  PortSelection selection{.rule = {.places = layering.places},
                          .heights = heights,
                          .turns = compute_turns(graph, heights, roles),
                          .parts_shifts = true};
  std::vector<NodeRef> host_order;
  host_order.reserve(selection.turns.size());
  for (const HostTurn& turn : selection.turns) {
    host_order.push_back(turn.host != nullptr ? turn.host->ref : NodeRef{});
  }
  // The published order keeps shifts apart only while compute nodes stay on their trunks.
  if (order == HostOrder::kPadded) {
    selection.pinned_turns = selection.turns.size();
  } else {
    std::erase_if(selection.turns, [](const HostTurn& turn) { return turn.host == nullptr; });
  }
  for (const bool io : {true, false}) {
    for (const Endpoint& host : graph.hosts) {
      if (roles.computes(host, heights) || roles.is_io(host) != io) continue;
      selection.turns.push_back({&host, host.at});
    }
  }
  Pass pass = levelled_pass(input, selection, select_ports(input, selection), layering.places);
  pass.routes.host_order = std::make_shared<const std::vector<NodeRef>>(std::move(host_order));
  return pass;
}

/// Padding keeps shifts apart on a regular tree, but can leave whole planes with little to do.
Pass route_tree(const EngineInput& input, const Layering& layering, const HostRoles& roles) {
  constexpr float kPriceOfPadding = 1.1F;
  constexpr std::size_t kHostsWorthASecondPass = 1500;
  const auto route_as = [&](HostOrder order) {
    return route_in_host_order(input, layering, roles, order);
  };
  if (!is_regular_tree(input.graph, layering.heights)) return route_as(HostOrder::kPacked);
  Pass padded = route_as(HostOrder::kPadded);
  const std::vector<NodeRef>& order = *padded.routes.host_order;
  if (order.size() > kHostsWorthASecondPass && std::ranges::count(order, NodeRef{}) == 0)
    return padded;
  Pass packed = route_as(HostOrder::kPacked);
  const auto peak = [&](const Pass& pass) {
    return LinkLoads{input.network, pass.routes.lfts}.peak(input.network);
  };
  if (peak(padded) <= kPriceOfPadding * peak(packed)) return padded;
  packed.notes.emplace_back(
      "ftree: trunks alone would overload some links, so routes are balanced as under auto, "
      "and shifts in the published order may share links");
  return packed;
}

}  // namespace

Result<Pass> route_ftree(const EngineInput& input) {
  const Result<Layering> layering = ftree_layering(input);
  if (!layering) return layering.error();
  const HostRoles roles{input.options};
  Pass pass = route_tree(input, *layering, roles);
  report_reverse_hops(input, layering->heights, roles, pass);
  return pass;
}

}  // namespace weft
