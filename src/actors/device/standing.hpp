#pragma once

#include <cstdint>
#include <vector>

#include "weft/wire/ids.hpp"

namespace weft {

class DeviceActor;

/// What is known of one port's cable, beside what its `Port` says.
struct Cable {
  /// The far end was identified after the link last came up.
  bool identified = false;
  /// Something contradicts the link, so a probe from its far end does not identify this one.
  bool is_doubted = false;
  /// The link is in the snapshots, and so in the routes.
  bool admitted = false;
  /// It would not become Active, and is kept out of the routes until the next retry.
  bool stuck = false;
  /// Discovery has given up on whatever is behind it, until a retry.
  bool rejected = false;
  /// It was armed since its switch last showed that no port had changed. If one has, it may be this
  /// one, just before it was armed.
  bool is_fresh = false;
  /// The probe whose answer will be believed, or 0. Any doubt makes earlier ones worthless.
  std::uint16_t probe = 0;
};

/// Where a device stands in the subnet. The inventory alone writes this.
struct Standing {
  bool present = false;
  /// The reads that a sweep must wait for have ended.
  bool complete = false;
  /// It is in the snapshots, and so in the routes.
  bool admitted = false;
  /// It could not prepare for a pass, which goes round it.
  bool unfit = false;
  /// The next sweep must visit it.
  bool unconfigured = false;
  /// The sweep under way takes it through its steps.
  bool in_sweep = false;
  bool listed_as_departed = false;
  /// The directed route is the parent's and one more hop. The local device has no parent.
  PortNum parent_port;
  DeviceActor* parent = nullptr;
  /// One for each of the node's ports.
  std::vector<Cable> cables;
};

}  // namespace weft
