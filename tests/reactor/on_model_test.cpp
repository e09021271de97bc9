// The pipeline alone on the model, with sources that only read: what it does about queues, loss and
// sick devices. All times are virtual.
#include <gtest/gtest.h>

#include <deque>

#include "model/simulation.hpp"
#include "weft/reactor/smp_pipeline.hpp"

namespace weft {
namespace {

using namespace std::chrono_literals;
using model::DeviceId;

struct DeviceReader : SmpSource {
  bool next_smp(Urgency, Smp& smp) override {
    if (left == 0) return false;
    --left;
    smp = request;
    return true;
  }
  bool renew_smp(Smp&) override { return true; }
  std::optional<DrPath> path_now(const Smp& smp) const override { return smp.path; }
  void on_smp_end(const Smp&, const SmpReply& reply) override {
    failures += reply.answered() ? 0 : 1;
    if (--unended == 0 && awaited != nullptr) --*awaited;
  }

  Smp request{.attribute = AttributeId::kPortInfo};
  unsigned left = 0, unended = 0, failures = 0;
  unsigned* awaited = nullptr;
};

struct CounterReader : GmpSource {
  bool next_gmp(Gmp& gmp) override {
    if (left == 0) return false;
    --left;
    gmp.to.lid = lid;
    gmp.mad.set(Mad::kClass, mad_class).set(Mad::kClassVersion, 1).set(Mad::kMethod, Method::kGet);
    return true;
  }
  void on_gmp_end(const Gmp&, const GmpReply& reply) override { ends.push_back(reply.end); }

  MadClass mad_class{};
  Lid lid;
  unsigned left = 0;
  std::vector<MadEnd> ends;
};

class PipelineOnModel : public testing::Test {
 protected:
  PipelineOnModel() : readers(fabric.devices().size()) {
    const model::PortId home = fabric.manager_port();
    std::deque<DeviceId> found{fabric.peer(home)->device};
    readers[found[0]].request.path = *DrPath{}.through(PortNum{home.number});
    for (; !found.empty(); found.pop_front()) {
      const DeviceId id = found.front();
      (fabric.device(id).is_switch() ? switches : hosts).push_back(id);
      for (unsigned exit = 1;
           fabric.device(id).is_switch() && exit <= fabric.device(id).port_count(); ++exit) {
        const auto far = fabric.peer({id, exit});
        if (!far || *far == home || readers[far->device].request.path != DrPath{}) continue;
        readers[far->device].request.path = *readers[id].request.path.through(PortNum{exit});
        found.push_back(far->device);
      }
    }
  }

  void start(std::span<const DeviceId> devices, unsigned each, Urgency urgency = Urgency::kUrgent) {
    for (const DeviceId id : devices) {
      readers[id].left = readers[id].unended = each;
      pipeline.wake(readers[id], urgency);
    }
  }

  /// Returns how long they took.
  Duration read(std::span<const DeviceId> devices, unsigned each) {
    const TimePoint started = fabric.now();
    auto awaited = static_cast<unsigned>(devices.size());
    for (const DeviceId id : devices) readers[id].awaited = &awaited;
    start(devices, each);
    EXPECT_TRUE(fabric.clock().run_until([&] { return awaited == 0; }, 10min));
    for (const DeviceId id : devices) {
      EXPECT_EQ(readers[id].failures, 0);
      readers[id].awaited = nullptr;
    }
    return fabric.now() - started;
  }

