#include "weft/state/stored_routes.hpp"

#include <numeric>
#include <unordered_map>

namespace weft {
namespace {

template <class Item>
std::vector<Item> in_slots(const std::vector<Item>& stored, const StoredSlots& slots,
                           const Item& missing = {}) {
  std::vector<Item> items;
  items.reserve(slots.size());
  for (const SwitchIndex slot : slots)
    items.push_back(slot < stored.size() ? stored[slot] : missing);
  return items;
}

/// Every slot gets a place of its own, and switches that were not stored get the last ones.
TurnOrder without_gaps(const TurnOrder& places) {
  std::vector<SwitchIndex> sorted(places.size());
  std::iota(sorted.begin(), sorted.end(), 0);
  std::ranges::stable_sort(sorted, {}, [&](SwitchIndex at) { return places[at]; });
  TurnOrder order(places.size());
  for (std::uint32_t place = 0; place < sorted.size(); ++place) order[sorted[place]] = place;
  return order;
}

std::shared_ptr<const LaneMap> lanes_in_slots(const StoredLanes& lanes, const StoredSlots& slots) {
  if (!lanes.map) return nullptr;
  return std::make_shared<const LaneMap>(
      LaneMap{lanes.map->range, in_slots(lanes.map->service_levels, slots)});
}

}  // namespace

void store_routes(const Routes& routes, SubnetState& state) {
  state.summary.engine = routes.engine;
  state.summary.top_lid = routes.top_lid;
  state.lfts = routes.lfts;
  state.order = routes.order;
  if (!routes.lanes) return;
  state.lanes.push_back({routes.lanes});
  if (!routes.former_lanes) return;
  for (const FormerLanes& former : *routes.former_lanes) {
    state.lanes.push_back({former.lanes,
                           {former.lids.begin(), former.lids.end()},
                           {former.switches.begin(), former.switches.end()}});
  }
}

void store_baseline(const Routes& routes, SubnetState& state) {
  std::optional<Baseline> baseline = baseline_of(routes);
  if (!baseline) return;
  state.baseline = std::make_shared<const BaselineOutline>(std::move(baseline->outline));
  state.baseline_blocks = std::move(baseline->blocks);
}

StoredSlots stored_slots(const SubnetState& state, const Topology& topology) {
  std::unordered_map<Guid, SwitchIndex> by_guid;
  for (SwitchIndex at = 0; at < state.topology.switches.size(); ++at) {
    if (const auto& node = state.topology.switches[at]) by_guid[node->port_guid()] = at;
  }
  StoredSlots slots;
  for (const auto& node : topology.switches) {
    const auto found = node ? by_guid.find(node->port_guid()) : by_guid.end();
    slots.push_back(found != by_guid.end() ? found->second : kNotStored);
  }
  return slots;
}

Routes stored_routes_for(const SubnetState& state, TopologyPtr topology, const StoredSlots& slots) {
  Routes routes{.topology = std::move(topology),
                .engine = state.summary.engine,
                .lfts = in_slots(state.lfts, slots),
                .top_lid = state.summary.top_lid};
  if (state.order) {
    routes.order =
        std::make_shared<const TurnOrder>(without_gaps(in_slots(*state.order, slots, kNotStored)));
  }
  if (!state.lanes.empty()) routes.lanes = lanes_in_slots(state.lanes.front(), slots);
  std::vector<FormerLanes> former;
  for (std::size_t at = 1; at < state.lanes.size(); ++at) {
    const StoredLanes& lanes = state.lanes[at];
    const std::vector<std::uint8_t> switches = in_slots(lanes.switches, slots);
    former.push_back({lanes_in_slots(lanes, slots),
                      {lanes.lids.begin(), lanes.lids.end()},
                      {switches.begin(), switches.end()}});
  }
  if (!former.empty()) {
    routes.former_lanes = std::make_shared<const std::vector<FormerLanes>>(std::move(former));
  }
  return routes;
}

std::optional<Baseline> stored_baseline_for(const SubnetState& state, const StoredSlots& slots) {
  if (!state.baseline) return {};
  std::vector<SwitchIndex> new_slots(state.topology.switches.size(), kNotStored);
  for (SwitchIndex at = 0; at < slots.size(); ++at) {
    if (slots[at] != kNotStored) new_slots[slots[at]] = at;
  }
  const auto moved = [&](SwitchIndex at) {
    return at < new_slots.size() ? new_slots[at] : kNotStored;
  };
  Baseline baseline{*state.baseline};
  BaselineOutline& outline = baseline.outline;
  if (!outline.order.empty())
    outline.order = without_gaps(in_slots(outline.order, slots, kNotStored));
  for (AilingLink& link : outline.links) {
    for (AilingLink::End& end : link.ends) end.at = moved(end.at);
  }
  for (AbsentSwitch& absent : outline.switches) absent.at = moved(absent.at);
  for (AbsentLid& absent : outline.lids) absent.at = moved(absent.at);
  for (const auto& [place, block] : *state.baseline_blocks) {
    baseline.blocks[{moved(place.first), place.second}] = block;
  }
  return baseline;
}

}  // namespace weft
