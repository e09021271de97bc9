#include "actors/support.hpp"

namespace weft::model {
namespace {

/// Parts of the fabric that carry traffic, and that the manager cannot see or takes for others.
class UnseenParts : public ActorTest {};

TEST_F(UnseenParts, TheLidOfAHungHostIsNotGivenAwayByAMasterWithNoBook) {
  SimFabric fabric{"tree2:4"};
  const std::vector<PortId> hosts = fabric.hosts();
  {
    SimManager first{fabric};
    ASSERT_SETTLES(first);
  }
  const PortId hung = hosts[2];
  const PortId rebooted = hosts.back();
  fabric.hang(hung.device);
  fabric.reboot(rebooted.device, 1ms);
  fabric.run_for(10ms);
  const SimManager second{fabric};
  fabric.run_for(10s);
  ASSERT_TRUE(fabric.port(rebooted).is_active());
  EXPECT_NE(fabric.port(rebooted).lid(), fabric.port(hung).lid());
}

TEST_F(UnseenParts, NorIsItGivenToAHostThatComesAfterTheTakeover) {
  SimFabric fabric{"tree2:4"};
  const std::vector<PortId> hosts = fabric.hosts();
  {
    SimManager first{fabric};
    ASSERT_SETTLES(first);
  }
  const PortId hung = hosts[2];
  const PortId late = hosts.back();
  fabric.hang(hung.device);
  fabric.reboot(late.device, 10s);
  const SimManager second{fabric};
  fabric.run_for(20s);
  ASSERT_TRUE(fabric.port(late).is_active());
  EXPECT_NE(fabric.port(late).lid(), fabric.port(hung).lid());
}

TEST_F(UnseenParts, AnotherMastersPartJoinsOnlyWhenAllOfItHasBeenRead) {
  SimFabric fabric{"mesh:4x1:1"};
  const PortId joint = fabric.between("sw0001", "sw0002");
  const PortId far_host = fabric.hosts().back();
  fabric.unplug(joint);
  {
    SimManager other{fabric, far_host};
    ASSERT_SETTLES(other);
  }
  SimManager sm{fabric, without_timer()};
  ASSERT_SETTLES(sm);
  // Both parts have given out the same LIDs, and the last switch is slow to show its own.
  const DeviceId last = fabric.at("sw0003").device;
  fabric.slow_down(last, 300ms);
  fabric.replug(joint);
  ASSERT_TRUE(fabric.clock().run_until([&] { return fabric.port(joint).is_active(); }, 1min));
  std::set<Lid> lids;
  for (const auto& [port, lid] : fabric.lids()) {
    EXPECT_TRUE(lids.insert(lid).second) << fabric.label(port);
  }
}

TEST_F(UnseenParts, AnotherMastersPartJoinsWhenTheLinkToItsUnreadRestGoesDown) {
  SimFabric fabric{"mesh:4x1:1"};
  const PortId joint = fabric.between("sw0001", "sw0002");
  fabric.unplug(joint);
  {
    SimManager other{fabric, fabric.hosts().back()};
    ASSERT_SETTLES(other);
  }
  SimManager sm{fabric, without_timer()};
  ASSERT_SETTLES(sm);
  fabric.hang(fabric.at("sw0003").device);
  fabric.replug(joint);
  fabric.run_for(500ms);
  ASSERT_FALSE(fabric.port(joint).is_active());
  fabric.unplug(fabric.between("sw0002", "sw0003"));
  EXPECT_TRUE(fabric.clock().run_until([&] { return fabric.port(joint).is_active(); }, 5s));
}

TEST_F(UnseenParts, TheManagersOwnSwitchIsReplacedDuringDiscovery) {
  SimFabric fabric{"torus:3x1:1"};
  const DeviceId leaf = fabric.peer(fabric.manager_port())->device;
  const Device original = fabric.device(leaf);
  const DeviceId neighbour = fabric.at("sw0001").device;
  fabric.copy_guids(leaf, fabric.device(neighbour));
  // A silent device keeps the discovery going.
  fabric.hang(neighbour);
  SimManager sm{fabric, without_timer()};
  fabric.run_for(500ms);
  fabric.power_off(leaf);
  fabric.copy_guids(leaf, original);
  fabric.power_on(leaf);
  fabric.resume(neighbour);
  EXPECT_TRUE(sm.settles_within(3min)) << sm.faults();
}

TEST_F(UnseenParts, WhatAnotherMasterWroteIsUndoneOnceOneSwitchShowsIt) {
  SimFabric fabric{"mesh:5x1:1"};
  SimManager sm{fabric, without_timer()};
  ASSERT_SETTLES(sm);
  // It came and went behind a link that is about to bounce, and left no flag raised.
  for (const char* name : {"sw0002", "sw0003", "sw0004", "host00004"}) {
    fabric.port(fabric.at(name)).info.set(PortInfo::kMasterSmLid, Lid{99});
  }
  fabric.device(fabric.at("sw0004").device).lft[fabric.port(sm.port()).lid().value()] = 1;
  fabric.retrain(fabric.between("sw0001", "sw0002"), 1us);
  fabric.run_for(10s);
  EXPECT_EQ(sm.faults(), "");
}

TEST_F(UnseenParts, APortThatHasNeverAnsweredIsTakenToForward) {
  SimFabric fabric{"tree2:4"};
  const PortId mute = fabric.between("sw0002", "sw0005");
  fabric.refuse(mute.device, {AttributeId::kPortInfo, Method::kGet, mute.number});
  SimManager sm{fabric, without_timer()};
  fabric.run_for(5s);
  const Topology& topology = *sm->view().read()->topology;
  const Port& port = topology.find(*find_node(topology, "sw0002"))->port(PortNum{mute.number});
  EXPECT_EQ(port.info.state(), PortState::kDown);
  EXPECT_EQ(port.info.get(PortInfo::kPhysicalState), PhysicalState::kLinkUp);
}

}  // namespace
}  // namespace weft::model
