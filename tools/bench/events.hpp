#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "weft/base/result.hpp"
#include "weft/fabric/topology.hpp"

namespace weft::bench {

enum class Event : std::uint8_t {
  kCold,
  kResweep,
  kLinkDown,
  kLinkUp,
  kHostDown,
  kHostUp,
  kSwitchDown,
  kSwitchUp,
  kRestart,
  kSaLoad,
};

std::string_view event_name(Event event);

/// From a list with commas, or all of them for an empty one. They come back in the order of the
/// enum, with the cold start and the other half of each pair of down and up added.
Result<std::vector<Event>> events_named(std::string_view list);

constexpr bool is_fault(Event event) {
  return event == Event::kLinkDown || event == Event::kHostDown || event == Event::kSwitchDown;
}

constexpr bool is_recovery(Event event) {
  return event == Event::kLinkUp || event == Event::kHostUp || event == Event::kSwitchUp;
}

/// One of a switch's cables, or without a port all of them.
struct FaultSite {
  NodeRef node;
  std::optional<PortNum> port;
};

/// Where a fault and its recovery strike: a leaf's uplink, a leaf's host, or a switch with no
/// hosts if there is one. The manager's own port and switch are spared, so there may be nowhere.
std::optional<FaultSite> pick_site(const Topology& topology, Event event, std::uint64_t seed);

}  // namespace weft::bench
