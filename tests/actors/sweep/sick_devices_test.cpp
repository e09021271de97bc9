#include <random>

#include "actors/running_tree.hpp"

namespace weft::model {
namespace {

/// Times here are the model's, and so are counts of SMPs and their waits.
class SickDevices : public RunningTree {
 protected:
  /// Pulls a leaf's uplink, and returns how long it takes until its hosts and `others` reach each
  /// other.
  Duration outage(const std::vector<PortId>& others) {
    const TimePoint pulled = fabric.now();
    fabric.unplug(uplink);
    const auto flows = [&] {
      return std::ranges::all_of(hosts_of(uplink.device),
                                 [&](PortId host) { return all_reach(fabric, others, host); });
    };
    EXPECT_FALSE(flows());
    while (!flows() && fabric.now() < pulled + 20s) {
      fabric.run_for(std::max<Duration>(1ms, (fabric.now() - pulled) / 8));
    }
    return fabric.now() - pulled;
  }

  std::vector<PortId> hosts_of(DeviceId leaf) const {
    std::vector<PortId> hosts = fabric.hosts();
    std::erase_if(hosts, [&](PortId host) { return fabric.port(host).cable->device != leaf; });
    return hosts;
  }

  std::vector<PortId> some_other_trunks(std::size_t count) const {
    std::vector<PortId> trunks = fabric.trunks();
    std::erase_if(trunks, [&](PortId end) { return end.device == uplink.device; });
    std::shuffle(trunks.begin(), trunks.end(), std::mt19937{});
    trunks.resize(count);
    return trunks;
  }

  /// Each is down for half of every second.
  void flap(const std::vector<PortId>& cables, unsigned seconds) {
    for (std::size_t at = 0; at < cables.size(); ++at) {
      for (unsigned second = 0; second < seconds; ++second) {
        fabric.clock().after(second * 1s + at * 1000ms / cables.size(),
                             [this, end = cables[at]] { fabric.retrain(end, 500ms); });
      }
    }
  }

  void start_cold() {
    sm.reset();
    for (DeviceId id = 0; id < fabric.devices().size(); ++id) fabric.reboot(id, 1us);
    fabric.run_for(1ms);
    sm.emplace(fabric, without_timer());
  }

  const PortId uplink = fabric.between("sw0020", "sw0053");
  const std::vector<PortId> far_hosts = hosts_of(fabric.at("sw0009").device);
};

TEST_F(SickDevices, FlappingCablesCostNoSweepsAndDelayNoRepair) {
  flap(some_other_trunks(20), 8);
  fabric.run_for(3s);
  const std::size_t sweeps = sm->sweeps().size();
  fabric.run_for(2s);
  EXPECT_EQ(sm->sweeps().size(), sweeps);
  EXPECT_LE(outage(far_hosts), 20ms);
}

TEST_F(SickDevices, CablesThatWereDownAtStartAndFlapCauseNoPass) {
  const std::vector<PortId> cables = some_other_trunks(6);
  for (const PortId end : cables) fabric.unplug(end);
  start_cold();
  ASSERT_SETTLES(*sm);
  for (const PortId end : cables) fabric.replug(end);
  flap({cables.begin(), cables.begin() + 3}, 8);
  fabric.run_for(400ms);
  flap({cables.begin() + 3, cables.end()}, 8);
  fabric.run_for(3s);
  EXPECT_LE(outage(far_hosts), 20ms);
  for (std::size_t at = 1; at < sm->sweeps().size(); ++at) {
    EXPECT_NE(sm->sweeps()[at].pass, PassKind::kFull);
  }
}

TEST_F(SickDevices, AColdStartEndsBesideFlappingCablesAndAHungSwitch) {
  start_cold();
  flap(some_other_trunks(20), 20);
  fabric.hang(fabric.switches().back());
  fabric.run_for(2s);
  for (const PortId host : fabric.hosts()) EXPECT_TRUE(fabric.port(host).is_active());
}

/// Some cable goes down every few milliseconds, so no sweep is ever left in peace.
class RestlessColdStart : public ActorTest {
 protected:
  static void keep_flapping(Fabric& fabric, PortId end, Duration period) {
    fabric.retrain(end, period / 2);
    fabric.clock().after(period, [=, &fabric] { keep_flapping(fabric, end, period); });
  }

