#include "routing/balance/local_search.hpp"

#include <algorithm>
#include <map>

namespace weft {
namespace {

// Work is counted in links looked at for a LID, and not in time, so that tables are repeatable.
/// What any fabric may spend.
constexpr double kUsualWork = 1e7;
constexpr double kMostSweeps = 10;
/// What one far from a regular tree may spend on the first sweeps, which gain the most.
constexpr double kIrregularWork = 4e8;
constexpr double kFirstSweeps = 2;
constexpr Vertex kSwitchesToBundle = 400;
/// Up to this `irregularity`, trunks alone come within a few per cent of the best load.
constexpr double kNearlyRegular = 0.05;
/// How much more a route costs on the busiest link than on one with none.
constexpr double kPeakPrice = 1;
/// Two routes that share several links in a row slow each other only once, so 1 counts each pair
/// once. A little more measures better, as a flow suffers only from its worst link.
constexpr double kRepeatDiscount = 1.2;
/// A sweep that gains less than this share of the total cost is the last.
constexpr double kLeastGain = 1e-3;

/// The LIDs at one switch that have the same offset from their host's first.
struct LidGroup {
  std::vector<Lid> lids;
  /// So many of the first add to the load but are not moved.
  std::size_t pinned = 0;
  /// These take the routes of the one in `lids`.
  std::vector<Lid> followers;
};

std::vector<Vertex> spines_with_a_few_hosts(const SwitchGraph& graph, const Heights& heights) {
  std::uint32_t most = 0;
  for (Vertex v = 0; v < graph.size(); ++v) most = std::max(most, graph.host_count(v));
  std::vector<Vertex> spines;
  for (Vertex v = 0; v < graph.size(); ++v) {
    const std::uint32_t hosts = graph.host_count(v);
    if (heights[v] > 0 && hosts > 0 && hosts * 4 <= most) spines.push_back(v);
  }
  return spines;
}

/// A local search over one LID of each host.
///
/// Two routes slow each other if they share a link, unless they go to the same host, which takes
/// one stream at a time anyway. So the cost to lower is the number of such pairs, plus a term that
/// rises steeply towards the busiest link's load.
class LoadBalancer {
 public:
  LoadBalancer(const EngineInput& input, const MoveFinder& finder, NewTables& tables)
      : input_{input},
        graph_{input.graph},
        finder_{finder},
        dag_{graph_},
        loads_(graph_.links.size()),
        prices_(graph_.links.size()),
        switches_(graph_.size()),
        idle_(graph_.size()) {
    const float fastest = std::ranges::min(graph_.slowness);
    for (const float slowness : graph_.slowness) slowness_.push_back(slowness / fastest);
    for (const GraphLink& link : graph_.links) {
      first_turn_.push_back(turn_loads_.size() - graph_.first_link[link.to]);
      turn_loads_.resize(turn_loads_.size() + graph_.links_from(link.to).size());
    }
    for (Vertex v = 0; v < graph_.size(); ++v) {
      rows_.push_back(tables.row(v).data());
      first_port_.push_back(link_at_port_.size());
      link_at_port_.resize(link_at_port_.size() + graph_.node(v).ports.size(), kNoLink);
      for (const GraphLink& link : graph_.links_from(v)) {
        link_at_port_[first_port_[v] + link.port.value()] = graph_.id_of(link);
      }
    }
  }

