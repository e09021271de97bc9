#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "routing/engines/engine.hpp"
#include "routing/lanes/acyclic_dependencies.hpp"

namespace weft {

/// The fewest operational lanes on any linked port of a switch.
unsigned lanes_available(const SwitchGraph& graph);

/// Puts each pair of switches in a layer, so that no layer has a credit loop. Both directions go
/// together, because an answer travels on the SL of the request.
class PairLayers {
 public:
  /// Counting stops here when the question is only how many lanes are lacking.
  static constexpr unsigned kMostLayers = 32;

  /// Appends what the traffic from one switch to another adds to a layer.
  using Tracer = std::function<void(Vertex from, Vertex to, std::vector<Dependency>&)>;

  /// Pairs are first tried in the order of `switches`.
  PairLayers(const EngineInput& input, std::span<const Vertex> switches, Tracer tracer);

  /// Looks for an assignment with few layers, trying harder while it has more than `wanted`.
  /// Returns their number, or more than `kMostLayers` if `most` do not do or the pass is cancelled.
  unsigned assign(unsigned wanted, unsigned most = kMostLayers);

  /// Moves pairs from full layers to emptier ones, where they fit.
  void balance();

  /// Null if everything is on SL 0.
  std::shared_ptr<const LaneMap> lane_map(std::uint8_t first_lane) const;

 private:
  struct Pair {
    Vertex a;
    Vertex b;
    std::uint8_t layer = 0;
    std::uint16_t rank = 0;
  };

  unsigned layer_count() const { return static_cast<unsigned>(layers_.size()); }
  void report(std::string_view step, std::size_t pairs_done) const;
  bool first_fit(unsigned most);
  /// Starts again, the pairs of highest rank first. Changes nothing if it fails.
  bool refit(unsigned most);
  std::span<const Dependency> dependencies_of(const Pair& pair);

  const EngineInput& input_;
  Tracer tracer_;
  std::vector<Pair> pairs_;
  std::vector<AcyclicDependencies> layers_;
  std::vector<Dependency> traced_;
  unsigned fits_tried_ = 0;
};

/// Fails, naming the limit, if putting the pairs in layers would take minutes.
Result<> check_layering_effort(const EngineInput& input);

/// "it needs 9 lanes and only 8 are available", for a layering that did not fit.
Error too_few_lanes(unsigned needed, unsigned available);

}  // namespace weft
