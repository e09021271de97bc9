// Times the hot paths: weft_benchmarks [--benchmark_filter=REGEX] [FABRIC...]
// The routing cases run on each fabric, a spec as for `weft gen`; the default is tree3:36.

#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include "routing_benchmark.hpp"
#include "weft/fabric/generators.hpp"

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  std::vector<std::string> specs(argv + 1, argv + argc);
  if (specs.empty()) specs = {"tree3:36"};
  for (const std::string& spec : specs) {
    const weft::Result<weft::Topology> topology = weft::generate_fabric(spec);
    if (!topology || topology->hosts.empty()) {
      fmt::print(stderr, "{}: {}\n", spec, topology ? "it has no hosts" : topology.error().message);
      return 1;
    }
    weft::add_routing_benchmarks(spec, *topology);
  }
  benchmark::RunSpecifiedBenchmarks();
}
