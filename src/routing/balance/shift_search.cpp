#include "routing/balance/shift_search.hpp"

#include <algorithm>
#include <optional>

namespace weft {
namespace {

/// Counted in flows looked at on a link, and not in time, so that tables are repeatable.
constexpr double kShiftSearchWork = 1.2e7;
constexpr double kMostShiftSweeps = 4;
/// Flows are held up elsewhere if they cross a link with this many times the pairs.
constexpr std::int32_t kCrowdThatHoldsUp = 2;

class ShiftSearch {
 public:
  ShiftSearch(const SwitchGraph& graph, const TurnOrder* order, std::vector<Lft>& lfts)
      : graph_{graph},
        order_{order},
        lfts_{lfts},
        ranks_on_(graph.size()),
        hops_(graph.size()),
        flows_(graph.links.size() * graph.hosts.size()),
        pairs_(graph.links.size()) {
    for (const Endpoint& host : graph.hosts) hosts_.push_back(&host);
    std::ranges::sort(hosts_, {}, [](const Endpoint* host) {
      return std::pair{std::string_view{host->node->description}, host->node->port_guid()};
    });
    for (std::uint32_t rank = 0; rank < hosts_.size(); ++rank)
      ranks_on_[hosts_[rank]->at].push_back(rank);
    for (target_ = 0; target_ < hosts_.size(); ++target_) {
      read_routes();
      count(1);
    }
    for (LinkId link = 0; link < pairs_.size(); ++link) {
      peak_ = std::max(peak_, strain(link, pairs_[link]));
      most_pairs_ = std::max(most_pairs_, pairs_[link]);
    }
  }

  /// False if nothing moved.
  bool sweep() {
    bool moved = false;
    for (target_ = 0; target_ < hosts_.size(); ++target_) {
      read_routes();
      // No two flows of a shift go to one host, so each is judged against the other hosts' alone.
      count(-1);
      for (Vertex v = 0; v < graph_.size(); ++v) moved |= improve(v);
      count(1);
    }
    return moved;
  }

 private:
  /// A switch's part in the routes to the host at hand.
  struct Hop {
    LinkId exit = kNoLink;
    /// The links from here on; `kFarAway` unless they arrive and obey the order.
    std::uint32_t depth = kFarAway;
    bool is_measured = false;
    /// Of the flows that pass through it.
    std::vector<std::uint32_t> shifts;
    /// The pairs on the most crowded link that any of them crosses.
    std::int32_t crowd = 0;
  };

  const Endpoint& target() const { return *hosts_[target_]; }
  Vertex next(Vertex v) const { return graph_.links[hops_[v].exit].to; }
  float strain(LinkId link, std::int32_t pairs) const {
    return static_cast<float>(pairs) * graph_.slowness[link];
  }

  bool goes_down(LinkId link) const {
    const GraphLink& cable = graph_.links[link];
    return order_ != nullptr &&
           (*order_)[graph_.slot(cable.to)] > (*order_)[graph_.slot(cable.from)];
  }

  std::uint32_t depth_by(LinkId link) {
    const Vertex to = graph_.links[link].to;
    if (to == target().at) return 1;
    const std::uint32_t beyond = depth_of(to);
    const bool is_open = beyond != kFarAway && (!goes_down(link) || goes_down(hops_[to].exit));
    return is_open ? beyond + 1 : kFarAway;
  }

  std::uint32_t depth_of(Vertex v) {
    Hop& hop = hops_[v];
    if (!std::exchange(hop.is_measured, true) && hop.exit != kNoLink)
      hop.depth = depth_by(hop.exit);
    return hop.depth;
  }

  void read_routes() {
    for (Vertex v = 0; v < graph_.size(); ++v) {
      const std::span<const GraphLink> links = graph_.links_from(v);
      const auto exit =
          std::ranges::find(links, lfts_[graph_.slot(v)].port(target().lid), &GraphLink::port);
      hops_[v].exit = exit != links.end() ? graph_.id_of(*exit) : kNoLink;
    }
    trace_flows();
  }

  void trace_flows() {
    for (Hop& hop : hops_) {
      hop.shifts.clear();
      hop = {.exit = hop.exit, .shifts = std::move(hop.shifts)};
    }
    const auto host_count = static_cast<std::uint32_t>(hosts_.size());
    for (Vertex from = 0; from < graph_.size(); ++from) {
      if (ranks_on_[from].empty() || depth_of(from) == kFarAway) continue;
      std::int32_t crowd = 0;
      for (Vertex v = from; v != target().at; v = next(v))
        crowd = std::max(crowd, pairs_[hops_[v].exit]);
      for (Vertex v = from; v != target().at; v = next(v)) {
        hops_[v].crowd = std::max(hops_[v].crowd, crowd);
        for (const std::uint32_t rank : ranks_on_[from]) {
          hops_[v].shifts.push_back(target_ - rank + (rank > target_ ? host_count : 0));
        }
      }
    }
  }

