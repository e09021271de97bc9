#pragma once

#include "weft/wire/mad.hpp"

namespace weft {

struct SwitchInfo : Layout<SwitchInfo, 20> {
  static constexpr At<std::uint16_t> kLinearFdbCap{0, 16};
  static constexpr At<std::uint16_t> kRandomFdbCap{16, 16};
  static constexpr At<std::uint16_t> kMulticastFdbCap{32, 16};
  static constexpr At<Lid> kLinearFdbTop{48, 16};
  static constexpr At<PortNum> kDefaultPort{64, 8};
  static constexpr At<PortNum> kDefaultMulticastPrimaryPort{72, 8};
  static constexpr At<PortNum> kDefaultMulticastNotPrimaryPort{80, 8};
  static constexpr At<std::uint8_t> kLifeTime{88, 5};
  /// Reads 1 after a link changed; writing 1 clears it.
  static constexpr At<bool> kPortStateChange{93, 1};
  static constexpr At<std::uint8_t> kOptimizedSlToVl{94, 2};
  static constexpr At<std::uint16_t> kLidsPerPort{96, 16};
  static constexpr At<std::uint16_t> kPartitionEnforcementCap{112, 16};
  static constexpr At<bool> kInboundEnforcementCap{128, 1};
  static constexpr At<bool> kOutboundEnforcementCap{129, 1};
  static constexpr At<bool> kFilterRawInboundCap{130, 1};
  static constexpr At<bool> kFilterRawOutboundCap{131, 1};
  static constexpr At<bool> kEnhancedPort0{132, 1};
  static constexpr At<Lid> kMulticastFdbTop{144, 16};
};

}  // namespace weft