  /// `groups` is by place in `targets`.
  void run(std::span<const Vertex> targets, std::span<const LidGroup> groups, unsigned offset,
           const Heights& heights, unsigned sweeps) {
    offset_ = offset;
    std::fill(loads_.begin(), loads_.end(), 0);
    std::fill(turn_loads_.begin(), turn_loads_.end(), 0);
    for_each_group(targets, groups, [&](const LidGroup& group) {
      for (const Lid lid : group.lids) add_loads(lid);
    });
    if (is_even(heights)) return;
    for (Vertex v = 0; v < graph_.size(); ++v) {
      idle_[v] = std::ranges::all_of(graph_.links_from(v), [&](const GraphLink& link) {
        return loads_[graph_.id_of(link)] == 0;
      });
    }
    for (unsigned sweep = 0; sweep < sweeps; ++sweep) {
      const double cost = set_prices();
      gain_ = 0;
      for_each_group(targets, groups, [&](const LidGroup& group) {
        for (const Lid lid : std::span{group.lids}.subspan(group.pinned)) {
          read_routes(lid);
          improve(lid);
        }
      });
      if (gain_ <= kLeastGain * cost) break;
    }
    const std::vector<Vertex> spines = spines_with_a_few_hosts(graph_, heights);
    if (spines.empty()) return;
    set_prices();
    for_each_group(targets, groups, [&](const LidGroup& group) { unbunch(group, spines); });
  }

  /// One sweep for a large fabric, in which each group sees only the load of those before it.
  void run_once(std::span<const Vertex> targets, std::span<const LidGroup> groups,
                unsigned offset) {
    offset_ = offset;
    counts_turns_ = false;
    std::fill(loads_.begin(), loads_.end(), 0);
    std::size_t done = 0;
    for_each_group(targets, groups, [&](const LidGroup& group) {
      read_routes(group.lids.front());
      for (const Vertex v : sources()) {
        set_load(switches_[v].exit, loads_[switches_[v].exit] + switches_[v].senders);
      }
      if (done < kTargetsPerBatch || done % 8 == 0) set_prices();
      ++done;
      improve(group.lids.front());
    });
  }

 private:
  /// A switch's part in the routes to the LID at hand.
  struct Hop {
    LinkId exit = kNoLink;
    Vertex next = kNoVertex;
    /// The hosts that send through it.
    std::uint32_t senders = 0;
    /// The switches that enter it downwards.
    std::uint32_t entered_from_above = 0;
    /// The price of one more route from here on.
    double onward = 0;
  };

  template <class Visit>
  void for_each_group(std::span<const Vertex> targets, std::span<const LidGroup> groups,
                      Visit&& visit) {
    for (std::size_t batch = 0; batch < batch_count(targets.size()); ++batch) {
      const std::span<const Vertex> some = batch_of(targets, batch);
      const Moves moves = finder_.find(some);
      for (unsigned bit = 0; bit < some.size(); ++bit) {
        if (input_.cancelled()) return;
        dag_.load(moves, moves.shortest, bit, some[bit]);
        const LidGroup& group = groups[batch * kTargetsPerBatch + bit];
        weight_ = 1 + static_cast<std::uint32_t>(group.followers.size());
        visit(group);
      }
    }
  }

  std::span<const Vertex> sources() const { return dag_.nearest_first().subspan(1); }

  LinkId exit_of(Vertex v, std::size_t lid) const {
    return link_at_port_[first_port_[v] + rows_[v][lid]];
  }

  void read_routes(Lid lid) {
    for (const Vertex v : dag_.nearest_first())
      switches_[v] = {.senders = weight_ * graph_.host_count(v)};
    const std::span<const Vertex> all = sources();
    for (auto v = all.rbegin(); v != all.rend(); ++v) {
      Hop& hop = switches_[*v];
      hop.exit = exit_of(*v, lid.value());
      hop.next = graph_.links[hop.exit].to;
      switches_[hop.next].senders += hop.senders;
      switches_[hop.next].entered_from_above += finder_.goes_down(hop.exit) ? 1 : 0;
    }
  }

  void add_loads(Lid lid) {
    read_routes(lid);
    for (const Vertex v : sources()) loads_[switches_[v].exit] += switches_[v].senders;
    add_turn_loads(1);
  }

  void add_turn_loads(float sign) {
    if (!counts_turns_) return;
    for (const Vertex v : sources()) {
      const Hop& hop = switches_[v];
      const LinkId then = switches_[hop.next].exit;
      if (hop.senders == 0 || then == kNoLink) continue;
      turn_loads_[first_turn_[hop.exit] + then] += sign * static_cast<float>(hop.senders);
    }
  }