  void count(int sign) {
    for (const Hop& hop : hops_) {
      if (hop.shifts.empty()) continue;
      pairs_[hop.exit] += sign * static_cast<std::int32_t>(hop.shifts.size());
      std::uint16_t* const flows = &flows_[hop.exit * hosts_.size()];
      for (const std::uint32_t shift : hop.shifts)
        flows[shift] = static_cast<std::uint16_t>(flows[shift] + sign);
    }
  }

  /// The collisions of the flows through a switch if they leave it by `link`: in their shifts, and
  /// as many as they can expect under random traffic.
  float cost_by(const Hop& from, LinkId link) {
    std::uint32_t in_shifts = 0;
    float pairs = 0;
    for (; link != kNoLink; link = hops_[graph_.links[link].to].exit) {
      const std::uint16_t* const flows = &flows_[link * hosts_.size()];
      for (const std::uint32_t shift : from.shifts) in_shifts += flows[shift];
      pairs += static_cast<float>(pairs_[link]);
    }
    const float at_random =
        pairs * static_cast<float>(from.shifts.size()) / static_cast<float>(hosts_.size());
    return static_cast<float>(in_shifts) + at_random;
  }

  bool has_room(Vertex v, LinkId link) const {
    const Hop& from = hops_[v];
    // The links that both paths share have this traffic already.
    for (Vertex was = v, is = v; was != is || is == v; was = next(was)) {
      const bool is_own = hops_[is].exit == link;
      const auto pairs =
          static_cast<std::int32_t>(from.shifts.size() + (is_own ? hops_[is].shifts.size() : 0));
      if (pairs_[link] + pairs > most_pairs_ || strain(link, pairs_[link] + pairs) > peak_)
        return false;
      is = graph_.links[link].to;
      link = hops_[is].exit;
    }
    return true;
  }

  bool improve(Vertex v) {
    Hop& hop = hops_[v];
    // Flows that are held up elsewhere gain nothing here, and do least harm where they are bundled.
    if (hop.shifts.empty() || hop.crowd > kCrowdThatHoldsUp * pairs_[hop.exit]) return false;
    LinkId best = hop.exit;
    std::optional<float> least;
    for (const GraphLink& cable : graph_.links_from(v)) {
      const LinkId link = graph_.id_of(cable);
      // Routes may come down to an entry that goes down, so it must go on doing so.
      if (link == hop.exit || depth_by(link) != hop.depth ||
          (goes_down(hop.exit) && !goes_down(link)) || !has_room(v, link))
        continue;
      if (!least) least = cost_by(hop, hop.exit) - 0.5F;
      if (const float cost = cost_by(hop, link); cost < *least)
        std::tie(least, best) = std::tie(cost, link);
    }
    if (best == hop.exit) return false;
    hop.exit = best;
    lfts_[graph_.slot(v)].set_port(target().lid, graph_.links[best].port);
    trace_flows();
    return true;
  }

  const SwitchGraph& graph_;
  const TurnOrder* order_;
  std::vector<Lft>& lfts_;
  /// A host's rank is its place here.
  std::vector<const Endpoint*> hosts_;
  /// These two are by vertex.
  std::vector<std::vector<std::uint32_t>> ranks_on_;
  std::vector<Hop> hops_;
  /// By link, then by shift.
  std::vector<std::uint16_t> flows_;
  /// By link.
  std::vector<std::int32_t> pairs_;
  float peak_ = 0;
  std::int32_t most_pairs_ = 0;
  /// The rank of the host at hand.
  std::uint32_t target_ = 0;
};

}  // namespace

void part_shifts(const EngineInput& input, const TurnOrder* order, std::vector<Lft>& lfts) {
  const SwitchGraph& graph = input.graph;
  // The LIDs of one host are kept on different paths, which this would undo.
  if (graph.links.empty() || graph.hosts.empty() || graph.hosts.front().lid_count > 1) return;
  // Each flow tries each link of a switch, and each move has all flows to its host traced again.
  const auto hosts = static_cast<double>(graph.hosts.size());
  const double work =
      hosts * hosts * (static_cast<double>(graph.links.size()) / graph.size() + graph.size()) +
      hosts * static_cast<double>(graph.links.size());
  auto sweeps = static_cast<unsigned>(std::min(kMostShiftSweeps, kShiftSearchWork / work));
  if (sweeps == 0) return;
  ShiftSearch search{graph, order, lfts};
  while (sweeps-- > 0 && !input.cancelled() && search.sweep()) continue;
}

}  // namespace weft
