#include "routing/engines/ordered_engines.hpp"

#include "routing/balance/leveller.hpp"
#include "routing/balance/local_search.hpp"
#include "routing/balance/shift_search.hpp"
#include "routing/graph/turn_order.hpp"

namespace weft {
namespace {

/// A trunk is not worth splitting for less.
constexpr float kSlackOfTrunks = 1.02F;
constexpr std::int64_t kUsualPatience = 150'000;

// In a collective every pair moves as much, whatever its rate, so plain pairs come first. Rates
// get the room that is left below their peak.
void spread_fast_hosts(const EngineInput& input, const TurnOrder* order, std::vector<Lft>& lfts) {
  const std::optional<Network> weighed = input.network.by_host_rate();
  if (!weighed) return;
  LinkLoads pairs{input.network, lfts};
  LinkLoads loads{*weighed, lfts};
  const LoadCap cap{&pairs, input.network.senders, pairs.peak(input.network)};
  Leveller leveller{
      *weighed,
      lfts,
      loads,
      {.order = order, .cap = cap, .patience = kUsualPatience, .stop = input.context.stop}};
  // Where all leaves have their fast hosts in the same places, the overload is what is usual.
  constexpr float kLeastAim = 0.9F;
  leveller.level(
      std::min(kSlackOfTrunks * leveller.usual_strain(), kLeastAim * loads.peak(*weighed)));
}

}  // namespace

std::vector<HostTurn> turns_in_routing_order(const EngineInput& input, const Heights& heights) {
  std::vector<HostTurn> turns = turns_in_tree_order(input.graph, heights);
  sort_by_routing_order(turns, input.options, [](const HostTurn& turn) { return turn.host; });
  return turns;
}

Pass ordered_pass(const SwitchGraph& graph, NewTables tables, const Places& places) {
  return {.routes = {.lfts = std::move(tables).finish(), .order = to_turn_order(graph, places)}};
}

bool is_regular_tree(const SwitchGraph& graph, const Heights& heights) {
  return graph.has_one_rate() && irregularity(graph, heights) == 0;
}

Pass levelled_pass(const EngineInput& input, const PortSelection& selection, NewTables tables,
                   const Places& places) {
  const SwitchGraph& graph = input.graph;
  // One slow link that is left as it is can cost every job three quarters of its bandwidth.
  const std::int64_t patience = graph.has_one_rate() ? kUsualPatience : 5'000'000;
  Pass pass = ordered_pass(graph, std::move(tables), places);
  const auto on_a_usual_leaf = [&](const Endpoint& host) {
    return graph.host_count(host.at) == graph.host_count(graph.hosts.front().at);
  };
  // Where the local search has bundled the routes, single entries have little to gain.
  if (input.cancelled() || is_large_and_flat(graph, selection.heights) ||
      !selection.rule.weights.empty() || selection.pinned_turns != 0) {
    return pass;
  }
  std::vector<Lft>& lfts = pass.routes.lfts;
  const TurnOrder* order = selection.rule.places.empty() ? nullptr : pass.routes.order.get();
  if (!std::ranges::all_of(graph.hosts, on_a_usual_leaf) ||
      !is_regular_tree(graph, selection.heights)) {
    LinkLoads loads{input.network, lfts};
    Leveller leveller{input.network,
                      lfts,
                      loads,
                      {.order = order, .patience = patience, .stop = input.context.stop}};
    leveller.level(kSlackOfTrunks * leveller.usual_strain());
    if (selection.parts_shifts && distinct_heights(selection.heights).size() > 1)
      part_shifts(input, order, lfts);
  }
  spread_fast_hosts(input, order, lfts);
  for (Lft& table : lfts) table.flatten();
  return pass;
}

Layering auto_layering(const EngineInput& input) {
  Heights heights = inferred_heights(input.graph, input.hops);
  Places places = least_congested_order(input.graph, heights, *input.context.parallel);
  return {std::move(heights), std::move(places)};
}

Result<Pass> route_auto(const EngineInput& input) {
  const Layering layering = auto_layering(input);
  const PortSelection selection{.rule = {.places = layering.places},
                                .heights = layering.heights,
                                .turns = turns_in_tree_order(input.graph, layering.heights),
                                .parts_shifts = true};
  return levelled_pass(input, selection, select_ports(input, selection), layering.places);
}

Result<Pass> route_minhop(const EngineInput& input) {
  const SwitchGraph& graph = input.graph;
  Parallel& parallel = *input.context.parallel;
  PortSelection selection{.heights = inferred_heights(graph, input.hops)};
  selection.turns = turns_in_routing_order(input, selection.heights);
  // On a regular tree the order takes no path to a host away. It only bends paths between
  // switches, which would otherwise close credit loops even there.
  MoveRule ordered{.places = leaf_rooted_order(graph, selection.heights)};
  if (!input.options.hop_weights.empty()) {
    selection.rule.weights = link_weights(graph, input.options);
  } else if (agree_on_hosts(graph, ordered, {}, parallel)) {
    selection.rule = ordered;
  }
  // The tables may obey the order all the same. The verifier will tell.
  return levelled_pass(input, selection, select_ports(input, selection), ordered.places);
}

}  // namespace weft
