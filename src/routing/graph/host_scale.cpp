#include "routing/graph/host_scale.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "routing/graph/cabling.hpp"

namespace weft {

HostScale::HostScale(const Topology& topology) {
  // A few slow hosts are faults, and do not make the others heavy.
  constexpr std::size_t kHostsForEachOddOne = 16;
  std::map<float, std::size_t> hosts_by_slowness;
  std::size_t hosts = 0;
  for (const auto& host : topology.hosts) {
    if (!host || !host->end_port().peer || host->is_aggregation_node()) continue;
    ++hosts_by_slowness[slowness_of(*host, host->end_port())];
    ++hosts;
  }
  std::size_t slower = 0;
  for (auto rate = hosts_by_slowness.rbegin(); rate != hosts_by_slowness.rend(); ++rate) {
    slowness_of_one_ = rate->first;
    if ((slower += rate->second) > 1 + hosts / kHostsForEachOddOne) break;
  }
  if (hosts > 0) heaviest_ = weight_at(hosts_by_slowness.begin()->first);
}

std::uint8_t HostScale::weight_of(const Node& host) const {
  return is_level() ? 1 : weight_at(slowness_of(host, host.end_port()));
}

std::uint8_t HostScale::weight_at(float slowness) const {
  constexpr float kHeaviest = 4;
  return static_cast<std::uint8_t>(
      std::lround(std::clamp(slowness_of_one_ / slowness, 1.0F, kHeaviest)));
}

}  // namespace weft
