#include "weft/reactor/smp_pipeline.hpp"

#include <gtest/gtest.h>

#include <deque>

#include "model/process.hpp"

namespace weft {
namespace {

using namespace std::chrono_literals;

// Holds what is sent until the test answers it.
struct ManualPort : MadPort {
  void listen(Receiver listener) override { receiver = std::move(listener); }
  bool send(std::span<const std::uint8_t> mad, const MadAddress&, Delivery delivery) override {
    sent.push_back(Mad::from(mad));
    timeouts.push_back(delivery.timeout);
    return accepts;
  }
  Mad take() {
    const Mad mad = sent.front();
    sent.pop_front();
    return mad;
  }
  void answer(const Mad& request, std::uint16_t status = 0) {
    receiver({smp_response(request, status).bytes});
  }
  void time_out(const Mad& request) { receiver({std::span{request.bytes}.first(24), {}, true}); }

  Receiver receiver;
  std::deque<Mad> sent;
  std::vector<std::chrono::milliseconds> timeouts;
  bool accepts = true;
};

struct CountingSource : SmpSource {
  bool next_smp(Urgency urgency, Smp& smp) override {
    smp.modifier = static_cast<unsigned>(urgency);
    smp.path = path;
    return left > 0 && left-- > 0;
  }
  bool renew_smp(Smp& smp) override {
    smp.path = path;
    smp.data[0] = data;
    return true;
  }
  std::optional<DrPath> path_now(const Smp&) const override { return path; }
  void on_smp_end(const Smp&, const SmpReply& reply) override { ends.push_back(reply.end); }

  int left = 0;
  DrPath path;
  std::uint8_t data = 0;
  std::vector<SmpReply::End> ends;
};

class Pipeline : public testing::Test {
 protected:
  void start(std::size_t count, int smps_each, Urgency urgency = Urgency::kUrgent) {
    while (count-- > 0) {
      sources.emplace_back().left = smps_each;
      pipeline.wake(sources.back(), urgency);
    }
    clock.run_for(1us);
  }