  /// For the routes to other LIDs that one more would meet on both `link` and `then`.
  double discount(LinkId link, LinkId then) const {
    return counts_turns_ && then != kNoLink
               ? kRepeatDiscount * turn_loads_[first_turn_[link] + then]
               : 0;
  }

  double discount(LinkId link) const {
    return discount(link, switches_[graph_.links[link].to].exit);
  }

  /// Whether this is a tree whose links up all carry the same, tier by tier, and so do those down.
  bool is_even(const Heights& heights) const {
    std::map<std::pair<int, int>, double> usual;
    return std::all_of(graph_.links.begin(), graph_.links.end(), [&](const GraphLink& link) {
      const std::pair tiers{heights[link.from], heights[link.to]};
      const double load = loads_[graph_.id_of(link)] * slowness_[graph_.id_of(link)];
      return tiers.first != tiers.second && usual.try_emplace(tiers, load).first->second == load;
    });
  }

  double eighth_power_of_share(double load) const {
    const double square = load * load * per_peak_ * per_peak_;
    return square * square * square * square;
  }

  double peak_cost(double load) const {
    return kPeakPrice * peak_ * load * eighth_power_of_share(load) / 9;
  }

  void set_load(LinkId link, double load) {
    loads_[link] = load;
    const double strain = load * slowness_[link];
    prices_[link] = strain + kPeakPrice * peak_ * slowness_[link] * eighth_power_of_share(strain);
  }

  /// Returns about the whole cost.
  double set_prices() {
    peak_ = 1;
    for (LinkId link = 0; link < loads_.size(); ++link) {
      peak_ = std::max(peak_, loads_[link] * slowness_[link]);
    }
    per_peak_ = 1 / peak_;
    double cost = 0;
    for (LinkId link = 0; link < loads_.size(); ++link) {
      set_load(link, loads_[link]);
      cost += loads_[link] * loads_[link] * slowness_[link] / 2;
    }
    return cost;
  }

  void price_onward(Vertex v) {
    Hop& hop = switches_[v];
    hop.onward = prices_[hop.exit] - hop.senders - discount(hop.exit) + switches_[hop.next].onward;
  }

  bool may_take(Vertex v, LinkId link) const {
    if (!finder_.goes_down(link)) return switches_[v].entered_from_above == 0;
    const LinkId then = switches_[graph_.links[link].to].exit;
    return then == kNoLink || finder_.goes_down(then);
  }

  /// Its routes must have been read.
  void improve(Lid lid) {
    add_turn_loads(-1);
    for (const Vertex v : sources()) {
      price_onward(v);
      const std::span<const LinkId> moves = dag_.moves_from(v);
      // Hosts that come later should find the entries of an idle switch spread evenly.
      if (moves.size() == 1 || idle_[v]) continue;
      // A host has several LIDs so that its traffic can take several paths.
      const LinkId taken = offset_ != 0 ? exit_of(v, lid.value() - 1U) : kNoLink;
      const Hop& hop = switches_[v];
      const double surcharge = hop.exit == taken ? peak_ : 0;
      LinkId best = hop.exit;
      double least = hop.onward + surcharge;
      for (const LinkId link : moves) {
        const double price =
            prices_[link] - discount(link) + switches_[graph_.links[link].to].onward;
        if (price < least && link != taken && may_take(v, link))
          std::tie(least, best) = std::tie(price, link);
      }
      if (best != hop.exit) try_move(v, best, lid, surcharge * hop.senders);
    }
    add_turn_loads(1);
  }

