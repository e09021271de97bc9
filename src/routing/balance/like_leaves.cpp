#include "routing/balance/like_leaves.hpp"

#include <algorithm>

namespace weft {
namespace {

bool continues(const LikeLeaves::Copy& earlier, const LikeLeaves::Copy& later) {
  return earlier.to + earlier.count == later.to && earlier.from + earlier.count == later.from;
}

std::vector<LikeLeaves::Copy> copies_between(std::span<const TrunkEnd> leaf,
                                             std::span<const TrunkEnd> model) {
  std::vector<LikeLeaves::Copy> copies;
  for (std::size_t at = 0; at < leaf.size(); ++at) {
    const LikeLeaves::Copy one{leaf[at].lid.value(), model[at].lid.value(), 1};
    if (!copies.empty() && continues(copies.back(), one)) {
      ++copies.back().count;
    } else {
      copies.push_back(one);
    }
  }
  return copies;
}

}  // namespace

std::vector<LikeLeaves> group_like_leaves(const Trunks& trunks, std::span<const Vertex> targets) {
  std::vector<LikeLeaves> groups(1);
  std::vector<std::vector<TrunkEnd>> ends;
  for (std::size_t bit = 0; bit < targets.size(); ++bit) {
    const std::span<const TrunkEnd> unsorted = trunks.ends_on(targets[bit]);
    std::ranges::sort(ends.emplace_back(unsorted.begin(), unsorted.end()), {}, &TrunkEnd::lid);
    std::size_t model = 0;
    while (!std::ranges::equal(ends[model], ends[bit], {}, &TrunkEnd::label, &TrunkEnd::label))
      ++model;
    std::vector<LikeLeaves::Copy> copies = copies_between(ends[bit], ends[model]);
    // Scattered LIDs are quicker to fill than to copy.
    if (model == bit || 2 * copies.size() >= ends[bit].size()) {
      groups.front().targets |= TargetSet{1} << bit;
      continue;
    }
    if (std::ranges::equal(groups.back().copies, copies, continues)) {
      for (std::size_t at = 0; at < copies.size(); ++at)
        groups.back().copies[at].count += copies[at].count;
    } else {
      groups.push_back({.copies = std::move(copies)});
    }
    groups.back().targets |= TargetSet{1} << bit;
    groups.back().models |= TargetSet{1} << model;
  }
  return groups;
}

}  // namespace weft
