#pragma once

#include <array>
#include <utility>

#include "weft/actors/sweep_record.hpp"

namespace weft {

/// In order, by the names that the control protocol and the metrics use.
inline std::array<std::pair<const char*, Duration>, 4> named_phases(const SweepRecord& record) {
  return {{{"discovery", record.discovery},
           {"routing", record.routing},
           {"programming", record.programming},
           {"activation", record.activation}}};
}

}  // namespace weft
