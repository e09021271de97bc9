#pragma once

#include <string>

#include "weft/base/text_file.hpp"
#include "weft/fabric/topology.hpp"

namespace weft {

/// Reads ibnetdiscover's format. A LID in the file goes into its port's PortInfo, where
/// `with_lids` finds it. The manager is the file's first node.
Result<Topology> parse_topology(const TextFile& file);

/// Writes ibnetdiscover's format, the manager's node first.
std::string format_topology(const Topology& topology);

}  // namespace weft
