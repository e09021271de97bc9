// The SA beside the real manager, asked through the model's kernel.

#include <spdlog/spdlog.h>

#include "model/administrator.hpp"
#include "sa/rig.hpp"

namespace weft::sa_test {
namespace {

TEST(SaOnModel, EveryHostGetsItsPathWhileARepairIsUnderWay) {
  using namespace model;
  spdlog::set_level(spdlog::level::off);
  SimFabric fabric{"tree2:32"};
  SimManager sm{fabric, fabric.manager_port(), {}, with_administrator(fabric)};
  ASSERT_TRUE(sm.settles_within(30s)) << sm.faults();
  const auto lid_of = [&](PortId port) { return fabric.port(port).info.get(PortInfo::kLid); };
  const std::vector<PortId> hosts = fabric.hosts();

  sm.workers().shortest_job = sm.workers().longest_job = 2s;
  const std::size_t sweeps = sm.sweeps().size();
  fabric.unplug(fabric.trunks().back());
  fabric.run_for(100ms);

  std::vector<std::unique_ptr<ModelPort>> clients;
  std::size_t answered = 0;
  for (std::size_t index = 0; index < hosts.size(); ++index) {
    const Lid wanted = lid_of(hosts[index ^ 1]);
    auto& client = clients.emplace_back(
        std::make_unique<ModelPort>(fabric, hosts[index], ModelPort::Role::kSaClient));
    client->listen([&, wanted](const Arrival& arrival) {
      if (arrival.timed_out) return;
      const Sent answer{{arrival.bytes.begin(), arrival.bytes.end()}};
      EXPECT_EQ(answer.status(), 0);
      EXPECT_EQ(answer.record<PathRecord>().get(PathRecord::kDestinationLid), wanted);
      ++answered;
    });
    const auto asked = PathRecord{}
                           .set(PathRecord::kSourceLid, lid_of(hosts[index]))
                           .set(PathRecord::kDestinationLid, wanted);
    client->send(mad_for({Method::kGet, SaAttribute::kPathRecord, 0x30, asked.bytes}).bytes,
                 {.lid = lid_of(sm.port()), .queue_pair = 1}, {.timeout = 1s, .retries = 20});
  }
  fabric.run_for(100ms);
  EXPECT_EQ(sm.sweeps().size(), sweeps) << "the repair is still under way";
  EXPECT_GE(answered, hosts.size() - 32) << "all but those whose own path crosses the fault";
  ASSERT_TRUE(sm.settles_within(30s)) << sm.faults();
  fabric.run_for(2s);
  EXPECT_EQ(answered, hosts.size());
}

TEST(SaOnModel, AnAliasIsWrittenWithoutHoldingUpMulticast) {
  using namespace model;
  SimFabric fabric{"tree2:4"};
  SimManager sm{fabric};
  ASSERT_TRUE(sm.settles_within(5s)) << sm.faults();
  const std::uint64_t before = fabric.counters.of(AttributeId::kGuidInfo).sets;
  std::optional<TimePoint> settled;
  const TimePoint asked = fabric.now();
  sm->block_writer().want_block(NodeRef::to_host(1), AttributeId::kGuidInfo, 0, {});
  sm->block_writer().when_blocks_settle([&] { settled = fabric.now(); });
  fabric.run_for(1s);
  EXPECT_EQ(settled, asked);
  EXPECT_EQ(fabric.counters.of(AttributeId::kGuidInfo).sets, before + 1);
}

}  // namespace
}  // namespace weft::sa_test
