#pragma once

#include <span>

#include "weft/routing/verifier.hpp"

namespace weft {

/// A pair of hosts whose route goes from one channel of a credit loop on to the next.
struct LoopPath {
  /// The place of the first of the two channels.
  std::size_t turn = 0;
  Lid source;
  Lid destination;
};

/// Up to `most_for_each_turn` of those, to different destinations.
std::vector<LoopPath> paths_round(const Routes& routes, std::span<const Channel> loop,
                                  std::size_t most_for_each_turn);

}  // namespace weft
