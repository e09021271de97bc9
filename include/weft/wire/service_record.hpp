#pragma once

#include "weft/wire/sa_mad.hpp"

namespace weft {

struct ServiceRecord : Layout<ServiceRecord, 176> {
  static constexpr At<std::uint64_t> kId{0, 64};
  static constexpr GidField<ServiceRecord> kGid{64};
  static constexpr At<PKey> kPKey{192, 16};
  /// Seconds.
  static constexpr At<std::uint32_t> kLease{224, 32};
  static constexpr BytesField<ServiceRecord, 16> kKey{32};
  static constexpr BytesField<ServiceRecord, 64> kName{48};

  static constexpr std::uint32_t kForever = 0xFFFFFFFF;

  static constexpr std::array kComponents{
      64, 128, 16, reserved(16), 32, 128, 512, 8,  8,  8,  8,  8,  8,  8,  8,  8,  8, 8, 8, 8,
      8,  8,   8,  16,           16, 16,  16,  16, 16, 16, 16, 32, 32, 32, 32, 64, 64};
};

namespace service_component {
inline constexpr ComponentMask kId = component(0);
inline constexpr ComponentMask kGid = component(1);
inline constexpr ComponentMask kPKey = component(2);
inline constexpr ComponentMask kLease = component(4);
inline constexpr ComponentMask kKey = component(5);
inline constexpr ComponentMask kName = component(6);
}  // namespace service_component

}  // namespace weft
