#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "weft/fabric/mft.hpp"
#include "weft/routing/routes.hpp"

namespace weft {

/// Who uses one MLID. A port may be listed more than once. With no ports, the tree goes.
struct TreeDemand {
  struct End {
    NodeRef port;
    /// False for a port that only sends.
    bool receives = true;
  };

  std::uint8_t lane = 0;
  std::vector<End> ends;
};

/// The blocks that take the switches from the last trees to the new ones.
struct MulticastWrites {
  using Blocks = std::vector<std::pair<MftAddress, MftBlock>>;

  /// These add no link between switches, so in any order they cannot close a loop.
  Blocks first;
  /// These do. They may go out only once all of `first` is in place.
  Blocks second;
};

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

  /// `topology` says where the members are. MLIDs that are not in `changed` keep their demand, and
  /// their members must not have moved.
  MulticastWrites update(const TopologyPtr& topology, const RoutesPtr& routes,
                         const std::map<Lid, TreeDemand>& changed);

  const MulticastTables& tables() const;
  /// The highest MLID that has a tree, or `kNoLid`.
  Lid highest_mlid() const;
  /// For the operator, such as that some trees could not be kept free of credit loops.
  std::vector<std::string> problems() const;

 private:
  class Forest;
  std::unique_ptr<Forest> forest_;
};

/// The lane that each SL takes between switches. All zero if the engine tells no lanes apart.
SlToVlTable lanes_between_switches(const Options& options, const Routes& routes);

/// The SL for groups that have no reason to prefer one: a lane beyond those of the engine if it
/// uses several and every link has one to spare, or else 0.
std::uint8_t spare_service_level(const Routes& routes);

}  // namespace weft
