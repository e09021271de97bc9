#include "actors/support.hpp"

namespace weft::model {
namespace {

using BringUp = ActorTest;

TEST_F(BringUp, EveryShapeComesUpWithinTheDeviceWindow) {
  for (const char* spec :
       {"tree2:8", "tree3:6", "torus:4x4:1", "mesh:3x3x2:1", "dragonfly:3:3", "random:20:4:2"}) {
    SCOPED_TRACE(spec);
    SimFabric fabric{*generate_fabric(spec, {.shuffle = true})};
    SimManager sm{fabric};
    ASSERT_SETTLES(sm);
    EXPECT_EQ(sm.sweeps().size(), 1);
    EXPECT_EQ(fabric.counters.refused, 0);
    EXPECT_LE(fabric.counters.by_sender.at(sm.port()).widest_window, 2);
    EXPECT_TRUE(sm->problems().empty());
  }
  EXPECT_EQ(lines_with("SUBNET UP"), 6);
}

TEST_F(BringUp, WritesEachBlockOnceAndOnlyThenArmsLinks) {
  SimFabric fabric{"tree2:16"};
  bool armed = false;
  fabric.on_set = [&](const SmpEvent& set) {
    const PortState asked = PortInfo::from(set.request.smp_data()).state();
    armed |= set.attribute() == AttributeId::kPortInfo && asked == PortState::kArmed;
    EXPECT_FALSE(armed && set.attribute() == AttributeId::kLinearForwardingTable);
  };
  SimManager sm{fabric};
  ASSERT_SETTLES(sm);
  EXPECT_TRUE(armed);
  EXPECT_EQ(lft_writes(fabric), 24 * blocks_up_to(Lid{24 + 128}));
}

// A small fabric's cables are probed again first, and the Sets behind each wait for its answer.
TEST_F(BringUp, NeverLeavesTheFabricIdleWhileSetsAreHeldBack) {
  SimFabric fabric{"tree3:4"};
  fabric.conditions.service_time = 10ms;
  TimePoint last = fabric.now();
  Duration longest_pause{};
  fabric.on_request = [&](const SmpEvent&) {
    longest_pause = std::max(longest_pause, fabric.now() - std::exchange(last, fabric.now()));
    return true;
  };
  SimManager sm{fabric, without_timer()};
  sm.workers().shortest_job = sm.workers().longest_job = 100us;
  ASSERT_SETTLES(sm);
  EXPECT_LT(longest_pause, 25ms);
}

Topology awkward_fabric(bool managed_from_switch) {
  TopologyEditor editor;
  const NodeRef left = editor.add_switch("left", 8);
  const NodeRef right = editor.add_switch("right", 8);
  editor.link(editor.add_host("dual", Guid{0x100}, PortNum{1}, 2), left);
  editor.link(editor.add_host("dual", Guid{0x100}, PortNum{2}, 2), right);
  editor.link(editor.add_router("router"), right);
  editor.link(left, right);
  editor.link(left, right);
  editor.link(left, PortNum{7}, left, PortNum{8});
  if (managed_from_switch) editor.set_manager(right);
  return editor.snapshot();
}

TEST_F(BringUp, DualPortHostRouterAndLoopedCable) {
  for (const bool managed_from_switch : {false, true}) {
    SimFabric fabric{awkward_fabric(managed_from_switch)};
    SimManager sm{fabric};
    ASSERT_SETTLES(sm);
    EXPECT_EQ(fabric.lids().size(), 5);
    EXPECT_TRUE(fabric.port(fabric.at("left[7]")).is_active());
  }
}

TEST_F(BringUp, TwoHostsBackToBackSurviveAReplug) {
  TopologyEditor editor;
  const NodeRef near = editor.add_host("near");
  editor.link(near, editor.add_host("far"));
  SimFabric fabric{editor.snapshot()};
  SimManager sm{fabric};
  ASSERT_SETTLES(sm);
  const auto lids = fabric.lids();
  EXPECT_EQ(lids.size(), 2);

  fabric.unplug(sm.port());
  fabric.run_for(30s);
  EXPECT_TRUE(has_problem(sm, "SM port is down"));
  EXPECT_EQ(lines_with("SM port is down"), 1);
  fabric.replug(sm.port());
  fabric.run_for(2s);
  ASSERT_SETTLES(sm);
  EXPECT_EQ(fabric.lids(), lids);
}

TEST_F(BringUp, PortsThatGetNoLidStayInactiveAndAreCountedOnce) {
  SimFabric fabric{"tree2:30"};  // 450 hosts, where 383 fit
  SimManager sm{fabric, {.lids = {.lmc = 7}}};
  ASSERT_TRUE(sm.falls_quiet_within(20s));
  std::set<Lid> bases;
  std::size_t inactive = 0;
  for (const PortId host : fabric.hosts()) {
    const DevicePort& port = fabric.port(host);
    if (!port.is_active()) {
      ++inactive;
      continue;
    }
    EXPECT_TRUE(bases.insert(port.lid()).second);
    EXPECT_EQ(port.lid().value() % 128, 0);
    EXPECT_TRUE(is_unicast(port.lid()));
    EXPECT_TRUE(trace_route(fabric, sm.port(), Lid{port.lid().value() + 127}));
  }
  EXPECT_EQ(inactive, 450 - 383);
  EXPECT_EQ(lines_with("No LIDs are left for 67 ports"), 1);
}

TEST_F(BringUp, ASwitchThatCannotPrepareAbortsOnePassAndIsRoutedRound) {
  SimFabric fabric{"tree2:16"};
  const DeviceId small = fabric.switches().back();
  fabric.device(small).switch_info.set(SwitchInfo::kLinearFdbCap, 64);
  SimManager sm{fabric};
  ASSERT_TRUE(sm.falls_quiet_within(20s));
  ASSERT_EQ(sm.sweeps().size(), 2);
  EXPECT_FALSE(sm.sweeps()[0].succeeded);
  EXPECT_EQ(sm.sweeps()[0].lft_blocks, 0);
  EXPECT_NE(sm.sweeps()[0].summary.find(fabric.device(small).description), std::string::npos);
  for (const PortId host : fabric.hosts()) {
    EXPECT_TRUE(trace_route(fabric, sm.port(), fabric.port(host).lid()));
  }
  fabric.run_for(5min);
  EXPECT_EQ(sm.sweeps().size(), 2);
}

TEST_F(BringUp, ComesUpThroughLossAndOneDeepQueues) {
  SimFabric fabric{"tree3:6"};
  fabric.conditions.loss = 0.05;
  fabric.conditions.repeated = fabric.conditions.corrupted = 0.01;
  fabric.conditions.queue_depth = 1;
  SimManager sm{fabric};
  ASSERT_TRUE(sm.settles_within(60s)) << sm.faults();
  EXPECT_GT(sm->counters().retries, 0);
}

TEST_F(BringUp, AFabricOfManySlicesIsResweptWholeAndSurvivesTheManagersUplink) {
  SimFabric fabric{"tree3:16"};
  SimManager sm{fabric, without_timer()};
  ASSERT_TRUE(sm.falls_quiet_within(20s));
  fabric.counters = {};
  sm->resweep();
  ASSERT_TRUE(sm.falls_quiet_within(20s));
  EXPECT_EQ(fabric.counters.of(AttributeId::kNodeInfo).gets, 3 * 1024 + 1);
  EXPECT_EQ(sm.sweeps().size(), 2);

  fabric.unplug(fabric.at("sw0000[9]"));
  ASSERT_TRUE(sm.falls_quiet_within(20s));
  unsigned longest_route = 0;
  fabric.on_request = [&](const SmpEvent& smp) {
    if (smp.attribute() == AttributeId::kSwitchInfo) {
      longest_route = std::max<unsigned>(longest_route, smp.request.get(Mad::kHopCount));
    }
    return true;
  };
  sm->resweep();
  ASSERT_SETTLES(sm);
  EXPECT_EQ(longest_route, 6);  // to the other pods, past the switch that lost the link
}

TEST_F(BringUp, HopTablesFollowTheFabric) {
  SimFabric fabric{"torus:5:1"};
  SimManager sm{fabric};
  ASSERT_SETTLES(sm);
  const auto index = [&](const char* name) {
    return find_node(*sm->view().read()->topology, name)->index;
  };
  const auto hops = [&] {
    return sm->view().read()->routes->hops->from(index("sw0001"))[index("sw0002")];
  };
  EXPECT_EQ(hops(), 1);
  fabric.unplug(fabric.between("sw0001", "sw0002"));
  ASSERT_SETTLES(sm);
  EXPECT_EQ(hops(), 4);
}

}  // namespace
}  // namespace weft::model
