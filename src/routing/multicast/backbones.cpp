#include "routing/multicast/backbones.hpp"

#include <algorithm>
#include <numeric>

#include "weft/fabric/mft.hpp"

namespace weft {
namespace {

bool have_same_switch_links(const Topology& before, const Topology& after) {
  const auto same_switch = [&](const auto& old_node, const auto& node) {
    if (old_node == node || !old_node || !node) return old_node == node;
    const auto same_link = [&](const Port& a, const Port& b) {
      return (!a.peer.is_switch() && !b.peer.is_switch()) ||
             (a.peer == b.peer && a.peer_port == b.peer_port && a.avoided == b.avoided &&
              LinkCapacity::at(before, *old_node, a) == LinkCapacity::at(after, *node, b));
    };
    return std::equal(old_node->ports.begin(), old_node->ports.end(), node->ports.begin(),
                      node->ports.end(), same_link);
  };
  return std::equal(before.switches.begin(), before.switches.end(), after.switches.begin(),
                    after.switches.end(), same_switch);
}

bool have_same_order(const Routes& a, const Routes& b) {
  return a.order == b.order || (a.order && b.order && *a.order == *b.order);
}

}  // namespace

void Backbones::need(SwitchIndex index, LinkCapacity capacity) {
  needs_have_grown_ |= needed_capacities_.insert(capacity).second;
  if (!needed_switches_.insert(index).second) return;
  if (survey_ && index < survey_->graph.vertex_of_slot.size() &&
      !std::binary_search(survey_->needed.begin(), survey_->needed.end(),
                          survey_->graph.vertex_of_slot[index])) {
    survey_.reset();
  }
  // A checked backbone spans every switch anyway.
  for (const Ordered& each : ordered_) {
    needs_have_grown_ |= obeys_order_ && each.is_fresh && !each.backbone.spans(index);
  }
}

bool Backbones::follow(const RoutesPtr& routes, const std::set<SwitchIndex>& excluded) {
  const RoutesPtr before = std::exchange(routes_, routes);
  bool in_doubt = std::exchange(needs_have_grown_, false) || !before;
  in_doubt |= std::exchange(excluded_, excluded) != excluded;
  if (!in_doubt && before == routes) return false;
  survey_.reset();
  in_doubt = in_doubt || !have_same_switch_links(*before->topology, *routes->topology) ||
             !have_same_order(*before, *routes);
  if (in_doubt) {
    for (Ordered& each : ordered_) {
      each.is_fresh = each.is_fresh && obeys_order_ && is_flawless(each.backbone);
    }
  }
  bool any_is_stale = in_doubt;
  for (auto& [lane, each] : checked_) {
    if (!each.turns || (!in_doubt && each.turns->still_cover(*before, *routes))) continue;
    each.turns.reset();
    any_is_stale = true;
  }
  return any_is_stale;
}

// The first groups each get their own, to share the load. Later ones go by the block, so that a
// block is written along one backbone and not along all of them.
const Backbone& Backbones::for_group(Lid mlid, std::uint8_t lane) {
  ordered(0);
  // With one lane for routing, unicast takes the same turns on whichever lane QoS puts it.
  if (!obeys_order_) return checked(routes_->lane_range() == LaneRange{} ? 0 : lane);
  const unsigned number = unsigned{mlid.value()} - kFirstMulticastLid.value();
  return ordered((number < kMlidsPerBlock ? number : number / kMlidsPerBlock) % kVariants);
}

std::shared_ptr<const BackboneMap> Backbones::map() {
  if (std::exchange(mapped_revisions_, revisions_) == revisions_) return map_;
  BackboneMap places;
  const auto add = [&](unsigned number, const Backbone& backbone) {
    for (SwitchIndex index = 0; index < backbone.uplinks.size(); ++index) {
      const Node* node = routes_->topology->find(NodeRef::to_switch(index));
      if (node == nullptr || !backbone.spans(index)) continue;
      places[{number, node->port_guid()}] = {
          index != backbone.top ? backbone.uplinks[index].port : kNoPort, index == backbone.centre};
    }
  };
  for (unsigned variant = 0; variant < kVariants; ++variant)
    add(variant, ordered_[variant].backbone);
  for (const auto& [lane, each] : checked_) add(kVariants + lane, each.backbone);
  if (places != *map_) map_ = std::make_shared<const BackboneMap>(std::move(places));
  return map_;
}

// They need not be trees, since growing only prefers their links.
void Backbones::recall(const BackboneMap& map, const Topology& topology) {
  constexpr unsigned kLanes = 16;
  for (std::uint8_t number = 0; number < kVariants + kLanes; ++number) {
    const auto first = map.lower_bound({number, Guid{}});
    if (first == map.end() || first->first.first != number) continue;
    Backbone& backbone = number < kVariants
                             ? ordered_[number].backbone
                             : checked_[static_cast<std::uint8_t>(number - kVariants)].backbone;
    backbone.uplinks.resize(topology.switches.size());
    backbone.revision = ++revisions_;
    for (SwitchIndex index = 0; index < topology.switches.size(); ++index) {
      const Node* node = topology.switches[index].get();
      const auto found = node != nullptr ? map.find({number, node->port_guid()}) : map.end();
      if (found == map.end()) continue;
      const auto [uplink, is_centre] = found->second;
      if (is_centre != 0) backbone.centre = index;
      if (uplink == kNoPort) backbone.top = index;
      if (uplink.value() >= node->ports.size() || !node->port(uplink).peer.is_switch()) continue;
      backbone.uplinks[index] = {node->port(uplink).peer.index, uplink,
                                 node->port(uplink).peer_port};
    }
  }
}

// How many kinds of group the link is too narrow for.
std::uint8_t Backbones::flaw_of(SwitchIndex index, PortNum number) const {
  constexpr std::uint8_t kUseless = 0xFF;
  const Node& node = *routes_->topology->switches[index];
  const Port& port = node.port(number);
  if (excluded_.contains(index) || excluded_.contains(port.peer.index)) return kUseless;
  const LinkCapacity link = LinkCapacity::at(*routes_->topology, node, port);
  return static_cast<std::uint8_t>(
      std::count_if(needed_capacities_.begin(), needed_capacities_.end(),
                    [link](LinkCapacity needs) { return !link.carries(needs); }));
}

// Growing such a backbone again would change nothing that matters.
bool Backbones::is_flawless(const Backbone& backbone) const {
  const auto find = [this](SwitchIndex index) {
    return routes_->topology->find(NodeRef::to_switch(index));
  };
  if (!routes_->order || routes_->order->size() < routes_->topology->switches.size()) return false;
  for (SwitchIndex index = 0; index < backbone.uplinks.size(); ++index) {
    const Backbone::Uplink& uplink = backbone.uplinks[index];
    if (uplink.parent == kNoSwitch) continue;
    const Node* node = find(index);
    if (node == nullptr || uplink.port.value() >= node->ports.size()) return false;
    const Port& port = node->port(uplink.port);
    if (port.peer != NodeRef::to_switch(uplink.parent) || port.peer_port != uplink.parent_port ||
        port.is_avoided() || uplink.flaw != 0 || flaw_of(index, uplink.port) != 0 ||
        (*routes_->order)[uplink.parent] >= (*routes_->order)[index]) {
      return false;
    }
  }
  return std::all_of(needed_switches_.begin(), needed_switches_.end(), [&](SwitchIndex index) {
    return backbone.spans(index) || find(index) == nullptr;
  });
}

const Backbones::Survey& Backbones::survey() {
  if (survey_) return *survey_;
  Survey survey{SwitchGraph{*routes_->topology}};
  const SwitchGraph& graph = survey.graph;
  survey.flaws.resize(graph.links.size());
  for (const GraphLink& link : graph.links) {
    if (link.from > link.to) continue;
    survey.flaws[graph.id_of(link)] = survey.flaws[link.reverse] =
        flaw_of(graph.slot(link.from), link.port);
  }
  for (Vertex v = 0; v < graph.size(); ++v) {
    if (graph.host_count(v) > 0 || needed_switches_.contains(graph.slot(v)))
      survey.needed.push_back(v);
  }
  survey.rank_by_centrality();
  return *(survey_ = std::move(survey));
}

void Backbones::Survey::rank_by_centrality() {
  constexpr std::size_t kSamples = 12;
  std::vector<std::uint32_t> reach(graph.size(), 0);
  const std::size_t samples = std::min(kSamples, needed.size());
  for (std::size_t sample = 0; sample < samples; ++sample) {
    const auto distances = distances_from(graph, {&needed[sample * needed.size() / samples], 1});
    for (Vertex v = 0; v < graph.size(); ++v) reach[v] = std::max(reach[v], distances[v]);
  }
  by_centrality.resize(graph.size());
  std::iota(by_centrality.begin(), by_centrality.end(), Vertex{0});
  std::sort(by_centrality.begin(), by_centrality.end(), [&reach](Vertex a, Vertex b) {
    return std::pair{reach[a], a} < std::pair{reach[b], b};
  });
  most_central_count = static_cast<std::size_t>(
      reach.empty() ? 0 : std::count(reach.begin(), reach.end(), reach[by_centrality[0]]));
}

std::vector<Vertex> Backbones::Survey::centres_for(const Backbone& previous,
                                                   unsigned variant) const {
  constexpr std::size_t kTries = 24;
  std::vector<Vertex> centres;
  const auto& vertices = graph.vertex_of_slot;
  if (previous.centre < vertices.size() && vertices[previous.centre] != kNoVertex) {
    centres.push_back(vertices[previous.centre]);
  }
  const std::size_t first = variant * most_central_count / kVariants;
  for (std::size_t step = 0; step < std::min(kTries, by_centrality.size()); ++step) {
    centres.push_back(by_centrality[(first + step) % by_centrality.size()]);
  }
  return centres;
}

const Backbone& Backbones::ordered(unsigned variant) {
  auto& [backbone, is_fresh] = ordered_[variant];
  if (std::exchange(is_fresh, true)) return backbone;
  const Survey& site = survey();
  const std::vector<Vertex> centres = site.centres_for(backbone, variant);
  auto grown =
      ordered_backbone({site.graph, *routes_, site.flaws, site.needed, centres, backbone}, variant);
  if (variant == 0) obeys_order_ = grown.has_value();
  replace(backbone, grown ? std::move(*grown) : ordered_[0].backbone);
  return backbone;
}

const Backbone& Backbones::checked(std::uint8_t lane) {
  auto& [backbone, turns] = checked_[lane];
  if (turns) return backbone;
  turns.emplace(*routes_, lane);
  const Survey& site = survey();
  const std::vector<Vertex> centres = site.centres_for(backbone, 0);
  replace(backbone, centres.empty() ? Backbone{}
                                    : checked_backbone({site.graph, *routes_, site.flaws,
                                                        site.needed, centres, backbone},
                                                       *turns));
  return backbone;
}

// A link with a flaw may have grown narrower still, so the trees that cross it must look again.
void Backbones::replace(Backbone& backbone, Backbone grown) {
  const auto has_flaw = [](const Backbone::Uplink& uplink) { return uplink.flaw != 0; };
  const bool is_same = grown.uplinks == backbone.uplinks && grown.top == backbone.top &&
                       std::none_of(grown.uplinks.begin(), grown.uplinks.end(), has_flaw);
  grown.revision = is_same ? backbone.revision : ++revisions_;
  backbone = std::move(grown);
}

}  // namespace weft
