// Faults that strike between two SMPs. Each is tried at every point of a bring-up, so that it
// goes on being tested whatever order the SMPs come to have.
#include "actors/support.hpp"
#include "weft/config/partitions.hpp"

namespace weft::model {
namespace {

class Races : public ActorTest {
 protected:
  using Step = std::function<void(SimFabric&, std::optional<SimManager>&)>;

  /// `strike` runs after the first SMP, then on a new fabric after the next few, and so on to the
  /// last. The manager must settle each time, and then `check` runs.
  void at_every_point(const char* spec, const Options& options, const Step& strike,
                      const Step& check = nullptr) {
    for (std::uint64_t point = 1; !HasFailure(); point += 2) {
      SCOPED_TRACE(fmt::format("after SMP {}", point));
      SimFabric fabric{spec, point};
      forbid_loops(fabric);
      std::optional<SimManager> sm{std::in_place, fabric, options};
      const auto has_come = [&] { return smps(fabric) >= point; };
      if (!fabric.clock().run_until(has_come, 1s)) {
        EXPECT_GT(point, 40);
        return;
      }
      strike(fabric, sm);
      fabric.run_for(4s);
      ASSERT_SETTLES(*sm);
      EXPECT_EQ(problems_but_balance(*sm), std::vector<std::string>{});
      if (check) check(fabric, sm);
    }
  }

  static void swap_cables(Fabric& fabric, PortId one, PortId other) {
    const PortId one_far = *fabric.peer(one);
    fabric.plug(one, *fabric.peer(other));
    fabric.plug(other, one_far);
  }

  /// Host 5 alone is in partition 0x123.
  static Options with_a_tenant() {
    const SimFabric fabric{"tree2:4"};
    Options options = without_timer();
    const std::string text = fmt::format("Default=0x7fff: ALL=full; tenant=0x123: {}=full;\n",
                                         fabric.port(fabric.hosts()[5]).guid);
    options.partitions =
        std::make_shared<const PartitionPolicy>(*parse_partitions(TextFile{"partitions", text}));
    return options;
  }

