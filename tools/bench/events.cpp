#include "bench/events.hpp"

#include <algorithm>
#include <array>

#include "weft/base/text.hpp"

namespace weft::bench {
namespace {

struct EventKind {
  std::string_view name;
  std::string_view title;
  bool is_usual = true;
};

// By `Event`.
constexpr std::array<EventKind, 23> kEventKinds{{
    {"cold", "Cold start"},
    {"resweep", "Resweep"},
    {"link_down", "A link fails"},
    {"link_up", "The link returns"},
    {"host_down", "A host fails"},
    {"host_up", "The host returns"},
    {"switch_down", "A switch fails"},
    {"switch_up", "The switch returns"},
    {"leaf_down", "A leaf fails", false},
    {"leaf_up", "The leaf returns", false},
    {"pod_down", "A pod fails", false},
    {"pod_up", "The pod returns", false},
    {"links_down", "Many links fail", false},
    {"links_up", "The links return", false},
    {"restart", "Restart"},
    {"crash", "Restart after a crash", false},
    {"sa_load", "20,000 path queries"},
    {"beside_flaps", "A link fails, others flap", false},
    {"beside_hung", "A link fails, a switch hangs", false},
    {"failover", "The master dies", false},
    {"handover", "The master stops", false},
    {"counters", "Counter sweep", false},
    {"slow_links", "Slow links"},
}};

const EventKind& kind_of(Event event) { return kEventKinds[static_cast<std::size_t>(event)]; }

}  // namespace

std::string_view event_name(Event event) { return kind_of(event).name; }

std::string_view event_title(Event event) { return kind_of(event).title; }

Result<std::vector<Event>> events_named(std::string_view list) {
  const auto names = split(list, ", ");
  std::array<bool, kEventKinds.size()> wanted{true};
  for (const std::string_view name : names) {
    if (equals_ignoring_case(name, "all")) {
      wanted.fill(true);
      continue;
    }
    const auto* known = std::find_if(kEventKinds.begin(), kEventKinds.end(), [&](const auto& kind) {
      return equals_ignoring_case(name, kind.name);
    });
    if (known == kEventKinds.end()) {
      std::string all;
      for (const EventKind& kind : kEventKinds) all += fmt::format(" {}", kind.name);
      return fail("no event is called \"{}\"; there are:{}", printable(name), all);
    }
    const auto index = static_cast<std::size_t>(known - kEventKinds.begin());
    wanted[index] = true;
    if (is_fault(static_cast<Event>(index))) wanted[index + 1] = true;
    if (is_recovery(static_cast<Event>(index))) wanted[index - 1] = true;
  }
  std::vector<Event> events;
  for (std::size_t index = 0; index < wanted.size(); ++index) {
    if (wanted[index] || (names.empty() && kEventKinds[index].is_usual)) {
      events.push_back(static_cast<Event>(index));
    }
  }
  return events;
}

std::vector<std::vector<Event>> split_into_trials(const std::vector<Event>& events) {
  std::vector<std::vector<Event>> trials;
  for (const Event event : events) {
    const bool is_set_up_otherwise = event == Event::kBesideHung || event >= Event::kCounters;
    if (trials.empty() || is_set_up_otherwise || trials.back().back() >= Event::kBesideFlaps) {
      trials.emplace_back();
    }
    trials.back().push_back(event);
  }
  return trials;
}

}  // namespace weft::bench
