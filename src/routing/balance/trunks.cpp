#include "routing/balance/trunks.hpp"

#include <algorithm>
#include <tuple>

namespace weft {

struct Trunks::Growing {
  /// `kNoLid` for a gap.
  Lid lid;
  Vertex start;
  TrunkLabel label;
  /// By the height that it climbs from.
  std::array<LinkId, TrunkLabel::kHeightsWithCables> links{kNoLink, kNoLink, kNoLink, kNoLink};
};

namespace {

/// How many of the trunks that reach a switch go on. A few left over would double the load on as
/// many links, so they end here, and their traffic arrives over all the links.
std::uint32_t trunks_that_climb(std::uint32_t arriving, std::size_t links) {
  if (links == 0) return 0;
  const auto left_over = static_cast<std::uint32_t>(arriving % links);
  return arriving > links && 2 * left_over <= links ? arriving - left_over : arriving;
}

}  // namespace

Trunks::Trunks(const EngineInput& input, const Heights& heights, std::span<const HostTurn> turns)
    : graph_{input.graph},
      planes_{planes_of(graph_, heights)},
      climbs_(graph_.size()),
      ends_(graph_.size()),
      steps_(graph_.size()) {
  list_climbs(input, heights);
  for (const GraphLink& link : graph_.links) slot_beyond_.push_back(graph_.slot(link.to));
  unsigned most_lids = 0;
  for (const Endpoint& host : graph_.hosts)
    most_lids = std::max<unsigned>(most_lids, host.lid_count);

  // The LIDs at each offset are routed by themselves, starting one plane further on.
  const std::vector<int> tiers = distinct_heights(heights);
  std::vector<Growing> trunks;
  trunks.reserve(turns.size());
  for (unsigned offset = 0; offset < most_lids; ++offset) {
    const std::size_t first = trunks.size();
    for (const HostTurn& turn : turns) {
      if (turn.host != nullptr && offset >= turn.host->lid_count) continue;
      const Lid lid = turn.host != nullptr ? Lid{turn.host->lid.value() + offset} : kNoLid;
      trunks.push_back({lid, turn.at, {.top = turn.at}});
    }
    for (const int height : tiers)
      climb_from(height, heights, offset, std::span{trunks}.subspan(first));
  }
  for (Growing& trunk : trunks) note_cables(trunk, input.hops);
  label(std::move(trunks));
}

void Trunks::list_climbs(const EngineInput& input, const Heights& heights) {
  for (Vertex v = 0; v < graph_.size(); ++v) {
    std::vector<LinkId>& climbs = climbs_[v] = links_in_search_order(graph_, input.options, v);
    std::erase_if(climbs,
                  [&](LinkId link) { return heights[graph_.links[link].to] <= heights[v]; });
    if (input.options.port_search_order.contains(graph_.node(v).node_guid())) continue;
    std::sort(climbs.begin(), climbs.end(), [&](LinkId a, LinkId b) {
      const Vertex above_a = graph_.links[a].to;
      const Vertex above_b = graph_.links[b].to;
      return std::tie(planes_[above_a], above_a, a) < std::tie(planes_[above_b], above_b, b);
    });
  }
}

void Trunks::climb_from(int height, const Heights& heights, unsigned rotation,
                        std::span<Growing> trunks) {
  std::vector<std::uint32_t> room(graph_.size());
  for (const Growing& trunk : trunks) {
    if (heights[trunk.label.top] == height) ++room[trunk.label.top];
  }
  for (Vertex v = 0; v < graph_.size(); ++v)
    room[v] = trunks_that_climb(room[v], climbs_[v].size());

  // A link's own count matters most, then its plane's, then that of the switch above.
  constexpr int kCountBits = 20;
  std::vector<std::uint16_t> on_link(graph_.links.size());
  std::vector<std::uint32_t> in_plane(graph_.size());
  std::vector<std::uint32_t> at_switch(graph_.size());
  const auto crowding = [&](LinkId link) {
    const Vertex above = graph_.links[link].to;
    return (std::uint64_t{on_link[link]} << kCountBits | in_plane[planes_[above]]) << kCountBits |
           at_switch[above];
  };
  for (Growing& trunk : trunks) {
    const Vertex v = trunk.label.top;
    if (room[v] == 0 || heights[v] != height) continue;
    --room[v];
    const std::vector<LinkId>& climbs = climbs_[v];
    std::size_t at = rotation % climbs.size();
    LinkId best = climbs[at];
    std::uint64_t least = crowding(best);
    for (std::size_t tried = 1; tried < climbs.size(); ++tried) {
      if (++at == climbs.size()) at = 0;
      const std::uint64_t crowd = crowding(climbs[at]);
      if (crowd < least) std::tie(least, best) = std::tie(crowd, climbs[at]);
    }
    ++on_link[best];
    ++in_plane[planes_[graph_.links[best].to]];
    ++at_switch[graph_.links[best].to];
    take_step(trunk, best, height);
  }
}

void Trunks::take_step(Growing& trunk, LinkId link, int height) {
  const Vertex above = graph_.links[link].to;
  TrunkLabel& label = trunk.label;
  if (height >= 0 && height < TrunkLabel::kHeightsWithCables) {
    trunk.links[static_cast<std::size_t>(height)] = link;
  }
  if (label.plane == kNoVertex) label.plane = planes_[above];
  label.top = above;
  if (trunk.lid != kNoLid) steps_[trunk.start].push_back({trunk.lid, link});
}

void Trunks::note_cables(Growing& trunk, const HopMatrix& hops) const {
  const std::span<const std::uint8_t> to_top = hops.from(graph_.slot(trunk.label.top));
  for (std::size_t height = 0; height < trunk.links.size(); ++height) {
    const LinkId taken = trunk.links[height];
    if (taken == kNoLink) continue;
    const Vertex from = graph_.links[taken].from;
    const std::uint8_t here = to_top[graph_.slot(from)];
    TrunkLabel::Cable cable{0, 0};
    for (const LinkId link : climbs_[from]) {
      if (link == taken) cable.index = cable.count;
      cable.count = static_cast<std::uint8_t>(cable.count +
                                              (link == taken || to_top[slot_beyond_[link]] < here));
    }
    trunk.label.cables[height] = cable;
  }
}

void Trunks::label(std::vector<Growing> trunks) {
  std::erase_if(trunks, [](const Growing& trunk) { return trunk.lid == kNoLid; });
  for (Growing& trunk : trunks) {
    if (trunk.label.plane == kNoVertex) trunk.label = {};
  }
  std::vector<Lid> first_lids(graph_.size(), kMaxUnicastLid);
  for (const Growing& trunk : trunks) {
    first_lids[trunk.start] = std::min(first_lids[trunk.start], trunk.lid);
  }
  // By leaf and host within a label, so that the LIDs of either take different ports where they
  // spread, though a leaf's are not consecutive.
  std::sort(trunks.begin(), trunks.end(), [&](const Growing& a, const Growing& b) {
    return std::tie(a.label, first_lids[a.start], a.lid) <
           std::tie(b.label, first_lids[b.start], b.lid);
  });
  std::uint32_t serial = 0;
  for (const Growing& trunk : trunks) {
    if (labels_.empty() || labels_.back() != trunk.label) labels_.push_back(trunk.label);
    ends_[trunk.start].push_back(
        {trunk.lid, static_cast<std::uint16_t>(labels_.size() - 1), serial++});
  }
}

}  // namespace weft
