#include <algorithm>

#include "control/commands/lookup.hpp"
#include "control/commands/questions.hpp"
#include "control/health/link_rates.hpp"
#include "sa/exchange/visibility.hpp"
#include "weft/base/text.hpp"
#include "weft/control/inspection.hpp"
#include "weft/routing/hop_matrix.hpp"

namespace weft {
namespace {

constexpr std::size_t kMostPathsAtOnce = 1024;

Answer port_or_null(PortNum port) { return port == kNoPort ? Answer{} : Answer(port.value()); }

std::string why_away(const FabricKnowledge& knowledge, Guid guid) {
  const FabricRecord& record = knowledge.record();
  const Options& options = *knowledge.view()->options;
  const KnownNode& node = record.nodes.at(guid);
  std::string text = fmt::format("{} is down since {}", record.label(options, guid),
                                 local_time(node.away_since.value_or(WallTime{})));
  if (node.is_switch || node.ports.empty() || record.find(node.ports.back().peer) == nullptr)
    return text;
  const CableEnd place = node.ports.back().peer;
  return fmt::format(
      "{}; it was at {}{}", text, record.label(options, place),
      record.nodes.at(place.port_guid).away_since ? ", and that switch is missing" : "");
}

Result<std::vector<PathStep>> steps_between(const FabricKnowledge& knowledge, NamedNode from,
                                            NamedNode& to) {
  const SubnetView& view = *knowledge.view();
  const NodeRef source = knowledge.record().nodes.at(from.port_guid).place;
  const NodeRef destination = knowledge.record().nodes.at(to.port_guid).place;
  if (!source || !destination) return Error{why_away(knowledge, (source ? to : from).port_guid)};
  const Node& one = *view.topology->find(source);
  const Node& other = *view.topology->find(destination);
  if (source.is_host() && destination.is_host() && !sa::can_see(one.end_port(), other.end_port())) {
    return fail(
        "{} and {} share no P_Key of which one is a full member; weft partitions lists the members",
        one.label(), other.label());
  }
  if (to.lid == kNoLid) to.lid = other.lid;
  auto steps = follow_tables(*view.topology, *view.routes, source, {destination, to.lid});
  for (std::size_t at = 0; steps && at + 1 < steps->size(); ++at) {
    const Node& node = *view.topology->find((*steps)[at].node);
    if (node.port((*steps)[at].out).info.state() != PortState::kActive)
      return fail("port {} of {} is not Active", (*steps)[at].out, node.label());
  }
  return steps;
}

Answer path_fields(const FabricKnowledge& knowledge, NamedNode from, NamedNode to) {
  Answer path{{"from", node_fields(knowledge, from.port_guid)},
              {"to", node_fields(knowledge, to.port_guid)}};
  const auto steps = steps_between(knowledge, from, to);
  path["reachable"] = static_cast<bool>(steps);
  if (!steps) {
    path["reason"] = steps.error().message;
    return path;
  }
  const SubnetView& view = *knowledge.view();
  std::vector<SwitchIndex> switches;
  Answer nodes = Answer::array();
  for (const PathStep& step : *steps) {
    const Node& node = *view.topology->find(step.node);
    Answer fields = node_fields(knowledge, node.port_guid());
    fields["lid"] = node.lid.value();
    fields["in_port"] = port_or_null(step.in);
    fields["out_port"] = port_or_null(step.out);
    if (step.out != kNoPort) fields["out_mbps"] = mbps_at(node, step.out);
    nodes.push_back(std::move(fields));
    if (step.node.is_switch()) switches.push_back(step.node.index);
  }
  const Routes& routes = *view.routes;
  const std::size_t links = steps->size() - 1;
  std::size_t fewest = links;
  if (routes.hops && !switches.empty() && std::ranges::max(switches) < routes.hops->switch_count) {
    fewest = std::min(links, routes.hops->from(switches.front())[switches.back()] + steps->size() -
                                 switches.size());
  }
  path["destination_lid"] = to.lid.value();
  path["links"] = links;
  path["fewest_links"] = routes.hops ? Answer(fewest) : Answer{};
  // Another manager's SLs are in no table.
  const int level =
      routes.lanes && !switches.empty() ? routes.lanes->service_level(switches.front(), to.lid) : 0;
  path["engine_sl"] = view.options->election.observe ? Answer{} : Answer(level);
  path["nodes"] = std::move(nodes);
  return path;
}

}  // namespace

Result<std::string> path_answer(FabricKnowledge& knowledge, const ControlRequest& request) {
  if (!knowledge.view()->routes)
    return fail("this manager does not know the routes; ask the master");
  const auto sources = find_nodes(knowledge, request.arguments[0]);
  if (!sources) return sources.error();
  const auto destinations = find_nodes(knowledge, request.arguments[1]);
  if (!destinations) return destinations.error();
  if (sources->size() * destinations->size() > kMostPathsAtOnce) {
    return fail("those names fit {} and {} ports, which makes over {} paths; give a GUID or a LID",
                sources->size(), destinations->size(), kMostPathsAtOnce);
  }
  Answer paths = Answer::array();
  bool all_reachable = true;
  for (const NamedNode& from : *sources) {
    for (const NamedNode& to : *destinations) {
      paths.push_back(path_fields(knowledge, from, to));
      all_reachable &= paths.back()["reachable"].get<bool>();
    }
  }
  if (paths.size() == 1) return as_line(paths.front());
  return as_line({{"reachable", all_reachable}, {"paths", std::move(paths)}});
}

}  // namespace weft
