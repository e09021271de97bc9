#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "weft/base/parallel.hpp"
#include "weft/fabric/topology.hpp"

namespace weft {

/// The fewest links between each pair of switches. A host is one more beyond its switch.
struct HopMatrix {
  static constexpr std::uint8_t kUnreachable = 0xFF;

  std::size_t switch_count = 0;
  std::vector<std::uint8_t> hops;

  /// By the other switch's index.
  std::span<const std::uint8_t> from(SwitchIndex index) const {
    return {hops.data() + index * switch_count, switch_count};
  }
};

HopMatrix hop_matrix(const Topology& topology, Parallel& parallel = Parallel::serial());

}  // namespace weft
