#include <algorithm>

#include "routing/lanes/acyclic_dependencies.hpp"
#include "routing/lanes/pair_layers.hpp"
#include "routing/repair/state.hpp"

namespace weft::repair {
namespace {

class LaneReassignment {
 public:
  LaneReassignment(const Network& network, const Routes& routes, LaneRange available)
      : network_{network},
        routes_{routes},

        available_{available},
        lids_at_(network.size()),
        layers_(available.count, AcyclicDependencies{network.usable.size()}) {
    for (std::size_t lid = 0; lid < network.homes.size(); ++lid) {
      if (network.is_routed(Lid{lid})) lids_at_[network.homes[lid].at].emplace_back(lid);
    }
    map_.range = {available.first, std::min(routes.lane_range().count, available.count)};
    if (routes.lanes) map_.service_levels = routes.lanes->service_levels;
    map_.service_levels.resize(network.size());
    for (auto& levels : map_.service_levels) levels.resize(network.homes.size(), available.first);
  }

  std::optional<std::size_t> run(const std::vector<Lft>* before) {
    std::optional<std::vector<Pair>> unplaced;
    if (before) unplaced = keep_unmoved_pairs(*before);
    if (!unplaced) {
      layers_.assign(available_.count, AcyclicDependencies{network_.usable.size()});
      unplaced = all_pairs();
    }
    std::vector<Pair> homeless;
    for (const Pair& pair : *unplaced) {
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

  std::vector<Pair> all_pairs() const {
    std::vector<Pair> pairs;
    for (SwitchIndex one = 0; one < network_.size(); ++one) {
      for (SwitchIndex other = one + 1; other < network_.size(); ++other) {
        if (network_.present[one] != 0 && network_.present[other] != 0)
          pairs.emplace_back(one, other);
      }
    }
    return pairs;
  }

  /// Returns the other pairs, or nothing if even these do not fit their lanes.
  std::optional<std::vector<Pair>> keep_unmoved_pairs(const std::vector<Lft>& before) {
    if (routes_.lane_range() != map_.range) return std::nullopt;
    std::vector<Pair> moved;
    for_each_moved_route(
        network_, before, routes_, [](Home) { return true; },
        [&](SwitchIndex from, Lid lid) {
          moved.emplace_back(std::minmax(from, network_.homes[lid.value()].at));
        });
    std::sort(moved.begin(), moved.end());
    moved.erase(std::unique(moved.begin(), moved.end()), moved.end());

    // With the moved pairs on a lane of their own, the turns on the others can be had in bulk.
    const std::size_t lanes = map_.range.count;
    for (const Pair& pair : moved) set_lane(pair, lanes);
    auto apart = std::make_shared<LaneMap>(map_);
    ++apart->range.count;
    const TurnGraph turns{
        network_, {.lfts = routes_.lfts, .lanes = std::move(apart)}, Guarded::kAll};
    const Cabling& cabling = *network_.cabling;
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      traced_.clear();
      for (Exit exit = 0; exit < cabling.peer.size(); ++exit) {
        turns.for_each_turn(lane, exit, [&](std::size_t port) {
          traced_.push_back({exit, cabling.exit(cabling.peer[exit], port)});
        });
      }
      if (!layers_[lane].try_add(traced_)) return std::nullopt;
    }
    return moved;
  }

  void trace(Pair pair) {
    traced_.clear();
    for (const auto& [from, to] : {pair, Pair{pair.second, pair.first}}) {
      for (const Lid lid : lids_at_[to]) {
        std::optional<Exit> held;
        // Entries of absent hosts are not verified, so they may circle.
        for (SwitchIndex at = from, hops = 0; at != to && hops < network_.size(); ++hops) {
          const PortNum port = routes_.lfts[at].port(lid);
          if (network_.next(at, port.value()) == kNobody) break;
          const Exit exit = network_.cabling->exit(at, port.value());
          if (held) traced_.push_back({*held, exit});
          held = exit;
          at = network_.cabling->peer[exit];
        }
      }
    }
  }

  bool place(Pair pair, std::size_t lane) {
    if (lane >= layers_.size() || !layers_[lane].try_add(traced_)) return false;
    map_.range.count = std::max(map_.range.count, static_cast<std::uint8_t>(lane + 1));
    set_lane(pair, lane);
    return true;
  }

  void set_lane(Pair pair, std::size_t lane) {
    const auto level = static_cast<std::uint8_t>(available_.first + lane);
    for (const Lid lid : lids_at_[pair.first])
      map_.service_levels[pair.second][lid.value()] = level;
    for (const Lid lid : lids_at_[pair.second])
      map_.service_levels[pair.first][lid.value()] = level;
  }

  const Network& network_;
  const Routes& routes_;

  LaneRange available_;
  std::vector<std::vector<Lid>> lids_at_;
  std::vector<AcyclicDependencies> layers_;
  std::vector<Dependency> traced_;
  LaneMap map_;
};

}  // namespace

std::optional<std::size_t> reassign_lanes(const Network& network, Routes& routes,
                                          const std::vector<Lft>* before,
                                          const RoutingOptions& options) {
  if (routes.engine != Engine::kLash && routes.engine != Engine::kDfsssp) return std::nullopt;
  const std::uint8_t first = routes.engine == Engine::kLash ? options.lash_start_vl : 0;
  const unsigned operational = lanes_available(SwitchGraph{*network.topology});
  if (operational <= first) return std::nullopt;
  const LaneRange available{first, static_cast<std::uint8_t>(operational - first)};
  LaneReassignment reassignment{network, routes, available};
  const std::optional<std::size_t> changed = reassignment.run(before);
  if (changed) routes.lanes = std::move(reassignment).finish();
  return changed;
}

}  // namespace weft::repair
