#include <algorithm>

#include "routing/lanes/acyclic_dependencies.hpp"
#include "routing/lanes/pair_layers.hpp"
#include "routing/repair/state.hpp"

namespace weft::repair {
namespace {

class LaneReassignment {
 public:
  LaneReassignment(const Network& network, const Routes& routes, const std::vector<Lft>& before,
                   LaneRange available)
      : network_{network},
        routes_{routes},
        before_{before},
        available_{available},
        lids_at_(network.size()),
        layers_(available.count, AcyclicDependencies{network.usable.size()}) {
    for (std::size_t lid = 0; lid < network.homes.size(); ++lid) {
      if (network.is_routed(Lid{lid})) lids_at_[network.homes[lid].at].emplace_back(lid);
    }
    map_.range = {available.first, std::min(routes.lane_range().count, available.count)};
    map_.service_levels.assign(network.size(), std::vector(network.homes.size(), available.first));
  }

  std::optional<std::size_t> run() {
    std::vector<Pair> moved;
    std::vector<Pair> homeless;
    for (SwitchIndex one = 0; one < network_.size(); ++one) {
      for (SwitchIndex other = one + 1; other < network_.size(); ++other) {
        if (network_.present[one] == 0 || network_.present[other] == 0) continue;
        const Pair pair{one, other};
        if (!trace(pair)) {
          moved.push_back(pair);
        } else if (!place(pair, present_lane(pair))) {
          homeless.push_back(pair);
        }
      }
    }
    for (const Pair& pair : moved) {
      trace(pair);
      if (!place(pair, present_lane(pair))) homeless.push_back(pair);
    }
    for (const Pair& pair : homeless) {
      trace(pair);
      std::size_t lane = 0;
      while (lane < layers_.size() && !place(pair, lane)) ++lane;
      if (lane == layers_.size()) return std::nullopt;
    }
    return homeless.size();
  }

  std::shared_ptr<const LaneMap> finish() && {
    return map_.range == LaneRange{} ? nullptr : std::make_shared<const LaneMap>(std::move(map_));
  }

 private:
  using Pair = std::pair<SwitchIndex, SwitchIndex>;

  std::size_t present_lane(Pair pair) const {
    const std::vector<Lid>& lids = lids_at_[pair.second];
    return lids.empty() ? 0 : lane_of(routes_, pair.first, lids.front());
  }

  /// True if all the pair's paths are as before.
  bool trace(Pair pair) {
    traced_.clear();
    bool same = true;
    for (const auto& [from, to] : {pair, Pair{pair.second, pair.first}}) {
      for (const Lid lid : lids_at_[to]) {
        std::optional<Exit> held;
        // Entries of absent hosts are not verified, so they may circle.
        for (SwitchIndex at = from, hops = 0; at != to && hops < network_.size(); ++hops) {
          const PortNum port = routes_.lfts[at].port(lid);
          if (network_.next(at, port.value()) == kNobody) break;
          same = same && before_[at].port(lid) == port;
          const Exit exit = network_.cabling->exit(at, port.value());
          if (held) traced_.push_back({*held, exit});
          held = exit;
          at = network_.cabling->peer[exit];
        }
      }
    }
    return same;
  }

  bool place(Pair pair, std::size_t lane) {
    if (lane >= layers_.size() || !layers_[lane].try_add(traced_)) return false;
    map_.range.count = std::max(map_.range.count, static_cast<std::uint8_t>(lane + 1));
    const auto level = static_cast<std::uint8_t>(available_.first + lane);
    for (const Lid lid : lids_at_[pair.first])
      map_.service_levels[pair.second][lid.value()] = level;
    for (const Lid lid : lids_at_[pair.second])
      map_.service_levels[pair.first][lid.value()] = level;
    return true;
  }

  const Network& network_;
  const Routes& routes_;
  const std::vector<Lft>& before_;
  LaneRange available_;
  std::vector<std::vector<Lid>> lids_at_;
  std::vector<AcyclicDependencies> layers_;
  std::vector<Dependency> traced_;
  LaneMap map_;
};

}  // namespace

std::optional<std::size_t> reassign_lanes(const Network& network, Routes& routes,
                                          const std::vector<Lft>& before,
                                          const RoutingOptions& options) {
  if (routes.engine != Engine::kLash && routes.engine != Engine::kDfsssp) return std::nullopt;
  const std::uint8_t first = routes.engine == Engine::kLash ? options.lash_start_vl : 0;
  const unsigned operational = lanes_available(SwitchGraph{*network.topology});
  if (operational <= first) return std::nullopt;
  const LaneRange available{first, static_cast<std::uint8_t>(operational - first)};
  LaneReassignment reassignment{network, routes, before, available};
  const std::optional<std::size_t> changed = reassignment.run();
  if (changed) routes.lanes = std::move(reassignment).finish();
  return changed;
}

}  // namespace weft::repair
