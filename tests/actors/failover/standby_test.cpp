#include "actors/failover/support.hpp"

namespace weft::model {
namespace {

class Standby : public FailoverTest {
 protected:
  using FailoverTest::FailoverTest;

  void start_both() {
    master = start_master();
    hosts.join(fabric.hosts()[5], kJobMgid);
    rest();
    ASSERT_TRUE((*master)->set_drained(trunk(3), true));
    standby = start_standby();
    rest();
  }

  Process master;
  Process standby;
};

TEST_F(Standby, MirrorsTheMasterAndKeepsItsLids) {
  start_both();
  fabric.unplug(fabric.trunks()[9]);
  rest();
  ASSERT_EQ((*master)->standby_mirrors().size(), 1);
  EXPECT_TRUE((*master)->standby_mirrors()[0].is_current);
  EXPECT_TRUE((*standby)->has_current_mirror());
  EXPECT_EQ(state_in(*standby->store())->lfts, (*master)->view().read()->routes->lfts);
  EXPECT_EQ(standby->store()->state.lids, store().state.lids);
}

TEST_F(Standby, TakesOverFromADeadMasterWithinAFewHundredMilliseconds) {
  start_both();
  const auto mlid = hosts.mlid_of(fabric.hosts()[5], kJobMgid);
  master->kill();
  ASSERT_TRUE(serves_within(*standby, 200ms));
  ASSERT_SETTLES(*standby);
  EXPECT_EQ(lines_with("Serving from the mirrored state"), 1);
  EXPECT_EQ(lft_writes(fabric), 0);
  EXPECT_EQ((*standby)->drained(), std::vector{trunk(3)});
  EXPECT_EQ(hosts.mlid_of(fabric.hosts()[5], kJobMgid), mlid);
  // The master's last answers may not have reached the mirror.
  EXPECT_EQ(reregistrations(), fabric.hosts().size());
}

TEST_F(Standby, StoresThatAHostWhichRefusedItStillHasToRegisterAgain) {
  start_both();
  const PortId host = fabric.hosts()[9];
  fabric.refuse(host.device, {AttributeId::kPortInfo, Method::kSet});
  master->kill();
  rest();
  std::vector<Guid> owing;
  state_in(*standby->store())->topology.for_each_node([&](NodeRef, const Node& node) {
    if (node.end_port().info.get(PortInfo::kClientReregister)) owing.push_back(node.port_guid());
  });
  EXPECT_EQ(owing, std::vector{fabric.port(host).guid});
}

TEST_F(Standby, TakesOverWhenTheMastersLinkStaysDownButNotWhenItBounces) {
  start_both();
  fabric.unplug(master->port());
  fabric.run_for(150ms);
  fabric.replug(master->port());
  EXPECT_FALSE(standby->becomes(SmState::kMaster, 200ms));
  fabric.run_for(10s);
  ASSERT_EQ((*master)->state(), SmState::kMaster);
  fabric.unplug(master->port());
  ASSERT_TRUE(serves_within(*standby, 1500ms));
  EXPECT_NE((*master)->state(), SmState::kMaster);
}

TEST_F(Standby, DoesNotServeFromAMirrorThatMissedARepair) {
  start_both();
  fabric.unplug(fabric.trunks()[9]);
  ASSERT_TRUE(fabric.clock().run_until([&] { return lft_writes(fabric) > 0; }, 1s));
  master->kill();
  ASSERT_TRUE(serves_within(*standby, 2s));
  ASSERT_SETTLES(*standby);
  EXPECT_EQ(lines_with("Serving from"), 0);
  EXPECT_EQ((*standby)->drained(), std::vector{trunk(3)});
}

TEST_F(Standby, AnUpgradeOfBothAsksNoHostToRegisterAgain) {
  start_both();
  standby->stop();
  standby = start_standby();
  fabric.run_for(1s);
  master->stop();
  EXPECT_EQ((*standby)->state(), SmState::kMaster);
  master = start_master();
  ASSERT_TRUE(serves_within(*master, 3s));
  ASSERT_SETTLES(*master);
  fabric.run_for(3s);
  EXPECT_EQ((*standby)->state(), SmState::kStandby);
  EXPECT_EQ(lines_with("Serving from the mirrored state"), 2);
  EXPECT_EQ(reregistrations(), 0);
  EXPECT_EQ(lft_writes(fabric), 0);
  EXPECT_EQ(fabric.counters.of(AttributeId::kMulticastForwardingTable).sets, 0);
  EXPECT_EQ((*master)->drained(), std::vector{trunk(3)});
  EXPECT_EQ(undelivered(), "");
}

TEST_F(Standby, AMasterThatRestartsAsItsStandbyTakesOverNeverWritesBesideIt) {
  start_both();
  const auto are_both_masters = [&] {
    return (*master)->state() == SmState::kMaster && (*standby)->state() == SmState::kMaster &&
           (*master)->view().read()->routes && (*standby)->view().read()->routes;
  };
  for (Duration gap = 0ms; gap < 50ms; gap += 1300us) {
    master->kill();
    fabric.run_for(gap);
    master = start_master();
    ASSERT_FALSE(fabric.clock().run_until(are_both_masters, 7s)) << gap.count();
    ASSERT_EQ((*master)->state(), SmState::kMaster) << gap.count();
  }
}

TEST_F(Standby, OneThatHasDiedDoesNotHoldUpAStop) {
  start_both();
  standby->kill();
  const TimePoint asked = fabric.now();
  master->stop();
  EXPECT_LT(fabric.now() - asked, 1s);
  EXPECT_EQ(state_in(store())->summary.is_final, 1);
}

TEST_F(Standby, WithAKeyForEachPortTakesNoMirrorThatAnyHostCouldForge) {
  options.keys.m_key_per_port = true;
  options.keys.m_key = SecretKey{0x1122'3344'5566'7788};
  start_both();
  EXPECT_TRUE(standby->store()->state.keys.neighbors.empty());
}

TEST_F(Standby, GetsMKeysOnlyUnderASecretSmKey) {
  options.keys.m_key = SecretKey{0x1122'3344'5566'7788};
  start_both();
  ASSERT_FALSE(state_in(store())->m_keys->empty());
  EXPECT_TRUE(state_in(*standby->store())->m_keys->empty());
  EXPECT_EQ(state_in(*standby->store())->topology.hosts[0]->end_port().info.get(PortInfo::kMKey),
            SecretKey{});
  EXPECT_EQ(standby->store()->state.keys.neighbors, store().state.keys.neighbors);

  standby->kill();
  master->kill();
  options.keys.sm_key = SecretKey{0xABCDEF};
  start_both();
  EXPECT_EQ(standby->store()->state.keys, store().state.keys);
}

TEST_F(Standby, WithAnotherSmKeyIsNotMirroredTo) {
  options.keys.sm_key = SecretKey{0xABCDEF};
  master = start_master();
  rest();
  options.keys.sm_key = SecretKey{0x123456};
  options.election.sm_inactive = true;
  standby = start_standby();
  rest();
  EXPECT_TRUE((*master)->standby_mirrors().empty());
  EXPECT_TRUE(standby->store()->journal.empty());
}

class StandbyOnATorus : public Standby {
 protected:
  StandbyOnATorus() : Standby{"torus:5x5:1"} { options.routing.engines = {Engine::kLash}; }

  static std::map<std::pair<Guid, Lid>, unsigned> service_levels(SimManager& sm) {
    const RoutesPtr routes = sm->view().read()->routes;
    std::map<std::pair<Guid, Lid>, unsigned> levels;
    routes->topology->for_each_node([&](NodeRef from, const Node& node) {
      for (const auto& host : routes->topology->hosts) {
        if (!from.is_switch() || !host) continue;
        levels[{node.node_guid(), host->lid}] = routes->lanes->service_level(from.index, host->lid);
      }
    });
    return levels;
  }
};

TEST_F(StandbyOnATorus, KeepsTheServiceLevelsOfRepairedRoutes) {
  start_both();
  fabric.unplug(fabric.trunks()[20]);
  rest();
  const auto before = service_levels(*master);
  master->kill();
  ASSERT_TRUE(serves_within(*standby, 1s));
  ASSERT_SETTLES(*standby);
  EXPECT_EQ(service_levels(*standby), before);
  EXPECT_EQ(fabric.counters.of(AttributeId::kMulticastForwardingTable).sets, 0);

  // So does a start that must read the whole fabric.
  rest();
  standby->kill();
  fabric.run_for(11min);
  standby = start_standby();
  ASSERT_SETTLES(*standby);
  EXPECT_EQ(service_levels(*standby), before);
  EXPECT_EQ(lft_writes(fabric), 0);
}

}  // namespace
}  // namespace weft::model
