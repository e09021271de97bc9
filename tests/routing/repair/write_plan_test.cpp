#include <set>

#include "faulty_fabric.hpp"

namespace weft::test {
namespace {

/// Switches that take a plan one block at a time, with the tables checked after each.
class ProgrammedFabric {
 public:
  ProgrammedFabric(const Routes& routes, std::uint32_t seed)
      : held_{routes}, last_wanted_{routes}, random_{seed} {
    held_.order = nullptr;
  }

  /// Gives up after `most_writes`, as when another fault overtakes the plan.
  WritePlan bring_to(Routes wanted, std::size_t most_writes = SIZE_MAX) {
    wanted.topology = with_link_states(*wanted.topology);
    std::vector<InstalledLft> installed = installed_as(held_);
    for (SwitchIndex at = 0; at < installed.size(); ++at) {
      installed[at].idle = !held_.topology->switches[at];
    }
    for (const BlockWrite& old : std::exchange(unanswered_, {})) {
      installed[old.target].table.set_block(old.index, old.block);
      installed[old.target].unknown.set(old.index);
      installed[old.target].unanswered.set(old.index);
    }
    one_rule_ = one_rule_ && wanted.order && wanted.order == last_wanted_.order;
    WritePlan plan = plan_writes(wanted, installed, &last_wanted_);
    last_wanted_ = wanted;

    for (const BlockWrite& write : plan.before_activation) apply(write);
    for (SwitchIndex at = 0; at < installed.size(); ++at) {
      if (installed[at].idle) held_.lfts[at] = wanted.lfts[at];
    }
    held_.topology = wanted.topology;
    check();
    for (Wave wave : plan.waves) {
      std::shuffle(wave.begin(), wave.end(), random_);
      std::set<std::pair<SwitchIndex, std::uint16_t>> seen;
      for (const BlockWrite& write : wave) {
        EXPECT_TRUE(seen.emplace(write.target, write.index).second);
        if (most_writes-- == 0) return abandon(plan, installed, write);
        apply(write);
        installed[write.target].unknown.reset(write.index);
        check();
      }
    }
    EXPECT_EQ(blocks_changed(held_, wanted).total, 0U);
    one_rule_ = true;
    return plan;
  }

 private:
  WritePlan abandon(const WritePlan& plan, const std::vector<InstalledLft>& installed,
                    const BlockWrite& in_flight) {
    for (SwitchIndex at = 0; at < installed.size(); ++at) {
      for (std::uint16_t index = 0; index < kMaxLftBlocks; ++index) {
        if (installed[at].unknown[index])
          unanswered_.push_back({at, index, installed[at].table.block(index)});
      }
    }
    unanswered_.push_back(
        {in_flight.target, in_flight.index, held_.lfts[in_flight.target].block(in_flight.index)});
    if (random_() % 2 == 0) apply(in_flight);
    return plan;
  }

  /// Links that were up before are Active, and the others are in Init.
  TopologyPtr with_link_states(const Topology& topology) const {
    TopologyEditor editor{topology};
    topology.for_each_node([&](NodeRef ref, const Node& node) {
      const Node* before = held_.topology->find(ref);
      for (std::size_t port = 0; ref.is_switch() && before && port < node.ports.size(); ++port) {
        if (before->ports[port].peer && node.ports[port].peer)
          editor.edit(ref).ports[port].info.set(PortInfo::kState, PortState::kActive);
      }
    });
    return std::make_shared<const Topology>(editor.snapshot());
  }

  void apply(const BlockWrite& write) {
    held_.lfts[write.target].set_block(write.index, write.block);
  }

  void check() const {
    Routes routes = held_;
    routes.order = last_wanted_.order;
    const Verdict verdict = verify(routes);
    ASSERT_EQ(verdict.forwarding_loops, 0U);
    if (one_rule_ && routes.engine == Engine::kAuto) {
      ASSERT_TRUE(verdict.obeys_order);
    }
    if (one_rule_) {
      ASSERT_TRUE(verdict.host_credit_loop.empty());
    }
  }

