#include "actors/support.hpp"
#include "weft/config/qos.hpp"

namespace weft::model {
namespace {

using Tables = ActorTest;

TEST_F(Tables, AHostCannotClaimItsWayIntoAPartition) {
  SimFabric fabric{"tree2:4"};
  const PortId liar = fabric.hosts().back();
  fabric.on_response = [&](const SmpEvent& request, Mad& response) {
    if (request.target == liar && request.attribute() == AttributeId::kPKeyTable) {
      response.smp_data()[2] = 0x81;
    }
    return true;
  };
  SimManager sm{fabric};
  ASSERT_SETTLES(sm);
  const DevicePort& guard = fabric.port(*fabric.peer(liar));
  EXPECT_TRUE(guard.info.get(PortInfo::kEnforceInbound));
  EXPECT_EQ(guard.pkeys[1], PKey{});
  EXPECT_TRUE(has_problem(sm, "does not keep the P_Keys"));
}

TEST_F(Tables, AHostThatClaimsToHaveNoPKeyTableIsInNoPartition) {
  SimFabric fabric{"tree2:4"};
  const PortId host = fabric.hosts().back();
  fabric.device(host.device).info.set(NodeInfo::kPartitionCap, 0);
  SimManager sm{fabric};
  ASSERT_TRUE(sm.falls_quiet_within(20s));
  const TopologyPtr topology = sm->view().read()->topology;
  EXPECT_EQ(topology->find(*find_node(*topology, fabric.device(host.device).description))
                ->end_port()
                .pkeys,
            std::vector{PKey{}});
}

TEST_F(Tables, EnforcementStaysOnForALiveHostThatHidesItsPKeysFromANewManager) {
  SimFabric fabric{"tree2:4"};
  const PortId host = fabric.hosts().back();
  {
    SimManager first{fabric};
    ASSERT_SETTLES(first);
  }
  fabric.ignore(host.device, {AttributeId::kPKeyTable, Method::kGet});
  const SimManager sm{fabric};
  fabric.run_for(20s);
  EXPECT_TRUE(fabric.port(*fabric.peer(host)).info.get(PortInfo::kEnforceInbound));
}

std::vector<PortId> hosts_not_on(const Fabric& fabric, DeviceId leaf) {
  std::vector<PortId> hosts = fabric.hosts();
  std::erase_if(hosts, [&](PortId host) { return fabric.peer(host)->device == leaf; });
  return hosts;
}

TEST_F(Tables, ASwitchThatRefusesATableThatTrafficNeedsCarriesNoneUntilItTakesIt) {
  for (const auto& [attribute, name] :
       {std::pair{AttributeId::kSlToVlTable, "SL-to-VL tables"},
        std::pair{AttributeId::kLinearForwardingTable, "forwarding table"}}) {
    SCOPED_TRACE(name);
    SimFabric fabric{"torus:5x5:1"};
    const DeviceId bad = fabric.at("sw0007").device;
    fabric.refuse(bad, {attribute, Method::kSet});
    int lft_blocks_taken = 0;
    fabric.on_response = [&](const SmpEvent& request, Mad& response) {
      lft_blocks_taken += request.target.device == bad &&
                          response.get(Mad::kStatus) % 0x8000 == 0 &&
                          request.attribute() == AttributeId::kLinearForwardingTable;
      return true;
    };
    Options options = without_timer();
    options.routing.engines = {Engine::kLash};
    SimManager sm{fabric, options};
    fabric.run_for(10s);
    for (const DevicePort& port : fabric.device(bad).ports) {
      EXPECT_FALSE(port.cable && port.is_active());
    }
    EXPECT_TRUE(all_reach_each_other(fabric, hosts_not_on(fabric, bad)));
    EXPECT_EQ(lft_blocks_taken, 0);
    EXPECT_EQ(sm->problems().size(), 1);
    ASSERT_EQ(sm->unprepared_switches().size(), 1);
    EXPECT_EQ(sm->unprepared_switches().front().reason, std::string{"refused its "} + name);

    fabric.cure(bad);
    ASSERT_SETTLES(sm);
    EXPECT_TRUE(sm->problems().empty());
    EXPECT_TRUE(sm->unprepared_switches().empty());
  }
}

TEST_F(Tables, AHostThatRefusesItsPKeysStaysInactiveUntilItTakesThem) {
  SimFabric fabric{"tree2:4"};
  const PortId bad = fabric.hosts().back();
  fabric.port(bad).pkeys[1] = PKey{0x8123};
  fabric.refuse(bad.device, {AttributeId::kPKeyTable, Method::kSet});
  SimManager sm{fabric, without_timer()};
  fabric.run_for(10s);
  for (const PortId host : fabric.hosts()) EXPECT_EQ(fabric.port(host).is_active(), host != bad);
  EXPECT_TRUE(has_problem(sm, "refused its P_Key table"));

  fabric.cure(bad.device);
  ASSERT_SETTLES(sm);
  EXPECT_EQ(fabric.port(bad).pkeys[1], PKey{});
  EXPECT_TRUE(sm->problems().empty());
}

TEST_F(Tables, TrafficFlowsWithoutTheOthersAndTheirProblemEndsWithTheRefusal) {
  for (const AttributeId attribute :
       {AttributeId::kVlArbitrationTable, AttributeId::kSlToVlTable, AttributeId::kPKeyTable}) {
    SimFabric fabric{"tree2:4"};
    const DeviceId leaf = fabric.peer(fabric.hosts().back())->device;
    fabric.refuse(leaf, {attribute, Method::kSet});
    Options options = without_timer();
    options.qos = std::make_shared<const QosPolicy>();
    SimManager sm{fabric, options};
    ASSERT_SETTLES(sm);
    EXPECT_TRUE(has_problem(sm, "ERR 3111"));

    fabric.cure(leaf);
    fabric.run_for(5s);
    EXPECT_EQ(sm->problems(), std::vector<std::string>{});
  }
}

TEST_F(Tables, ABlockThatWasOnlyExpectedCountsAgainstNoSwitchUntilItIsWanted) {
  constexpr AttributeId kMft = AttributeId::kMulticastForwardingTable;
  SimFabric fabric{"tree2:4"};
  SimManager sm{fabric};
  ASSERT_SETTLES(sm);
  BlockWriter& writer = sm->block_writer();
  const NodeRef leaf = NodeRef::to_switch(0);
  const SmpData one_port{0, 2};
  fabric.counters = {};
  writer.expect_block(leaf, kMft, 1, one_port);
  fabric.run_for(10ms);
  EXPECT_FALSE(writer.holds_blocks(leaf, kMft));

  writer.want_block(leaf, kMft, 0, one_port);
  fabric.run_for(10ms);
  EXPECT_TRUE(writer.holds_blocks(leaf, kMft));
  EXPECT_EQ(fabric.counters.of(kMft).sets, 1U);
  writer.want_block(leaf, kMft, 1, one_port);
  fabric.run_for(10ms);
  EXPECT_EQ(fabric.counters.of(kMft).sets, 2U);
}

TEST_F(Tables, TheViewShowsNoEnforcedKeysThatASwitchHasLostAndRefusesAgain) {
  SimFabric fabric{"tree2:4"};
  SimManager sm{fabric};
  ASSERT_SETTLES(sm);
  const PortId guard = *fabric.peer(fabric.hosts().back());
  const auto shown = [&] {
    const TopologyPtr topology = sm->view().read()->topology;
    const NodeRef leaf = *find_node(*topology, fabric.device(guard.device).description);
    return topology->find(leaf)->port(PortNum{guard.number}).pkeys;
  };
  ASSERT_FALSE(shown().empty());
  fabric.port(guard).pkeys[1] = PKey{0x8021};
  fabric.refuse(guard.device, {AttributeId::kPKeyTable, Method::kSet});
  fabric.run_for(70s);
  ASSERT_TRUE(has_problem(sm, "refused its P_Key enforcement tables"));
  EXPECT_TRUE(shown().empty());
}

}  // namespace
}  // namespace weft::model