  model::SimFabric fabric{"tree3:12"};
  model::VirtualLoop loop{fabric.clock()};
  model::ModelPort port{fabric, fabric.manager_port(), model::ModelPort::Role::kManager};
  SmpPipeline pipeline{loop, port, {}};
  std::deque<DeviceReader> readers;
  std::vector<DeviceId> switches, hosts;
};

TEST_F(PipelineOnModel, TheWindowOpensWhileNothingIsLost) {
  EXPECT_EQ(pipeline.window().size(), FabricWindow::kProvenSize);
  read(switches, 20);
  EXPECT_EQ(pipeline.window().size(), 64);
  EXPECT_EQ(pipeline.counts().retries, 0);
}

TEST_F(PipelineOnModel, ShortTransitQueuesLoseUnderOnePercent) {
  for (const unsigned depth : {16U, 4U}) {
    fabric.conditions.transit_depth = depth;
    fabric.counters = {};
    const Duration taken = read(switches, 200);
    const std::uint64_t sent = fabric.counters.total().gets;
    EXPECT_GT(fabric.counters.overflowed_in_transit, 0);
    EXPECT_LT(fabric.counters.overflowed_in_transit * 100, sent);
    // The manager's leaf passes on each request and each response.
    EXPECT_LT(taken, 2 * 2 * fabric.conditions.transit_time * sent) << depth;
  }
}

TEST_F(PipelineOnModel, LossThatIsNotCongestionLeavesTheWindowOpen) {
  fabric.conditions.loss = 0.03;
  read(switches, 100);
  EXPECT_GT(pipeline.window().size(), FabricWindow::kProvenSize / 2);
  EXPECT_LE(pipeline.window().size(), FabricWindow::kProvenSize);
}

TEST_F(PipelineOnModel, DevicesThatHoldOneSmpAreSoonAllSentOne) {
  fabric.conditions.queue_depth = 1;
  for (std::size_t first = 0; first < switches.size(); first += 4) {
    read(std::span{switches}.subspan(first, 4), 10);
  }
  EXPECT_TRUE(pipeline.window().one_per_device());
  EXPECT_LE(fabric.counters.overflowed, 16);
}

TEST_F(PipelineOnModel, SickDevicesChangeNothingForTheRest) {
  read(switches, 20);
  const Duration healthy = pipeline.round_trip();
  const auto sick = std::span{hosts}.first(102);
  for (const DeviceId id : sick.first(80)) fabric.hang(id);
  for (const DeviceId id : sick.subspan(80, 20)) fabric.slow_down(id, 50ms);
  fabric.device(sick[100]).loss = 0.3;
  fabric.device(sick[101]).queue_depth = 1;
  start(sick, 30);
  for (int turn = 0; turn < 100; ++turn) {
    read(switches, 1);
    fabric.run_for(20ms);
    ASSERT_EQ(pipeline.window().size(), 64);
    ASSERT_FALSE(pipeline.window().one_per_device());
  }
  EXPECT_LT(pipeline.round_trip(), 2 * healthy);
}

TEST_F(PipelineOnModel, HungHostsDoNotKeepARepairWaiting) {
  read(switches, 20);
  const auto repair = std::span{switches}.first(20);
  const Duration calm = read(repair, 10);
  const auto hung = std::span{hosts}.first(100);
  for (const DeviceId id : hung) fabric.hang(id);
  for (const Urgency urgency : {Urgency::kUrgent, Urgency::kBackground}) {
    start(hung, 4, urgency);
    for (int turn = 0; turn < 400; ++turn) {
      ASSERT_LT(read(repair, 10), calm + 15ms) << turn;
      fabric.run_for(13ms);
    }
  }
}

TEST_F(PipelineOnModel, ADeviceThatNeedsHalfASecondSucceeds) {
  fabric.slow_down(hosts[9], 500ms);
  read({&hosts[9], 1}, 1);
  read({&hosts[9], 1}, 20);
  EXPECT_LE(pipeline.counts().retries, 3);
}

TEST_F(PipelineOnModel, AnOptimizedSlToVlSetGetsTheLongTimeout) {
  fabric.conditions.optimized_sl_to_vl_time = 450ms;
  fabric.device(switches[3]).switch_info.set(SwitchInfo::kOptimizedSlToVl, 1);
  Smp& request = readers[switches[3]].request;
  request = {Method::kSet, AttributeId::kSlToVlTable, 0x3'0000, {}, request.path};
  read({&switches[3], 1}, 3);
  EXPECT_EQ(pipeline.counts().retries, 0);
}

TEST(Gmps, GoBetweenTwoManagersPortsBehindRepairs) {
  constexpr GmpClass kVendorClass{MadClass{0x34}, 0x001405};
  model::SimFabric fabric{"tree2:4"};
  ASSERT_TRUE(model::SimManager{fabric}.settles_within(5s));
  model::VirtualLoop loop{fabric.clock()};
  model::ModelPort near_port{fabric, fabric.hosts()[0], model::ModelPort::Role::kManager};
  model::ModelPort far_port{fabric, fabric.hosts()[5], model::ModelPort::Role::kManager};
  SmpPipeline near{loop, near_port, {}}, far{loop, far_port, {}};
  ASSERT_TRUE(near.gmps().open_class(kVendorClass));
  ASSERT_TRUE(far.gmps().open_class(kVendorClass, [&](Mad mad, const MadAddress& from) {
    EXPECT_EQ(near.counts().gets, 50) << "the urgent SMPs go first";
    far.gmps().respond(mad.set(Mad::kMethod, Method::kGetResponse), from);
  }));
  DeviceReader repair;
  repair.left = repair.unended = 50;
  CounterReader reader, astray;
  reader.mad_class = astray.mad_class = kVendorClass.id;
  reader.lid = fabric.port(fabric.hosts()[5]).lid();
  astray.lid = Lid{999};
  reader.left = 100;
  astray.left = 1;
  fabric.conditions.gmp_loss = 0.05;
  near.wake(repair, Urgency::kUrgent);
  near.gmps().wake(reader);
  near.gmps().wake(astray);
  fabric.run_for(5s);
  EXPECT_EQ(reader.ends, std::vector(100, MadEnd::kAnswered));
  EXPECT_EQ(astray.ends, std::vector{MadEnd::kTimedOut});
  EXPECT_GT(near.gmps().sent(), 104);
}

}  // namespace
}  // namespace weft