  /// Until every host whose own cable is sound is Active.
  static Duration time_to_come_up(std::size_t trunks, std::size_t host_cables, Duration period) {
    SimFabric fabric{"tree3:12"};
    fabric.conditions.service_time = 500us;
    std::mt19937 random;
    std::vector<PortId> cables = fabric.trunks();
    std::vector<PortId> hosts = fabric.hosts();
    std::shuffle(cables.begin(), cables.end(), random);
    std::shuffle(hosts.begin() + 1, hosts.end(), random);
    cables.resize(trunks);
    for (; host_cables > 0; --host_cables, hosts.pop_back()) cables.push_back(hosts.back());
    for (std::size_t at = 0; at < cables.size(); ++at) {
      fabric.clock().after(period * at / cables.size(),
                           [&, end = cables[at]] { keep_flapping(fabric, end, period); });
    }
    if (!cables.empty()) fabric.hang(fabric.switches().back());
    fabric.run_for(period);
    const TimePoint start = fabric.now();
    SimManager sm{fabric, without_timer()};
    // As long as routing takes on a large fabric.
    sm.workers().shortest_job = sm.workers().longest_job = 150ms;
    const auto is_active = [&](PortId host) { return fabric.port(host).is_active(); };
    while (!std::ranges::all_of(hosts, is_active) && fabric.now() < start + 20s) {
      fabric.run_for(20ms);
    }
    return fabric.now() - start;
  }
};

TEST_F(RestlessColdStart, FlappingCablesOfAnyPeriodKeepNoOtherHostDown) {
  // One series of retries is for the hung switch, and one for SMPs that a flapping cable loses.
  const Duration limit = time_to_come_up(0, 0, 1s) * 3 / 2 + 2 * 1200ms;
  for (const Duration period : {1000ms, 3000ms, 10000ms}) {
    EXPECT_LE(time_to_come_up(30, 0, period) / 1ms, limit / 1ms) << period / 1ms;
    EXPECT_LE(time_to_come_up(10, 20, period) / 1ms, limit / 1ms) << period / 1ms;
  }
  // These lose the retries too.
  EXPECT_LE(time_to_come_up(20, 10, 100ms) / 1ms, 2 * limit / 1ms);
}

TEST_F(SickDevices, NoHungOrSlowSwitchHoldsUpARepair) {
  // The cores that the repair needs and that directed routes cross, a spine, and a leaf.
  for (const char* name : {"sw0064", "sw0068", "sw0069", "sw0041", "sw0012"}) {
    for (const bool hangs : {true, false}) {
      SCOPED_TRACE(fmt::format("{} {}", name, hangs ? "hangs" : "is slow"));
      const DeviceId sick = fabric.at(name).device;
      hangs ? fabric.hang(sick) : fabric.slow_down(sick, 50ms);
      EXPECT_LE(outage(far_hosts), 300ms);
      fabric.run_for(10s);
      fabric.cure(sick);
      fabric.replug(uplink);
      fabric.run_for(10s);
      EXPECT_EQ((*sm)->problems(), std::vector<std::string>{});
      EXPECT_EQ(tables(fabric), first_tables);
      fabric.run_for(2min);
    }
  }
}

TEST_F(SickDevices, ASwitchThatAnswersGetsButIgnoresItsTableHoldsUpNoRepair) {
  const PortId core = fabric.at("sw0068");
  fabric.ignore(core.device, {AttributeId::kLinearForwardingTable, Method::kSet});
  sm->workers().shortest_job = sm->workers().longest_job = 250ms;
  for (int trap = 0; trap < 200; ++trap) {
    fabric.clock().after(trap * 30ms,
                         [&] { fabric.raise_trap(core, TrapNumber::kLinkStateChange); });
  }
  EXPECT_LE(outage(far_hosts), 2s);
}

TEST_F(SickDevices, ARepairDoesNotWaitForASlowSwitchThatIsBeingSetUp) {
  const DeviceId core = fabric.switches().back();
  for (const Duration head_start : {300ms, 900ms, 1300ms, 1800ms}) {
    fabric.power_off(core);
    ASSERT_SETTLES(*sm);
    fabric.slow_down(core, 50ms);
    fabric.power_on(core);
    fabric.run_for(head_start);
    EXPECT_LE(outage(far_hosts), 50ms);
    fabric.replug(uplink);
    fabric.run_for(2min);
    EXPECT_EQ(tables(fabric), first_tables);
  }
}

TEST_F(SickDevices, ABringUpActivatesWhatIsSoundAndLetsTheRestFollow) {
  start_cold();
  const DeviceId leaf = fabric.at("sw0012").device;
  // It is read at full speed, and then crawls.
  fabric.clock().run_until([&] { return (*sm)->state() == SmState::kMaster; }, 1s);
  fabric.clock().run_until([&] { return fabric.port({leaf, 0}).lid() != kNoLid; }, 1s);
  fabric.slow_down(leaf, 400ms);
  fabric.run_for(3s);
  for (const PortId host : fabric.hosts()) {
    EXPECT_EQ(fabric.port(host).is_active(), fabric.peer(host)->device != leaf);
  }
  ASSERT_TRUE(sm->settles_within(1min)) << sm->faults();
}

TEST_F(SickDevices, HungHostsAreNamedOnceAndCostNoFurtherSweeps) {
  const std::vector<PortId> hosts = fabric.hosts();
  for (std::size_t at = 100; at < 120; ++at) fabric.hang(hosts[at].device);
  (*sm)->resweep();
  fabric.run_for(500ms);
  EXPECT_LE(outage(far_hosts), 30ms);
  fabric.run_for(20s);
  const std::size_t sweeps = sm->sweeps().size();
  fabric.run_for(5min);
  EXPECT_EQ(sm->sweeps().size(), sweeps);
  EXPECT_EQ((*sm)->problems().size(), 20);
  EXPECT_EQ(lines_with("ERR 3113"), 20);

  for (const PortId host : hosts) fabric.resume(host.device);
  fabric.run_for(10s);
  EXPECT_TRUE((*sm)->problems().empty());
}

TEST_F(SickDevices, ARebootIsNoFlapOfTheSwitchsLinks) {
  const std::vector<DeviceId> switches = fabric.switches();
  for (const Duration down_for : {100ms, 1ms}) {
    for (int reboot = 0; reboot < 4; ++reboot) {
      for (auto core = switches.end() - 16; core != switches.end(); ++core) {
        fabric.reboot(*core, down_for);
      }
      fabric.run_for(2s);
    }
    EXPECT_EQ(lines_with("is flapping"), 0);
    EXPECT_EQ(tables(fabric), first_tables);
  }
}

TEST_F(SickDevices, AFlappingLinkIsNamedByBothEnds) {
  flap({uplink}, 3);
  fabric.run_for(3s);
  ASSERT_EQ(lines_with("is flapping"), 1);
  for (const char* name : {"sw0020", "sw0053"}) {
    EXPECT_EQ(lines_with("is flapping", name), 1);
  }
}

TEST_F(SickDevices, ASwitchThatKeepsRefusingItsTableIsNotSeenToComeAndGo) {
  const PortId core = fabric.at("sw0068");
  fabric.refuse(core.device, {AttributeId::kLinearForwardingTable, Method::kSet});
  fabric.reboot(core.device, 1s);
  fabric.run_for(500ms);
  const auto is_shown = [&] {
    return std::ranges::any_of((*sm)->view().read()->topology->switches, [&](const auto& node) {
      return node && node->port_guid() == fabric.port(core).guid;
    });
  };
  EXPECT_FALSE(fabric.clock().run_until(is_shown, 5s));
  EXPECT_TRUE(has_problem(*sm, "refused"));
  fabric.cure(core.device);
  EXPECT_TRUE(fabric.clock().run_until(is_shown, 10s));
}

/// Every switch has hosts and carries others' traffic, so a repair may depend on any of them.
class SickTorus : public ActorTest {
 protected:
  /// Pulls each cable beside each of some hung switches. Half a second later, no host of a switch
  /// that is neither `spared` nor hung may lack a way to another.
  static void pull_each_cable(const std::function<void(SimFabric&)>& meanwhile, DeviceId spared) {
    for (const char* name : {"sw0001", "sw0005", "sw0010"}) {
      for (const PortId trunk : SimFabric{"torus:4x3:1"}.trunks()) {
        SimFabric fabric{"torus:4x3:1"};
        const DeviceId hung = fabric.at(name).device;
        const auto is_excused = [&](DeviceId id) { return id == hung || id == spared; };
        if (is_excused(trunk.device) || is_excused(fabric.peer(trunk)->device)) continue;
        SimManager sm{fabric, without_timer()};
        ASSERT_SETTLES(sm);
        forbid_loops(fabric);
        fabric.on_set = [&, also = fabric.on_set](const SmpEvent& set) {
          also(set);
          if (set.attribute() != AttributeId::kLinearForwardingTable) return;
          // A hung switch still forwards, and its hosts still send.
          fabric.resume(hung);
          EXPECT_EQ(sm.health().credit_loops, std::vector<std::string>{})
              << name << ", " << fabric.label(trunk);
          fabric.hang(hung);
        };
        std::vector<PortId> hosts = fabric.hosts();
        std::erase_if(hosts, [&](PortId host) { return is_excused(fabric.peer(host)->device); });
        fabric.hang(hung);
        fabric.unplug(trunk);
        meanwhile(fabric);
        fabric.run_for(500ms);
        ASSERT_TRUE(all_reach_each_other(fabric, hosts)) << name << ", " << fabric.label(trunk);
      }
    }
  }
};

TEST_F(SickTorus, AnEntryThatTurnsUpWaitsOnlyBrieflyForAHungSwitchAboveIt) {
  pull_each_cable([](SimFabric&) {}, ~DeviceId{});
}

TEST_F(SickTorus, ARepairThatMustActivateLinksStillWaitsForNoHungSwitch) {
  const DeviceId stranded = SimFabric{"torus:4x3:1"}.at("sw0007").device;
  const auto bounce_its_links = [stranded](SimFabric& fabric) {
    for (PortId end{stranded, 1}; end.number <= fabric.device(stranded).port_count();
         ++end.number) {
      if (fabric.device(fabric.peer(end)->device).is_switch()) fabric.retrain(end, 1us);
    }
  };
  pull_each_cable(bounce_its_links, stranded);
}

TEST_F(SickTorus, ASlowSwitchThatIsArmedAfterThePlanWasMadeClosesNoLoop) {
  for (Duration head_start = 0ms; head_start < 4s; head_start += 100ms) {
    SimFabric fabric{"torus:6x1:1"};
    const DeviceId slow = fabric.at("sw0001").device;
    SimManager sm{fabric, {.routing = {.engines = {Engine::kMinhop}}}};
    sm.workers().shortest_job = sm.workers().longest_job = 100ms;
    ASSERT_SETTLES(sm);
    forbid_loops(fabric);
    fabric.slow_down(slow, 100ms);
    fabric.reboot(slow, 1ms);
    fabric.run_for(head_start);
    fabric.retrain(fabric.between("sw0003", "sw0004"), 150ms);
    ASSERT_TRUE(sm.settles_within(1min)) << head_start / 1ms << " ms: " << sm.faults();
  }
}

TEST_F(SickTorus, RoutesToAbsentPortsDoNotMakeARepairWaitForAHungSwitch) {
  for (const char* away : {"sw0002", "sw0003", "sw0007", "sw0011"}) {
    SimFabric fabric{"mesh:4x4:1"};
    SimManager sm{fabric, fabric.hosts().back(), without_timer()};
    ASSERT_SETTLES(sm);
    fabric.power_off(fabric.at(away).device);
    fabric.run_for(1s);
    const DeviceId hung = fabric.at("sw0008").device;
    std::vector<PortId> hosts = fabric.hosts();
    std::erase_if(hosts, [&](PortId host) {
      return !fabric.peer(host) || fabric.peer(host)->device == hung;
    });
    fabric.ignore(hung, {AttributeId::kLinearForwardingTable});
    fabric.unplug(fabric.between("sw0004", "sw0008"));
    fabric.run_for(500ms);
    EXPECT_TRUE(all_reach_each_other(fabric, hosts)) << away;
  }
}

TEST_F(SickTorus, ABringUpThatIsInterruptedWithHostsAtWorkGivesWayToARepair) {
  SimFabric fabric{"mesh:3x4:2"};
  fabric.slow_down(fabric.at("sw0000").device, 150ms);
  const PortId deaf = fabric.at("sw0010");
  fabric.ignore(deaf.device, {AttributeId::kSwitchInfo, Method::kSet});
  const SimManager sm{fabric, fabric.at("host00010"), without_timer()};
  const std::vector<PortId> hosts{fabric.at("host00002"), sm.port()};
  ASSERT_TRUE(fabric.clock().run_until([&] { return all_reach_each_other(fabric, hosts); }, 20s));
  fabric.reboot(fabric.at("sw0009").device, 1ms);
  fabric.unplug(fabric.between("sw0001", "sw0005"));
  ASSERT_EQ(lines_with("SUBNET UP"), 0U);
  EXPECT_TRUE(fabric.clock().run_until([&] { return all_reach_each_other(fabric, hosts); }, 1s));
}

TEST_F(SickTorus, AHungLeafIsRoutedRoundOnceItLiesBetweenOthers) {
  for (const char* name : {"sw0003", "sw0004", "sw0005"}) {
    SimFabric fabric{"tree2:6"};
    // These two leaves are about to have no spine in common with a third.
    for (const char* leaf : {"sw0000", "sw0001"}) {
      for (const char* spine : {"sw0007", "sw0008"}) fabric.unplug(fabric.between(leaf, spine));
    }
    SimManager sm{fabric, without_timer()};
    ASSERT_SETTLES(sm);
    const DeviceId hung = fabric.at(name).device;
    std::vector<PortId> hosts = fabric.hosts();
    std::erase_if(hosts, [&](PortId host) { return fabric.peer(host)->device == hung; });
    fabric.hang(hung);
    fabric.unplug(fabric.between("sw0002", "sw0006"));
    fabric.run_for(1s);
    EXPECT_TRUE(all_reach_each_other(fabric, hosts)) << name;
  }
}

}  // namespace
}  // namespace weft::model
