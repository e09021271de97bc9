#include "weft/control/plan/forecast.hpp"

#include <algorithm>

#include "weft/config/partitions.hpp"
#include "weft/fabric/lid_assignment.hpp"
#include "weft/fabric/link_settings.hpp"
#include "weft/routing/lane_demand.hpp"
#include "weft/routing/planning.hpp"

namespace weft {
namespace {

template <class Describe>
void count_in(Forecast::Tally& tally, Describe&& describe) {
  constexpr std::size_t kMostExamples = 3;
  if (++tally.count <= kMostExamples) tally.examples.push_back(describe());
}

template <class Edit>
TopologyPtr with_edited_nodes(const Topology& topology, Edit&& edit) {
  auto edited = std::make_shared<Topology>(topology);
  topology.for_each_node([&](NodeRef ref, const Node& node) {
    auto copy = std::make_shared<Node>(node);
    edit(ref, *copy);
    (ref.is_switch() ? edited->switches : edited->hosts)[ref.index] = std::move(copy);
  });
  return edited;
}

/// The fabric as the first sweep would hand it to the routing.
TopologyPtr as_addressed(const Topology& found, const LidBook& book, const Options& options) {
  bool has_master = false;
  const TopologyPtr bare = with_edited_nodes(found, [&](NodeRef ref, Node& node) {
    has_master |= ref != found.manager && node.end_port().info.has(capability::kIsSm);
    node.lid = kNoLid;
    for (Port& port : node.ports) {
      const Node* peer = found.find(port.peer);
      if (peer == nullptr) continue;
      port.operational_vls =
          usable_lanes({node, port}, {*peer, peer->port(port.peer_port)}, options.ports);
    }
  });
  const bool follows_master = has_master && !options.election.ignore_other_sm;
  std::map<NodeRef, LidGrant> grants;
  for (const LidGrant& grant : grant_lids(*bare, book, options.lids, follows_master).grants) {
    grants[grant.node] = grant;
  }
  return with_edited_nodes(*bare, [&](NodeRef ref, Node& node) {
    node.lid = grants[ref].lid;
    node.lmc = grants[ref].lmc;
  });
}

void compare_addresses(const Node& node, const Options& options, Forecast& forecast) {
  const PortInfo& held = node.end_port().info;
  const Lid lid = held.get(PortInfo::kLid);
  if (!is_unicast(lid)) return;
  if (lid != node.lid || held.get(PortInfo::kLmc) > node.lmc) {
    count_in(forecast.lids_changed, [&] {
      return lid != node.lid ? fmt::format("{}: {} becomes {}", node.label(), lid, node.lid)
                             : fmt::format("{}: its LMC falls to {}", node.label(), node.lmc);
    });
  }
  if (const auto prefix = held.get(PortInfo::kGidPrefix); prefix != options.ports.subnet_prefix) {
    count_in(forecast.gids_changed, [&] {
      return fmt::format("{}: {:#x} becomes {:#x}", node.label(), prefix,
                         options.ports.subnet_prefix);
    });
  }
}

/// A key's rights, by partition: 1 for a limited member, 2 for a full one.
struct HeldKey {
  unsigned rights = 0;
  std::size_t index = 0;
};

std::map<PartitionId, HeldKey> by_partition(const std::vector<PKey>& table) {
  std::map<PartitionId, HeldKey> held;
  for (std::size_t index = 0; index < table.size(); ++index) {
    const PartitionId id = partition_of(table[index]);
    const unsigned rights = table[index] == full_key(id) ? 2 : 1;
    if (id.value() != 0 && rights > held[id].rights) held[id] = {rights, index};
  }
  return held;
}

void compare_pkeys(const Node& node, bool is_manager, const Options& options, Forecast& forecast) {
  const std::vector<PKey> wanted = wanted_pkeys(options, node, is_manager).table;
  if (wanted == node.end_port().pkeys) return;
  auto before = by_partition(node.end_port().pkeys);
  const auto after = by_partition(wanted);
  const auto note = [&](Forecast::Tally& tally, PKey key, std::string_view remark) {
    count_in(tally, [&] { return fmt::format("{}: {}{}", node.label(), key, remark); });
  };
  for (const auto& [id, key] : after) {
    const auto old = before.extract(id);
    const unsigned had = old ? old.mapped().rights : 0;
    if (key.rights > had) note(forecast.pkeys_gained, wanted[key.index], "");
    if (key.rights < had) note(forecast.pkeys_lost, full_key(id), ", as a full member");
    if (old && old.mapped().index != key.index) note(forecast.pkeys_moved, wanted[key.index], "");
  }
  for (const auto& [id, key] : before) {
    note(forecast.pkeys_lost, node.end_port().pkeys[key.index], "");
  }
}

void compare_links(const Topology& topology, const Options& options, unsigned engine_lanes,
                   Forecast& forecast) {
  for_each_link_change(
      topology, options, engine_lanes, [&](NodeRef ref, PortNum port, const LinkChange& change) {
        const bool waits = change.kind == LinkChange::Kind::kWaits;
        count_in(waits ? forecast.links_waiting : forecast.links_bounced, [&] {
          return fmt::format("port {} of {}: {}{}", port, topology.find(ref)->label(),
                             waits ? "new " : "", change.reason);
        });
      });
}

/// The same paths under the LIDs of `later`, which has the same nodes in the same places.
Routes renumbered(const Routes& routes, const TopologyPtr& later) {
  std::vector<std::pair<Lid, Lid>> moves;
  later->for_each_node([&](NodeRef ref, const Node& node) {
    const Node* was = routes.topology->find(ref);
    if (was == nullptr || was->lid == node.lid) return;
    for (unsigned offset = 0; offset < std::min(was->lid_count(), node.lid_count()); ++offset) {
      moves.emplace_back(was->lid.value() + offset, node.lid.value() + offset);
    }
  });
  if (moves.empty()) return routes;
  Routes moved{.topology = later, .top_lid = std::max(routes.top_lid, later->top_lid())};
  for (const Lft& table : routes.lfts) {
    Lft::Row row(blocks_up_to(moved.top_lid));
    for (std::size_t block = 0; block < row.size(); ++block) row[block] = table.block(block);
    for (const auto& [from, to] : moves) {
      row[to.value() / kLidsPerBlock][to.value() % kLidsPerBlock] = table.port(from).value();
    }
    moved.lfts.emplace_back(std::move(row));
  }
  return moved;
}

/// `topology` has the LIDs and keys that the ports would start from. `in_force` may be null.
Result<Forecast> forecast_from(Result<Pass> pass, const Topology& topology, const Routes* in_force,
                               const Options& options, const PassContext& context) {
  if (!pass) return fail("routing would fail: {}", pass.error().message);
  Forecast forecast{.pass = *std::move(pass)};
  const unsigned lanes = lanes_for_engine(forecast.pass.routes, options, context);
  compare_links(topology, options, lanes, forecast);
  if (lanes > forecast.pass.routes.lane_range().end()) {
    // The engine gets its turn once the links have been bounced.
    Result<Pass> later = run_pass({.topology = with_fresh_lanes(topology, options.ports),
                                   .options = std::make_shared<const Options>(options),
                                   .previous = std::make_shared<const Routes>(forecast.pass.routes),
                                   .options_changed = true},
                                  context);
    if (later) forecast.pass = *std::move(later);
  }
  const Routes& routes = forecast.pass.routes;
  const std::array<std::function<void()>, 4> parts{
      [&] { forecast.after = measure_quality(routes); },
      [&] {
        if (in_force != nullptr) forecast.before = measure_quality(*in_force);
      },
      [&] {
        if (in_force != nullptr)
          forecast.paths_moved =
              compare_paths(renumbered(*in_force, routes.topology), routes).intact_moved;
      },
      [&] {
        topology.for_each_node([&](NodeRef ref, const Node& node) {
          compare_addresses(node, options, forecast);
          compare_pkeys(node, ref == topology.manager, options, forecast);
        });
      }};
  context.parallel->for_each(parts.size(), [&](std::size_t part) { parts[part](); });
  return forecast;
}

}  // namespace

Result<Forecast> forecast_takeover(const Survey& survey, const LidBook& book,
                                   const Options& options, const PassContext& context) {
  const Topology& found = *survey.topology;
  PlanRequest request{.topology = as_addressed(found, book, options),
                      .options = std::make_shared<const Options>(options)};
  bool carries_traffic = false;
  for (SwitchIndex index = 0; index < found.switches.size(); ++index) {
    const bool idle = !found.switches[index] || is_idle_switch(*found.switches[index]);
    request.installed.push_back({.table = survey.lfts[index], .idle = idle});
    carries_traffic |= !idle;
  }
  const Routes in_force{
      .topology = survey.topology, .lfts = survey.lfts, .top_lid = found.top_lid()};
  const bool is_readable = carries_traffic && survey.adaptive_switches.empty();
  Result<Forecast> forecast = forecast_from(run_pass(request, context), *request.topology,
                                            is_readable ? &in_force : nullptr, options, context);
  if (!forecast) return forecast;
  const auto note = [&found](Forecast::Tally& tally, NodeRef ref) {
    count_in(tally, [&] { return found.find(ref)->label(); });
  };
  for (const NodeRef ref : survey.adaptive_switches) note(forecast->adaptive_switches, ref);
  for (const NodeRef ref : survey.virtualized_ports) note(forecast->virtualized_ports, ref);
  found.for_each_node([&](NodeRef ref, const Node& node) {
    if (node.is_aggregation_node()) note(forecast->aggregation_nodes, ref);
  });
  return forecast;
}

Result<Forecast> forecast_reload(const SubnetView& view, const Options& options,
                                 const PassContext& context) {
  if (!view.routes) return fail("the fabric has not been routed yet");
  const PlanRequest request{.topology = view.topology,
                            .options = std::make_shared<const Options>(options),
                            .previous = view.routes,
                            .options_changed = needs_fresh_routes(*view.options, options)};
  Result<Pass> pass = request.options_changed
                          ? run_pass(request, context)
                          : Pass{.routes = *view.routes, .kind = PassKind::kAdopted};
  return forecast_from(std::move(pass), *view.topology, view.routes.get(), options, context);
}

}  // namespace weft
