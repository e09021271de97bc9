#pragma once

#include <span>

#include "weft/base/result.hpp"
#include "weft/wire/ids.hpp"

namespace weft::harness {

/// Asks the SA for the path from here to each LID, many at a time.
/// A query that is refused or goes unanswered is an error.
Result<> ask_for_paths(std::span<const Lid> targets);

}  // namespace weft::harness