  /// The few routes of a spine's own hosts gather on whichever of some parallel cables is quietest.
  /// Repair may not move them, so when a fault sends all traffic that way it would gather there
  /// too.
  void unbunch(const LidGroup& group, std::span<const Vertex> spines) {
    std::map<LinkId, unsigned> entries;
    for (const Vertex v : spines) {
      for (const Lid lid : group.lids) {
        if (dag_.moves_from(v).size() > 1) ++entries[exit_of(v, lid.value())];
      }
    }
    if (entries.empty()) return;
    for (const Lid lid : std::span{group.lids}.subspan(group.pinned)) {
      read_routes(lid);
      for (const Vertex v : spines) {
        const Hop& hop = switches_[v];
        if (dag_.moves_from(v).size() < 2 || hop.senders != graph_.host_count(v)) continue;
        LinkId best = hop.exit;
        for (const LinkId link : dag_.moves_from(v)) {
          if (graph_.links[link].to == hop.next && entries[link] < entries[best] &&
              (loads_[link] + hop.senders) * slowness_[link] <= peak_) {
            best = link;
          }
        }
        if (entries[best] + 1 >= entries[hop.exit]) continue;
        --entries[hop.exit];
        ++entries[best];
        loads_[hop.exit] -= hop.senders;
        loads_[best] += hop.senders;
        rows_[v][lid.value()] = graph_.links[best].port.value();
      }
    }
  }

  /// Lists the switches on the old and the new path from `v`, up to where the two meet.
  void trace_detour(Vertex v, LinkId link) {
    left_.clear();
    joined_.clear();
    for (Vertex was = switches_[v].next, is = graph_.links[link].to; was != is;) {
      const bool old_is_farther = dag_.position(was) > dag_.position(is);
      Vertex& farther = old_is_farther ? was : is;
      (old_is_farther ? left_ : joined_).push_back(farther);
      farther = switches_[farther].next;
    }
  }

  void try_move(Vertex v, LinkId link, Lid lid, double bonus) {
    Hop& hop = switches_[v];
    const double senders = hop.senders;
    trace_detour(v, link);
    const auto change = [&](LinkId on, double own, double by) {
      const double strain = loads_[on] * slowness_[on];
      return by * (strain - own - discount(on)) + peak_cost(strain + by * slowness_[on]) -
             peak_cost(strain);
    };
    double gain = bonus - change(hop.exit, senders, -senders) - change(link, 0, senders);
    for (const Vertex u : left_) gain -= change(switches_[u].exit, switches_[u].senders, -senders);
    for (const Vertex u : joined_) gain -= change(switches_[u].exit, switches_[u].senders, senders);
    for (const GraphLink& back : graph_.links_from(v)) {
      const Hop& before = switches_[back.to];
      if (before.exit != back.reverse) continue;
      gain += before.senders * (discount(before.exit, link) - discount(before.exit, hop.exit));
    }
    // An entry that nothing uses yet moves at no cost, and opens a way for those behind it.
    if (hop.senders != 0 && gain <= 0.5) return;

    gain_ += gain;
    const auto shift = [&](std::span<const Vertex> path, std::uint32_t by) {
      for (auto u = path.rbegin(); u != path.rend(); ++u) {
        Hop& on = switches_[*u];
        on.senders += by;
        set_load(on.exit, loads_[on.exit] + static_cast<std::int32_t>(by));
        price_onward(*u);
      }
    };
    shift(left_, -hop.senders);
    shift(joined_, hop.senders);
    set_load(hop.exit, loads_[hop.exit] - senders);
    set_load(link, loads_[link] + senders);
    switches_[hop.next].entered_from_above -= finder_.goes_down(hop.exit) ? 1 : 0;
    hop.exit = link;
    hop.next = graph_.links[link].to;
    switches_[hop.next].entered_from_above += finder_.goes_down(link) ? 1 : 0;
    rows_[v][lid.value()] = graph_.links[link].port.value();
    price_onward(v);
  }

