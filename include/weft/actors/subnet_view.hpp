#pragma once

#include <memory>
#include <vector>

#include "weft/config/options.hpp"
#include "weft/fabric/stored_state.hpp"
#include "weft/fabric/topology.hpp"
#include "weft/routing/routes.hpp"
#include "weft/wire/sm_info.hpp"

namespace weft {

/// What other threads know of the subnet. The subnet actor publishes one after each sweep.
struct SubnetView {
  /// Its nodes are as they were when the sweep ended, so it may be later than `routes->topology`.
  TopologyPtr topology;
  /// The tables in force. Null unless this manager is master and has programmed the fabric.
  RoutesPtr routes;
  std::shared_ptr<const Options> options;
  /// This manager first, then the others that it has found. Their keys are zeroed.
  std::vector<SmInfo> managers;
  /// Every port that has been given a LID, absent ones included. May be null.
  std::shared_ptr<const LidBook> lid_book;
  /// Its links and routes are from a state that missed a sweep. They serve for answers only.
  bool is_provisional = false;

  bool is_master() const {
    return !managers.empty() && managers.front().get(SmInfo::kState) == SmState::kMaster;
  }
};

using SubnetViewPtr = std::shared_ptr<const SubnetView>;

}  // namespace weft
