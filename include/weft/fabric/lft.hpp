#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "weft/wire/ids.hpp"
#include "weft/wire/mad.hpp"

namespace weft {

inline constexpr std::size_t kLidsPerBlock = 64;
inline constexpr std::size_t kMaxLftBlocks = 768;

/// The exit ports of 64 LIDs: what one SMP carries.
using LftBlock = SmpData;

constexpr std::size_t blocks_up_to(Lid top) { return top.value() / kLidsPerBlock + 1; }

/// A linear forwarding table: an immutable row plus the blocks that were changed since. Copies
/// share both until one is changed, so comparing related tables costs what differs between them.
class Lft {
 public:
  /// One exit port for each LID, in whole blocks. Engines fill one and hand it over.
  using Row = std::vector<LftBlock>;

  static constexpr LftBlock kEmptyBlock = [] {
    LftBlock block;
    block.fill(kNoPort.value());
    return block;
  }();

  Lft() = default;
  explicit Lft(Row row);

  std::size_t block_count() const;

  /// Blocks past the end are empty.
  const LftBlock& block(std::size_t index) const {
    if (patches_) {
      const auto patch = first_patch_from(index);
      if (patch != patches_->cend() && patch->index == index) return patch->block;
    }
    return row_block(index);
  }

  PortNum port(Lid lid) const {
    return PortNum{block(lid.value() / kLidsPerBlock)[lid.value() % kLidsPerBlock]};
  }

  void set_block(std::size_t index, const LftBlock& block);
  void set_port(Lid lid, PortNum port);

  /// Makes the changed blocks part of a new row, which is quicker to read but shared with no copy.
  void flatten();

  /// The indexes of the blocks that differ, in rising order.
  std::vector<std::uint16_t> blocks_differing_from(const Lft& other) const;

  bool operator==(const Lft& other) const { return blocks_differing_from(other).empty(); }

 private:
  struct Patch {
    std::uint16_t index;
    LftBlock block;
  };

  using Patches = std::vector<Patch>;

  Patches& own_patches();

  Patches::const_iterator first_patch_from(std::size_t index) const {
    // With no branch to mispredict, which `std::partition_point` does at every other step.
    auto first = patches_->cbegin();
    for (std::ptrdiff_t count = std::ssize(*patches_); count > 1; count -= count / 2) {
      first += first[count / 2 - 1].index < index ? count / 2 : 0;
    }
    return first + (first != patches_->cend() && first->index < index ? 1 : 0);
  }

  std::size_t row_size() const { return row_ ? row_size_ : 0; }
  const LftBlock& row_block(std::size_t index) const {
    return index < row_size() ? row_.get()[index] : kEmptyBlock;
  }

  /// Points at the row's first block, which spares each read of a cold table a cache miss.
  std::shared_ptr<const LftBlock> row_;
  /// It counts only while `row_` is set, since moving a table away leaves it as it was.
  std::size_t row_size_ = 0;
  /// Sorted, and each differs from the row. Null if there are none.
  std::shared_ptr<Patches> patches_;
};

}  // namespace weft
