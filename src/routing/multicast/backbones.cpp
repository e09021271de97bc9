#include "routing/multicast/backbones.hpp"

#include <algorithm>
#include <numeric>

namespace weft {
namespace {

constexpr unsigned kBackboneVariants = 8;

bool same_switch_links(const Node* before, const Node* after) {
  if (before == after) return true;
  if (before == nullptr || after == nullptr) return false;
  const auto same = [](const Port& a, const Port& b) {
    return (!a.peer.is_switch() && !b.peer.is_switch()) ||
           (a.peer == b.peer && a.peer_port == b.peer_port && a.avoided == b.avoided);
  };
  return std::equal(before->ports.begin(), before->ports.end(), after->ports.begin(),
                    after->ports.end(), same);
}

}  // namespace

bool Backbones::refresh(const RoutesPtr& routes, const std::set<SwitchIndex>& switches) {
  const auto is_served = [&](SwitchIndex index) {
    return span(index) || routes->topology->find(NodeRef::to_switch(index)) == nullptr;
  };
  const bool good = routes_ && (routes == routes_ || still_hold_for(*routes)) &&
                    std::all_of(switches.begin(), switches.end(), is_served);
  routes_ = routes;
  if (good) return false;
  survey(switches);
  checked_are_fresh_.clear();
  grow_ordered();
  return true;
}

const Backbone& Backbones::for_group(Lid mlid, std::uint8_t lane) {
  if (!ordered_.empty()) return ordered_[mlid.value() % ordered_.size()];
  // With one lane for routing, unicast takes the same turns on whichever lane QoS puts it.
  if (surveyed_->lane_range() == LaneRange{}) lane = 0;
  Backbone& backbone = checked_[lane];
  if (checked_are_fresh_.insert(lane).second) {
    const std::vector<Vertex> centres = centres_for(backbone, 0);
    backbone = centres.empty()
                   ? Backbone{}
                   : checked_backbone({*graph_, *surveyed_, needed_, centres, backbone}, lane);
  }
  return backbone;
}

bool Backbones::still_hold_for(const Routes& routes) const {
  const auto& before = routes_->topology->switches;
  const auto& after = routes.topology->switches;
  const auto same = [](const auto& a, const auto& b) {
    return same_switch_links(a.get(), b.get());
  };
  if (!std::equal(before.begin(), before.end(), after.begin(), after.end(), same)) return false;
  if (!ordered_.empty()) return routes.order && *routes.order == *routes_->order;
  // A host that comes may put to use turns that the tables held all along.
  const auto& old_hosts = routes_->topology->hosts;
  const auto& hosts = routes.topology->hosts;
  for (std::size_t index = 0; index < hosts.size(); ++index) {
    if (hosts[index] && (index >= old_hosts.size() || !old_hosts[index])) return false;
  }
  return routes.order == routes_->order && routes.lanes == routes_->lanes &&
         routes.lfts == routes_->lfts;
}

bool Backbones::span(SwitchIndex index) const {
  return std::all_of(ordered_.begin(), ordered_.end(),
                     [index](const Backbone& backbone) { return backbone.spans(index); });
}

void Backbones::survey(const std::set<SwitchIndex>& switches) {
  constexpr std::size_t kSamples = 12;
  surveyed_ = routes_;
  const SwitchGraph& graph = graph_.emplace(*surveyed_->topology);
  needed_.clear();
  for (Vertex v = 0; v < graph.size(); ++v) {
    if (graph.host_count(v) > 0 || switches.contains(graph.slot(v))) needed_.push_back(v);
  }

  std::vector<std::uint32_t> reach(graph.size(), 0);
  const std::size_t samples = std::min(kSamples, needed_.size());
  for (std::size_t sample = 0; sample < samples; ++sample) {
    const auto distances = distances_from(graph, {&needed_[sample * needed_.size() / samples], 1});
    for (Vertex v = 0; v < graph.size(); ++v) reach[v] = std::max(reach[v], distances[v]);
  }
  by_centrality_.resize(graph.size());
  std::iota(by_centrality_.begin(), by_centrality_.end(), Vertex{0});
  std::sort(by_centrality_.begin(), by_centrality_.end(), [&reach](Vertex a, Vertex b) {
    return std::pair{reach[a], a} < std::pair{reach[b], b};
  });
  most_central_count_ = static_cast<std::size_t>(
      reach.empty() ? 0 : std::count(reach.begin(), reach.end(), reach[by_centrality_[0]]));
}

std::vector<Vertex> Backbones::centres_for(const Backbone& previous, unsigned variant) const {
  constexpr std::size_t kTries = 24;
  std::vector<Vertex> centres;
  const auto& vertices = graph_->vertex_of_slot;
  if (previous.centre < vertices.size() && vertices[previous.centre] != kNoVertex) {
    centres.push_back(vertices[previous.centre]);
  }
  const std::size_t first = variant * most_central_count_ / kBackboneVariants;
  for (std::size_t step = 0; step < std::min(kTries, by_centrality_.size()); ++step) {
    centres.push_back(by_centrality_[(first + step) % by_centrality_.size()]);
  }
  return centres;
}

void Backbones::grow_ordered() {
  ordered_.resize(kBackboneVariants);
  for (unsigned variant = 0; variant < kBackboneVariants; ++variant) {
    const Backbone& previous = ordered_[variant];
    const std::vector<Vertex> centres = centres_for(previous, variant);
    auto grown = ordered_backbone({*graph_, *surveyed_, needed_, centres, previous}, variant);
    if (!grown && variant == 0) return ordered_.clear();
    ordered_[variant] = grown ? std::move(*grown) : ordered_[0];
  }
}

}  // namespace weft
