#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "weft/base/result.hpp"
#include "weft/wire/ids.hpp"

namespace weft::harness {

struct PathQuestion {
  /// `kNoLid` is the local port.
  Lid from;
  Lid to;
};

/// Asks the SA for each path, many at a time, and returns their service levels.
/// A query that is refused or goes unanswered is an error.
Result<std::vector<std::uint8_t>> ask_for_paths(std::span<const PathQuestion> questions);

}  // namespace weft::harness