  static void check_tenant(SimFabric& fabric, std::optional<SimManager>& /*sm*/) {
    for (const PortId host : fabric.hosts()) {
      for (const PortId end : {host, *fabric.peer(host)}) {
        EXPECT_EQ(std::ranges::count(fabric.port(end).pkeys, PKey{0x8123}),
                  host == fabric.hosts()[5])
            << fabric.label(end);
      }
    }
  }
};

TEST_F(Races, ACableMovedEvenJustBeforeItIsArmedClosesNoLoop) {
  at_every_point("torus:3x3:1", without_timer(), [](SimFabric& fabric, auto&) {
    swap_cables(fabric, fabric.between("sw0001", "sw0002"), fabric.between("sw0004", "sw0007"));
  });
}

TEST_F(Races, ACableThatCarriesDirectedRoutesMayMoveAtAnyTime) {
  at_every_point("tree2:4", without_timer(), [](SimFabric& fabric, auto&) {
    fabric.on_set = nullptr;  // Sets go astray until the move can be known
    swap_cables(fabric, fabric.between("sw0000", "sw0004"), fabric.between("sw0002", "sw0005"));
  });
}

TEST_F(Races, SwappedHostsDoNotKeepEachOthersPKeys) {
  at_every_point(
      "tree2:4", with_a_tenant(),
      [](SimFabric& fabric, auto&) { swap_cables(fabric, fabric.hosts()[5], fabric.hosts()[2]); },
      check_tenant);
}

TEST_F(Races, AHostThatRebootsInInitGetsItsPKeysAgain) {
  at_every_point(
      "tree2:4", with_a_tenant(),
      [](SimFabric& fabric, auto&) { fabric.reboot(fabric.hosts()[5].device, 1us); }, check_tenant);
}

TEST_F(Races, ASwitchThatRebootsUnseenIsFilledAgain) {
  for (const char* name : {"sw0000", "sw0002", "sw0004"}) {
    at_every_point("tree2:4", without_timer(), [name](SimFabric& fabric, auto&) {
      fabric.reboot(fabric.at(name).device, 1us);
    });
  }
}

TEST_F(Races, TheManagersOwnLinkMayBounce) {
  at_every_point("tree2:4", without_timer(),
                 [](SimFabric& fabric, auto& sm) { fabric.retrain(sm->port(), 1us); });
}

TEST_F(Races, AManagerKilledAtAnyMomentGivesEachPortTheLidThatItHad) {
  std::map<PortId, Lid> given;
  at_every_point(
      "tree2:4", without_timer(),
      [&](SimFabric& fabric, auto& sm) {
        const auto store = sm->store();
        sm.reset();
        fabric.run_for(1ms);
        given = fabric.lids();
        // Only the disk remembers, and the ports are found in another order.
        for (const DeviceId id : fabric.switches()) fabric.reboot(id, 1us);
        fabric.run_for(1ms);
        sm.emplace(fabric, fabric.hosts().back(), without_timer(), ManagerSetup{store});
        for (const auto& [end, lid] : given) {
          EXPECT_EQ(store->state.lids[fabric.port(end).guid].first, lid);
        }
      },
      [&](SimFabric& fabric, auto&) {
        for (const auto& [end, lid] : given) EXPECT_EQ(fabric.port(end).lid(), lid);
      });
}

TEST_F(Races, AnotherMastersWritesAreUndoneThoughItWasNeverSeen) {
  SimFabric fabric{"tree2:4"};
  const PortId silent = fabric.hosts()[3];
  fabric.hang(silent.device);
  {
    const SimManager first{fabric, without_timer()};
    fabric.run_for(3s);
  }
  SimManager sm{fabric, without_timer()};
  fabric.run_for(500ms);  // it has read the other ports, and waits for the silent one
  ASSERT_EQ(sm->state(), SmState::kDiscovering);
  fabric.port(fabric.hosts()[6]).info.set(PortInfo::kMasterSmLid, Lid{99});
  fabric.run_for(5s);
  EXPECT_EQ(sm.faults(), "");
}

TEST_F(Races, ALateAnswerToABackgroundReadLeavesNoLinkInInit) {
  SimFabric fabric{"tree2:4"};
  SimManager sm{fabric, without_timer()};
  ASSERT_SETTLES(sm);
  const PortId trunk = fabric.trunks().back();
  bool has_lied = false;
  fabric.on_response = [&](const SmpEvent& smp, Mad& response) {
    if (smp.target.device == trunk.device && smp.attribute() == AttributeId::kPortInfo &&
        (smp.modifier() & 0xFF) == trunk.number && !std::exchange(has_lied, true)) {
      const auto down = PortInfo::from(response.smp_data()).set(PortInfo::kState, PortState::kDown);
      std::ranges::copy(down.bytes, response.smp_data().begin());
    }
    return true;
  };
  const auto first_tables = tables(fabric);
  sm->resweep();
  fabric.run_for(1s);
  EXPECT_TRUE(has_lied);
  EXPECT_EQ(tables(fabric), first_tables);
}

TEST_F(Races, HalvesThatMergeNeverShareALidOverActiveLinks) {
  SimFabric fabric{"mesh:4x1:2"};
  const PortId bridge = fabric.between("sw0001", "sw0002");
  fabric.unplug(bridge);
  SimManager left{fabric, fabric.hosts().front(), without_timer()};
  SimManager right{fabric, fabric.hosts().back(), without_timer()};
  ASSERT_SETTLES(left);
  ASSERT_SETTLES(right);
  right.kill();
  fabric.on_set = [&](const SmpEvent&) {
    if (!fabric.port(bridge).is_active()) return;
    std::set<Lid> lids;
    for (const auto& [end, lid] : fabric.lids()) ASSERT_TRUE(lids.insert(lid).second);
  };
  fabric.replug(bridge);
  fabric.run_for(1s);
  ASSERT_SETTLES(left);
  EXPECT_TRUE(fabric.port(bridge).is_active());
}

TEST_F(Races, TheManagersOwnCableMayMoveWhileItsLeafIsRead) {
  for (std::uint64_t point = 0; point < 8; ++point) {
    for (const unsigned uplink : {3, 4}) {
      SCOPED_TRACE(fmt::format("with port {} after SMP {}", uplink, point));
      SimFabric fabric{"tree2:4"};
      SimManager sm{fabric, without_timer()};
      ASSERT_SETTLES(sm);
      fabric.counters = {};
      fabric.retrain(fabric.hosts()[1], 1us);
      fabric.clock().run_until([&] { return smps(fabric) >= point; }, 1s);
      swap_cables(fabric, sm.port(), {fabric.peer(sm.port())->device, uplink});
      fabric.run_for(4s);
      ASSERT_SETTLES(sm);
    }
  }
}

TEST_F(Races, NoSwitchIsReadThroughACableThatIsKnownToHaveBounced) {
  SimFabric fabric{"mesh:4x1:1"};
  SimManager sm{fabric, without_timer()};
  ASSERT_SETTLES(sm);
  const PortId near = fabric.between("sw0001", "sw0002");
  const PortId behind = fabric.at("sw0002");
  bool is_identifiable = false;
  unsigned reads = 0;
  fabric.on_request = [&](const SmpEvent& smp) {
    if (smp.target != behind) return true;
    if (smp.attribute() == AttributeId::kNodeInfo) return is_identifiable;
    reads += is_identifiable ? 0 : 1;
    return true;
  };
  fabric.retrain(near, 1us);
  fabric.run_for(50ms);
  reads = 0;
  fabric.raise_trap(behind, TrapNumber::kLinkStateChange);
  fabric.run_for(50ms);
  EXPECT_EQ(reads, 0U);
  is_identifiable = true;
  fabric.run_for(1s);
  ASSERT_SETTLES(sm);
}

TEST_F(Races, NoTwoSwappedCablesPassForADuplicateGuid) {
  const std::vector<PortId> trunks = SimFabric{"tree2:4"}.trunks();
  for (std::size_t one = 0; one < trunks.size(); ++one) {
    for (std::size_t other = 0; other < one; ++other) {
      SCOPED_TRACE(fmt::format("trunks {} and {}", one, other));
      SimFabric fabric{"tree2:4"};
      SimManager sm{fabric};
      // No flag shows a move that comes before the election.
      fabric.clock().run_until([&] { return smps(fabric) >= 70; }, 1s);
      swap_cables(fabric, trunks[one], trunks[other]);
      fabric.run_for(30s);
      ASSERT_SETTLES(sm);
      EXPECT_FALSE(has_problem(sm, "Duplicate GUID"));
    }
  }
}

TEST_F(Races, ALateSecondClearingOfTheFlagHidesNoChange) {
  SimFabric fabric{"tree2:4"};
  SimManager sm{fabric, without_timer()};
  ASSERT_SETTLES(sm);
  const PortId host = fabric.hosts()[5];
  const PortId leaf = fabric.end_port_of(*fabric.peer(host));
  unsigned clearings = 0;
  fabric.on_request = [&](const SmpEvent& smp) {
    if (smp.target != leaf || !smp.is_set() || smp.attribute() != AttributeId::kSwitchInfo)
      return true;
    if (++clearings == 3) fabric.retrain(host, 1us);
    return clearings != 2;
  };
  // Both the trap's read and the resweep's find the flag raised.
  fabric.unplug(fabric.hosts()[4]);
  sm->resweep();
  fabric.run_for(2s);
  EXPECT_GE(clearings, 3);
  EXPECT_EQ(sm.faults(), "");
}

TEST_F(Races, AFabricThatAnotherMasterBroughtUpDuringDiscoveryKeepsForwarding) {
  SimFabric fabric{"torus:3x3:1"};
  const std::vector<PortId> hosts = fabric.hosts();
  SimManager late{fabric, hosts[0], without_timer()};
  SimManager early{fabric, hosts[4], {.election = {.priority = 5}}};
  // One host keeps the weaker manager waiting.
  fabric.on_response = [&](const SmpEvent& smp, Mad&) {
    return smp.sender != hosts[0] || smp.target != hosts[8] || fabric.now() > TimePoint{1s};
  };
  fabric.run_for(500ms);
  ASSERT_TRUE(all_reach_each_other(fabric, hosts));
  ASSERT_EQ(late->state(), SmState::kDiscovering);
  early.kill();
  fabric.on_set = [&](const SmpEvent&) { ASSERT_TRUE(all_reach_each_other(fabric, hosts)); };
  fabric.run_for(20s);
  EXPECT_EQ(late->state(), SmState::kMaster);
  EXPECT_EQ(late.faults(), "");
}

TEST_F(Races, AHostLeftArmedBesideABusyLeafIsActivatedLater) {
  SimFabric fabric{"tree2:4"};
  const PortId host = fabric.hosts()[5];
  fabric.unplug(fabric.hosts()[4]);
  SimManager sm{fabric, without_timer()};
  const auto activates_host = [&](const SmpEvent& smp) {
    return smp.target == host && smp.is_set() && smp.attribute() == AttributeId::kPortInfo &&
           PortInfo::from(smp.request.smp_data()).state() == PortState::kActive;
  };
  // Its neighbour is found while the lost Set is waited for, so the leaf is due for another sweep.
  fabric.on_request = [&](const SmpEvent& smp) {
    return !activates_host(smp) || !fabric.replug(fabric.hosts()[4]);
  };
  fabric.refuses = [&](const SmpEvent& smp) { return activates_host(smp) && sm.sweeps().empty(); };
  fabric.run_for(3s);
  EXPECT_GT(fabric.counters.refused, 0);
  EXPECT_EQ(sm.faults(), "");
}

TEST_F(Races, ARerouteAfterAPulledCableOverfillsNoDevice) {
  const std::vector<PortId> trunks = SimFabric{"mesh:3x3:1"}.trunks();
  for (std::size_t pulled = 1; pulled < trunks.size(); ++pulled) {
    SimFabric fabric{"mesh:3x3:1"};
    fabric.conditions.service_time = 600us;
    SimManager sm{fabric, without_timer()};
    ASSERT_SETTLES(sm);
    sm->resweep();
    fabric.unplug(trunks[pulled]);
    fabric.run_for(2ms);
    fabric.unplug(trunks[pulled - 1]);
    fabric.run_for(2s);
    EXPECT_LE(fabric.counters.by_sender[sm.port()].widest_window, 2) << pulled;
  }
}

}  // namespace
}  // namespace weft::model
