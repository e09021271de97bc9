#include <algorithm>
#include <set>

#include "routing/multicast/backbone.hpp"
#include "routing/multicast/unicast_turns.hpp"

namespace weft {
namespace {

class CheckedBackboneGrower {
 public:
  CheckedBackboneGrower(const BackboneSite& site, AcyclicDependencies dependencies, Vertex centre)
      : site_{site},
        graph_{site.graph},
        dependencies_{std::move(dependencies)},
        backbone_{graph_, centre},
        spanned_{centre},
        tree_links_(graph_.size()),
        levels_{site.flaws.begin(), site.flaws.end()} {}

  /// Returns how many of the needed switches it could not reach safely.
  std::size_t grow(bool keep_previous) {
    for (const std::uint8_t flaw : levels_) {
      if (keep_previous) {
        spread(flaw, [this](const GraphLink& link) {
          return site_.previous.has_uplink(graph_, graph_.links[link.reverse]) && admit(link);
        });
      }
      spread(flaw, [this](const GraphLink& link) { return admit(link); });
    }
    return static_cast<std::size_t>(std::count_if(site_.needed.begin(), site_.needed.end(),
                                                  [this](Vertex v) { return !spans(v); }));
  }

  Backbone finish() && {
    for (const std::uint8_t flaw : levels_) {
      spread(
          flaw, [](const GraphLink&) { return true; }, true);
    }
    return std::move(backbone_);
  }

 private:
  bool spans(Vertex v) const { return backbone_.spans(graph_.slot(v)); }

  template <class Accept>
  void spread(std::uint8_t worst_flaw, Accept accept, bool unsafe = false) {
    for (std::size_t next = 0; next < spanned_.size(); ++next) {
      for (const GraphLink& link : graph_.links_from(spanned_[next])) {
        const std::uint8_t flaw = site_.flaws[graph_.id_of(link)];
        if (spans(link.to) || flaw > worst_flaw || !accept(link)) continue;
        backbone_.attach(graph_, graph_.links[link.reverse], flaw, unsafe);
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
  std::set<std::uint8_t> levels_;
};

}  // namespace

Backbone checked_backbone(const BackboneSite& site, const UnicastTurns& turns) {
  AcyclicDependencies of_hosts{site.graph.links.size()};
  turns.add_to(of_hosts, site.graph, true);
  AcyclicDependencies of_all = of_hosts;
  turns.add_to(of_all, site.graph, false);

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
