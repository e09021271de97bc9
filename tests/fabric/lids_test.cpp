#include <gtest/gtest.h>

#include <filesystem>
#include <random>
#include <set>

#include "harness/places.hpp"
#include "weft/fabric/generators.hpp"
#include "weft/fabric/lft.hpp"
#include "weft/fabric/lid_assignment.hpp"
#include "weft/fabric/state_files.hpp"
#include "weft/fabric/topology_edit.hpp"

namespace weft {
namespace {

using namespace std::string_literals;

LidRange lids(unsigned first, unsigned count = 1) { return {Lid{first}, Lid{first + count - 1}}; }

// Four leaves with two hosts each, and two spines.
class Lids : public testing::Test {
 protected:
  Node& host(HostIndex index) { return fabric_.edit(NodeRef::to_host(index)); }
  PortInfo& port_of(HostIndex index) { return host(index).ports[0].info; }
  LidRange given_to(HostIndex index) { return result_.book.at(host(index).port_guid()); }

  void set_capacity(SwitchIndex first, SwitchIndex last, std::uint16_t capacity) {
    for (SwitchIndex index = first; index <= last; ++index) {
      fabric_.edit(NodeRef::to_switch(index)).switch_info.set(SwitchInfo::kLinearFdbCap, capacity);
    }
  }

  // Also checks what must always hold, and returns the highest LID given out.
  unsigned assign(const LidBook& book = {}, const LidOptions& options = {}) {
    const Topology& topology = fabric_.current();
    result_ = assign_lids(topology, book, options);
    std::set<unsigned> used;
    std::size_t waiting = 0;
    const auto expect_sound = [&](const Node& node, Lid lid, unsigned count) {
      EXPECT_TRUE(is_unicast(lid) && lid.value() % count == 0);
      EXPECT_EQ(result_.book.at(node.port_guid()), lids(lid.value(), count));
      for (unsigned at = 0; at < count; ++at) EXPECT_TRUE(used.insert(lid.value() + at).second);
    };
    topology.for_each_node([&](NodeRef, const Node& node) {
      node.lid == kNoLid ? void(++waiting) : expect_sound(node, node.lid, node.lid_count());
    });
    for (const LidGrant& grant : result_.grants) {
      expect_sound(*topology.find(grant.node), grant.lid, 1U << grant.lmc);
    }
    EXPECT_EQ(result_.grants.size() + result_.refused.size(), waiting);
    const auto in_use = std::count_if(result_.book.begin(), result_.book.end(), [&](auto entry) {
      return used.lower_bound(entry.second.first.value()) !=
             used.upper_bound(entry.second.last.value());
    });
    EXPECT_EQ(in_use + result_.refused.size(), topology.switches.size() + topology.hosts.size());
    return *used.rbegin();
  }

