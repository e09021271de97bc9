#include "actors/support.hpp"
#include "model/traffic_watch.hpp"
#include "weft/config/partitions.hpp"
#include "weft/wire/ar_info.hpp"

namespace weft::model {
namespace {

class Takeover : public ActorTest {
 protected:
  static Options with_lanes(std::uint8_t code) { return {.ports = {.max_op_vls = code}}; }

  /// Brings the fabric up from another port, and is gone.
  static void run_predecessor(SimFabric& fabric, Options options) {
    SimManager other{fabric, fabric.hosts().back(), std::move(options)};
    ASSERT_SETTLES(other);
  }

  static unsigned lanes_at(const Fabric& fabric, PortId port) {
    return lane_count(fabric.port(port).info.get(PortInfo::kOperationalVls));
  }
};

TEST_F(Takeover, OtherLanesMtusQosAndPartitionsBounceNothingEitherWay) {
  SimFabric fabric{"tree2:6"};
  run_predecessor(fabric, with_lanes(2));
  const PortId narrow = fabric.trunks().front();
  for (const PortId end : {narrow, *fabric.peer(narrow)}) {
    fabric.port(end).info.set(PortInfo::kNeighborMtu, 4);
  }
  Options ours{.partitions = std::make_shared<PartitionPolicy>(
                   *parse_partitions({"", "Default=0x7fff : ALL=full; a=1 : ALL=full;"})),
               .qos = std::make_shared<QosPolicy>()};
  {
    const TrafficWatch watch{fabric};
    SimManager sm{fabric, ours};
    ASSERT_SETTLES(sm);
    EXPECT_EQ(lines_with("36 Active links keep their lanes"), 1U);
    sm->reconfigure(std::make_shared<Options>(with_lanes(1)));
    ASSERT_SETTLES(sm);
    sm.kill();
    run_predecessor(fabric, with_lanes(3));
    EXPECT_TRUE(watch.bounced.empty());
    EXPECT_EQ(watch.paths_lost, 0U);
  }
  SimManager sm{fabric, {.ports = {.max_op_vls = 1, .max_op_vls_sw = 3}}};
  ASSERT_SETTLES(sm);
  EXPECT_EQ(fabric.port(narrow).info.get(PortInfo::kNeighborMtu), 4);
  const PortId host = fabric.hosts()[4];
  for (const PortId end : {narrow, host}) fabric.retrain(end);
  ASSERT_SETTLES(sm);
  EXPECT_EQ(lanes_at(fabric, narrow), 4U);
  EXPECT_EQ(fabric.port(narrow).info.get(PortInfo::kNeighborMtu), 5);
  EXPECT_EQ(lanes_at(fabric, host), 1U);
  EXPECT_EQ(lanes_at(fabric, fabric.trunks().back()), 2U);
}

TEST_F(Takeover, LinksThatMustBounceGoAFewAtATimeWithTheirTrafficMovedOff) {
  SimFabric fabric{"tree2:6"};
  run_predecessor(fabric, with_lanes(2));
  const TrafficWatch watch{fabric};
  Options options{.ports = {.max_op_vls = 2, .max_op_vls_sw = 3, .bounce_links = true}};
  SimManager sm{fabric, options};
  ASSERT_TRUE(sm.settles_within(60s)) << sm.faults();
  for (const PortId end : fabric.trunks()) EXPECT_EQ(lanes_at(fabric, end), 4U);
  EXPECT_EQ(watch.bounced.size(), fabric.trunks().size());
  EXPECT_EQ(lines_with("Bouncing the link"), fabric.trunks().size());
  EXPECT_LE(watch.most_down, 4U);
  EXPECT_EQ(watch.paths_lost, 0U);
  EXPECT_EQ(lines_with("flapping"), 0U);
}

TEST_F(Takeover, ALinkWhoseEndsDisagreeIsBouncedAloneAndTheLogSaysWhy) {
  SimFabric fabric{"tree2:4"};
  run_predecessor(fabric, with_lanes(2));
  const PortId odd = fabric.trunks().back();
  fabric.port(odd).info.set(PortInfo::kOperationalVls, 3);
  const TrafficWatch watch{fabric};
  SimManager sm{fabric, with_lanes(2)};
  ASSERT_SETTLES(sm);
  EXPECT_EQ(watch.bounced, std::set{odd});
  EXPECT_EQ(watch.paths_lost, 0U);
  EXPECT_EQ(lines_with("its ends disagree on their lanes"), 1U);
}

TEST_F(Takeover, ALinkThatIsOutOfReachWhenItsTurnComesIsBouncedLater) {
  SimFabric fabric{"mesh:3:2"};
  run_predecessor(fabric, with_lanes(2));
  fabric.port(fabric.at("host00004")).info.set(PortInfo::kOperationalVls, 3);
  SimManager sm{fabric, with_lanes(2)};
  ASSERT_TRUE(fabric.clock().run_until([&] { return lines_with("are bounced") > 0; }, 5s));
  const PortId bridge = fabric.between("sw0001", "sw0002");
  fabric.unplug(bridge);
  fabric.run_for(2s);
  fabric.replug(bridge);
  ASSERT_SETTLES(sm);
}

TEST_F(Takeover, ABounceThatDoesNotGetThroughIsTriedAgain) {
  SimFabric fabric{"tree2:4"};
  run_predecessor(fabric, with_lanes(2));
  const PortId odd = fabric.trunks().back();
  fabric.port(odd).info.set(PortInfo::kOperationalVls, 3);
  SimManager sm{fabric, with_lanes(2)};
  fabric.on_request = [](const SmpEvent& smp) {
    return !smp.is_set() || smp.attribute() != AttributeId::kPortInfo ||
           PortInfo::from(smp.request.smp_data()).state() != PortState::kDown;
  };
  ASSERT_TRUE(fabric.clock().run_until([&] { return lines_with("Bouncing") > 0; }, 5s));
  fabric.run_for(3s);
  fabric.on_request = nullptr;
  EXPECT_TRUE(sm.settles_within(2min)) << sm.faults();
}

TEST_F(Takeover, WhatAPredecessorBroughtUpDuringDiscoveryIsReadAgain) {
  int overlaps = 0;
  for (auto delay = 0us; delay < 6ms; delay += 100us) {
    SimFabric fabric{"torus:16:1"};
    fabric.conditions.service_time = 10us;
    const std::vector<PortId> hosts = fabric.hosts();
    SimManager early{fabric, hosts[8], without_timer()};
    fabric.run_for(delay);
    SimManager late{fabric, hosts[0], without_timer()};
    fabric.clock().run_until([&] { return !early.sweeps().empty(); }, 1s);
    if (late->state() != SmState::kDiscovering || !all_reach_each_other(fabric, hosts)) continue;
    ++overlaps;
    early.kill();
    fabric.on_set = [&](const SmpEvent&) { ASSERT_TRUE(all_reach_each_other(fabric, hosts)); };
    ASSERT_SETTLES(late);
  }
  EXPECT_GT(overlaps, 0);
}

TEST_F(Takeover, AHostWhoseLinkIsTooSmallForEveryBroadcastGroupIsBounced) {
  SimFabric fabric{"tree2:4"};
  run_predecessor(fabric, {});
  const PortId host = fabric.hosts()[4];
  for (const PortId end : {host, *fabric.peer(host)}) {
    fabric.port(end).info.set(PortInfo::kNeighborMtu, 3);
  }
  SimManager sm{fabric};
  ASSERT_SETTLES(sm);
  EXPECT_EQ(fabric.port(host).info.get(PortInfo::kNeighborMtu), 5);
  EXPECT_EQ(lines_with("its MTU is too small for every broadcast group"), 1U);
}

TEST_F(Takeover, AnEngineThatNeedsMoreLanesGetsThem) {
  SimFabric fabric{"torus:5:1"};
  run_predecessor(fabric, with_lanes(1));
  SimManager sm{fabric, {.routing = {.engines = {Engine::kLash}}}};
  ASSERT_TRUE(sm.settles_within(60s)) << sm.faults();
  EXPECT_EQ(sm->view().read()->routes->engine, Engine::kLash);
  EXPECT_EQ(lines_with("the routing engine needs more lanes"), 10U);
}

TEST_F(Takeover, EveryBlockIsWrittenUnlessThePredecessorIsKnownToBeWeft) {
  SimFabric fabric{"tree2:4"};
  run_predecessor(fabric, {});
  const auto before = tables(fabric);
  fabric.counters = {};
  std::optional<SimManager> sm{std::in_place, fabric};
  ASSERT_SETTLES(*sm);
  EXPECT_EQ(lft_writes(fabric), fabric.switches().size());
  EXPECT_EQ(tables(fabric), before);

  fabric.counters = {};
  const auto store = sm->store();
  sm.emplace(fabric, fabric.manager_port(), Options{}, ManagerSetup{store});
  ASSERT_SETTLES(*sm);
  SimManager standby{fabric, fabric.hosts().back()};
  ASSERT_TRUE(standby.becomes(SmState::kStandby, 5s));
  sm.reset();
  ASSERT_TRUE(standby.becomes(SmState::kMaster, 20s));
  ASSERT_SETTLES(standby);
  EXPECT_EQ(lft_writes(fabric), 0U);
}

TEST_F(Takeover, TablesUnderAdaptiveRoutingAreNotBelieved) {
  SimFabric fabric{"tree2:6"};
  run_predecessor(fabric, {.routing = {.engines = {Engine::kMinhop}}});
  for (const DeviceId id : fabric.switches()) fabric.device(id).turn_adaptive_routing_on();
  const DeviceId stuck = fabric.switches().back();
  fabric.device(stuck).adaptive.stays_on = true;
  fabric.counters = {};
  const TrafficWatch watch{fabric};
  SimManager sm{fabric};
  ASSERT_SETTLES(sm);
  EXPECT_EQ(watch.paths_lost, 0U);
  EXPECT_EQ(lft_writes(fabric), fabric.switches().size());
  EXPECT_EQ(fabric.counters.of(ArInfo::kAttribute).sets, 0U);
  EXPECT_EQ(sm->problems().size(), 1U);
  EXPECT_TRUE(has_problem(sm, "still has adaptive routing on"));
  fabric.device(stuck).adaptive.is_on = false;
  sm->resweep();
  ASSERT_SETTLES(sm);
  EXPECT_TRUE(sm->problems().empty());
}

TEST_F(Takeover, APartitionEditCostsWhatItTouches) {
  SimFabric fabric{"tree3:4"};
  SimManager sm{fabric, without_timer()};
  ASSERT_SETTLES(sm);
  const PortId host = fabric.hosts()[5];
  Options options = without_timer();
  options.partitions = std::make_shared<PartitionPolicy>(*parse_partitions(
      {"", fmt::format("Default=0x7fff : ALL=full; a=1 : {}=full;", fabric.port(host).guid)}));
  fabric.counters = {};
  sm->repartition(std::make_shared<Options>(options));
  ASSERT_SETTLES(sm);
  for (const PortId end : {host, *fabric.peer(host)})
    EXPECT_EQ(fabric.port(end).pkeys[1], PKey{0x8001});
  EXPECT_LE(smps(fabric), 4U);
}

TEST_F(Takeover, AManagerThatIsNotAllowedIsIgnored) {
  SimFabric fabric{"tree2:4"};
  const PortId friendly = fabric.hosts()[3];
  const Options listed{.election = {.allowed_sm_guids = std::vector{fabric.port(friendly).guid}}};
  SimManager sm{fabric, listed};
  ASSERT_SETTLES(sm);
  {
    SimManager stranger{fabric, fabric.hosts().back(), {.election = {.priority = 15}}};
    fabric.run_for(30s);
    EXPECT_EQ(sm->state(), SmState::kMaster);
    EXPECT_EQ(stranger->state(), SmState::kStandby);
    EXPECT_TRUE(has_problem(sm, "not in allowed_sm_guids"));
  }
  fabric.run_for(1s);
  EXPECT_TRUE(sm->problems().empty());
  SimManager welcome{fabric, friendly, {.election = {.priority = 1}}};
  EXPECT_TRUE(welcome.becomes(SmState::kMaster, 30s));
}

}  // namespace
}  // namespace weft::model
