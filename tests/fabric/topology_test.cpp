#include <gtest/gtest.h>

#include <filesystem>
#include <random>

#include "weft/fabric/lid_assignment.hpp"
#include "weft/fabric/topology_edit.hpp"
#include "weft/fabric/topology_file.hpp"

namespace weft {
namespace {

// Checks on the way that each link is the same from both ends.
std::size_t count_links(const Topology& topology) {
  std::size_t ends = 0;
  topology.for_each_node([&](NodeRef ref, const Node& node) {
    for (std::size_t position = 0; position < node.ports.size(); ++position) {
      const Port& port = node.ports[position];
      if (!port.peer) continue;
      const Port& far = topology.find(port.peer)->port(port.peer_port);
      EXPECT_TRUE(far.peer == ref && far.peer_port == node.number_of(position));
      EXPECT_EQ(LinkKind::of(far.info), LinkKind::of(port.info));
      ++ends;
    }
  });
  return ends / 2;
}

Topology parsed(const std::string& text) {
  Result<Topology> topology = parse_topology({"f", text});
  EXPECT_TRUE(topology) << topology.error().message;
  return topology ? *topology : Topology{};
}

TEST(Generators, BuildEachShapeInOnePieceAndFilesKeepIt) {
  struct Shape {
    const char* spec;
    std::size_t switches, hosts, switch_links;
  };
  for (const Shape& shape : {Shape{"tree2:8", 12, 32, 32},
                             {"tree3:4", 20, 16, 32},
                             {"tree3:8:4", 40, 64, 128},
                             {"torus:3x4x2:2", 24, 48, 60},
                             {"MESH:3X3:1", 9, 9, 12},
                             {"mesh:1:2", 1, 2, 0},
                             {"dragonfly:3:2", 12, 12, 18},
                             {"random:10:4:1", 10, 10, 20}}) {
    SCOPED_TRACE(shape.spec);
    const Topology whole = *generate_fabric(shape.spec);
    EXPECT_EQ(whole.switches.size(), shape.switches);
    EXPECT_EQ(whole.hosts.size(), shape.hosts);
    EXPECT_EQ(count_links(whole), shape.hosts + shape.switch_links);
    EXPECT_EQ(whole.find(whole.manager)->description, "host00000 HCA-1");

    const Topology worn = *generate_fabric(shape.spec, {.cut = 0.7, .shuffle = true, .seed = 3});
    EXPECT_LE(count_links(worn), shape.hosts + shape.switch_links * 3 / 4 + 2);
    EXPECT_EQ(reachable_nodes(worn).size(), shape.switches + shape.hosts);
    const std::string text = format_topology(with_lids(worn));
    EXPECT_EQ(format_topology(with_lids(parsed(text))), text);
  }
}

TEST(Generators, FollowTheSeedAndRefuseNonsense) {
  const auto text = [](std::uint64_t seed) {
    return format_topology(*generate_fabric("random:12:4:1", {.seed = seed}));
  };
  EXPECT_EQ(text(1), text(1));
  EXPECT_NE(text(1), text(2));
  for (const char* spec :
       {"", "tree2", "ring:4", "tree2:0", "tree2:7", "tree2:-2", "tree2:4:4", "tree2:256",
        "tree3:4:5", "tree3:100000", "torus:4x4", "torus:x:1", "mesh:99999x99999x99999x99999:1",
        "dragonfly:100000:1", "dragonfly:40000:1", "random:1:2:1", "random:50000:100000:1"}) {
    EXPECT_FALSE(generate_fabric(spec)) << spec;
  }
  EXPECT_FALSE(generate_fabric("tree2:4", {.cut = 1}));
}

constexpr std::string_view kSite = R"(# Topology file
Chassis 1 (guid 0x99)
vendid=0x2c9
sysimgguid=0x99   # Chassis 1
switchguid=0x10(10)
Switch 8 "S-0000000000000010"  # "lid 9 "top" # of rack" base port 0 lid 6 lmc 0
[1][ext 5] "H-0000000000000020"[2](2f)  # "n1" lid 4 4xNDR
[2] "H-0000000000000020"[1](21)  # "n1" lid 8 2xHDR
[3] "R-0000000000000030"[1](31)  # "gateway" lid 12 12xFDR10
[7] "S-0000000000000010"[8]  # "top" lid 6 1xSDR
[8] "S-0000000000000010"[7]  # "top" lid 6 4xEDR

Non-Chassis Nodes
caguid=0x20
Ca 2 "H-0000000000000020"  # "n1"
[2](2f) "S-0000000000000010"[1][ext 5]  # lid 4 lmc 2 "lid 9" lid 6 4xNDR
[1](21) "S-0000000000000010"[2]  # lid 8 lmc 2 "top" lid 6 2xHDR

Rt 1 "R-0000000000000030"  # "gateway"
[1](31) "S-0000000000000010"[3]  # lid 12 lmc 0 "top" lid 6 12xFDR10
)";

TEST(TopologyFile, ReadsWhatIbnetdiscoverPrints) {
  const Topology site = with_lids(parsed(std::string{kSite}), {.lmc = 2});
  ASSERT_EQ(site.hosts.size(), 3U);
  EXPECT_EQ(count_links(site), 4U);
  const Node& top = *site.find(site.manager);
  EXPECT_EQ(top.description, R"(lid 9 "top" # of rack)");
  EXPECT_EQ(top.lid, Lid{6});
  EXPECT_EQ(top.info.get(NodeInfo::kSystemImageGuid), Guid{0x99});
  EXPECT_FALSE(top.switch_info.get(SwitchInfo::kEnhancedPort0));
  for (const auto& [port, kind] :
       {std::pair{1, "4xNDR"}, {2, "2xHDR"}, {3, "12xQDR"}, {8, "1xSDR"}}) {
    EXPECT_EQ(LinkKind::of(top.port(PortNum{port}).info).name(), kind);
  }
  const Node& second = *site.find(top.port(PortNum{1}).peer);
  EXPECT_EQ(second.port_guid(), Guid{0x2f});
  EXPECT_EQ(second.number_of(0), PortNum{2});
  EXPECT_EQ(second.node_guid(), site.hosts[0]->node_guid());
  EXPECT_EQ(site.hosts[0]->lid, Lid{8});
  EXPECT_EQ(site.hosts[2]->info.get(NodeInfo::kNodeType), NodeType::kRouter);
  EXPECT_EQ(site.hosts[2]->node_guid(), Guid{0x30});
  EXPECT_EQ(parsed(format_topology(site)).switches[0]->description, top.description);
}

TEST(TopologyFile, ReadsIbsimsDialectHoweverItWasSaved) {
  const Topology net = parsed(
      "\xEF\xBB\xBFspeed = 7\r\nHCA\t2 \"a\"\r\n [2] \"sw\" [3] w=8\r\n\r\nhcaguids+0x10\r\n"
      "hca 1 \"b\"\r\n[1] \"sw\" e=3\r\nswitch 4 \"sw\"\r\n[3] \"a\"[2] w=8\r\n[1] \"b\" e=3");
  ASSERT_EQ(count_links(net), 2U);
  EXPECT_EQ(net.find(net.manager)->label(), R"("a" (0x0000000000100002))");
  EXPECT_EQ(net.hosts[1]->node_guid(), Guid{0x100010});
  EXPECT_EQ(net.switches[0]->node_guid(), Guid{0x200000});
  EXPECT_EQ(LinkKind::of(net.hosts[0]->end_port().info).name(), "12xQDR");
  EXPECT_EQ(LinkKind::of(net.hosts[1]->end_port().info).name(), "4xEDR");
}

TEST(TopologyFile, PassesOverWhatTheTerminalAddedOrLost) {
  const std::string clean = format_topology(*generate_fabric("tree2:4"));
  std::string without_tabs = clean;
  std::erase(without_tabs, '\t');
  for (const char* noise :
       {"[admin@head ~]# ibnetdiscover", "switch01 [standalone: master] # ", "ca1:~ # exit",
        "src/query_smp.c:199; umad (DR path 0,1,9 Attr 0x11:0) bad status 110", "TERM=xterm",
        "=~=~=~= log 2027.01.02 =~=~=~=", "[1]+ Done sh -c \"sleep 1\"", "module load ofed"}) {
    EXPECT_EQ(format_topology(parsed(fmt::format("{0}\r\n{1}{0}", noise, without_tabs))), clean)
        << noise;
  }
}

TEST(TopologyFile, ReadsAListOfPorts) {
  const Topology net = parsed(
      "$ ibnetdiscover -p\n"
      "CA  5  2 0x22 2x HDR - SW  3  1 0x40 ( 'n2 mlx5_0' - 'it's a leaf' )\n"
      "SW  3  8 0x40 4x SDR                 'it's a leaf'\n"
      "SW  3  2 0x40 4x EDR - CA  1  1 0x11 ( 'it's a leaf' - 'n1' )\n"
      "SW  3  1 0x40 2x HDR - CA  5  2 0x22 ( 'it's a leaf' - 'n2 mlx5_0' )\n"
      "CA  1  1 0x11 4x EDR - SW  3  2 0x40 ( 'n1' - 'it's a leaf' )\n");
  ASSERT_EQ(count_links(net), 2U);
  EXPECT_EQ(net.find(net.manager)->label(), R"("n1" (0x0000000000000011))");
  const Node& leaf = *net.switches.at(0);
  EXPECT_EQ(leaf.description, "it's a leaf");
  EXPECT_EQ(leaf.ports.size(), 9U);
  const Node& second = *net.find(leaf.port(PortNum{1}).peer);
  EXPECT_EQ(second.number_of(0), PortNum{2});
  EXPECT_EQ(second.end_port().info.get(PortInfo::kLid), Lid{5});
  EXPECT_EQ(LinkKind::of(second.end_port().info).name(), "2xHDR");
}

TEST(TopologyFile, NamesTheLineAndTheCause) {
  const std::string top = "Switch 2 \"s\"\n";
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"# nothing", "f: no nodes"},
           {"[1] \"s\"[1]", "f:1: a port before"},
           {"Switch 255 \"s\"", "f:1: expected a port count"},
           {"Switch 2 \u201Cs\u201D", "f:1: expected the node's id"},
           {"Switch 2 \"s\" # \"s\" lid 49152", "f:1: LID 49152 is above"},
           {"caguid=2c9", "f:1: \"2c9\" is not a number"},
           {"include \"other\"", "f:1: ibsim's include"},
           {top + "[1] \"t\"[1]\nSwich 2 \"t\"", "f:2: the file has no node \"t\""},
           {"SW 1 2 0x3 4x EDR - SW 1", "f:1: expected the peer"},
           {top + top, "f:2: \"s\" is on line 1 already"},
           {top + "switchguid=0x200000\nSwitch 2 \"t\"", "f:3: node GUID"},
           {top + "[3] \"s\"[1]", "f:2: port 3 on a node with 2"},
           {top + "[1] \"s\"[0]", "f:2: port \"0\" is not"},
           {top + "[1] \"s\"[9]", "f:2: port 9 of \"s\""},
           {top + "[1] \"s\"[1]", "f:2: port 1 is linked to itself"},
           {top + "[1] \"t\"[1]", "f:2: the file has no node \"t\""},
           {top + "[1] \"s\"[2]", "f:2: one-sided link"},
           {top + "[1] \"s\"[2]\n[2] \"t\"[1]", "f:2: one-sided link: line 3"},
           {top + "[1] \"s\"[2]\n[1] \"s\"[2]", "f:3: port 1 is on line 2"}}) {
    const auto topology = parse_topology({"f", text});
    ASSERT_FALSE(topology) << text;
    EXPECT_TRUE(topology.error().message.starts_with(message)) << topology.error().message;
  }
}

