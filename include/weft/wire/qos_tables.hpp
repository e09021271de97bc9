#pragma once

#include <array>
#include <cstdint>

#include "weft/wire/mad.hpp"

namespace weft {

struct SlToVlTable : Layout<SlToVlTable, 8> {
  static constexpr std::uint8_t kDrop = 15;
  static constexpr At<std::uint8_t> lane_of(unsigned service_level) {
    return {4 * service_level, 4};
  }
};

struct VlArbitrationBlock : Layout<VlArbitrationBlock, 64> {
  static constexpr unsigned kEntries = 32;
  static constexpr At<std::uint8_t> lane_of(unsigned entry) { return {16 * entry + 4, 4}; }
  static constexpr At<std::uint8_t> weight_of(unsigned entry) { return {16 * entry + 8, 8}; }
};

/// One port's lane settings. On a switch, `sl_to_vl` is for this output and every input.
struct QosTables {
  SlToVlTable sl_to_vl;
  /// Blocks 1 and 2 (low priority), then 3 and 4 (high).
  std::array<VlArbitrationBlock, 4> arbitration;
  std::uint8_t high_limit = 0;

  bool operator==(const QosTables&) const = default;
};

}  // namespace weft
