#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "weft/fabric/mft.hpp"
#include "weft/routing/backbone_map.hpp"
#include "weft/routing/multicast_limits.hpp"
#include "weft/routing/routes.hpp"

namespace weft {

/// A membership that begins or ends. Several may use one port and MLID.
struct MemberChange {
  Lid mlid;
  PathHop attachment;
  bool joins = true;
  /// False for a port that only sends.
  bool receives = true;
  /// The group's.
  std::uint8_t service_level = 0;
  LinkCapacity needs;
};

/// What has happened since the last update of the trees.
struct TreeOrders {
  /// It may be later than the routes'.
  TopologyPtr topology;
  RoutesPtr routes;
  std::shared_ptr<const Options> options;
  /// In order.
  std::vector<std::vector<MemberChange>> changes;
  /// Switches whose tables may hold anything. No tree leads into one, so it is on no loop.
  std::set<SwitchIndex> excluded;
  /// Their blocks are to be written again.
  bool retries_excluded = false;
  /// The last update's later waves were not written.
  bool was_cut_short = false;
  /// For the first update: an earlier master's backbones, so that its groups get the same trees.
  std::shared_ptr<const BackboneMap> recalled;
};

/// Blocks that may be written in any order, sorted by switch.
using MftWave = std::vector<std::pair<MftAddress, MftBlock>>;

/// Keeps a tree for each MLID, and the tables that make them. It computes and nothing else.
///
/// Each tree is the part of a spanning tree that joins its members. Those spanning trees add no
/// credit loop to the unicast routes, and keep every link that stays valid from one update to the
/// next. A switch's block is written whole when a tree first needs it, since an earlier manager
/// may have left anything there.
class MulticastTrees {
 public:
  MulticastTrees();
  ~MulticastTrees();

  /// The blocks that take the switches from the last trees to the new ones. No packet can circle
  /// if each wave goes out only once the switches hold the one before, excluded ones aside.
  std::vector<MftWave> update(const TreeOrders& orders);

  const MulticastTables& tables() const;
  /// The same pointer until they change.
  std::shared_ptr<const BackboneMap> backbones();
  /// The highest MLID that has a tree, or `kNoLid`.
  Lid highest_mlid() const;
  /// For the operator, such as that some trees could not be kept free of credit loops.
  std::vector<std::string> problems() const;

 private:
  class Forest;
  std::unique_ptr<Forest> forest_;
};

/// The SL for groups that have no reason to prefer one: a lane beyond those of the engine if it
/// uses several and every link has one to spare, or else 0.
std::uint8_t spare_service_level(const Routes& routes);

}  // namespace weft
