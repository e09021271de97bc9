#include "faulty_fabric.hpp"
#include "routing/repair/state.hpp"

namespace weft::test {
namespace {

using Kind = Fault::Kind;

bool promises_safety(Engine engine) {
  return engine != Engine::kMinhop && engine != Engine::kDor && engine != Engine::kSssp;
}

void expect_sound(const Routes& routes) {
  const Verdict verdict = traced(routes);
  const std::vector<std::string> faults = describe(*routes.topology, verdict);
  const std::string first = faults.empty() ? "" : faults.front();
  EXPECT_TRUE(promises_safety(routes.engine) ? verdict.safe() : verdict.delivers()) << first;
  if (routes.engine == Engine::kAuto) {
    EXPECT_TRUE(verdict.flawless()) << first;
  }
}

/// Wherever the first tables still lead from a leaf to a host, they are the ones in use.
void expect_whole_paths_restored(Routes first, const Routes& now) {
  first.topology = now.topology;
  now.topology->for_each_node([&](NodeRef to, const Node& target) {
    for (SwitchIndex at = 0; to.is_host() && at < now.lfts.size(); ++at) {
      const Node* from = now.topology->switches[at].get();
      if (!from || !from->ports[1].peer.is_host()) continue;
      if (now.lfts[at].port(target.lid) == first.lfts[at].port(target.lid)) continue;
      EXPECT_FALSE(trace_path(first, NodeRef::to_switch(at), to).arrived());
    }
  });
}

TEST(Reroute, AnySequenceOfFaultsIsRepairedAndOnceUndoneGivesBackTheFirstTables) {
  std::mt19937 random{1};
  for (const Scenario& scenario : kScenarios) {
    const TopologyPtr whole = scenario.topology();
    const RoutingOptions options = scenario.options();
    const Routes first = routed(whole, options).routes;
    ASSERT_EQ(first.engine, scenario.engine) << scenario.name();
    Routes routes = first;
    std::vector<Fault> faults;
    bool renewed = false;
    for (int step = 0; step < 60 || !faults.empty(); ++step) {
      SCOPED_TRACE(fmt::format("{}, step {}", scenario.name(), step));
      step < 60 ? vary_faults(faults, *whole, random) : faults.pop_back();
      if (random() % 3 == 0) routes = prepared_for_repair(routes, options);
      const Pass pass = rerouted(with_faults(*whole, faults), options, routes);
      renewed |= mentions(pass.notes, "retrained");
      routes = pass.routes;
      expect_sound(routes);
      // A slow link can have the baseline replaced, if levelling alone falls short of fresh tables.
      if (!faults.empty() || renewed) continue;
      ASSERT_TRUE(routes.lfts == first.lfts);
      EXPECT_TRUE(routes.lanes == first.lanes && routes.order == first.order);
    }
  }
}

TEST(Reroute, HopTablesStayTrueAndShareTheRowsThatDidNotChange) {
  std::mt19937 random{12};
  for (const Scenario& scenario : kScenarios) {
    const TopologyPtr whole = scenario.topology();
    Routes routes = routed(whole, scenario.options()).routes;
    std::vector<Fault> faults;
    for (int step = 0; step < 30; ++step) {
      vary_faults(faults, *whole, random);
      for (Fault& fault : faults) {
        if (fault.kind != Kind::kNodeLost) fault.kind = Kind::kLinkLost;
      }
      routes = rerouted(with_faults(*whole, faults), scenario.options(), routes).routes;
      const HopMatrix wanted = hop_matrix(*routes.topology);
      for (SwitchIndex at = 0; at < whole->switches.size(); ++at) {
        ASSERT_TRUE(std::ranges::equal(routes.hops->from(at), wanted.from(at)))
            << scenario.name() << ", step " << step << ", switch " << at;
      }
    }
  }

  const TopologyPtr tree = generated("tree3:8");
  const Routes first = routed(tree).routes;
  const Fault host{Kind::kNodeLost, NodeRef::to_host(7)};
  EXPECT_EQ(rerouted(with_faults(*tree, {host}), {}, first).routes.hops, first.hops);
  const auto hops =
      rerouted(with_faults(*tree, {random_link_fault(*tree, random)}), {}, first).routes.hops;
  for (SwitchIndex at = 0; at < tree->switches.size(); ++at) {
    EXPECT_EQ(hops->rows[at] == first.hops->rows[at],
              std::ranges::equal(hops->from(at), first.hops->from(at)));
  }
}

TEST(Reroute, NoSingleFaultOnATreeMovesAnIntactPath) {
  for (const Engine engine : {Engine::kAuto, Engine::kFtree, Engine::kUpdn, Engine::kDnup,
                              Engine::kMinhop, Engine::kDfsssp}) {
    const TopologyPtr whole = generated("tree3:6:3");
    const Routes first = prepared_for_repair(routed(whole, only(engine)).routes, only(engine));
    std::vector<Fault> faults;
    for (SwitchIndex at = 0; at < whole->switches.size(); ++at) {
      const NodeRef ref = NodeRef::to_switch(at);
      if (ref != whole->find(whole->manager)->end_port().peer)
        faults.push_back({Kind::kNodeLost, ref});
      for (std::size_t port = 1; port < whole->find(ref)->ports.size(); ++port) {
        const NodeRef peer = whole->find(ref)->ports[port].peer;
        if (peer.is_switch() && peer.index > at)
          faults.push_back({Kind::kLinkLost, ref, PortNum{port}});
      }
    }
    for (const Fault& fault : faults) {
      SCOPED_TRACE(
          fmt::format("{}, switch {} port {}", engine_name(engine), fault.node.index, fault.port));
      const Pass pass = rerouted(with_faults(*whole, {fault}), only(engine), first);
      const PathChanges changes = compare_paths(first, pass.routes);
      EXPECT_EQ(pass.kind, PassKind::kRepair);
      EXPECT_EQ(changes.intact_moved, 0U);
      EXPECT_EQ(pass.paths_moved, changes.broken);
      expect_sound(pass.routes);
    }
  }
}

// Leaf 100 has twelve hosts, so its uplink carries the routes to one host of each of 287 leaves.
TEST(Reroute, ALostUplinkCostsItsLeafABlockForEveryTwelveLeaves) {
  const TopologyPtr whole = generated("tree3:24");
  const Routes first = routed(whole, {}).routes;
  const Fault uplink{Kind::kLinkLost, NodeRef::to_switch(100), PortNum{20}};
  const Routes mended = rerouted(with_faults(*whole, {uplink}), {}, first).routes;
  const BlockCount blocks = blocks_changed(first, mended);
  EXPECT_LE(blocks.most, 24U);
  // One at each other leaf, and up to five at each switch between the break and the order's root.
  EXPECT_LE(blocks.total, 287 + blocks.most + 5 * std::size_t{14});
  expect_sound(mended);
}

TEST(Reroute, SpreadsWhatItMoves) {
  const TopologyPtr whole = generated("tree3:16", {.shuffle = true});
  const Routes unprepared = routed(whole).routes;
  const auto even = static_cast<double>(measure_quality(unprepared).busiest_link_pairs());
  std::mt19937 random{2};
  for (const Routes& first : {unprepared, prepared_for_repair(unprepared, {})}) {
    for (int round = 0; round < 8; ++round) {
      Fault fault = random_link_fault(*whole, random);
      if (round % 2 == 1) fault.kind = Kind::kNodeLost;
      const Routes routes = rerouted(with_faults(*whole, {fault}), {}, first).routes;
      // Seven links take over from eight, and a leaf's hosts move together.
      EXPECT_LE(static_cast<double>(measure_quality(routes).busiest_link_pairs()),
                even * 8 / 7 + 64);
    }
  }
}

// Large enough for both ways of sharing the work, and for leaves to choose among few ports.
TEST(Reroute, ALargeRepairIsTheSameInEitherOrderAndKeepsExactLoads) {
  struct Backwards : Parallel {
    void for_each(std::size_t count, const std::function<void(std::size_t)>& body) override {
      while (count > 0) body(--count);
    }
  } backwards;
  const TopologyPtr whole = generated("tree3:18", {.shuffle = true});
  const Routes first = prepared_for_repair(routed(whole).routes, {});
  std::mt19937 random{5};
  for (const std::size_t count : {1U, 1U, 1U, 3U, 60U}) {
    std::vector<Fault> faults(count);
    for (Fault& fault : faults) fault = random_link_fault(*whole, random);
    const TopologyPtr damaged = with_faults(*whole, faults);
    const Routes routes = rerouted(damaged, {}, first).routes;
    EXPECT_EQ(routes.lfts, reroute(damaged, {}, first, {&backwards})->routes.lfts);
    const RepairState& state = *routes.repair_state;
    EXPECT_EQ(state.in_use.loads->pairs(), LinkLoads(state.network, routes.lfts).pairs());
    expect_sound(routes);
  }
}

TEST(Reroute, PathsReturnAsSoonAsTheirOwnFaultIsUndone) {
  const TopologyPtr whole = generated("tree3:8");
  const Routes first = routed(whole).routes;
  std::mt19937 random{3};
  for (int round = 0; round < 12; ++round) {
    std::vector<Fault> faults;
    Routes routes = first;
    for (int count = 0; count < 3; ++count) {
      faults.push_back(random_link_fault(*whole, random));
      routes = rerouted(with_faults(*whole, faults), {}, routes).routes;
    }
    faults.erase(faults.begin());
    routes = rerouted(with_faults(*whole, faults), {}, routes).routes;
    if (routes.order == first.order) expect_whole_paths_restored(first, routes);
  }
}

TEST(Reroute, PairsKeepTheirServiceLevels) {
  std::mt19937 random{4};
  for (const Scenario& scenario :
       {Scenario{"torus:6x6:1", Engine::kLash}, {"torus:5x5:2", Engine::kDfsssp}}) {
    const TopologyPtr whole = scenario.topology();
    const Routes first = routed(whole, scenario.options()).routes;
    ASSERT_TRUE(first.lanes);
    for (int round = 0; round < 20; ++round) {
      const Pass pass = rerouted(with_faults(*whole, {random_link_fault(*whole, random)}),
                                 scenario.options(), first);
      EXPECT_TRUE(traced(pass.routes).flawless());
      EXPECT_TRUE(compare_paths(first, pass.routes).intact_moved == 0 ||
                  mentions(pass.notes, "intact paths"));
      EXPECT_EQ(pass.routes.lanes, first.lanes);
    }
  }
}

TEST(Reroute, AnOrderTakesOverWhereDetoursWouldLoopOrNeedNewServiceLevels) {
  for (const Scenario& scenario :
       {Scenario{"mesh:5x5:1", Engine::kDor}, {"random:32:5:2", Engine::kLash}}) {
    const TopologyPtr whole = scenario.topology();
    const Routes first = routed(whole, scenario.options()).routes;
    int ordered = 0;
    for (SwitchIndex at = 1; at < whole->switches.size(); ++at) {
      SCOPED_TRACE(fmt::format("{}, switch {}", scenario.name(), at));
      const Pass pass = rerouted(with_faults(*whole, {{Kind::kNodeLost, NodeRef::to_switch(at)}}),
                                 scenario.options(), first);
      EXPECT_TRUE(traced(pass.routes).flawless());
      EXPECT_EQ(pass.routes.lanes, first.lanes);
      ordered += mentions(pass.notes, "turn order");
      EXPECT_TRUE(rerouted(whole, scenario.options(), pass.routes).routes.lfts == first.lfts);
    }
    EXPECT_GT(ordered, 0) << scenario.name();
  }
}

TEST(Reroute, CountsOfLoadStayExactThroughRepairs) {
  std::mt19937 random{11};
  for (const Scenario& scenario : kScenarios) {
    const TopologyPtr whole = scenario.topology();
    const Routes first = prepared_for_repair(routed(whole, scenario.options()).routes, {});
    for (int round = 0; round < 4; ++round) {
      std::vector<Fault> faults(4);
      for (Fault& fault : faults) fault = random_fault(*whole, random);
      const Routes routes = rerouted(with_faults(*whole, faults), scenario.options(), first).routes;
      const RepairState& state = *routes.repair_state;
      if (!state.in_use.has_counted_loads()) continue;
      EXPECT_EQ(state.in_use.loads->pairs(), LinkLoads(state.network, routes.lfts).pairs())
          << scenario.name();
    }
  }
}

TEST(Reroute, AnAbsentHostKeepsItsEntriesAndHasThemRepaired) {
  std::mt19937 random{5};
  for (const Scenario& scenario : kScenarios) {
    SCOPED_TRACE(scenario.name());
    const TopologyPtr whole = scenario.topology();
    const RoutingOptions options = scenario.options();
    const Fault host{Kind::kNodeLost,
                     NodeRef::to_host(static_cast<HostIndex>(whole->hosts.size() - 1))};
    const Fault link = random_link_fault(*whole, random);
    const Routes first = routed(whole, options).routes;
    const Routes without = rerouted(with_faults(*whole, {host}), options, first).routes;
    EXPECT_EQ(blocks_changed(first, without).total, 0U);
    EXPECT_EQ(without.top_lid, first.top_lid);
    const Routes repaired = rerouted(with_faults(*whole, {host, link}), options, without).routes;
    const Routes back = rerouted(with_faults(*whole, {link}), options, repaired).routes;
    EXPECT_EQ(blocks_changed(repaired, back).total, 0U);
    expect_sound(back);
  }
}

TEST(Reroute, ANewOrMovedHostCostsOneBlockASwitch) {
  std::mt19937 random{6};
  for (const Scenario& scenario : kScenarios) {
    SCOPED_TRACE(scenario.name());
    const TopologyPtr whole = scenario.topology();
    const RoutingOptions options = scenario.options();
    const NodeRef last = NodeRef::to_host(static_cast<HostIndex>(whole->hosts.size() - 1));
    const NodeRef middle = NodeRef::to_host(last.index / 2);
    const std::vector<Fault> missing{{Kind::kNodeLost, last}, {Kind::kNodeLost, middle}};
    const Fault link = random_link_fault(*whole, random);
    const Routes first = routed(with_faults(*whole, missing), options).routes;
    const Routes repaired =
        rerouted(with_faults(*whole, {missing[0], missing[1], link}), options, first).routes;

    const Pass joined = rerouted(with_faults(*whole, {missing[1], link}), options, repaired);
    EXPECT_EQ(blocks_changed(repaired, joined.routes).most, 1U);
    expect_sound(joined.routes);

    TopologyEditor editor{*with_faults(*whole, {missing[1]})};
    const Routes healed =
        rerouted(std::make_shared<const Topology>(editor.snapshot()), options, joined.routes)
            .routes;
    const Port vacant = whole->find(middle)->end_port();
    editor.link(last, PortNum{1}, vacant.peer, vacant.peer_port);
    const Pass moved =
        rerouted(std::make_shared<const Topology>(editor.snapshot()), options, healed);
    EXPECT_EQ(blocks_changed(healed, moved.routes).most, 1U);
    expect_sound(moved.routes);
  }
}

TEST(Reroute, LidsMayChangeOwners) {
  SmallTree tree{4, 2, 2};
  const Routes first = routed(tree.topology()).routes;
  TopologyEditor editor{*first.topology};
  std::swap(editor.edit(tree.hosts.front()).lid, editor.edit(tree.hosts.back()).lid);
  std::swap(editor.edit(tree.hosts[3]).lid, editor.edit(tree.spines[1]).lid);
  const Pass pass = rerouted(std::make_shared<const Topology>(editor.snapshot()), {}, first);
  EXPECT_EQ(pass.kind, PassKind::kRepair);
  expect_sound(pass.routes);
}

TEST(Reroute, AClusterThatPowersOnHostByHostEndsUpBalanced) {
  const TopologyPtr whole = generated("tree3:8");
  std::vector<Fault> off;
  for (HostIndex host = 1; host < whole->hosts.size(); ++host)
    off.push_back({Kind::kNodeLost, NodeRef::to_host(host)});
  std::shuffle(off.begin(), off.end(), std::mt19937{8});
  Routes routes = routed(with_faults(*whole, off)).routes;
  int full_passes = 0;
  while (!off.empty()) {
    off.pop_back();
    const Pass pass = rerouted(with_faults(*whole, off), {}, routes);
    full_passes += pass.kind == PassKind::kFull;
    routes = prepared_for_repair(pass.routes, {});
  }
  expect_sound(routes);
  EXPECT_LE(full_passes, 15);
  EXPECT_LE(measure_quality(routes).busiest_link_pairs(),
            measure_quality(routed(whole).routes).busiest_link_pairs() * 5 / 4);
}

TEST(Reroute, ANewLeafJoinsLinkByLinkWithoutMovingAnyoneElse) {
  SmallTree tree{16, 4, 4};
  const Routes first = prepared_for_repair(routed(tree.topology()).routes, {});
  TopologyEditor editor{*first.topology};
  const NodeRef leaf = editor.add_switch("new leaf", 36);
  for (int host = 0; host < 4; ++host) editor.link(editor.add_host("new host"), leaf);
  Routes routes = first;
  for (const NodeRef spine : tree.spines) {
    editor.link(leaf, spine);
    const Pass pass = rerouted(addressed(editor.snapshot()), {}, routes);
    EXPECT_EQ(pass.kind, PassKind::kRepair);
    routes = prepared_for_repair(pass.routes, {});
    expect_sound(routes);
  }
  EXPECT_LE(measure_quality(routes).busiest_link_pairs(), 72U);
  routes.topology = first.topology;
  routes.lfts.pop_back();
  EXPECT_EQ(compare_paths(first, routes).intact_moved, 0U);
}

TEST(Reroute, AnotherSwitchInAnOldSlotIsNotTakenForTheOldOne) {
  SmallTree tree{4, 2, 2};
  const Routes first = routed(tree.topology()).routes;
  TopologyEditor editor{*first.topology};
  editor.edit(tree.spines[0]).info.set(NodeInfo::kNodeGuid, Guid{0xABC});
  EXPECT_EQ(rerouted(std::make_shared<const Topology>(editor.snapshot()), {}, first).kind,
            PassKind::kFull);
}

TEST(Reroute, AnAvoidedLinkIsUsedOnlyAsTheLastWay) {
  SmallTree tree{4, 2, 2};
  const TopologyPtr whole = tree.topology();
  const NodeRef leaf = tree.leaves[2];
  const Fault avoided{Kind::kLinkAvoided, leaf, PortNum{1}};
  Routes routes = rerouted(with_faults(*whole, {avoided}), {}, routed(whole).routes).routes;
  const LftBlock& block = routes.lfts[leaf.index].block(0);
  EXPECT_EQ(std::count(block.begin(), block.end(), 1), 0);
  routes = rerouted(with_faults(*whole, {avoided, {Kind::kLinkLost, leaf, PortNum{2}}}), {}, routes)
               .routes;
  expect_sound(routes);
  EXPECT_EQ(routes.lfts[leaf.index].port(whole->find(tree.hosts[0])->lid), PortNum{1});
}

TEST(Reroute, ReportsTheFailureOfAnEngineThatMayNotFallBack) {
  const TopologyPtr ring = generated("torus:6:1");
  TopologyEditor editor{*ring};
  std::mt19937 random{9};
  const Fault cut = random_link_fault(*ring, random);
  editor.edit(cut.node).port(cut.port).operational_vls = 1;
  const auto narrow = std::make_shared<const Topology>(editor.snapshot());
  const Routes line = routed(with_faults(*narrow, {cut}), only(Engine::kDfsssp)).routes;
  const Result<Pass> pass = route_again(narrow, only(Engine::kDfsssp), line);
  ASSERT_FALSE(pass);
  EXPECT_TRUE(mentions({pass.error().message}, "no_fallback"));
}

TEST(Reroute, StopsWhenAsked) {
  const TopologyPtr whole = generated("tree3:6");
  std::mt19937 random{10};
  std::stop_source source;
  source.request_stop();
  EXPECT_FALSE(reroute(with_faults(*whole, {random_link_fault(*whole, random)}), {},
                       routed(whole).routes, {.stop = source.get_token()}));
}

}  // namespace
}  // namespace weft::test
