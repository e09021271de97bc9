#include "weft/fabric/lft.hpp"

namespace weft {

std::size_t Lft::block_count() const {
  const std::size_t patched = patches_.empty() ? 0 : patches_.back().index + std::size_t{1};
  return std::max(patched, row_ ? row_->size() : 0);
}

void Lft::set_block(std::size_t index, const LftBlock& block) {
  const auto patch = patches_.begin() + (first_patch_from(index) - patches_.cbegin());
  const bool patched = patch != patches_.end() && patch->index == index;
  if (block == row_block(index)) {
    if (patched) patches_.erase(patch);
  } else if (patched) {
    patch->block = block;
  } else {
    patches_.insert(patch, {static_cast<std::uint16_t>(index), block});
  }
}

void Lft::set_port(Lid lid, PortNum port) {
  LftBlock changed = block(lid.value() / kLidsPerBlock);
  changed[lid.value() % kLidsPerBlock] = port.value();
  set_block(lid.value() / kLidsPerBlock, changed);
}

std::vector<std::uint16_t> Lft::blocks_differing_from(const Lft& other) const {
  std::vector<std::uint16_t> indexes;
  const auto compare = [&](std::size_t index) {
    if (block(index) != other.block(index)) indexes.push_back(static_cast<std::uint16_t>(index));
  };
  if (row_ != other.row_) {
    const std::size_t count = std::max(block_count(), other.block_count());
    for (std::size_t index = 0; index < count; ++index) compare(index);
    return indexes;
  }
  for (const Patch& patch : patches_) compare(patch.index);
  for (const Patch& patch : other.patches_) compare(patch.index);
  std::sort(indexes.begin(), indexes.end());
  indexes.erase(std::unique(indexes.begin(), indexes.end()), indexes.end());
  return indexes;
}

Lft Lft::flattened() const {
  Row row(block_count());
  for (std::size_t index = 0; index < row.size(); ++index) row[index] = block(index);
  return Lft{std::move(row)};
}

}  // namespace weft
