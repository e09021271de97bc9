// The whole manager with its SA, judged by what the model's devices hold.

#include <algorithm>

#include "actors/support.hpp"
#include "model/administrator.hpp"
#include "model/hosts.hpp"
#include "weft/config/partitions.hpp"
#include "weft/wire/mgid.hpp"

namespace weft::model {
namespace {

class TreeWriting : public ActorTest {
 protected:
  void start(Options options = {}) {
    sm.emplace(fabric, fabric.manager_port(), std::move(options), with_administrator(fabric));
    settle();
  }

  void settle() {
    ASSERT_TRUE(sm->settles_within(30s)) << sm->faults();
    fabric.run_for(20s);
  }

  void expect_members(Gid group, const std::vector<PortId>& members) {
    for (const PortId sender : members) {
      const auto mlid = hosts.mlid_of(sender, group);
      ASSERT_TRUE(mlid) << fabric.label(sender);
      auto reached = multicast_receivers(fabric, sender, *mlid);
      ASSERT_TRUE(reached) << reached.error().message;
      reached->push_back(sender);
      ASSERT_TRUE(
          std::is_permutation(reached->begin(), reached->end(), members.begin(), members.end()))
          << fabric.label(sender) << " reaches " << reached->size() - 1;
    }
  }

  SimFabric fabric{"tree3:4"};
  Hosts hosts{fabric};
  const std::vector<PortId> everyone = fabric.hosts();
  std::optional<SimManager> sm;
};

TEST_F(TreeWriting, SwappedCablesNeverCloseALoop) {
  start();
  for (const PortId host : everyone) hosts.join(host, kBroadcastMgid);
  settle();
  const Lid mlid = *hosts.mlid_of(everyone.front(), kBroadcastMgid);
  unsigned loops = 0;
  fabric.on_set = [&](const SmpEvent&) {
    for (const PortId sender : {everyone.front(), everyone.back()}) {
      loops += multicast_receivers(fabric, sender, mlid) ? 0 : 1;
    }
  };
  const std::vector<PortId> trunks = fabric.trunks();
  for (std::size_t at = 0; at < trunks.size(); at += 2) {
    const PortId one = trunks[at], other = trunks[(at + 7) % trunks.size()];
    const PortId one_far = *fabric.peer(one), other_far = *fabric.peer(other);
    for (const bool crossed : {true, false}) {
      fabric.plug(one, crossed ? other_far : one_far);
      fabric.plug(other, crossed ? one_far : other_far);
      settle();
    }
  }
  EXPECT_EQ(loops, 0U);
  expect_members(kBroadcastMgid, everyone);
}

TEST_F(TreeWriting, BroadcastSurvivesEachCableEachRebootAndARestart) {
  start();
  EXPECT_EQ(fabric.counters.of(AttributeId::kMulticastForwardingTable).sets, 0U);
  fabric.conditions.loss = 0.02;
  for (const PortId host : everyone) hosts.join(host, kBroadcastMgid);
  settle();
  expect_members(kBroadcastMgid, everyone);

  for (const PortId trunk : fabric.trunks()) {
    SCOPED_TRACE(fabric.label(trunk));
    fabric.unplug(trunk);
    settle();
    expect_members(kBroadcastMgid, everyone);
    fabric.replug(trunk);
    settle();
  }
  for (const DeviceId device : fabric.switches()) {
    SCOPED_TRACE(fabric.label({device, 0}));
    fabric.reboot(device);
    fabric.run_for(1s);
    settle();
    expect_members(kBroadcastMgid, everyone);
  }
  sm.reset();
  start();
  expect_members(kBroadcastMgid, everyone);
}

TEST_F(TreeWriting, TreesGoRoundASwitchThatRefusesItsTable) {
  fabric.device(fabric.peer(everyone[0])->device)
      .switch_info.set(SwitchInfo::kMulticastFdbTop, Lid{0xBFFF});
  start();
  fabric.counters = {};
  std::optional<DeviceId> stubborn;
  fabric.on_response = [&](const SmpEvent& smp, Mad& response) {
    if (smp.attribute() != AttributeId::kMulticastForwardingTable) return true;
    const bool has_hosts = std::ranges::any_of(
        everyone, [&](PortId host) { return fabric.peer(host)->device == smp.target.device; });
    if (!stubborn && !has_hosts) stubborn = smp.target.device;
    if (smp.target.device == stubborn)
      response.set(Mad::kDirectedStatus, mad_status::kBadAttribute);
    return true;
  };
  for (const PortId host : everyone) hosts.join(host, kBroadcastMgid);
  settle();
  ASSERT_TRUE(stubborn);
  fabric.device(*stubborn).mft.clear();
  expect_members(kBroadcastMgid, everyone);
  EXPECT_EQ(fabric.counters.of(AttributeId::kSwitchInfo).sets, 1U)
      << "only a top that was set is raised";
}

TEST_F(TreeWriting, AReloadTakesAHostOutOfItsPartitionsGroup) {
  const auto options_for = [this](const std::vector<PortId>& members) {
    // The model's hosts join nothing until they are in the default broadcast group.
    std::string text = "Default=0x7fff, ipoib : ALL=full;\nstore=0x21, ipoib, defmember=full :";
    for (const PortId host : members) text += fmt::format(" {},", fabric.port(host).guid);
    return Options{.partitions =
                       std::make_shared<PartitionPolicy>(*parse_partitions({"", text + ";"}))};
  };
  const Gid group = mgid::broadcast(PKey{0x8021});
  std::vector<PortId> members{everyone[1], everyone[6], everyone[12]};
  start(options_for(members));
  for (const PortId host : everyone) hosts.join(host, group);
  settle();
  expect_members(group, members);

  members.pop_back();
  fabric.counters = {};
  (*sm)->reconfigure(std::make_shared<Options>(options_for(members)));
  settle();
  expect_members(group, members);
  EXPECT_EQ(fabric.counters.of(AttributeId::kPKeyTable).sets, 2U) << "the host and its switch port";
}

TEST_F(TreeWriting, AHostWhoseKeysAreInDoubtDuringASweepKeepsItsGroups) {
  for (const PortId host : everyone) hosts.join(host, kBroadcastMgid);
  start(without_timer());
  sm->workers().shortest_job = sm->workers().longest_job = 100ms;
  const PortId leaf_port = *fabric.peer(everyone[4]);
  for (Duration delay = 500ms; delay < 1200ms; delay += 50ms) {
    // The host is left Active beside an Armed switch port, which any change there puts in doubt.
    const TimePoint refuses_until = fabric.now() + 400ms;
    fabric.refuses = [&](const SmpEvent& smp) {
      return smp.target.device == leaf_port.device && smp.is_set() &&
             smp.attribute() == AttributeId::kPortInfo && fabric.now() < refuses_until &&
             PortInfo::from(smp.request.smp_data()).state() == PortState::kActive;
    };
    fabric.retrain(leaf_port, 1us);
    fabric.run_for(delay);
    fabric.refuses = nullptr;
    fabric.retrain(everyone[5], 1us);
    settle();
    expect_members(kBroadcastMgid, everyone);
  }
}

}  // namespace
}  // namespace weft::model
