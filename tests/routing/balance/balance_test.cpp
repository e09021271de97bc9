#include <set>

#include "routing/engines/routed_fabric.hpp"
#include "weft/fabric/topology_edit.hpp"
#include "weft/fabric/topology_file.hpp"
#include "weft/routing/repair.hpp"

namespace weft::test {
namespace {

TEST(Balance, FullTreesCarryShiftsWithNoContentionHoweverCabled) {
  struct Case {
    const char* spec;
    std::uint64_t hosts_on_other_leaves;
  };
  for (const Case& tree : {Case{"tree2:12", 66}, Case{"tree3:12", 426}, Case{"tree3:12:4", 138},
                           Case{"tree3:8:4", 60}}) {
    for (const bool shuffle : {false, true}) {
      const TopologyPtr topology = generated(tree.spec, {.shuffle = shuffle});
      for (const Engine engine : kOneLaneEngines) {
        SCOPED_TRACE(fmt::format("{} on {}", engine_name(engine), tree.spec));
        const RouteQuality quality = measure_quality(routed(topology, only(engine)).routes);
        EXPECT_NEAR(quality.shift_bandwidth, 1, 1e-9);
        EXPECT_EQ(quality.busiest_link_pairs(), tree.hosts_on_other_leaves);
      }
    }
  }
}

TEST(Balance, AggregationNodesChangeNothingForTheHosts) {
  const TopologyPtr topology = generated("tree3:8", {.shuffle = true, .sharp = true});
  for (const Engine engine : kOneLaneEngines) {
    SCOPED_TRACE(engine_name(engine));
    const Pass pass = routed(topology, only(engine));
    EXPECT_TRUE(traced(pass.routes).flawless());
    EXPECT_TRUE(pass.warnings.empty());
    const RouteQuality quality = measure_quality(pass.routes);
    EXPECT_NEAR(quality.shift_bandwidth, 1, 1e-9);
    EXPECT_EQ(quality.busiest_link_pairs(), 124U);
  }
  EXPECT_EQ(routed(topology, only(Engine::kFtree)).routes.host_order->size(), 128U);
}

TEST(Balance, HostsOnIgnoredPortsAreReachedButTakeNoTurn) {
  SmallTree tree{4, 2, 3};
  RoutingOptions options = only(Engine::kFtree);
  for (const NodeRef leaf : tree.leaves)
    options.unprofiled_ports.emplace_back(tree.guid(leaf), PortNum{3});
  const Routes routes = routed(tree.topology(), options).routes;
  EXPECT_TRUE(traced(routes).flawless());
  EXPECT_EQ(routes.host_order->size(), 8U);
}

TEST(Balance, SlowAndMissingLinksCostOnlyTheirShare) {
  struct Case {
    const char* spec;
    GeneratorOptions shape;
    double all_to_all;
  };
  for (const Case& fabric :
       {Case{"clos:32:32:16:2", {.slow = 0.0009}, 0.97},
        Case{"clos:32:32:16:2", {.slow = 0.01}, 0.93}, Case{"clos:32:32:16:2", {.cut = 0.01}, 0.90},
        Case{"tree3:16", {.slow = 0.005}, 0.80},
        Case{"rail:4:16:8", {.shuffle = true, .slow = 0.002}, 0.90}}) {
    for (const Engine engine : {Engine::kAuto, Engine::kFtree}) {
      const Routes routes = routed(generated(fabric.spec, fabric.shape), only(engine)).routes;
      EXPECT_GE(measure_quality(routes).all_to_all_bandwidth, fabric.all_to_all) << fabric.spec;
    }
  }
}

TEST(Balance, FastHostsAreSpreadAsFarAsPlainPairsAllow) {
  // Taken in turn, every fast host gets the first spine. One fuller leaf leaves the others room.
  SmallTree tree{12, 2, 12};
  for (int extra = 0; extra < 4; ++extra) tree.attach("spare", tree.leaves.back());
  const auto blind = routed(tree.topology()).routes;
  for (std::size_t host = 0; host < tree.hosts.size() - 12; host += 2) {
    const Port port = tree.editor.current().find(tree.hosts[host])->end_port();
    tree.editor.link(tree.hosts[host], PortNum{1}, port.peer, port.peer_port,
                     {.speed = LinkKind::Speed::kNdr});
  }
  Routes unweighed = blind;
  unweighed.topology = tree.topology();
  const RouteQuality before = measure_quality(unweighed);
  const RouteQuality after = measure_quality(routed(unweighed.topology).routes);
  EXPECT_LT(after.busiest_links.at(0).load, 0.97 * before.busiest_links.at(0).load);
  EXPECT_LE(after.most_link_pairs, before.most_link_pairs);
}

TEST(Balance, EveryEngineSparesASlowCable) {
  const TopologyPtr topology = generated("clos:4:16:2:8", {.slow = 0.01});
  for (const Engine engine : {Engine::kUpdn, Engine::kDnup, Engine::kMinhop, Engine::kSssp,
                              Engine::kDor, Engine::kLash}) {
    const double even = measure_quality(routed(generated("clos:4:16:2:8"), only(engine)).routes)
                            .all_to_all_bandwidth;
    EXPECT_GE(measure_quality(routed(topology, only(engine)).routes).all_to_all_bandwidth,
              0.6 * even)
        << engine_name(engine);
  }
}

TEST(Balance, CoresThatReachSeveralSpinesOfAPodCarryShiftsFreely) {
  TopologyEditor editor;
  std::vector<NodeRef> cores;
  cores.reserve(8);
  for (int core = 0; core < 8; ++core) cores.push_back(editor.add_switch("core", 12));
  for (unsigned pod = 0; pod < 3; ++pod) {
    std::vector<NodeRef> spines;
    for (unsigned spine = 0; spine < 8; ++spine) {
      spines.push_back(editor.add_switch("spine", 8));
      for (unsigned core = 0; core < 4; ++core)
        editor.link(spines.back(), cores[spine % 2 * 4 + core]);
    }
    for (unsigned leaf = 0; leaf < 4; ++leaf) {
      const NodeRef at = editor.add_switch("leaf", 16);
      for (const NodeRef spine : spines) editor.link(at, spine);
      for (unsigned host = 0; host < 8; ++host)
        editor.link(editor.add_host(fmt::format("{}{}{}", pod, leaf, host)), at);
    }
  }
  const TopologyPtr topology = addressed(editor.snapshot());
  for (const Engine engine : {Engine::kAuto, Engine::kFtree}) {
    const RouteQuality quality = measure_quality(routed(topology, only(engine)).routes);
    EXPECT_EQ(quality.busiest_link_pairs(), 88U);
    EXPECT_NEAR(quality.shift_bandwidth, 1, 1e-9);
  }
}

TEST(Balance, FtreeDoesNotPadAwayBandwidthForOneFullLeaf) {
  SmallTree tree{12, 8, 4};
  for (int host = 0; host < 3; ++host) tree.attach("more", tree.leaves[0]);
  const TopologyPtr topology = tree.topology();
  EXPECT_LE(
      10 * measure_quality(routed(topology, only(Engine::kFtree)).routes).busiest_link_pairs(),
      11 * measure_quality(routed(topology).routes).busiest_link_pairs());
}

TEST(Balance, ATreeTooLargeToRefineSpreadsTheLoadOfLostLinks) {
  const Routes routes = routed(generated("tree3:26", {0.002, true, 2})).routes;
  const RouteQuality quality = measure_quality(routes);
  EXPECT_LE(quality.busiest_link_pairs(), 4381U * 5 / 4);
  EXPECT_GE(quality.shift_bandwidth, 0.97);
}

TEST(Balance, AutoIsAsGoodAsOpenSmsBestEngine) {
  struct Case {
    const char* spec;
    double cut;
    std::uint64_t busiest_link;
    double bandwidth;
  };
  for (const Case& peer :
       {Case{"tree3:16", 0.03, 1800, 0.508}, Case{"dragonfly:9:8", 0, 568, 0.553},
        Case{"random:200:8:4", 0, 7972, 0.318}}) {
    const RouteQuality quality =
        measure_quality(routed(generated(peer.spec, {peer.cut, true})).routes);
    EXPECT_LE(quality.busiest_link_pairs(), peer.busiest_link) << peer.spec;
    EXPECT_GE(quality.random_bandwidth, 0.98 * peer.bandwidth) << peer.spec;
  }
}

TEST(Balance, AutoIsAsGoodAsOpenSmsBestEngineOnRealClusters) {
  struct Case {
    const char* name;
    double busiest_link;
    double bandwidth;
  };
  for (const Case& peer :
       {Case{"avakas", 270, 0.703}, Case{"fdr-2014", 472, 0.415}, Case{"plafrim", 2646, 0.326},
        Case{"plafrim2-a", 163, 0.607}, Case{"topograph", 1038, 0.575}}) {
    const auto file = TextFile::read(fmt::format("{}/fabrics/{}.topo", WEFT_SHARED_DIR, peer.name));
    if (!file) GTEST_SKIP() << file.error().message;
    const Routes routes = routed(addressed(*parse_topology(*file))).routes;
    const RouteQuality quality = measure_quality(routes);
    EXPECT_TRUE(traced(routes).flawless()) << peer.name;
    EXPECT_LE(quality.busiest_link_pairs(), 1.05 * peer.busiest_link) << peer.name;
    EXPECT_GE(quality.random_bandwidth, 0.98 * peer.bandwidth) << peer.name;
  }
}

// Behind two of its leaves hangs a slower cluster, whose two cables a lost spine can load unevenly.
TEST(Balance, ALostSpineOfPlafrimCostsLittleMoreThanFreshTablesByRate) {
  const auto file = TextFile::read(fmt::format("{}/fabrics/plafrim.topo", WEFT_SHARED_DIR));
  if (!file) GTEST_SKIP() << file.error().message;
  const TopologyPtr whole = addressed(*parse_topology(*file));
  const Routes before = prepared_for_repair(routed(whole).routes, {});
  for (const SwitchIndex spine : {3U, 4U}) {
    TopologyEditor editor{*whole};
    editor.remove(NodeRef::to_switch(spine));
    const auto without = std::make_shared<const Topology>(editor.snapshot());
    const Result<Pass> repaired = reroute(without, {}, before);
    ASSERT_TRUE(repaired);
    EXPECT_EQ(repaired->kind, PassKind::kRepair);
    EXPECT_LE(measure_quality(routed(without).routes).all_to_all_bandwidth,
              1.15 * measure_quality(repaired->routes).all_to_all_bandwidth);
  }
}

TEST(Balance, TheLidsOfOneHostTakeDifferentPaths) {
  const TopologyPtr topology = generated("tree3:8", {.shuffle = true}, 2);
  const NodeRef from = topology->manager;
  for (const Engine engine : kOneLaneEngines) {
    const Routes routes = routed(topology, only(engine)).routes;
    EXPECT_EQ(measure_quality(routes).busiest_link_pairs(), 4 * 124U);
    for (HostIndex to = 0; to < topology->hosts.size(); ++to) {
      std::set<PathHop> links;
      std::size_t hops = 0;
      for (unsigned offset = 0; offset < 4; ++offset) {
        const TracedPath path = trace_path(routes, from, NodeRef::to_host(to), offset);
        links.insert(path.hops.begin(), path.hops.end());
        hops += path.hops.size();
      }
      ASSERT_EQ(links.size(), hops) << engine_name(engine);
    }
  }
}

}  // namespace
}  // namespace weft::test
