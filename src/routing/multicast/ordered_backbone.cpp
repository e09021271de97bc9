#include <algorithm>
#include <numeric>
#include <tuple>

#include "routing/multicast/backbone.hpp"

namespace weft {
namespace {

class OrderedBackboneGrower {
 public:
  OrderedBackboneGrower(const BackboneSite& site, unsigned variant)
      : site_{site}, graph_{site.graph}, variant_{variant}, highest_first_(graph_.size()) {
    std::iota(highest_first_.begin(), highest_first_.end(), Vertex{0});
    std::sort(highest_first_.begin(), highest_first_.end(),
              [this](Vertex a, Vertex b) { return place(a) < place(b); });
  }

  // The centre hangs from a chain of up links, and all else hangs from the centre or that chain.
  Backbone grow_from(Vertex centre) {
    Backbone backbone{graph_, centre};
    ways_.assign(graph_.size(), {.hops = kFarAway});
    const std::vector<Way> all_equal(graph_.size());
    ways_[centre] = {};
    for (Vertex v = centre; const GraphLink* link = best_uplink(v, all_equal); v = link->to) {
      backbone.attach(graph_, *link, flaw_of(*link));
      backbone.top = graph_.slot(link->to);
      ways_[link->to] = extended(ways_[v], *link);
    }
    for (const Vertex v : highest_first_) {
      if (ways_[v].hops != kFarAway) continue;
      if (const GraphLink* link = best_uplink(v, ways_)) {
        backbone.attach(graph_, *link, flaw_of(*link));
        ways_[v] = extended(ways_[link->to], *link);
      }
    }
    return backbone;
  }

  /// Of the last backbone, over the needed switches. Nothing if it misses one.
  std::optional<std::size_t> sum_of_flaws() const {
    std::size_t sum = 0;
    for (const Vertex v : site_.needed) {
      if (ways_[v].hops == kFarAway) return std::nullopt;
      sum += ways_[v].worst_flaw;
    }
    return sum;
  }

 private:
  /// From a switch to the centre.
  struct Way {
    std::uint8_t worst_flaw = 0;
    std::uint32_t hops = 0;
  };

  std::uint32_t place(Vertex v) const { return (*site_.routes.order)[graph_.slot(v)]; }
  std::uint8_t flaw_of(const GraphLink& link) const { return site_.flaws[graph_.id_of(link)]; }

  Way extended(Way way, const GraphLink& link) const {
    return {std::max(way.worst_flaw, flaw_of(link)), way.hops + 1};
  }

  const GraphLink* best_uplink(Vertex v, const std::vector<Way>& ways) const {
    const GraphLink* best = nullptr;
    std::tuple<std::uint8_t, bool, std::uint32_t, std::uint32_t> best_score;
    for (const GraphLink& link : graph_.links_from(v)) {
      if (place(link.to) >= place(v) || ways[link.to].hops == kFarAway) continue;
      const Way way = extended(ways[link.to], link);
      const std::tuple score{way.worst_flaw, !site_.previous.has_uplink(graph_, link), way.hops,
                             scatter(link)};
      if (best == nullptr || score < best_score) {
        best = &link;
        best_score = score;
      }
    }
    return best;
  }

  std::uint32_t scatter(const GraphLink& link) const {
    const std::uint32_t mixed = (graph_.id_of(link) + 1) * 0x9E37'79B1U + variant_ * 0x85EB'CA6BU;
    return (mixed ^ mixed >> 15) * 0xC2B2'AE35U;
  }

  const BackboneSite& site_;
  const SwitchGraph& graph_;
  unsigned variant_;
  std::vector<Vertex> highest_first_;
  std::vector<Way> ways_;
};

}  // namespace

std::optional<Backbone> ordered_backbone(const BackboneSite& site, unsigned variant) {
  const auto& order = site.routes.order;
  if (!order || order->size() < site.graph.vertex_of_slot.size()) return std::nullopt;
  OrderedBackboneGrower grower{site, variant};
  std::optional<Backbone> best;
  std::size_t fewest_flaws = 0;
  // The first centre always serves unless the order has several tops, or links have flaws.
  for (const Vertex centre : site.centres) {
    Backbone backbone = grower.grow_from(centre);
    const auto flaws = grower.sum_of_flaws();
    if (!flaws || (best && *flaws >= fewest_flaws)) continue;
    best = std::move(backbone);
    fewest_flaws = *flaws;
    if (fewest_flaws == 0) break;
  }
  return best;
}

}  // namespace weft
