#pragma once

#include <algorithm>
#include <span>

#include "weft/wire/mad.hpp"

namespace weft {

inline constexpr std::size_t kPKeysPerBlock = 32;

constexpr std::size_t pkey_block_count(std::size_t keys) {
  return (keys + kPKeysPerBlock - 1) / kPKeysPerBlock;
}

constexpr bool is_empty_slot(PKey key) { return (key.value() & 0x7FFF) == 0; }

inline bool pkey_block_holds(const SmpData& data, std::size_t block, std::span<const PKey> table) {
  for (unsigned slot = 0; slot < kPKeysPerBlock; ++slot) {
    const std::size_t at = block * kPKeysPerBlock + slot;
    const PKey found{Bits{16 * slot, 16}.read(data.data())};
    if (at < table.size() && found != table[at] &&
        !(is_empty_slot(found) && is_empty_slot(table[at])))
      return false;
  }
  return true;
}

inline SmpData encode_pkey_block(std::span<const PKey> table, std::size_t block) {
  SmpData data{};
  for (unsigned slot = 0; slot < kPKeysPerBlock; ++slot) {
    const std::size_t at = block * kPKeysPerBlock + slot;
    if (at < table.size()) Bits{16 * slot, 16}.write(data.data(), table[at].value());
  }
  return data;
}

inline void decode_pkey_block(const SmpData& data, std::size_t block, std::span<PKey> table) {
  for (unsigned slot = 0; slot < kPKeysPerBlock; ++slot) {
    const std::size_t at = block * kPKeysPerBlock + slot;
    if (at < table.size()) table[at] = PKey{Bits{16 * slot, 16}.read(data.data())};
  }
}

}  // namespace weft
