#pragma once

#include <optional>
#include <vector>

#include "routing/lanes/logical_links.hpp"

namespace weft {

struct MeshGeometry {
  /// Longest first.
  std::vector<int> sizes;
  /// By their coordinates, then those that are attached to the mesh without being part of it.
  std::vector<Vertex> switches;
};

/// Recognises a mesh or torus of 1 to 8 dimensions however it was cabled, even if some links and
/// switches are missing, and sorts each switch's links by dimension. Otherwise it changes nothing.
std::optional<MeshGeometry> analyse_mesh(LogicalLinks& links);

}  // namespace weft
