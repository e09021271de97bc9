#pragma once

#include "weft/fabric/stored_state.hpp"
#include "weft/state/registrations.hpp"

namespace weft {

/// What an operator has called normal at one port.
struct Acceptance {
  /// Where the port leads. No GUID: nowhere.
  CableEnd peer;
  /// That it leads there is normal, whatever it did before and whatever the fabric's shape.
  std::uint8_t is_cabling = 0;
  /// This rate is normal, if it is not zero.
  std::uint32_t mbps = 0;

  bool operator==(const Acceptance&) const = default;
};

/// Both ends of a cable have an entry. One for port 0 says that the switch is gone for good.
using Acceptances = Book<CableEnd, Acceptance>;

/// The two ends of each link that Weft itself has drained for its errors.
using ErrorDrainBook = Book<CableEnd, CableEnd>;

}  // namespace weft
