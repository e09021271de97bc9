#include <fmt/format.h>

#include "weft/routing/quality.hpp"
#include "weft/routing/verifier.hpp"

namespace weft {
namespace {

std::string lost_route_text(const Topology& topology, const std::vector<LostRoute>& examples) {
  if (examples.empty()) return {};
  const LostRoute& route = examples.front();
  std::string owner;
  topology.for_each_node([&](NodeRef, const Node& node) {
    if (node.lid <= route.to && route.to.value() < node.lid.value() + node.lid_count()) {
      owner = node.label();
    }
  });
  return fmt::format("; for example, LID {} of {} from {} {} {}", route.to, owner,
                     topology.switches[route.from]->label(),
                     route.loops ? "circles through" : "is dropped at",
                     topology.switches[route.ends_at]->label());
}

std::string credit_loop_text(const Topology& topology, const std::vector<Channel>& loop) {
  std::vector<std::string> links;
  links.reserve(loop.size());
  for (const Channel& channel : loop) links.push_back(describe(topology, channel));
  return fmt::format("credit loop of {} links: {}", links.size(), fmt::join(links, "; "));
}

}  // namespace

std::string describe(const Topology& topology, const Channel& channel) {
  return fmt::format("{}, VL {}", hop_label(topology, {channel.from, channel.port}), channel.lane);
}

std::vector<std::string> describe(const Topology& topology, const Verdict& verdict) {
  std::vector<std::string> faults;
  if (const std::size_t count = verdict.shared_lids.size(); count > 0) {
    const SharedLid& shared = verdict.shared_lids.front();
    faults.push_back(fmt::format(
        "{} and {} share LID {}, so no tables can reach both{}", topology.find(shared.one)->label(),
        topology.find(shared.other)->label(), shared.lid,
        count > 1 ? fmt::format("; {} more ports have another's LID", count - 1) : ""));
  }
  if (verdict.unreachable_host_pairs > 0) {
    faults.push_back(fmt::format("{} host pairs have no route{}", verdict.unreachable_host_pairs,
                                 lost_route_text(topology, verdict.lost_host_routes)));
  }
  if (verdict.forwarding_loops > 0) {
    faults.push_back(fmt::format("{} LIDs have a forwarding loop{}", verdict.forwarding_loops,
                                 lost_route_text(topology, verdict.looping_routes)));
  }
  if (!verdict.host_credit_loop.empty()) {
    faults.push_back("traffic between hosts can deadlock in a " +
                     credit_loop_text(topology, verdict.host_credit_loop));
  }
  if (verdict.unreachable_switch_pairs > 0) {
    faults.push_back(fmt::format("{} pairs with a switch at one end have no route{}",
                                 verdict.unreachable_switch_pairs,
                                 lost_route_text(topology, verdict.lost_switch_routes)));
  }
  if (!verdict.switch_credit_loop.empty()) {
    faults.push_back("traffic from or to switches closes a " +
                     credit_loop_text(topology, verdict.switch_credit_loop));
  }
  return faults;
}

}  // namespace weft
