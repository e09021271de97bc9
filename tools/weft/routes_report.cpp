#include "routes_report.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "weft/base/text.hpp"

namespace weft::cli {
namespace {

std::string verdict_word(const RoutesReport& report) {
  const Verdict& verdict = report.verdict;
  if (!verdict.shared_lids.empty()) return "shared LID";
  if (verdict.forwarding_loops > 0) return "forwarding loop";
  if (verdict.unreachable_host_pairs > 0) return "unreachable hosts";
  if (!verdict.host_credit_loop.empty()) return "credit loop";
  if (report.hosts_without_lid > 0) return "hosts without LID";
  return verdict.flawless() ? "ok" : "ok for hosts";
}

Json link_as_json(const Topology& topology, PathHop hop) {
  const Node& from = *topology.switches[hop.from];
  const Port& port = from.port(hop.port);
  const Node& to = *topology.find(port.peer);
  return {{"from", printable(from.description)},
          {"from_guid", fmt::format("{}", from.port_guid())},
          {"from_port", hop.port.value()},
          {"to", printable(to.description)},
          {"to_guid", fmt::format("{}", to.port_guid())},
          {"to_port", port.peer_port.value()}};
}

Json loop_as_json(const Topology& topology, const std::vector<Channel>& loop) {
  Json links = Json::array();
  for (const Channel& channel : loop) {
    links.push_back(link_as_json(topology, {channel.from, channel.port}));
    links.back()["lane"] = channel.lane;
  }
  return links;
}

void print_loop(const Topology& topology, std::string_view traffic,
                const std::vector<Channel>& loop) {
  if (loop.empty()) return;
  fmt::print("Credit loop in traffic {}; each link waits for the next:\n", traffic);
  for (const Channel& channel : loop) fmt::print("  {}\n", describe(topology, channel));
}

struct FabricSize {
  explicit FabricSize(const Topology& topology) {
    topology.for_each_node([&](NodeRef ref, const Node& node) {
      ++(ref.is_switch() ? switches : hosts);
      for (const Port& port : node.ports) switch_links += ref.is_switch() && port.peer.is_switch();
    });
    switch_links /= 2;
  }

  std::size_t switches = 0;
  std::size_t hosts = 0;
  std::size_t switch_links = 0;
};

}  // namespace

RoutesReport::RoutesReport(const Routes& routes, Parallel& parallel)
    : topology{routes.topology},
      lanes{routes.lane_range().count},
      verdict{verify(routes, parallel)},
      quality{measure_quality(routes)} {
  for (const auto& host : topology->hosts) hosts_without_lid += host && host->lid == kNoLid ? 1 : 0;
}

Figures figures_of(const RoutesReport& report) {
  return {{"verdict", verdict_word(report)},
          {"lanes", fmt::to_string(report.lanes)},
          {"stretch", fmt::format("{:.3f}", report.quality.stretch)},
          {"busiest link, host pairs", fmt::to_string(report.quality.busiest_link_pairs())},
          {"all-to-all bandwidth", fmt::format("{:.3f}", report.quality.all_to_all_bandwidth)},
          {"random bandwidth", fmt::format("{:.3f}", report.quality.random_bandwidth)},
          {"shift bandwidth", fmt::format("{:.3f}", report.quality.shift_bandwidth)}};
}

Json as_json(const RoutesReport& report) {
  const Topology& topology = *report.topology;
  Json busiest = Json::array();
  for (const BusyLink& link : report.quality.busiest_links) {
    busiest.push_back(link_as_json(topology, link.hop));
    busiest.back()["host_pairs"] = link.host_pairs;
    busiest.back()["load"] = link.load;
    busiest.back()["gbps"] = link.gbps;
  }
  return {{"verdict", verdict_word(report)},
          {"safe", report.is_sound()},
          {"lanes", report.lanes},
          {"stretch", report.quality.stretch},
          {"busiest_link_routes", report.quality.busiest_link_pairs()},
          {"alltoall_share", report.quality.all_to_all_bandwidth},
          {"random_bandwidth", report.quality.random_bandwidth},
          {"shift_bandwidth", report.quality.shift_bandwidth},
          {"unreachable_host_pairs", report.verdict.unreachable_host_pairs},
          {"unreachable_switch_pairs", report.verdict.unreachable_switch_pairs},
          {"hosts_without_lid", report.hosts_without_lid},
          {"shared_lids", report.verdict.shared_lids.size()},
          {"forwarding_loops", report.verdict.forwarding_loops},
          {"credit_loop", loop_as_json(topology, report.verdict.host_credit_loop)},
          {"switch_credit_loop", loop_as_json(topology, report.verdict.switch_credit_loop)},
          {"faults", describe(topology, report.verdict)},
          {"busiest_links", std::move(busiest)}};
}

void print_side_by_side(const std::vector<Figures>& columns) {
  const Figures& fullest = *std::max_element(columns.begin(), columns.end(),
                                             [](auto& a, auto& b) { return a.size() < b.size(); });
  std::vector<std::size_t> widths;
  for (const Figures& column : columns) {
    widths.push_back(0);
    for (const Figure& figure : column)
      widths.back() = std::max(widths.back(), figure.second.size());
  }
  for (const Figure& row : fullest) {
    std::string line = fmt::format("{:<24}", row.first);
    for (std::size_t index = 0; index < columns.size(); ++index) {
      const auto cell =
          std::find_if(columns[index].begin(), columns[index].end(),
                       [&](const Figure& figure) { return figure.first == row.first; });
      line +=
          fmt::format("  {:>{}}", cell != columns[index].end() ? cell->second : "-", widths[index]);
    }
    fmt::print("{}\n", line);
  }
}

void print_details(const RoutesReport& report, std::size_t busiest_shown) {
  const Topology& topology = *report.topology;
  if (report.hosts_without_lid > 0) fmt::print("{} hosts have no LID\n", report.hosts_without_lid);
  Verdict without_loops = report.verdict;
  without_loops.host_credit_loop.clear();
  without_loops.switch_credit_loop.clear();
  for (const std::string& fault : describe(topology, without_loops)) fmt::print("{}\n", fault);
  print_loop(topology, "between hosts", report.verdict.host_credit_loop);
  print_loop(topology, "from or to switches", report.verdict.switch_credit_loop);
  const std::vector<BusyLink>& busiest = report.quality.busiest_links;
  if (!busiest.empty()) fmt::print("Busiest links for their rate, in host pairs:\n");
  for (std::size_t index = 0; index < std::min(busiest.size(), busiest_shown); ++index) {
    fmt::print("  {} at {:.0f} Gb/s  {}\n", busiest[index].host_pairs, busiest[index].gbps,
               hop_label(topology, busiest[index].hop));
  }
}

void print_size(const Topology& topology) {
  const FabricSize size{topology};
  fmt::print("{} switches, {} hosts, {} links between switches\n", size.switches, size.hosts,
             size.switch_links);
}

Json size_as_json(const Topology& topology) {
  const FabricSize size{topology};
  return {{"switches", size.switches}, {"hosts", size.hosts}, {"switch_links", size.switch_links}};
}

void print_warnings(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) fmt::print(stderr, "warning: {}\n", warning);
}

}  // namespace weft::cli
