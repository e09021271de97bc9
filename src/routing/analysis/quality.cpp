#include "weft/routing/quality.hpp"

#include <algorithm>
#include <random>
#include <span>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "routing/graph/delivery_tree.hpp"
#include "routing/graph/host_scale.hpp"

namespace weft {
namespace {

constexpr std::size_t kBusyLinksListed = 10;
constexpr int kTrafficRounds = 64;

struct SendingSwitch {
  SwitchIndex index;
  std::uint64_t hosts;
  std::uint64_t weight;
};

/// Pairs of hosts, plain and by their weights.
struct PairCount {
  std::uint64_t pairs = 0;
  std::uint64_t weight = 0;

  void operator+=(PairCount more) { *this = {pairs + more.pairs, weight + more.weight}; }
};

/// The LIDs of the hosts that run jobs.
std::vector<DeliveredLid> job_lids(const Topology& topology) {
  std::vector<DeliveredLid> lids = delivered_lids(topology);
  std::erase_if(lids, [&](const DeliveredLid& target) {
    return !target.node.is_host() || topology.find(target.node)->is_aggregation_node();
  });
  return lids;
}

std::vector<SendingSwitch> sending_switches(const Topology& topology) {
  std::vector<SendingSwitch> senders;
  const HostScale scale{topology};
  topology.for_each_node([&](NodeRef ref, const Node& node) {
    SendingSwitch sender{ref.index, 0, 0};
    for (const Port& port : node.ports) {
      if (!port.peer.is_host() || topology.find(port.peer)->is_aggregation_node()) continue;
      ++sender.hosts;
      sender.weight += scale.weight_of(*topology.find(port.peer));
    }
    if (ref.is_switch() && sender.hosts > 0) senders.push_back(sender);
  });
  return senders;
}

double gbps_at(float slowness) { return 100.0 / slowness; }

std::vector<BusyLink> used_links(const Cabling& cabling, const std::vector<PairCount>& loads,
                                 double usual_weight) {
  std::vector<BusyLink> links;
  for (SwitchIndex at = 0; at < cabling.size(); ++at) {
    cabling.for_each_exit(at, [&](Exit exit) {
      if (loads[exit].pairs == 0) return;
      links.push_back({{at, PortNum{exit - cabling.first_exit[at]}},
                       loads[exit].pairs,
                       gbps_at(cabling.slowness[exit]),
                       static_cast<double>(loads[exit].weight) / usual_weight});
    });
  }
  return links;
}

std::vector<BusyLink> busiest_links_of(const Cabling& cabling, std::vector<BusyLink> links) {
  const auto rank = [&](const BusyLink& link) {
    return std::tuple{-link.load / link.gbps, cabling.guids[link.hop.from], link.hop.port};
  };
  const auto end = links.begin() + std::ptrdiff_t(std::min(links.size(), kBusyLinksListed));
  std::ranges::partial_sort(links, end, {}, rank);
  return {links.begin(), end};
}

double all_to_all_bandwidth(const Topology& topology, std::span<const DeliveredLid> targets,
                            std::span<const BusyLink> links) {
  std::vector<float> hosts;
  for (const DeliveredLid& target : targets) {
    const Node& node = *topology.find(target.node);
    if (target.lid == node.lid) hosts.push_back(slowness_of(node, node.end_port()));
  }
  const auto usual = hosts.begin() + (std::ssize(hosts) - 1) / 2;
  std::ranges::nth_element(hosts, usual);
  const auto gbps_of_a_pair = [](const BusyLink& link) {
    return link.gbps / static_cast<double>(link.host_pairs);
  };
  const double pair_gbps = gbps_of_a_pair(std::ranges::min(links, {}, gbps_of_a_pair));
  return std::min(1.0, pair_gbps * static_cast<double>(targets.size() - 1) / gbps_at(*usual));
}

void measure_link_loads(const Routes& routes, const Cabling& cabling, RouteQuality& quality) {
  const Topology& topology = *routes.topology;
  const std::shared_ptr<const HopMatrix> distances = hops_of(routes);
  const std::vector<SendingSwitch> senders = sending_switches(topology);
  const std::vector<DeliveredLid> targets = job_lids(topology);
  DeliveryTree tree{cabling, routes.lfts};
  const HostScale scale{topology};
  std::vector<PairCount> loads(cabling.exit_count());
  PairCount all;
  std::vector<PairCount> passing(topology.switches.size());
  std::uint64_t crossed = 0;
  std::uint64_t fewest = 0;
  for (const DeliveredLid& target : targets) {
    tree.aim_at(target.lid, target.last_hop);
    const std::uint64_t weight = scale.weight_of(*topology.find(target.node));
    const auto distance = distances->from(target.last_hop.from);
    for (const SendingSwitch& sender : senders) {
      const int hops = tree.hops_from(sender.index);
      if (hops == DeliveryTree::kLost) {
        quality.unreachable_host_pairs += sender.hosts;
        continue;
      }
      all += passing[sender.index] = {sender.hosts, sender.weight * weight};
      crossed += sender.hosts * static_cast<unsigned>(hops);
      fewest += sender.hosts * distance[sender.index];
    }
    for (auto at = tree.delivering().rbegin(); at != tree.delivering().rend(); ++at) {
      loads[tree.exit(*at)] += passing[*at];
      passing[tree.next(*at)] += std::exchange(passing[*at], {});
    }
    passing[target.last_hop.from] = {};
  }
  if (fewest > 0) quality.stretch = static_cast<double>(crossed) / static_cast<double>(fewest);
  const std::vector<BusyLink> links = used_links(
      cabling, loads,
      static_cast<double>(all.weight) / static_cast<double>(std::max<std::uint64_t>(all.pairs, 1)));
  if (links.empty()) return;
  quality.busiest_links = busiest_links_of(cabling, links);
  quality.most_link_pairs = std::ranges::max(links, {}, &BusyLink::host_pairs).host_pairs;
  quality.all_to_all_bandwidth = all_to_all_bandwidth(topology, targets, links);
}

/// Sends one flow from each host and sees how they share the links.
class PermutationTraffic {
 public:
  PermutationTraffic(const Routes& routes, const Cabling& cabling)
      : routes_{routes}, cabling_{cabling} {
    const Topology& topology = *routes.topology;
    for (const DeliveredLid& target : job_lids(topology)) {
      if (target.lid == topology.find(target.node)->lid) {
        hosts_.push_back(target);
      }
    }
    std::sort(hosts_.begin(), hosts_.end(), [&](const auto& left, const auto& right) {
      const Node& first = *topology.find(left.node);
      const Node& second = *topology.find(right.node);
      return first.description != second.description ? first.description < second.description
                                                     : first.port_guid() < second.port_guid();
    });
  }

