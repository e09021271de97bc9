#pragma once

#include <span>

#include "weft/base/result.hpp"
#include "weft/wire/ids.hpp"

namespace weft::harness {

/// Asks the SA for the path from here to each LID, many at a time.
/// A query that is refused or goes unanswered is an error.
Result<> ask_for_paths(std::span<const Lid> targets);

/// Asks the SA for a path every 5 ms, and prints the time of each answer in nanoseconds on the
/// steady clock. With `follows`, it reads the master's LID from its own port whenever there is no
/// answer. It returns only with an error.
Result<> watch_sa(bool follows);

}  // namespace weft::harness