  TopologyEditor fabric_{*generate_fabric("tree2:4", {.shuffle = true})};
  LidAssignment result_;
};

TEST_F(Lids, AreDenseOnAFreshFabricAndNeighboursOnALeaf) {
  EXPECT_EQ(assign(), 14U);
  EXPECT_EQ(given_to(0), lids(1));
  for (const HostIndex index : {2, 4, 6}) {
    EXPECT_GT(given_to(index).first, Lid{7});
    EXPECT_EQ(std::abs(given_to(index).first.value() - given_to(index + 1).first.value()), 1);
  }
}

TEST_F(Lids, ComeInRangesForSwitchesOnlyOnEnhancedPort0) {
  fabric_.edit(NodeRef::to_switch(0)).switch_info.set(SwitchInfo::kEnhancedPort0, false);
  for (const bool lmc_esp0 : {false, true}) {
    assign({}, {.lmc = 2, .lmc_esp0 = lmc_esp0});
    for (const LidGrant& grant : result_.grants) {
      EXPECT_EQ(grant.lmc, grant.node.is_host() || (lmc_esp0 && grant.node.index > 0) ? 2 : 0);
    }
  }
}

TEST_F(Lids, FollowTheBookThenThePortAndSpareWhoeverUsesThem) {
  const Guid absent{0xAB};
  const LidBook book{{host(1).port_guid(), lids(100)},
                     {host(2).port_guid(), lids(100)},
                     {host(3).port_guid(), lids(101)},
                     {absent, lids(2)}};
  port_of(2).set(PortInfo::kLid, Lid{100});
  port_of(3).set(PortInfo::kLid, Lid{300});
  port_of(4).set(PortInfo::kLid, Lid{200});
  port_of(5).set(PortInfo::kLid, Lid{200}).set(PortInfo::kState, PortState::kActive);
  port_of(6).set(PortInfo::kLid, Lid{2});
  port_of(7).set(PortInfo::kLid, kPermissiveLid);
  assign(book);
  EXPECT_EQ(given_to(2), lids(100));
  EXPECT_EQ(given_to(3), lids(101));
  EXPECT_EQ(given_to(5), lids(200));
  EXPECT_EQ(result_.book.at(absent), lids(2));

  assign(book, {.lmc = 1});
  EXPECT_EQ(given_to(2), lids(100, 2));
  EXPECT_EQ(assign(book, {.reassign_lids = true}), 14U);
}

TEST_F(Lids, OfAbsentPortsAreReusedLast) {
  set_capacity(0, 5, 16);
  EXPECT_EQ(assign({{Guid{0xA}, lids(3)}, {Guid{0xB}, lids(4)}}), 15U);
  EXPECT_TRUE(result_.refused.empty());
  EXPECT_EQ(result_.book.count(Guid{0xA}) + result_.book.count(Guid{0xB}), 1U);
}

TEST_F(Lids, StayWithinTheSmallestTableThatCanHoldTheFabric) {
  const LidBook book{{host(1).port_guid(), lids(100)}};
  set_capacity(3, 3, 64);
  EXPECT_EQ(assign(book), 14U);
  set_capacity(3, 3, 8);
  EXPECT_EQ(assign(book), 100U);
  EXPECT_TRUE(result_.refused.empty());
  set_capacity(0, 0, 10);  // the manager's own switch
  EXPECT_EQ(assign(book), 9U);
}

TEST_F(Lids, GoToTheManagerAndSwitchesFirstWhateverTheBookSays) {
  set_capacity(0, 5, 9);
  LidBook book;
  for (HostIndex index = 1; index < 8; ++index) book[host(index).port_guid()] = lids(index);
  assign(book);
  EXPECT_EQ(result_.refused.size(), 6U);
  for (const NodeRef ref : result_.refused) EXPECT_TRUE(ref.is_host() && ref.index != 0);
}

TEST(LidAssignment, RefusesTheHostsThatTheUnicastRangeCannotHold) {
  const Topology topology = with_lids(*generate_fabric("mesh:4x5:20"), {.lmc = 7});
  EXPECT_EQ(topology.top_lid(), kMaxUnicastLid);
  EXPECT_EQ(assign_lids(topology, {}, {.lmc = 7}).refused.size(), 400U - 383U);
}

TEST_F(Lids, StaySoundWhateverIsFoundAndIgnoreTheOrderOfSlots) {
  std::mt19937 random{1};
  for (int round = 0; round < 500; ++round) {
    SCOPED_TRACE(round);
    const LidOptions options{.lmc = static_cast<std::uint8_t>(random() % 3)};
    set_capacity(0, 5, static_cast<std::uint16_t>(12 + random() % 40));
    LidBook book;
    for (HostIndex index = 0; index < 8; ++index) {
      port_of(index).set(PortInfo::kLid, Lid{random() % 32});
      book[random() % 2 == 0 ? host(index).port_guid() : Guid{1 + index}] =
          lids(1 + random() % 32, 1 << random() % 3);
    }
    host(3).lid = Lid{round % 2 * 8};
    assign(book, options);

    Topology mirrored = fabric_.snapshot();
    std::reverse(mirrored.hosts.begin(), mirrored.hosts.end());
    mirrored.manager.index = 7;
    for (auto& slot : mirrored.switches) {
      Node node = *slot;
      for (Port& port : node.ports) {
        if (port.peer.is_host()) port.peer.index = 7 - port.peer.index;
      }
      slot = std::make_shared<Node>(node);
    }
    EXPECT_TRUE(assign_lids(mirrored, book, options).book == result_.book);
  }
}

TEST(StateFiles, WritesOpenSmsFormatsIntoANewDirectory) {
  const auto folder = *harness::ScratchFolder::create();
  const std::string cache = folder->path_of("cache/weft");
  StateFiles files{cache};
  std::vector<std::string> warnings;
  EXPECT_TRUE(files.load(warnings).lids.empty());

  const Guid guid{0x0002c90300a10011};
  const LidBook book{{guid, lids(4, 4)}};
  const KeyBook keys{{{guid, SecretKey{0xfeed0001}}},
                     {{{guid, PortNum{1}}, {Guid{0xb2}, PortNum{17}}}}};
  ASSERT_TRUE(files.save(book) && files.save(keys));
  EXPECT_EQ(harness::contents_of(cache + "/guid2lid"), "0x0002c90300a10011 0x0004 0x0007\n\n");
  EXPECT_EQ(harness::contents_of(cache + "/guid2mkey"),
            "0x0002c90300a10011 0x00000000feed0001\n\n");
  EXPECT_EQ(harness::contents_of(cache + "/neighbors"),
            "0x0002c90300a10011:1 0x00000000000000b2:17\n\n");
  EXPECT_EQ(std::filesystem::status(cache + "/guid2mkey").permissions(),
            std::filesystem::perms{0600});

  const StoredState loaded = files.load(warnings);
  EXPECT_TRUE(loaded.lids == book && loaded.keys == keys && warnings.empty());
  EXPECT_FALSE(StateFiles{cache + "/guid2lid/below"}.save(book));
}

TEST(StateFiles, NamesDamagedLinesWithoutTheirTextAndKeepsTheRest) {
  const auto folder = *harness::ScratchFolder::create();
  ASSERT_TRUE(folder->write("guid2lid",
                            "0x1 0x1 0x1\r\n\0\0\0\n0x2 0x5 0x4\n0x3 0xc000 0xc000\n"
                            "0x1 9 9\n# note\n0x4\t4 7\n0x5 0x0"s));
  ASSERT_TRUE(folder->write("guid2mkey", "0x1 0x5ec2e7 x\n0x2 0x7\n"));
  ASSERT_TRUE(folder->write("neighbors", "0x1:1 0x2:999\n0x1 0x2\n: :\n0x1:1 0x2:3\n"));
  std::vector<std::string> warnings;
  const StoredState state = StateFiles{folder->path()}.load(warnings);
  EXPECT_TRUE(state.lids == (LidBook{{Guid{1}, lids(1)}, {Guid{4}, lids(4, 4)}}));
  EXPECT_EQ(state.keys.m_keys.size(), 1U);
  EXPECT_EQ(state.keys.neighbors.size(), 1U);

  std::string places;
  for (const std::string& warning : warnings) {
    const std::string text = warning.substr(folder->path().size());
    places += text.substr(0, text.find(": "));
    EXPECT_EQ(text.find("5ec2e7"), std::string::npos);
  }
  EXPECT_EQ(places,
            "/guid2lid:2/guid2lid:3/guid2lid:4/guid2lid:5/guid2lid:8/guid2mkey:1"
            "/neighbors:1/neighbors:2/neighbors:3");
}

TEST(Lft, BehavesLikeAPlainArrayUnderCopiesAndChanges) {
  constexpr std::size_t kBlocks = 5;
  struct Pair {
    Lft table{Lft::Row(2, Lft::kEmptyBlock)};
    Lft::Row plain{kBlocks, Lft::kEmptyBlock};
  };
  std::vector<Pair> pairs(3, Pair{});
  std::mt19937 random{1};
  for (int step = 0; step < 5000; ++step) {
    Pair& one = pairs[random() % pairs.size()];
    const Pair& other = pairs[random() % pairs.size()];
    const std::size_t block = random() % kBlocks;
    const Lid lid{block * kLidsPerBlock + random() % 2 * 63};
    const PortNum port = random() % 2 == 0 ? kNoPort : PortNum{1};
    if (const auto action = random() % 12; action == 0) {
      one = other;
    } else if (action == 1) {
      one.table = Lft{one.plain};
    } else if (action == 2) {
      one.table.set_block(block, one.plain[block] = other.plain[0]);
    } else {
      one.table.set_port(lid, port);
      one.plain[block][lid.value() % kLidsPerBlock] = port.value();
      ASSERT_EQ(one.table.port(lid), port);
    }
    std::vector<std::uint16_t> differing;
    for (std::uint16_t index = 0; index < kBlocks; ++index) {
      ASSERT_TRUE(one.table.block(index) == one.plain[index]);
      ASSERT_TRUE(index < one.table.block_count() || one.plain[index] == Lft::kEmptyBlock);
      if (one.plain[index] != other.plain[index]) differing.push_back(index);
    }
    ASSERT_EQ(one.table.blocks_differing_from(other.table), differing);
  }
}

}  // namespace
}  // namespace weft
