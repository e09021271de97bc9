#include "faulty_fabric.hpp"

namespace weft::test {
namespace {

Pass adopted(const TopologyPtr& topology, const RoutingOptions& options, std::vector<Lft> found) {
  // Tables that are read from switches share no row with any other.
  for (Lft& table : found) {
    Lft::Row row(table.block_count());
    for (std::size_t index = 0; index < row.size(); ++index) row[index] = table.block(index);
    table = Lft{std::move(row)};
  }
  Result<Pass> pass = adopt(topology, options, found);
  if (!pass) throw std::runtime_error{pass.error().message};
  return *std::move(pass);
}

TEST(Adopt, KeepsItsOwnTablesRepairedOrNot) {
  std::mt19937 random{1};
  for (const Scenario& scenario : kScenarios) {
    const TopologyPtr whole = scenario.topology();
    const RoutingOptions options = scenario.options();
    const Routes first = prepared_for_repair(routed(whole, options).routes, options);
    for (std::size_t round = 0; round < 9; ++round) {
      SCOPED_TRACE(fmt::format("{}, round {}", scenario.name(), round));
      std::vector<Fault> faults;
      while (faults.size() < (round + 3) / 4) faults.push_back(random_fault(*whole, random));
      for (Fault& fault : faults) {
        if (fault.kind > Fault::Kind::kNodeLost) fault.kind = Fault::Kind::kLinkLost;
      }
      const Routes before = rerouted(with_faults(*whole, faults), options, first).routes;
      const Pass pass = adopted(before.topology, options, before.lfts);
      EXPECT_EQ(pass.kind, PassKind::kAdopted) << pass.notes.back();
      EXPECT_EQ(blocks_changed(before, pass.routes).total, 0U);
      EXPECT_TRUE(traced(pass.routes).safe() || !traced(before).safe());
      EXPECT_EQ(pass.routes.order != nullptr,
                routed(before.topology, options).routes.order != nullptr);

      faults.push_back(random_link_fault(*whole, random));
      EXPECT_TRUE(
          traced(rerouted(with_faults(*whole, faults), options, pass.routes).routes).delivers());
    }
  }
}

TEST(Adopt, AHostThatWasAwayDuringTheRestartReturnsForFree) {
  for (const Scenario& scenario : kScenarios) {
    SCOPED_TRACE(scenario.name());
    const TopologyPtr whole = scenario.topology();
    const Routes first = routed(whole, scenario.options()).routes;
    const NodeRef host = NodeRef::to_host(static_cast<HostIndex>(whole->hosts.size() - 1));
    const Pass pass = adopted(with_faults(*whole, {{Fault::Kind::kNodeLost, host}}),
                              scenario.options(), first.lfts);
    EXPECT_EQ(pass.kind, PassKind::kAdopted) << pass.notes.back();
    EXPECT_EQ(pass.routes.top_lid, first.top_lid);
    const Pass back = rerouted(whole, scenario.options(), pass.routes);
    // Under dfsssp its own paths were not known when the SLs were worked out.
    EXPECT_LE(blocks_changed(first, back.routes).most,
              scenario.engine == Engine::kDfsssp ? 1U : 0U);
    EXPECT_TRUE(back.notes.empty());
  }
}

TEST(Adopt, MendsWhatChangedWhileNoManagerRan) {
  const TopologyPtr whole = generated("tree3:8");
  const Routes first = routed(whole).routes;
  std::mt19937 random{2};
  for (int round = 0; round < 10; ++round) {
    const Pass pass =
        adopted(with_faults(*whole, {random_link_fault(*whole, random)}), {}, first.lfts);
    EXPECT_EQ(pass.kind, PassKind::kAdopted);
    EXPECT_TRUE(traced(pass.routes).flawless());
    EXPECT_EQ(compare_paths(first, pass.routes).intact_moved, 0U);
  }
}

TEST(Adopt, FillsASwitchThatHasNoTable) {
  const TopologyPtr whole = generated("tree3:6");
  const Routes first = routed(whole).routes;
  for (SwitchIndex blank = 0; blank < first.lfts.size(); blank += 4) {
    Routes found = first;
    found.lfts[blank] = {};
    const Pass pass = adopted(whole, {}, found.lfts);
    EXPECT_EQ(pass.kind, PassKind::kAdopted);
    EXPECT_TRUE(traced(pass.routes).flawless());
    EXPECT_EQ(blocks_changed(found, pass.routes).total, blocks_up_to(first.top_lid));
  }
}

TEST(Adopt, LeavesNoCreditLoopWhateverFailedAndRebootedMeanwhile) {
  for (const char* spec : {"tree3:6:3", "tree3:4:4"}) {
    const TopologyPtr whole = generated(spec);
    const Routes first = routed(whole).routes;
    std::mt19937 random{3};
    for (SwitchIndex failed = 1; failed < whole->switches.size(); ++failed) {
      for (SwitchIndex rebooted = 0; rebooted < whole->switches.size(); ++rebooted) {
        SCOPED_TRACE(fmt::format("{}: {} failed, {} rebooted", spec, failed, rebooted));
        std::vector<Lft> found = first.lfts;
        found[rebooted] = {};
        const Fault fault{Fault::Kind::kNodeLost, NodeRef::to_switch(failed)};
        const Routes kept = adopted(with_faults(*whole, {fault}), {}, found).routes;
        ASSERT_TRUE(traced(kept).flawless());
        const TopologyPtr later = with_faults(*whole, {random_link_fault(*whole, random)});
        ASSERT_TRUE(traced(rerouted(later, {}, kept).routes).flawless());
      }
    }
  }
}

TEST(Adopt, KeepsTheServiceLevelsThatWereRemembered) {
  const TopologyPtr whole = generated("torus:5x5:1");
  const RoutingOptions lash = only(Engine::kLash);
  std::mt19937 random{4};
  const Routes before = rerouted(with_faults(*whole, {random_link_fault(*whole, random)}), lash,
                                 routed(whole, lash).routes)
                            .routes;
  const Pass pass = *adopt(before.topology, lash, before.lfts, {}, &before);
  EXPECT_EQ(pass.kind, PassKind::kAdopted);
  EXPECT_EQ(pass.routes.lanes, before.lanes);
}

TEST(Resume, TakesSoundRoutesAndRefusesOthers) {
  const TopologyPtr whole = generated("tree3:6");
  const Routes first = routed(whole).routes;
  Routes stored{
      .topology = whole, .lfts = first.lfts, .top_lid = first.top_lid, .order = first.order};
  const Routes resumed = *resume(stored, {}, {});
  ASSERT_TRUE(resumed.hops);
  std::mt19937 random{5};
  EXPECT_TRUE(
      traced(rerouted(with_faults(*whole, {random_link_fault(*whole, random)}), {}, resumed).routes)
          .flawless());
  stored.lfts[3].set_port(whole->hosts[0]->lid, kNoPort);
  EXPECT_FALSE(resume(stored, {}, {}));
}

TEST(Resume, WithItsBaselineEndsAsIfItHadNeverStopped) {
  std::mt19937 random{6};
  unsigned resumptions = 0;
  for (const Scenario& scenario : kScenarios) {
    SCOPED_TRACE(scenario.name());
    const TopologyPtr whole = scenario.topology();
    const RoutingOptions options = scenario.options();
    Routes routes = routed(whole, options).routes;
    std::vector<Fault> faults;
    for (unsigned round = 0; round < 6; ++round) {
      vary_faults(faults, *whole, random);
      const Result<Pass> pass = reroute(with_faults(*whole, faults), options, routes);
      if (!pass) continue;
      routes = pass->routes;
      const std::optional<Baseline> baseline = baseline_of(routes);
      if (!baseline) continue;
      Routes stored = routes;
      stored.repair_state = nullptr;
      const Routes resumed = *resume(stored, baseline, options);
      EXPECT_EQ(baseline_of(resumed)->outline, baseline->outline);
      EXPECT_EQ(rerouted(routes.topology, options, resumed).routes.lfts, routes.lfts);
      EXPECT_EQ(rerouted(whole, options, resumed).routes.lfts,
                rerouted(whole, options, routes).routes.lfts);
      ++resumptions;
    }
  }
  EXPECT_GT(resumptions, 80U);
}

TEST(Adopt, KeepsAnotherEnginesSafeRoutesAndCompletesThem) {
  const TopologyPtr whole = generated("tree3:6");
  const Routes foreign = routed(whole, only(Engine::kUpdn)).routes;
  ASSERT_GT(verify(foreign).unreachable_switch_pairs, 0U);
  const Pass pass = adopted(whole, {}, foreign.lfts);
  EXPECT_EQ(pass.kind, PassKind::kAdopted);
  EXPECT_TRUE(traced(pass.routes).flawless());
  EXPECT_EQ(compare_paths(foreign, pass.routes).intact_moved, 0U);
}

TEST(Adopt, ReplacesTablesThatAreUnsafeOrClearlyWorse) {
  const TopologyPtr torus = generated("torus:5x5:1");
  const Pass unsafe = adopted(torus, {}, routed(torus, only(Engine::kMinhop)).routes.lfts);
  EXPECT_EQ(unsafe.kind, PassKind::kFull);
  EXPECT_TRUE(mentions(unsafe.notes, "credit loop"));

  SmallTree tree{6, 4, 4};
  const Routes fresh = routed(tree.topology()).routes;
  std::vector<Lft> one_spine = fresh.lfts;
  for (std::size_t host = 0; host < tree.hosts.size(); ++host) {
    for (std::size_t leaf = 0; leaf < tree.leaves.size(); ++leaf) {
      if (leaf == host / 4) continue;
      one_spine[tree.leaves[leaf].index].set_port(fresh.topology->find(tree.hosts[host])->lid,
                                                  PortNum{1});
    }
  }
  const Pass uneven = adopted(fresh.topology, {}, one_spine);
  EXPECT_TRUE(mentions(uneven.notes, "badly balanced"));
  EXPECT_TRUE(uneven.routes.lfts == fresh.lfts);

  one_spine[tree.spines[0].index].set_port(fresh.topology->find(tree.hosts.back())->lid,
                                           PortNum{1});
  EXPECT_TRUE(mentions(adopted(fresh.topology, {}, one_spine).notes, "forwarding loop"));
}

}  // namespace
}  // namespace weft::test