  std::size_t host_count() const { return hosts_.size(); }

  std::vector<std::uint32_t> shifted_by(std::size_t shift) const {
    std::vector<std::uint32_t> partners(hosts_.size());
    for (std::size_t host = 0; host < hosts_.size(); ++host) {
      partners[host] = static_cast<std::uint32_t>((host + shift) % hosts_.size());
    }
    return partners;
  }

  double mean_share(const std::vector<std::uint32_t>& partners) {
    // Going by destination reads each table from start to end, which the caches reward.
    std::vector<Packet> packets(hosts_.size());
    for (std::size_t host = 0; host < hosts_.size(); ++host)
      packets[partners[host]] = {partners[host], {hosts_[host].last_hop.from}};
    crossings_.clear();
    sharing_.assign(hosts_.size(), 0);
    for (std::size_t first = 0; first < packets.size(); first += kPacketsAbreast) {
      send(std::span{packets}.subspan(first, std::min(kPacketsAbreast, packets.size() - first)));
    }
    flows_.assign(cabling_.exit_count(), 0);
    for (const Crossing& crossing : crossings_) ++flows_[crossing.exit];
    for (const auto& [target, exit] : crossings_)
      sharing_[target] = std::max(sharing_[target], flows_[exit]);
    double shares = 0;
    for (const std::uint32_t sharing : sharing_) shares += sharing == 0 ? 0 : 1.0 / sharing;
    return shares / static_cast<double>(hosts_.size());
  }

 private:
  static constexpr std::size_t kPacketsAbreast = 256;

  struct Packet {
    std::uint32_t target = 0;
    PathHop hop;
  };
  struct Crossing {
    std::uint32_t target;
    std::uint32_t exit;
  };

  // They move a hop at a time, so that their cache misses overlap. A flow that does not arrive is
  // left out, and so gets nothing.
  void send(std::span<Packet> packets) {
    const auto start = std::ssize(crossings_);
    const std::vector<Lft>& lfts = routes_.lfts;
    for (std::size_t hops = 0; hops < lfts.size() && !packets.empty(); ++hops) {
      for (auto& [target, hop] : packets) {
        if (hop.from < lfts.size()) hop.port = lfts[hop.from].port(hosts_[target].lid);
      }
      std::size_t moving = 0;
      for (const auto [target, hop] : packets) {
        if (hop.from >= lfts.size()) continue;
        if (hop == hosts_[target].last_hop) {
          sharing_[target] = 1;
          continue;
        }
        crossings_.push_back({target, cabling_.exit(hop.from, hop.port.value())});
        packets[moving++] = {target, {cabling_.beyond(hop.from, hop.port.value())}};
      }
      packets = packets.first(moving);
    }
    const auto is_lost = [&](const Crossing& crossing) { return sharing_[crossing.target] == 0; };
    crossings_.erase(std::remove_if(crossings_.begin() + start, crossings_.end(), is_lost),
                     crossings_.end());
  }

