#include <gmock/gmock.h>

#include <csignal>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "bench/fault_sites.hpp"
#include "e2e/on_ibsim.hpp"
#include "weft/fabric/generators.hpp"
#include "weft/fabric/topology_edit.hpp"

namespace weft::e2e {
namespace {

namespace fs = std::filesystem;

class Bench : public testing::Test {
 protected:
  harness::ProcessPtr start(const Words& arguments) {
    Words command{"weft", "bench", "--runs", "1", "--quiet-ms", "100"};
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
    EXPECT_EQ(bench->wait(kPatience), status) << bench->output();
    EXPECT_TRUE(fs::is_empty(temporary_));
    EXPECT_EQ(processes_at_work(), 0);
    const std::string output = bench->output();
    return nlohmann::json::parse(output.substr(output.find("{\n")))["managers"];
  }

  std::unique_ptr<harness::ScratchFolder> folder_ = must(harness::ScratchFolder::create());
  std::string temporary_ = folder_->path_of("tmp");
};

TEST_F(Bench, MeasuresEveryEventAndDrawsAChart) {
  auto events = report(
      {"tree3:4", "--sm", "weftsm", "--events", "all", "--chart", "times.svg", "--logs", "logs"},
      0)[0]["events"];
  EXPECT_EQ(events.size(), 16U);
  EXPECT_TRUE(
      contains(harness::contents_of(folder_->path_of("logs/manager1-run1.log")), "SUBNET UP"));
  for (auto& event : events) EXPECT_GT(event["ms"]["median"], 0) << event;
  EXPECT_GE(events["cold"]["lft_sets"]["median"], 6);
  EXPECT_EQ(events["resweep"]["lft_sets"]["median"], 0);
  EXPECT_GT(events["link_down"]["paths_broken"]["median"], 0);
  EXPECT_TRUE(
      contains(harness::contents_of(folder_->path_of("times.svg")), ">The switch returns</text>"));
}

TEST_F(Bench, ShowsTheLatencyOfTheModel) {
  auto events = report({"tree2:4", "--sm", "weftsm", "--events", "link_down", "--simulator",
                        "weftsim", "--service-us", "2000"},
                       0)[0]["events"];
  EXPECT_EQ(events.size(), 3U);
  EXPECT_GE(events["link_down"]["ms"]["median"], 2);
  EXPECT_GT(events["link_up"]["lft_sets"]["median"], 0);
}

TEST_F(Bench, VerifiesSeveralLanesWithTheLevelsThatTheSaGives) {
  auto managers =
      report({"torus:6:1", "--events", "cold", "--lanes", "--sm", "weftsm -R lash,no_fallback"}, 0);
  EXPECT_EQ(managers[0]["events"]["cold"]["status"], "ok");
}

TEST_F(Bench, ReportsACrashAHangOrWrongTablesAsFailureAndNeverAsATime) {
  const std::string falls_asleep =
      fmt::format(R"(sh -c '"$0" -o "$@"; sleep 99' '{}')", must(harness::find_program("weftsm")));
  auto managers = report({"torus:6:1", "--events", "cold", "--limit-s", "1",  //
                          "--sm", "sh -c 'kill -SEGV $$'",                    //
                          "--sm", "sh -c 'while :; do :; done'",              //
                          "--sm", "sh -c 'setsid sleep 99 & sleep 0.05'",     //
                          "--sm", falls_asleep,                               //
                          "--sm", "weftsm -R minhop"},
                         1);
  const Words causes{"died of signal 11", "still busy", "exited with status 0", "hung",
                     "credit loop"};
  for (std::size_t index = 0; index < causes.size(); ++index) {
    auto& cold = managers[index]["events"]["cold"];
    EXPECT_FALSE(cold.contains("ms")) << cold;
    EXPECT_TRUE(contains(cold["failures"].dump(), causes[index]));
  }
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
