#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace weft {

/// A packet that holds a buffer of channel `from` waits for one of channel `to`.
struct Dependency {
  std::uint32_t from;
  std::uint32_t to;
};

/// The channel dependency graph of one lane. It refuses whatever would close a cycle.
///
/// It keeps the channels in topological order and mends that order locally, by Pearce and Kelly's
/// method. A dependency that is present, agrees with the order or was refused before costs no
/// search, which is what lets an engine try millions of paths. For tables that exist, see
/// `TurnGraph`.
class AcyclicDependencies {
 public:
  /// The caller numbers the channels, for instance by `LinkId`.
  explicit AcyclicDependencies(std::size_t channel_count);

  /// Adds all of them or none. Each is counted, and goes when removed as often as it was added.
  bool try_add(std::span<const Dependency> dependencies);
  void remove(std::span<const Dependency> dependencies);

 private:
  struct Arc {
    std::uint32_t to;
    std::uint32_t uses = 0;
    /// It closes a cycle for as long as `epoch_` has this value.
    std::uint32_t refused_in = 0;
  };

  struct ArcRef {
    std::uint32_t from;
    std::uint32_t position;
  };

  ArcRef locate(Dependency dependency);
  Arc& arc(ArcRef ref) { return arcs_[ref.from][ref.position]; }
  /// True if it was the last use.
  bool release(ArcRef ref);
  /// Reorders so that `from` precedes `to`. False if `to` leads to `from`.
  bool make_way_for(Dependency dependency);

  std::vector<std::vector<Arc>> arcs_;
  std::vector<std::vector<std::uint32_t>> predecessors_;
  std::vector<std::uint32_t> place_;
  std::uint32_t epoch_ = 1;

  std::vector<ArcRef> wanted_;
  std::vector<std::uint64_t> seen_in_;
  std::uint64_t search_ = 0;
  std::vector<std::uint32_t> ahead_;
  std::vector<std::uint32_t> behind_;
  std::vector<std::uint32_t> freed_places_;
};

}  // namespace weft
