#pragma once

#include <cstdint>

#include "weftsim/torture/trace.hpp"

namespace weft::sim {

struct TortureOptions {
  std::uint64_t seed = 1;
  std::uint64_t runs = 1;
  /// List every seed that fails, a line each, rather than stop at the first with its trace.
  bool keep_going = false;
  TraceLevel trace = TraceLevel::kQuiet;
};

/// Each returns an exit status.
int torture(const TortureOptions& options);
/// Everyday events on one small fabric. Fails unless memory, timers and repair time level off.
int soak(std::uint64_t seed, std::uint64_t events, TraceLevel trace);

}  // namespace weft::sim
