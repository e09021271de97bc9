#include <random>

#include <random>

#include "actors/running_tree.hpp"

namespace weft::model {
namespace {

using Repair = RunningTree;

TEST_F(Repair, ALostLinkCostsWhatItTouchedAndItsReturnRestoresTheTables) {
  const PortId uplink = fabric.between("sw0020", "sw0053");
  fabric.unplug(uplink);
  ASSERT_SETTLES(*sm);
  EXPECT_EQ(fabric.counters.of(AttributeId::kPortInfo).gets / 10, 1);  // two switches' ports
  EXPECT_LE(smps(fabric), 110);
  const SweepRecord& record = sm->sweeps().back();
  EXPECT_EQ(record.cause, SweepCause::kTrap);
  EXPECT_EQ(record.pass, PassKind::kRepair);
  EXPECT_EQ(record.lft_blocks, lft_writes(fabric));
  EXPECT_NE(record.summary.find("sw0020"), std::string::npos);

  fabric.replug(uplink);
  ASSERT_SETTLES(*sm);
  EXPECT_EQ(tables(fabric), first_tables);
}

// On real switches the ports' reads take longer than the routing, which should hide behind them.
TEST_F(Repair, RoutingStartsWhileTheOtherPortsAreStillBeingRead) {
  fabric.conditions.service_time = 200us;
  const PortId downlink = fabric.between("sw0053", "sw0020");
  for (const bool loses_switch : {false, true}) {
    sm->workers().shortest_job = sm->workers().longest_job = 600us;
    TimePoint last_read;
    std::optional<TimePoint> first_write;
    fabric.on_request = [&](const SmpEvent& request) {
      if (request.attribute() == AttributeId::kPortInfo) last_read = fabric.now();
      if (request.attribute() == AttributeId::kLinearForwardingTable && !first_write)
        first_write = fabric.now();
      return true;
    };
    const std::size_t sweeps = sm->sweeps().size();
    loses_switch ? fabric.power_off(fabric.at("sw0057").device) : fabric.unplug(downlink);
    ASSERT_SETTLES(*sm);
    EXPECT_LT(first_write.value_or(TimePoint::max()), last_read + 600us);
    EXPECT_EQ(std::ranges::count_if(std::span{sm->sweeps()}.subspan(sweeps),
                                    [](const SweepRecord& each) { return each.lft_blocks > 0; }),
              1);
    fabric.on_request = nullptr;
  }
}

TEST_F(Repair, ItsWritesGoAheadOfTheReadsOfTheSwitchsOtherPorts) {
  SimFabric wide{"tree2:36"};
  wide.conditions.service_time = 200us;
  SimManager manager{wide, without_timer()};
  ASSERT_SETTLES(manager);
  manager.workers().shortest_job = manager.workers().longest_job = 200us;
  const PortId uplink = wide.between("sw0020", "sw0040");
  AttributeId last{};
  wide.on_request = [&](const SmpEvent& request) {
    if (request.target.device == uplink.device && request.attribute() != AttributeId::kSwitchInfo)
      last = request.attribute();
    return true;
  };
  wide.unplug(uplink);
  ASSERT_SETTLES(manager);
  EXPECT_GT(manager.sweeps().back().lft_blocks, 0);
  EXPECT_EQ(last, AttributeId::kPortInfo);
}

TEST_F(Repair, AHostThatLeavesAndReturnsCostsNoTableWrite) {
  const PortId host = fabric.hosts().back();
  const Lid lid = fabric.port(host).lid();
  fabric.reboot(host.device, 1s);
  fabric.run_for(2s);
  ASSERT_SETTLES(*sm);
  EXPECT_EQ(sm->sweeps().size(), 3);
  EXPECT_EQ(fabric.port(host).lid(), lid);
  EXPECT_EQ(lft_writes(fabric), 0);
  EXPECT_LE(smps(fabric), 50);
}

TEST_F(Repair, SwappedHostsKeepTheirLidsAndCostABlockEachASwitch) {
  const auto lids = fabric.lids();
  const PortId one = fabric.hosts()[20];
  const PortId other = fabric.hosts()[100];
  const PortId one_socket = *fabric.peer(one);
  fabric.plug(one, *fabric.peer(other));
  fabric.plug(other, one_socket);
  ASSERT_SETTLES(*sm);
  EXPECT_EQ(fabric.lids(), lids);
  EXPECT_LE(lft_writes(fabric), 2 * 2 * fabric.switches().size());
  EXPECT_EQ(lines_with("Duplicate"), 0);
}

// The work that follows a sweep may end only after the next has planned for other cables.
TEST_F(Repair, RoutesAreNeverJudgedByTheCablesOfAnEarlierSweep) {
  for (std::uint64_t seed = 1; seed <= 12; ++seed) {
    SimFabric ring{"dragonfly:3:3", seed};
    ring.conditions.service_time = 2ms;
    SimManager manager{ring, without_timer()};
    ASSERT_SETTLES(manager);
    manager.workers().longest_job = 400ms;
    const std::vector<DeviceId> switches = ring.switches();
    std::mt19937_64 random{seed};
    for (int round = 0; round < 12; ++round) {
      ring.reboot(switches[1 + random() % (switches.size() - 1)], 1ms * (random() % 900));
      ring.run_for(1ms * (random() % 600));
    }
    ring.run_for(2s);
    ASSERT_SETTLES(manager);
  }
  EXPECT_EQ(lines_with("credit loop"), 0);
}

TEST_F(Repair, ALostSwitchIsRoutedRoundAndRefilledAfterItsReboot) {
  const DeviceId middle = fabric.at("sw0033").device;  // on the way to a quarter of the fabric
  fabric.power_off(middle);
  ASSERT_SETTLES(*sm);
  EXPECT_LT(sm->sweeps().back().total(), 100ms);  // no timeout was waited for
  fabric.power_on(middle);
  ASSERT_SETTLES(*sm);
  EXPECT_EQ(tables(fabric), first_tables);
}

TEST_F(Repair, BurstsOfOverlappingFaultsEndHealthyAndUndoToTheFirstTables) {
  for (int burst = 0; burst < 3; ++burst) {
    std::vector<PortId> trunks = fabric.trunks();
    std::shuffle(trunks.begin(), trunks.end(), std::mt19937(burst));
    trunks.resize(20);
    for (const PortId end : trunks) {
      fabric.unplug(end);
      fabric.run_for(burst * 400us);
    }
    ASSERT_SETTLES(*sm);
    for (const PortId end : trunks) {
      fabric.replug(end);
      fabric.run_for(burst * 400us);
    }
    ASSERT_SETTLES(*sm);
    EXPECT_EQ(tables(fabric), first_tables);
    fabric.run_for(2min);  // so that no link counts as flapping
  }
}

TEST_F(Repair, ASplitKeepsTheOtherSidesLids) {
  const auto lids = fabric.lids();
  std::vector<DeviceId> side{fabric.at("sw0031").device};
  for (const PortId host : fabric.hosts()) {
    if (fabric.peer(host)->device == side.front()) side.push_back(host.device);
  }
  const auto cut = fabric.split(side);
  ASSERT_SETTLES(*sm);
  for (const PortId end : cut) fabric.replug(end);
  ASSERT_SETTLES(*sm);
  EXPECT_EQ(fabric.lids(), lids);
  EXPECT_EQ(tables(fabric), first_tables);
}

TEST_F(Repair, ASwitchThatHangsWhileItIsWrittenIsRoutedRound) {
  const PortId uplink = fabric.between("sw0053", "sw0020");
  fabric.on_request = [&](const SmpEvent& request) {
    if (request.target.device == uplink.device &&
        request.attribute() == AttributeId::kLinearForwardingTable) {
      fabric.hang(uplink.device);
    }
    return !fabric.device(request.target.device).hung;
  };
  fabric.unplug(uplink);
  ASSERT_SETTLES(*sm);
  EXPECT_TRUE(has_problem(*sm, "sw0053"));
}

TEST_F(Repair, AFlappingLinkIsActiveButUnusedUntilItHasRested) {
  const PortId uplink = fabric.between("sw0020", "sw0053");
  for (int flap = 0; flap < 4; ++flap) {
    fabric.retrain(uplink, 100ms);
    fabric.run_for(1s);
  }
  ASSERT_SETTLES(*sm);
  const auto& lft = fabric.device(uplink.device).lft;
  EXPECT_TRUE(fabric.port(uplink).is_active());
  EXPECT_EQ(std::count(lft.begin(), lft.end(), uplink.number), 0);
  fabric.run_for(11s);
  EXPECT_EQ(tables(fabric), first_tables);
}

TEST_F(Repair, DrainingMovesTrafficWithNoPathEverBroken) {
  const DeviceId core = fabric.switches().back();
  const DrainTarget target{fabric.device(core).info.get(NodeInfo::kNodeGuid)};
  const auto hosts = fabric.hosts();
  fabric.on_set = [&](const SmpEvent&) {
    for (const PortId to : hosts) {
      ASSERT_TRUE(trace_route(fabric, hosts[77], fabric.port(to).lid()));
    }
  };
  ASSERT_TRUE((*sm)->set_drained(target, true));
  ASSERT_SETTLES(*sm);
  for (const PortId to : hosts) {
    const auto route = trace_route(fabric, hosts[77], fabric.port(to).lid());
    for (const PortId hop : *route) EXPECT_NE(hop.device, core);
  }
  ASSERT_TRUE((*sm)->set_drained(target, false));
  ASSERT_SETTLES(*sm);
  EXPECT_EQ(tables(fabric), first_tables);
}

TEST_F(Repair, ARestartWritesNoTableEvenAfterARepair) {
  fabric.unplug(fabric.between("sw0020", "sw0053"));
  fabric.unplug(fabric.hosts()[50]);
  ASSERT_SETTLES(*sm);
  const auto lids = fabric.lids();
  const auto store = sm->store();
  sm.reset();
  fabric.counters = {};
  sm.emplace(fabric, fabric.manager_port(), without_timer(), ManagerSetup{store});
  ASSERT_SETTLES(*sm);
  EXPECT_EQ(sm->sweeps().back().pass, PassKind::kAdopted);
  EXPECT_EQ(lft_writes(fabric), 0);
  EXPECT_EQ(fabric.lids(), lids);
}

}  // namespace
}  // namespace weft::model
