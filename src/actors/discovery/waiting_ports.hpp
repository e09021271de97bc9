#pragma once

#include <map>

namespace weft {

/// Why a port that is up has no link in the inventory.
struct Wait {
  enum class Reason : std::uint8_t {
    /// A first series of probes got no answer.
    kUnanswered,
    /// The answer names a port that is thought to be elsewhere, which is being looked at again.
    kDisputed,
    /// Its link is new or flaps, and must stay up until `until`.
    kHeld,
    /// The hold is over, and the next answer makes the link.
    kReleased,
    // These two wait for a retry.
    kRejected,
    kDuplicate,
  };

  Reason reason = Reason::kUnanswered;
  /// It is not probed until its reason ends, or its switch reports a change.
  bool is_left_alone = false;
  std::uint8_t disputes = 0;
  /// The quarantined device behind it, if that is known.
  Guid quarantined;
  /// The port that answered, if it is held or disputed.
  PortRef far;
  TimePoint until;
};

/// An entry ends when its port goes Down, gets its link or leaves the inventory.
using WaitingPorts = std::map<PortRef, Wait>;

}  // namespace weft
