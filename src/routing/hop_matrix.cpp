#include "weft/routing/hop_matrix.hpp"

#include <numeric>

#include "routing/hops.hpp"
#include "routing/moves.hpp"

namespace weft {
namespace {

std::vector<std::uint8_t> count_hops_to(const SwitchGraph& graph, std::span<const Vertex> targets,
                                        std::size_t stride, Parallel& parallel) {
  std::vector<std::uint8_t> hops(graph.size() * stride, HopMatrix::kUnreachable);
  const MoveRule any_path;
  const MoveFinder finder{graph, any_path};
  parallel.for_each(batch_count(targets.size()), [&](std::size_t batch) {
    finder.count_hops(batch_of(targets, batch), hops.data() + batch * kTargetsPerBatch, stride);
  });
  return hops;
}

}  // namespace

HopsToTargets::HopsToTargets(const SwitchGraph& graph, std::span<const Vertex> targets,
                             Parallel& parallel)
    : stride_{batch_count(targets.size()) * kTargetsPerBatch},
      hops_{count_hops_to(graph, targets, stride_, parallel)} {}

HopMatrix vertex_hops(const SwitchGraph& graph, Parallel& parallel) {
  std::vector<Vertex> all(graph.size());
  std::iota(all.begin(), all.end(), Vertex{0});
  return {all.size(), count_hops_to(graph, all, all.size(), parallel)};
}

HopMatrix hop_matrix(const Topology& topology, Parallel& parallel) {
  const SwitchGraph graph{topology};
  const HopMatrix by_vertex = vertex_hops(graph, parallel);
  const std::size_t slots = topology.switches.size();
  HopMatrix by_slot{slots, std::vector<std::uint8_t>(slots * slots, HopMatrix::kUnreachable)};
  std::vector<SwitchIndex> slot_of;
  slot_of.reserve(graph.size());
  for (Vertex v = 0; v < graph.size(); ++v) slot_of.push_back(graph.slot(v));
  parallel.for_each(graph.size(), [&](std::size_t v) {
    std::uint8_t* row = by_slot.hops.data() + slot_of[v] * slots;
    const std::uint8_t* hops = by_vertex.from(static_cast<Vertex>(v)).data();
    for (const SwitchIndex slot : slot_of) row[slot] = *hops++;
  });
  return by_slot;
}

}  // namespace weft
