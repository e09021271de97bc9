#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>
#include <thread>

#include "weft/base/text.hpp"
#include "weftsim/channel.hpp"
#include "weftsim/faults.hpp"
#include "weftsim/run.hpp"
#include "weftsim/settings.hpp"
#include "weftsim/torture/torture.hpp"

namespace weft::sim {
namespace {

constexpr const char* kPortHelp = "A node description or GUID, with an optional [PORT]";

/// The subcommands' arguments, and the exit status of the one that ran.
class CommandLine {
 public:
  explicit CommandLine(CLI::App& app) : app_{app} {
    if (const char* socket = std::getenv(kSocketVariable)) socket_ = socket;
    add_run();
    add_attach();
    add_fault();
    add_stats();
    add_health();
    add_torture();
  }

  int status() const { return status_; }

 private:
  CLI::App& add(const char* name, const char* help, std::function<Result<int>()> act) {
    return *app_.add_subcommand(name, help)->callback([this, act = std::move(act)] {
      const Result<int> result = act();
      if (!result) fmt::print(stderr, "weftsim: {}\n", result.error().message);
      status_ = result ? *result : kExitBadUsage;
    });
  }

  CLI::App& add_client(const char* name, const char* help, std::function<Result<int>()> act) {
    CLI::App& command = add(name, help, std::move(act));
    command.add_option("--socket", socket_,
                       "The running model's socket (default: $WEFTSIM_SOCKET)");
    return command;
  }

  static Result<int> show(const Result<Reply>& reply) {
    if (!reply) return reply.error();
    fmt::print("{}", reply->text);
    return reply->status;
  }

  void add_run() {
    CLI::App& run =
        add("run", "Run a libibumad program on a model of a fabric", [this]() -> Result<int> {
          for (const Setting& setting : settings()) {
            const auto& value = conditions_[setting.name];
            if (!value) continue;
            if (Result<> set = setting.apply(run_.conditions, *value); !set) return set.error();
          }
          return run_model(run_);
        });
    run.add_option("FABRIC", run_.fabric, "An ibnetdiscover file, or a spec such as tree3:8")
        ->required();
    run.add_option("COMMAND", run_.command, "After --. With none, the model runs until a signal");
    run.add_option("--at", run_.port, kPortHelp);
    run.add_option("--socket", run_.socket, "Where other programs and commands find this model");
    run.add_option("--stats", run_.stats_file, "Write the counters to this file at the end");
    run.add_flag("--watch-traffic", run_.watches_traffic,
                 "Exit 1 if any Set takes a link out of Active, or a path from two hosts");
    run.add_option("--seed", run_.generator.seed, "For the generator and the faults");
    run.add_option("--cut", run_.generator.cut,
                   "The share of a generated fabric's trunks that is missing");
    run.add_flag("--shuffle", run_.generator.shuffle,
                 "Scramble a generated fabric's GUIDs and ports");
    for (const Setting& setting : settings()) {
      run.add_option(std::string{"--"} + setting.name, conditions_[setting.name], setting.help)
          ->type_name("NUMBER");
    }
  }

  void add_attach() {
    CLI::App& attach =
        add_client("attach", "Run one more program on a running model", [this]() -> Result<int> {
          const Result<Reply> place = ask_model(socket_, {"locate", port_});
          if (!place) return place.error();
          return exec_attached(socket_, place->text, words_);
        });
    attach.add_option("--at", port_, kPortHelp);
    attach.add_option("COMMAND", words_, "After --")->required();
  }

  void add_fault() {
    CLI::App& fault = add_client("fault", "Inject a fault into a running model", [this] {
      words_.insert(words_.begin(), "fault");
      return show(ask_model(socket_, words_));
    });
    fault.add_option("FAULT", words_, "A fault and its arguments")->required();
    fault.footer(fault_help());
  }

  void add_stats() {
    add_client("stats", "Print the fabric's counters and times as JSON", [this] {
      return show(ask_model(socket_, {"stats", reset_ ? "reset" : ""}));
    }).add_flag("--reset", reset_, "Then start counting afresh");
  }

  Result<int> await_health() const {
    using std::chrono::steady_clock;
    const auto limit = steady_clock::now() + std::chrono::duration<double>{wait_};
    while (true) {
      const auto asked = steady_clock::now();
      Result<Reply> reply = ask_model(
          socket_, {"health", hosts_only_ ? "0" : "1", allow_credit_loops_ ? "0" : "1", port_});
      if (!reply || reply->status == 0 || steady_clock::now() >= limit) {
        if (reply && json_) {
          const auto faults = split(reply->status == 0 ? "" : std::string_view{reply->text}, "\n");
          reply->text =
              nlohmann::json{{"healthy", faults.empty()}, {"faults", faults}}.dump(2) + "\n";
        }
        return show(reply);
      }
      // The model stands still while it is judged, so leave it most of the time.
      std::this_thread::sleep_for(std::chrono::milliseconds{20} +
                                  10 * (steady_clock::now() - asked));
    }
  }

  void add_health() {
    CLI::App& health = add_client("health", "Judge what the devices hold; exit 1 if it has faults",
                                  [this] { return await_health(); });
    health.add_option("--at", port_, "Judge the part of the fabric that this port can reach");
    health.add_option("--wait", wait_, "Seconds to wait for health")->check(CLI::Range(0.0, 1e6));
    health.add_flag("--hosts-only", hosts_only_, "Switches need not reach each other");
    health.add_flag("--allow-credit-loops", allow_credit_loops_,
                    "For engines that promise no more, or use several lanes");
    health.add_flag("--json", json_, "Print JSON");
  }

  void add_torture() {
    CLI::App& command = add(
        "torture", "Run Weft's actors through seeded storms of faults, in virtual time", [this] {
          return soak_events_ != 0 ? soak(torture_.seed, soak_events_, torture_.trace)
                                   : torture(torture_);
        });
    // Without this, a negative number would wrap round.
    const CLI::Range up_to_a_billion{1, 1'000'000'000};
    command.add_option("--seed", torture_.seed, "The first seed (1)");
    auto* runs =
        command.add_option("--runs", torture_.runs, "How many seeds (1)")->check(up_to_a_billion);
    command.add_flag("--keep-going", torture_.keep_going, "List every failing seed, with no trace");
    command.add_flag_callback(
        "--trace", [this] { torture_.trace = TraceLevel::kEvents; },
        "Print Weft's log and the faults");
    command.add_flag_callback(
        "--trace-smps", [this] { torture_.trace = TraceLevel::kSmps; }, "Print every SMP too");
    command
        .add_option("--soak", soak_events_, "Instead, run this many everyday events on one fabric")
        ->check(CLI::Range{1000, 1'000'000'000})
        ->excludes(runs);
  }

  CLI::App& app_;
  TortureOptions torture_;
  std::uint64_t soak_events_ = 0;
  int status_ = 0;
  RunOptions run_;
  std::map<std::string, std::optional<std::string>> conditions_;
  std::string socket_;
  std::string port_;
  std::vector<std::string> words_;
  double wait_ = 0;
  bool reset_ = false;
  bool hosts_only_ = false;
  bool allow_credit_loops_ = false;
  bool json_ = false;
};

}  // namespace
}  // namespace weft::sim

int main(int argc, char** argv) {
  CLI::App app{"A strict model of an InfiniBand fabric", "weftsim"};
  app.set_version_flag("--version", "weftsim " WEFT_VERSION);
  app.require_subcommand(1);
  weft::sim::CommandLine commands{app};
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : weft::sim::kExitBadUsage;
  }
  return commands.status();
}
