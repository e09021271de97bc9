#pragma once

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace weft::fuzz {

/// One thing to fuzz. It runs in an empty folder of its own, which is the working directory.
struct Target {
  std::string name;
  std::function<void(std::string_view input)> run;
  /// Valid inputs to start from.
  std::function<std::vector<std::string>()> seeds;
};

std::vector<Target> file_targets();
Target sa_target();
Target smp_target();
Target state_target();
Target mirror_target();

inline void require(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "broken promise: %s\n", promise);
  std::abort();
}

}  // namespace weft::fuzz
