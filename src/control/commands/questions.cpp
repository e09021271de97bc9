#include "control/commands/questions.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "control/commands/lookup.hpp"
#include "control/health/crossing.hpp"
#include "weft/control/names.hpp"
#include "weft/control/topology/formats.hpp"

namespace weft {
namespace {

struct HostsAnswer {
  std::vector<Guid> hosts;
  std::optional<WallTime> failed;
};

Result<HostsAnswer> hosts_hit_at(const FabricKnowledge& knowledge, CableEnd end) {
  const FabricRecord& record = knowledge.record();
  const CableEnd far = record.find(end)->peer;
  if (end.port != kManagementPort && far == CableEnd{}) return HostsAnswer{};
  const Cable cable = Cable::between(end, far);
  const CableHistory* history = record.history_of(cable);
  HostsAnswer answer{{}, history ? history->down_since : record.nodes.at(end.port_guid).away_since};
  if (far != CableEnd{} && !record.nodes.at(far.port_guid).is_switch) {
    answer.hosts = {far.port_guid};
    return answer;
  }
  // A link that went down with its switch is not told apart.
  for (const CableEnd key : {CableEnd{end.port_guid}, CableEnd{far.port_guid}, cable.one}) {
    const auto hit = record.hosts_hit.find(key);
    if (hit == record.hosts_hit.end() ||
        (key.port == kManagementPort && !record.nodes.at(key.port_guid).away_since))
      continue;
    answer.hosts = hit->second;
    return answer;
  }
  return fail("it is down, and this daemon did not know the routes when it failed{}",
              answer.failed ? "; it was found down at " + local_time(*answer.failed) : "");
}

Result<HostsAnswer> hosts_using(const FabricKnowledge& knowledge, CableEnd end, bool both_ends) {
  const SubnetView& view = *knowledge.view();
  const NodeRef place = knowledge.record().nodes.at(end.port_guid).place;
  const auto port = end.port != kManagementPort ? std::optional{end.port} : std::nullopt;
  if (!place || (port && !knowledge.record().find(end)->is_up)) {
    if (both_ends)
      return fail("it is down, and only the nearer ends of its paths were kept; leave out --all");
    return hosts_hit_at(knowledge, end);
  }
  if (!view.routes) return fail("this manager does not know the routes; ask the master");
  HostsAnswer answer;
  for (const HostIndex host : hosts_crossing(*view.topology, *view.routes, place.index, port,
                                             both_ends ? PathEnds::kBoth : PathEnds::kNearer))
    answer.hosts.push_back(view.topology->hosts[host]->port_guid());
  return answer;
}

}  // namespace

Result<std::string> who_answer(FabricKnowledge& knowledge, const ControlRequest& request) {
  const auto where = find_switch(knowledge, request.arguments.front());
  if (!where) return where.error();
  const Guid guid = where->nodes.front().port_guid;
  const auto found = hosts_using(knowledge, {guid, where->port.value_or(kManagementPort)},
                                 request.flags.contains("all"));
  if (!found) return found.error();
  std::vector<std::string_view> names;
  Answer unnamed = Answer::array();
  for (const Guid host : found->hosts) {
    const auto name = host_name(knowledge.record().name_of(*knowledge.view()->options, host));
    name ? names.push_back(*name) : unnamed.push_back(node_fields(knowledge, host));
  }
  return as_line(
      {{"switch", node_fields(knowledge, guid)},
       {"port", where->port ? Answer(where->port->value()) : Answer{}},
       {"failed_unix_us", found->failed ? Answer(unix_microseconds(*found->failed)) : Answer{}},
       {"adapters", found->hosts.size()},
       {"hostlist", hostlist(std::move(names))},
       {"unnamed", std::move(unnamed)}});
}

Result<std::string> topo_answer(FabricKnowledge& knowledge, const ControlRequest& request) {
  const SubnetView& view = *knowledge.view();
  auto text = export_topology(with_mapped_names(*view.topology, *view.options), *knowledge.findings,
                              request.arguments.front());
  if (!text) return text;
  return document_answer(std::move(*text), false);
}

Result<std::string> accept_answer(FabricKnowledge& knowledge, const ControlRequest& request) {
  std::optional<Selection> only;
  if (!request.arguments.empty()) {
    auto found = find_selection(knowledge, request.arguments.front());
    if (!found) return found.error();
    only = std::move(*found);
  }
  const auto is_meant = [&only](const Finding& finding) {
    // A missing switch is not accepted by naming its neighbour.
    if (!only || !finding.switches.empty()) {
      return !only || std::ranges::any_of(finding.switches,
                                          [&](Guid guid) { return only->includes({guid}); });
    }
    return std::ranges::any_of(finding.cables, [&](const Cable& cable) {
      return only->includes(cable.one) || only->includes(cable.other);
    });
  };
  Answer accepted = Answer::array(), refused = Answer::array();
  std::vector<Finding> rest;
  for (const Finding& finding : *knowledge.findings) {
    const bool is_accepted = is_meant(finding) && knowledge.keeper.accept(finding);
    if (is_accepted) {
      accepted.push_back(finding.text);
      spdlog::info("Accepted as normal: {}", finding.text);
      knowledge.note({knowledge.evidence.now, "accept", "Accepted as normal: " + finding.text});
    } else {
      rest.push_back(finding);
    }
  }
  knowledge.record_has_changed |= !accepted.empty();
  knowledge.findings = std::make_shared<const std::vector<Finding>>(std::move(rest));
  knowledge.reassess();
  for (const Finding& finding : *knowledge.findings) {
    if (is_meant(finding)) refused.push_back(finding.text);
  }
  return as_line({{"accepted", accepted}, {"still_open", refused}});
}

}  // namespace weft
