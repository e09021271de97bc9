#pragma once

#include "weft/wire/notice.hpp"
#include "weft/wire/sa_mad.hpp"

namespace weft {

/// A subscription to notices. All ones in a field mean any value.
struct InformInfo : Layout<InformInfo, 36> {
  static constexpr GidField<InformInfo> kGid{0};
  /// The range counts only if the GID is zero. A last LID of zero means the first alone.
  static constexpr At<Lid> kFirstLid{128, 16};
  static constexpr At<Lid> kLastLid{144, 16};
  static constexpr At<std::uint8_t> kIsGeneric{176, 8};
  static constexpr At<std::uint8_t> kSubscribe{184, 8};
  static constexpr At<std::uint16_t> kType{192, 16};
  /// For a vendor's notices, the device ID.
  static constexpr At<TrapNumber> kTrapNumber{208, 16};
  static constexpr At<std::uint32_t> kQueuePair{224, 24};
  static constexpr At<std::uint8_t> kResponseTime{251, 5};
  /// For a vendor's notices, the vendor ID.
  static constexpr At<std::uint32_t> kProducer{264, 24};

  static constexpr std::uint16_t kAnyType = 0xFFFF;
  static constexpr TrapNumber kAnyTrap{0xFFFF};
  static constexpr std::uint32_t kAnyProducer = 0xFFFFFF;
};

struct InformInfoRecord : Layout<InformInfoRecord, 60> {
  static constexpr GidField<InformInfoRecord> kSubscriber{0};
  static constexpr At<std::uint16_t> kNumber{128, 16};
  static constexpr BytesField<InformInfoRecord, InformInfo::kSize> kInfo{24};

  static constexpr std::array kComponents{
      128, 16, reserved(48), 128, 16,          16, reserved(16), 8,
      8,   16, 16,           24,  reserved(3), 5,  reserved(8),  24};
};

/// What a Report carries.
struct ReportedNotice : Layout<ReportedNotice, 80> {
  static constexpr BytesField<ReportedNotice, Notice::kSize> kNotice{0};
  static constexpr GidField<ReportedNotice> kIssuer{512};
};

}  // namespace weft
