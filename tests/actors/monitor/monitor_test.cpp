#include "actors/running_tree.hpp"

namespace weft::model {
namespace {

using Monitor = RunningTree;

TEST_F(Monitor, ATrapStormIsSummarisedAndHidesNoFault) {
  const PortId babbler = fabric.trunks().back();
  for (int trap = 0; trap < 3000; ++trap) {
    fabric.raise_trap(babbler, TrapNumber::kFlowControlWatchdog);
    if (trap == 1500) fabric.unplug(fabric.trunks().front());
    fabric.run_for(2ms);
  }
  ASSERT_SETTLES(*sm);
  EXPECT_EQ(sm->sweeps().size(), 2);
  EXPECT_GE(fabric.counters.traps_repressed, 3000);
  EXPECT_LE(lines_with("131"), 15);
  EXPECT_TRUE(fabric.port(babbler).is_active());

  Options strict = without_timer();
  strict.ports.babbling_port_policy = true;
  (*sm)->reconfigure(std::make_shared<Options>(strict));
  for (int trap = 0; trap < 3000; ++trap) {
    fabric.raise_trap(babbler, TrapNumber::kFlowControlWatchdog);
    fabric.run_for(2ms);
  }
  EXPECT_EQ(fabric.port(babbler).info.get(PortInfo::kPhysicalState), PhysicalState::kDisabled);
}

TEST_F(Monitor, ASlowRunOfTrapsIsSummarisedToo) {
  for (int trap = 0; trap < 100; ++trap) {
    fabric.raise_trap(fabric.trunks().back(), TrapNumber::kLinkIntegrity);
    fabric.run_for(1100ms);
  }
  EXPECT_EQ(lines_with("Received Generic Notice"), 10);
}

TEST_F(Monitor, ATrapIsLoggedWithItsMeaningAndBothEndsOfItsLink) {
  using enum TrapNumber;
  const PortId uplink = fabric.at("sw0003[6]"), host = fabric.at("host00020");
  for (const auto& [port, trap, text] : std::vector<std::tuple<PortId, TrapNumber, std::string>>{
           {uplink, kLinkIntegrity,
            "too many physical errors at port 6, which leads to \"sw0033\""},
           {uplink, kFlowControlWatchdog,
            "no flow control updates at port 6, which leads to \"sw0033\""},
           {host, kBufferOverrun, "too many buffer overruns at port 1, which leads to \"sw0005\""},
           {uplink, kLinkStateChange, "a link went down or came up"},
           {host, kBadPKey, "it dropped a packet with a wrong P_Key"},
           {host, TrapNumber{999}, "its meaning is unknown"}}) {
    fabric.raise_trap(port, trap);
    fabric.run_for(2s);
    EXPECT_EQ(lines_with("): " + text), 1) << text;
  }
  EXPECT_EQ(lines_with(fmt::format(") port {}", fabric.peer(uplink)->number)), 2);
}

TEST_F(Monitor, AHostThatKeepsChangingItsSettingsCausesFewSweeps) {
  const PortId host = fabric.hosts().back();
  for (int change = 0; change < 200; ++change) {
    fabric.port(host).info.set(PortInfo::kSubnetTimeout, 3 + change % 2);
    fabric.raise_trap(host, TrapNumber::kLocalChange);
    fabric.run_for(10ms);
  }
  fabric.run_for(2s);
  EXPECT_LE(sm->sweeps().size(), 10);
  EXPECT_EQ(fabric.port(host).info.get(PortInfo::kSubnetTimeout), 18);
}

TEST_F(Monitor, ATrapWithNoChangeCostsOneRead) {
  fabric.raise_trap(fabric.at("sw0040"), TrapNumber::kLinkStateChange);
  ASSERT_SETTLES(*sm);
  EXPECT_EQ(smps(fabric), 1);
  EXPECT_EQ(sm->sweeps().size(), 1);
}

TEST_F(Monitor, WithNoTimerAnIdleFabricGetsNoSmp) {
  fabric.run_for(1h);
  EXPECT_EQ(smps(fabric), 0);
}

TEST_F(Monitor, ALightSweepCostsOneSmpASwitch) {
  turn_on_timer();
  fabric.run_for(17s);
  fabric.counters = {};
  fabric.run_for(5s);
  EXPECT_EQ(smps(fabric), fabric.switches().size() + 1);
}

TEST_F(Monitor, AResweepWritesOnlyWhatDiffers) {
  (*sm)->resweep();
  ASSERT_SETTLES(*sm);
  EXPECT_EQ(sm->sweeps().back().cause, SweepCause::kRequest);
  EXPECT_EQ(fabric.counters.total().sets, 0);
  EXPECT_EQ(fabric.counters.of(AttributeId::kNodeInfo).gets, 3 * 128 + 1);

  fabric.port(fabric.hosts()[5]).info.set(PortInfo::kLid, Lid{999});
  (*sm)->resweep();
  ASSERT_SETTLES(*sm);
  EXPECT_EQ(fabric.counters.total().sets, 1);
}

TEST_F(Monitor, TheAuditMendsWhatChangedBehindTheManagersBack) {
  turn_on_timer();
  fabric.device(fabric.at("sw0007").device).lft[100] = 255;
  fabric.port(fabric.hosts()[9]).pkeys[3] = PKey{0x8123};
  fabric.run_for(81 * 10s);
  EXPECT_EQ(tables(fabric), first_tables);
  EXPECT_EQ(fabric.port(fabric.hosts()[9]).pkeys[3], PKey{});
  EXPECT_EQ(lft_writes(fabric), 1);
  EXPECT_EQ(sm->sweeps().back().cause, SweepCause::kAudit);
}

TEST_F(Monitor, TheRebootOfTheManagersOwnLeafIsNoticedWithinASecond) {
  for (const Duration down_for : {1ms, 100ms, 3000ms}) {
    fabric.reboot(fabric.peer(sm->port())->device, down_for);
    fabric.run_for(down_for + 1s);
    EXPECT_EQ(sm->health().faults(), std::vector<std::string>{});
    fabric.run_for(2min);
  }
}

}  // namespace
}  // namespace weft::model