TEST(TopologyFile, DamageGivesAnErrorOrASoundTopology) {
  std::mt19937 random{1};
  for (int round = 0; round < 3000; ++round) {
    std::string text{kSite};
    text.replace(random() % text.size(), random() % 4, 1, text[random() % text.size()]);
    if (const auto topology = parse_topology({"f", text})) {
      EXPECT_EQ(count_links(parsed(format_topology(*topology))), count_links(*topology));
    } else {
      EXPECT_TRUE(topology.error().message.starts_with("f:"));
    }
  }
}

TEST(TopologyFile, ReadsRealClusters) {
  if (!std::filesystem::exists(WEFT_SHARED_DIR "/fabrics")) GTEST_SKIP() << "no real fabrics here";
  for (const auto& entry : std::filesystem::directory_iterator{WEFT_SHARED_DIR "/fabrics"}) {
    const auto site = load_fabric(entry.path());
    ASSERT_TRUE(site) << site.error().message;
    EXPECT_EQ(reachable_nodes(*site).size(), site->switches.size() + site->hosts.size());
    EXPECT_EQ(count_links(parsed(format_topology(*site))), count_links(*site));
  }
}

TEST(TopologyEditor, SharesWhatItDoesNotChangeAndSparesSnapshots) {
  const Topology base = *generate_fabric("tree2:4");
  TopologyEditor editor{base};
  editor.unlink(NodeRef::to_switch(1), PortNum{3});
  const Topology one_lost = editor.snapshot();
  EXPECT_GT(one_lost.generation, base.generation);
  EXPECT_EQ(one_lost.hosts, base.hosts);
  for (SwitchIndex index = 0; index < base.switches.size(); ++index) {
    EXPECT_EQ(one_lost.switches[index] != base.switches[index], index == 1 || index == 4);
  }
  EXPECT_EQ(editor.drop_unreachable(), 0U);
  editor.remove(NodeRef::to_switch(5));
  EXPECT_EQ(editor.drop_unreachable(), 3U);
  EXPECT_EQ(count_links(editor.current()), 9U);
  EXPECT_EQ(count_links(one_lost), 15U);
  EXPECT_EQ(count_links(base), 16U);
}

TEST(FindNode, TakesNamesGuidsAndLids) {
  const Topology site = with_lids(parsed(std::string{kSite}), {.lmc = 2});
  for (const char* name : {"gateway", "GATEWAY", "0x30", "0x31", "0000000000000031", "12", "15"}) {
    const auto found = find_node(site, name);
    EXPECT_TRUE(found && *found == NodeRef::to_host(2)) << name;
  }
  EXPECT_NE(find_node(site, "n1").error().message.find("fits 2 ports"), std::string::npos);
  EXPECT_FALSE(find_node(site, "0"));
  EXPECT_EQ(*find_node(*generate_fabric("tree2:4"), "host00003"), NodeRef::to_host(3));
}

}  // namespace
}  // namespace weft
