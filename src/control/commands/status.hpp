#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "control/answer.hpp"
#include "weft/control/commands.hpp"

// The answers about the manager itself. These are pure functions, so workers may call them.
namespace weft {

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
  /// The same as `view`, but on a standby, whose mirror is more recent.
  SubnetViewPtr fabric;
  OpenProblems problems;
  SweepProgress progress;
  std::vector<UnpreparedSwitch> unprepared;
  std::vector<StandbyMirror> mirrors;
  bool has_current_mirror = false;
};

std::string status_answer(const StatusFacts& facts);
Answer sweep_fields(const DatedSweep& sweep);
std::string sweeps_answer(const std::vector<DatedSweepPtr>& sweeps);
/// How much still crosses each target. The view must have routes.
void add_drain_outcome(const SubnetView& view, const std::vector<DrainTarget>& targets,
                       Answer& answer);

}  // namespace weft
