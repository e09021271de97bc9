#include <set>

#include "actors/support.hpp"

namespace weft::model {
namespace {

using Election = ActorTest;
using Keys = ActorTest;

Options with_priority(std::uint8_t priority) { return {.election = {.priority = priority}}; }

Options with_m_key(std::uint64_t key) {
  return {.keys = {.m_key = SecretKey{key}, .m_key_protection_level = 2}};
}

/// As SIGSTOP: the port keeps IsSM, and nothing answers for it.
void freeze(SimFabric& fabric, SimManager& sm) {
  sm.kill();
  fabric.set_is_sm(sm.port(), true);
  fabric.on_request = [port = sm.port()](const SmpEvent& request) {
    return request.target != port || request.attribute() != AttributeId::kSmInfo;
  };
}

/// What `sminfo -y M_KEY` prints as the key.
std::optional<SecretKey> sm_key_shown(SimFabric& fabric, PortId asker, SecretKey m_key) {
  ModelPort port{fabric, asker, ModelPort::Role::kSmpClient};
  std::optional<SecretKey> shown;
  port.listen([&shown](const Arrival& arrival) {
    if (arrival.timed_out) return;
    const Mad answer = Mad::from(arrival.bytes);
    shown = SmInfo::from(answer.smp_data()).get(SmInfo::kSmKey);
  });
  Mad request;
  request.set(Mad::kBaseVersion, 1)
      .set(Mad::kClass, MadClass::kLidRoutedSmp)
      .set(Mad::kClassVersion, 1)
      .set(Mad::kMethod, Method::kGet)
      .set(Mad::kAttribute, AttributeId::kSmInfo)
      .set(Mad::kMKey, m_key);
  port.send(request.bytes, {.lid = fabric.lids().at(fabric.manager_port())}, {1s});
  fabric.run_for(2s);
  return shown;
}

TEST_F(Election, AStandbyWritesNothingAndReplacesADeadMasterWithinTenSeconds) {
  SimFabric fabric{"tree2:8"};
  SimManager master{fabric, with_priority(9)};
  ASSERT_SETTLES(master);
  const auto lids = fabric.lids();
  SimManager standby{fabric, fabric.hosts().back(), with_priority(1)};
  fabric.run_for(60s);
  EXPECT_EQ(standby->state(), SmState::kStandby);
  EXPECT_EQ(fabric.counters.by_sender.at(standby.port()).total.sets, 0);
  EXPECT_EQ(standby->view().read()->managers.size(), 2);
  EXPECT_EQ(master->view().read()->managers.size(), 2);

  master.kill();
  fabric.counters = {};
  ASSERT_TRUE(standby.becomes(SmState::kMaster, 10s));
  ASSERT_SETTLES(standby);
  EXPECT_EQ(standby.sweeps().back().cause, SweepCause::kTakeover);
  EXPECT_EQ(fabric.lids(), lids);
  EXPECT_EQ(lft_writes(fabric), 0);
  EXPECT_EQ(fabric.port(fabric.hosts()[3]).reregistrations, 2);
}

TEST_F(Election, AMasterHandsOverToAStrongerManager) {
  SimFabric fabric{"tree2:8"};
  SimManager weak{fabric, without_timer()};
  ASSERT_SETTLES(weak);
  fabric.counters = {};
  SimManager strong{fabric, fabric.hosts().back(), with_priority(5)};
  ASSERT_TRUE(strong.becomes(SmState::kMaster, 5s));
  ASSERT_SETTLES(strong);
  fabric.run_for(60s);
  EXPECT_EQ(weak->state(), SmState::kStandby);
  EXPECT_EQ(weak->view().read()->routes, nullptr);
  EXPECT_EQ(lft_writes(fabric), 0);
}

TEST_F(Election, ManagersThatStartTogetherAgreeOnTheLowerGuid) {
  SimFabric fabric{"tree2:8"};
  SimManager high{fabric, fabric.hosts().back()};
  SimManager low{fabric};
  fabric.run_for(10s);
  EXPECT_EQ(low->state(), SmState::kMaster);
  EXPECT_EQ(high->state(), SmState::kStandby);
  ASSERT_SETTLES(low);
}

TEST_F(Election, ABusyMasterIsNotReplacedButAHungOneIs) {
  SimFabric fabric{"tree2:4"};
  SimManager master{fabric, with_priority(9)};
  ASSERT_SETTLES(master);
  SimManager standby{fabric, fabric.hosts().back()};
  ASSERT_TRUE(standby.becomes(SmState::kStandby, 5s));
  fabric.on_request = [&](const SmpEvent& request) {
    return request.target != master.port() || request.attribute() != AttributeId::kSmInfo;
  };
  EXPECT_FALSE(standby.becomes(SmState::kMaster, 45s));
  EXPECT_TRUE(standby.becomes(SmState::kMaster, 45s));
}

TEST_F(Election, AHungStandbyDoesNotHoldUpARestartedMaster) {
  for (const bool has_state : {true, false}) {
    SimFabric fabric{"tree2:4"};
    SimManager master{fabric, with_priority(9)};
    ASSERT_SETTLES(master);
    SimManager standby{fabric, fabric.hosts().back()};
    fabric.run_for(5s);
    freeze(fabric, standby);
    master.kill();
    if (!has_state) master.store()->journal.clear();
    SimManager restarted{fabric, master.port(), with_priority(9), {master.store()}};
    EXPECT_TRUE(restarted.becomes(SmState::kMaster, 3s)) << has_state;
  }
}

TEST_F(Election, AHungStandbyDoesNotHoldUpAnotherStandby) {
  SimFabric fabric{"tree2:4"};
  SimManager master{fabric, with_priority(9)};
  ASSERT_SETTLES(master);
  SimManager hung{fabric, fabric.hosts()[3], with_priority(5)};
  SimManager standby{fabric, fabric.hosts().back()};
  fabric.run_for(5s);
  freeze(fabric, hung);
  fabric.run_for(6s);
  master.kill();
  EXPECT_TRUE(standby.becomes(SmState::kMaster, 3s));
}

TEST_F(Election, ASilentManagerIsWaitedForIfItsPortOrAnySwitchComesToNameItAsMaster) {
  for (const bool on_a_switch : {false, true}) {
    SimFabric fabric{"tree2:4"};
    SimManager master{fabric, with_priority(9)};
    ASSERT_SETTLES(master);
    SimManager rival{fabric, fabric.hosts().back()};
    fabric.run_for(5s);
    freeze(fabric, rival);
    master.kill();
    const auto name_rival = [&, lid = fabric.lids().at(rival.port())](PortId port) {
      fabric.port(port).info.set(PortInfo::kMasterSmLid, lid);
    };
    if (on_a_switch) name_rival(fabric.at("sw0002"));
    SimManager restarted{fabric, master.port(), with_priority(9)};
    // Its port has been read by then, and its SMInfo is still being asked for.
    fabric.run_for(300ms);
    if (!on_a_switch) name_rival(rival.port());
    fabric.counters = {};
    EXPECT_FALSE(restarted.becomes(SmState::kMaster, 55s)) << on_a_switch;
    EXPECT_EQ(fabric.counters.total().sets, 0);
  }
}

TEST_F(Election, AStandbyReportsAHungMasterUntilThatAnswersOrIsReplaced) {
  SimFabric fabric{"tree2:4"};
  SimManager master{fabric, with_priority(9)};
  ASSERT_SETTLES(master);
  SimManager standby{fabric, fabric.hosts().back()};
  fabric.run_for(5s);
  ASSERT_TRUE(standby->problems().empty());
  fabric.on_request = [&](const SmpEvent& request) {
    return request.target != master.port() || request.attribute() != AttributeId::kSmInfo;
  };
  fabric.run_for(8s);
  EXPECT_TRUE(has_problem(standby, "No master is at work"));
  fabric.on_request = nullptr;
  fabric.run_for(3s);
  EXPECT_TRUE(standby->problems().empty());

  freeze(fabric, master);
  fabric.run_for(8s);
  EXPECT_FALSE(fabric.clock().run_until([&] { return standby->problems().empty(); }, 45s));
  ASSERT_TRUE(standby.becomes(SmState::kMaster, 30s));
  EXPECT_FALSE(has_problem(standby, "No master is at work"));
}

TEST_F(Election, AHandoverBetweenTwoOthersIsNoProblemOnAStandby) {
  SimFabric fabric{"tree2:4"};
  SimManager weak{fabric, with_priority(5)};
  ASSERT_SETTLES(weak);
  SimManager standby{fabric, fabric.hosts().back()};
  fabric.run_for(5s);
  SimManager strong{fabric, fabric.hosts()[3], with_priority(9)};
  fabric.run_for(20s);
  EXPECT_EQ(strong->state(), SmState::kMaster);
  EXPECT_EQ(lines_with("No master is at work"), 0);
}

TEST_F(Election, AHealedSplitEndsWithOneMasterAndUniqueLids) {
  SimFabric fabric{"mesh:4:2"};
  const PortId bridge = fabric.between("sw0001", "sw0002");
  fabric.unplug(bridge);
  SimManager weak{fabric};
  SimManager strong{fabric, fabric.hosts().back(), with_priority(5)};
  ASSERT_SETTLES(weak);
  ASSERT_SETTLES(strong);
  fabric.replug(bridge);
  fabric.run_for(10s);
  EXPECT_EQ(weak->state(), SmState::kStandby);
  ASSERT_SETTLES(strong);
  EXPECT_EQ(strong.health().end_ports, 12);
  EXPECT_GE(fabric.port(fabric.hosts()[1]).reregistrations, 2);
}

TEST_F(Election, AHandoverThroughACableThatMovedUnseenIsTaken) {
  SimFabric fabric{"mesh:4:2"};
  const PortId weak_end = fabric.between("sw0001", "sw0002");
  fabric.unplug(weak_end);
  SimManager weak{fabric, without_timer()};
  SimManager strong{
      fabric, fabric.at("host00006"), {.election = {.priority = 5}, .sweep = {.interval = 0s}}};
  ASSERT_SETTLES(weak);
  ASSERT_SETTLES(strong);
  // The weaker clears the flag of the stronger's switch before that can read it.
  fabric.on_request = [&, until = fabric.now() + 100ms](const SmpEvent& request) {
    return request.sender != strong.port() || fabric.now() > until;
  };
  fabric.plug(weak_end, *fabric.peer(fabric.at("host00007")));
  fabric.run_for(10s);
  EXPECT_EQ(weak->state(), SmState::kStandby);
  EXPECT_EQ(strong.faults(), "");
}

TEST_F(Election, LiveHostsGiveUpClashingLidsBeforeTheHalvesAreJoined) {
  SimFabric fabric{"mesh:4:2"};
  const PortId bridge = fabric.between("sw0001", "sw0002");
  fabric.unplug(bridge);
  SimManager survivor{fabric};
  ASSERT_SETTLES(survivor);
  {
    SimManager other{fabric, fabric.hosts().back()};
    ASSERT_SETTLES(other);
  }
  std::set<Lid> lids_when_joined;
  fabric.on_set = [&](const SmpEvent&) {
    if (!fabric.port(bridge).is_active() || !lids_when_joined.empty()) return;
    for (const PortId end : reachable_end_ports(fabric, survivor.port())) {
      lids_when_joined.insert(fabric.port(end).lid());
    }
  };
  fabric.replug(bridge);
  ASSERT_SETTLES(survivor);
  EXPECT_EQ(lids_when_joined.size(), 12);
  EXPECT_EQ(fabric.port(fabric.hosts().back()).reregistrations, 2);
}

TEST_F(Election, ANewMasterAsksForNewsBeforeItActivatesAHost) {
  SimFabric fabric{"tree2:8"};
  {
    SimManager first{fabric};
    ASSERT_SETTLES(first);
  }
  const PortId rebooted = fabric.hosts()[5];
  const PortId old_place = *fabric.peer(rebooted);
  fabric.reboot(rebooted.device, 1ms);
  fabric.run_for(1s);
  const PortId uplink = fabric.between("sw0003", "sw0009");
  bool is_cut = false;
  bool asked_since = false;
  fabric.on_request = [&](const SmpEvent& smp) {
    const bool reads_keys = smp.attribute() == AttributeId::kPKeyTable;
    if (reads_keys && !std::exchange(is_cut, true)) fabric.unplug(uplink);
    asked_since |= is_cut && smp.target.device == uplink.device &&
                   smp.attribute() == AttributeId::kSwitchInfo &&
                   fabric.port(old_place).info.state() == PortState::kInit;
    return true;
  };
  SimManager second{fabric, fabric.hosts().back(), {.sweep = {.sweep_on_trap = false}}};
  ASSERT_SETTLES(second);
  EXPECT_TRUE(asked_since);
}

TEST_F(Election, AManagerWithAnotherSmKeyIsNamedAndGetsNothing) {
  SimFabric fabric{"tree2:4"};
  SimManager master{fabric, {.keys = {.sm_key = SecretKey{0x5EC2E7}}}};
  ASSERT_SETTLES(master);
  SimManager stranger{fabric, fabric.hosts().back(), {.election = {15, 1s, 4, true}}};
  fabric.run_for(15s);
  EXPECT_EQ(master->state(), SmState::kMaster);
  EXPECT_TRUE(has_problem(master, "another SM_Key"));
  EXPECT_EQ(lines_with("5ec2e7"), 0);
}

TEST_F(Election, TwoManagersShareAnSmKeyThatAStrangerNeverSees) {
  SimFabric fabric{"tree2:4"};
  const KeyOptions keys{.sm_key = SecretKey{0x5EC2E7}};
  const PortId outsider = fabric.hosts()[3];
  int asked = 0;
  fabric.on_request = [&](const SmpEvent& request) {
    if (request.target == outsider && request.attribute() == AttributeId::kSmInfo) {
      ++asked;
      EXPECT_EQ(SmInfo::from(request.request.smp_data()).get(SmInfo::kSmKey), SecretKey{});
    }
    return true;
  };
  SimManager weak{fabric, {.keys = keys}};
  ASSERT_SETTLES(weak);
  SimManager strong{fabric, fabric.hosts().back(), {.keys = keys, .election = {.priority = 5}}};
  SimManager stranger{fabric, outsider, {.election = {.sm_inactive = true}}};
  fabric.run_for(10s);
  EXPECT_EQ(strong->state(), SmState::kMaster);
  EXPECT_EQ(weak->state(), SmState::kStandby);
  EXPECT_GT(asked, 0);
}

TEST_F(Election, ASilentStandbyDoesNotHoldUpAResweep) {
  SimFabric fabric{"tree2:4"};
  SimManager master{fabric};
  ASSERT_SETTLES(master);
  fabric.on_request = [](const SmpEvent& request) {
    return request.attribute() != AttributeId::kSmInfo;
  };
  SimManager standby{fabric, fabric.hosts().back()};
  fabric.run_for(5s);
  master->resweep();
  fabric.run_for(3s);
  EXPECT_EQ(master.sweeps().back().cause, SweepCause::kRequest);
}

TEST_F(Keys, OnlyAHiddenMKeyFromAnAllowedPortUnlocksTheSmKey) {
  constexpr SecretKey kMKey{0xAAAA}, kSmKey{0x5EC2E7};
  for (const std::uint8_t level : {0, 1, 2}) {
    SimFabric fabric{"tree2:4"};
    const PortId allowed = fabric.hosts()[3], stranger = fabric.hosts()[5];
    Options options;
    options.keys.m_key = kMKey;
    options.keys.m_key_protection_level = level;
    options.keys.sm_key = kSmKey;
    options.election.allowed_sm_guids = {{fabric.port(allowed).guid}};
    SimManager sm{fabric, options};
    ASSERT_SETTLES(sm);
    EXPECT_EQ(sm_key_shown(fabric, allowed, kMKey), level == 0 ? SecretKey{} : kSmKey) << +level;
    EXPECT_EQ(sm_key_shown(fabric, stranger, kMKey), SecretKey{}) << +level;
  }
}

TEST_F(Keys, AManagerThatShowsTheSmKeyOnlyWhenAskedGetsItInItsFirstAnswer) {
  constexpr SecretKey kSmKey{0x5EC2E7};
  SimFabric fabric{"tree2:4"};
  SimManager sm{fabric, {.keys = {.sm_key = kSmKey}, .election = {.priority = 9}}};
  ASSERT_SETTLES(sm);
  const PortId place = fabric.hosts()[5];
  ModelPort opensm{fabric, place, ModelPort::Role::kManager};
  bool is_ready = false;
  opensm.listen([&](const Arrival& arrival) {
    if (!std::exchange(is_ready, true)) return;
    Mad response = smp_response(Mad::from(arrival.bytes), mad_status::kOk);
    const SmInfo own = SmInfo{}
                           .set(SmInfo::kGuid, fabric.port(place).guid)
                           .set(SmInfo::kSmKey, kSmKey)
                           .set(SmInfo::kState, SmState::kDiscovering);
    std::ranges::copy(own.bytes, response.smp_data().begin());
    opensm.send(response.bytes, arrival.from, {});
  });
  const Issm claim{fabric, place};
  EXPECT_EQ(sm_key_shown(fabric, place, {}), kSmKey);
}

TEST_F(Keys, AProtectedFabricIsRekeyedWithTheStoredKeys) {
  SimFabric fabric{"tree2:8"};
  SimManager first{fabric, with_m_key(0xAAAA)};
  ASSERT_SETTLES(first);
  first.kill();
  SimManager second{fabric, first.port(), with_m_key(0xBBBB), {first.store()}};
  ASSERT_SETTLES(second);
  for (const auto& [port, lid] : fabric.lids()) {
    EXPECT_EQ(fabric.port(port).info.get(PortInfo::kMKey), SecretKey{0xBBBB});
    EXPECT_EQ(fabric.port(port).info.get(PortInfo::kMKeyProtection), 2);
  }
}

TEST_F(Keys, APortUnderSomeoneElsesKeyIsNamedAndJoinsWhenItsLeaseEnds) {
  for (const std::uint8_t level : {1, 2}) {
    SimFabric fabric{"tree2:4"};
    const PortId locked = fabric.hosts().back();
    fabric.port(locked)
        .info.set(PortInfo::kMKey, SecretKey{0xBAD})
        .set(PortInfo::kMKeyProtection, level)
        .set(PortInfo::kMKeyLeasePeriod, 60);
    SimManager sm{fabric};
    fabric.run_for(30s);
    EXPECT_TRUE(has_problem(sm, "unknown M_Key"));
    for (const PortId host : fabric.hosts()) {
      EXPECT_EQ(fabric.port(host).is_active(), host != locked);
    }
    fabric.run_for(120s);
    ASSERT_SETTLES(sm);
    EXPECT_TRUE(sm->problems().empty());
  }
}

}  // namespace
}  // namespace weft::model
