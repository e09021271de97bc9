#include <random>

#include "control/rig.hpp"
#include "harness/places.hpp"
#include "weft/fabric/topology_edit.hpp"
#include "weft/fabric/topology_file.hpp"
#include "weft/state/mirror_wire.hpp"

namespace weft::control_test {
namespace {

using Health = Control;

std::vector<Finding> faults_of(Topology topology) {
  return find_faults(std::make_shared<const Topology>(std::move(topology)));
}

TEST_F(Health, ADeadLeafIsOneProblemUntilItReturnsOrIsAccepted) {
  start();
  EXPECT_EQ(problems(), Words{});
  const model::DeviceId leaf = fabric.at("sw0003").device;
  for (const bool returns : {true, false}) {
    fabric.power_off(leaf);
    settle();
    const Words open = problems();
    ASSERT_EQ(open.size(), 1U) << Json(open);
    EXPECT_TRUE(holds(open[0], "\"sw0003\"") && holds(open[0], "with 4 hosts")) << open[0];
    EXPECT_TRUE(holds(document("topo", {"svg"}), "Missing: 1 switch"));
    EXPECT_EQ(ask("accept", {"sw0008"})["accepted"].size(), 0U) << "only its neighbour";
    returns ? fabric.power_on(leaf) : void(ask("accept", {"sw0003"}));
    settle();
    EXPECT_EQ(problems(), Words{});
  }
}

TEST_F(Health, SwappedCablesAreOneProblem) {
  start();
  const model::PortId one = fabric.at("sw0001[5]"), other = fabric.at("sw0002[6]");
  const model::PortId one_far = *fabric.peer(one), other_far = *fabric.peer(other);
  fabric.plug(one, other_far);
  fabric.plug(other, one_far);
  settle();
  const Words open = problems();
  ASSERT_EQ(open.size(), 1U) << Json(open);
  EXPECT_TRUE(holds(open[0], "port 5 leads to") && holds(open[0], "port 6 leads to")) << open[0];
  EXPECT_EQ(ask("accept")["accepted"].size(), 1U);
  EXPECT_EQ(problems(), Words{});
  EXPECT_EQ(links().size(), 64U);
}

TEST_F(Health, ACableBetweenLeavesIsAProblemOnlyWhileItIsThere) {
  for (const char* host : {"host00007", "host00011"}) fabric.unplug(fabric.at(host));
  start();
  fabric.plug(fabric.at("sw0001[4]"), fabric.at("sw0002[4]"));
  settle();
  ASSERT_EQ(problems().size(), 1U);
  EXPECT_TRUE(holds(problems()[0], "joins two leaves"));
  fabric.unplug(fabric.at("sw0001[4]"));
  settle();
  EXPECT_EQ(problems(), Words{});
}

TEST_F(Health, RebootsAreNoFlapsButALooseCableIs) {
  start();
  for (int round = 0; round < 4; ++round) {
    fabric.reboot(fabric.at("sw0009").device, 2s);
    fabric.reboot(fabric.at("host00009").device, 2s);
    fabric.run_for(20s);
  }
  EXPECT_EQ(problems(), Words{});
  for (int round = 0; round < 5; ++round) {
    for (const char* port : {"sw0001[5]", "host00020"}) fabric.retrain(fabric.at(port), 2s);
    fabric.run_for(6s);
  }
  const Json bad = bad_links();
  ASSERT_EQ(bad.size(), 2U) << bad;
  for (const Json& link : bad) {
    EXPECT_EQ(link["bad"], Json({"flapping"})) << link;
    EXPECT_EQ(link["flaps"], 5) << link;
  }
  EXPECT_EQ(ask("accept")["still_open"].size(), 2U);
  fabric.run_for(21min);
  EXPECT_EQ(problems(), Words{});
}

TEST_F(Health, ASpareSwitchTakesThePlaceOfTheOldOne) {
  start();
  const model::DeviceId spine = fabric.at("sw0009").device;
  model::Device spare = fabric.device(spine);
  spare.info.set(NodeInfo::kNodeGuid, Guid{0x5BA2E});
  for (model::DevicePort& port : spare.ports) port.guid = Guid{0x5BA2E};
  fabric.power_off(spine);
  settle();
  fabric.copy_guids(spine, spare);
  fabric.power_on(spine);
  settle();
  EXPECT_EQ(problems(), Words{});
  EXPECT_EQ(links({"sw0009"}).size(), 8U);
}

TEST_F(Health, ProblemsAcceptancesAndEventsOutliveARestart) {
  const auto scratch = *harness::ScratchFolder::create();
  folder = scratch->path();
  fabric.set_speed(fabric.at("host00013"), model::Speed::kSdr);
  start();
  EXPECT_EQ(ask("accept")["accepted"].size(), 1U);
  fabric.unplug(fabric.at("sw0001[5]"));
  settle();
  const Words open = problems();
  fabric.power_off(fabric.at("host00009").device);
  start();
  EXPECT_EQ(problems(), open);
  EXPECT_EQ(events(), (Words{"election", "discovery", "problem", "accept", "link_down", "election",
                             "host_down"}));

  ask("events", {"0", "0"}, {"follow"});
  fabric.replug(fabric.at("sw0001[5]"));
  settle();
  ASSERT_EQ(lines.size(), 2U);
  EXPECT_EQ(Json::parse(lines[1])["number"], 8);
  EXPECT_TRUE(holds(lines[1], "sw0001") && holds(lines[1], "sw0008")) << lines[1];
}

TEST_F(Health, AStandbyInheritsWhatWasAcceptedAndMissesWhatCameBackAndWentAgain) {
  fabric.set_speed(fabric.at("host00013"), model::Speed::kSdr);
  Options first;
  first.election.priority = 9;
  start(first);
  ControlRig standby{*this, "host00030"};
  standby.start();
  EXPECT_EQ(standby.problems().size(), 1U);

  const model::PortId one = fabric.at("sw0001[5]"), other = fabric.at("sw0002[6]");
  const model::PortId one_far = *fabric.peer(one), other_far = *fabric.peer(other);
  fabric.plug(one, other_far);
  fabric.plug(other, one_far);
  for (const char* leaf : {"sw0004", "sw0005"}) fabric.power_off(fabric.at(leaf).device);
  for (const char* port : {"sw0003[7]", "sw0006[7]"}) fabric.unplug(fabric.at(port));
  settle();
  EXPECT_EQ(ask("accept")["accepted"].size(), 6U);
  settle();
  EXPECT_EQ(standby.problems(), Words{});

  fabric.power_on(fabric.at("sw0005").device);
  fabric.replug(fabric.at("sw0006[7]"));
  settle();
  fabric.power_off(fabric.at("sw0005").device);
  fabric.unplug(fabric.at("sw0006[7]"));
  settle();
  EXPECT_EQ(problems().size(), 2U);
  sm->kill();
  ASSERT_TRUE(standby.sm->becomes(SmState::kMaster, 10s));
  standby.settle();
  const Words open = standby.problems();
  ASSERT_EQ(open.size(), 2U) << Json(open);
  EXPECT_TRUE(holds(open[0], "sw0005") && holds(open[1], "sw0006")) << Json(open);
}

TEST_F(Health, AStandbyFollowsTheFabricThroughItsMirror) {
  fabric.set_speed(fabric.at("host00013"), model::Speed::kSdr);
  start({.election = {.priority = 9}});
  ControlRig standby{*this, "host00030"};
  standby.start();
  ASSERT_EQ(standby.problems().size(), 1U);
  EXPECT_TRUE(standby.ask("accept").contains("error"));

  fabric.set_speed(fabric.at("host00013"), model::Speed::kEdr);
  fabric.retrain(fabric.at("host00013"));
  ask("drain", {"sw0002", "6"});
  settle();
  EXPECT_EQ(standby.problems(), Words{});
  EXPECT_EQ(standby.ask("status")["drained"], ask("status")["drained"]);

  fabric.unplug(fabric.at("sw0001[5]"));
  settle();
  EXPECT_EQ(standby.problems().size(), 1U);
  EXPECT_EQ(standby.ask("status")["counts"]["links"], 63);
  EXPECT_EQ(standby.links({"sw0001:5"})[0]["state"], "down");
  sm->kill();
  ASSERT_TRUE(standby.sm->becomes(SmState::kMaster, 10s));
  standby.settle();
  EXPECT_EQ(standby.ask("who", {"sw0001:5"})["hostlist"], "host[00004-00007]");
  EXPECT_EQ(std::ranges::count(standby.events(), "link_down"), 1);
}

TEST_F(Health, AStandbyWithNoMirrorClaimsNothingAboutTheLinks) {
  fabric.set_speed(fabric.at("host00013"), model::Speed::kSdr);
  fabric.on_gmp = [](Mad& mad) { return mad.get(Mad::kClass) != kMirrorClass; };
  start({.election = {.priority = 9}});
  ControlRig standby{*this, "host00030"};
  standby.launch();
  fabric.run_for(5s);
  EXPECT_EQ(standby.ask("status")["state"], "standby");
  EXPECT_EQ(standby.problems(), Words{});
  EXPECT_TRUE(holds(standby.ask("links")["error"], "ask the master"));
}

TEST_F(Health, TheHostsThatAFailureHitAreKnownAfterARestart) {
  const auto scratch = *harness::ScratchFolder::create();
  folder = scratch->path();
  start();
  fabric.unplug(fabric.at("sw0001[5]"));
  fabric.power_off(fabric.at("sw0005").device);
  settle();
  start();
  EXPECT_EQ(ask("who", {"sw0001:5"})["hostlist"], "host[00004-00007]");
  EXPECT_EQ(ask("who", {"sw0005"})["hostlist"], "host[00020-00023]");
}

TEST_F(Health, TheFirstStoredFormatsOpenAndDamageCostsOnlyItsLines) {
  const auto scratch = *harness::ScratchFolder::create();
  folder = scratch->path();
  const Guid spine = fabric.port(fabric.at("sw0008")).guid;
  ASSERT_TRUE(scratch->write("weft-fabric", fmt::format(R"(weft-fabric 1
switch {0} {0} 13 0 737730303038
switch 0x77 0x77 9 1700000000 6f6c64206c656166
host 0x89 0x88 2 1700000000 6e31204843412d31
switch 0x99 0x99 many
down 0x77 1 0x89 1
down 0x89 1 0x77 1
expected 0x77 5 {0} 12
history 0x77 5 {0} 12 1700000000
hit 0x77 0 0x89
accepted 0x66 0 0x0 0 0 0
up 0x77 200 0x1234 1
)",
                                                        spine)));
  ASSERT_TRUE(scratch->write("weft-events", R"({"format":"weft-events","version":1}
{"number":41,"unix_us":1700000000000000,"kind":"switch_down","text":"Switch down","ends":[]}
{"number":42,"unix_us":17000)"));
  start();
  ASSERT_EQ(problems().size(), 1U);
  EXPECT_TRUE(holds(problems()[0], "\"old leaf\" (0x0000000000000077) is missing since 2023-11-1"));
  EXPECT_EQ(ask("who", {"old leaf"})["adapters"], 1);
  EXPECT_EQ(events().front(), "switch_down");
  EXPECT_EQ(Json::parse(lines[1])["number"], 42);
}

TEST_F(Health, AFolderThatCannotBeWrittenIsAProblemUntilItCan) {
  const auto scratch = *harness::ScratchFolder::create();
  ASSERT_TRUE(scratch->write("cache", "in the way"));
  folder = scratch->path_of("cache");
  start();
  EXPECT_EQ(problems().size(), 1U);
  std::remove(folder.c_str());
  fabric.run_for(5s);
  EXPECT_EQ(problems(), Words{});
  EXPECT_TRUE(holds(harness::contents_of(folder + "/weft-events"), "discovery"));
}

TEST_F(Health, ASwitchThatTheManagerLeavesOutIsOneProblemAndNotReady) {
  start();
  fabric.refuse(fabric.at("sw0009").device, {AttributeId::kLinearForwardingTable, Method::kSet});
  fabric.unplug(fabric.at("sw0001[6]"));
  fabric.run_for(5s);
  ask("accept", {"sw0001:6"});
  const Json status = ask("status");
  EXPECT_EQ(status["problems"].size(), 1U) << status;
  EXPECT_EQ(status["path_rebuild"]["ready"], 11) << status;
  EXPECT_EQ(status["path_rebuild"]["not_ready"].size(), 1U);
}

TEST_F(Health, APortThatIsTreatedAsDownIsNotAMissingLinkAsWell) {
  start();
  fabric.ignore(fabric.at("sw0003").device, {AttributeId::kPortInfo, Method::kGet, 7});
  ask("resweep");
  settle();
  const Words open = problems();
  ASSERT_EQ(open.size(), 1U) << Json(open);
  EXPECT_TRUE(holds(open[0], "ERR 3114")) << open[0];
}

TEST_F(Health, AKnownSwitchThatIsHungAtAStartIsOneProblemAndNotOneForEachLink) {
  const auto scratch = *harness::ScratchFolder::create();
  folder = scratch->path();
  start();
  sm->store()->journal.clear();
  fabric.hang(fabric.at("sw0010").device);
  launch();
  fabric.run_for(20s);
  const Words open = problems();
  ASSERT_EQ(open.size(), 1U) << Json(open);
  EXPECT_TRUE(holds(open[0], "\"sw0010\"") && holds(open[0], "it may be hung")) << open[0];
}

TEST(Shape, GeneratedFabricsHaveNoFaultWhateverIsCut) {
  for (const char* spec : {"tree2:4", "tree2:16", "tree3:4", "tree3:8:3", "torus:4x4x4:1",
                           "torus:5x5:2", "mesh:6x6:1", "dragonfly:5:4", "random:40:4:2"}) {
    for (std::uint64_t seed = 1; seed <= 5; ++seed) {
      const auto topology =
          generate_fabric(spec, {.cut = seed * 0.02, .shuffle = true, .seed = seed});
      for (const Finding& finding : faults_of(*topology))
        ADD_FAILURE() << spec << ": " << finding.text;
    }
  }
}

TEST(Shape, ACableWithinATierOrAcrossOneIsNamedAlone) {
  // tree3:8 has 32 leaves, then 32 spines, then 16 cores.
  const Topology tree = *generate_fabric("tree3:8");
  std::mt19937 random{1};
  for (int round = 0; round < 100; ++round) {
    const auto pick = [&](unsigned first, unsigned count) {
      return NodeRef::to_switch(first + random() % count);
    };
    const auto [one, other] = std::array{
        std::pair{pick(0, 16), pick(16, 16)}, std::pair{pick(32, 16), pick(48, 16)},
        std::pair{pick(0, 32), pick(64, 16)}, std::pair{pick(64, 8), pick(72, 8)}}[round % 4];
    TopologyEditor editor{tree};
    editor.link(one, PortNum{5 + random() % 4}, other, PortNum{5 + random() % 4});
    const auto findings = faults_of(editor.snapshot());
    ASSERT_EQ(findings.size(), 1U) << round;
    EXPECT_EQ(findings[0].kinds, std::vector{FindingKind::kAgainstShape});
    EXPECT_TRUE(holds(findings[0].text, tree.find(one)->label()) &&
                holds(findings[0].text, tree.find(other)->label()));
  }
}

/// Links whose ports offer other rates than they run at, which no topology file can say.
class SlowLinks : public testing::Test {
 protected:
  using Ports = std::vector<std::pair<NodeRef, PortNum>>;

  Ports hosts(HostIndex count) const {
    Ports ports;
    for (HostIndex at = 0; at < count; ++at) ports.emplace_back(NodeRef::to_host(at), PortNum{1});
    return ports;
  }

  Ports uplinks() const {
    Ports ports;
    for (SwitchIndex leaf = 0; leaf < 16; ++leaf) {
      for (unsigned port = 9; port <= 16; ++port)
        ports.emplace_back(NodeRef::to_switch(leaf), PortNum{port});
    }
    return ports;
  }

  void run(const Ports& ports, const char* rate, const char* near_offers, const char* far_offers) {
    for (const auto& [node, number] : ports) {
      Port& near = editor_.edit(node).port(number);
      Port& far = editor_.edit(near.peer).port(near.peer_port);
      for (const auto& [port, offer] : {std::pair{&near, near_offers}, {&far, far_offers}}) {
        PortInfo active;
        LinkKind::named(rate)->write_to(active);
        LinkKind::named(offer)->write_to(port->info);
        const auto copy = [&, port = port](auto... fields) {
          (port->info.set(fields, active.get(fields)), ...);
        };
        copy(PortInfo::kLinkWidthActive, PortInfo::kLinkSpeedActive, PortInfo::kLinkSpeedExtActive);
        port->is_fdr10 = LinkKind::named(rate)->speed == LinkKind::Speed::kFdr10;
      }
    }
  }

  std::size_t slow() { return faults_of(editor_.snapshot()).size(); }

 private:
  TopologyEditor editor_{*generate_fabric("tree2:16")};
};

TEST_F(SlowLinks, AnOlderAdapterAtItsFullRateIsSound) {
  run(hosts(1), "4xFDR", "4xFDR", "4xEDR");
  EXPECT_EQ(slow(), 0U);
  run(hosts(1), "4xQDR", "4xFDR", "4xEDR");
  EXPECT_EQ(slow(), 1U);
  run(hosts(1), "4xFDR", "4xEDR", "4xFDR");
  EXPECT_EQ(slow(), 1U) << "its switch's port or its cable holds it back";
}

TEST_F(SlowLinks, Fdr10IsSlowOnlyAmongFdr) {
  run(uplinks(), "4xFDR10", "4xFDR", "4xFDR");
  EXPECT_EQ(slow(), 0U);
  run(uplinks(), "4xFDR", "4xFDR", "4xFDR");
  run({uplinks().front()}, "4xFDR10", "4xFDR", "4xFDR");
  EXPECT_EQ(slow(), 1U);
}

TEST_F(SlowLinks, Hdr100OnUnsplitPortsIsSlowOnlyAmongFullHdr) {
  run(hosts(128), "2xHDR", "4xHDR", "4xHDR");
  run(hosts(3), "4xEDR", "4xHDR", "4xHDR");
  EXPECT_EQ(slow(), 0U);
  run(hosts(128), "1xHDR", "4xHDR", "4xHDR");
  EXPECT_EQ(slow(), 128U);
  run(hosts(128), "4xHDR", "4xHDR", "4xHDR");
  run(hosts(1), "2xHDR", "4xHDR", "4xHDR");
  EXPECT_EQ(slow(), 1U);
  run(uplinks(), "2xHDR", "4xHDR", "4xHDR");
  EXPECT_EQ(slow(), 1U + 128U) << "switches have no such limit";
}

TEST(RealClusters, TheHealthyOnesHaveNoProblemAndTheOthersOnlyTheirSlowLinks) {
  for (const auto& [name, slow] : {std::pair{"fabrics/topograph", 0},
                                   {"fabrics/fdr-2014", 0},
                                   {"fabrics/plafrim2-a", 0},
                                   {"large-fabrics/selene-storage", 0},
                                   {"large-fabrics/selene-compute", 0},
                                   // DDR among 280 like adapters at QDR.
                                   {"fabrics/avakas", 1},
                                   // SDR between two QDR switches. Five older adapters are sound.
                                   {"fabrics/plafrim", 1},
                                   // Two links of one lane.
                                   {"fabrics/voltaire-manpage", 2},
                                   // SDR among 22 like adapters at QDR.
                                   {"fabrics/plafrim2-b", 1}}) {
    const auto topology = load_fabric(fmt::format("{}/{}.topo", WEFT_SHARED_DIR, name));
    if (!topology) GTEST_SKIP() << topology.error().message;
    const auto findings = faults_of(*topology);
    EXPECT_EQ(findings.size(), slow) << name << ": " << (findings.empty() ? "" : findings[0].text);
  }
}

}  // namespace
}  // namespace weft::control_test
