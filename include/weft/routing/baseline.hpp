#pragma once

#include <map>
#include <optional>
#include <vector>

#include "weft/routing/routes.hpp"

namespace weft {

/// A link that the baseline uses, and that is down, avoided or slower than it has been.
struct AilingLink {
  struct End {
    SwitchIndex at = 0;
    std::uint8_t port = 0;
    /// At the link's best rate.
    float slowness = 0;

    bool operator==(const End&) const = default;
  };

  std::array<End, 2> ends;
  std::uint8_t is_usable = 0;

  bool operator==(const AilingLink&) const = default;
};

struct AbsentSwitch {
  SwitchIndex at = 0;
  Guid node_guid;
  /// With port 0.
  std::uint8_t ports = 0;

  bool operator==(const AbsentSwitch&) const = default;
};

/// Where a LID was delivered before its port left.
struct AbsentLid {
  Lid lid;
  SwitchIndex at = 0;
  std::uint8_t port = 0;
  std::uint8_t weighs = 0;

  bool operator==(const AbsentLid&) const = default;
};

/// All of a baseline but its tables. Flags are bytes, since it is stored.
struct BaselineOutline {
  Engine engine = Engine::kAuto;
  /// It is just as the engine made it.
  std::uint8_t is_fresh = 0;
  /// The routes in force are no repair of it.
  std::uint8_t is_detached = 0;
  /// Empty if the engine obeys none.
  TurnOrder order;
  std::vector<AilingLink> links;
  std::vector<AbsentSwitch> switches;
  std::vector<AbsentLid> lids;

  bool operator==(const BaselineOutline&) const = default;
};

/// The routes of the fault-free fabric, as their differences from those in force. Repair returns
/// to them as faults are undone.
struct Baseline {
  static constexpr std::size_t kMostAbsentSwitches = 4096;
  /// A switch, and a block of its table.
  using Place = std::pair<SwitchIndex, std::uint16_t>;

  BaselineOutline outline;
  std::map<Place, LftBlock> blocks;
};

/// Nothing if it has other SLs than `routes`, or little else in common with them.
std::optional<Baseline> baseline_of(const Routes& routes);

}  // namespace weft
