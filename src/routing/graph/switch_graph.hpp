#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "routing/graph/network.hpp"

namespace weft {

/// A switch that is present, numbered by rising GUID. Unlike a `SwitchIndex` it does not depend on
/// the order of the topology's slots, so it is safe to break ties with.
using Vertex = std::uint32_t;
/// One direction of one cable: a place in `SwitchGraph::links`.
using LinkId = std::uint32_t;

inline constexpr Vertex kNoVertex = std::numeric_limits<Vertex>::max();
inline constexpr LinkId kNoLink = std::numeric_limits<LinkId>::max();

struct GraphLink {
  Vertex from;
  Vertex to;
  LinkId reverse;
  /// On `from`.
  PortNum port;
};

/// Something to route to: a host that has a LID and is cabled to a switch, or a switch itself.
struct Endpoint {
  const Node* node;
  NodeRef ref;
  /// The switch that delivers, and by which port.
  Vertex at;
  PortNum port;
  Lid lid;
  /// 0 for a switch that has no LID. A weightless host, if it has one, then stands in for it.
  std::uint16_t lid_count;
};

/// A network as the engines walk it: only the switches that are present and the usable links,
/// numbered with no gaps. It may have several parts.
///
/// It is an index of one `Network` for one pass, and decides nothing itself. The two cannot share
/// a numbering: repair needs numbers that stay the same as switches and links come and go, while
/// engines need numbers that depend on the fabric alone, or its history would change the tables.
struct SwitchGraph {
  /// The topology must outlive the graph.
  explicit SwitchGraph(const Network& network);
  explicit SwitchGraph(const Topology& topology);

  const Topology* topology;
  /// By vertex.
  std::vector<Endpoint> switches;
  /// By `SwitchIndex`; `kNoVertex` for an empty slot.
  std::vector<Vertex> vertex_of_slot;
  /// Sorted by `from`, then by port. Those of `v` start at `first_link[v]`.
  std::vector<GraphLink> links;
  std::vector<LinkId> first_link;
  /// By link.
  std::vector<float> slowness;
  /// The hosts that weigh, sorted by switch, then by description, then by GUID. Those of `v` start
  /// at `first_host[v]`.
  std::vector<Endpoint> hosts;
  std::vector<std::uint32_t> first_host;
  /// The other hosts, by switch. Their LIDs take the routes of their switch's.
  std::vector<Endpoint> weightless;
  Lid top_lid;

  Vertex size() const { return static_cast<Vertex>(switches.size()); }
  const Node& node(Vertex v) const { return *switches[v].node; }
  SwitchIndex slot(Vertex v) const { return switches[v].ref.index; }

  std::span<const GraphLink> links_from(Vertex v) const {
    return {links.data() + first_link[v], links.data() + first_link[v + 1]};
  }
  LinkId id_of(const GraphLink& link) const { return static_cast<LinkId>(&link - links.data()); }

  std::span<const Endpoint> hosts_on(Vertex v) const {
    return {hosts.data() + first_host[v], hosts.data() + first_host[v + 1]};
  }
  std::uint32_t host_count(Vertex v) const { return first_host[v + 1] - first_host[v]; }

  bool has_one_rate() const;

  /// `kNoVertex` if no switch has this node GUID.
  Vertex find_switch(Guid guid) const;
};

inline constexpr std::uint32_t kFarAway = std::numeric_limits<std::uint32_t>::max();

/// By vertex: the fewest links to any of `sources`, or `kFarAway`.
std::vector<std::uint32_t> distances_from(const SwitchGraph& graph,
                                          std::span<const Vertex> sources);

}  // namespace weft
