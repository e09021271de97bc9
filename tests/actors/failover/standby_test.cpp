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

  /// Kills the master. True once every host names the standby, and that serves from its mirror.
  bool fails_over_within(Duration span) {
    master->kill();
    const Lid lid = fabric.lids().at(standby->port());
    const auto is_told = [&](PortId host) {
      return fabric.device(host.device).hung || !fabric.peer(host) ||
             fabric.port(host).info.get(PortInfo::kMasterSmLid) == lid;
    };
    return fabric.clock().run_until([&] { return std::ranges::all_of(fabric.hosts(), is_told); },
                                    span) &&
           standby->has_routes() && lines_with("Serving from the mirrored state") == 1;
  }
  /// The standby's directed routes all leave its leaf by this port.
  PortId first_uplink() {
    const DeviceId leaf = fabric.peer(standby->port())->device;
    PortId end{leaf, 1};
    while (!fabric.device(fabric.peer(end)->device).is_switch()) ++end.number;
    return end;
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

TEST_F(Standby, ThatWasMasterBeforeEnforcesKeysAtAPortThatItActivates) {
  const PortId host = fabric.hosts()[9];
  const PortId edge = *fabric.peer(host);
  fabric.unplug(host);
  const Process standby = start_standby();
  rest();
  const Process master = start_master();
  rest();
  fabric.refuse(edge.device, {AttributeId::kPortInfo, Method::kSet, edge.number});
  fabric.replug(host);
  rest();
  fabric.cure(edge.device);
  master->stop();
  rest();
  ASSERT_TRUE(fabric.port(host).is_active());
  EXPECT_TRUE(fabric.port(edge).info.get(PortInfo::kEnforceInbound));
}

TEST_F(Standby, ReplacesAMasterWhoseSwitchFallsSilentAndThenLosesPower) {
  const PortId seat = fabric.at("sw0002");
  const Process master = start(seat, 9);
  rest();
  const Process standby = start_standby();
  rest();
  fabric.mute(seat.device);
  master->kill();
  fabric.run_for(100ms);
  fabric.power_off(seat.device);
  EXPECT_TRUE(standby->becomes(SmState::kMaster, 20s));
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

TEST_F(Standby, ReadsTheTablesIfItsMirrorMissedARepair) {
  start_both();
  const auto mlid = hosts.mlid_of(fabric.hosts()[5], kJobMgid);
  fabric.unplug(fabric.trunks()[9]);
  ASSERT_TRUE(fabric.clock().run_until([&] { return lft_writes(fabric) > 0; }, 1s));
  ASSERT_TRUE(fails_over_within(200ms));
  ASSERT_SETTLES(*standby);
  EXPECT_EQ(lines_with("Reading every port and forwarding table"), 1);
  EXPECT_EQ((*standby)->drained(), std::vector{trunk(3)});
  fabric.run_for(1s);
  EXPECT_EQ(hosts.mlid_of(fabric.hosts()[5], kJobMgid), mlid);
  EXPECT_EQ(undelivered(), "");
}

class StandbyAfterAFault : public Standby, public testing::WithParamInterface<int> {};

TEST_P(StandbyAfterAFault, TakesOverAtOnceThoughACableOnItsWayToTheMasterHasFailed) {
  start_both();
  fabric.unplug(first_uplink());
  fabric.run_for(std::chrono::milliseconds{GetParam()});
  ASSERT_TRUE(fails_over_within(200ms));
  ASSERT_SETTLES(*standby);
  fabric.run_for(5s);
  EXPECT_EQ(undelivered(), "");
}

TEST_P(StandbyAfterAFault, TakesOverAtOnceThoughASwitchOnItsWayToTheMasterHangs) {
  start_both();
  const DeviceId spine = fabric.peer(first_uplink())->device;
  for (const DeviceId id : {spine, fabric.hosts()[9].device}) fabric.hang(id);
  fabric.run_for(std::chrono::milliseconds{GetParam()});
  ASSERT_TRUE(fails_over_within(200ms));
  for (const DeviceId id : {spine, fabric.hosts()[9].device}) fabric.resume(id);
  ASSERT_SETTLES(*standby);
}

TEST_P(StandbyAfterAFault, TakesOverAtOnceBesideFlappingCables) {
  start_both();
  const std::vector<PortId> cables{fabric.trunks()[6], fabric.trunks()[11], fabric.trunks()[16]};
  for (int flap = 0; flap < 40; ++flap) {
    fabric.clock().after(flap * 17ms, [=, this] { fabric.retrain(cables[flap % 3], 5ms); });
  }
  fabric.run_for(std::chrono::milliseconds{GetParam()});
  ASSERT_TRUE(fails_over_within(200ms));
  fabric.run_for(5s);
  ASSERT_SETTLES(*standby);
  EXPECT_EQ(undelivered(), "");
}

INSTANTIATE_TEST_SUITE_P(MillisecondsEarlier, StandbyAfterAFault, testing::Values(0, 12, 300));

TEST_F(Standby, TakesOverWhenTheMastersLeafDies) {
  start_both();
  fabric.power_off(fabric.peer(master->port())->device);
  ASSERT_TRUE(serves_within(*standby, 700ms));
  EXPECT_EQ(lines_with("Serving from the mirrored state"), 1);
}

TEST_F(Standby, NoticesThatAThirdManagerHasEndedAndThatItsOwnCableIsOut) {
  options.keys.sm_key = SecretKey{0xABCDEF};
  start_both();
  options.keys.sm_key = SecretKey{0x123456};
  options.election.sm_inactive = true;
  const Process third = start(fabric.hosts()[14], 1);
  options.keys.sm_key = SecretKey{0xABCDEF};
  options.election.sm_inactive = false;
  standby->kill();
  standby = start_standby();
  rest();
  ASSERT_TRUE(has_problem(*standby, "ERR 2F18"));
  third->kill();
  fabric.run_for(12s);
  EXPECT_FALSE(has_problem(*standby, "ERR 2F18"));
  fabric.unplug(standby->port());
  fabric.run_for(1s);
  EXPECT_TRUE(has_problem(*standby, "SM port is down"));
}

TEST_F(Standby, FindsAStrongerManagerThatStartedAsTheMasterDied) {
  start_both();
  master->kill();
  const Process stronger = start(fabric.hosts()[14], 12);
  const auto are_both_masters = [&] { return stronger->has_routes() && standby->has_routes(); };
  EXPECT_FALSE(fabric.clock().run_until(are_both_masters, 10s));
  EXPECT_EQ((*stronger)->state(), SmState::kMaster);
  EXPECT_EQ((*standby)->state(), SmState::kStandby);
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

TEST_F(StandbyOnATorus, AMasterKeepsItsServiceLevelsThroughBouncesOfItsOwnLink) {
  master = start_master();
  for (const std::size_t cable : {3, 20}) {
    rest();
    fabric.unplug(fabric.trunks()[cable]);
  }
  rest();
  const auto before = service_levels(*master);
  // The second term ends before it has any routes.
  for (const bool is_cut_short : {false, true}) {
    fabric.unplug(master->port());
    fabric.run_for(1s);
    fabric.replug(master->port());
    if (is_cut_short) {
      ASSERT_TRUE(master->becomes(SmState::kMaster, 5s));
      ASSERT_FALSE(master->has_routes());
      fabric.retrain(master->port(), 1s);
    }
    fabric.run_for(10s);
    ASSERT_SETTLES(*master);
    EXPECT_EQ(service_levels(*master), before) << is_cut_short;
  }
}

TEST_F(StandbyOnATorus, AStateWithADamagedEndKeepsItsDrainsAndServiceLevels) {
  master = start_master();
  rest();
  ASSERT_TRUE((*master)->set_drained(trunk(3), true));
  rest();
  fabric.unplug(fabric.trunks()[20]);
  rest();
  const auto before = service_levels(*master);
  master->stop();
  store().journal.append(4096, '\0');
  master = start_master();
  ASSERT_SETTLES(*master);
  EXPECT_EQ(lines_with("cannot be served from: it is damaged"), 1);
  EXPECT_EQ(lines_with("Serving from"), 0);
  EXPECT_EQ((*master)->drained(), std::vector{trunk(3)});
  EXPECT_EQ(service_levels(*master), before);
}

}  // namespace
}  // namespace weft::model
