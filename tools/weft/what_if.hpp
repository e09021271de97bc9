#pragma once

#include <string>
#include <vector>

#include "weft/base/result.hpp"
#include "weft/fabric/topology.hpp"

namespace weft::cli {

struct DamagedFabric {
  /// The largest part that is left.
  TopologyPtr topology;
  /// The links and switches that failed, for people.
  std::vector<std::string> failures;
  std::size_t hosts_cut_off = 0;
};

/// Links are `NODE:PORT`. A node is named by its description, GUID or LID.
Result<DamagedFabric> damage_fabric(const Topology& topology, const std::vector<std::string>& links,
                                    const std::vector<std::string>& switches);

}  // namespace weft::cli
