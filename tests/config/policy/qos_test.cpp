#include "weft/config/qos.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "weft/config/partitions.hpp"
#include "weft/fabric/port_policy.hpp"

namespace weft {
namespace {

Result<QosRules> rules_from(const std::string& text) {
  return parse_qos_rules({"q.conf", text}, *parse_partitions({"", "store=0x21 : ALL;"}));
}

constexpr const char* kPolicy = R"(
qos-ulps
  default : 9   # the long form's wins
  sdp, port-num 10000-20000 : 5
  SDP : 6
  rds : 7
  iser, port-num 900 : 8
  ipoib, pkey 0x8021 : 10
  ipoib : 11
  any, service-id 0x5000-0x50ff, 0x6000 : 12
  srp, target-port-guid 0x300 : 13
  any, source-target-port-guid 0x400 : 14
end-qos-ulps
qos-match-rules
  qos-match-rule
    use: both ends, and a class
    source: Virtual Servers, routers
    destination: "storage"
    qos-class: 7-9,11
    qos-level-name: wholeset
  end-qos-match-rule
  qos-match-rule
    destination: Members
    service-id: 0x5000
    qos-level-name: DEFAULT
  end-qos-match-rule
end-qos-match-rules
port-groups
  port-group # a comment
    name: Storage
    port-guid: 0x105-0x1ff, 0x101
    port-guid: 0x110-0x120
  end-port-group
  port-group
    name: Virtual Servers
    port-name: vs1 HCA-1/P1, vs2 HCA-1/P2
  end-port-group
  port-group
    name: Routers
    node-type: router, SELF
  end-port-group
  port-group
    name: Members
    partition: store
  end-port-group
end-port-groups
qos-setup
  vlarb-tables
  end-vlarb-tables
end-qos-setup
qos-levels
  qos-level
    name: DEFAULT
    sl: 0
  end-qos-level
  qos-level
    name: WholeSet
    sl: 1
    mtu-limit: 4
    rate-limit: 5
    pkey: 0x1234
    packet-life: 8
  end-qos-level
end-qos-levels
)";

TEST(QosPolicy, TheFirstMatchWinsAndTheShortFormComesLast) {
  const auto rules = rules_from(kPolicy);
  ASSERT_TRUE(rules) << rules.error().message;
  const QosPort storage{Guid{0x1F0}};
  const QosPort server{.description = "vs2 HCA-1", .number = PortNum{2}};
  const std::vector<PKey> keys{PKey{0x8021}};
  const std::vector<std::pair<QosQuery, int>> cases{
      {{}, 0},
      {{server, storage, {}, 11}, 1},
      {{{.is_manager = true}, storage, {}, 7}, 1},
      {{{.type = NodeType::kRouter}, storage, {}, 9}, 1},
      {{server, storage, {}, 10}, 0},
      {{server, storage}, 0},
      {{storage, server, {}, 11}, 0},
      {{{.description = "vs2 HCA-1", .number = PortNum{1}}, storage, {}, 11}, 0},
      {{.service_id = 0x10000 + 15000}, 5},
      {{.service_id = 0x10000 + 80}, 6},
      {{.service_id = 0x10648CA}, 7},
      {{.service_id = 0x1060000 + 900}, 8},
      {{.pkey = PKey{0x21}}, 10},
      {{.pkey = PKey{0xFFFF}}, 11},
      {{.service_id = 0x5000}, 12},
      {{.destination = {.pkeys = keys}, .service_id = 0x5000}, 0},
      {{.destination = {Guid{0x300}}}, 13},
      {{.source = {Guid{0x300}}}, 0},
      {{.source = {Guid{0x400}}}, 14},
      {{.destination = {Guid{0x400}}}, 14},
  };
  for (std::size_t index = 0; index < cases.size(); ++index) {
    EXPECT_EQ(rules->level_for(cases[index].first)->service_level, cases[index].second) << index;
  }
  const QosLevel& whole = *rules->level_for(cases[1].first);
  EXPECT_EQ(std::tie(*whole.mtu_limit, *whole.rate_limit, *whole.packet_life), std::tuple(4, 5, 8));
  EXPECT_TRUE(whole.allows(PKey{0x9234}));
  EXPECT_FALSE(whole.allows(kDefaultPKeyFull));
  EXPECT_EQ(QosRules{}.level_for({}), nullptr);
}

TEST(QosPolicy, TheIndexFindsTheRuleThatTryingAllWould) {
  std::mt19937 random{5};
  const auto range = [&] {
    const auto first = 1 + random() % 60;
    return fmt::format("{}-{}", first, first + (random() % 3 == 0 ? random() % 20 : 0));
  };
  std::string text = "port-groups\n";
  for (int group = 0; group < 30; ++group) {
    text += fmt::format("port-group\nname: g{}\n{}: {}\nend-port-group\n", group,
                        group % 2 ? "pkey" : "port-guid", range());
  }
  text += "end-port-groups\nqos-levels\n";
  for (int level = 0; level <= 200; ++level) {
    text += fmt::format("qos-level\nname: {}\nsl: 0\nend-qos-level\n",
                        level ? fmt::format("l{}", level) : "default");
  }
  text += "end-qos-levels\nqos-match-rules\n";
  for (int rule = 1; rule <= 200; ++rule) {
    text += fmt::format("qos-match-rule\nqos-level-name: l{}\n", rule);
    const auto criteria = 1 + random() % 31;
    unsigned bit = 0;
    for (const std::string key : {"source", "destination", "pkey", "service-id", "qos-class"}) {
      if ((criteria >> bit++ & 1) == 0) continue;
      text += fmt::format("{}: {}\n", key, bit <= 2 ? fmt::format("g{}", random() % 30) : range());
    }
    text += "end-qos-match-rule\n";
  }
  const auto rules = rules_from(text + "end-qos-match-rules\n");
  ASSERT_TRUE(rules) << rules.error().message;
  for (int count = 0; count < 2000; ++count) {
    const std::array keys{PKey{random() % 80}, PKey{random() % 80}};
    const QosQuery query{{.guid = Guid{random() % 80}, .pkeys = keys},
                         {Guid{random() % 80}},
                         random() % 80,
                         static_cast<std::uint16_t>(random() % 80),
                         PKey{random() % 80}};
    const auto rule =
        std::find_if(rules->rules.begin(), rules->rules.end(),
                     [&](const QosMatchRule& each) { return each.matches(query, rules->groups); });
    ASSERT_EQ(rules->level_for(query),
              &rules->levels[rule != rules->rules.end() ? rule->level : 0]);
  }
}

TEST(QosPolicy, AnUnusableFileIsRefusedWithItsLineAndCause) {
  const std::string level = "qos-levels\nqos-level\nname: DEFAULT\n";
  const std::vector<std::array<std::string, 3>> cases{
      {"", "1", "no default level"},
      {"qos-ulps\ndefault : 0", "1", "before end-qos-ulps"},
      {"qos-ulps\ndefault : 16\nend-qos-ulps", "2", "0 to 15"},
      {"qos-ulps\nipoib, pkey 0x22 : 1\nend-qos-ulps", "2", "no partition 0x0022"},
      {"qos-ulps\nlustre : 1\nend-qos-ulps", "2", "unknown rule"},
      {"qos-ulps\nany, pkey : 1\nend-qos-ulps", "2", "expected a P_Key"},
      {"qos-level\n", "1", "expected port-groups"},
      {level + "end-qos-level\nend-qos-levels", "2", "lacks \"sl:\""},
      {level + "sl: 0\nsl: 1\nend-qos-level\nend-qos-levels", "5", "twice"},
      {level + "sl: 0\nmtu: 1\nend-qos-level\nend-qos-levels", "5", "unknown word \"mtu\""},
      {level + "sl: 0\nend-qos-levels", "5", "end-qos-level,"},
      {"qos-match-rules\nqos-match-rule\nsource: x\nend-qos-match-rule\nend-qos-match-rules", "3",
       "no port-group is named \"x\""},
      {"port-groups\nport-group\npartition: x\nend-port-group\nend-port-groups", "3",
       "named \"x\""},
      {"port-groups\nport-group\nport-name: x\nend-port-group\nend-port-groups", "3", "/P"},
  };
  for (const auto& [text, line, cause] : cases) {
    const auto rules = rules_from(text);
    ASSERT_FALSE(rules) << text;
    EXPECT_TRUE(rules.error().message.starts_with("q.conf:" + line + ": "))
        << rules.error().message;
    EXPECT_NE(rules.error().message.find(cause), std::string::npos) << rules.error().message;
  }
}

TEST(QosKeys, ReadBackAsTheyWereSetAndRefuseBadValues) {
  const QosTableSettings unset;
  QosTableSettings settings;
  for (const auto& [key, value] : std::vector<std::pair<std::string, std::string>>{
           {"qos_max_vls", "4"},
           {"qos_ca_high_limit", "0"},
           {"qos_swe_vlarb_low", "0:64,1:192"},
           {"qos_rtr_sl2vl", "0,1,2,3,0,1,2,3,15,15,15,15,0,0,0,7"}}) {
    ASSERT_TRUE(settings.set(key, value));
    EXPECT_EQ(settings.get(key), value);
  }
  const QosTableSettings before = settings;
  EXPECT_FALSE(settings.set("qos_max_vls", "16"));
  EXPECT_FALSE(settings.set("qos_swe_vlarb_low", "15:1"));
  EXPECT_FALSE(settings.set("qos_swe_vlarb_low", "0:256"));
  EXPECT_FALSE(settings.set("qos_swe_vlarb_low", "0,1"));
  EXPECT_FALSE(settings.set("qos_sl2vl", "0,16"));
  EXPECT_FALSE(settings.set("qos_policy_file", "x"));
  EXPECT_EQ(settings, before);
  for (const auto& key : QosTableSettings::keys()) ASSERT_TRUE(settings.set(key, unset.get(key)));
  EXPECT_EQ(settings, unset);
}

Options qos_options(const std::vector<std::pair<std::string, std::string>>& keys) {
  auto policy = std::make_shared<QosPolicy>();
  for (const auto& [key, value] : keys) EXPECT_TRUE(policy->tables.set(key, value)) << value;
  return {.qos = policy};
}

Port port_with_lanes(std::uint8_t vl_code, std::uint8_t table_entries = 8) {
  Port port{.operational_vls = vl_code};
  port.info.set(PortInfo::kVlCap, vl_code)
      .set(PortInfo::kVlArbitrationLowCap, table_entries)
      .set(PortInfo::kVlArbitrationHighCap, table_entries);
  return port;
}

std::string lanes_of(const QosTables& tables) {
  std::string text;
  for (unsigned sl = 0; sl < 16; ++sl) {
    text += fmt::format("{:x}", tables.sl_to_vl.get(SlToVlTable::lane_of(sl)));
  }
  return text;
}

std::array<unsigned, 16> weights_of(const QosTables& tables) {
  std::array<unsigned, 16> weights{};
  for (const VlArbitrationBlock& block : tables.arbitration) {
    for (unsigned entry = 0; entry < VlArbitrationBlock::kEntries; ++entry) {
      weights[block.get(block.lane_of(entry))] += block.get(block.weight_of(entry));
    }
  }
  return weights;
}

TEST(QosTables, FollowTheKeysCutToThePort) {
  EXPECT_EQ(wanted_qos({}, PortRole::kAdapter, port_with_lanes(4), {}), nullptr);
  const Options options = qos_options({{"qos_sl2vl", "0,5,15"},
                                       {"qos_ca_sl2vl", "1,2,3,4,5"},
                                       {"qos_high_limit", "6"},
                                       {"qos_vlarb_high", "0:9"},
                                       {"qos_vlarb_low", "1:10,6:20,3:30"}});
  const auto adapter = wanted_qos(options, PortRole::kAdapter, port_with_lanes(3, 2), {});
  EXPECT_EQ(lanes_of(*adapter), "1230100000000000");
  EXPECT_EQ(weights_of(*adapter), (std::array<unsigned, 16>{9, 10, 20}));
  EXPECT_EQ(adapter->arbitration[2].get(VlArbitrationBlock::weight_of(0)), 9);
  EXPECT_EQ(adapter->high_limit, 6);
  EXPECT_EQ(lanes_of(*wanted_qos(options, PortRole::kSwitchExternal, port_with_lanes(4), {})),
            "05f0000000000000");
  EXPECT_EQ(wanted_qos(options, PortRole::kAdapter, port_with_lanes(3, 2), {}), adapter);
  EXPECT_EQ(lanes_of(*wanted_qos(qos_options({}), PortRole::kRouter, port_with_lanes(5), {})),
            "0123456789abcde7");
}

TEST(QosTables, NeverMergeOrStarveAnEnginesLanes) {
  std::mt19937 random{1};
  for (int round = 0; round < 500; ++round) {
    std::string sl2vl, low, high;
    for (int sl = 0; sl < 16; ++sl) sl2vl += fmt::format("{},", random() % 16);
    for (std::string* table : {&low, &high}) {
      for (auto left = 1 + random() % 12; left > 0; --left) {
        *table += fmt::format("{}:{},", random() % 3, random() % 4);
      }
    }
    const Options options = round % 5 == 0 ? Options{}
                                           : qos_options({{"qos_sl2vl", sl2vl},
                                                          {"qos_vlarb_low", low},
                                                          {"qos_vlarb_high", high},
                                                          {"qos_max_vls", round % 2 ? "2" : "0"}});
    const LaneRange engine{static_cast<std::uint8_t>(random() % 3),
                           static_cast<std::uint8_t>(2 + random() % 5)};
    const auto tables = wanted_qos(options, PortRole::kSwitchExternal, port_with_lanes(4), engine);
    for (unsigned sl = engine.first; sl < engine.first + engine.count; ++sl) {
      ASSERT_EQ(tables->sl_to_vl.get(SlToVlTable::lane_of(sl)), sl);
      ASSERT_GT(weights_of(*tables)[sl], 0U);
    }
  }
}

}  // namespace
}  // namespace weft
