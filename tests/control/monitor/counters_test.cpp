#include <random>

#include "control/rig.hpp"

namespace weft::control_test {
namespace {

using model::CounterWidths;
using model::PortId;

class Counters : public Control, public testing::WithParamInterface<CounterWidths> {
 protected:
  Counters() {
    for (model::DeviceId id = 0; id < fabric.devices().size(); ++id)
      fabric.device(id).counter_widths = GetParam();
  }
  void set(PortId port, PortCounter counter, std::uint64_t value) {
    fabric.port(port).counters[counter].set(value, fabric.now());
  }

  const PortId uplink = fabric.at("sw0001[5]");
};

TEST_P(Counters, EveryPortIsReadEachMinuteAndNoneIsCleared) {
  start();
  fabric.run_for(20s);
  fabric.counters = {};
  fabric.count(uplink, PortCounter::kTransmitData, 25'000'000);
  fabric.run_for(60s);
  EXPECT_EQ(fabric.counters.performance.gets, GetParam() == CounterWidths::kExtended ? 256U : 128U);
  EXPECT_EQ(fabric.counters.performance.sets, 0U);
  fabric.run_for(60s);
  EXPECT_EQ(links({"sw0001:5"})[0]["load"], 0.008) << "of 100 Gb/s";
  fabric.run_for(120s);
  // 32 bits have run out by now.
  EXPECT_EQ(links({"sw0001:5"})[0]["load"], GetParam() == CounterWidths::kNarrow ? 0 : 0.008);
}

TEST_P(Counters, OldErrorsAndThoseOfARebootAreNoProblemButNewOnesAreWhoeverClearsThem) {
  set(fabric.at("host00003"), PortCounter::kSymbolErrors, 65535);
  set(uplink, PortCounter::kReceiveErrors, 500);
  start();
  fabric.run_for(20s);
  const PortId host = fabric.at("host00009");
  fabric.reboot(host.device);
  set(host, PortCounter::kSymbolErrors, 300);
  set(*fabric.port(host).cable, PortCounter::kSymbolErrors, 300);
  fabric.count(uplink, PortCounter::kTransmitDiscards, 5);
  fabric.run_for(3min);
  EXPECT_EQ(problems(), Words{});

  set(uplink, PortCounter::kReceiveErrors, 40);
  fabric.run_for(1min);
  ASSERT_EQ(bad_links().size(), 1U);
  EXPECT_EQ(bad_links()[0]["errors"], 40);
  EXPECT_EQ(bad_links()[0]["from"]["error_counters"]["receive_errors"], 40);
  fabric.run_for(21min);
  EXPECT_EQ(problems(), Words{});
}

TEST_P(Counters, ALinkWhoseCounterRunsFullStaysBadUntilThatIsCleared) {
  start();
  fabric.count(uplink, PortCounter::kSymbolErrors, 1000);
  fabric.run_for(30min);
  EXPECT_EQ(problems().size(), 1U);
  fabric.count(uplink, PortCounter::kSymbolErrors, 0);
  set(uplink, PortCounter::kSymbolErrors, 0);
  fabric.run_for(22min);
  EXPECT_EQ(problems(), Words{});
}

INSTANTIATE_TEST_SUITE_P(Widths, Counters,
                         testing::Values(CounterWidths::kWrapping, CounterWidths::kNarrow,
                                         CounterWidths::kExtended, CounterWidths::kWide));

using PerformanceManager = Control;

TEST_F(PerformanceManager, IsOffWithoutPeriodicSweepsOrWhenToldAndOnAStandby) {
  for (const Options& options :
       {Options{.sweep = {.interval = 0s}}, Options{.perfmgr = {.enabled = false}}}) {
    start(options);
    fabric.run_for(3min);
  }
  model::SimManager master{
      fabric, fabric.hosts().back(), {.election = {.priority = 9}, .perfmgr = {.enabled = false}}};
  start();
  fabric.run_for(3min);
  EXPECT_EQ(fabric.counters.performance.gets, 0U);
}

TEST_F(PerformanceManager, ASilentDeviceDelaysOnlyItself) {
  start({.sweep = {.interval = 1h}});
  fabric.mute(fabric.at("sw0002").device);
  fabric.run_for(30s);
  const CounterSnapshotPtr counters = (*sm)->port_counters().read();
  EXPECT_EQ(counters->ports_read, 120U);
  EXPECT_EQ(counters->ports_unread, 8U);
}

TEST_F(PerformanceManager, CountersThatCannotBeReadAreAProblemUntilTheyCan) {
  fabric.on_gmp = [](Mad& mad) { return mad.get(Mad::kClass) != MadClass::kPerformance; };
  start();
  fabric.run_for(20s);
  ASSERT_EQ(problems().size(), 1U);
  EXPECT_TRUE(holds(problems()[0], "128 of 128 ports gave no counters")) << problems()[0];
  fabric.on_gmp = {};
  fabric.run_for(1min);
  EXPECT_EQ(problems(), Words{});
}

TEST_F(PerformanceManager, FailingLinksAreDrainedWithinTheCapsAndTriedAgainLater) {
  start({.perfmgr = {.drain_error_links = true, .max_drained_links = 3}});
  const std::array failing{"sw0001[5]", "sw0001[6]", "sw0001[7]",
                           "sw0002[5]", "sw0003[5]", "host00020"};
  for (std::size_t at = 0; at < failing.size(); ++at)
    fabric.count(fabric.at(failing[at]), PortCounter::kSymbolErrors, 10 - at);
  fabric.run_for(2min);
  const auto drained = [this] {
    Words ports;
    for (const Json& link : links()) {
      if (link["state"] == "drained")
        ports.push_back(link["from"]["name"].get<std::string>() + ':' +
                        link["from"]["port"].dump());
    }
    return ports;
  };
  EXPECT_EQ(drained(), (Words{"sw0001:5", "sw0001:6", "sw0002:5"}))
      << "half of one switch's links at most";
  EXPECT_TRUE(sm->settles_within(5s)) << sm->faults();

  for (const char* port : failing) fabric.count(fabric.at(port), PortCounter::kSymbolErrors, 0);
  fabric.run_for(30min);
  EXPECT_EQ(problems().size(), 3U);
  ask("undrain", {"sw0009", "2"});
  ask("drain", {"sw0001", "5"});
  EXPECT_EQ(drained(), (Words{"sw0001:5", "sw0002:5"}));
  fabric.run_for(2h);
  EXPECT_EQ(drained(), Words{"sw0001:5"}) << "the operator's drain stays";
  EXPECT_EQ(bad_links(), Json::array());
}

TEST_F(PerformanceManager, ADrainForErrorsStaysAProblemAndEndsUnderTheNextMaster) {
  Options options{.election = {.priority = 9}};
  options.perfmgr = {.drain_error_links = true, .max_drained_links = 1};
  start(options);
  ControlRig standby{*this, "host00030"};
  options.election.priority = 1;
  standby.start(options);
  fabric.count(fabric.at("sw0001[5]"), PortCounter::kSymbolErrors, 5);
  fabric.run_for(80s);
  fabric.count(fabric.at("sw0001[5]"), PortCounter::kSymbolErrors, 0);
  sm->kill();
  ASSERT_TRUE(standby.sm->becomes(SmState::kMaster, 10s));
  standby.start(options);
  ASSERT_EQ(standby.problems().size(), 1U);
  EXPECT_TRUE(holds(standby.problems()[0], "is still drained for its errors"));

  fabric.count(fabric.at("sw0002[5]"), PortCounter::kSymbolErrors, 5);
  fabric.run_for(3min);
  fabric.count(fabric.at("sw0002[5]"), PortCounter::kSymbolErrors, 0);
  EXPECT_EQ(standby.ask("status")["drained"].size(), 1U) << "it counts against the cap";
  fabric.run_for(2h);
  EXPECT_EQ(standby.ask("status")["drained"].size(), 0U);
  EXPECT_EQ(standby.problems(), Words{});
}

using NamedPort = std::pair<std::string, unsigned>;

void plant_faults_and_expect_them_named(const char* spec, std::uint64_t seed) {
  ControlRig rig{*generate_fabric(spec, {.cut = 0.02, .shuffle = true, .seed = seed})};
  model::Fabric& fabric = rig.fabric;
  rig.start();
  fabric.run_for(20s);
  std::mt19937_64 random{seed};
  std::vector<PortId> trunks = fabric.trunks(), hosts = fabric.hosts();
  std::erase(hosts, fabric.manager_port());
  std::ranges::shuffle(trunks, random);
  std::ranges::shuffle(hosts, random);
  std::set<std::pair<std::string, std::set<NamedPort>>> planted, named;
  const auto expect = [&](const char* kind, PortId end) {
    const auto name = [&](PortId port) {
      return NamedPort{fmt::format("{}", fabric.port(fabric.end_port_of(port)).guid), port.number};
    };
    planted.insert({kind, {name(end), name(*fabric.port(end).cable)}});
  };
  for (const std::vector<PortId>* ports : {&trunks, &hosts}) {
    const auto [slow, failing, flapping] = std::tie((*ports)[0], (*ports)[1], (*ports)[2]);
    expect("slow", slow);
    fabric.degrade(slow, LinkKind::named(std::array{"1xEDR", "4xFDR", "1xSDR"}[random() % 3]));
    expect("errors", failing);
    fabric.count(random() % 2 ? failing : *fabric.peer(failing), kLinkErrorCounters[random() % 5],
                 1);
    expect("flapping", flapping);
    const Duration down_for = std::array<Duration, 3>{1ms, 100ms, 2s}[random() % 3];
    for (int flap = 0; flap < 8; ++flap)
      fabric.clock().after(
          flap * 4s, [&fabric, port = flapping, down_for] { fabric.retrain(port, down_for); });
  }
  expect("missing_link", trunks[3]);
  fabric.unplug(trunks[3]);
  const PortId one_far = *fabric.peer(trunks[4]), other_far = *fabric.peer(trunks[5]);
  for (const bool is_swapped : {false, true}) {
    fabric.plug(trunks[4], is_swapped ? other_far : one_far);
    fabric.plug(trunks[5], is_swapped ? one_far : other_far);
    for (const PortId end : {trunks[4], trunks[5]}) expect("moved_cable", end);
  }
  fabric.reboot(hosts[3].device, 5s);
  fabric.power_off(hosts[4].device);
  fabric.run_for(2min);

  for (const Json& link : rig.bad_links()) {
    std::set<NamedPort> ends;
    for (const char* end : {"from", "to"})
      ends.emplace(link[end]["guid"].get<std::string>(), link[end]["port"].get<unsigned>());
    for (const Json& kind : link["bad"]) named.emplace(kind.get<std::string>(), ends);
  }
  EXPECT_EQ(named, planted);
  EXPECT_EQ(rig.problems().size(), 8U) << Json(rig.problems());
}

TEST(PlantedFaults, EachIsNamedAndNoSoundLinkIs) {
  const char* more = std::getenv("WEFT_SEEDS");
  for (std::uint64_t seed = 1; seed <= (more ? std::stoul(more) : 20); ++seed) {
    const char* spec =
        std::array{"tree2:12", "tree3:6", "torus:4x4x3:1", "dragonfly:5:4"}[seed % 4];
    SCOPED_TRACE(fmt::format("{}, seed {}", spec, seed));
    plant_faults_and_expect_them_named(spec, seed);
  }
}

}  // namespace
}  // namespace weft::control_test
