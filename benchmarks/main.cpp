// Times the hot paths: weft_benchmarks [--benchmark_filter=REGEX] [FABRIC...]
// The routing cases run on each fabric, a file or a spec; the default is tree3:36.

#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include "routing_benchmark.hpp"

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  std::vector<std::string> specs(argv + 1, argv + argc);
  if (specs.empty()) specs = {"tree3:36"};
  for (const std::string& spec : specs) {
    if (const weft::Result<> added = weft::add_routing_benchmarks(spec); !added) {
      fmt::print(stderr, "{}: {}\n", spec, added.error().message);
      return 1;
    }
  }
  benchmark::RunSpecifiedBenchmarks();
}
