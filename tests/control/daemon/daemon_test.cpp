// The weftsm process on ibsim, as an operator and an init system see it.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <netinet/in.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "harness/ibsim.hpp"
#include "weft/config/routing_files.hpp"
#include "weft/fabric/topology_file.hpp"

namespace weft::harness {
namespace {

using namespace std::chrono_literals;
using Json = nlohmann::json;

bool holds(const std::string& text, std::string_view part) { return text.find(part) != text.npos; }

/// A socket that is bound to a free port on loopback, and its address.
std::pair<int, sockaddr_in> hold_a_port() {
  const int holder = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  sockaddr_in web{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof web;
  EXPECT_EQ(bind(holder, reinterpret_cast<sockaddr*>(&web), size), 0);
  getsockname(holder, reinterpret_cast<sockaddr*>(&web), &size);
  return {holder, web};
}

class WeftsmProcess : public testing::Test {
 protected:
  void SetUp() override {
    auto started = Ibsim::start(*generate_fabric("tree2:4"));
    ASSERT_TRUE(started) << started.error().message;
    sim_ = std::move(*started);
    write("sm.conf", "");
  }

  void write(std::string_view name, std::string_view text) {
    ASSERT_TRUE(sim_->folder().write(name, text));
  }
  std::string path(std::string_view name) const { return sim_->folder().path_of(name); }
  std::string read(std::string_view name) const { return contents_of(path(name)); }

  testing::AssertionResult comes_to_hold(std::string_view name, std::string_view part) {
    if (wait_until([&] { return holds(read(name), part); }, 60s))
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << name << " never held " << part << ":\n" << read(name);
  }

  ProcessPtr start(Words flags, const Words& environment = {}) {
    flags.insert(flags.begin(), {"weftsm", "-F", "sm.conf", "-f", "sm.log"});
    return *Process::start(sim_->client(flags, environment));
  }

  std::pair<int, std::string> weft(Words words) {
    words.insert(words.begin(), "weft");
    const auto process = *Process::start(sim_->client(words));
    const int status = process->wait(60s).value_or(-1);
    return {status, process->output()};
  }

  Json weft_json(Words words) {
    words.emplace_back("--json");
    return Json::parse(weft(words).second);
  }

  std::unique_ptr<Ibsim> sim_;
};

TEST_F(WeftsmProcess, OneSweepLeavesDumpsAndALogInOpenSmsFormatWithoutSecrets) {
  write("sm.conf", "sa_key 0x5ec2e7\nnode_name_map_name names\ncontrol_socket /dev/null/socket\n");
  write("names",
        fmt::format("{} \"rack 1 leaf\"\n", generate_fabric("tree2:4")->switches[0]->node_guid()));
  EXPECT_EQ(start({"-o", "-V", "-R", "ftree"})->wait(60s), 0);
  const std::string log = read("sm.log");
  EXPECT_TRUE(holds(log, "] 0x80 -> SUBNET UP\n") && log.ends_with("] 0x80 -> Exiting SM\n"))
      << log;
  EXPECT_EQ(log.find('['), std::string_view{"Mar 04 09:15:02 123456 "}.size());
  EXPECT_TRUE(holds(log, "0x01 -> The weft command cannot reach this daemon"));
  EXPECT_FALSE(holds(log, "5ec2e7"));
  EXPECT_TRUE(holds(read("opensm-subnet.lst"), "{rack 1 leaf}"));
  for (const char* name :
       {"guid2lid", "opensm-lfts.dump", "opensm.fdbs", "opensm-ftree-ca-order.dump"}) {
    EXPECT_NE(read(name), "") << name;
  }

  EXPECT_EQ(start({"-c", "written.conf"})->wait(60s), 0);
  struct stat status {};
  stat(path("written.conf").c_str(), &status);
  EXPECT_EQ(status.st_mode & 0777, 0600U);
  EXPECT_EQ(weft({"check", "--config", "written.conf"}).first, 0);
}

TEST_F(WeftsmProcess, APlanAndAnObserverWriteNothing) {
  write("tenants", "Default=0x7fff : ALL; a=1 : ALL_CAS=full;\n");
  write("next.conf", "partition_config_file " + path("tenants") + "\n");
  ProcessPtr sm = start({});
  ASSERT_TRUE(comes_to_hold("sm.log", "SUBNET UP"));
  ASSERT_EQ(weft({"resweep"}).first, 0);
  const Json reload = weft_json({"plan", "-F", "next.conf"});
  EXPECT_EQ(reload["occasion"], "reload");
  EXPECT_EQ(reload["pkeys_gained"]["count"], 8);
  EXPECT_EQ(reload["pkeys_lost"]["count"], 13);
  sm->signal(SIGTERM);
  ASSERT_EQ(sm->wait(60s), 0);

  sim_->reset_traffic();
  EXPECT_EQ(weft({"plan", "-F", "sm.conf"}).first, 0);
  const auto [status, output] = weft({"plan", "--", "-F", "next.conf"});
  EXPECT_EQ(status, 1);
  EXPECT_TRUE(holds(output, "A takeover with next.conf, on 6 switches and 8 hosts")) << output;
  sm = start({"--observe"});
  ASSERT_TRUE(comes_to_hold("sm.log", "No subnet manager is running"));
  EXPECT_EQ(weft_json({"status"})["state"], "observing");
  EXPECT_TRUE(holds(weft({"path", "host00000", "host00007"}).second, "4 links"));
  EXPECT_EQ(sim_->traffic().sets, 0U);
}

TEST_F(WeftsmProcess, ARefusedStartSaysWhyAndSendsNothing) {
  write("partitions.conf", "# nothing yet\n");
  const std::tuple<Words, int, const char*> cases[] = {
      {{"-B", "-g", "dead"}, 1, "this machine has ibsim0 port 1"},
      {{"-P", "partitions.conf"}, 1, "ALL=full"},
      {{"-f", "no/such/log"}, 1, "cannot open the log"},
      {{"-p", "16"}, 2, "0 to 15"}};
  for (const auto& [flags, status, message] : cases) {
    const ProcessPtr sm = start(flags);
    EXPECT_EQ(sm->wait(60s), status);
    EXPECT_TRUE(holds(sm->output(), message)) << sm->output();
  }
  EXPECT_EQ(sim_->traffic().gets + sim_->traffic().sets, 0U);
  const auto [status, output] = weft({"status"});
  EXPECT_EQ(status, 2);
  EXPECT_TRUE(holds(output, "no weftsm is running") && holds(output, sim_->folder().path()))
      << output;
}

TEST_F(WeftsmProcess, AReloadAndADrainSayWhatIsInForce) {
  const ProcessPtr sm = start({});
  ASSERT_TRUE(comes_to_hold("sm.log", "SUBNET UP"));
  write("sm.conf", "lmc 2\nsweep_interval x\n");
  const auto [status, said] = weft({"reload"});
  EXPECT_EQ(status, 1);
  EXPECT_TRUE(holds(said, "wait for a restart: lmc") &&
              holds(said, "were not applied: lmc, sweep_interval"))
      << said;
  write("sm.conf", "sweep_interval 5\n");
  EXPECT_EQ(weft({"reload"}).first, 0);
  EXPECT_TRUE(holds(weft({"drain", "sw0001"}).second,
                    "in force for all other traffic, until weft undrain"));
}

TEST_F(WeftsmProcess, AnEmptiedFileOpensNothingAtAReloadOrAStart) {
  write("tenants", "Default=0x7fff : ALL=limited, SELF=full;\n");
  const std::string partitions = "partition_config_file tenants\n", key = "sa_key 0x5ec2e7\n";
  write("sm.conf", partitions + key);
  const ProcessPtr sm = start({});
  ASSERT_TRUE(comes_to_hold("sm.log", "SUBNET UP"));
  ASSERT_TRUE(comes_to_hold("weft-guards-in-use", "sa_key"));
  write("sm.conf", "");
  EXPECT_EQ(weft({"reload"}).first, 1);
  ASSERT_EQ(sm->stop(60s), 0);
  for (const auto& [rest, missed] : {std::pair{key, "from tenants"}, {partitions, "by sa_key"}}) {
    write("sm.conf", rest);
    const ProcessPtr refused = start({"-o"});
    EXPECT_EQ(refused->wait(60s), 1);
    EXPECT_TRUE(holds(refused->output(), missed)) << refused->output();
  }
}

TEST_F(WeftsmProcess, SignalsReloadReopenAndStop) {
  const ProcessPtr sm = start({});
  ASSERT_TRUE(comes_to_hold("sm.log", "SUBNET UP"));
  write("sm.conf", "routing_engine updn\nsm_key 9x\n");
  sm->signal(SIGHUP);
  ASSERT_TRUE(comes_to_hold("sm.log", "the old settings stay: sm.conf:2: sm_key"));
  Json status = weft_json({"status"});
  EXPECT_EQ(status["engine"]["name"], "auto");
  EXPECT_EQ(status["problems"].size(), 1U);
  EXPECT_EQ(weft({"status"}).first, 1);
  EXPECT_EQ(weft({"reload"}).first, 1);
  EXPECT_EQ(weft({"check", "--config", "sm.conf"}).first, 1);

  std::rename(path("sm.log").c_str(), path("rotated.log").c_str());
  sm->signal(SIGUSR1);
  ASSERT_TRUE(comes_to_hold("sm.log", "Reopened"));
  write("sm.conf", "routing_engine updn\nsm_priority 9\n");
  sm->signal(SIGHUP);
  ASSERT_TRUE(comes_to_hold("sm.log", "updn tables configured"));
  EXPECT_TRUE(holds(weft({"status"}).second, "master, priority 9"));
  EXPECT_TRUE(holds(weft({"path", "host00000", "host00007"}).second, "4 links"));
  EXPECT_EQ(weft({"drain", "sw0005", ""}).first, 2);
  EXPECT_EQ(weft({"drain", "", "5"}).first, 2);
  EXPECT_TRUE(holds(weft({"drain", "sw0005"}).second, "is drained"));
  EXPECT_TRUE(holds(weft({"sweeps", "--trace", "trace.json"}).second, "p99"));
  EXPECT_EQ(Json::parse(read("trace.json"))["traceEvents"][1]["name"], "sweep 1 (start)");

  const ProcessPtr follower =
      *Process::start(sim_->client({"weft", "sweeps", "--follow", "-n", "0"}));
  ASSERT_TRUE(wait_until([&] { return holds(follower->output(), "Cause"); }, 60s));
  EXPECT_EQ(weft({"resweep"}).first, 0);
  EXPECT_TRUE(wait_until([&] { return holds(follower->output(), "request"); }, 60s));
  EXPECT_EQ(sm->stop(60s), 0);
  EXPECT_EQ(follower->wait(60s), 2);
}

TEST_F(WeftsmProcess, TheDaysCommandsFindAPulledCable) {
  ProcessPtr sm = start({});
  ASSERT_TRUE(comes_to_hold("sm.log", "SUBNET UP"));
  const auto says = [this](const Words& words, int status, std::string_view part) {
    const auto [got, output] = weft(words);
    return got == status && holds(output, part)
               ? testing::AssertionSuccess()
               : testing::AssertionFailure() << got << ": " << output;
  };
  EXPECT_TRUE(says({"status"}, 0, "Problems    none"));
  EXPECT_TRUE(says({"reload"}, 0, "Reloaded"));
  EXPECT_TRUE(says({"partitions", "default"}, 0, "holds_key  host00007 HCA-1"));
  EXPECT_TRUE(says({"topo", "--format", "slurm"}, 0, "Nodes=host[00006-00007]"));
  write("saved.topo", weft({"topo"}).second);
  EXPECT_TRUE(says({"diff", "saved.topo"}, 0, "All 16 cables"));
  EXPECT_TRUE(says({"links", "--bad"}, 0, "No bad links"));

  const auto leaf = generate_fabric("tree2:4")->switches[1];
  ASSERT_TRUE(sim_->console(fmt::format("Unlink \"{}\"[3]", topology_id(*leaf))));
  ASSERT_TRUE(comes_to_hold("sm.log", "Link down: \"sw0001\""));
  EXPECT_TRUE(says({"who", "sw0001:3"}, 0, "host[00002-00003]"));
  EXPECT_EQ(sm->stop(60s), 0);
  write("sm.log", "");
  sm = start({});
  ASSERT_TRUE(comes_to_hold("sm.log", "SUBNET UP"));
  EXPECT_TRUE(says({"status"}, 1, "is down since"));
  EXPECT_TRUE(says({"links", "--bad"}, 1, "sw0001    3  sw0004"));
  EXPECT_TRUE(says({"diff", "saved.topo"}, 1, "missing    the link from"));
  EXPECT_TRUE(says({"events", "--since", "1h"}, 0, "link_down"));
  EXPECT_TRUE(says({"events", "--since", "soon"}, 2, "such as 90s"));
  EXPECT_TRUE(says({"accept", "sw0001:3"}, 0, "Accepted"));
  EXPECT_TRUE(says({"status"}, 0, "Problems    none"));
}

TEST_F(WeftsmProcess, ReadsTheCountersThatPerfqueryReads) {
  const auto leaf = generate_fabric("tree2:4")->switches[1];
  const std::pair<const char*, const char*> counters[] = {
      {"SymbolErrorCounter", "symbol_error"},
      {"LinkErrorRecoveryCounter", "link_error_recovery"},
      {"LinkDownedCounter", "link_downed"},
      {"PortRcvErrors", "receive_errors"},
      {"PortRcvRemotePhysicalErrors", "receive_remote_physical_errors"},
      {"PortRcvSwitchRelayErrors", "receive_switch_relay_errors"},
      {"PortXmitDiscards", "transmit_discards"},
      {"PortXmitConstraintErrors", "transmit_constraint_errors"},
      {"PortRcvConstraintErrors", "receive_constraint_errors"},
      {"LocalLinkIntegrityErrors", "local_link_integrity_errors"},
      {"ExcessiveBufferOverrunErrors", "excessive_buffer_overrun_errors"},
      {"VL15Dropped", "vl15_dropped"}};
  unsigned value = 0;
  for (const auto& [name, ours] : counters) {
    ASSERT_TRUE(sim_->console(fmt::format("PerformanceSet {} PortCounters.{}={}",
                                          console_name(*leaf, PortNum{3}), name, ++value)));
  }
  write("sm.conf", "perfmgr_sweep_time_s 1\n");
  const ProcessPtr sm = start({});
  ASSERT_TRUE(comes_to_hold("sm.log", "SUBNET UP"));
  Json read;
  ASSERT_TRUE(wait_until(
      [&] {
        read = weft_json({"links", "sw0001:3"})["links"][0]["from"]["error_counters"];
        return !read.empty();
      },
      60s));
  const auto lid = weft_json({"path", "sw0001", "sw0001"})["destination_lid"].dump();
  const ProcessPtr perfquery = *Process::start(sim_->client({"perfquery", lid, "3"}));
  ASSERT_EQ(perfquery->wait(60s), 0);
  std::string theirs = perfquery->output();
  std::erase(theirs, '.');
  for (const auto& [name, ours] : counters)
    EXPECT_TRUE(holds(theirs, fmt::format("{}:{}\n", name, read[ours].dump())))
        << ours << read << theirs;
}

TEST_F(WeftsmProcess, DaemonModeKeepsAPidFileAndALogWithinItsLimit) {
  write("sm.log", std::string(1 << 20, 'x'));
  ASSERT_EQ(start({"-B", "--pidfile", "sm.pid", "-L", "1", "-D", "0"})->wait(60s), 0);
  const pid_t daemon = std::stoi(read("sm.pid"));
  EXPECT_TRUE(comes_to_hold("sm.log", "SUBNET UP"));
  EXPECT_EQ(read("sm.log.old").size(), 1U << 20);
  EXPECT_EQ(start({"-B", "--pidfile", "sm.pid"})->wait(60s), 1);
  EXPECT_EQ(read("sm.pid"), fmt::format("{}\n", daemon));
  kill(daemon, SIGTERM);
  EXPECT_TRUE(wait_until([&] { return is_absent(path("sm.pid")); }, 60s));
  EXPECT_FALSE(holds(read("sm.log"), "] 0x02 -> "));
}

TEST_F(WeftsmProcess, AFullDiskLosesNothingStoredAndStopsNothing) {
  const std::string stored = "0x0002c903dead0001 0x0100 0x0100\n\n";
  write("guid2lid", stored);
  // With no room to grow a file, every write fails as it would on a full disk.
  const ProcessPtr sm = start({"-I", "-D", "0x43", "--pidfile", "sm.pid"});
  ASSERT_TRUE(wait_until([&] { return weft({"status"}).first == 0; }, 60s));
  const rlimit no_room{0, 0};
  ASSERT_EQ(prlimit(std::stoi(read("sm.pid")), RLIMIT_FSIZE, &no_room, nullptr), 0);
  write("sm.conf", "sm_inactive FALSE\n");
  sm->signal(SIGHUP);
  Json status;
  EXPECT_TRUE(wait_until(
      [&] {
        status = weft_json({"status"});
        return !status["last_sweep"].is_null() && holds(status["problems"].dump(), "guid2lid");
      },
      60s))
      << status;
  EXPECT_EQ(status["counts"]["ports_inactive"], 0);
  EXPECT_EQ(sm->stop(60s), 0);
  EXPECT_EQ(read("guid2lid"), stored);
}

TEST_F(WeftsmProcess, AStalledStandardOutputStopsNeitherTheLogNorACleanExit) {
  ASSERT_EQ(mkfifo(path("output").c_str(), 0600), 0);
  const int pipe = open(path("output").c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC);
  while (dprintf(pipe, "%4096s", "") > 0) {
  }
  for (const char* log : {"sm.log", "stdout"}) {
    const ProcessPtr sm = *Process::start(
        sim_->client({"sh", "-c", "exec \"$0\" -F sm.conf -o --pidfile sm.pid -f $1 >output",
                      *find_program("weftsm"), log}));
    EXPECT_EQ(sm->wait(60s), 0) << sm->output();
    EXPECT_TRUE(is_absent(path("sm.pid"))) << "the exit was not forced";
  }
  EXPECT_TRUE(holds(read("sm.log"), "SUBNET UP") && read("sm.log").ends_with("Exiting SM\n"));
  close(pipe);
}

TEST_F(WeftsmProcess, AMetricsPortThatIsTakenIsAProblemButLeavesNoFabricUnmanaged) {
  const auto [holder, web] = hold_a_port();
  write("sm.conf", fmt::format("metrics_listen {}\n", ntohs(web.sin_port)));
  const ProcessPtr sm = start({});
  ASSERT_TRUE(comes_to_hold("sm.log", "SUBNET UP"));
  const auto [status, text] = weft({"status"});
  EXPECT_EQ(status, 1);
  EXPECT_TRUE(holds(text, "Metrics are not served")) << text;
  close(holder);
}

TEST_F(WeftsmProcess, TellsSystemdAndServesMetricsBesideIdleConnections) {
  const int notices = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  sockaddr_un notify{.sun_family = AF_UNIX};
  path("notify").copy(notify.sun_path, sizeof notify.sun_path - 1);
  ASSERT_EQ(bind(notices, reinterpret_cast<sockaddr*>(&notify), sizeof notify), 0);
  auto [holder, web] = hold_a_port();
  const Words flags{"--metrics_listen", std::to_string(ntohs(web.sin_port))};
  EXPECT_EQ(start(flags)->wait(60s), 1) << "the port is taken";
  close(holder);

  write("sm.conf", "daemon TRUE\n");
  const ProcessPtr sm = start(flags, {"NOTIFY_SOCKET=" + path("notify"), "WATCHDOG_USEC=3000000"});
  ASSERT_TRUE(comes_to_hold("sm.log", "SUBNET UP"));
  ASSERT_FALSE(sm->status()) << "the unit ends with the process that systemd started";
  const auto receive_all = [](int from) {
    std::string text;
    char piece[4096];
    for (ssize_t got = 0; (got = recv(from, piece, sizeof piece, 0)) > 0;) text.append(piece, got);
    close(from);
    return text;
  };
  const std::string told = receive_all(notices);
  EXPECT_TRUE(holds(told, "READY=1") && holds(told, "WATCHDOG=1")) << told;

  std::vector<int> idle;
  for (int count = 0; count < 200; ++count) {
    idle.push_back(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    ASSERT_EQ(connect(idle.back(), reinterpret_cast<sockaddr*>(&web), sizeof web), 0);
    if (count % 2 == 0) dprintf(idle.back(), "GET /metr");
  }
  std::string page;
  const auto scrape = [&] {
    const int link = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(link, reinterpret_cast<sockaddr*>(&web), sizeof web) == 0)
      dprintf(link, "GET /metrics HTTP/1.0\r\n\r\n");
    page = receive_all(link);
    return holds(page, "weft_hosts 8\n") && holds(page, "weft_ports_inactive 0\n") &&
           holds(page, "weft_sweep_duration_seconds_count{cause=\"start\"} 1");
  };
  EXPECT_TRUE(wait_until(scrape, 60s)) << page;
  for (const char* name :
       {"weft_sa_latency_seconds_bucket", "weft_smps_total{method=\"set\"}", "weft_ports_down 0"}) {
    EXPECT_TRUE(holds(page, name)) << name;
  }
  EXPECT_EQ(sm->stop(60s), 0);
  for (const int each : idle) close(each);
}

}  // namespace
}  // namespace weft::harness
