#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "routing/multicast/backbone.hpp"
#include "routing/multicast/unicast_turns.hpp"
#include "weft/routing/backbone_map.hpp"
#include "weft/routing/multicast_limits.hpp"

namespace weft {

/// The backbones in use, which together add no credit loop to the routes: several that obey the
/// routes' order, to share the load, or else one checked backbone for each lane.
/// Each is grown when it is first asked for, from the one that it replaces.
class Backbones {
 public:
  /// From the next `follow` on they span this switch as well as those with hosts, and prefer links
  /// that carry this much.
  void need(SwitchIndex index, LinkCapacity capacity);
  /// Returns false, having done next to nothing, if all are good as they are.
  bool follow(const RoutesPtr& routes, const std::set<SwitchIndex>& excluded);

  const Backbone& for_group(Lid mlid, std::uint8_t lane);

  /// The same pointer until a backbone changes.
  std::shared_ptr<const BackboneMap> map();
  /// Before the first is grown: each takes the place of one of these, whose links it keeps.
  void recall(const BackboneMap& map, const Topology& topology);

 private:
  /// In a map the checked ones follow these, by lane.
  static constexpr unsigned kVariants = 8;

  struct Ordered {
    Backbone backbone;
    bool is_fresh = false;
  };

  struct Checked {
    Backbone backbone;
    /// What it was checked against. Nothing if it must be grown again.
    std::optional<UnicastTurns> turns;
  };

  /// What growing needs to know of the present routes.
  struct Survey {
    SwitchGraph graph;
    std::vector<std::uint8_t> flaws;
    std::vector<Vertex> needed;
    /// Every switch, the most central first, and how many share the first place.
    std::vector<Vertex> by_centrality;
    std::size_t most_central_count = 0;

    void rank_by_centrality();
    std::vector<Vertex> centres_for(const Backbone& previous, unsigned variant) const;
  };

  std::uint8_t flaw_of(SwitchIndex index, PortNum port) const;
  bool is_flawless(const Backbone& backbone) const;
  const Survey& survey();
  const Backbone& ordered(unsigned variant);
  const Backbone& checked(std::uint8_t lane);
  void replace(Backbone& backbone, Backbone grown);

  RoutesPtr routes_;
  std::set<SwitchIndex> excluded_;
  std::set<SwitchIndex> needed_switches_;
  std::set<LinkCapacity> needed_capacities_;
  bool needs_have_grown_ = false;
  std::optional<Survey> survey_;

  /// The first variant decides, since the two kinds together could close a loop.
  bool obeys_order_ = false;
  std::array<Ordered, kVariants> ordered_;
  /// By lane.
  std::map<std::uint8_t, Checked> checked_;
  std::uint64_t revisions_ = 0;
  std::shared_ptr<const BackboneMap> map_ = std::make_shared<BackboneMap>();
  std::uint64_t mapped_revisions_ = 0;
};

}  // namespace weft
