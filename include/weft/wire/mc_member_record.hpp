#pragma once

#include "weft/wire/sa_mad.hpp"

namespace weft {

namespace join_state {
inline constexpr std::uint8_t kFull = 0x1;
inline constexpr std::uint8_t kNonMember = 0x2;
inline constexpr std::uint8_t kSendOnlyNonMember = 0x4;
inline constexpr std::uint8_t kSendOnlyFull = 0x8;
}  // namespace join_state

struct McMemberRecord : Layout<McMemberRecord, 52> {
  static constexpr GidField<McMemberRecord> kMgid{0};
  static constexpr GidField<McMemberRecord> kPortGid{128};
  static constexpr At<std::uint32_t> kQKey{256, 32};
  static constexpr At<Lid> kMlid{288, 16};
  static constexpr SelectedField<McMemberRecord> kMtu{304, 4};
  static constexpr At<std::uint8_t> kTrafficClass{312, 8};
  static constexpr At<PKey> kPKey{320, 16};
  static constexpr SelectedField<McMemberRecord> kRate{336, 8};
  static constexpr SelectedField<McMemberRecord> kLifetime{344, 10};
  static constexpr At<std::uint8_t> kServiceLevel{352, 4};
  static constexpr At<std::uint32_t> kFlowLabel{356, 20};
  static constexpr At<std::uint8_t> kHopLimit{376, 8};
  static constexpr At<std::uint8_t> kScope{384, 4};
  static constexpr At<std::uint8_t> kJoinState{388, 4};
  static constexpr At<bool> kProxyJoin{392, 1};

  static constexpr std::array kComponents{128, 128, 32, 16, 2,  6, 8, 16, 2,
                                          6,   2,   6,  4,  20, 8, 4, 4,  1};
};

/// The components of an MCMemberRecord. Those of MTU, rate and lifetime come with their fields.
namespace mc_component {
inline constexpr ComponentMask kMgid = component(0);
inline constexpr ComponentMask kPortGid = component(1);
inline constexpr ComponentMask kQKey = component(2);
inline constexpr ComponentMask kMlid = component(3);
inline constexpr ComponentMask kTrafficClass = component(6);
inline constexpr ComponentMask kPKey = component(7);
inline constexpr ComponentMask kServiceLevel = component(12);
inline constexpr ComponentMask kFlowLabel = component(13);
inline constexpr ComponentMask kHopLimit = component(14);
inline constexpr ComponentMask kScope = component(15);
inline constexpr ComponentMask kJoinState = component(16);
inline constexpr ComponentMask kProxyJoin = component(17);

inline constexpr ComponentMask kToJoin = kMgid | kPortGid | kJoinState;
inline constexpr ComponentMask kToCreate =
    kToJoin | kQKey | kTrafficClass | kPKey | kServiceLevel | kFlowLabel;
}  // namespace mc_component

}  // namespace weft