  const EngineInput& input_;
  const SwitchGraph& graph_;
  const MoveFinder& finder_;
  MoveDag dag_;
  /// By link: the routes on it, and the price of one more.
  std::vector<double> loads_;
  std::vector<double> prices_;
  /// The routes that take one link and then another, at `first_turn_[one] + another`.
  std::vector<float> turn_loads_;
  std::vector<std::size_t> first_turn_;
  std::vector<Hop> switches_;
  /// By link, relative to the fastest.
  std::vector<double> slowness_;
  /// By vertex: no traffic leaves it.
  std::vector<bool> idle_;
  std::vector<LinkId> link_at_port_;
  std::vector<std::size_t> first_port_;
  std::vector<std::uint8_t*> rows_;
  std::vector<Vertex> left_;
  std::vector<Vertex> joined_;
  unsigned offset_ = 0;
  /// On a large fabric the discount for turns gains nothing.
  bool counts_turns_ = true;
  /// How many LIDs the one at hand stands for.
  std::uint32_t weight_ = 1;
  double peak_ = 1;
  double per_peak_ = 1;
  double gain_ = 0;
};

struct Effort {
  unsigned sweeps = 0;
  /// The hosts of a switch share their routes, which is as many times quicker.
  bool bundles = false;
};

Effort affordable_effort(const SwitchGraph& graph, const Heights& heights) {
  double work = 0;
  for (const Endpoint& host : graph.hosts) work += host.lid_count;
  work *= static_cast<double>(graph.links.size());
  if (work == 0) return {};
  const auto sweeps = static_cast<unsigned>(std::min(kMostSweeps, kUsualWork / work));
  if (sweeps != 0 || irregularity(graph, heights) <= kNearlyRegular) return {sweeps};
  if (is_large_and_flat(graph, heights)) {
    work *= graph.size() / static_cast<double>(graph.hosts.size());
    return {work <= kIrregularWork ? 1U : 0U, true};
  }
  return {static_cast<unsigned>(std::min(kFirstSweeps, kIrregularWork / work))};
}

}  // namespace

bool is_large_and_flat(const SwitchGraph& graph, const Heights& heights) {
  return graph.size() >= kSwitchesToBundle && distinct_heights(heights).size() == 1 &&
         graph.has_one_rate();
}

bool bundles_routes(const SwitchGraph& graph, const Heights& heights) {
  if (!is_large_and_flat(graph, heights)) return false;
  const Effort effort = affordable_effort(graph, heights);
  return effort.bundles && effort.sweeps != 0;
}

void search_locally(const EngineInput& input, const PortSelection& selection,
                    const MoveFinder& finder, NewTables& tables) {
  const SwitchGraph& graph = input.graph;
  const Effort effort = affordable_effort(graph, selection.heights);
  if (effort.sweeps == 0) return;

  LoadBalancer balancer{input, finder, tables};
  for (unsigned offset = 0;; ++offset) {
    std::vector<Vertex> targets;
    std::vector<LidGroup> groups;
    std::vector<std::uint32_t> group_of(graph.size(), kNoVertex);
    for (std::size_t turn = 0; turn < selection.turns.size(); ++turn) {
      const Endpoint* host = selection.turns[turn].host;
      if (host == nullptr || offset >= host->lid_count) continue;
      if (group_of[host->at] == kNoVertex) {
        group_of[host->at] = static_cast<std::uint32_t>(groups.size());
        targets.push_back(host->at);
        groups.emplace_back();
      }
      LidGroup& group = groups[group_of[host->at]];
      (effort.bundles && !group.lids.empty() ? group.followers : group.lids)
          .emplace_back(host->lid.value() + offset);
      if (turn < selection.pinned_turns) ++group.pinned;
    }
    if (targets.empty()) return;
    if (!effort.bundles) {
      balancer.run(targets, groups, offset, selection.heights, effort.sweeps);
      continue;
    }
    balancer.run_once(targets, groups, offset);
    for (Vertex v = 0; v < graph.size(); ++v) {
      const std::span<std::uint8_t> row = tables.row(v);
      for (std::size_t place = 0; place < groups.size(); ++place) {
        if (targets[place] == v) continue;
        for (const Lid lid : groups[place].followers)
          row[lid.value()] = row[groups[place].lids.front().value()];
      }
    }
  }
}

}  // namespace weft
