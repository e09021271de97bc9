#include "routing/balance/port_selection.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "routing/balance/like_leaves.hpp"
#include "routing/balance/local_search.hpp"
#include "routing/graph/hops.hpp"

namespace weft {
namespace {

/// In place of a link's number within its switch.
constexpr std::uint8_t kSpread = 0xFF;

/// Scatters consecutive numbers, and every arithmetic series of them, evenly below `count`.
std::uint32_t scatter_below(std::uint32_t count, std::uint32_t number) {
  constexpr std::uint32_t kGoldenRatio = 0x9E3779B9;
  return static_cast<std::uint32_t>(std::uint64_t{number * kGoldenRatio} * count >> 32);
}

/// Gives each target one of its safe links from `v`, with no regard to load, and calls
/// `use(targets, port)`. Switches start at different links, so no one failure breaks many entries.
template <class Use>
void take_any_safe_links(const SwitchGraph& graph, const Moves& moves, Vertex v, Use&& use) {
  const LinkId first = graph.first_link[v];
  const LinkId end = graph.first_link[v + 1];
  TargetSet left = moves.reached[v];
  LinkId link = first + scatter_below(end - first, v);
  for (LinkId tried = first; tried < end && left != 0; ++tried) {
    if (const TargetSet served = moves.safe[link] & left; served != 0) {
      use(served, graph.links[link].port.value());
      left &= ~served;
    }
    if (++link == end) link = first;
  }
}

/// The links that one switch may use towards some of a batch's targets.
struct SafeExits {
  TargetSet targets = 0;
  std::uint32_t count = 0;
  std::array<const GraphLink*, 256> links;
  /// By a link's number within the switch: its port, or 0 if it is not among them.
  std::array<std::uint8_t, 256> ports{};
};

/// Writes the first tables. An entry depends on no other, so batches are filled in parallel.
class TrunkFollower {
 public:
  TrunkFollower(const EngineInput& input, const PortSelection& selection, NewTables& tables)
      : graph_{input.graph},
        heights_{selection.heights},
        tables_{tables},
        trunks_{input, heights_, selection.turns},
        hops_to_tops_{graph_, input.hops, tops()},
        label_count_{trunks_.labels().size()},
        joins_(graph_.size() * label_count_) {
    input.context.parallel->for_each(graph_.size(),
                                     [&](std::size_t v) { choose_joins(static_cast<Vertex>(v)); });
    for (Vertex v = 0; v < graph_.size(); ++v) {
      const std::vector<LinkId> links = links_in_search_order(graph_, input.options, v);
      search_order_.insert(search_order_.end(), links.begin(), links.end());
    }
  }

  void fill(std::span<const Vertex> targets, const Moves& moves) const {
    TargetSet with_hosts = 0;
    TargetSet with_lid = 0;
    std::array<std::uint16_t, kTargetsPerBatch> own_lids{};
    for (std::size_t bit = 0; bit < targets.size(); ++bit) {
      with_hosts |= TargetSet{graph_.host_count(targets[bit]) != 0} << bit;
      own_lids[bit] = graph_.switches[targets[bit]].lid.value();
      with_lid |= TargetSet{own_lids[bit] != 0} << bit;
    }
    const std::vector<LikeLeaves> groups = group_like_leaves(trunks_, targets);
    const std::vector<std::size_t> blocks = blocks_of(targets);
    SafeExits exits;
    for (Vertex v = 0; v < graph_.size(); ++v) {
      std::uint8_t* row = tables_.row(v).data();
      if (v + 1 < graph_.size()) {
        for (const std::size_t block : blocks)
          __builtin_prefetch(&tables_.row(v + 1)[block * kLidsPerBlock], 1);
      }
      for (TargetSet left = with_hosts & moves.reached[v]; left != 0; left &= ~exits.targets) {
        gather_exits(moves, v, left, exits);
        if (exits.count != 0) fill_hosts(v, targets, groups, exits);
      }
      take_any_safe_links(graph_, moves, v, [&](TargetSet served, std::uint8_t port) {
        for_each_target(served & with_lid, [&](unsigned bit) { row[own_lids[bit]] = port; });
      });
    }
    for (unsigned bit = 0; bit < targets.size(); ++bit) {
      descend_trunks(targets[bit], moves, bit);
      settle_switch_lids(graph_.switches[targets[bit]]);
    }
  }

