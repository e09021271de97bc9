#pragma once

#include <vector>

#include "harness/simulator.hpp"

namespace weft::harness {

/// A host that asks the SA for a path every 5 ms, for as long as this object lives.
class SaWatch {
 public:
  /// Returns after the first answers. A watch that `follows` the SA to another port does so by
  /// SMPs, which count as traffic.
  static Result<SaWatch> start(Simulator& simulator, const Node& host, bool follows,
                               Clock::duration limit);

  /// Waits until the SA has served after `since`, or `manager` has ended.
  Result<> wait_for_answers(Clock::time_point since, Clock::duration limit,
                            const Process* manager = nullptr) const;

  /// The longest time between two answers.
  Clock::duration longest_silence() const;

 private:
  explicit SaWatch(ProcessPtr probe) : probe_{std::move(probe)} {}

  std::vector<Clock::time_point> answers() const;

  ProcessPtr probe_;
};

}  // namespace weft::harness
