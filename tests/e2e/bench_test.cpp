#include <gmock/gmock.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "bench/fault_sites.hpp"
#include "bench/traffic_replay.hpp"
#include "e2e/on_ibsim.hpp"
#include "weft/fabric/generators.hpp"
#include "weft/fabric/topology_edit.hpp"
#include "weft/state/marks_name.hpp"

namespace weft::e2e {
namespace {

namespace fs = std::filesystem;

class Bench : public testing::Test {
 protected:
  harness::ProcessPtr start(const Words& arguments) {
    Words command{"weft", "bench", "--runs", "1", "--quiet-ms", "250"};
    command.insert(command.end(), arguments.begin(), arguments.end());
    fs::create_directory(temporary_);
    return must(harness::Process::start(
        {command, folder_->path(), {"TMPDIR=" + temporary_}, folder_->path_of("output")}));
  }

  std::ptrdiff_t processes_at_work() const {
    return std::count_if(fs::directory_iterator{"/proc"}, {}, [&](const fs::path& process) {
      std::error_code ignored;
      return fs::read_symlink(process / "cwd", ignored).string().starts_with(temporary_);
    });
  }

  // The report follows the progress lines.
  nlohmann::json report(Words arguments, int status) {
    arguments.emplace_back("--json");
    const harness::ProcessPtr bench = start(arguments);
    EXPECT_EQ(bench->wait(4 * kPatience), status) << bench->output();
    EXPECT_TRUE(fs::is_empty(temporary_));
    EXPECT_EQ(processes_at_work(), 0);
    const std::string output = bench->output();
    return nlohmann::json::parse(output.substr(output.find("{\n")))["managers"];
  }

  void expect_failure(const std::string& cause, Words arguments) {
    arguments.insert(arguments.begin(), {"torus:6:1", "--events", "cold"});
    auto cold = report(arguments, 1)[0]["events"]["cold"];
    EXPECT_FALSE(cold.contains("ms")) << cold;
    EXPECT_TRUE(contains(cold["failures"].dump(), cause));
  }

