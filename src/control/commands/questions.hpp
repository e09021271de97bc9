#pragma once

#include <set>
#include <string>
#include <vector>

#include "control/monitor/knowledge.hpp"
#include "weft/actors/subnet_manager.hpp"

namespace weft {

struct ControlRequest {
  std::string command;
  std::vector<std::string> arguments;
  /// Such as `bad` or `json`.
  std::set<std::string> flags;
};

/// The commands that a worker answers from the monitor's knowledge, once that has a view.
Result<std::string> links_answer(FabricKnowledge& knowledge, const ControlRequest& request);
Result<std::string> who_answer(FabricKnowledge& knowledge, const ControlRequest& request);
Result<std::string> path_answer(FabricKnowledge& knowledge, const ControlRequest& request);
Result<std::string> partitions_answer(FabricKnowledge& knowledge, const ControlRequest& request,
                                      const PKeyFaults& faults);
Result<std::string> topo_answer(FabricKnowledge& knowledge, const ControlRequest& request);
Result<std::string> accept_answer(FabricKnowledge& knowledge, const ControlRequest& request);

/// Says which ports lack keys that the policy gives them, or hold others.
Result<> check_partition_keys(const SubnetView& view);

}  // namespace weft
