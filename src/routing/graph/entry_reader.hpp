#pragma once

#include <cstdint>
#include <vector>

#include "weft/fabric/lft.hpp"
#include "weft/fabric/topology.hpp"

namespace weft {

/// Reads entries here and there, LID after rising LID, without looking each block up again.
class EntryReader {
 public:
  explicit EntryReader(const std::vector<Lft>& lfts) : lfts_{lfts}, blocks_(lfts.size()) {}

  const std::uint8_t& entry(SwitchIndex at, Lid lid) {
    Block& block = blocks_[at];
    const std::size_t index = lid.value() / kLidsPerBlock;
    if (block.index != index) {
      block = {index, lfts_[at].block(index).data()};
      __builtin_prefetch(block.ports + kLidsPerBlock);
    }
    return block.ports[lid.value() % kLidsPerBlock];
  }

  /// The tables are far larger than the cache, so reads that are known early should overlap.
  void prefetch_all(Lid lid) {
    for (SwitchIndex at = 0; at < blocks_.size(); ++at) __builtin_prefetch(&entry(at, lid));
  }

  /// Call it when the switch's table changes.
  void forget(SwitchIndex at) { blocks_[at] = {}; }

 private:
  struct Block {
    std::size_t index = kMaxLftBlocks;
    const std::uint8_t* ports = nullptr;
  };

  const std::vector<Lft>& lfts_;
  std::vector<Block> blocks_;
};

}  // namespace weft
