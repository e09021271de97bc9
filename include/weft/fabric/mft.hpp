#pragma once

#include <cstdint>

#include "weft/base/shared_map.hpp"
#include "weft/fabric/topology.hpp"

namespace weft {

inline constexpr unsigned kMlidsPerBlock = 32;
inline constexpr unsigned kPortsPerPosition = 16;

/// Sixteen ports of each of 32 MLIDs: what one SMP carries.
struct MftBlock : Layout<MftBlock, 64> {
  static constexpr At<std::uint16_t> ports_of(Lid mlid) {
    return {kPortsPerPosition * (mlid.value() % kMlidsPerBlock), kPortsPerPosition};
  }
};

struct MftAddress {
  SwitchIndex switch_index = 0;
  std::uint16_t block = 0;
  std::uint8_t position = 0;

  /// The block that says whether `mlid` leaves a switch by `port`.
  static constexpr MftAddress of(SwitchIndex index, Lid mlid, PortNum port) {
    return {
        index,
        static_cast<std::uint16_t>((mlid.value() - kFirstMulticastLid.value()) / kMlidsPerBlock),
        static_cast<std::uint8_t>(port.value() / kPortsPerPosition)};
  }

  /// Of the ports that the block with this modifier is for.
  static constexpr PortNum first_port_of(std::uint32_t modifier) {
    return PortNum{(modifier >> 28) * kPortsPerPosition};
  }

  constexpr std::uint32_t modifier() const { return std::uint32_t{position} << 28 | block; }
  constexpr auto operator<=>(const MftAddress&) const = default;
};

/// The multicast forwarding tables of all switches. Blocks that were never written are absent.
using MulticastTables = SharedMap<MftAddress, MftBlock>;

}  // namespace weft