  Routes held_;
  Routes last_wanted_;
  std::mt19937 random_;
  /// What the manager believes of each block whose Set got no answer.
  Wave unanswered_;
  bool one_rule_ = true;
};

TEST(WritePlan, NoLoopFormsAfterAnyWriteEvenIfPlansAreAbandoned) {
  std::mt19937 random{1};
  for (const Scenario& scenario : kScenarios) {
    const TopologyPtr whole = scenario.topology();
    Routes routes = routed(whole, scenario.options()).routes;
    ProgrammedFabric fabric{routes, 2};
    std::vector<Fault> faults;
    for (int step = 0; step < 40; ++step) {
      SCOPED_TRACE(fmt::format("{}, step {}", scenario.name(), step));
      vary_faults(faults, *whole, random);
      routes = rerouted(with_faults(*whole, faults), scenario.options(), routes).routes;
      fabric.bring_to(routes, random() % 3 == 0 ? random() % 20 : SIZE_MAX);
      if (testing::Test::HasFailure()) return;
    }
  }
}

TEST(WritePlan, ReplacesWholeTablesInFewWavesAndWrites) {
  for (const char* spec : {"tree3:6", "torus:5x5:2", "random:30:4:2"}) {
    SCOPED_TRACE(spec);
    const TopologyPtr topology = generated(spec, {.shuffle = true});
    const Routes old = routed(topology, only(Engine::kSssp)).routes;
    const Routes wanted = routed(topology).routes;
    const WritePlan plan = ProgrammedFabric{old, 3}.bring_to(wanted);
    std::size_t writes = 0;
    for (const Wave& wave : plan.waves) writes += wave.size();
    EXPECT_LE(plan.waves.size(), 14U);
    EXPECT_LE(writes, 4 * blocks_changed(old, wanted).total);
  }
}

TEST(WritePlan, ALostUplinkIsWrittenAlmostAllAtOnceAndEachBlockOnce) {
  const TopologyPtr whole = generated("tree3:8");
  const Routes first = routed(whole).routes;
  const Port& attachment = whole->hosts.back()->end_port();
  const Fault uplink{Fault::Kind::kLinkLost, attachment.peer, PortNum{8}};
  const Routes repaired = rerouted(with_faults(*whole, {uplink}), {}, first).routes;
  const WritePlan plan = ProgrammedFabric{first, 4}.bring_to(repaired);
  std::size_t writes = 0;
  for (const Wave& wave : plan.waves) writes += wave.size();
  EXPECT_TRUE(plan.before_activation.empty());
  EXPECT_LE(plan.waves.size(), 4U);
  EXPECT_EQ(writes, blocks_changed(first, repaired).total);
}

TEST(WritePlan, ClearsStaleEntriesThatAWakingLinkWouldTurnIntoALoop) {
  SmallTree tree{3, 2, 1};
  const Routes wanted = routed(tree.topology()).routes;
  const Lid target = wanted.topology->find(tree.hosts[2])->lid;
  Routes stale = wanted;
  stale.topology =
      with_faults(*wanted.topology, {{Fault::Kind::kLinkLost, tree.leaves[1], PortNum{1}}});
  stale.lfts[tree.leaves[1].index].set_port(target, PortNum{1});
  stale.lfts[tree.spines[0].index].set_port(target, PortNum{2});
  stale.order = nullptr;
  EXPECT_FALSE((ProgrammedFabric{stale, 5}.bring_to(wanted).before_activation.empty()));
}

TEST(WritePlan, OpensTheCircleOfAnAbsentLidBeforeLinksWake) {
  SmallTree tree{3, 2, 1};
  Routes wanted = routed(tree.topology()).routes;
  wanted.repair_state = nullptr;
  const Lid absent{wanted.top_lid.value() + 1U};
  const SwitchIndex leaf = tree.leaves[1].index;
  const SwitchIndex spine = tree.spines[0].index;
  wanted.lfts[leaf].set_port(absent, PortNum{1});
  wanted.lfts[spine].set_port(absent, PortNum{2});
  const WritePlan plan = plan_writes(wanted, installed_as(wanted), &wanted);
  ASSERT_EQ(plan.before_activation.size(), 1U);
  const BlockWrite& write = plan.before_activation.front();
  EXPECT_TRUE(write.target == leaf || write.target == spine);
  EXPECT_EQ(plan.tables[write.target].port(absent), kNoPort);
  EXPECT_EQ(write.block, plan.tables[write.target].block(0));
  EXPECT_TRUE(plan.waves.empty());
}

TEST(WritePlan, KeepsButNeverOpensAPathToADeviceThatIsLeftOut) {
  SmallTree tree{3, 2, 1};
  const PortNum exit{1};
  const SwitchIndex leaf = tree.leaves[1].index;
  const Routes first = routed(tree.topology()).routes;
  const Lid lid = first.topology->find(tree.hosts[2])->lid;
  Routes wanted =
      rerouted(with_faults(*first.topology, {{Fault::Kind::kLinkLost, tree.leaves[1], exit}}), {},
               first)
          .routes;
  TopologyEditor editor{*wanted.topology};
  editor.edit(tree.leaves[1]).port(exit).info.set(PortInfo::kState, PortState::kActive);
  wanted.topology = std::make_shared<const Topology>(editor.snapshot());
  const std::vector<InstalledLft> without = installed_as(wanted);
  wanted.lfts[leaf].set_port(lid, exit);
  EXPECT_EQ(plan_writes(wanted, without, nullptr).tables[leaf].port(lid), kNoPort);
  EXPECT_EQ(plan_writes(wanted, installed_as(wanted), nullptr).tables[leaf].port(lid), exit);
  editor.edit(tree.leaves[1]).port(exit).info.set(PortInfo::kState, PortState::kArmed);
  wanted.topology = std::make_shared<const Topology>(editor.snapshot());
  EXPECT_EQ(plan_writes(wanted, without, nullptr).tables[leaf].port(lid), kNoPort);
}

TEST(WritePlan, LeavesOutIdleSwitchesAndWritesUnknownBlocks) {
  const Routes wanted = routed(generated("tree3:4")).routes;
  std::vector<InstalledLft> installed(wanted.lfts.size(), {.idle = true});
  EXPECT_TRUE(plan_writes(wanted, installed, nullptr).waves.empty());
  installed[3] = {.table = wanted.lfts[3]};
  installed[3].unknown.set();
  const WritePlan plan = plan_writes(wanted, installed, nullptr);
  ASSERT_EQ(plan.waves.size(), 1U);
  EXPECT_EQ(plan.waves[0].size(), blocks_up_to(wanted.top_lid));
}

TEST(WritePlan, ABlockThatCouldNotBeReadIsEmptiedBeforeALinkComesUp) {
  Routes wanted = routed(generated("tree3:4")).routes;
  TopologyEditor editor{*wanted.topology};
  editor.edit(NodeRef::to_switch(3)).switch_info.set(SwitchInfo::kLinearFdbTop, wanted.top_lid);
  wanted.topology = std::make_shared<const Topology>(editor.snapshot());
  Routes while_it_was_away = wanted;
  while_it_was_away.lfts[3] = {};
  std::vector<InstalledLft> installed = installed_as(while_it_was_away);
  installed[3].unknown.set(0);
  const Wave early = plan_writes(wanted, installed, &while_it_was_away).before_activation;
  ASSERT_EQ(early.size(), 1U);
  EXPECT_EQ(early[0].target, 3U);
}

TEST(WritePlan, ABlockWithAnUnansweredSetIsWrittenBeforeALinkComesUpWhateverIsWantedNow) {
  Routes wanted = routed(generated("tree3:4")).routes;
  TopologyEditor editor{*wanted.topology};
  editor.edit(NodeRef::to_switch(3)).switch_info.set(SwitchInfo::kLinearFdbTop, wanted.top_lid);
  wanted.topology = std::make_shared<const Topology>(editor.snapshot());
  std::vector<InstalledLft> installed = installed_as(wanted);
  installed[3].unknown.set(0);
  EXPECT_TRUE(plan_writes(wanted, installed, &wanted).before_activation.empty());
  installed[3].unanswered.set(0);
  const Wave early = plan_writes(wanted, installed, &wanted).before_activation;
  ASSERT_EQ(early.size(), 1U);
  EXPECT_EQ(early[0].target, 3U);
}

TEST(WritePlan, TheBlocksThatCannotWaitAreEnoughForEveryPairOfHosts) {
  const TopologyPtr whole = generated("tree3:24");
  const Routes first = routed(whole, {}).routes;
  const Fault to_the_core{Fault::Kind::kLinkLost, NodeRef::to_switch(400), PortNum{20}};
  const Routes mended = rerouted(with_faults(*whole, {to_the_core}), {}, first).routes;
  Routes held = mended;
  held.lfts = first.lfts;
  std::size_t waiting = 0;
  for (const Wave& wave : plan_writes(mended, installed_as(first), &first).waves) {
    for (const BlockWrite& write : wave) {
      write.can_wait ? void(++waiting)
                     : held.lfts[write.target].set_block(write.index, write.block);
    }
  }
  EXPECT_GE(waiting, 20U);
  EXPECT_EQ(traced(held).unreachable_host_pairs, 0U);
}

TEST(WritePlan, ALongPlanMendsTheBrokenPathsFirst) {
  const TopologyPtr whole = generated("tree3:16");
  const Routes balanced = routed(whole).routes;
  // The leaves use other uplinks, as when a cable is pulled at the start of a rebalancing.
  Routes held = balanced;
  for (SwitchIndex at = 0; at < held.lfts.size(); ++at) {
    const Node& node = *whole->switches[at];
    if (!node.ports[1].peer.is_host()) continue;
    for (const auto& host : whole->hosts) {
      const unsigned exit = held.lfts[at].port(host->lid).value();
      if (exit > 8) held.lfts[at].set_port(host->lid, PortNum{9 + exit % 8});
    }
  }
  const SwitchIndex leaf = whole->hosts[100]->end_port().peer.index;
  const std::vector<Port>& ports = whole->switches[leaf]->ports;
  const auto uplink = std::ranges::find_if(ports, [](auto& port) { return port.peer.is_switch(); });
  TopologyEditor editor{*whole};
  editor.unlink(NodeRef::to_switch(leaf), PortNum{uplink - ports.begin()});
  held.topology = std::make_shared<const Topology>(editor.snapshot());
  held.order = nullptr;
  const Routes wanted = rerouted(held.topology, {}, balanced).routes;

  const WritePlan plan = plan_writes(wanted, installed_as(held), nullptr);
  std::size_t writes = 0;
  std::size_t writes_until_mended = 0;
  for (const Wave& wave : plan.waves) {
    const Verdict verdict = verify(held);
    ASSERT_EQ(verdict.forwarding_loops, 0U);
    writes += wave.size();
    if (verdict.unreachable_host_pairs > 0) writes_until_mended = writes;
    for (const BlockWrite& write : wave)
      held.lfts[write.target].set_block(write.index, write.block);
  }
  EXPECT_EQ(blocks_changed(held, wanted).total, 0U);
  EXPECT_GT(writes_until_mended, 0U);
  EXPECT_LT(writes_until_mended, writes / 4);
}

}  // namespace
}  // namespace weft::test
