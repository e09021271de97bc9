// Takes the baseline out of a repair state for storing, and puts it back.

#include "routing/repair/baseline.hpp"

#include <set>

#include "routing/engines/engine.hpp"

namespace weft {
namespace repair {
namespace {

/// 7 MB in memory, or about a dozen lost spines of a large tree.
constexpr std::size_t kMostBaselineBlocks = 65536;
constexpr float kGreatestSlowness = 1000;

bool have_same_levels(const LaneMap* one, const LaneMap* other) {
  return one == other || (one != nullptr && other != nullptr && one->range == other->range &&
                          one->service_levels == other->service_levels);
}

std::vector<AilingLink> ailing_links(const Network& network) {
  const Cabling& cabling = *network.cabling;
  const auto end_at = [&](Exit exit) {
    const Exit back = cabling.reverse(exit);
    return AilingLink::End{cabling.peer[back], cabling.peer_port[back], cabling.slowness[exit]};
  };
  const auto ails = [&](Exit exit) {
    const AilingLink::End end = end_at(exit);
    return network.usable[exit] == 0 || network.slowness()[exit] != end.slowness ||
           network.topology->switches[end.at]->ports[end.port].is_avoided();
  };
  std::vector<AilingLink> links;
  for (SwitchIndex at = 0; at < network.size(); ++at) {
    cabling.for_each_exit(at, [&](Exit exit) {
      const Exit back = cabling.reverse(exit);
      if (exit < back && (ails(exit) || ails(back))) {
        links.push_back({{end_at(exit), end_at(back)}, network.usable[exit]});
      }
    });
  }
  return links;
}

BaselineOutline outline_of(const RepairState& state) {
  const Network& network = state.network;
  const Routes& routes = state.baseline->routes;
  BaselineOutline outline{routes.engine, state.baseline_is_fresh, state.detached,
                          routes.order ? *routes.order : TurnOrder{}, ailing_links(network)};
  for (SwitchIndex at = 0; at < network.size(); ++at) {
    if (network.present[at] != 0 || !network.cabling->knows(at)) continue;
    outline.switches.push_back({at, network.cabling->guids[at],
                                static_cast<std::uint8_t>(network.cabling->port_count(at))});
  }
  for (std::size_t lid = 0; lid < network.homes.size(); ++lid) {
    const Home home = network.homes[lid];
    if (home.at != kNobody && !home.present) {
      outline.lids.push_back({Lid{lid}, home.at, home.port, home.weighs});
    }
  }
  return outline;
}

/// Every switch, and the ailing links alone.
std::optional<Cabling> remembered_cabling(const BaselineOutline& outline, Topology topology) {
  for (const AbsentSwitch& absent : outline.switches) {
    if (absent.at >= topology.switches.size() || topology.switches[absent.at]) return {};
    auto node = std::make_shared<Node>();
    node->info.set(NodeInfo::kNodeGuid, absent.node_guid);
    node->ports.resize(absent.ports);
    topology.switches[absent.at] = std::move(node);
  }
  Cabling cabling = Cabling{}.with_switches_of(topology);
  for (const AilingLink& link : outline.links) {
    for (const auto& [near, far] : {std::tie(link.ends[0], link.ends[1]),  //
                                    std::tie(link.ends[1], link.ends[0])}) {
      const bool is_free = cabling.knows(near.at) && near.at != far.at && near.port > 0 &&
                           near.port < cabling.port_count(near.at) &&
                           cabling.beyond(near.at, near.port) == kNobody;
      if (!is_free || !(near.slowness > 0 && near.slowness < kGreatestSlowness)) return {};
      const Exit exit = cabling.exit(near.at, near.port);
      cabling.peer[exit] = far.at;
      cabling.peer_port[exit] = far.port;
      cabling.slowness[exit] = near.slowness;
    }
  }
  return cabling;
}

bool remember_homes(std::span<const AbsentLid> lids, Lid top, Network& network) {
  std::set<SwitchPort> senders;
  for (const auto& [lid, at, port, weighs] : lids) {
    if (!is_unicast(lid) || lid > top || !network.cabling->knows(at) ||
        port >= network.cabling->port_count(at)) {
      return false;
    }
    network.homes.resize(std::max(network.homes.size(), lid.value() + std::size_t{1}));
    Home& home = network.homes[lid.value()];
    if (home.present) return false;
    home = {at, port, false, weighs != 0 && port != 0};
    if (home.is_host()) network.has_hosts[at] = 1;
    const Node* leaf = network.topology->switches[at].get();
    const bool is_vacant = leaf == nullptr || !leaf->ports[port].peer;
    if (home.weighs && is_vacant && senders.emplace(at, port).second) ++network.senders[at];
  }
  return true;
}

std::optional<Network> remembered_network(const BaselineOutline& outline, const Routes& routes,
                                          const RoutingOptions& options) {
  std::optional<Cabling> cabling = remembered_cabling(outline, *routes.topology);
  if (!cabling) return {};
  Network network{*std::move(cabling)};
  if (!network.advance(routes.topology, options)) return {};
  if (!remember_homes(outline.lids, routes.top_lid, network)) return {};
  const std::vector<SwitchPort> damped = network.damped_links();
  for (const auto& [ends, is_usable] : outline.links) {
    if (is_usable == 0 || network.next(ends[0].at, ends[0].port) != kNobody) continue;
    const SwitchPort end = std::min(SwitchPort{ends[0].at, ends[0].port},  //
                                    SwitchPort{ends[1].at, ends[1].port});
    if (std::ranges::binary_search(damped, end)) network.admit({&end, 1});
    if (network.next(end.first, end.second) == kNobody) return {};
  }
  return network;
}

}  // namespace

std::shared_ptr<const RepairState> state_with(const Baseline& baseline, const Routes& routes,
                                              const Verdict& verdict,
                                              const RoutingOptions& options) {
  const BaselineOutline& outline = baseline.outline;
  const bool is_detached = outline.is_detached != 0;
  const bool is_alike = outline.engine == routes.engine && outline.order.empty() == !routes.order;
  if (find_engine(outline.engine) == nullptr || (!is_alike && !is_detached) ||
      (!outline.order.empty() && outline.order.size() != routes.lfts.size())) {
    return nullptr;
  }
  std::optional<Network> network = remembered_network(outline, routes, options);
  if (!network || (!network->has_faults() && (is_detached || !baseline.blocks.empty()))) {
    return nullptr;
  }
  Routes whole = routes;
  whole.engine = outline.engine;
  if (!routes.order || outline.order != *routes.order) {
    whole.order = outline.order.empty() ? nullptr : std::make_shared<TurnOrder>(outline.order);
  }
  for (const auto& [place, block] : baseline.blocks) {
    if (place.first >= whole.lfts.size() || place.second >= kMaxLftBlocks) return nullptr;
    whole.lfts[place.first].set_block(place.second, block);
  }
  auto state = std::make_shared<RepairState>(whole, network->without_faults(), verdict);
  state->network = *std::move(network);
  state->in_use = Layer{routes, state->network, verdict};
  if (!is_detached) {
    state->in_use.first_order = state->baseline->first_order;
    state->in_use.roots = state->baseline->roots;
  }
  state->detached = is_detached;
  state->baseline_is_fresh = outline.is_fresh != 0;
  return state;
}

}  // namespace repair

std::optional<Baseline> baseline_of(const Routes& routes) {
  if (!routes.repair_state) return {};
  const Routes& whole = routes.repair_state->baseline->routes;
  if (!repair::have_same_levels(whole.lanes.get(), routes.lanes.get())) return {};
  Baseline baseline{repair::outline_of(*routes.repair_state)};
  if (baseline.outline.switches.size() > Baseline::kMostAbsentSwitches) return {};
  for (SwitchIndex at = 0; at < std::min(whole.lfts.size(), routes.lfts.size()); ++at) {
    for (const std::uint16_t block : whole.lfts[at].blocks_differing_from(routes.lfts[at])) {
      baseline.blocks.try_emplace(baseline.blocks.end(), {at, block}, whole.lfts[at].block(block));
    }
    if (baseline.blocks.size() > repair::kMostBaselineBlocks) return {};
  }
  return baseline;
}

}  // namespace weft
