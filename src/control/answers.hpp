#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "weft/control/commands.hpp"
#include "weft/control/inspection.hpp"

namespace weft {

/// The control protocol's JSON. These are pure functions, so workers may call them.

struct ControlRequest {
  std::string command;
  std::vector<std::string> arguments;
};

Result<ControlRequest> parse_control_request(std::string_view line);

struct DatedSweep {
  SweepRecord record;
  std::chrono::system_clock::time_point started;
};
using DatedSweepPtr = std::shared_ptr<const DatedSweep>;

struct StatusFacts {
  DaemonFacts daemon;
  SubnetViewPtr view;
  SmState state = SmState::kDiscovering;
  bool idle = true;
  Duration uptime{};
  SubnetCounters counters;
  std::vector<DrainTarget> drained;
  DatedSweepPtr last_sweep;
};

struct FoundPath {
  Lid destination;
  Result<std::vector<PathStep>> steps;
};

std::string error_answer(std::string_view message);
std::string status_answer(const StatusFacts& facts);
std::string sweep_answer(const DatedSweep& sweep);
/// Uses the memory of `line`.
std::string sweeps_answer(const std::vector<DatedSweepPtr>& sweeps, std::string line);
/// The view must have routes.
Result<FoundPath> find_path(const SubnetView& view, std::string_view from, std::string_view to);
/// This one is for the reactor, since it asks the manager for a hop table.
std::string path_answer(const SubnetView& view, const FoundPath& path,
                        const SubnetManager& manager);
/// For a request that led to a sweep. `sweep` is null if none was needed.
std::string settled_answer(const SubnetView& view, const DatedSweepPtr& sweep,
                           const std::optional<DrainTarget>& drained);

}  // namespace weft
