#include "actors/support.hpp"

namespace weft::model {
namespace {

using Discovery = ActorTest;

TEST_F(Discovery, ASilentDeviceIsNamedAndJoinsWhenItAnswers) {
  SimFabric fabric{"tree2:8"};
  const DeviceId spine = fabric.switches().back();
  const DeviceId host = fabric.hosts().back().device;
  fabric.hang(spine);
  fabric.hang(host);
  SimManager sm{fabric, without_timer()};
  ASSERT_SETTLES(sm);
  EXPECT_TRUE(has_problem(sm, "path 0,1"));
  fabric.run_for(10min);
  const std::size_t errors = lines_with("does not answer");
  fabric.counters = {};
  fabric.run_for(10min);
  EXPECT_EQ(lines_with("does not answer"), errors);
  EXPECT_LE(smps(fabric), 120 * 9 * 4);  // nine ports, twice a sweep interval

  fabric.resume(spine);
  fabric.resume(host);
  fabric.run_for(10s);
  EXPECT_TRUE(problems_but_balance(sm).empty());
  ASSERT_SETTLES(sm);
  EXPECT_TRUE(problems_but_balance(sm).empty());
}

TEST_F(Discovery, ADuplicateGuidIsNamedAndLeftOut) {
  for (const bool of_a_switch : {false, true}) {
    SimFabric fabric{"tree2:8"};
    const auto hosts = fabric.hosts();
    const auto switches = fabric.switches();
    const DeviceId copy = of_a_switch ? switches.back() : hosts.back().device;
    fabric.copy_guids(copy, fabric.device(of_a_switch ? switches.end()[-2] : hosts[9].device));
    SimManager sm{fabric};
    ASSERT_TRUE(sm.falls_quiet_within(20s));
    EXPECT_TRUE(has_problem(sm, "Duplicate GUID"));
    std::vector<PortId> active;
    std::copy_if(hosts.begin(), hosts.end(), std::back_inserter(active),
                 [&](PortId host) { return fabric.port(host).is_active(); });
    EXPECT_EQ(active.size(), hosts.size() - (of_a_switch ? 0 : 1));
    for (const PortId from : active) {
      for (const PortId to : active) ASSERT_TRUE(trace_route(fabric, from, fabric.port(to).lid()));
    }
  }
}

TEST_F(Discovery, SeveralPairsOfTwinSwitchesDoNotKeepItBusy) {
  constexpr std::size_t kSwitches = 12;
  for (std::size_t first = 0; first < kSwitches; ++first) {
    for (std::size_t stride = 1; stride < kSwitches; ++stride) {
      SimFabric fabric{"torus:3x4:1"};
      const auto switches = fabric.switches();
      for (std::size_t pair = 0; pair < 3; ++pair) {
        const std::size_t copy = first + 4 * pair;
        fabric.copy_guids(switches[copy % kSwitches],
                          fabric.device(switches[(copy + stride) % kSwitches]));
      }
      SimManager sm{fabric, without_timer()};
      ASSERT_TRUE(sm.falls_quiet_within(20s)) << first << " " << stride;
    }
  }
}

TEST_F(Discovery, SwitchesThatBecomeTwinsWhileItRunsDoNotKeepItBusy) {
  for (std::uint64_t seed = 1; seed <= 150; ++seed) {
    SimFabric fabric{"torus:3x3:1", seed};
    SimManager sm{fabric, without_timer()};
    ASSERT_SETTLES(sm);
    for (int twin = 0; twin < 4; ++twin) {
      const DeviceId copy = fabric.switches()[fabric.random().between(1, 8)];
      fabric.power_off(copy);
      fabric.copy_guids(copy, Device{fabric.device(fabric.random().pick(fabric.switches()))});
      fabric.power_on(copy);
      fabric.run_for(fabric.random().any_scale_up_to(2s));
    }
    fabric.counters = {};
    ASSERT_FALSE(fabric.clock().run_until([&] { return smps(fabric) > 30'000; }, 20s)) << seed;
  }
}

TEST_F(Discovery, AMalformedReplyCostsOnlyItsDevice) {
  SimFabric fabric{"tree2:4"};
  const PortId bad = fabric.hosts().back();
  fabric.on_response = [&](const SmpEvent& request, Mad& response) {
    if (request.target == bad && request.attribute() == AttributeId::kNodeInfo) {
      response.smp_data()[36] = 200;  // LocalPortNum
    }
    return true;
  };
  SimManager sm{fabric};
  ASSERT_TRUE(sm.falls_quiet_within(20s));
  EXPECT_TRUE(has_problem(sm, "malformed NodeInfo"));
  for (const PortId host : fabric.hosts()) EXPECT_EQ(fabric.port(host).is_active(), host != bad);
}

TEST_F(Discovery, TheProblemOfALeftOutDeviceEndsWhenItIsUnplugged) {
  SimFabric fabric{"tree2:4"};
  SimManager sm{fabric};
  ASSERT_SETTLES(sm);
  const DeviceId spine = fabric.switches().back();
  const DeviceId host = fabric.hosts().back().device;
  fabric.hang(spine);
  fabric.hang(host);
  sm->resweep();
  fabric.run_for(30s);
  EXPECT_EQ(sm->problems().size(), 2);
  fabric.power_off(spine);
  fabric.run_for(1s);
  EXPECT_EQ(sm->problems().size(), 1);
  fabric.power_off(host);
  fabric.run_for(1s);
  EXPECT_EQ(sm->problems(), std::vector<std::string>{});
}

TEST_F(Discovery, APortThatGivesNoPortInfoIsDownAndItsSwitchStays) {
  // The switch is first reached through its link to sw0008.
  for (const auto& [is_silent, spine] : {std::pair{false, "sw0008"}, std::pair{true, "sw0008"},
                                         std::pair{false, "sw0009"}, std::pair{true, "sw0009"}}) {
    SimFabric fabric{"tree2:8"};
    const PortId uplink = fabric.between("sw0003", spine);
    const SmpFilter reads{AttributeId::kPortInfo, Method::kGet, uplink.number};
    is_silent ? fabric.ignore(uplink.device, reads) : fabric.refuse(uplink.device, reads);
    SimManager sm{fabric, without_timer()};
    fabric.run_for(10s);
    EXPECT_TRUE(all_reach_each_other(fabric, fabric.hosts()));
    EXPECT_FALSE(fabric.port(uplink).is_active());
    EXPECT_EQ(sm->problems().size(), 1);
    EXPECT_TRUE(has_problem(sm, "treated as Down"));

    fabric.cure(uplink.device);
    fabric.run_for(10s);
    EXPECT_EQ(sm.faults(), "");
    EXPECT_TRUE(sm->problems().empty());
  }
}

TEST_F(Discovery, ASwitchThatWasWronglyCreditedWithExtendedSpeedsIsAskedAgain) {
  SimFabric fabric{"tree2:4"};
  const PortId spine{fabric.switches().back(), 0};
  PortInfo& held = fabric.port(spine).info;
  const std::uint32_t mask = held.get(PortInfo::kCapabilityMask);
  held.set(PortInfo::kCapabilityMask, mask | capability::kExtendedSpeeds);
  // As if the first answer had come from another switch, by a cable that had just been moved.
  fabric.on_response = [&](const SmpEvent& smp, Mad&) {
    if (smp.target.device == spine.device && smp.attribute() == AttributeId::kPortInfo) {
      held.set(PortInfo::kCapabilityMask, mask & ~capability::kExtendedSpeeds);
    }
    return true;
  };
  SimManager sm{fabric, without_timer()};
  fabric.run_for(10s);
  EXPECT_GT(lines_with("refuse"), 0U);
  EXPECT_EQ(sm.faults(), "");
}

TEST_F(Discovery, AMutePortThatSmpsLeaveByIsProbedWhenItsCableIsInDoubt) {
  SimFabric fabric{"torus:5:1"};
  // The switch is first reached through this port, which then becomes the way to its neighbour.
  const PortId mute = fabric.between("sw0002", "sw0001");
  fabric.refuse(mute.device, {AttributeId::kPortInfo, Method::kGet, mute.number});
  SimManager sm{fabric, without_timer()};
  fabric.run_for(10s);
  fabric.unplug(fabric.between("sw0000", "sw0001"));
  fabric.run_for(2s);
  fabric.retrain(fabric.at("host00002"));
  fabric.run_for(2s);
  sm->resweep();
  fabric.run_for(1s);
  EXPECT_EQ(lines_with("(request) done"), 1U);
  fabric.cure(mute.device);
  fabric.run_for(10s);
  EXPECT_EQ(sm.faults(), "");
}

TEST_F(Discovery, AManagerWhoseOwnSwitchRefusesSetsTriesAgainOnceASecond) {
  SimFabric fabric{"tree2:4"};
  const PortId own = fabric.at("sw0000");
  fabric.refuse(own.device, {AttributeId::kSwitchInfo, Method::kSet});
  SimManager sm{fabric, own};
  fabric.run_for(2500ms);
  EXPECT_EQ(lines_with("Entering MASTER state"), 3U);
  EXPECT_TRUE(has_problem(sm, "SM port is down"));
  fabric.cure(own.device);
  ASSERT_SETTLES(sm);
  EXPECT_EQ(sm->problems(), std::vector<std::string>{});
}

}  // namespace
}  // namespace weft::model
