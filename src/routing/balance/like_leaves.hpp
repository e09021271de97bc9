#pragma once

#include <vector>

#include "routing/balance/trunks.hpp"
#include "routing/graph/moves.hpp"

namespace weft {

/// Some targets of a batch whose hosts have the same trunk labels as earlier ones, the models. A
/// switch with the same exits towards both can copy its entries instead of choosing them.
struct LikeLeaves {
  /// By LID.
  struct Copy {
    std::size_t to;
    std::size_t from;
    std::size_t count;
  };

  TargetSet targets = 0;
  /// None for targets that are the first of their kind.
  TargetSet models = 0;
  std::vector<Copy> copies;
};

/// Every target is in one group, and each group comes after its models.
std::vector<LikeLeaves> group_like_leaves(const Trunks& trunks, std::span<const Vertex> targets);

}  // namespace weft
