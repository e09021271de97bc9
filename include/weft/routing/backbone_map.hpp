#pragma once

#include <map>

#include "weft/wire/ids.hpp"

namespace weft {

/// A switch's place in one of the spanning trees that multicast trees are cut from.
struct BackbonePlace {
  /// `kNoPort` at the top.
  PortNum uplink;
  std::uint8_t is_centre = 0;

  bool operator==(const BackbonePlace&) const = default;
};

/// A backbone's number and a switch's port GUID, so that it outlasts the slots of one manager.
using BackboneKey = std::pair<std::uint8_t, Guid>;
using BackboneMap = std::map<BackboneKey, BackbonePlace>;

}  // namespace weft
