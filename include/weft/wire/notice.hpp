#pragma once

#include "weft/wire/mad.hpp"

namespace weft {

enum class TrapNumber : std::uint16_t {
  kPortInService = 64,
  kPortOutOfService = 65,
  kGroupCreated = 66,
  kGroupDeleted = 67,
  kLinkStateChange = 128,
  kLinkIntegrity = 129,
  kBufferOverrun = 130,
  kFlowControlWatchdog = 131,
  kLocalChange = 144,
  kSystemImageGuidChange = 145,
  kBadMKey = 256,
  kBadPKey = 257,
  kBadQKey = 258,
  kBadPKeyAtSwitch = 259,
};

/// A Notice as an SMP carries it. The SA's Reports add the issuer's GID.
struct Notice : Layout<Notice, 64> {
  static constexpr At<bool> kIsGeneric{0, 1};
  static constexpr At<std::uint8_t> kType{1, 7};
  static constexpr At<std::uint32_t> kProducer{8, 24};
  static constexpr At<TrapNumber> kTrapNumber{32, 16};
  static constexpr At<Lid> kIssuerLid{48, 16};
  static constexpr At<bool> kToggle{64, 1};
  static constexpr At<std::uint16_t> kCount{65, 15};

  static constexpr At<Lid> kChangedSwitchLid{80, 16};              // 128
  static constexpr At<Lid> kSubjectLid{96, 16};                    // 129 to 131, 144, 145, 256
  static constexpr At<PortNum> kSubjectPort{112, 8};               // 129 to 131
  static constexpr At<bool> kOtherLocalChanges{127, 1};            // 144
  static constexpr At<std::uint32_t> kNewCapabilityMask{128, 32};  // 144
  static constexpr At<std::uint16_t> kChangeFlags{160, 16};        // 144
  static constexpr At<std::uint64_t> kSubjectGidPrefix{128, 64};   // 64 to 67
  static constexpr At<Guid> kSubjectGuid{192, 64};                 // 64 to 67
  static constexpr At<SecretKey> kOffendingMKey{192, 64};          // 256

  static constexpr std::uint16_t kDescriptionChanged = 0x1;
  static constexpr std::uint16_t kSmPriorityChanged = 0x8;
};

}  // namespace weft
