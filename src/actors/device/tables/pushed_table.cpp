#include "actors/device/tables/pushed_table.hpp"

#include "actors/device/device_actor.hpp"
#include "weft/fabric/mft.hpp"

namespace weft {

// A multicast block is for 16 ports, and may have been meant for a switch that had more.
bool PushedTable::exists(Block block) const {
  return attribute() != AttributeId::kMulticastForwardingTable ||
         device_.has_port(MftAddress::first_port_of(modifier(block)));
}

}  // namespace weft
