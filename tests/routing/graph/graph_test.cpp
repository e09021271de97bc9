#include "routing/balance/link_loads.hpp"
#include "routing/engines/routed_fabric.hpp"
#include "routing/graph/switch_graph.hpp"

namespace weft::test {
namespace {

constexpr LinkKind kHdr{.speed = LinkKind::Speed::kHdr};

void retrain(TopologyEditor& editor, NodeRef node, PortNum number, LinkKind kind) {
  const Port port = editor.current().find(node)->port(number);
  editor.link(node, number, port.peer, port.peer_port, kind);
}

TopologyPtr shared(TopologyEditor& editor) {
  return std::make_shared<const Topology>(editor.snapshot());
}

TEST(Network, RemembersALostLinkWhichTheSwitchGraphLeavesOut) {
  SmallTree tree{3, 2, 2};
  const TopologyPtr whole = tree.topology();
  const Network before{whole};
  TopologyEditor editor{*whole};
  editor.unlink(tree.leaves[1], PortNum{2});
  Network network = before;
  ASSERT_TRUE(network.advance(shared(editor), {}));

  EXPECT_EQ(network.changes_since(before).lost.size(), 2U);
  EXPECT_EQ(network.cabling, before.cabling);
  EXPECT_EQ(SwitchGraph{network}.links.size(), 10U);
  EXPECT_EQ(SwitchGraph{network.without_faults()}.links.size(), 12U);

  const Network broken = network;
  ASSERT_TRUE(network.advance(whole, {}));
  EXPECT_EQ(network.changes_since(broken).regained.size(), 2U);
  EXPECT_FALSE(network.has_faults());
}

TEST(Network, CarriesALinksPresentAndBestRate) {
  SmallTree tree{2, 2, 2};
  TopologyEditor editor{*tree.topology()};
  const Network before{shared(editor)};
  retrain(editor, tree.leaves[0], PortNum{1}, {.width = 1});
  Network network = before;
  ASSERT_TRUE(network.advance(shared(editor), {}));
  const Exit exit = network.cabling->exit(tree.leaves[0].index, 1);
  EXPECT_EQ(network.slowness()[exit], 4 * network.cabling->slowness[exit]);
  EXPECT_EQ(network.changes_since(before).retrained.size(), 2U);
}

TEST(Network, AFewSlowHostsMakeNoOtherHeavy) {
  SmallTree tree{4, 2, 4};
  retrain(tree.editor, tree.hosts[5], PortNum{1}, {.width = 1});
  EXPECT_FALSE(Network{tree.topology()}.by_host_rate());
}

TEST(Network, WeighsHostsByTheirRatesOnRequest) {
  SmallTree tree{2, 1, 4};
  for (const unsigned host : {0U, 1U, 4U}) retrain(tree.editor, tree.hosts[host], PortNum{1}, kHdr);
  const Network network{tree.topology()};
  const std::vector<Lft> tables = routed(network.topology).routes.lfts;
  const Exit uplink = network.cabling->exit(tree.leaves[0].index, 1);
  EXPECT_EQ(LinkLoads(network, tables)[uplink], 4 * 4);
  EXPECT_EQ(LinkLoads(network.by_host_rate().value(), tables)[uplink], 6 * 5);
}

}  // namespace
}  // namespace weft::test
