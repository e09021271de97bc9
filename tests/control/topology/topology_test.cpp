#include <random>
#include <regex>

#include "control/rig.hpp"
#include "weft/base/text.hpp"
#include "weft/control/names.hpp"
#include "weft/control/topology/cabling_plan.hpp"
#include "weft/control/topology/formats.hpp"
#include "weft/fabric/topology_edit.hpp"
#include "weft/fabric/topology_file.hpp"

namespace weft::control_test {
namespace {

/// As Slurm reads a list.
std::set<std::string> expanded(const std::string& list) {
  std::set<std::string> names;
  const std::regex item{R"(([^,\[]+)(\[([^\]]+)\])?)"};
  for (std::sregex_iterator match{list.begin(), list.end(), item}; match != std::sregex_iterator{};
       ++match) {
    const std::string ranges = (*match)[3];
    if (ranges.empty()) names.insert((*match)[1]);
    for (const std::string_view range : split(ranges, ",")) {
      const auto ends = split(range, "-");
      for (auto number = *parse_unsigned(ends.front(), 10);
           number <= *parse_unsigned(ends.back(), 10); ++number)
        names.insert(fmt::format("{}{:0{}}", match->str(1), number, ends.front().size()));
    }
  }
  return names;
}

Words differences(const std::string& plan, const Topology& fabric) {
  const auto parsed = parse_cabling_plan({"plan", plan});
  if (!parsed) return {parsed.error().message};
  Words lines;
  for (const auto& [kind, text] : compare_cabling(*parsed, fabric))
    lines.push_back(
        std::regex_replace(fmt::format("{} {}", kind, text), std::regex{R"( \(0x\w+\)|")"}, ""));
  return lines;
}

TEST(Hostlist, ExpandsToTheNamesThatItWasMadeFrom) {
  EXPECT_EQ(hostlist({"n10", "login", "n8", "n9", "n9", "gpu01", "gpu02", "gpu04"}),
            "gpu[01-02,04],login,n[8-10]");
  std::mt19937 random{1};
  for (int round = 0; round < 200; ++round) {
    std::set<std::string> names;
    while (names.size() < 30) {
      const char* prefix = std::array{"n", "r1n", "n-", "7"}[random() % 4];
      names.insert(random() % 20 == 0
                       ? prefix
                       : fmt::format("{}{:0{}}", prefix, random() % 14, 1 + random() % 3));
    }
    const std::string list = hostlist({names.begin(), names.end()});
    ASSERT_EQ(expanded(list), names) << list;
  }
  for (const char* name : {"a,b x", "n[1-9] x", "-rf x", "$(id) x", "a\nb", "", "ALL x",
                           "MT4129 ConnectX7 Mellanox Technologies"})
    EXPECT_EQ(host_name(name), std::nullopt) << name;
}

TEST(TopologyFormats, SlurmGetsOneEntryForEachLeafAndPodAndOneRoot) {
  const std::string text = *export_topology(*generate_fabric("tree3:4"), {}, "slurm");
  EXPECT_EQ(std::ranges::count(text, '\n'), 1 + 8 + 4 + 1) << text;
  for (const char* line :
       {"SwitchName=sw0001 Nodes=host[00002-00003]\n", "SwitchName=sw0008 Switches=sw[0000-0001]\n",
        "SwitchName=sw0016 Switches=sw[0008,0010,0012,0014]\n"})
    EXPECT_TRUE(holds(text, line)) << text;
  EXPECT_TRUE(holds(*export_topology(*generate_fabric("torus:3x3:1"), {}, "slurm"),
                    "SwitchName=fabric Switches=sw[0000-0008]\n"));
}

TEST(TopologyFormats, HostileNamesStayText) {
  TopologyEditor editor{*generate_fabric("tree2:4")};
  editor.edit(NodeRef::to_switch(1)).description = "\"];<b>&\n\\N";
  editor.edit(NodeRef::to_host(2)).description = "x\nSwitchName=evil y";
  editor.link(NodeRef::to_switch(1), PortNum{3}, NodeRef::to_switch(4), PortNum{2},
              {1, LinkKind::Speed::kSdr});
  const auto topology = std::make_shared<const Topology>(editor.snapshot());
  for (const char* format : {"slurm", "dot", "svg"}) {
    const std::string text = *export_topology(*topology, find_faults(topology), format);
    for (const char* raw : {"<b>", "\"];<", "evil", "&\n"}) EXPECT_FALSE(holds(text, raw)) << text;
    EXPECT_EQ(holds(text, "runs at 1xSDR"), format != std::string{"slurm"}) << text;
  }
  EXPECT_FALSE(export_topology(*topology, {}, "png"));
}

TEST(TopologyFormats, ALargeTreeIsAFewBoxes) {
  const std::string text = *export_topology(*generate_fabric("tree3:28"), {}, "dot");
  EXPECT_TRUE(holds(text, "392 switches, 28 pods") && holds(text, "196 switches, 14 planes"))
      << text;
}

TEST(CablingDiff, NamesEachChangeOnce) {
  const Topology saved = *generate_fabric("tree2:8");
  const std::string plan = format_topology(saved);
  EXPECT_EQ(differences(plan, saved), Words{});
  const auto sw = NodeRef::to_switch;
  TopologyEditor editor{saved};
  editor.unlink(sw(0), PortNum{5});
  editor.link(sw(1), PortNum{5}, sw(9), PortNum{2});
  editor.link(sw(1), PortNum{6}, sw(8), PortNum{2});
  editor.link(sw(2), PortNum{5}, sw(8), PortNum{3}, {1, LinkKind::Speed::kEdr});
  editor.remove(NodeRef::to_host(13));
  editor.link(editor.add_host("spare HCA-1"), PortNum{1}, sw(8), PortNum{1});
  editor.edit(NodeRef::to_host(17)).info.set(NodeInfo::kPortGuid, Guid{0x77});
  editor.remove(sw(7));
  editor.drop_unreachable();
  EXPECT_EQ(differences(plan, editor.snapshot()),
            (Words{"miscabled sw0008 port 1 leads to spare HCA-1 port 1, not sw0000 port 5",
                   "miscabled sw0001 port 5 leads to sw0009 port 2, not sw0008 port 2",
                   "miscabled sw0008 port 2 leads to sw0001 port 6, not sw0001 port 5",
                   "missing sw0007, with 4 hosts", "missing host00013 HCA-1 at sw0003 port 2",
                   "replaced host00017 HCA-1 has the name of host00017 HCA-1",
                   "slower sw0002 port 5 to sw0008 port 3 runs at 1xEDR, not 4xEDR"}));
  EXPECT_EQ(differences(format_topology(editor.snapshot()), saved).size(), 7U);
}

TEST(CablingDiff, AnNdtListIsComparedAsFarAsItGoes) {
  TopologyEditor editor{*generate_fabric("tree2:4")};
  editor.edit(NodeRef::to_switch(0)).description = "MF0;leaf-a:MQM8700/U1";
  const Topology fabric = editor.snapshot();
  const std::string heading = "\xEF\xBB\xBF#StartDevice,StartPort,EndDevice,EndPort,LinkType\r\n";
  const std::string first = "host00000,host00000 HCA-1,LEAF-A,Port 1, Data\r\n\r\n";
  EXPECT_EQ(differences(heading + first + "\"leaf-a\", 2 ,host00001,Port 1\r\n", fabric), Words{});
  EXPECT_EQ(
      differences("Hall 2;;\nEndDevice;EndPort;StartDevice;StartPort\nsw0004;1;leaf-a;3", fabric)
          .size(),
      4U);
  EXPECT_EQ(differences("Start Device,start_port,End-Device,End Port\n" + first, fabric),
            differences(heading + first, fabric));
  EXPECT_EQ(differences(heading + first, fabric),
            Words{"new host00001 HCA-1 at MF0;leaf-a:MQM8700/U1 port 2"});
  EXPECT_EQ(
      differences(heading + first + "host00002,HCA-1,leaf-a,Port 2\nleaf-z,Port 1,leaf-y,Port 1",
                  fabric)
          .size(),
      4U);
  EXPECT_TRUE(differences(heading + first + "leaf-a,Port 0,sw0004,Port 1", fabric)[0].starts_with(
      "plan:4: \"Port 0\""));
  EXPECT_TRUE(differences(heading + "leaf-a,Port 1", fabric)[0].starts_with("plan:2: expected"));
}

}  // namespace
}  // namespace weft::control_test
