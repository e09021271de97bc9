#pragma once

#include <functional>
#include <span>
#include <vector>

#include "routing/balance/trunks.hpp"
#include "routing/engines/engine.hpp"
#include "routing/graph/moves.hpp"
#include "routing/graph/tiers.hpp"

namespace weft {

/// What an engine decides. The rest is the same for all.
struct PortSelection {
  MoveRule rule;
  Heights heights;
  /// Every host once. Earlier ones get first choice of the links.
  std::vector<HostTurn> turns;
  /// So many of the first turns stay on their trunks, whatever the load.
  std::size_t pinned_turns = 0;
  /// On an irregular tree, entries may move at the end to keep shifts apart.
  bool parts_shifts = false;
};

/// A turn for each host, switch by switch in tree order.
std::vector<HostTurn> turns_in_tree_order(const SwitchGraph& graph, const Heights& heights);

/// Picks among the ports that the rule allows: along trunks where it can, evenly elsewhere, and
/// then by measured load. An entry stays empty only if the rule leaves no way, or on cancellation.
NewTables select_ports(const EngineInput& input, const PortSelection& selection);

/// Fills the empty entries for the endpoints that `wanted` picks, along the paths of another rule.
/// A packet that meets an older entry stays on those, so none can circle.
void fill_empty_entries(const EngineInput& input, const MoveRule& rule,
                        const std::function<bool(const Endpoint&)>& wanted, NewTables& tables);

}  // namespace weft