 private:
  void fill_hosts(Vertex v, std::span<const Vertex> targets, std::span<const LikeLeaves> groups,
                  const SafeExits& exits) const {
    std::uint8_t* row = tables_.row(v).data();
    TargetSet on_trunks = 0;
    for (const LikeLeaves& group : groups) {
      if (group.models != 0 && (group.models & ~on_trunks) == 0 &&
          (group.targets & ~exits.targets) == 0) {
        for (const auto [to, from, count] : group.copies) std::memcpy(row + to, row + from, count);
        continue;
      }
      for_each_target(group.targets & exits.targets, [&](unsigned bit) {
        if (fill_leaf(v, row, targets[bit], exits)) on_trunks |= TargetSet{1} << bit;
      });
    }
  }

  /// Those that hold the LIDs at some switches. Rows are far larger than the cache.
  std::vector<std::size_t> blocks_of(std::span<const Vertex> targets) const {
    std::vector<std::size_t> blocks;
    for (const Vertex target : targets) {
      blocks.push_back(graph_.switches[target].lid.value() / kLidsPerBlock);
      for (const TrunkEnd& end : trunks_.ends_on(target))
        blocks.push_back(end.lid.value() / kLidsPerBlock);
    }
    std::ranges::sort(blocks);
    blocks.erase(std::unique(blocks.begin(), blocks.end()), blocks.end());
    return blocks;
  }

  std::vector<Vertex> tops() const {
    std::vector<Vertex> tops;
    for (const TrunkLabel& label : trunks_.labels()) tops.push_back(label.top);
    return tops;
  }

  /// For each label, the link up by which `v` joins its trunks.
  void choose_joins(Vertex v) {
    std::uint8_t* joins = joins_.data() + v * label_count_;
    std::fill_n(joins, label_count_, kSpread);
    const std::span<const LinkId> climbs = trunks_.climbs_from(v);
    if (climbs.empty()) return;
    const auto number_of = [&](LinkId link) {
      return static_cast<std::uint8_t>(link - graph_.first_link[v]);
    };
    std::size_t in_turn = 0;
    for (std::size_t base = 0; base < label_count_; base += kTargetsPerBatch) {
      std::array<std::uint8_t, kTargetsPerBatch> nearer_count{};
      std::array<std::uint8_t, kTargetsPerBatch> wanted{};
      std::array<std::uint8_t, kTargetsPerBatch> chosen{};
      const std::size_t count = std::min(kTargetsPerBatch, label_count_ - base);
      for (std::size_t i = 0; i < count; ++i)
        wanted[i] = cable_at(v, trunks_.labels()[base + i]).index;
      const std::uint8_t* here = hops_to_tops_.from(v).data() + base;
      for (std::size_t at = 0; at < climbs.size(); ++at) {
        const std::uint8_t* above = hops_to_tops_.from(graph_.links[climbs[at]].to).data() + base;
        for (std::size_t i = 0; i < kTargetsPerBatch; ++i) {
          const bool nearer = above[i] < here[i];
          chosen[i] = nearer_count[i] == wanted[i] ? static_cast<std::uint8_t>(at) : chosen[i];
          nearer_count[i] = static_cast<std::uint8_t>(nearer_count[i] + nearer);
        }
      }
      for (std::size_t i = 0; i < count; ++i) {
        const TrunkLabel& label = trunks_.labels()[base + i];
        if (++in_turn == climbs.size()) in_turn = 0;
        if (label.plane == kNoVertex) continue;
        if (nearer_count[i] == 0) {
          // Off the way to the top: only a repair will send traffic here.
          if (graph_.host_count(v) == 0) joins[base + i] = number_of(climbs[in_turn]);
        } else if (cable_at(v, label).count == nearer_count[i]) {
          joins[base + i] = number_of(climbs[chosen[i]]);
        }
      }
    }
  }

