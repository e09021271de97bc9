#include <csignal>

#include "e2e/on_ibsim.hpp"

namespace weft::e2e {
namespace {

constexpr const char* kOpenSmHost = "host00002 HCA-1";
constexpr const char* kWeftHost = "host00007 HCA-1";
// A standby never stops watching its master.
constexpr harness::Background kWatching{.polls = 20};

class BesideOpenSm : public OnIbsim {
 protected:
  Manager& start_opensm(const Words& flags = {}) {
    must(folder().write("opensm.conf", "sminfo_polling_timeout 100\npolling_retry_number 3\n"));
    Words command{"opensm", "-F", "opensm.conf", "-R", "updn"};
    command.insert(command.end(), flags.begin(), flags.end());
    return start(command, kOpenSmHost);
  }

  // Waits until every port names this node as its manager, and the tables are right.
  void wait_for_rule_of(const std::string& host) {
    wait_for_state(host, "SMINFO_MASTER");
    const std::string guid = fmt::format("sm guid {:#x},", node(host).port_guid().value());
    const auto is_known_to = [&](const std::string& asker) {
      const auto launch = simulator_->client({"sminfo"}, {"SIM_HOST=" + asker});
      const Result<std::string> line = harness::output_of(launch, kPatience);
      return line && contains(*line, guid);
    };
    for (const auto& asker : topology_.hosts) {
      ASSERT_TRUE(harness::wait_until([&] { return is_known_to(asker->description); }, kPatience))
          << asker->label();
    }
    wait_for_health();
  }
};

TEST_F(BesideOpenSm, AStandbyWritesNothingUntilItsMasterDies) {
  boot("tree2:4");
  const Manager& opensm = start_opensm({"-p", "5"});
  wait_for_rule_of(kOpenSmHost);
  const LidBook before = lids();
  must(folder().write("weft.conf", "sminfo_polling_timeout 300\n"));
  const Manager& weft = start({"weftsm", "-F", "weft.conf"}, kWeftHost);
  wait_for_state(kWeftHost, "SMINFO_STANDBY");
  wait_for_quiet(opensm, kWatching);

  simulator_->reset_traffic();
  weft.process->signal(SIGHUP);
  ASSERT_TRUE(harness::wait_until([&] { return simulator_->traffic().gets > 1; }, kPatience));
  wait_for_quiet(weft, kWatching);
  EXPECT_EQ(simulator_->traffic().sets, 0U);

  opensm.process->signal(SIGKILL);
  wait_for_rule_of(kWeftHost);
  EXPECT_TRUE(lids() == before);
}

TEST_F(BesideOpenSm, TheyTakeOverFromEachOtherTwiceAndNoLidChanges) {
  boot("tree2:4");
  const Manager& opensm = start_opensm({"-p", "1"});
  wait_for_rule_of(kOpenSmHost);
  const LidBook before = lids();
  for (int round = 0; round < 2; ++round) {
    SCOPED_TRACE(round);
    const Manager& weft = start({"weftsm", "-p", "9"}, kWeftHost);
    wait_for_rule_of(kWeftHost);
    wait_for_state(kOpenSmHost, "SMINFO_STANDBY");
    EXPECT_TRUE(lids() == before);

    // ibsim never times out a poll that a dying manager has taken, and OpenSM would wait for ever.
    opensm.process->signal(SIGSTOP);
    wait_for_quiet(weft);
    weft.process->signal(SIGKILL);
    ASSERT_TRUE(weft.process->wait(kPatience));
    opensm.process->signal(SIGCONT);
    wait_for_rule_of(kOpenSmHost);
    EXPECT_TRUE(lids() == before);
  }
}

TEST_F(BesideOpenSm, EachNumbersABlankFabricFromTheOthersGuid2lid) {
  std::vector<LidBook> numberings;
  for (const auto& [writer, reader] : {std::pair{"weftsm", "opensm"}, {"opensm", "weftsm"}}) {
    SCOPED_TRACE(writer);
    boot("tree2:4");
    ASSERT_EQ(start({writer, "-o"}).process->wait(kPatience), 0);
    numberings.push_back(lids());
    const std::string file = harness::contents_of(folder().path_of(writer) + "/guid2lid");

    boot("tree2:4");
    must(folder().write(fmt::format("{}/guid2lid", reader), file));
    ASSERT_EQ(start({reader, "-o"}).process->wait(kPatience), 0);
    EXPECT_TRUE(lids() == numberings.back());
  }
  EXPECT_FALSE(numberings[0] == numberings[1]) << "they agree anyway, so this shows nothing";
}

}  // namespace
}  // namespace weft::e2e
