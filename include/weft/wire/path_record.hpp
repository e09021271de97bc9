#pragma once

#include "weft/wire/sa_mad.hpp"

namespace weft {

struct PathRecord : Layout<PathRecord, 64> {
  static constexpr At<std::uint64_t> kServiceId{0, 64};
  static constexpr GidField<PathRecord> kDestinationGid{64};
  static constexpr GidField<PathRecord> kSourceGid{192};
  static constexpr At<Lid> kDestinationLid{320, 16};
  static constexpr At<Lid> kSourceLid{336, 16};
  static constexpr At<bool> kRawTraffic{352, 1};
  static constexpr At<std::uint32_t> kFlowLabel{356, 20};
  static constexpr At<std::uint8_t> kHopLimit{376, 8};
  static constexpr At<std::uint8_t> kTrafficClass{384, 8};
  static constexpr At<bool> kReversible{392, 1};
  static constexpr At<std::uint8_t> kPathCount{393, 7};
  static constexpr At<PKey> kPKey{400, 16};
  static constexpr At<std::uint16_t> kQosClass{416, 12};
  static constexpr At<std::uint8_t> kServiceLevel{428, 4};
  static constexpr SelectedField<PathRecord> kMtu{432, 16};
  static constexpr SelectedField<PathRecord> kRate{440, 18};
  static constexpr SelectedField<PathRecord> kLifetime{448, 20};
  static constexpr At<std::uint8_t> kPreference{456, 8};

  static constexpr std::array kComponents{8, 56, 128, 128, 16, 16, 1, reserved(3), 20, 8, 8, 1,
                                          7, 16, 12,  4,   2,  6,  2, 6,           2,  6, 8};
};

namespace path_component {
inline constexpr ComponentMask kServiceId = component(0) | component(1);
inline constexpr ComponentMask kDestinationGid = component(2);
inline constexpr ComponentMask kSourceGid = component(3);
inline constexpr ComponentMask kDestinationLid = component(4);
inline constexpr ComponentMask kSourceLid = component(5);
inline constexpr ComponentMask kRawTraffic = component(6);
inline constexpr ComponentMask kFlowLabel = component(8);
inline constexpr ComponentMask kHopLimit = component(9);
inline constexpr ComponentMask kTrafficClass = component(10);
inline constexpr ComponentMask kReversible = component(11);
inline constexpr ComponentMask kPathCount = component(12);
inline constexpr ComponentMask kPKey = component(13);
inline constexpr ComponentMask kQosClass = component(14);
inline constexpr ComponentMask kServiceLevel = component(15);
}  // namespace path_component

/// A request for paths between several GIDs. Those that do not fit here follow in further segments.
struct MultiPathRecord : Layout<MultiPathRecord, SaHeader::kDataSize> {
  static constexpr unsigned kGidsInOneMad = 11;
  static constexpr unsigned kMaxGids = 2 * 255;

  static constexpr At<std::uint8_t> kServiceIdTop{104, 8};
  static constexpr At<std::uint8_t> kSourceCount{120, 8};
  static constexpr At<std::uint8_t> kDestinationCount{128, 8};
  static constexpr At<std::uint64_t> kServiceIdRest{136, 56};
  /// The sources, then the destinations.
  static constexpr GidField<MultiPathRecord> gid(unsigned index) { return {192 + 128 * index}; }

  static constexpr ComponentMask kCountComponents = component(19) | component(20);

  /// Its first sixteen fields are a PathRecord's, from RawTraffic on.
  PathRecord as_path() const {
    PathRecord path;
    std::copy_n(bytes.begin(), kServiceIdTop.offset / 8,
                path.bytes.begin() + PathRecord::kRawTraffic.offset / 8);
    return path.set(PathRecord::kServiceId,
                    std::uint64_t{get(kServiceIdTop)} << 56 | get(kServiceIdRest));
  }

  static constexpr ComponentMask as_path_components(ComponentMask mask) {
    return (mask & 0xFFFF) << 6 | (mask >> 16 & 1) | (mask >> 21 & 1) << 1;
  }
};

}  // namespace weft
