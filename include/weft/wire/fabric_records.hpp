#pragma once

#include "weft/wire/node_info.hpp"
#include "weft/wire/port_info.hpp"
#include "weft/wire/qos_tables.hpp"
#include "weft/wire/sa_mad.hpp"
#include "weft/wire/sm_info.hpp"
#include "weft/wire/switch_info.hpp"

namespace weft {

/// An SA record that describes a device. Its first component is the device's base LID.
template <class Self, std::size_t Size>
struct DeviceRecord : Layout<Self, Size> {
  static constexpr Field<Self, Lid> kLid{0, 16};
  static constexpr ComponentMask kLidComponent = component(0);
};

struct NodeRecord : DeviceRecord<NodeRecord, 108> {
  static constexpr BytesField<NodeRecord, NodeInfo::kSize> kInfo{4};
  static constexpr BytesField<NodeRecord, 64> kDescription{44};

  static constexpr std::array kComponents{16, reserved(16), 8,  8,  8, 8,  64, 64,
                                          64, 16,           16, 32, 8, 24, 512};
  static constexpr ComponentMask kNodeGuidComponent = component(7);
  static constexpr ComponentMask kPortGuidComponent = component(8);
};

struct PortInfoRecord : DeviceRecord<PortInfoRecord, 68> {
  static constexpr At<PortNum> kPort{16, 8};
  static constexpr At<std::uint8_t> kOptions{24, 8};
  static constexpr BytesField<PortInfoRecord, PortInfo::kSize> kInfo{4};

  /// In `kOptions`: the requester understands extended speeds.
  static constexpr std::uint8_t kKnowsExtendedSpeeds = 0x80;
  /// In the modifier: a port matches if it has the capabilities asked for, whatever else it has.
  static constexpr std::uint32_t kMatchSomeCapabilities = 0x80000000;

  static constexpr std::array kComponents{
      16, 8, 8,  64,          64, 16, 16, 32, 16,          16, 8, 8, 8,           8, 4,           4,
      4,  4, 2,  reserved(3), 3,  4,  4,  4,  4,           4,  4, 8, 8,           8, 4,           4,
      3,  5, 4,  1,           1,  1,  1,  16, 16,          16, 8, 1, reserved(2), 5, reserved(3), 5,
      4,  4, 16, reserved(8), 24, 16, 4,  4,  reserved(3), 5};
  static constexpr ComponentMask kOptionsComponent = component(2);
  static constexpr ComponentMask kCapabilityComponents = component(7) | component(53);
};

struct SlToVlRecord : DeviceRecord<SlToVlRecord, 16> {
  static constexpr At<PortNum> kInputPort{16, 8};
  static constexpr At<PortNum> kOutputPort{24, 8};
  static constexpr BytesField<SlToVlRecord, SlToVlTable::kSize> kTable{8};

  static constexpr std::array kComponents{16, 8, 8, reserved(32), 64};
  /// They mean nothing on an adapter or a router.
  static constexpr ComponentMask kPortComponents = component(1) | component(2);
};

struct SwitchInfoRecord : DeviceRecord<SwitchInfoRecord, 24> {
  static constexpr BytesField<SwitchInfoRecord, SwitchInfo::kSize> kInfo{4};

  static constexpr std::array kComponents{
      16, reserved(16), 16, 16, 16, 16, 8, 8, 8, 5, 1, 2, 16, 16, 1, 1, 1, 1, 1, reserved(11), 16};
};

struct LftRecord : DeviceRecord<LftRecord, 72> {
  static constexpr At<std::uint16_t> kBlock{16, 16};
  static constexpr BytesField<LftRecord, 64> kTable{8};

  static constexpr std::array kComponents{16, 16, reserved(32), 512};
};

struct MftRecord : DeviceRecord<MftRecord, 72> {
  static constexpr At<std::uint8_t> kPosition{16, 4};
  static constexpr At<std::uint16_t> kBlock{23, 9};
  static constexpr BytesField<MftRecord, 64> kTable{8};

  static constexpr std::array kComponents{16, 4, reserved(3), 9, reserved(32), 512};
};

struct SmInfoRecord : DeviceRecord<SmInfoRecord, 25> {
  static constexpr BytesField<SmInfoRecord, SmInfo::kSize> kInfo{4};

  static constexpr std::array kComponents{16, reserved(16), 64, 64, 32, 4, 4};
};

struct LinkRecord : DeviceRecord<LinkRecord, 6> {
  static constexpr At<PortNum> kFromPort{16, 8};
  static constexpr At<PortNum> kToPort{24, 8};
  static constexpr At<Lid> kToLid{32, 16};

  static constexpr std::array kComponents{16, 8, 8, 16};
  static constexpr ComponentMask kToLidComponent = component(3);
};

struct GuidInfoRecord : DeviceRecord<GuidInfoRecord, 72> {
  static constexpr unsigned kGuidsPerBlock = 8;

  static constexpr At<std::uint8_t> kBlock{16, 8};
  static constexpr BytesField<GuidInfoRecord, 64> kTable{8};
  static constexpr At<Guid> guid(unsigned place) { return {64 + 64 * place, 64}; }

  static constexpr std::array kComponents{16, 8,  reserved(8), reserved(32), 64, 64,
                                          64, 64, 64,          64,           64, 64};
  static constexpr ComponentMask kBlockComponent = component(1);
  static constexpr ComponentMask guid_component(unsigned place) { return component(4 + place); }
};

struct PKeyTableRecord : DeviceRecord<PKeyTableRecord, 72> {
  static constexpr At<std::uint16_t> kBlock{16, 16};
  static constexpr At<PortNum> kPort{32, 8};
  static constexpr BytesField<PKeyTableRecord, 64> kTable{8};

  static constexpr std::array kComponents{16, 16, 8, reserved(24), 512};
  static constexpr ComponentMask kPortComponents = component(2);
};

struct VlArbitrationRecord : DeviceRecord<VlArbitrationRecord, 72> {
  static constexpr At<PortNum> kPort{16, 8};
  static constexpr At<std::uint8_t> kBlock{24, 8};
  static constexpr BytesField<VlArbitrationRecord, VlArbitrationBlock::kSize> kTable{8};

  static constexpr std::array kComponents{16, 8, 8, reserved(32), 512};
  static constexpr ComponentMask kPortComponents = component(1);
};

}  // namespace weft