  std::unique_ptr<harness::ScratchFolder> folder_ = must(harness::ScratchFolder::create());
  std::string temporary_ = folder_->path_of("tmp");
};

TEST_F(Bench, MeasuresEveryEventAndDrawsAChart) {
  auto events = report(
      {"tree3:4", "--sm", "weftsm", "--events", "all", "--chart", "times.svg", "--logs", "logs"},
      0)[0]["events"];
  EXPECT_EQ(events.size(), 23U);
  for (const char* event : {"link_down", "switch_down", "beside_flaps", "beside_hung"}) {
    EXPECT_EQ(events[event]["headline"], "traffic_cut_ms") << event;
    EXPECT_LE(events[event]["traffic_cut_ms"]["median"], events[event]["ms"]["median"]) << event;
  }
  for (const char* event : {"restart", "crash", "failover", "handover"}) {
    EXPECT_EQ(events[event]["headline"], "sa_silent_ms") << event;
  }
  EXPECT_GE(events["counters"]["counter_mads"]["median"], 96);
  EXPECT_LT(events["slow_links"]["all_to_all_bandwidth"]["median"],
            events["cold"]["all_to_all_bandwidth"]["median"]);
  EXPECT_TRUE(
      contains(harness::contents_of(folder_->path_of("logs/manager1-run1.log")), "SUBNET UP"));
  // The flaps may have moved all traffic off the cable that is pulled.
  events.erase("beside_flaps");
  for (auto& event : events) EXPECT_GT(event["ms"]["median"], 0) << event;
  EXPECT_GE(events["cold"]["lft_sets"]["median"], 6);
  EXPECT_EQ(events["resweep"]["lft_sets"]["median"], 0);
  EXPECT_GT(events["link_down"]["paths_broken"]["median"], 0);
  EXPECT_TRUE(
      contains(harness::contents_of(folder_->path_of("times.svg")), ">The switch returns</text>"));
}

TEST_F(Bench, ShowsTheLatencyOfTheModel) {
  auto events =
      report({"tree2:4", "--sm", "weftsm", "--events", "link_down", "--service-us", "2000"},
             0)[0]["events"];
  EXPECT_EQ(events.size(), 3U);
  EXPECT_GE(events["link_down"]["traffic_cut_ms"]["median"], 2);
  EXPECT_GT(events["link_up"]["lft_sets"]["median"], 0);
}

TEST_F(Bench, VerifiesSeveralLanesWithTheLevelsThatTheSaGives) {
  auto managers =
      report({"torus:6:1", "--events", "cold", "--lanes", "--sm", "weftsm -R lash,no_fallback"}, 0);
  EXPECT_EQ(managers[0]["events"]["cold"]["status"], "ok");
}

TEST_F(Bench, ReportsACrashOrWrongTablesAsFailureAndNeverAsATime) {
  expect_failure("died of signal 11", {"--sm", "sh -c 'kill -SEGV $$'"});
  expect_failure("exited with status 0", {"--sm", "sh -c 'setsid sleep 99 & sleep 0.05'"});
  expect_failure("credit loop", {"--sm", "weftsm -R minhop"});
}

TEST_F(Bench, ReportsAHangAsFailureAndNeverAsATime) {
  expect_failure("still busy", {"--limit-s", "1", "--sm", "sh -c 'while :; do :; done'"});
  // This one must first bring the fabric up within the limit, on a busy machine too.
  const std::string falls_asleep =
      fmt::format(R"(sh -c '"$0" -o "$@"; sleep 99' '{}')", must(harness::find_program("weftsm")));
  expect_failure("hung", {"--limit-s", "8", "--sm", falls_asleep});
}

TEST_F(Bench, MarksACreditLoopThatIsAllowed) {
  auto managers = report(
      {"torus:6:1", "--events", "cold", "--allow-credit-loops", "--sm", "weftsm -R minhop"}, 0);
  EXPECT_EQ(managers[0]["events"]["cold"]["credit_loop"]["max"], 1);
}

TEST_F(Bench, LeavesNoProcessOrFileWhenInterrupted) {
  const harness::ProcessPtr bench = start({"tree2:4", "--sm", "weftsm"});
  ASSERT_TRUE(harness::wait_until([&]() -> bool { return !!contains(bench->output(), " cold"); },
                                  kPatience));
  EXPECT_GE(processes_at_work(), 2);
  bench->signal(SIGINT);
  EXPECT_EQ(bench->wait(kPatience), 128 + SIGINT);
  EXPECT_EQ(processes_at_work(), 0);
  EXPECT_TRUE(fs::is_empty(temporary_));
}

TEST(ScratchFolder, TakesTheSharedMemoryOfKilledManagersWithIt) {
  auto folder = must(harness::ScratchFolder::create());
  must(folder->write("standby/.keep", ""));
  std::vector<std::string> files;
  for (const std::string& cache : {folder->path(), folder->path_of("standby")}) {
    ASSERT_TRUE(std::ofstream{files.emplace_back("/dev/shm" + marks_name(cache, "0x1"))});
  }
  folder.reset();
  for (const std::string& file : files) EXPECT_FALSE(fs::exists(file)) << file;
}

TEST(TrafficReplay, FindsTheLastWriteThatTrafficNeeded) {
  // Two leaves, each with one host on port 1, and two cables between them.
  TopologyEditor editor;
  const std::array leaves{editor.add_switch("left", 3), editor.add_switch("right", 3)};
  Routes before{.lfts = std::vector<Lft>(2), .top_lid = Lid{2}};
  for (const NodeRef leaf : leaves) {
    const NodeRef host = editor.add_host("host");
    editor.link(host, leaf);
    editor.edit(host).lid = Lid{1 + leaf.index};
    before.lfts[leaf.index].set_port(Lid{1 + leaf.index}, PortNum{1});
    before.lfts[leaf.index].set_port(Lid{2 - leaf.index}, PortNum{2});
  }
  for (int cable = 0; cable < 2; ++cable) editor.link(leaves[0], leaves[1]);
  before.topology = std::make_shared<Topology>(editor.snapshot());
  bench::TrafficReplay replay{before,
                              bench::without_sites(*before.topology, {{leaves[0], PortNum{2}}})};
  const auto at = [](int second) {
    return harness::Clock::time_point{std::chrono::seconds{second}};
  };
  const auto write = [&](int second, SwitchIndex leaf, unsigned lid, unsigned port) {
    before.lfts[leaf].set_port(Lid{lid}, PortNum{port});
    const Guid guid = before.topology->switches[leaf]->node_guid();
    replay.play(std::array{harness::LftWrite{at(second), guid, 0, before.lfts[leaf].block(0)}});
    return replay.flows();
  };

  EXPECT_FALSE(write(1, 0, 2, 3));
  EXPECT_TRUE(write(2, 1, 1, 3));
  EXPECT_FALSE(write(3, 1, 2, 3)) << "a forwarding loop";
  EXPECT_TRUE(write(4, 1, 2, 1));
  EXPECT_TRUE(write(5, 0, 9, 3)) << "no host has that LID";
  EXPECT_EQ(replay.rewind_to_last_needed_write(), at(4));
}

TEST(FaultSites, SpareTheManagerAndFitTheFabric) {
  using bench::Event;
  const auto lost_and_sites = [](const char* spec, Event event, std::uint64_t seed) {
    TopologyEditor editor{must(generate_fabric(spec, {.shuffle = true, .seed = seed}))};
    const std::size_t before = reachable_nodes(editor.current()).size();
    const bench::FaultSites sites = bench::pick_sites(editor.current(), event, seed);
    for (const auto& [node, port] : sites) port ? editor.unlink(node, *port) : editor.remove(node);
    return std::pair{before - reachable_nodes(editor.current()).size(), sites.size()};
  };
  using testing::Pair;
  for (std::uint64_t seed = 1; seed <= 10; ++seed) {
    EXPECT_THAT(lost_and_sites("tree3:8", Event::kLeafDown, seed), Pair(5, 1));
    EXPECT_THAT(lost_and_sites("tree3:8", Event::kPodDown, seed), Pair(8 + 16, 8));
    EXPECT_THAT(lost_and_sites("dragonfly:7:6", Event::kPodDown, seed), Pair(12 + 36, 12));
    EXPECT_THAT(lost_and_sites("tree2:8", Event::kPodDown, seed), Pair(0, 0));
    EXPECT_THAT(lost_and_sites("torus:3x3x3:1", Event::kPodDown, seed), Pair(0, 0));
    EXPECT_THAT(lost_and_sites("tree3:12", Event::kLinksDown, seed), Pair(0, 100));
    EXPECT_THAT(lost_and_sites("mesh:4x4:1", Event::kLinksDown, seed), Pair(0, 5));
  }
}

}  // namespace
}  // namespace weft::e2e