  model::Clock clock;
  model::VirtualLoop loop{clock};
  ManualPort port;
  SmpPipeline pipeline{loop, port, {.fabric_window = 8}};
  std::deque<CountingSource> sources;
};

TEST_F(Pipeline, KeepsBothWindowsAndEndsEachSmpOnce) {
  start(1, 5);
  EXPECT_EQ(port.sent.size(), 2);
  start(20, 5);
  while (!port.sent.empty()) {
    EXPECT_LE(port.sent.size(), 8);
    const Mad request = port.take();
    port.answer(request);
    port.answer(request);
  }
  for (const CountingSource& source : sources) EXPECT_EQ(source.ends.size(), 5);
}

TEST_F(Pipeline, UrgentSmpsGoFirst) {
  start(20, 5, Urgency::kBackground);
  start(1, 1);
  port.answer(port.take());
  EXPECT_EQ(port.sent.back().get(Mad::kModifier), 0);
}

TEST_F(Pipeline, AHurriedSourceKeepsItsWindowFullWhileOthersWaitForTheirTurn) {
  start(100, 1);
  CountingSource& busiest = sources.emplace_back();
  busiest.left = 10;
  SmpPipeline::hurry(busiest);
  pipeline.wake(busiest, Urgency::kUrgent);
  clock.run_for(1us);
  for (int answer = 0; answer < 48; ++answer) port.answer(port.take());
  EXPECT_EQ(busiest.ends.size(), 10);

  port.answer(port.take());
  busiest.left = 1;
  pipeline.wake(busiest, Urgency::kUrgent);
  clock.run_for(1us);
  port.answer(port.take());
  EXPECT_EQ(busiest.left, 1);
}

TEST_F(Pipeline, RetriesWithBackoffAndListensToEachAttemptUntilTheEnd) {
  start(1, 1);
  for (const auto wait : {200ms, 200ms, 400ms}) {
    const std::size_t sent = port.sent.size();
    clock.run_for(wait - 1ms);
    EXPECT_EQ(port.sent.size(), sent);
    clock.run_for(1ms);
    EXPECT_EQ(port.sent.size(), sent + 1);
  }
  EXPECT_EQ(port.timeouts, (std::vector{1200ms, 1000ms, 800ms, 400ms}));
  EXPECT_EQ(pipeline.oldest_unanswered(sources[0]), 800ms + 1us);
  while (!port.sent.empty()) port.time_out(port.take());
  EXPECT_EQ(sources[0].ends, std::vector{SmpReply::End::kTimedOut});
  EXPECT_EQ(pipeline.oldest_unanswered(sources[0]), 0ms);
}

TEST_F(Pipeline, ALateAnswerCountsUnlessTheSmpHasChangedSince) {
  start(2, 1);
  sources[1].data = 7;
  clock.run_for(300ms);
  ASSERT_EQ(port.sent.size(), 4);
  port.answer(port.take());
  port.answer(port.take());
  EXPECT_EQ(sources[0].ends, std::vector{SmpReply::End::kAnswered});
  EXPECT_TRUE(sources[1].ends.empty());
  while (!port.sent.empty()) port.answer(port.take());
  EXPECT_EQ(sources[0].ends.size(), 1);
  EXPECT_EQ(sources[1].ends.size(), 1);
}

TEST_F(Pipeline, AGetWhoseAnswerIsOlderThanTheDevicesLastIsAskedAgain) {
  start(1, 2);
  const Mad first = port.take();
  port.answer(port.take());
  port.answer(first);
  EXPECT_EQ(sources[0].ends.size(), 1);
  ASSERT_EQ(port.sent.size(), 1);
  port.answer(port.take());
  EXPECT_EQ(sources[0].ends.size(), 2);
}

TEST_F(Pipeline, AnSmpEndsEvenIfTheKernelSaysNothingOrRefusesIt) {
  start(1, 1);
  port.accepts = false;
  start(1, 1);
  clock.run_for(2s);
  for (const CountingSource& source : sources) {
    EXPECT_EQ(source.ends, std::vector{SmpReply::End::kTimedOut});
  }
}

TEST_F(Pipeline, ABusyDeviceIsAskedAgainAndARefusalIsFinal) {
  start(1, 1);
  port.answer(port.take(), mad_status::kBusy);
  EXPECT_TRUE(port.sent.empty());
  clock.run_for(50ms);
  port.answer(port.take(), mad_status::kBadField);
  EXPECT_EQ(sources[0].ends, std::vector{SmpReply::End::kRefused});
}

TEST_F(Pipeline, LostSmpsDoNotHoldTheFabricWindow) {
  start(100, 1);
  clock.run_for(1us);
  port.answer(port.sent.back());
  const Mad later = port.sent.back();
  port.sent.clear();
  clock.run_for(3ms);
  port.answer(later);
  EXPECT_EQ(port.sent.size(), 8);
}

TEST_F(Pipeline, AnswersThatAreReadLateAndOutOfOrderCauseNoCopies) {
  start(1, 1);
  port.answer(port.take());
  start(8, 1);
  clock.run_for(3ms);
  for (; !port.sent.empty(); port.sent.pop_back()) port.answer(Mad{port.sent.back()});
  clock.run_for(10ms);
  EXPECT_EQ(pipeline.counts().retries, 0);
}

TEST_F(Pipeline, AMendedPathIsTriedAtOnce) {
  start(2, 1);
  port.sent.clear();
  sources[1].path = *DrPath{}.through(PortNum{7});
  pipeline.retry_rerouted();
  clock.run_for(1us);
  ASSERT_EQ(port.sent.size(), 1);
  EXPECT_EQ(port.sent[0].initial_path()[1], 7);
}

TEST_F(Pipeline, AMendedPathWaitsWhileTheFirstAttemptMayBeAtTheDevice) {
  start(1, 1);
  clock.run_for(1ms);
  port.answer(port.take());
  start(1, 1);
  port.sent.clear();
  sources[1].path = *DrPath{}.through(PortNum{7});
  pipeline.retry_rerouted();
  clock.run_for(1us);
  EXPECT_TRUE(port.sent.empty());
  clock.run_for(5ms);
  EXPECT_EQ(port.sent.size(), 1);
}

}  // namespace
}  // namespace weft
