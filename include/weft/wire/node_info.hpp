#pragma once

#include "weft/wire/mad.hpp"

namespace weft {

enum class NodeType : std::uint8_t { kChannelAdapter = 1, kSwitch = 2, kRouter = 3 };

struct NodeInfo : Layout<NodeInfo, 40> {
  static constexpr At<std::uint8_t> kBaseVersion{0, 8};
  static constexpr At<std::uint8_t> kClassVersion{8, 8};
  static constexpr At<NodeType> kNodeType{16, 8};
  static constexpr At<std::uint8_t> kPortCount{24, 8};
  static constexpr At<Guid> kSystemImageGuid{32, 64};
  static constexpr At<Guid> kNodeGuid{96, 64};
  static constexpr At<Guid> kPortGuid{160, 64};
  static constexpr At<std::uint16_t> kPartitionCap{224, 16};
  static constexpr At<std::uint16_t> kDeviceId{240, 16};
  static constexpr At<std::uint32_t> kRevision{256, 32};
  static constexpr At<PortNum> kLocalPort{288, 8};
  static constexpr At<std::uint32_t> kVendorId{296, 24};
};

}  // namespace weft
