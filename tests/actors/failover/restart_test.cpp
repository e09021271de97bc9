#include "actors/failover/support.hpp"
#include "weft/config/partitions.hpp"
#include "weft/config/qos.hpp"
#include "weft/wire/path_record.hpp"
#include "weft/wire/sa_mad.hpp"

namespace weft::model {
namespace {

using Restart = FailoverTest;

Mad path_query(Lid from, Lid to) {
  const SaHeader header = SaHeader{}
                              .set(SaHeader::kBaseVersion, 1)
                              .set(SaHeader::kClass, MadClass::kSubnetAdministration)
                              .set(SaHeader::kClassVersion, SaHeader::kVersion)
                              .set(SaHeader::kMethod, Method::kGet)
                              .set(SaHeader::kAttribute, SaAttribute::kPathRecord)
                              .set(SaHeader::kComponentMask,
                                   path_component::kSourceLid | path_component::kDestinationLid);
  const PathRecord path =
      PathRecord{}.set(PathRecord::kSourceLid, from).set(PathRecord::kDestinationLid, to);
  Mad mad = Mad::from(header.bytes);
  std::ranges::copy(path.bytes, mad.bytes.begin() + SaHeader::kSize);
  return mad;
}

TEST_F(Restart, AfterAStopOrACrashNothingIsWrittenAndNoHostIsAsked) {
  Process sm = start_master();
  hosts.join(fabric.hosts()[5], kJobMgid);
  hosts.join(fabric.hosts()[20], kJobMgid);
  rest();
  ASSERT_TRUE((*sm)->set_drained(trunk(3), true));
  for (const bool crashes : {true, false, true}) {
    rest();
    const std::uint64_t joins = hosts.counters.accepted;
    crashes ? sm->kill() : sm->stop();
    sm = start_master();
    ASSERT_TRUE(serves_within(*sm, 1s));
    EXPECT_LT(smps(fabric), fabric.hosts().size() + 3 * fabric.switches().size() + 5);
    ASSERT_SETTLES(*sm);
    EXPECT_EQ(lft_writes(fabric), 0);
    EXPECT_EQ(fabric.counters.total().sets, 0);
    EXPECT_EQ(hosts.counters.accepted, joins);
    EXPECT_EQ((*sm)->drained(), std::vector{trunk(3)});
    fabric.run_for(1s);
    EXPECT_EQ(state_in(store())->registrations.members->size(), fabric.hosts().size() + 2);
    EXPECT_EQ(undelivered(), "");
  }
  EXPECT_EQ(lines_with("Serving from the stored state"), 3);
  EXPECT_EQ(lines_with("read back"), 3);
}

TEST_F(Restart, OnlyAHostWhoseJoinWasNotStoredRegistersAgain) {
  Process sm = start_master();
  rest();
  const PortId host = fabric.hosts()[7];
  hosts.join(host, kJobMgid);
  ASSERT_TRUE(
      fabric.clock().run_until([&] { return hosts.mlid_of(host, kJobMgid).has_value(); }, 1s));
  sm->kill();
  sm = start_master();
  fabric.run_for(3s);
  EXPECT_EQ(reregistrations(), 1);
  EXPECT_EQ(state_in(store())->registrations.members->size(), fabric.hosts().size() + 1);
}

TEST_F(Restart, TablesThatAHungSwitchNeverTookAreNotRecalled) {
  Process sm = start_master();
  rest();
  const DrainTarget link = trunk(fabric.trunks().size() - 1);
  fabric.hang(fabric.peer(fabric.trunks().back())->device);
  (*sm)->resweep();
  fabric.run_for(1500ms);
  ASSERT_TRUE((*sm)->set_drained(link, true));
  fabric.run_for(500ms);
  sm->kill();
  sm = start_master();
  fabric.run_for(5s);
  EXPECT_EQ(lines_with("Reading every port and forwarding table"), 1);
}

TEST_F(Restart, AHungSwitchWhoseTableIsUnknownDelaysRepairsByOneSeriesOfRetries) {
  Process sm = start_master();
  rest();
  fabric.hang(fabric.at("sw0011").device);
  ASSERT_TRUE((*sm)->set_drained(trunk(fabric.trunks().size() - 1), true));
  fabric.run_for(500ms);
  sm->kill();
  fabric.retrain(fabric.between("sw0002", "sw0008"), 1ms);
  fabric.unplug(fabric.between("sw0004", "sw0009"));
  sm = start_master();
  ASSERT_TRUE(serves_within(*sm, 2s));
  fabric.run_for(1500ms);
  EXPECT_TRUE(all_reach_each_other(fabric, fabric.hosts()));
}

TEST_F(Restart, AHostThatWasStoredWithLessRoomGetsAllItsPKeys) {
  options.partitions = std::make_shared<PartitionPolicy>(
      *parse_partitions({"", "Default=0x7fff : ALL=full; a=1 : ALL=full;"}));
  const PortId host = fabric.hosts()[9];
  NodeInfo& info = fabric.device(host.device).info;
  const NodeInfo real = info;
  info.set(NodeInfo::kPartitionCap, 1);
  Process sm = start_master();
  rest();
  sm->stop();
  info = real;
  sm = start_master();
  rest();
  EXPECT_EQ(lines_with("Serving from the stored state"), 1);
  EXPECT_EQ(std::ranges::count(fabric.port(host).pkeys, PKey{0x8001}), 1);
}

TEST_F(Restart, ASwitchThatWasStoredWithOtherPortsIsFoundAfresh) {
  const PortId leaf = fabric.at("sw0003");
  fabric.on_response = [&](const SmpEvent& smp, Mad& response) {
    if (smp.target == leaf && smp.attribute() == AttributeId::kNodeInfo) {
      const auto info = NodeInfo::from(response.smp_data()).set(NodeInfo::kPortCount, 40);
      std::ranges::copy(info.bytes, response.smp_data().begin());
    }
    return true;
  };
  Process sm = start_master();
  rest();
  sm->stop();
  fabric.on_response = nullptr;
  sm = start_master();
  fabric.run_for(30s);
  EXPECT_EQ(lines_with("Serving from the stored state"), 1);
  EXPECT_EQ(problems_but_balance(*sm), std::vector<std::string>{});
  EXPECT_EQ(sm->faults(), "");
  EXPECT_EQ(undelivered(), "");
}

TEST_F(Restart, ACablePulledInTheGapIsRepairedBeforeTheTablesAreReadBack) {
  Process sm = start_master();
  rest();
  sm->kill();
  fabric.unplug(fabric.trunks()[9]);
  fabric.run_for(100ms);
  sm = start_master();
  ASSERT_TRUE(fabric.clock().run_until([&] { return !sm->sweeps().empty(); }, 500ms));
  EXPECT_EQ(sm->sweeps().front().pass, PassKind::kRepair);
  EXPECT_LE(fabric.counters.of(AttributeId::kLinearForwardingTable).gets, fabric.switches().size());
  EXPECT_TRUE(sm->health().is_healthy());
  ASSERT_SETTLES(*sm);
}

TEST_F(Restart, AWarmStartSendsNoMoreThanOneWithNoState) {
  Process sm = start_master();
  std::vector<std::uint64_t> reads;
  for (const bool is_warm : {true, false}) {
    rest();
    sm->stop();
    if (!is_warm) store().journal.clear();
    sm = start_master();
    ASSERT_SETTLES(*sm);
    reads.push_back(smps(fabric));
  }
  EXPECT_EQ(lines_with("read back"), 1);
  EXPECT_LE(reads[0], reads[1]);
}

TEST_F(Restart, WhatWasAwayOrDrainedGetsItsOwnRoutesBack) {
  Process sm = start_master();
  rest();
  const auto whole = tables(fabric);
  const DeviceId spine = fabric.switches().back();
  const DeviceId leaf = fabric.peer(fabric.hosts()[12])->device;
  ASSERT_TRUE((*sm)->set_drained(trunk(5), true));
  const DrainTarget drained = trunk(5);
  const PortId cable = fabric.trunks()[8];
  for (const PortId end : {cable, fabric.hosts()[20]}) fabric.unplug(end);
  for (const DeviceId id : {spine, leaf}) fabric.power_off(id);
  // Through a restart, and then through a handover.
  rest();
  sm->kill();
  sm = start_master();
  const Process standby = start_standby();
  rest();
  sm->stop();
  rest();
  ASSERT_EQ(lines_with("Serving from"), 2);
  for (const PortId end : {cable, fabric.hosts()[20]}) ASSERT_TRUE(fabric.replug(end));
  for (const DeviceId id : {spine, leaf}) fabric.power_on(id);
  ASSERT_TRUE((*standby)->set_drained(drained, false));
  rest();
  ASSERT_SETTLES(*standby);
  EXPECT_EQ(tables(fabric), whole);
}

TEST_F(Restart, TreesThatRepairsHaveMovedStayWhereTheyAre) {
  Process sm = start_master();
  Random random{3};
  for (unsigned round = 0; round < 8; ++round) {
    const Gid mgid{kJobMgid.prefix, Guid{round + 1}};
    for (unsigned member = 0; member < 3; ++member) hosts.join(random.pick(fabric.hosts()), mgid);
    rest();
    const PortId cable = random.pick(fabric.trunks());
    fabric.unplug(cable);
    rest();
    if (round % 2 == 0) fabric.replug(cable);
    rest();
    sm->kill();
    sm = start_master();
    ASSERT_SETTLES(*sm);
    fabric.run_for(1s);
    EXPECT_EQ(fabric.counters.of(AttributeId::kMulticastForwardingTable).sets, 0) << round;
    EXPECT_EQ(undelivered(), "");
  }
}

TEST_F(Restart, AMulticastTableThatWasChangedInTheGapIsMended) {
  Process sm = start_master();
  rest();
  sm->stop();
  fabric.device(fabric.switches()[2]).mft.at(0) = {};
  ASSERT_NE(undelivered(), "");
  sm = start_master();
  rest();
  EXPECT_EQ(undelivered(), "");
}

TEST_F(Restart, AStateThatMissedASweepIsServedFromWhileTheTablesAreRead) {
  Process sm = start_master();
  hosts.join(fabric.hosts()[5], kJobMgid);
  rest();
  fabric.unplug(fabric.trunks()[9]);
  ASSERT_TRUE(fabric.clock().run_until([&] { return lft_writes(fabric) > 0; }, 1s));
  sm->kill();
  sm = start_master();
  ASSERT_TRUE(serves_within(*sm, 1s));
  EXPECT_TRUE((*sm)->view().read()->is_provisional);
  ASSERT_SETTLES(*sm);
  EXPECT_EQ(lines_with("in the middle of a change"), 1);
  fabric.run_for(1s);
  EXPECT_EQ(reregistrations(), 0);
  EXPECT_EQ(state_in(store())->registrations.members->size(), fabric.hosts().size() + 1);
  EXPECT_EQ(undelivered(), "");
}

class RestartOnALine : public FailoverTest {
 protected:
  RestartOnALine() : FailoverTest{"mesh:4x1:1"} {}
};

TEST_F(RestartOnALine, AHostAndASwitchThatChangedPlacesJustBeforeTheCrashKeepTheirRoutes) {
  Process sm = start_master();
  rest();
  const PortId host = fabric.hosts()[1];
  const PortId hosts_socket = *fabric.peer(host);
  const PortId last_switch = fabric.between("sw0003", "sw0002");
  const PortId switchs_socket = *fabric.peer(last_switch);
  for (const PortId end : {host, last_switch}) fabric.unplug(end);
  fabric.plug(host, switchs_socket);
  fabric.plug(last_switch, hosts_socket);
  const auto works = [&] { return all_reach_each_other(fabric, fabric.hosts()); };
  ASSERT_TRUE(fabric.clock().run_until(works, 1min));
  sm->kill();
  sm = start_master();
  forbid_loops(fabric);
  EXPECT_FALSE(fabric.clock().run_until([&] { return !works(); }, 2s));
  EXPECT_EQ(lines_with("in the middle of a change"), 1);
}

TEST_F(Restart, PathsAreAnsweredBeforeTheElectionButJoinsWaitForIt) {
  Process sm = start_master();
  rest();
  sm->stop();
  // It might be a manager, so the election allows it a series of retries.
  fabric.hang(fabric.hosts()[20].device);
  const PortId host = fabric.hosts()[7];
  ModelPort asker{fabric, fabric.hosts()[9], ModelPort::Role::kSaClient};
  unsigned paths = 0;
  asker.listen([&paths](const Arrival& arrival) {
    paths += !arrival.timed_out && SaHeader::from(arrival.bytes).get(SaHeader::kStatus) == 0;
  });
  sm = start_master();
  hosts.join(host, kJobMgid);
  const auto lids = fabric.lids();
  asker.send(path_query(lids.at(fabric.hosts()[9]), lids.at(host)).bytes, {lids.at(sm->port()), 1},
             {1s});
  fabric.run_for(200ms);
  EXPECT_EQ(paths, 1);
  EXPECT_EQ((*sm)->state(), SmState::kDiscovering);
  EXPECT_FALSE(hosts.mlid_of(host, kJobMgid));
  EXPECT_EQ(fabric.counters.total().sets, 0);
  EXPECT_TRUE(
      fabric.clock().run_until([&] { return hosts.mlid_of(host, kJobMgid).has_value(); }, 1500ms));
}

TEST_F(Restart, AnOldStateKeepsOnlyItsDrains) {
  Process sm = start_master();
  rest();
  ASSERT_TRUE((*sm)->set_drained(trunk(3), true));
  rest();
  sm->stop();
  fabric.run_for(11min);
  sm = start_master();
  ASSERT_SETTLES(*sm);
  EXPECT_EQ(lines_with("minutes old"), 1);
  EXPECT_EQ((*sm)->drained(), std::vector{trunk(3)});
  EXPECT_EQ(lft_writes(fabric), 0);
}

TEST_F(Restart, DamageToTheLastBatchCostsOnlyThatBatch) {
  Process sm = start_master();
  for (const std::size_t cable : {3, 9}) {
    rest();
    ASSERT_TRUE((*sm)->set_drained(trunk(cable), true));
  }
  const std::size_t whole = store().journal.size();
  rest();
  sm->kill();
  store().journal.at(whole + 20) ^= 0x10;
  sm = start_master();
  ASSERT_SETTLES(*sm);
  EXPECT_EQ(lines_with("check the drains"), 1);
  EXPECT_EQ((*sm)->drained(), std::vector{trunk(3)});
}

TEST_F(Restart, AStateIsNotServedFromAfterAnotherMasterHasBeenAtWork) {
  Process sm = start_master();
  rest();
  sm->stop();
  sm = start_standby();
  rest();
  sm->kill();
  sm = start_master();
  ASSERT_SETTLES(*sm);
  EXPECT_EQ(lines_with("another master has configured"), 1);
  EXPECT_EQ(lines_with("Serving from"), 0);
}

TEST_F(Restart, AnotherSubnetsStateIsNotServedFrom) {
  Process sm = start_master();
  rest();
  sm->stop();
  SimFabric other{"tree2:4"};
  other.run_for(fabric.now() - other.now());
  SimManager stranger{other, other.manager_port(), {}, {sm->store()}};
  ASSERT_SETTLES(stranger);
  EXPECT_EQ(lines_with("cannot be served from"), 1);
}

TEST_F(Restart, TheReadBackMendsATableThatWasChangedInTheGap) {
  Process sm = start_master();
  rest();
  const auto before = tables(fabric);
  sm->stop();
  // One block of each switch is sampled at the start, so one of these escapes that.
  for (const std::size_t lid : {3, 66}) {
    fabric.device(fabric.switches()[2]).lft.at(lid % before[2].size()) = kNoPort.value();
    sm = start_master();
    ASSERT_SETTLES(*sm);
    rest();
    sm->stop();
  }
  EXPECT_EQ(lines_with("another forwarding table"), 2);
}

// Whatever is damaged, and whenever the manager dies, every host ends up in its groups.
TEST_F(Restart, NoAnsweredJoinIsLostToAKillOrToDamage) {
  Random random{17};
  Process sm = start_master();
  for (unsigned round = 0; round < 25; ++round) {
    fabric.run_for(random.any_scale_up_to(3s));
    const std::string earlier = store().journal;
    for (unsigned change = 0; change < 3; ++change) {
      const PortId host = random.pick(fabric.hosts());
      random.chance(0.7) ? hosts.join(host, kJobMgid) : hosts.leave(host, kJobMgid);
      fabric.run_for(random.any_scale_up_to(500ms));
    }
    sm->kill();
    std::string& journal = store().journal;
    if (round % 5 == 1) journal.resize(random.below(journal.size() + 1));
    if (round % 5 == 2 && !journal.empty()) journal[random.below(journal.size())] ^= 0x10;
    if (round % 5 == 3) journal = earlier;
    sm = start_master();
    fabric.run_for(5s);
    const auto members = state_in(store())->registrations.members;
    const auto wishes = hosts.wishes();
    for (const auto& [mgid, ports] : wishes) {
      for (const PortId port : ports) {
        ASSERT_TRUE(members->contains({mgid, fabric.port(port).guid})) << "round " << round;
      }
    }
  }
  EXPECT_GT(lines_with("Serving from"), 10);
}

TEST_F(Restart, AFullDiskIsAProblemUntilTheStateIsStored) {
  Process sm = start_master();
  rest();
  store().disk_full = true;
  hosts.join(fabric.hosts()[7], kJobMgid);
  fabric.run_for(2s);
  EXPECT_TRUE(has_problem(*sm, "The state is not stored"));
  store().disk_full = false;
  fabric.run_for(10s);
  EXPECT_FALSE(has_problem(*sm, "The state is not stored"));
  EXPECT_EQ(state_in(store())->registrations.members->size(), fabric.hosts().size() + 1);
}

TEST_F(Restart, ARepairAddsLittleToTheJournal) {
  Process sm = start_master();
  rest();
  const std::string before = store().journal;
  fabric.unplug(fabric.trunks()[9]);
  rest();
  EXPECT_TRUE(store().journal.starts_with(before));
  EXPECT_LT(store().journal.size() - before.size(), 1500);
  EXPECT_EQ(state_in(store())->lfts, (*sm)->view().read()->routes->lfts);
}

// weft-state was saved by a manager of "torus:5x5:1" under lash, with one link drained.
TEST(StoredSample, OfVersion1Opens) {
  JournalFiles files{WEFT_SOURCE_DIR "/tests/actors/failover/version-1", Guid{1}};
  const Result<std::string> file = files.read_journal();
  ASSERT_TRUE(file) << file.error().message;
  const Result<SubnetStatePtr> state = read_journal(*file);
  ASSERT_TRUE(state) << state.error().message;
  EXPECT_EQ((*state)->topology.switches.size(), 25);
  EXPECT_EQ((*state)->summary.engine, Engine::kLash);
  EXPECT_EQ((*state)->summary.drains.size(), 1);
  EXPECT_EQ((*state)->lids->size(), 50);
  EXPECT_EQ((*state)->registrations.services->size(), 1);
  EXPECT_EQ((*state)->registrations.subscriptions->size(), 1);
  EXPECT_EQ((*state)->registrations.aliases->size(), 1);
  EXPECT_FALSE((*state)->lanes.empty());
}

// Of "tree2:4", with a spine and a host away.
TEST(StoredSample, OfVersion2Opens) {
  JournalFiles files{WEFT_SOURCE_DIR "/tests/actors/failover/version-2", Guid{1}};
  const Result<SubnetStatePtr> state = read_journal(*files.read_journal());
  ASSERT_TRUE(state) << state.error().message;
  ASSERT_TRUE((*state)->baseline);
  EXPECT_EQ((*state)->baseline->switches.size(), 1);
  EXPECT_EQ((*state)->baseline->links.size(), 4);
  EXPECT_EQ((*state)->baseline->lids.size(), 2);
  EXPECT_FALSE((*state)->baseline_blocks->empty());
}

TEST_F(Restart, AStateThatBreaksTheRulesOfATopologyIsRefused) {
  Process sm = start_master();
  rest();
  const std::vector<std::function<void(Node&)>> edits{
      [](Node& node) { node.ports.pop_back(); },
      [](Node& node) { node.ports[1].peer.index = 9999; },
      [](Node& node) { node.ports[1].peer_port = PortNum{200}; },
      [](Node& node) { node.lid = Lid{1}; }, [](Node& node) { node.lid = kPermissiveLid; }};
  for (const auto& edit : edits) {
    SubnetState state = *state_in(store());
    Node node = *state.topology.switches[3];
    edit(node);
    state.topology.switches[3] = std::make_shared<const Node>(node);
    EXPECT_FALSE(read_journal(journal_of(state)));
  }
}

TEST_F(Restart, RoutesThatDoNotVerifyAreNotServedFrom) {
  Process sm = start_master();
  rest();
  sm->stop();
  SubnetState state = *state_in(store());
  // The switch agrees with the state, so only the verifier can object.
  const Node& node = *state.topology.switches[0];
  const Lid lid = state.topology.hosts.back()->lid;
  state.lfts[0].set_port(lid, kNoPort);
  for (const DeviceId id : fabric.switches()) {
    if (fabric.device(id).info.get(NodeInfo::kNodeGuid) == node.node_guid()) {
      fabric.device(id).lft[lid.value()] = kNoPort.value();
    }
  }
  store().journal = journal_of(state);
  sm = start_master();
  ASSERT_SETTLES(*sm);
  EXPECT_EQ(lines_with("they fail verification"), 1);
}

TEST_F(Restart, EnforcementThatWasRefusedIsOfferedAgain) {
  const PortId leaf_port = *fabric.peer(fabric.hosts()[9]);
  fabric.refuse(leaf_port.device, {AttributeId::kPKeyTable, Method::kSet});
  Process sm = start_master();
  rest();
  sm->kill();
  fabric.cure(leaf_port.device);
  sm = start_master();
  rest();
  EXPECT_EQ(lines_with("Serving from the stored state"), 1);
  EXPECT_TRUE(fabric.port(leaf_port).info.get(PortInfo::kEnforceInbound));
}

TEST_F(Restart, AHostThatCouldNotBeToldToRegisterAgainIsToldAfterIt) {
  const DeviceId host = fabric.hosts()[9].device;
  Process sm = start_master();
  rest();
  sm->kill();
  store().journal.clear();
  fabric.refuse(host, {AttributeId::kPortInfo, Method::kSet});
  sm = start_master();
  rest();
  sm->kill();
  fabric.cure(host);
  sm = start_master();
  fabric.run_for(6s);
  EXPECT_EQ(lines_with("Serving from the stored state"), 1);
  EXPECT_EQ(reregistrations(), 1);
  EXPECT_EQ(undelivered(), "");
}

TEST_F(Restart, AHostThatIsToldToRegisterWhileOutOfTheRoutesIsToldAgainOnItsReturn) {
  const PortId host = fabric.hosts()[9];
  const DeviceId leaf = fabric.peer(host)->device;
  Process sm = start_master();
  rest();
  hosts.join(host, kJobMgid);
  ASSERT_TRUE(
      fabric.clock().run_until([&] { return hosts.mlid_of(host, kJobMgid).has_value(); }, 1s));
  sm->kill();
  // Its answer is on its way while the leaf's links to the rest are given up.
  fabric.slow_down(host.device, 150ms);
  sm = start_master();
  ASSERT_TRUE(serves_within(*sm, 2s));
  ASSERT_TRUE(fabric.clock().run_until([&] { return lines_with("Serving from") == 1; }, 1s));
  for (unsigned port = 1; port <= fabric.device(leaf).port_count(); ++port) {
    if (fabric.device(fabric.peer({leaf, port})->device).is_switch()) {
      fabric.refuse(leaf, {AttributeId::kPortInfo, Method::kGet, port});
    }
  }
  (*sm)->resweep();
  fabric.run_for(2s);
  fabric.cure(leaf);
  fabric.cure(host.device);
  (*sm)->resweep();
  fabric.run_for(20s);
  EXPECT_EQ(undelivered(), "");
}

TEST_F(Restart, GroupsThatCopiedTheBroadcastGroupsSlFollowItsNewOne) {
  options.qos = std::make_shared<const QosPolicy>();
  for (const std::size_t host : {5, 20}) hosts.join(fabric.hosts()[host], kJobMgid);
  Process sm = start_master();
  rest();
  sm->stop();
  options.partitions = std::make_shared<const PartitionPolicy>(
      *parse_partitions(TextFile{"partitions", "Default=0x7fff,ipoib,sl=2: ALL=full;\n"}));
  sm = start_master();
  rest();
  EXPECT_EQ(lines_with("could not be restored"), 1);
  EXPECT_EQ(undelivered(), "");
}

}  // namespace
}  // namespace weft::model
