#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "weft/control/commands.hpp"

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

std::string error_answer(std::string_view message);
std::string status_answer(const StatusFacts& facts);
std::string sweep_answer(const DatedSweep& sweep);
std::string sweeps_answer(const std::vector<DatedSweepPtr>& sweeps);
/// The view must have routes.
std::string path_answer(const SubnetView& view, std::string_view from, std::string_view to);
/// For a request that led to a sweep. `sweep` is null if none was needed.
std::string settled_answer(const SubnetView& view, const DatedSweepPtr& sweep,
                           const std::optional<DrainTarget>& drained);

}  // namespace weft
