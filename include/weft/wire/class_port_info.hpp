#pragma once

#include "weft/wire/sa_mad.hpp"

namespace weft {

struct ClassPortInfo : Layout<ClassPortInfo, 72> {
  static constexpr At<std::uint8_t> kBaseVersion{0, 8};
  static constexpr At<std::uint8_t> kClassVersion{8, 8};
  static constexpr At<std::uint16_t> kCapabilityMask{16, 16};
  static constexpr At<std::uint32_t> kCapabilityMask2{32, 27};
  static constexpr At<std::uint8_t> kResponseTime{59, 5};
  static constexpr At<std::uint32_t> kRedirectQueuePair{264, 24};
  static constexpr At<std::uint32_t> kRedirectQKey{288, 32};
  static constexpr At<std::uint32_t> kTrapQKey{544, 32};
};

namespace sa_capability {
inline constexpr std::uint16_t kNotices = 1 << 1;
inline constexpr std::uint16_t kMulticast = 1 << 9;
inline constexpr std::uint16_t kMultiPath = 1 << 10;
inline constexpr std::uint16_t kCapabilityMatch = 1 << 13;
}  // namespace sa_capability

namespace sa_capability2 {
inline constexpr std::uint32_t kQos = 1 << 1;
inline constexpr std::uint32_t kMulticastTop = 1 << 3;
inline constexpr std::uint32_t kAliasGuids = 1 << 5;
inline constexpr std::uint32_t kFullPortInfo = 1 << 6;
inline constexpr std::uint32_t kExtendedSpeeds = 1 << 7;
inline constexpr std::uint32_t kMulticastServices = 1 << 8;
inline constexpr std::uint32_t kCapability2Match = 1 << 10;
inline constexpr std::uint32_t kSendOnlyFullMembers = 1 << 12;
inline constexpr std::uint32_t kWidth2x = 1 << 13;
inline constexpr std::uint32_t kHdr = 1 << 15;
inline constexpr std::uint32_t kNdr = 1 << 17;
}  // namespace sa_capability2

}  // namespace weft
