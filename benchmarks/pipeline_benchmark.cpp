// The SMP pipeline against a port that answers by itself, in virtual time. The time is the
// processor's, the port's share included; `fabric_ms` is what the same SMPs would take on the wire.

#include <benchmark/benchmark.h>

#include <deque>
#include <random>

#include "model/process.hpp"
#include "weft/reactor/smp_pipeline.hpp"

namespace weft {
namespace {

constexpr std::int64_t kSmpsInARound = 100'000;
constexpr std::chrono::microseconds kRoundTrip{25};

/// Answers after a round trip. What it loses comes back timed out, as from the kernel.
class AnsweringPort final : public MadPort {
 public:
  AnsweringPort(model::Clock& clock, double loss) : clock_{clock}, is_lost_{loss} {}

  void listen(Receiver receiver) override { receiver_ = std::move(receiver); }

  bool send(std::span<const std::uint8_t> bytes, const MadAddress&, Delivery delivery) override {
    const Mad request = Mad::from(bytes);
    if (is_lost_(random_)) {
      clock_.after(delivery.timeout, [this, request] { receiver_({request.bytes, {}, true}); });
      return true;
    }
    if (answers_.empty()) clock_.after(kRoundTrip, [this] { deliver(); });
    answers_.push_back(smp_response(request, mad_status::kOk));
    return true;
  }

 private:
  void deliver() {
    arriving_.swap(answers_);
    for (const Mad& answer : arriving_) receiver_({answer.bytes});
    arriving_.clear();
  }

  model::Clock& clock_;
  std::bernoulli_distribution is_lost_;
  std::minstd_rand random_;
  Receiver receiver_;
  std::vector<Mad> answers_;
  std::vector<Mad> arriving_;
};

/// A switch with table blocks to write.
class BlockSource final : public SmpSource {
 public:
  explicit BlockSource(std::int64_t& ended) : ended_{ended} {}

  bool next_smp(Urgency, Smp& smp) override {
    if (blocks_left == 0) return false;
    smp.method = Method::kSet;
    smp.attribute = AttributeId::kLinearForwardingTable;
    smp.modifier = --blocks_left;
    return true;
  }
  bool renew_smp(Smp&) override { return true; }
  std::optional<DrPath> path_now(const Smp& smp) const override { return smp.path; }
  void on_smp_end(const Smp&, const SmpReply&) override { ++ended_; }

  std::uint32_t blocks_left = 0;

 private:
  std::int64_t& ended_;
};

void pipeline(benchmark::State& state) {
  model::Clock clock;
  model::VirtualLoop loop{clock};
  AnsweringPort port{clock, static_cast<double>(state.range(1)) / 100};
  SmpPipeline smps{loop, port, {}};
  std::int64_t ended = 0;
  std::deque<BlockSource> devices;
  while (std::ssize(devices) < state.range(0)) devices.emplace_back(ended);

  while (state.KeepRunning()) {
    const std::int64_t goal = ended + kSmpsInARound;
    for (BlockSource& device : devices) {
      device.blocks_left = static_cast<std::uint32_t>(kSmpsInARound / state.range(0));
      smps.wake(device, Urgency::kUrgent);
    }
    if (!clock.run_until([&] { return ended == goal; }, std::chrono::hours{1})) {
      return state.SkipWithError("some SMPs never ended");
    }
  }
  const auto each_round = [](double total) {
    return benchmark::Counter{total, benchmark::Counter::kAvgIterations};
  };
  state.SetItemsProcessed(ended);
  state.counters["retries"] = each_round(static_cast<double>(smps.counts().retries));
  state.counters["fabric_ms"] =
      each_round(std::chrono::duration<double, std::milli>{clock.now() - TimePoint{}}.count());
}

BENCHMARK(pipeline)
    ->ArgNames({"devices", "loss_percent"})
    ->ArgsProduct({{10, 1'000, 50'000}, {0, 1, 5}})
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace weft
