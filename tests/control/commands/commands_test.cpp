#include "control/rig.hpp"
#include "weft/config/partitions.hpp"

namespace weft::control_test {
namespace {

class Commands : public Control {
 protected:
  /// Whether any path from the first host leaves or crosses the switch with this GUID, by `port` if
  /// given.
  bool is_used(const Json& guid, const Json& port = {}) {
    for (int host = 1; host < 32; ++host) {
      const Json path = ask("path", {"host00000", fmt::format("host{:05}", host)});
      for (const Json& node : path.at("nodes")) {
        if (node["guid"] == guid && (port.is_null() || node["out_port"] == port)) return true;
      }
    }
    return false;
  }
};

TEST_F(Commands, StatusCountsTheFabricAndSweepsAreKeptAndFollowed) {
  start();
  Json status = ask("status");
  EXPECT_EQ(status["state"], "master");
  EXPECT_EQ(status["engine"]["name"], "auto");
  EXPECT_EQ(status["counts"],
            Json::parse(R"({"switches": 12, "hosts": 32, "links": 64, "links_avoided": 0,
                                              "links_waiting": 0, "ports_down": 0, "ports_inactive": 0, "lids": 44})"));
  EXPECT_EQ(ask("resweep")["sweep"]["cause"], "request");

  Json history = ask("follow");
  ASSERT_EQ(history["sweeps"].size(), 2U);
  const auto [shorter, longer] =
      std::minmax(history["sweeps"][0]["ms"]["total"], history["sweeps"][1]["ms"]["total"]);
  EXPECT_EQ(history["percentiles_ms"]["p50"]["total"], shorter);
  EXPECT_EQ(history["percentiles_ms"]["p99"]["total"], longer);
  fabric.unplug(fabric.between("sw0000", "sw0009"));
  ASSERT_TRUE(sm->settles_within(5s));
  ASSERT_GE(lines.size(), 2U);
  EXPECT_EQ(Json::parse(lines[1])["cause"], "trap");
  EXPECT_EQ(ask("status")["counts"]["ports_down"], 2);
}

TEST_F(Commands, APathIsFoundByNameGuidOrLidAndHostileNamesStayText) {
  fabric.rename(fabric.at("host00031 HCA-1").device, "evil\"\n\x1b[2J\xff x");
  start();
  const std::string shown = R"(evil\x22\x0a\x1b[2J\xff x)";
  Json path = ask("path", {"HOST00000", shown});
  ASSERT_EQ(path["links"], 4) << path;
  Json last = path["nodes"].back();
  EXPECT_EQ(last["name"], shown);
  EXPECT_EQ(ask("path", {"host00000 HCA-1", last["guid"]}), path);
  EXPECT_EQ(ask("path", {path["nodes"][0]["guid"], last["lid"].dump()}), path);
  EXPECT_EQ(ask("path", {"sw0001", "sw0001"})["links"], 0);
  for (const char* request :
       {"", "[]", "{\"command\": 7}", "{\"command\": \"path\"}", "{\"command\": \"reboot\"}"}) {
    EXPECT_TRUE(send(request).contains("error")) << request;
  }
  EXPECT_TRUE(ask("path", {"host00000", "nobody"}).contains("error"));
}

TEST_F(Commands, APathSaysHowShortItCouldBe) {
  start();
  EXPECT_EQ(ask("path", {"host00004", "sw0008"})["fewest_links"], 2);
  fabric.unplug(fabric.between("sw0001", "sw0008"));
  ASSERT_TRUE(sm->settles_within(5s));
  EXPECT_EQ(ask("path", {"host00004", "sw0008"})["fewest_links"], 4);
  EXPECT_EQ(ask("path", {"host00004", "host00004"})["fewest_links"], 0);
}

TEST_F(Commands, DrainingMovesTrafficOffAndUndrainingLetsItBack) {
  start();
  Json nodes = ask("path", {"host00000", "host00031"})["nodes"];
  const Json leaf = nodes[1]["guid"], uplink = nodes[1]["out_port"], spine = nodes[2]["guid"];
  EXPECT_EQ(ask("drain", {leaf, uplink.dump()})["lids_still_routed"], 0);
  EXPECT_FALSE(is_used(leaf, uplink));
  EXPECT_EQ(ask("status")["drained"].size(), 1U);
  EXPECT_FALSE(ask("undrain", {leaf, uplink.dump()}).contains("error"));
  EXPECT_TRUE(is_used(leaf, uplink));

  EXPECT_EQ(ask("drain", {spine})["lids_still_routed"], 0);
  EXPECT_FALSE(is_used(spine));
  EXPECT_EQ(ask("drain", {"sw0003"})["lids_still_routed"], 4) << "its hosts have no other way";
  EXPECT_TRUE(sm->settles_within(5s)) << sm->faults();
  for (const Words& bad :
       {Words{"host00001"}, Words{"sw0001", "0"}, Words{"sw0001", "99"}, Words{}}) {
    EXPECT_TRUE(ask("drain", bad).contains("error"));
  }
}

TEST_F(Commands, SeveralPortsAreDrainedTogetherOrNotAtAll) {
  start();
  EXPECT_TRUE(ask("drain", {"sw0001", "5", "99"}).contains("error"));
  EXPECT_EQ(ask("status")["drained"].size(), 0U);
  const Json answer = ask("drain", {"sw0001:5", "6"});
  EXPECT_EQ(answer["targets"].size(), 2U) << answer;
  EXPECT_EQ(answer["lids_still_routed"], 0);
  EXPECT_EQ(links({"sw0001:6"})[0]["state"], "drained");
  ask("undrain", {"sw0001", "5", "6"});
  EXPECT_EQ(ask("status")["drained"].size(), 0U);
  const Words kinds = events();
  EXPECT_EQ(Words(kinds.end() - 4, kinds.end()), (Words{"drain", "drain", "undrain", "undrain"}));
}

TEST_F(Commands, ALinkThatIsDownCanBeDrainedAndGetsNoTrafficOnItsReturn) {
  fabric.unplug(fabric.at("sw0002[5]"));
  start();
  EXPECT_TRUE(holds(ask("drain", {"sw0002", "5"})["error"], "no link")) << "it was never seen";
  fabric.unplug(fabric.at("sw0001[5]"));
  settle();
  EXPECT_EQ(ask("drain", {"sw0001", "5"})["lids_still_routed"], 0);
  fabric.replug(fabric.at("sw0001[5]"));
  settle();
  EXPECT_EQ(links({"sw0001:5"})[0]["state"], "drained");
  EXPECT_EQ(ask("who", {"sw0001:5"})["adapters"], 0);
}

TEST_F(Commands, ASwitchGoesByItsSystemNameAndANearMissGetsSuggestions) {
  fabric.rename(fabric.at("sw0009").device, "MF0;SSPINE1-02:MQM8700/U1");
  start();
  EXPECT_EQ(links({"sspine1-02"}).size(), 8U);
  EXPECT_EQ(links({"MF0;SSPINE1-02:MQM8700/U1:3"}).size(), 1U);
  EXPECT_TRUE(holds(ask("links", {"SSPINE1-2"})["error"], "did you mean \"SSPINE1-02\"?"));
  EXPECT_TRUE(holds(ask("links", {"SSPINE1-02:40"})["error"], "has no port 40"));
  EXPECT_TRUE(holds(ask("who", {"host00001"})["error"], "is not a switch"));
}

TEST_F(Commands, APathShowsEveryAdapterOfAHostAndWhyOneIsDown) {
  const model::PortId second = fabric.at("host00030");
  fabric.rename(second.device, "host00031 HCA-2");
  start();
  EXPECT_EQ(ask("path", {"host00000", "host00031"})["paths"].size(), 2U);
  fabric.unplug(second);
  settle();
  const Json answer = ask("path", {"host00000", "host00031"});
  EXPECT_EQ(answer["reachable"], false);
  EXPECT_EQ(answer["paths"][0]["reachable"], true);
  const std::string reason = answer["paths"][1]["reason"];
  EXPECT_TRUE(holds(reason, "is down since 2027-01-") && holds(reason, "it was at \"sw0007\""))
      << reason;
}

TEST_F(Commands, AReloadReturnsWhenThePortsHoldTheKeys) {
  start();
  const auto guid = [this](const char* host) { return fabric.port(fabric.at(host)).guid; };
  const std::string text = fmt::format(
      "Default=0x7fff : ALL=limited, SELF=full;\n"
      "store=0x21 : {}=full, {}, 0xdead=full;",
      guid("host00005"), guid("host00009"));
  files = Options{.partitions = std::make_shared<PartitionPolicy>(*parse_partitions({"", text}))};
  EXPECT_EQ(ask("reload")["failure"], nullptr);
  EXPECT_EQ(fabric.port(fabric.at("host00005")).pkeys[1], PKey{0x8021});
  const Json store = ask("partitions", {"0x8021"})["partitions"][0];
  EXPECT_EQ(std::tuple(store["full"], store["limited"], store["absent"]), std::tuple(2, 1, 1))
      << store;
  EXPECT_EQ(store["members"][1]["state"], "holds_key");
  EXPECT_EQ(ask("path", {"host00005", "host00009"})["reachable"], true);
  EXPECT_TRUE(holds(ask("path", {"host00005", "host00006"})["reason"], "share no P_Key"));
  EXPECT_TRUE(ask("partitions", {"stor"}).contains("error"));

  fabric.refuse(fabric.at("host00005").device, {AttributeId::kPKeyTable, Method::kSet});
  files = Options{};
  const Json refused = ask("reload");
  EXPECT_TRUE(refused["failure"].is_string()) << refused;
  files = Error{"partitions.conf:2: no such thing"};
  EXPECT_EQ(ask("reload")["failure"], "partitions.conf:2: no such thing");
}

TEST_F(Commands, KeysThatAPortRefusedAreNotReportedAsInForce) {
  start();
  const model::PortId host = fabric.at("host00005");
  const auto put_in_store = [this](const std::string& members) {
    const std::string text = "Default=0x7fff : ALL=full;\nstore=0x21 : SELF=full" + members + ";";
    files = Options{.partitions = std::make_shared<PartitionPolicy>(*parse_partitions({"", text}))};
  };
  const auto state_in = [&](const char* partition) {
    const Json members = ask("partitions", {partition})["partitions"][0]["members"];
    for (const Json& member : members) {
      if (member["name"] == "host00005 HCA-1") return member["state"].get<std::string>();
    }
    return std::string{"no member"};
  };
  for (const bool joins : {true, false}) {
    fabric.refuse(host.device, {AttributeId::kPKeyTable, Method::kSet});
    put_in_store(joins ? fmt::format(", {}=full", fabric.port(host).guid) : "");
    for (int reload = 0; reload < 2; ++reload) {
      EXPECT_TRUE(holds(ask("reload")["failure"].dump(), "refused its P_Key table")) << reload;
      EXPECT_EQ(state_in("store"), joins ? "lacks_key" : "keeps_key");
      EXPECT_EQ(state_in("Default"), "holds_key");
    }
    const Json store = ask("partitions", {"store"})["partitions"][0];
    EXPECT_EQ(std::tuple(store["full"], store["lacking_key"], store["keeping_key"]),
              joins ? std::tuple(2, 1, 0) : std::tuple(1, 0, 1));
    fabric.cure(host.device);
    fabric.run_for(70s);
    EXPECT_EQ(ask("reload")["failure"], nullptr);
    EXPECT_EQ(state_in("store"), joins ? "holds_key" : "no member");
  }
}

TEST_F(Commands, KeysThatASwitchRefusesToEnforceFailEveryReload) {
  start();
  fabric.refuse(fabric.at("sw0001").device, {AttributeId::kPKeyTable, Method::kSet});
  files = Options{.partitions = std::make_shared<PartitionPolicy>(*parse_partitions(
                      {"", "Default=0x7fff : ALL=full;\nstore=0x21 : ALL_CAS=full;"}))};
  for (int reload = 0; reload < 2; ++reload)
    EXPECT_TRUE(holds(ask("reload")["failure"].dump(), "sw0001")) << reload;
}

TEST_F(Commands, ADrainOrUndrainThatWasAnsweredSurvivesAKill) {
  start();
  // Draining a link that is down changes no route.
  fabric.unplug(fabric.at("sw0001[5]"));
  settle();
  for (const Words& target : {Words{"sw0001", "5"}, Words{"sw0009"}}) {
    for (const std::string command : {"drain", "undrain"}) {
      const Json answer = ask(command, target);
      ASSERT_EQ(answer.value("failure", Json("no answer")), nullptr) << command << answer;
      sm->kill();
      start();
      EXPECT_EQ((*sm)->drained().size(), command == "drain" ? 1U : 0U) << target[0];
    }
  }
}

TEST_F(Commands, ADrainThatWasAnsweredSurvivesAFailover) {
  start({.election = {.priority = 9}});
  ControlRig standby{*this, "host00030"};
  standby.start();
  ASSERT_EQ(ask("drain", {"sw0009"}).at("failure"), nullptr);
  sm->kill();
  ASSERT_TRUE(standby.sm->becomes(SmState::kMaster, 10s));
  EXPECT_EQ((*standby.sm)->drained().size(), 1U);
}

TEST_F(Commands, ADrainThatCannotBeStoredSaysSo) {
  start();
  sm->store()->disk_full = true;
  const Json answer = ask("drain", {"sw0009"});
  EXPECT_TRUE(holds(answer.at("failure").dump(), "in force, but it is not on disk")) << answer;
  EXPECT_EQ(answer.at("lids_still_routed"), 0);
}

TEST_F(Commands, WhoAnswersForAPortWhoseLastPeerWasRecabledAndThenForgotten) {
  start();
  const model::PortId moved = fabric.at("sw0002[5]"),
                      spine_port = *fabric.peer(fabric.at("sw0001[5]"));
  fabric.unplug(fabric.at("sw0001[5]"));
  fabric.unplug(moved);
  settle();
  fabric.plug(moved, spine_port);
  settle();
  fabric.power_off(spine_port.device);
  settle();
  ask("accept");
  EXPECT_EQ(ask("who", {"sw0001:5"}).at("adapters"), 0);
}

TEST_F(Commands, WhoNamesTheNearerEndsOfThePathsAndRemembersThemAfterAFailure) {
  fabric.rename(fabric.at("host00006").device, "$(reboot) HCA-1");
  start();
  EXPECT_EQ(ask("who", {"sw0002:1"})["hostlist"], "host00008");
  EXPECT_EQ(ask("who", {"sw0002"})["hostlist"], "host[00008-00011]");
  EXPECT_EQ(ask("who", {"sw0002"}, {"all"})["adapters"], 32);
  const Json before = ask("who", {"sw0001:5"});
  EXPECT_EQ(before["hostlist"], "host[00004-00005,00007]");
  EXPECT_EQ(before["unnamed"].size(), 1U);
  fabric.unplug(fabric.at("sw0001[5]"));
  fabric.power_off(fabric.at("sw0002").device);
  settle();
  EXPECT_EQ(ask("who", {"sw0001:5"})["hostlist"], before["hostlist"]);
  EXPECT_EQ(ask("who", {"sw0002"})["hostlist"], "host[00008-00011]");
  ask("drain", {"sw0009"});
  EXPECT_EQ(ask("who", {"sw0009"})["hostlist"], "");
}

TEST_F(Commands, StatusShowsProgressDuringAStart) {
  fabric.conditions.service_time = 100ms;
  launch();
  fabric.run_for(1500ms);
  const Json early = ask("status")["progress"];
  EXPECT_EQ(early["phase"], "discovery");
  EXPECT_GT(early["switches_found"], 0);
  EXPECT_LT(early["switches_found"], 12);
  EXPECT_TRUE(holds(ask("links")["error"], "not been read yet"));
  fabric.conditions.service_time = 20us;
  settle();
  EXPECT_EQ(ask("status")["progress"], nullptr);
}

TEST_F(Commands, AStandbyNamesTheMasterAndChangesNothing) {
  model::SimManager master{fabric, fabric.at("host00009 HCA-1"), {.election = {.priority = 9}}};
  ASSERT_TRUE(master.settles_within(5s));
  start();
  Json status = ask("status");
  EXPECT_EQ(status["state"], "standby");
  EXPECT_EQ(status["other_managers"][0]["priority"], 9);
  EXPECT_EQ(status["other_managers"][0]["state"], "master");
  EXPECT_TRUE(ask("drain", {"sw0009"}).contains("error"));
}

}  // namespace
}  // namespace weft::control_test
