#pragma once

#include <span>

#include "weft/control/fabric_monitor.hpp"

namespace weft {

/// Lists each cause once. What the manager leaves out of its view looks missing too, and a switch
/// that does not answer is a problem at each of its neighbours.
OpenProblems merge_problems(std::vector<Problem> problems, std::span<const Finding> findings);

}  // namespace weft