  TrunkLabel::Cable cable_at(Vertex v, const TrunkLabel& label) const {
    const auto height = static_cast<std::size_t>(heights_[v]);
    return height < label.cables.size() ? label.cables[height] : TrunkLabel::Cable{};
  }

  /// The exits towards the first of `targets`, and the others that have just the same.
  void gather_exits(const Moves& moves, Vertex v, TargetSet targets, SafeExits& exits) const {
    const int bit = std::countr_zero(targets);
    const LinkId first = graph_.first_link[v];
    std::uint32_t count = 0;
    for (LinkId at = first; at < graph_.first_link[v + 1]; ++at) {
      const LinkId link = search_order_[at];
      const TargetSet if_safe = -(moves.safe[link] >> bit & 1);
      targets &= ~(moves.safe[link] ^ if_safe);
      exits.ports[link - first] =
          static_cast<std::uint8_t>(graph_.links[link].port.value() & if_safe);
      exits.links[count] = &graph_.links[link];
      count += static_cast<std::uint32_t>(if_safe & 1);
    }
    exits.targets = targets;
    exits.count = count;
  }

  /// Returns whether the labels alone decided the entries.
  bool fill_leaf(Vertex v, std::uint8_t* row, Vertex target, const SafeExits& exits) const {
    if (exits.count == 1) {
      const std::uint8_t port = exits.links[0]->port.value();
      for (const TrunkEnd& end : trunks_.ends_on(target)) row[end.lid.value()] = port;
      return true;
    }
    const std::uint8_t* joins = joins_.data() + v * label_count_;
    bool on_trunks = true;
    for (const TrunkEnd& end : trunks_.ends_on(target)) {
      std::uint8_t port = exits.ports[joins[end.label]];
      if (port == 0) [[unlikely]] {
        port = spread(v, end, exits);
        on_trunks = false;
      }
      row[end.lid.value()] = port;
    }
    return on_trunks;
  }

  /// Takes the exits in turn, from a start that differs between switches, keeping to those that
  /// lead towards the trunk's top if any do.
  [[gnu::noinline]] std::uint8_t spread(Vertex v, const TrunkEnd& end,
                                        const SafeExits& exits) const {
    const auto in_turn = [&](std::uint32_t count) {
      return (end.serial + scatter_below(count, v)) % count;
    };
    const std::uint8_t here = hops_to_tops_.from(v)[end.label];
    const auto is_nearer = [&](const GraphLink* link) {
      return hops_to_tops_.from(link->to)[end.label] < here;
    };
    const GraphLink* link = exits.links[in_turn(exits.count)];
    if (trunks_.labels()[end.label].plane == kNoVertex || is_nearer(link))
      return link->port.value();

    std::array<const GraphLink*, 256> nearer;
    const auto last = std::copy_if(exits.links.begin(), exits.links.begin() + exits.count,
                                   nearer.begin(), is_nearer);
    const auto count = static_cast<std::uint32_t>(last - nearer.begin());
    return (count != 0 ? nearer[in_turn(count)] : link)->port.value();
  }

  void descend_trunks(Vertex target, const Moves& moves, unsigned bit) const {
    for (const Trunks::Step& step : trunks_.steps_from(target)) {
      const LinkId down = graph_.links[step.link].reverse;
      if ((moves.safe[down] >> bit & 1) == 0) continue;
      tables_.row(graph_.links[down].from)[step.lid.value()] = graph_.links[down].port.value();
    }
  }

  /// `fill` writes one entry for each switch. A few have several LIDs.
  void settle_switch_lids(const Endpoint& target) const {
    if (target.lid_count <= 1) return;
    for (Vertex v = 0; v < graph_.size(); ++v) {
      std::uint8_t* entries = tables_.row(v).data() + target.lid.value();
      std::fill_n(entries, target.lid_count, *entries);
    }
  }

