#pragma once

#include "weft/wire/mad.hpp"

namespace weft {

enum class SmState : std::uint8_t { kNotActive = 0, kDiscovering, kStandby, kMaster };

/// The modifier of a Set(SMInfo).
enum class SmCommand : std::uint32_t { kHandover = 1, kAcknowledge, kDisable, kStandby, kDiscover };

struct SmInfo : Layout<SmInfo, 21> {
  static constexpr At<Guid> kGuid{0, 64};
  static constexpr At<SecretKey> kSmKey{64, 64};
  static constexpr At<std::uint32_t> kActivityCount{128, 32};
  static constexpr At<std::uint8_t> kPriority{160, 4};
  static constexpr At<SmState> kState{164, 4};
};

}  // namespace weft
