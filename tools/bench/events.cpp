#include "bench/events.hpp"

#include <algorithm>
#include <array>
#include <random>

#include "weft/base/text.hpp"
#include "weft/fabric/topology_edit.hpp"

namespace weft::bench {
namespace {

// By `Event`.
constexpr std::array<std::string_view, 10> kEventNames{
    "cold",    "resweep",     "link_down", "link_up", "host_down",
    "host_up", "switch_down", "switch_up", "restart", "sa_load"};

bool has_hosts(const Node& node) {
  return std::any_of(node.ports.begin(), node.ports.end(),
                     [](const Port& port) { return port.peer.is_host(); });
}

}  // namespace

std::string_view event_name(Event event) { return kEventNames[static_cast<std::size_t>(event)]; }

Result<std::vector<Event>> events_named(std::string_view list) {
  const auto names = split(list, ", ");
  std::array<bool, kEventNames.size()> wanted{true};
  for (const std::string_view name : names) {
    const auto* known = std::find_if(kEventNames.begin(), kEventNames.end(),
                                     [&](auto other) { return equals_ignoring_case(name, other); });
    if (known == kEventNames.end()) {
      std::string all;
      for (const std::string_view other : kEventNames) all += fmt::format(" {}", other);
      return fail("no event is called \"{}\"; there are:{}", printable(name), all);
    }
    const auto index = static_cast<std::size_t>(known - kEventNames.begin());
    wanted[index] = true;
    if (is_fault(static_cast<Event>(index))) wanted[index + 1] = true;
    if (is_recovery(static_cast<Event>(index))) wanted[index - 1] = true;
  }
  std::vector<Event> events;
  for (std::size_t index = 0; index < wanted.size(); ++index) {
    if (wanted[index] || names.empty()) events.push_back(static_cast<Event>(index));
  }
  return events;
}

std::optional<FaultSite> pick_site(const Topology& topology, Event event, std::uint64_t seed) {
  const NodeRef manager = topology.manager;
  const NodeRef home = manager.is_switch() ? manager : topology.find(manager)->end_port().peer;
  const bool whole_switch = event == Event::kSwitchDown || event == Event::kSwitchUp;
  const bool to_host = event == Event::kHostDown || event == Event::kHostUp;

  std::array<std::vector<FaultSite>, 3> by_preference;
  for (const NodeRef ref : reachable_nodes(topology)) {
    if (!ref.is_switch()) continue;
    const Node& node = *topology.find(ref);
    const std::size_t preference = ref == home ? 2 : has_hosts(node) == whole_switch ? 1 : 0;
    if (whole_switch && ref != home) by_preference[preference].push_back({ref, std::nullopt});
    for (std::size_t number = 1; !whole_switch && number < node.ports.size(); ++number) {
      const NodeRef peer = node.ports[number].peer;
      if (peer && peer != manager && peer.is_host() == to_host) {
        by_preference[preference].push_back({ref, PortNum{number}});
      }
    }
  }
  for (const std::vector<FaultSite>& sites : by_preference) {
    if (!sites.empty()) return sites[std::mt19937_64{seed}() % sites.size()];
  }
  return std::nullopt;
}

}  // namespace weft::bench