  const SwitchGraph& graph_;
  const Heights& heights_;
  NewTables& tables_;
  Trunks trunks_;
  HopsToTargets hops_to_tops_;
  std::size_t label_count_;
  /// By vertex, then by label: a link's number within the switch, or `kSpread`.
  std::vector<std::uint8_t> joins_;
  /// Laid out like the graph's links.
  std::vector<LinkId> search_order_;
};

/// Neighbours in the tree first, since a batch of them needs few different sets of exits.
std::vector<Vertex> targets_in_turn(const SwitchGraph& graph, std::span<const HostTurn> turns) {
  std::vector<Vertex> targets;
  std::vector<bool> listed(graph.size());
  const auto list = [&](Vertex v) {
    if (!listed[v]) targets.push_back(v);
    listed[v] = true;
  };
  for (const HostTurn& turn : turns) list(turn.at);
  for (Vertex v = 0; v < graph.size(); ++v) list(v);
  return targets;
}

}  // namespace

std::vector<HostTurn> turns_in_tree_order(const SwitchGraph& graph, const Heights& heights) {
  std::vector<HostTurn> turns;
  turns.reserve(graph.hosts.size());
  for (const Vertex v : host_switches_in_tree_order(graph, heights)) {
    for (const Endpoint& host : graph.hosts_on(v)) turns.push_back({&host, v});
  }
  return turns;
}

NewTables select_ports(const EngineInput& input, const PortSelection& selection) {
  const SwitchGraph& graph = input.graph;
  Parallel& parallel = *input.context.parallel;
  NewTables tables{graph, parallel};
  const MoveFinder finder{graph, selection.rule};
  if (bundles_routes(graph, selection.heights)) {
    // There are no trunks, and the search chooses each entry anew, so any safe start will do.
    fill_empty_entries(
        input, selection.rule, [](const Endpoint&) { return true; }, tables);
    search_locally(input, selection, finder, tables);
    return tables;
  }
  const TrunkFollower follower{input, selection, tables};
  const std::vector<Vertex> targets = targets_in_turn(graph, selection.turns);
  parallel.for_each(batch_count(targets.size()), [&](std::size_t batch) {
    if (input.cancelled()) return;
    follower.fill(batch_of(targets, batch), finder.find(batch_of(targets, batch)));
  });
  if (!input.cancelled()) search_locally(input, selection, finder, tables);
  return tables;
}

void fill_empty_entries(const EngineInput& input, const MoveRule& rule,
                        const std::function<bool(const Endpoint&)>& wanted, NewTables& tables) {
  const SwitchGraph& graph = input.graph;
  std::vector<Vertex> targets;
  std::vector<std::vector<std::uint16_t>> lids;
  for (Vertex v = 0; v < graph.size(); ++v) {
    std::vector<std::uint16_t> here;
    const auto consider = [&](const Endpoint& end) {
      if (!wanted(end)) return;
      here.resize(here.size() + end.lid_count);
      std::iota(here.end() - end.lid_count, here.end(), end.lid.value());
    };
    consider(graph.switches[v]);
    for (const Endpoint& host : graph.hosts_on(v)) consider(host);
    if (here.empty()) continue;
    targets.push_back(v);
    lids.push_back(std::move(here));
  }

  const MoveFinder finder{graph, rule};
  input.context.parallel->for_each(batch_count(targets.size()), [&](std::size_t batch) {
    const Moves moves = finder.find(batch_of(targets, batch));
    for (Vertex v = 0; v < graph.size(); ++v) {
      const std::span<std::uint8_t> row = tables.row(v);
      take_any_safe_links(graph, moves, v, [&](TargetSet served, std::uint8_t port) {
        for_each_target(served, [&](unsigned bit) {
          // The LIDs at one switch are all reachable or all not.
          const std::vector<std::uint16_t>& there = lids[batch * kTargetsPerBatch + bit];
          if (row[there.front()] != kNoPort.value()) return;
          for (const std::uint16_t lid : there) row[lid] = port;
        });
      });
    }
  });
}

}  // namespace weft
