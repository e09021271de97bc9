#include "routing/lanes/pair_layers.hpp"

#include <algorithm>
#include <numeric>

namespace weft {

unsigned lanes_available(const SwitchGraph& graph) {
  unsigned fewest = 15;
  for (Vertex v = 0; v < graph.size(); ++v) {
    for (const Port& port : graph.node(v).ports) {
      if (port.peer) fewest = std::min(fewest, lane_count(port.operational_vls));
    }
  }
  return fewest;
}

PairLayers::PairLayers(const EngineInput& input, std::span<const Vertex> switches, Tracer tracer)
    : input_{input}, tracer_{std::move(tracer)} {
  pairs_.reserve(switches.size() * switches.size() / 2);
  for (std::size_t first = 0; first < switches.size(); ++first) {
    for (const Vertex second : switches.subspan(first + 1))
      pairs_.push_back({switches[first], second});
  }
}

std::span<const Dependency> PairLayers::dependencies_of(const Pair& pair) {
  traced_.clear();
  tracer_(pair.a, pair.b, traced_);
  tracer_(pair.b, pair.a, traced_);
  return traced_;
}

void PairLayers::report(std::string_view step, std::size_t pairs_done) const {
  constexpr std::size_t kPairsForEachReport = 256;
  if (!input_.context.progress || pairs_done % kPairsForEachReport != 0) return;
  input_.context.progress(fmt::format("{} {} pairs of switches, on {} lanes so far", step,
                                      pairs_.size(), layers_.size()),
                          static_cast<double>(pairs_done) / static_cast<double>(pairs_.size()));
}

bool PairLayers::first_fit(unsigned most) {
  layers_.clear();
  const std::string step = fmt::format("try {} at fitting", ++fits_tried_);
  for (std::size_t done = 0; Pair & pair : pairs_) {
    report(step, done++);
    if (input_.cancelled()) return false;
    const std::span<const Dependency> dependencies = dependencies_of(pair);
    for (pair.layer = 0;; ++pair.layer) {
      if (pair.layer == most) return false;
      if (pair.layer == layers_.size()) layers_.emplace_back(input_.graph.links.size());
      if (layers_[pair.layer].try_add(dependencies)) break;
    }
  }
  return true;
}

bool PairLayers::refit(unsigned most) {
  std::vector<Pair> pairs_before = pairs_;
  std::vector<AcyclicDependencies> layers_before = std::move(layers_);
  std::stable_sort(pairs_.begin(), pairs_.end(),
                   [](const Pair& left, const Pair& right) { return left.rank > right.rank; });
  if (first_fit(most)) return true;
  pairs_ = std::move(pairs_before);
  layers_ = std::move(layers_before);
  return false;
}

unsigned PairLayers::assign(unsigned wanted, unsigned most) {
  constexpr int kPatience = 3;
  bool found = first_fit(most);
  if (found && layer_count() <= 1) return layer_count();
  // Neither the given order nor the longest paths first is always the better.
  for (Pair& pair : pairs_)
    pair.rank =
        static_cast<std::uint16_t>(std::min<std::size_t>(dependencies_of(pair).size(), UINT16_MAX));
  found |= refit(found ? layer_count() - 1 : most);
  // Taking the layers in reverse cannot need more of them, and often frees one.
  for (int idle = 0; found && layer_count() > wanted && idle < kPatience;) {
    const unsigned before = layer_count();
    for (Pair& pair : pairs_) pair.rank = pair.layer;
    found = refit(before);
    idle = layer_count() < before ? 0 : idle + 1;
  }
  return found ? layer_count() : kMostLayers + 1;
}

void PairLayers::balance() {
  constexpr std::size_t kTolerance = 6;
  // A prime stride spreads the moved pairs over the fabric, and visits each once.
  constexpr std::size_t kStride = 2'654'435'761;
  if (layers_.size() < 2) return;
  std::vector<std::size_t> sizes(layers_.size());
  for (const Pair& pair : pairs_) ++sizes[pair.layer];
  std::vector<std::uint8_t> emptiest_first(layers_.size());
  std::iota(emptiest_first.begin(), emptiest_first.end(), std::uint8_t{0});
  const std::size_t mean = pairs_.size() / layers_.size();
  for (std::size_t step = 0; step < pairs_.size() && !input_.cancelled(); ++step) {
    report("evening out", step);
    Pair& pair = pairs_[step * kStride % pairs_.size()];
    if (sizes[pair.layer] <= mean) continue;
    std::sort(emptiest_first.begin(), emptiest_first.end(), [&](auto left, auto right) {
      return std::pair{sizes[left], left} < std::pair{sizes[right], right};
    });
    const std::span<const Dependency> dependencies = dependencies_of(pair);
    for (const std::uint8_t layer : emptiest_first) {
      if (sizes[layer] + kTolerance > sizes[pair.layer]) break;
      if (!layers_[layer].try_add(dependencies)) continue;
      layers_[pair.layer].remove(dependencies);
      --sizes[pair.layer];
      ++sizes[pair.layer = layer];
      break;
    }
  }
}

std::shared_ptr<const LaneMap> PairLayers::lane_map(std::uint8_t first_lane) const {
  if (first_lane == 0 && layers_.size() <= 1) return nullptr;
  const SwitchGraph& graph = input_.graph;
  std::vector<std::vector<std::uint8_t>> between(graph.size(),
                                                 std::vector(graph.size(), first_lane));
  for (const Pair& pair : pairs_) {
    between[pair.a][pair.b] = between[pair.b][pair.a] =
        static_cast<std::uint8_t>(first_lane + pair.layer);
  }
  LaneMap lanes{.range = {first_lane, static_cast<std::uint8_t>(std::max(layer_count(), 1U))}};
  lanes.service_levels.resize(graph.vertex_of_slot.size());
  input_.context.parallel->for_each(graph.size(), [&](std::size_t v) {
    std::vector<std::uint8_t>& row = lanes.service_levels[graph.slot(static_cast<Vertex>(v))];
    row.assign(graph.top_lid.value() + std::size_t{1}, first_lane);
    for (const auto* targets : {&graph.switches, &graph.hosts, &graph.weightless}) {
      for (const Endpoint& to : *targets) {
        std::fill_n(row.begin() + to.lid.value(), to.lid_count, between[v][to.at]);
      }
    }
  });
  return std::make_shared<const LaneMap>(std::move(lanes));
}

Result<> check_layering_effort(const EngineInput& input) {
  constexpr std::uint64_t kMostLinksOnAllPaths = 6'000'000;
  std::uint64_t links = 0;
  for (Vertex v = 0; v < input.graph.size(); ++v) {
    for (const std::uint8_t hops :
         input.hops.from(input.graph.slot(v)).first(input.graph.slot(v))) {
      links += hops != HopMatrix::kUnreachable ? hops : 0U;
    }
  }
  if (links <= kMostLinksOnAllPaths) return {};
  return fail(
      "the paths between its {} switches cross {} links in all, and the limit for fitting them "
      "into lanes is {}",
      input.graph.size(), links, kMostLinksOnAllPaths);
}

Error too_few_lanes(unsigned needed, unsigned available) {
  const bool counted = needed <= PairLayers::kMostLayers;
  return fail("it needs {}{} lanes and only {} {} available", counted ? "" : "more than ",
              std::min(needed, PairLayers::kMostLayers), available, available == 1 ? "is" : "are");
}

}  // namespace weft
