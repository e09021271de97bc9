#include "actors/support.hpp"

namespace weft::model {
namespace {

using Lids = ActorTest;

TEST_F(Lids, AreOnDiskBeforeAPortHoldsThem) {
  SimFabric fabric{"tree2:8"};
  SimManager sm{fabric};
  sm.workers().longest_job = 1s;
  fabric.on_set = [&](const SmpEvent& set) {
    const DevicePort& port = fabric.port(set.target);
    if (port.lid() == kNoLid) return;
    ASSERT_EQ(sm.store()->state.lids[port.guid].first, port.lid());
  };
  ASSERT_SETTLES(sm);
}

TEST_F(Lids, AFailedWriteIsAProblemUntilARetrySucceeds) {
  SimFabric fabric{"tree2:4"};
  SimManager sm{fabric, without_timer()};
  sm.store()->disk_full = true;
  ASSERT_SETTLES(sm);
  fabric.run_for(1min);
  EXPECT_TRUE(has_problem(sm, "No space left"));
  EXPECT_EQ(lines_with("No space left"), 2);  // once for the LIDs, and once for the state

  sm.store()->disk_full = false;
  fabric.run_for(5s);
  EXPECT_TRUE(sm->problems().empty());
  EXPECT_EQ(sm.store()->state.lids.size(), fabric.lids().size());
}

TEST_F(Lids, ALoadThatEndsInALaterTermIsDropped) {
  SimFabric fabric{"tree2:4"};
  SimManager sm{fabric, without_timer()};
  sm.workers().shortest_job = sm.workers().longest_job = 10s;
  fabric.run_for(1ms);
  sm.workers().shortest_job = sm.workers().longest_job = 10us;
  sm.store()->disk_full = true;  // so that the load finds nothing whenever it looks
  Options inactive = without_timer();
  inactive.election.sm_inactive = true;
  sm->reconfigure(std::make_shared<const Options>(inactive));
  sm->reconfigure(std::make_shared<const Options>(without_timer()));
  fabric.run_for(20s);
  sm->resweep();
  ASSERT_SETTLES(sm);
  EXPECT_EQ(sm->view().read()->lid_book->size(), fabric.lids().size());
}

TEST_F(Lids, WaitForADiskThatIsFullForAMomentButOnlyOnceForOneThatStaysFull) {
  SimFabric fabric{"tree2:4"};
  const std::vector<PortId> hosts = fabric.hosts();
  for (const std::size_t late : {3, 5, 7}) fabric.unplug(hosts[late]);
  SimManager sm{fabric, without_timer()};
  ASSERT_SETTLES(sm);
  const auto time_to_join = [&](PortId host) {
    const TimePoint start = fabric.now();
    fabric.replug(host);
    fabric.clock().run_until([&] { return fabric.port(host).lid() != kNoLid; }, 20s);
    return fabric.now() - start;
  };
  sm.store()->disk_full = true;
  fabric.clock().after(2s, [&] { sm.store()->disk_full = false; });
  EXPECT_GT(time_to_join(hosts[3]), 2s);
  EXPECT_EQ(sm.store()->state.lids[fabric.port(hosts[3]).guid].first, fabric.port(hosts[3]).lid());

  sm.store()->disk_full = true;
  EXPECT_LT(time_to_join(hosts[5]), 5s);
  EXPECT_LT(time_to_join(hosts[7]), 100ms);
}

}  // namespace
}  // namespace weft::model
