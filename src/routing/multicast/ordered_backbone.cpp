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
    std::vector<std::uint32_t> distance(graph_.size(), kFarAway);
    const std::vector<std::uint32_t> all_equal(graph_.size(), 0);
    distance[centre] = 0;
    for (Vertex v = centre; const GraphLink* link = best_uplink(v, all_equal); v = link->to) {
      backbone.attach(graph_, *link);
      backbone.top = graph_.slot(link->to);
      distance[link->to] = distance[v] + 1;
    }
    for (const Vertex v : highest_first_) {
      if (distance[v] != kFarAway) continue;
      if (const GraphLink* link = best_uplink(v, distance)) {
        backbone.attach(graph_, *link);
        distance[v] = distance[link->to] + 1;
      }
    }
    return backbone;
  }

 private:
  std::uint32_t place(Vertex v) const { return (*site_.routes.order)[graph_.slot(v)]; }

  const GraphLink* best_uplink(Vertex v, const std::vector<std::uint32_t>& distance) const {
    const GraphLink* best = nullptr;
    std::pair<std::uint32_t, std::uint32_t> best_score;
    for (const GraphLink& link : graph_.links_from(v)) {
      if (place(link.to) >= place(v) || distance[link.to] == kFarAway) continue;
      if (site_.previous.has_uplink(graph_, link)) return &link;
      const std::pair score{distance[link.to], scatter(link)};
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
};

}  // namespace

std::optional<Backbone> ordered_backbone(const BackboneSite& site, unsigned variant) {
  const auto& order = site.routes.order;
  if (!order || order->size() < site.graph.vertex_of_slot.size()) return std::nullopt;
  OrderedBackboneGrower grower{site, variant};
  // The first centre always serves unless the order has several tops.
  for (const Vertex centre : site.centres) {
    Backbone backbone = grower.grow_from(centre);
    const auto is_spanned = [&](Vertex v) { return backbone.spans(site.graph.slot(v)); };
    if (std::all_of(site.needed.begin(), site.needed.end(), is_spanned)) return backbone;
  }
  return std::nullopt;
}

}  // namespace weft
