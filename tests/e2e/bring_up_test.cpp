#include <csignal>
#include <filesystem>

#include "e2e/on_ibsim.hpp"
#include "weft/fabric/generators.hpp"
#include "weft/fabric/state_files.hpp"
#include "weft/routing/quality.hpp"

namespace weft::e2e {
namespace {

using BringUp = OnIbsim;

LidBook stored_lids(const std::string& cache) {
  std::vector<std::string> warnings;
  LidBook book = StateFiles{cache}.load(warnings).lids;
  EXPECT_EQ(warnings, std::vector<std::string>{});
  return book;
}

TEST_F(BringUp, TheStandardToolsSeeAWorkingFabricThatOutlivesTheManager) {
  boot("tree3:4");
  const Manager& weft = bring_up();
  const std::string master = tool({"sminfo"}, "host00015 HCA-1");
  EXPECT_TRUE(contains(master, "sm guid 0x2c90300000001"));
  EXPECT_TRUE(contains(master, "SMINFO_MASTER"));
  EXPECT_TRUE(contains(trace("host00003", "host00012"), "To ca {0x0002c903000000c0}"));

  EXPECT_EQ(weft.process->stop(kPatience), 0);
  EXPECT_TRUE(contains(weft.said(), "Exiting SM"));
  EXPECT_EQ(must(harness::audit(*simulator_)).faults, Words{});
  EXPECT_TRUE(stored_lids(folder().path_of("weftsm")) == lids());
}

TEST_F(BringUp, OneSweepExitsWithTheFabricUpAndItsLidsStored) {
  boot("torus:3x3:1");
  EXPECT_EQ(start({"weftsm", "-o"}).process->wait(kPatience), 0);
  EXPECT_EQ(must(harness::audit(*simulator_)).faults, Words{});
  EXPECT_TRUE(stored_lids(folder().path_of("weftsm")) == lids());
}

TEST_F(BringUp, APulledCableIsRoutedRoundAndUsedAgainOnceItIsBack) {
  boot("tree2:8");
  const Manager& weft = bring_up();
  const Routes whole = wait_for_health();
  const std::string cable = harness::console_name(node("sw0003"), PortNum{6});

  must(simulator_->console("Unlink " + cable));
  const PathChanges changes = compare_paths(whole, wait_for_health());
  EXPECT_GT(changes.broken, 0U);
  EXPECT_EQ(changes.intact_moved, 0U);

  must(simulator_->console("ReLink " + cable));
  wait_for_quiet(weft);
  EXPECT_TRUE(harness::wait_until([&] { return wait_for_health().lfts == whole.lfts; }, kPatience));
}

TEST_F(BringUp, AHostThatReturnsBlankGetsItsLidBack) {
  boot("tree2:4");
  bring_up();
  const LidBook before = lids();
  const std::string host = harness::console_name(node("host00005"), PortNum{1});
  must(simulator_->console("Clear " + host));
  must(simulator_->console("ReLink " + host));
  wait_for_health();
  EXPECT_TRUE(lids() == before);
}

TEST_F(BringUp, SighupFindsAChangeThatRaisedNoTrap) {
  boot("tree2:4");
  const Manager& weft = bring_up();
  const LidBook before = lids();
  wait_for_quiet(weft);
  must(simulator_->console("Baselid " + harness::console_name(node("host00005"), PortNum{1}) +
                           " 99"));
  ASSERT_NE(must(harness::audit(*simulator_)).faults, Words{});

  weft.process->signal(SIGHUP);
  wait_for_health();
  EXPECT_TRUE(lids() == before);
}

TEST_F(BringUp, LmcGivesEachHostARangeAndRoutesAllOfIt) {
  boot("tree2:8");
  bring_up({"-l", "2"});
  const LidBook book = lids();
  topology_.for_each_node([&](NodeRef ref, const Node& each) {
    const LidRange range = book.at(each.port_guid());
    EXPECT_EQ(range.last.value() - range.first.value(), ref.is_host() ? 3 : 0) << each.label();
  });
  EXPECT_TRUE(contains(trace("host00001", "host00030"), "To ca"));
}

TEST_F(BringUp, ADamagedGuid2lidLineIsNamedAndTheOthersAreKept) {
  boot("tree2:4");
  const Guid host = node("host00003").port_guid();
  const Guid leaf = node("sw0002").port_guid();
  must(folder().write(
      "weftsm/guid2lid",
      fmt::format("{} 0x0100 0x0100\n\n0x12 oops\n\n{} 0x0200 0x0200\n", host, leaf)));
  EXPECT_TRUE(contains(bring_up().said(), "guid2lid:3:"));
  EXPECT_EQ(lids().at(host).first, Lid{0x100});
  EXPECT_EQ(lids().at(leaf).first, Lid{0x200});
}

TEST_F(BringUp, HostsWithTwoPortsRoutersAndLoopedCablesWork) {
  TopologyEditor editor;
  const NodeRef left = editor.add_switch("left", 8);
  const NodeRef right = editor.add_switch("right", 8);
  editor.link(left, right);
  editor.link(right, right);
  for (const auto& [name, guid] : {std::pair{"head", Guid{0x100}}, {"store", Guid{0x200}}}) {
    editor.link(editor.add_host(name, guid, PortNum{1}, 2), left);
    editor.link(editor.add_host(name, guid, PortNum{2}, 2), right);
  }
  editor.link(editor.add_router("gateway"), right);
  boot(editor.snapshot());
  bring_up();
  EXPECT_EQ(lids().size(), 7U);
  EXPECT_TRUE(contains(trace("0x201", "0x102"), "portnum 2"));
  EXPECT_TRUE(contains(trace("0x201", "gateway"), "To router"));
}

TEST_F(BringUp, TwoHostsBackToBack) {
  TopologyEditor editor;
  const NodeRef near = editor.add_host("near");
  editor.link(near, editor.add_host("far"));
  boot(editor.snapshot());
  bring_up();
  EXPECT_TRUE(contains(tool({"sminfo"}, "far"), "SMINFO_MASTER"));
}

TEST_F(BringUp, TheManagerCanRunOnASwitch) {
  Topology fabric = must(generate_fabric("tree2:4"));
  fabric.manager = NodeRef::to_switch(4);
  boot(fabric);
  bring_up();
  EXPECT_TRUE(contains(tool({"sminfo"}, "host00007 HCA-1"), "sm guid 0x2c90200000040"));
  must(simulator_->console("Unlink " + harness::console_name(node("sw0004"), PortNum{2})));
  wait_for_health();
}

TEST_F(BringUp, RealClusters) {
  if (!std::filesystem::exists(WEFT_SHARED_DIR "/fabrics")) GTEST_SKIP() << "no real fabrics here";
  for (const auto& entry : std::filesystem::directory_iterator{WEFT_SHARED_DIR "/fabrics"}) {
    SCOPED_TRACE(entry.path());
    boot(entry.path());
    bring_up();
  }
}

TEST_F(BringUp, ABadFlagOrAMissingPortIsRefusedBeforeAnythingIsWritten) {
  boot("tree2:4");
  for (const auto& [command, named] : {std::pair{Words{"weftsm", "--frobnicate"}, "frobnicate"},
                                       {Words{"weftsm", "-l", "8"}, "lmc"},
                                       {Words{"weftsm", "-g", "0xabcdef"}, "abcdef"}}) {
    const Manager& weft = start(command);
    EXPECT_GT(weft.process->wait(kPatience), 0) << named;
    EXPECT_LT(weft.process->status(), 128) << named;
    EXPECT_TRUE(contains(weft.process->output(), named));
  }
  EXPECT_EQ(simulator_->traffic().sets, 0U);
}

}  // namespace
}  // namespace weft::e2e
