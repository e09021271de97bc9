#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "weft/base/result.hpp"

namespace weft::bench {

/// In the order in which they run. Each `Up` undoes the `Down` before it.
enum class Event : std::uint8_t {
  kCold,
  kResweep,
  kLinkDown,
  kLinkUp,
  kHostDown,
  kHostUp,
  kSwitchDown,
  kSwitchUp,
  kLeafDown,
  kLeafUp,
  kPodDown,
  kPodUp,
  kLinksDown,
  kLinksUp,
  kRestart,
  kCrash,
  kSaLoad,
  kBesideFlaps,
  kBesideHung,
  kFailover,
  kHandover,
  kCounters,
  kSlowLinks,
};

/// As options, tables and JSON have it.
std::string_view event_name(Event event);
/// For a chart.
std::string_view event_title(Event event);

/// From a list with commas, which may hold "all"; an empty one gives the usual events. They come
/// back in order, with the cold start and the other half of each pair of down and up added.
Result<std::vector<Event>> events_named(std::string_view list);

/// The events of each trial. One that leaves its mark on the fabric or the manager is the last of
/// its trial, and one that needs them set up otherwise has a trial to itself.
std::vector<std::vector<Event>> split_into_trials(const std::vector<Event>& events);

inline bool needs_standby(Event event) {
  return event == Event::kFailover || event == Event::kHandover;
}
inline bool is_fault(Event event) { return event_name(event).ends_with("_down"); }
inline bool is_recovery(Event event) { return event_name(event).ends_with("_up"); }

}  // namespace weft::bench
