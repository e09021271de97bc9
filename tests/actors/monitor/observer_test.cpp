#include "actors/support.hpp"
#include "model/administrator.hpp"
#include "weft/wire/path_record.hpp"
#include "weft/wire/sa_mad.hpp"

namespace weft::model {
namespace {

class Observer : public ActorTest {
 protected:
  static Options observing() { return {.election = {.observe = true}}; }

  static std::size_t links_seen(SimManager& observer) {
    std::size_t ends = 0;
    observer->view().read()->topology->for_each_node([&](NodeRef, const Node& node) {
      for (const Port& port : node.ports) ends += port.peer ? 1 : 0;
    });
    return ends / 2;
  }
};

TEST_F(Observer, FollowsTheFabricAndItsTablesWithGetsAlone) {
  SimFabric fabric{"tree3:4"};
  SimManager master{fabric};
  ASSERT_SETTLES(master);
  const PortId place = fabric.hosts().back();
  SimManager observer{fabric, place, observing()};
  fabric.run_for(1s);
  const std::size_t links = fabric.trunks().size() + fabric.hosts().size();
  EXPECT_EQ(links_seen(observer), links);
  EXPECT_TRUE(observer->problems().empty());
  EXPECT_EQ(observer->view().read()->managers.at(1).get(SmInfo::kState), SmState::kMaster);
  EXPECT_EQ(observer->view().read()->topology->hosts[0]->end_port().pkeys.at(0), kDefaultPKeyFull);

  const auto sees_the_tables = [&] {
    const RoutesPtr routes = observer->view().read()->routes;
    bool same = true;
    routes->topology->for_each_node([&](NodeRef ref, const Node& node) {
      if (!ref.is_switch()) return;
      const Device& device = fabric.device(fabric.at(node.description).device);
      for (const auto& [port, lid] : fabric.lids()) {
        same = same && routes->lfts[ref.index].port(lid).value() == device.lft[lid.value()];
      }
    });
    return same;
  };
  const PortId pulled = fabric.trunks()[5];
  fabric.unplug(pulled);
  fabric.run_for(10s);
  EXPECT_EQ(links_seen(observer), links - 1);
  fabric.run_for(20s);
  EXPECT_TRUE(sees_the_tables());
  EXPECT_TRUE(observer->problems().empty());
  fabric.replug(pulled);
  fabric.reboot(fabric.hosts()[3].device);
  fabric.run_for(30s);
  EXPECT_EQ(links_seen(observer), links);
  EXPECT_TRUE(sees_the_tables());
  EXPECT_EQ(fabric.counters.by_sender.at(place).total.sets, 0U);
  EXPECT_FALSE(fabric.port(place).info.has(capability::kIsSm));
  EXPECT_EQ(observer.store()->saves, 0U);
  EXPECT_EQ(master->view().read()->managers.size(), 1U);
}

TEST_F(Observer, NamesACreditLoopAndWhatNobodyRepairs) {
  SimFabric fabric{"torus:5:1"};
  SimManager master{fabric, {.routing = {.engines = {Engine::kMinhop}}}};
  ASSERT_SETTLES(master);
  SimManager observer{fabric, fabric.manager_port(), observing()};
  fabric.run_for(3s);
  EXPECT_TRUE(has_problem(observer, "credit loop"));
  EXPECT_TRUE(has_problem(observer, "taken as using one lane")) << "this master has no SA";
  master->reconfigure(std::make_shared<Options>());
  fabric.run_for(25s);
  EXPECT_EQ(observer->problems(), std::vector<std::string>{});

  master.kill();
  fabric.unplug(fabric.trunks().front());
  fabric.run_for(11s);
  EXPECT_TRUE(has_problem(observer, "No subnet manager is running"));
  EXPECT_TRUE(has_problem(observer, "In the master's tables"));
}

TEST_F(Observer, AsksTheSaWhetherALoopIsOnOneServiceLevel) {
  for (const Engine engine : {Engine::kMinhop, Engine::kLash, Engine::kDfsssp}) {
    SimFabric fabric{"torus:5x5:1"};
    SimManager master{fabric,
                      fabric.manager_port(),
                      {.routing = {.engines = {engine}}},
                      with_administrator(fabric)};
    ASSERT_SETTLES(master);
    SimManager observer{fabric, fabric.hosts().back(), observing()};
    fabric.run_for(3s);
    EXPECT_EQ(has_problem(observer, "credit loop"), engine == Engine::kMinhop);
    EXPECT_FALSE(has_problem(observer, "taken as using one lane"));
  }
  EXPECT_EQ(lines_with("spreads paths over several SLs"), 2U);
}

TEST_F(Observer, ReportsALoopIfTheSaStopsAnsweringBeforeEveryTurnIsAskedAbout) {
  SimFabric fabric{"torus:5x5:1"};
  SimManager master{fabric,
                    fabric.manager_port(),
                    {.routing = {.engines = {Engine::kLash}}},
                    with_administrator(fabric)};
  ASSERT_SETTLES(master);
  // Only once it has seen two SLs could the observer take the loop for broken.
  std::set<unsigned> levels;
  fabric.on_gmp = [&levels](Mad& mad) {
    if (mad.get(Mad::kClass) != MadClass::kSubnetAdministration ||
        mad.get(Mad::kMethod) != Method::kGetResponse)
      return true;
    if (levels.size() == 2) return false;
    const auto path = PathRecord::from(std::span{mad.bytes}.subspan(SaHeader::kSize));
    levels.insert(path.get(PathRecord::kServiceLevel));
    return true;
  };
  SimManager observer{fabric, fabric.hosts().back(), observing()};
  fabric.run_for(8s);
  ASSERT_EQ(levels.size(), 2U);
  EXPECT_TRUE(has_problem(observer, "taken as using one lane"));
}

TEST_F(Observer, LearnsTheLidsOfAFabricThatComesUpAfterIt) {
  SimFabric fabric{"tree2:4"};
  SimManager observer{fabric, fabric.hosts().back(), observing()};
  fabric.run_for(1s);
  SimManager master{fabric};
  ASSERT_SETTLES(master);
  fabric.run_for(45s);
  observer->view().read()->topology->for_each_node([&](NodeRef, const Node& node) {
    EXPECT_EQ(node.lid, fabric.port(fabric.at(node.description)).lid()) << node.description;
  });
  EXPECT_EQ(observer->problems(), std::vector<std::string>{});
}

TEST_F(Observer, AndAStandbyStopReportingASwitchThatAnswersAgain) {
  SimFabric fabric{"tree2:8"};
  SimManager master{fabric, {.election = {.priority = 9}}};
  ASSERT_SETTLES(master);
  SimManager observer{fabric, fabric.hosts()[10], observing()};
  fabric.run_for(1s);
  const DeviceId spine = fabric.at("sw0010").device;
  fabric.hang(spine);
  SimManager standby{fabric, fabric.hosts().back()};
  fabric.run_for(40s);
  ASSERT_EQ(standby->state(), SmState::kStandby);
  for (SimManager* each : {&observer, &standby}) EXPECT_TRUE(has_problem(*each, "ERR 3113"));

  fabric.resume(spine);
  fabric.run_for(40s);
  for (SimManager* each : {&observer, &standby})
    EXPECT_EQ((*each)->problems(), std::vector<std::string>{});
}

TEST_F(Observer, ThatCannotReadTheFabricDoesNotClaimThatNoManagerRuns) {
  SimFabric fabric{"tree2:4"};
  SimManager master{fabric};
  ASSERT_SETTLES(master);
  const PortId place = fabric.hosts().back();
  fabric.hang(fabric.peer(place)->device);
  SimManager observer{fabric, place, observing()};
  fabric.run_for(8s);
  EXPECT_TRUE(has_problem(observer, "does not answer"));
  EXPECT_FALSE(has_problem(observer, "No subnet manager"));
}

TEST_F(Observer, JudgesNoTablesUnderAdaptiveRouting) {
  SimFabric fabric{"tree2:4"};
  SimManager master{fabric, without_timer()};
  ASSERT_SETTLES(master);
  for (const DeviceId id : fabric.switches()) fabric.device(id).turn_adaptive_routing_on();
  SimManager observer{fabric, fabric.hosts().back(), observing()};
  fabric.run_for(25s);
  EXPECT_EQ(links_seen(observer), 16U);
  EXPECT_EQ(observer->view().read()->routes, nullptr);
  EXPECT_TRUE(observer->problems().empty());
  EXPECT_EQ(lines_with("6 switches route adaptively"), 1U);
}

}  // namespace
}  // namespace weft::model
