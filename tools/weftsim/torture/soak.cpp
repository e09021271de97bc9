#include <malloc.h>

#include <algorithm>

#include "weft/fabric/generators.hpp"
#include "weftsim/torture/invariants.hpp"
#include "weftsim/torture/storm.hpp"
#include "weftsim/torture/torture.hpp"

namespace weft::sim {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t kLaps = 10;

/// The middle values over a tenth of the events.
struct Lap {
  std::size_t heap_bytes = 0;
  std::size_t tasks = 0;
  std::size_t repair_us = 0;
  std::size_t repair_smps = 0;
};

std::size_t median(std::vector<std::size_t> values) {
  std::ranges::sort(values);
  return values.empty() ? 0 : values[values.size() / 2];
}

Lap run_lap(World& world, Storm& storm, std::uint64_t events) {
  std::vector<std::size_t> tasks;
  std::vector<std::size_t> times;
  std::vector<std::size_t> smps;
  std::size_t least_heap = SIZE_MAX;
  for (; events > 0 && !world.failure; --events) {
    storm.strike_gently();
    world.run_for(1001ms);
    settle(world, 200s);
    for (const SweepRecord& sweep : std::exchange(world.seats.front().process->sweeps(), {})) {
      // Sweeps for hosts are far shorter, and would make the median jump between the two kinds.
      if (sweep.lft_blocks == 0) continue;
      times.push_back(static_cast<std::size_t>(sweep.total() / 1us));
      smps.push_back(sweep.gets + sweep.sets);
    }
    tasks.push_back(world.fabric.clock().waiting());
    const std::size_t own =
        (tasks.capacity() + times.capacity() + smps.capacity()) * sizeof(std::size_t);
    least_heap = std::min(least_heap, std::max(mallinfo2().uordblks, own) - own);
  }
  return {least_heap, median(tasks), median(times), median(smps)};
}

}  // namespace

int soak(std::uint64_t seed, std::uint64_t events, TraceLevel trace) {
  Scenario scenario{.seed = seed, .spec = "tree3:6"};
  scenario.topology = *generate_fabric(scenario.spec);
  scenario.managers.push_back({scenario.topology.manager});
  World world{scenario, trace};
  const Invariants invariants{world};
  Storm storm{world};
  world.start(world.seats.front());
  settle(world, 10s);

  fmt::print("{:>8} {:>9} {:>7} {:>10} {:>12}\n", "events", "heap KiB", "timers", "repair us",
             "repair SMPs");
  std::vector<Lap> laps;
  for (std::uint64_t lap = 1; lap <= kLaps && !world.failure; ++lap) {
    const Lap& last =
        laps.emplace_back(run_lap(world, storm, events * lap / kLaps - events * (lap - 1) / kLaps));
    fmt::print("{:8} {:9} {:7} {:10} {:12}\n", events * lap / kLaps, last.heap_bytes / 1024,
               last.tasks, last.repair_us, last.repair_smps);
    std::fflush(stdout);
  }
  // The first half is the time that it has to level off.
  const auto expect_level = [&](const char* name, std::size_t Lap::*measure, std::size_t percent) {
    if (world.failure) return;
    const Lap& highest =
        *std::ranges::max_element(laps.begin(), laps.begin() + kLaps / 2, {}, measure);
    if (laps.back().*measure * 100 > highest.*measure * percent)
      world.fail(fmt::format("{} keeps growing", name));
  };
  expect_level("the heap", &Lap::heap_bytes, 105);
  expect_level("the number of timers", &Lap::tasks, 150);
  expect_level("the time for a repair", &Lap::repair_us, 150);
  expect_level("the cost of a repair", &Lap::repair_smps, 150);
  if (world.failure)
    fmt::print("{}the soak with seed {} failed: {}\n", world.trace.tail(), seed, *world.failure);
  return world.failure ? 1 : 0;
}

}  // namespace weft::sim
