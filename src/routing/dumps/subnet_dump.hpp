#pragma once

#include "weft/base/text_file.hpp"
#include "weft/fabric/topology.hpp"

namespace weft {

/// One line for each direction of each link.
void write_subnet_dump(const Topology& topology, const TextSink& sink);

}  // namespace weft
