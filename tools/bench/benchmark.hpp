#pragma once

#include <string>
#include <vector>

#include "bench/results.hpp"
#include "harness/weftsim.hpp"
#include "weft/fabric/generators.hpp"

namespace weft::bench {

/// The options of `weft bench` that have these names.
struct Settings {
  std::string fabric = "tree3:16";
  GeneratorOptions generator;
  std::vector<std::string> managers;
  std::string events;
  /// 0 is three, or fewer if they take long.
  unsigned runs = 0;
  /// Empty is ibsim, unless the conditions need weftsim.
  std::string simulator;
  harness::LinkConditions conditions;
  /// 0 suits the fabric.
  unsigned quiet_ms = 0;
  unsigned limit_s = 600;
  bool lanes = false;
  bool allow_credit_loops = false;
  /// A folder for the managers' logs; empty to drop them.
  std::string logs;
};

/// Shows progress on standard error. A signal ends the process, once all is cleaned up.
Result<Results> run_benchmark(const Settings& settings);

}  // namespace weft::bench
