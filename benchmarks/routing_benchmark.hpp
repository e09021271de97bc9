#pragma once

#include <string>

#include "weft/base/result.hpp"

namespace weft {

/// Registers cases that time routing on one thread. `fabric` is a file or a spec as for
/// `weft route`, then any of ",lmc=2", ",cut=3" (per cent), ",shuffle" and ",seed=5".
Result<> add_routing_benchmarks(const std::string& fabric);

}  // namespace weft
