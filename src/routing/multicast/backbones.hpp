#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "routing/multicast/backbone.hpp"

namespace weft {

/// The backbones in use, which together add no credit loop to the routes: several that obey the
/// routes' order, to share the load, or else one checked backbone for each lane.
class Backbones {
 public:
  /// Brings them up to date with the routes, and makes them span `switches` as well as those with
  /// hosts. Returns false, having done next to nothing, if they were good as they were.
  bool refresh(const RoutesPtr& routes, const std::set<SwitchIndex>& switches);

  const Backbone& for_group(Lid mlid, std::uint8_t lane);

 private:
  bool still_hold_for(const Routes& routes) const;
  bool span(SwitchIndex index) const;
  void survey(const std::set<SwitchIndex>& switches);
  std::vector<Vertex> centres_for(const Backbone& previous, unsigned variant) const;
  void grow_ordered();

  RoutesPtr routes_;
  /// What `graph_` points into. Its links between switches are those of `routes_`.
  RoutesPtr surveyed_;
  std::optional<SwitchGraph> graph_;
  std::vector<Vertex> needed_;
  /// Every switch, the most central first, and how many share the first place.
  std::vector<Vertex> by_centrality_;
  std::size_t most_central_count_ = 0;

  std::vector<Backbone> ordered_;
  /// By lane. Each is grown when it is first asked for, from the one that it replaces.
  std::map<std::uint8_t, Backbone> checked_;
  std::set<std::uint8_t> checked_are_fresh_;
};

}  // namespace weft
