#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "routing/lanes/logical_links.hpp"

namespace weft {

inline constexpr std::size_t kMostMeshLinks = 8;

/// The distances between the neighbours of one switch, by paths that avoid the switch.
/// In a mesh, perpendicular links give 2, and opposite ones 1 in a ring of three, 3 in a ring of
/// five and otherwise `kFar`. A ring of four is a square: two dimensions of size 2.
struct Neighbourhood {
  static constexpr std::uint8_t kPerpendicular = 2;
  /// This or more.
  static constexpr std::uint8_t kFar = 4;

  std::size_t size = 0;
  std::array<std::array<std::uint8_t, kMostMeshLinks>, kMostMeshLinks> distances{};
};

/// Empty for a switch that has more than `kMostMeshLinks` neighbours.
Neighbourhood neighbourhood_of(const LogicalLinks& links, Vertex centre);

/// Coefficients by rising power.
using Polynomial = std::array<std::int64_t, kMostMeshLinks + 1>;

/// det(xI - distances), which does not depend on how the ports are numbered.
Polynomial characteristic_polynomial(const Neighbourhood& neighbourhood);

/// The dimensions, 1 to 8, of the meshes and tori whose inner switches have this polynomial.
std::optional<unsigned> cartesian_dimensions(const Polynomial& polynomial);

}  // namespace weft
