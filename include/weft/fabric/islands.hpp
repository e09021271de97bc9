#pragma once

#include <numeric>
#include <vector>

#include "weft/fabric/topology.hpp"

namespace weft {

/// Which switches the links so far have joined.
class Islands {
 public:
  explicit Islands(std::size_t switches) : parents_(switches) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  /// The switch that stands for the island.
  SwitchIndex of(SwitchIndex index) {
    while (parents_[index] != index) index = parents_[index] = parents_[parents_[index]];
    return index;
  }

  /// False if they were joined already.
  bool join(SwitchIndex one, SwitchIndex other) {
    const SwitchIndex from = of(one);
    const SwitchIndex to = of(other);
    parents_[from] = to;
    return from != to;
  }

 private:
  std::vector<SwitchIndex> parents_;
};

}  // namespace weft
