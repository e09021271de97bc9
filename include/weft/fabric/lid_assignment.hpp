#pragma once

#include <span>
#include <vector>

#include "weft/config/options.hpp"
#include "weft/fabric/stored_state.hpp"
#include "weft/fabric/topology.hpp"

namespace weft {

struct LidGrant {
  NodeRef node;
  Lid lid;
  std::uint8_t lmc = 0;
};

struct LidAssignment {
  std::vector<LidGrant> grants;
  /// Nodes for which no LID was left.
  std::vector<NodeRef> refused;
  /// The book with the grants in it, less the absent ports whose LIDs had to be reused.
  LidBook book;
};

/// Finds LIDs for the nodes whose `lid` is `kNoLid`; the others keep theirs.
///
/// A node gets its entry in the book, else the LID in its PortInfo if that is aligned and free,
/// else the lowest free range. `reassign_lids` skips the first two. The manager and the switches
/// come first, and a leaf's hosts get neighbouring LIDs, so that a fault touches few LFT blocks.
/// The result does not depend on the order of the topology's slots.
///
/// Absent ports keep their entries until nothing else is free. LIDs stay within the smallest
/// LinearFDBCap, except that the odd switch too small for this many nodes is ignored, and the
/// caller must route round it. Move the book in: copying it costs more than all the rest.
///
/// The `suspect` LIDs may be held by ports that cannot be read, and are spared like absent ports'.
LidAssignment assign_lids(const Topology& topology, LidBook book, const LidOptions& options,
                          std::span<const Lid> suspect = {});

/// The same from a manager's store. After another master, the LIDs that ports hold outrank it.
LidAssignment grant_lids(const Topology& topology, const LidBook& stored, const LidOptions& options,
                         bool follows_master, std::span<const Lid> suspect = {});

/// The same for a fabric from a file: a copy in which every node that fits has a LID.
Topology with_lids(Topology topology, const LidOptions& options = {});

}  // namespace weft
