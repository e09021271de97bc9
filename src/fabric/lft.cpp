#include "weft/fabric/lft.hpp"

#include <span>

namespace weft {

Lft::Lft(Row row) : row_size_{row.size()} {
  const auto owner = std::make_shared<const Row>(std::move(row));
  row_ = {owner, owner->data()};
}

std::size_t Lft::block_count() const {
  const std::size_t patched = patches_ ? patches_->back().index + std::size_t{1} : 0;
  return std::max(patched, row_size());
}

Lft::Patches& Lft::own_patches() {
  // Dropping this reference orders what follows after the reads of a thread that has just let go.
  const std::shared_ptr<Patches> held = patches_;
  if (held.use_count() != 2) patches_ = std::make_shared<Patches>(held ? *held : Patches{});
  return *patches_;
}

void Lft::set_block(std::size_t index, const LftBlock& block) {
  if (block == this->block(index)) return;
  Patches& patches = own_patches();
  const auto patch = patches.begin() + (first_patch_from(index) - patches.cbegin());
  if (patch == patches.end() || patch->index != index) {
    patches.insert(patch, {static_cast<std::uint16_t>(index), block});
  } else if (block != row_block(index)) {
    patch->block = block;
  } else {
    patches.erase(patch);
    if (patches.empty()) patches_ = nullptr;
  }
}

void Lft::set_port(Lid lid, PortNum port) {
  LftBlock changed = block(lid.value() / kLidsPerBlock);
  changed[lid.value() % kLidsPerBlock] = port.value();
  set_block(lid.value() / kLidsPerBlock, changed);
}

void Lft::flatten() {
  if (!patches_) return;
  Row row(row_.get(), row_.get() + row_size());
  row.resize(block_count(), kEmptyBlock);
  for (const Patch& patch : *patches_) row[patch.index] = patch.block;
  *this = Lft{std::move(row)};
}

std::vector<std::uint16_t> Lft::blocks_differing_from(const Lft& other) const {
  std::vector<std::uint16_t> indexes;
  if (row_ != other.row_) {
    const std::size_t count = std::max(block_count(), other.block_count());
    for (std::size_t index = 0; index < count; ++index) {
      if (block(index) != other.block(index)) indexes.push_back(static_cast<std::uint16_t>(index));
    }
    return indexes;
  }
  if (patches_ == other.patches_) return indexes;

  std::span<const Patch> ours;
  std::span<const Patch> theirs;
  if (patches_) ours = *patches_;
  if (other.patches_) theirs = *other.patches_;
  while (!ours.empty() || !theirs.empty()) {
    if (ours.empty() || (!theirs.empty() && theirs[0].index < ours[0].index))
      std::swap(ours, theirs);
    const bool in_both = !theirs.empty() && theirs[0].index == ours[0].index;
    if (!in_both || ours[0].block != theirs[0].block) indexes.push_back(ours[0].index);
    ours = ours.subspan(1);
    if (in_both) theirs = theirs.subspan(1);
  }
  return indexes;
}

}  // namespace weft
