#pragma once

#include <cstdint>

#include "weft/fabric/topology.hpp"

namespace weft {

/// Weighs hosts by their rates. Left to itself, a host sends and receives in proportion to its
/// rate, so a pair of hosts loads a link with the product of their weights.
class HostScale {
 public:
  explicit HostScale(const Topology& topology);

  /// From 1 to 4.
  std::uint8_t weight_of(const Node& host) const;
  /// Every host weighs 1.
  bool is_level() const { return heaviest_ == 1; }

 private:
  std::uint8_t weight_at(float slowness) const;

  float slowness_of_one_ = 0;
  std::uint8_t heaviest_ = 1;
};

}  // namespace weft
