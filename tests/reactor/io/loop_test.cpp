#include <gtest/gtest.h>

#include <atomic>
#include <csignal>
#include <future>
#include <numeric>
#include <thread>

#include "weft/reactor/asio_loop.hpp"
#include "weft/reactor/worker_pool.hpp"

namespace weft {
namespace {

using namespace std::chrono_literals;

TEST(AsioLoop, ATimerFiresOnceAndOnlyForItsLatestSetting) {
  AsioLoop loop;
  std::string fired;
  const auto timer = [&](char name) { return loop.make_timer([&fired, name] { fired += name; }); };
  const auto sooner = timer('a'), later = timer('b'), cancelled = timer('c');
  auto destroyed = timer('d');
  std::unique_ptr<Timer> last = loop.make_timer([&] {
    last.reset();
    loop.stop();
  });
  sooner->fire_after(1h);
  sooner->fire_after(0ms);
  later->fire_after(0ms);
  later->fire_after(1h);
  cancelled->fire_after(0ms);
  cancelled->cancel();
  destroyed->fire_after(0ms);
  destroyed.reset();
  last->fire_after(1ms);
  last->fire_after(5ms);
  loop.run();
  EXPECT_EQ(fired, "a");
  EXPECT_FALSE(sooner->is_set());
  EXPECT_TRUE(later->is_set());
}

TEST(AsioLoop, RunsTasksInOrderAndTakesSignals) {
  AsioLoop loop;
  std::vector<int> seen, expected(1000);
  std::iota(expected.begin(), expected.end(), 0);
  loop.on_signal(SIGUSR2, [&] { loop.stop(); });
  std::jthread poster{[&] {
    for (const int number : expected) loop.post([&seen, number] { seen.push_back(number); });
    loop.post([] { raise(SIGUSR2); });
  }};
  loop.run();
  EXPECT_EQ(seen, expected);
}

TEST(WorkerPool, BlockedJobsHoldUpNeitherAnotherJobNorItsNestedLoops) {
  AsioLoop loop;
  std::promise<void> disk;
  const std::shared_future<void> disk_ready = disk.get_future();
  WorkerPool pool{loop, {.cores = 3}};
  for (int job = 0; job < 4; ++job) pool.submit([disk_ready] { disk_ready.wait(); }, [] {});
  std::size_t total = 0;
  pool.compute(
      [&pool] {
        std::atomic<std::size_t> sum = 0;
        pool.for_each(100, [&](std::size_t high) {
          pool.for_each(100, [&](std::size_t low) { sum += 100 * high + low; });
        });
        return sum.load();
      },
      [&, reactor = std::this_thread::get_id()](std::size_t sum) {
        EXPECT_EQ(std::this_thread::get_id(), reactor);
        total = sum;
        loop.stop();
      });
  loop.run();
  disk.set_value();
  EXPECT_EQ(total, 9999U * 10000 / 2);
}

TEST(WorkerPool, EveryResultComesBackAndStoppingLosesNoWork) {
  AsioLoop loop;
  std::atomic<int> worked = 0;
  int reported = 0;
  {
    WorkerPool pool{loop};
    const auto submit_many = [&] {
      for (int job = 0; job < 2000; ++job) {
        pool.submit([&] { ++worked; },
                    [&] {
                      if (++reported == 2000) loop.stop();
                    });
      }
    };
    submit_many();
    loop.run();
    submit_many();
  }
  loop.post([&] { loop.stop(); });
  loop.run();
  EXPECT_EQ(worked, 4000);
  EXPECT_EQ(reported, 2000);
}

}  // namespace
}  // namespace weft
