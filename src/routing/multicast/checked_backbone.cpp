#include <algorithm>
#include <bitset>

#include "routing/analysis/delivery_tree.hpp"
#include "routing/lanes/acyclic_dependencies.hpp"
#include "routing/multicast/backbone.hpp"

namespace weft {
namespace {

// The turns that unicast takes on one lane.
class UnicastTurns {
 public:
  UnicastTurns(const SwitchGraph& graph, const Routes& routes, std::uint8_t lane)
      : graph_{graph},
        exits_{*graph.topology},
        link_of_exit_(exits_.size(), kNoLink),
        between_hosts_(graph.links.size()),
        with_switches_(graph.links.size()),
        walked_in_(graph.vertex_of_slot.size()) {
    for (const GraphLink& link : graph.links) {
      link_of_exit_[exits_.of({graph.slot(link.from), link.port})] = graph.id_of(link);
    }
    DeliveryTree tree{exits_, routes.lfts, graph.vertex_of_slot.size()};
    for (const DeliveredLid& target : delivered_lids(*graph.topology)) {
      tree.aim_at(target);
      ++walk_;
      // Hosts go first, so that a stretch that both kinds of traffic share counts as theirs.
      for (const bool from_hosts : {true, false}) {
        auto& turns = from_hosts && target.node.is_host() ? between_hosts_ : with_switches_;
        for (Vertex v = 0; v < graph.size(); ++v) {
          if ((graph.host_count(v) > 0) != from_hosts) continue;
          const SwitchIndex from = graph.slot(v);
          if (!routes.lanes || routes.lanes->service_level(from, target.lid) == lane) {
            follow(tree, from, turns);
          }
        }
      }
    }
  }

  /// Turns that already close a cycle are left out: the verifier has reported that loop.
  void add_to(AcyclicDependencies& dependencies, bool between_hosts) const {
    for (const GraphLink& in : graph_.links) {
      const auto& ports = (between_hosts ? between_hosts_ : with_switches_)[graph_.id_of(in)];
      for (const GraphLink& out : graph_.links_from(in.to)) {
        const Dependency turn{graph_.id_of(in), graph_.id_of(out)};
        if (ports[out.port.value()]) dependencies.try_add({&turn, 1});
      }
    }
  }

 private:
  /// By the link that a packet came in on: the ports that it may leave by.
  using Turns = std::vector<std::bitset<256>>;

  void follow(const DeliveryTree& tree, SwitchIndex at, Turns& turns) {
    while (walked_in_[at] != walk_) {
      walked_in_[at] = walk_;
      const PathHop hop = tree.exit(at);
      at = exits_.next_switch(hop);
      if (at == ExitIndex::kNowhere) return;
      const LinkId link = link_of_exit_[exits_.of(hop)];
      if (link != kNoLink) turns[link].set(tree.exit(at).port.value());
    }
  }

  const SwitchGraph& graph_;
  ExitIndex exits_;
  std::vector<LinkId> link_of_exit_;
  Turns between_hosts_;
  Turns with_switches_;
  std::vector<std::uint32_t> walked_in_;
  std::uint32_t walk_ = 0;
};

class CheckedBackboneGrower {
 public:
  CheckedBackboneGrower(const BackboneSite& site, AcyclicDependencies dependencies, Vertex centre)
      : site_{site},
        graph_{site.graph},
        dependencies_{std::move(dependencies)},
        backbone_{graph_, centre},
        spanned_{centre},
        tree_links_(graph_.size()) {}

  /// Returns how many of the needed switches it could not reach safely.
  std::size_t grow(bool keep_previous) {
    if (keep_previous) {
      spread([this](const GraphLink& link) {
        return site_.previous.has_uplink(graph_, graph_.links[link.reverse]) && admit(link);
      });
    }
    spread([this](const GraphLink& link) { return admit(link); });
    return static_cast<std::size_t>(std::count_if(site_.needed.begin(), site_.needed.end(),
                                                  [this](Vertex v) { return !spans(v); }));
  }

  Backbone finish() && {
    spread([](const GraphLink&) { return true; }, true);
    return std::move(backbone_);
  }

 private:
  bool spans(Vertex v) const { return backbone_.spans(graph_.slot(v)); }

  template <class Accept>
  void spread(Accept accept, bool unsafe = false) {
    for (std::size_t next = 0; next < spanned_.size(); ++next) {
      for (const GraphLink& link : graph_.links_from(spanned_[next])) {
        if (spans(link.to) || !accept(link)) continue;
        backbone_.attach(graph_, graph_.links[link.reverse], unsafe);
        spanned_.push_back(link.to);
        tree_links_[link.from].push_back(graph_.id_of(link));
        tree_links_[link.to].push_back(link.reverse);
      }
    }
  }

  // A switch copies what arrives on any link of the tree to all the others.
  bool admit(const GraphLink& link) {
    std::vector<Dependency> turns;
    for (const LinkId other : tree_links_[link.from]) {
      turns.push_back({link.reverse, other});
      turns.push_back({graph_.links[other].reverse, graph_.id_of(link)});
    }
    return dependencies_.try_add(turns);
  }

  const BackboneSite& site_;
  const SwitchGraph& graph_;
  AcyclicDependencies dependencies_;
  Backbone backbone_;
  std::vector<Vertex> spanned_;
  std::vector<std::vector<LinkId>> tree_links_;
};

}  // namespace

Backbone checked_backbone(const BackboneSite& site, std::uint8_t lane) {
  const UnicastTurns turns{site.graph, site.routes, lane};
  AcyclicDependencies of_hosts{site.graph.links.size()};
  turns.add_to(of_hosts, true);
  AcyclicDependencies of_all = of_hosts;
  turns.add_to(of_all, false);

  // The switches' own traffic is slight, so it gives way if no tree is safe beside it.
  Backbone best;
  std::size_t fewest_missed = site.needed.size() + 1;
  for (const AcyclicDependencies* unicast : {&of_all, &of_hosts}) {
    for (std::size_t attempt = 0; attempt <= site.centres.size() && fewest_missed > 0; ++attempt) {
      CheckedBackboneGrower grower{site, *unicast, site.centres[attempt > 0 ? attempt - 1 : 0]};
      if (const std::size_t missed = grower.grow(attempt == 0); missed < fewest_missed) {
        fewest_missed = missed;
        best = std::move(grower).finish();
      }
    }
  }
  return best;
}

}  // namespace weft
