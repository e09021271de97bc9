#pragma once

#include "weft/wire/ids.hpp"

namespace weft {

// Weft's own entries in `guid2mkey` are under GUIDs that no port has, so that OpenSM still reads
// it.
inline constexpr Guid kRandomSeedEntry{0xFFFF'FFFF'FFFF'FF00};
inline constexpr Guid kFirstPendingKey{0xFFFF'FFFF'FFFF'FF40};
inline constexpr Guid kFirstPendingSeed{0xFFFF'FFFF'FFFF'FF80};

/// Its value has never been sent to a port.
constexpr bool is_seed_entry(Guid entry) {
  return entry == kRandomSeedEntry || entry >= kFirstPendingSeed;
}

}  // namespace weft