  const Routes& routes_;
  const Cabling& cabling_;
  std::vector<DeliveredLid> hosts_;
  std::vector<std::uint32_t> flows_;
  std::vector<Crossing> crossings_;
  /// By destination: the most flows on a link of the path to it, or 0 if nothing arrives.
  std::vector<std::uint32_t> sharing_;
};

void measure_bandwidth(const Routes& routes, const Cabling& cabling, RouteQuality& quality) {
  PermutationTraffic traffic{routes, cabling};
  const std::size_t count = traffic.host_count();
  if (count < 2) return;
  std::mt19937 random{1};
  double shift_total = 0;
  double random_total = 0;
  for (int round = 0; round < kTrafficRounds; ++round) {
    std::vector<std::uint32_t> partners = traffic.shifted_by(1 + random() % (count - 1));
    shift_total += traffic.mean_share(partners);
    std::shuffle(partners.begin(), partners.end(), random);
    random_total += traffic.mean_share(partners);
  }
  quality.shift_bandwidth = shift_total / kTrafficRounds;
  quality.random_bandwidth = random_total / kTrafficRounds;
}

std::vector<Lft> tables_in_slots_of(const Topology& topology, const Routes& routes) {
  std::unordered_map<Guid, const Lft*> by_guid;
  for (SwitchIndex index = 0; index < routes.lfts.size(); ++index) {
    const Node* node = routes.topology->find(NodeRef::to_switch(index));
    if (node != nullptr) by_guid[node->node_guid()] = &routes.lfts[index];
  }
  std::vector<Lft> tables;
  for (const auto& node : topology.switches) {
    const auto found = node ? by_guid.find(node->node_guid()) : by_guid.end();
    tables.push_back(found != by_guid.end() ? *found->second : Lft{});
  }
  return tables;
}

}  // namespace

std::string hop_label(const Topology& topology, PathHop hop) {
  const Node& node = *topology.switches[hop.from];
  const Port& port = node.port(hop.port);
  const Node* peer = topology.find(port.peer);
  if (peer == nullptr) return fmt::format("{} port {}", node.label(), hop.port);
  return fmt::format("{} port {} -> {} port {}", node.label(), hop.port, peer->label(),
                     port.peer_port);
}

TracedPath trace_path(const Routes& routes, NodeRef from, NodeRef to, unsigned lid_offset) {
  const Topology& topology = *routes.topology;
  const auto first = delivery_hop(topology, from);
  const auto last = delivery_hop(topology, to);
  TracedPath path;
  if (!first || !last || lid_offset >= topology.find(to)->lid_count()) return path;
  const Lid lid{topology.find(to)->lid.value() + lid_offset};
  for (SwitchIndex at = first->from; at < routes.lfts.size();) {
    const PathHop hop{at, routes.lfts[at].port(lid)};
    if (hop == *last) path.end = TracedPath::End::kArrived;
    if (std::count(path.hops.begin(), path.hops.end(), hop) > 0) path.end = TracedPath::End::kLoop;
    const Node& node = *topology.switches[at];
    const NodeRef next =
        hop.port.value() < node.ports.size() ? node.port(hop.port).peer : NodeRef{};
    if (path.end != TracedPath::End::kLost || !next.is_switch()) break;
    path.hops.push_back(hop);
    at = next.index;
  }
  return path;
}

RouteQuality measure_quality(const Routes& routes) {
  const Cabling cabling{*routes.topology};
  RouteQuality quality;
  measure_link_loads(routes, cabling, quality);
  measure_bandwidth(routes, cabling, quality);
  return quality;
}

double estimate_shift_bandwidth(const Routes& routes) {
  constexpr std::size_t kShifts = 12;
  const Cabling cabling{*routes.topology};
  PermutationTraffic traffic{routes, cabling};
  if (traffic.host_count() < 2) return 1;
  std::mt19937 random{1};
  double total = 0;
  for (std::size_t round = 0; round < kShifts; ++round) {
    total += traffic.mean_share(traffic.shifted_by(1 + random() % (traffic.host_count() - 1)));
  }
  return total / kShifts;
}

PathChanges compare_paths(const Routes& earlier, const Routes& later) {
  const Topology& topology = *later.topology;
  const Cabling cabling{topology};
  const std::vector<Lft> old_tables = tables_in_slots_of(topology, earlier);
  const std::vector<SendingSwitch> senders = sending_switches(topology);
  DeliveryTree was{cabling, old_tables};
  DeliveryTree now{cabling, later.lfts};
  std::vector<std::uint8_t> unchanged(topology.switches.size());
  PathChanges changes;
  for (const DeliveredLid& target : job_lids(topology)) {
    was.aim_at(target.lid, target.last_hop);
    now.aim_at(target.lid, target.last_hop);
    for (const SendingSwitch& sender : senders) was.hops_from(sender.index);
    unchanged[target.last_hop.from] = 1;
    for (const SwitchIndex at : was.delivering()) {
      unchanged[at] = was.port(at) == now.port(at) && unchanged[was.next(at)];
    }
    for (const SendingSwitch& sender : senders) {
      if (was.hops_from(sender.index) == DeliveryTree::kLost) {
        changes.broken += sender.hosts;
      } else if (unchanged[sender.index] == 0) {
        changes.intact_moved += sender.hosts;
      }
    }
  }
  return changes;
}

}  // namespace weft
