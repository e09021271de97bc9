#include <set>

#include "routing/engines/routed_fabric.hpp"
#include "weft/routing/repair.hpp"

namespace weft::test {
namespace {

PortNum exit_port(const Routes& routes, NodeRef at, NodeRef to) {
  return routes.lfts[at.index].port(routes.topology->find(to)->lid);
}

bool uses_port(const Routes& routes, NodeRef at, PortNum port) {
  for (unsigned lid = 1; lid <= routes.top_lid.value(); ++lid) {
    if (routes.lfts[at.index].port(Lid{lid}) == port) return true;
  }
  return false;
}

/// Whether, in every shift of the published order, no two flows share a link.
bool shifts_are_free(const Routes& routes) {
  const std::vector<NodeRef>& order = *routes.host_order;
  for (std::size_t shift = 1; shift < order.size(); ++shift) {
    std::set<PathHop> used;
    for (std::size_t at = 0; at < order.size(); ++at) {
      const NodeRef to = order[(at + shift) % order.size()];
      if (!order[at] || !to) continue;
      for (const PathHop hop : trace_path(routes, order[at], to).hops) {
        if (!used.insert(hop).second) return false;
      }
    }
  }
  return true;
}

TEST(Pass, FallsBackInOrderAndSaysWhy) {
  const TopologyPtr torus = generated("torus:4x4:1");
  const Routes listed = routed(torus, {.engines = {Engine::kFtree, Engine::kUpdn}}).routes;
  EXPECT_EQ(listed.engine, Engine::kUpdn);
  ASSERT_EQ(listed.fallbacks.size(), 1U);
  EXPECT_TRUE(mentions(listed.fallbacks, "ftree cannot route this fabric: it is not a tree"));
  EXPECT_EQ(routed(torus, {.engines = {Engine::kFtree}}).routes.engine, Engine::kAuto);

  const Result<Pass> refused = route(torus, only(Engine::kFtree));
  ASSERT_FALSE(refused);
  EXPECT_TRUE(mentions({refused.error().message}, "not a tree"));
  EXPECT_TRUE(mentions({refused.error().message}, "no_fallback"));
}

TEST(Pass, HonoursMinhopAndNamesTheLinksOfItsCreditLoop) {
  const TopologyPtr ring = generated("torus:7:1");
  const Pass pass = routed(ring, only(Engine::kMinhop));
  EXPECT_EQ(pass.routes.order, nullptr);
  EXPECT_TRUE(mentions(pass.warnings, "credit loop"));
  for (const auto& node : ring->switches) EXPECT_TRUE(mentions(pass.warnings, node->label()));
  EXPECT_TRUE(routed(generated("tree3:8"), only(Engine::kMinhop)).warnings.empty());
}

TEST(Pass, NamesUnknownGuids) {
  SmallTree tree{3, 2, 2};
  RoutingOptions options = only(Engine::kUpdn);
  options.roots = {tree.guid(tree.spines[0]), Guid{0xDEAD}};
  options.hop_weights[{Guid{0xBEEF}, PortNum{1}}] = 3;
  const Pass pass = routed(tree.topology(), options);
  ASSERT_EQ(pass.warnings.size(), 2U);
  EXPECT_EQ(pass.warnings[0], "root_guid_file: not in the fabric, so ignored: 0x000000000000dead");
  EXPECT_TRUE(mentions(pass.warnings, "0x000000000000beef"));
}

TEST(Pass, StopsWhenCancelled) {
  std::stop_source source;
  source.request_stop();
  for (const Engine engine : kOneLaneEngines) {
    const Result<Pass> pass =
        route(generated("tree2:8"), {.engines = {engine}}, {.stop = source.get_token()});
    ASSERT_FALSE(pass);
    EXPECT_EQ(pass.error().message, "the routing pass was cancelled");
  }
}

TEST(Pass, RefusesAtOnceWhatWouldTakeTooLong) {
  const Result<Pass> huge = route(generated("random:12001:2:1"), {});
  ASSERT_FALSE(huge);
  EXPECT_TRUE(mentions({huge.error().message}, "at most 12000"));
  const Result<Pass> torus = route(generated("torus:12x12x12:1"), only(Engine::kLash));
  ASSERT_FALSE(torus);
  EXPECT_TRUE(mentions({torus.error().message}, "the limit"));
}

TEST(Pass, ReportsProgressWhileItFitsPairsIntoLanes) {
  for (const Engine engine : {Engine::kLash, Engine::kDfsssp}) {
    double furthest = 0;
    const auto note = [&](std::string_view, double share) { furthest = std::max(furthest, share); };
    std::ignore = route(generated("torus:6x6:1"), only(engine), {.progress = note});
    EXPECT_GT(furthest, 0) << engine_name(engine);
  }
}

TEST(Pass, TakesOddFabrics) {
  TopologyEditor back_to_back;
  back_to_back.link(back_to_back.add_host("a"), back_to_back.add_host("b"));
  SmallTree one_switch{1, 0, 3};
  SmallTree no_hosts{3, 2, 0};
  SmallTree islands{3, 0, 2};
  SmallTree gaps{4, 3, 3};
  gaps.editor.remove(gaps.spines[1]);
  gaps.editor.remove(gaps.hosts[4]);
  TopologyEditor lidless{*gaps.topology()};
  lidless.edit(gaps.hosts[0]).lid = kNoLid;
  lidless.edit(gaps.leaves[2]).lid = kNoLid;
  const Topology switch_lmc = with_lids(gaps.editor.snapshot(), {.lmc = 2, .lmc_esp0 = true});

  for (const TopologyPtr& topology :
       {addressed(back_to_back.snapshot()), one_switch.topology(), no_hosts.topology(),
        islands.topology(), std::make_shared<const Topology>(lidless.snapshot()),
        std::make_shared<const Topology>(switch_lmc)}) {
    for (const Engine engine : kOneLaneEngines) {
      const Routes routes =
          routed(topology, {.engines = {engine}, .connect_switches = true}).routes;
      EXPECT_FALSE(mentions(routes.fallbacks, "verification"));
      EXPECT_TRUE(traced(routes).safe());
      EXPECT_EQ(traced(routes).unreachable_switch_pairs, 0U);
      EXPECT_EQ(routes.top_lid, topology->top_lid());
      ASSERT_EQ(routes.lfts.size(), topology->switches.size());
      for (const Lft& table : routes.lfts) EXPECT_EQ(table.port(kNoLid), kNoPort);
    }
  }
}

TEST(Pass, EveryEngineTakesTheWidestSwitchesAndTheLargestLmc) {
  TopologyEditor editor;
  const NodeRef left = editor.add_switch("left", 254);
  const NodeRef right = editor.add_switch("right", 254);
  editor.link(left, PortNum{1}, left, PortNum{2});
  for (const NodeRef at : {left, right}) editor.link(editor.add_host("host"), at);
  for (unsigned port = 4; port <= 254; ++port)
    editor.link(left, PortNum{port}, right, PortNum{port});
  const TopologyPtr topology = addressed(editor.snapshot(), 7);
  for (const Engine engine :
       {Engine::kAuto, Engine::kFtree, Engine::kUpdn, Engine::kDnup, Engine::kMinhop, Engine::kDor,
        Engine::kLash, Engine::kSssp, Engine::kDfsssp}) {
    EXPECT_TRUE(traced(routed(topology, only(engine)).routes).flawless()) << engine_name(engine);
  }
}

TEST(Pass, UsesAnAvoidedLinkOnlyIfItIsTheOnlyWay) {
  SmallTree tree{3, 2, 2};
  tree.editor.avoid(tree.leaves[0], PortNum{1});
  tree.editor.avoid(tree.leaves[1], PortNum{1});
  tree.editor.avoid(tree.leaves[1], PortNum{2});
  for (const Engine engine : kOneLaneEngines) {
    const Routes routes = routed(tree.topology(), only(engine)).routes;
    EXPECT_TRUE(traced(routes).delivers());
    EXPECT_FALSE(uses_port(routes, tree.leaves[0], PortNum{1}));
    EXPECT_FALSE(uses_port(routes, tree.spines[0], PortNum{1}));
    EXPECT_NE(uses_port(routes, tree.leaves[1], PortNum{1}),
              uses_port(routes, tree.leaves[1], PortNum{2}));
  }
}

TEST(Auto, ALeafWhoseHostsAreOffIsNoSpine) {
  TopologyEditor editor{*generate_fabric("tree3:8", {.shuffle = true})};
  const NodeRef leaf = editor.current().hosts[77]->end_port().peer;
  for (const Port& port : std::vector{editor.current().find(leaf)->ports}) {
    if (port.peer.is_host()) editor.remove(port.peer);
  }
  const RouteQuality quality = measure_quality(routed(addressed(editor.snapshot())).routes);
  EXPECT_EQ(quality.stretch, 1);
  EXPECT_LE(quality.busiest_link_pairs(), 124U);
}

TEST(Ftree, PadsShortLeavesAndLeavesOtherHostsOutOfTheOrder) {
  SmallTree tree{6, 4, 4};
  tree.editor.remove(tree.hosts[5]);
  RoutingOptions options = only(Engine::kFtree);
  options.io_ports = {tree.guid(tree.hosts[9])};
  const Routes by_io = routed(tree.topology(), options).routes;
  ASSERT_EQ(by_io.host_order->size(), 24U);
  EXPECT_EQ(std::ranges::count(*by_io.host_order, NodeRef{}), 2);
  EXPECT_EQ(std::ranges::count(*by_io.host_order, tree.hosts[9]), 0);
  EXPECT_TRUE(shifts_are_free(by_io));

  options.compute_ports = {tree.guid(tree.hosts[9]), tree.guid(tree.hosts[0])};
  EXPECT_EQ(*routed(tree.topology(), options).routes.host_order,
            (std::vector{tree.hosts[0], tree.hosts[9]}));
}

TEST(Ftree, TakesItsTiersFromTheRootFile) {
  SmallTree tree{4, 2, 2};
  for (const NodeRef spine : {tree.spines[0], tree.spines[0], tree.spines[1], tree.spines[1]}) {
    tree.attach("storage", spine);
  }
  RoutingOptions options = only(Engine::kFtree);
  options.roots = {tree.guid(tree.spines[0]), tree.guid(tree.spines[1])};
  const Routes routes = routed(tree.topology(), options).routes;
  EXPECT_EQ(*routes.host_order, tree.hosts);
  EXPECT_TRUE(shifts_are_free(routes));
}

TEST(Updn, FollowsItsRootsAndIds) {
  // A square: the root, two switches beside it that share a cable, and one opposite.
  SmallTree tree{2, 2, 2};
  tree.editor.link(tree.spines[0], tree.spines[1]);
  RoutingOptions options = only(Engine::kUpdn);
  options.roots = {tree.guid(tree.hosts[2])};
  for (const unsigned first : {0U, 1U}) {
    options.switch_ids = {{tree.guid(tree.spines[first]), 1},
                          {tree.guid(tree.spines[1 - first]), 2}};
    const TurnOrder order = *routed(tree.topology(), options).routes.order;
    EXPECT_EQ(order[tree.leaves[1].index], 0U);
    EXPECT_EQ(order[tree.spines[first].index], 1U);
    EXPECT_EQ(order[tree.leaves[0].index], 3U);
  }
}

TEST(Updn, AdoptsNoTablesThatCutASwitchOffFromTheManager) {
  SmallTree tree{3, 3, 3};
  const TopologyPtr topology = tree.topology();
  const Routes first = routed(topology, only(Engine::kUpdn)).routes;
  const NodeRef manager = topology->manager;
  for (const NodeRef spine : tree.spines) {
    std::vector<Lft> found = first.lfts;
    found[spine.index].set_port(topology->find(manager)->lid, kNoPort);
    const Result<Pass> pass = adopt(topology, only(Engine::kUpdn), found);
    ASSERT_TRUE(pass);
    EXPECT_TRUE(trace_path(pass->routes, spine, manager).arrived());
  }
}

TEST(Minhop, FollowsItsWeightAndOrderFiles) {
  SmallTree tree{3, 3, 3};
  const TopologyPtr topology = tree.topology();
  RoutingOptions weighted = only(Engine::kMinhop);
  weighted.hop_weights[{tree.guid(tree.leaves[0]), PortNum{2}}] = 9;
  const Routes routes = routed(topology, weighted).routes;
  EXPECT_FALSE(uses_port(routes, tree.leaves[0], PortNum{2}));
  EXPECT_TRUE(uses_port(routes, tree.spines[1], PortNum{1}));

  RoutingOptions ordered = only(Engine::kMinhop);
  ordered.routing_order = {tree.guid(tree.hosts[2])};
  EXPECT_EQ(exit_port(routed(topology, ordered).routes, tree.leaves[1], tree.hosts[2]), PortNum{1});
  ordered.port_search_order[tree.guid(tree.leaves[0])] = {PortNum{2}};
  EXPECT_EQ(exit_port(routed(topology, ordered).routes, tree.leaves[1], tree.hosts[2]), PortNum{2});
}

TEST(Scenario, StorageOnTheSpinesReachesEverythingAndLeavesComputeBalanced) {
  SmallTree tree{8, 4, 4};
  RoutingOptions options = only(Engine::kFtree);
  std::vector<NodeRef> storage;
  storage.reserve(tree.spines.size());
  for (const NodeRef spine : tree.spines) storage.push_back(tree.attach("storage", spine));
  const Pass pass = routed(tree.topology(), options);
  EXPECT_TRUE(traced(pass.routes).flawless());
  EXPECT_TRUE(trace_path(pass.routes, storage[0], storage[3]).arrived());
  EXPECT_EQ(*pass.routes.host_order, tree.hosts);
  EXPECT_TRUE(shifts_are_free(pass.routes));
  EXPECT_TRUE(pass.warnings.empty());
}

TEST(Scenario, AnImperfectTreeStaysWithFtreeAndFreeOfDeadlock) {
  for (std::uint64_t seed = 1; seed <= 8; ++seed) {
    const Routes routes =
        routed(generated("tree3:8", {0.06, true, seed}), only(Engine::kFtree)).routes;
    EXPECT_EQ(routes.engine, Engine::kFtree);
    EXPECT_TRUE(traced(routes).flawless());
  }
}

TEST(Scenario, ConnectedRootsReachEachOtherWithNoCreditLoop) {
  SmallTree tree{5, 3, 3};
  tree.editor.unlink(tree.leaves[0], PortNum{1});
  tree.editor.unlink(tree.leaves[3], PortNum{2});
  tree.editor.set_manager(tree.hosts[3]);
  const Routes apart = routed(tree.topology(), only(Engine::kUpdn)).routes;
  EXPECT_FALSE(trace_path(apart, tree.spines[0], tree.spines[1]).arrived());

  for (const bool with_hosts : {false, true}) {
    if (with_hosts)
      for (const NodeRef spine : tree.spines) tree.attach("service", spine);
    for (const Engine engine : {Engine::kUpdn, Engine::kDnup, Engine::kFtree}) {
      RoutingOptions options = only(engine);
      options.connect_roots = true;
      const Pass pass = routed(tree.topology(), options);
      for (const NodeRef from : tree.spines) {
        for (const NodeRef to : tree.spines)
          EXPECT_TRUE(trace_path(pass.routes, from, to).arrived());
      }
      const Verdict verdict = traced(pass.routes);
      EXPECT_TRUE(verdict.safe());
      EXPECT_TRUE(verdict.switch_credit_loop.empty());
      EXPECT_TRUE(pass.warnings.empty());
    }
  }
}

}  // namespace
}  // namespace weft::test
