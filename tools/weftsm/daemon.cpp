#include "daemon.hpp"

#include <pthread.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include <csignal>
#include <thread>

#include "dump_scheduler.hpp"
#include "log.hpp"
#include "port_seeker.hpp"
#include "process.hpp"
#include "weft/control/commands.hpp"
#include "weft/control/inspection.hpp"
#include "weft/control/metrics.hpp"
#include "weft/control/plan/plan_answer.hpp"
#include "weft/fabric/state_files.hpp"
#include "weft/reactor/umad_port.hpp"
#include "weft/sa/administrator.hpp"

namespace weft {
namespace {

/// A routing pass under way is not worth more of a wait. Stored state is replaced atomically.
constexpr std::chrono::seconds kLongestShutdown{3};

template <class T>
Result<> keep(Result<std::unique_ptr<T>> opened, std::unique_ptr<T>& place) {
  if (!opened) return opened.error();
  place = std::move(*opened);
  return {};
}

/// For an observer's SA. The master's may be on the same port.
class ClosedPort final : public MadPort {
  void listen(Receiver /*receiver*/) override {}
  bool send(std::span<const std::uint8_t>, const MadAddress&, Delivery) override { return false; }
};

/// All the wiring of the running daemon.
class Daemon final : public SubnetObserver {
 public:
  Daemon(Configuration configuration, const Places& places)
      : configuration_{std::move(configuration)}, places_{places}, store_{places.cache_folder} {}

  /// Jobs refer to the parts, so they end first.
  ~Daemon() override {
    is_sm_.reset();
    dumps_.reset();
    workers_.reset();
    if (!has_run_) return;
    monitor_->finish();
    spdlog::info("Exiting SM");
    // Freeing a large fabric piece by piece takes 0.1 s, for which a restart would have to wait.
    [[maybe_unused]] static SubnetManager* volatile left_to_exit = nullptr;
    if (!moves_) left_to_exit = manager_.release();
  }

  /// Everything that can fail, and nothing that the fabric can see until the last step.
  Result<> open() {
    const ProcessOptions& process = configuration_.process;
    loop_.on_signal(SIGHUP, [this] {
      owes_resweep_ = true;
      reload([](const Result<ReloadReport>&) {});
    });
    // Traps may have been missed while the process was stopped.
    loop_.on_signal(SIGCONT, [this] { manager_->resweep(); });
    loop_.on_signal(SIGUSR1, [this] { log_->reopen(); });

    auto port =
        find_local_port(process.guid != Guid{} ? std::optional{process.guid} : std::nullopt);
    if (!port) return port.error();
    port_ = std::move(*port);
    for (const int number : {SIGTERM, SIGINT}) loop_.on_signal(number, [this] { stop(true); });
    const UmadRole role = observes() ? UmadRole::kReadOnly : UmadRole::kManager;
    if (auto step = keep(UmadPort::open(loop_, port_, role), smp_port_); !step) return step;
    if (!observes()) {
      auto opened = UmadPort::open(sa_loop_, port_, UmadRole::kAdministrator);
      if (auto step = keep(std::move(opened), sa_port_); !step) return step;
    }
    if (auto step = keep(Log::open(process.log), log_); !step) return step;
    if (auto step = build_parts(); !step) return step;
    if (observes()) return {};
    return keep(IsSmClaim::take(port_), is_sm_);
  }

  /// Returns the exit status, or nothing if the daemon should start again on another port.
  std::optional<int> run() {
    spdlog::info("Weft " WEFT_VERSION " on {}", port_.label());
    has_run_ = true;
    monitor_->note("start", "Weft " WEFT_VERSION " started on " + port_.label());
    manager_->start();
    std::thread sa_thread{[this] {
      pthread_setname_np(pthread_self(), "weft-sa");
      sa_loop_.run();
    }};
    announce_configuration({});
    if (static const bool is_ours = observes() || claim_folder(places_.cache_folder); !is_ours) {
      spdlog::warn("Another weftsm stores its LIDs and keys in {}; give each its own OSM_CACHE_DIR",
                   places_.cache_folder);
    }
    open_control();
    tell_systemd_we_are_ready();
    if (configuration_.process.guid == Guid{} && !port_.has_link) seek_a_link();
    loop_.run();

    if (!moves_) {
      sd_notify(0, "STOPPING=1");
      if (finished_once_) dumps_->finish();
      exit_at_the_latest(kLongestShutdown, exit_status_);
    }
    sa_loop_.stop();
    sa_thread.join();
    is_sm_.reset();
    control_.reset();
    if (moves_) return std::nullopt;
    return exit_status_;
  }

  const Configuration& configuration() const { return configuration_; }

  void on_view(const SubnetViewPtr& view) override {
    if (view->is_master() == was_master_) return;
    was_master_ = view->is_master();
    sd_notify(0, view->is_master() ? "STATUS=Master" : "STATUS=Not master");
  }

  void on_sweep(const SweepRecord& record) override {
    const SubnetViewPtr view = manager_->view().read();
    if (!record.succeeded || !view || !view->routes) return;
    if (configuration_.command_line.once) once_timer_->fire_after(Duration{0});
    if (!std::exchange(has_been_up_, true)) warn_of_virtual_ports(view->topology);
  }

 private:
  using ReloadWaiter = std::function<void(const Result<ReloadReport>&)>;

  bool observes() const { return configuration_.options->election.observe; }

  Result<> build_parts() {
    journal_.emplace(places_.cache_folder, port_.guid);
    // A master on this machine may use the same cache folder.
    const std::string records = places_.cache_folder + (observes() ? "/weft-observer" : "");
    if (observes()) mkdir(places_.cache_folder.c_str(), 0755);
    manager_ = std::make_unique<SubnetManager>(
        Environment{loop_, *smp_port_, *workers_, store_, *journal_, port_.guid},
        configuration_.options);
    monitor_ = std::make_unique<FabricMonitor>(loop_, *workers_, *manager_,
                                               FabricMonitor::Settings{records});
    if (auto step = serve_metrics(); !step) return step;
    SaLatencyObserver on_answer;
    if (metrics_) on_answer = [this](Duration latency) { metrics_->record_sa_latency(latency); };
    administrator_ = std::make_unique<SubnetAdministrator>(
        SaEnvironment{sa_loop_, sa_port_ ? static_cast<MadPort&>(*sa_port_) : closed_port_, loop_,
                      *workers_},
        *manager_, std::move(on_answer));
    dumps_ = std::make_unique<DumpScheduler>(loop_, *manager_, administrator_->multicast(),
                                             configuration_.process);
    commands_ = std::make_unique<ControlCommands>(
        loop_, *workers_, *manager_, *monitor_,
        DaemonHooks{[this] { return facts(); },
                    [this](ReloadWaiter waiter) { reload(std::move(waiter)); },
                    std::bind_front(&Daemon::plan, this)});
    manager_->observe(*this);
    for (UmadPort* port : {smp_port_.get(), sa_port_.get()}) {
      if (port == nullptr) continue;
      port->on_failure([this](const Error& error) {
        spdlog::error("{}", error.message);
        exit_status_ = EXIT_FAILURE;
        loop_.stop();
      });
    }
    return {};
  }

  /// A fabric with no manager is worse than one with no metrics. Only whoever typed the flag is
  /// there to see a refusal.
  Result<> serve_metrics() {
    const std::string& address = configuration_.process.metrics_listen;
    if (address.empty()) return {};
    Result<> opened = keep(Metrics::serve(address, loop_, *workers_, *manager_, *monitor_,
                                          {[this] { return administrator_->counters(); },
                                           [this] { return facts().problems; }}),
                           metrics_);
    const auto& flags = configuration_.command_line.assignments;
    if (opened || std::ranges::count(flags, "metrics_listen", &Assignment::key) > 0) return opened;
    metrics_error_ = "Metrics are not served: " + opened.error().message;
    spdlog::error("{}", metrics_error_);
    return {};
  }

  /// A second signal ends the wait.
  void stop(bool may_hand_over) {
    if (std::exchange(is_stopping_, true)) return loop_.stop();
    manager_->stop(may_hand_over, [this] { loop_.stop(); });
  }

  void seek_a_link() {
    seeker_.emplace(loop_, *workers_, port_.guid, [this](const LocalPort& other) {
      spdlog::info("{} has no link, so moving to {}", port_.label(), other.label());
      moves_ = true;
      loop_.stop();
    });
  }

  /// The subnet matters more than the socket, so a failure here is only a warning.
  void open_control() {
    std::string path = configuration_.process.control_socket;
    if (path.empty()) path = control_socket_in(default_control_folder(), port_.guid);
    const auto opened =
        keep(ControlServer::open(loop_, path,
                                 std::bind_front(&ControlCommands::handle, commands_.get())),
             control_);
    if (!opened)
      spdlog::warn("The weft command cannot reach this daemon: {}; see control_socket",
                   opened.error().message);
  }

  /// The reactor sends the keep-alives, so they stop if it does.
  void tell_systemd_we_are_ready() {
    sd_notify(0, "READY=1");
    std::uint64_t microseconds = 0;
    if (sd_watchdog_enabled(0, &microseconds) <= 0) return;
    watchdog_ = loop_.make_timer([this, period = std::chrono::microseconds{microseconds / 3}] {
      sd_notify(0, "WATCHDOG=1");
      watchdog_->fire_after(period);
    });
    watchdog_->fire_after(Duration{0});
  }

  void announce_configuration(const std::vector<std::string>& already_said) {
    if (configuration_.notices != already_said) {
      for (const std::string& notice : configuration_.notices) spdlog::warn("{}", notice);
    }
    if (observes()) return;
    workers_->submit(
        [file = configuration_.partitions_file, guards = configuration_.guards, &places = places_] {
          if (const auto noted = remember_partitions_file(file, places); !noted)
            spdlog::warn("Cannot note that partitions are in use: {}", noted.error().message);
          if (const auto noted = remember_guards(guards, places); !noted)
            spdlog::warn("Cannot note which keys guard the fabric: {}", noted.error().message);
        },
        {});
  }

  void plan(std::string file, std::function<void(const Result<std::string>&)> done) {
    workers_->compute(
        [this, running = configuration_, file = std::move(file), view = manager_->view().read()] {
          return plan_reload(running, file, places_, *view, Parallel::serial());
        },
        std::move(done));
  }

  void reload(ReloadWaiter waiter) {
    reload_waiters_.push_back(std::move(waiter));
    if (!reloading_) start_reload();
  }

  void start_reload() {
    reloading_ = true;
    // Only the completion below changes the configuration, so the worker may read it.
    workers_->compute(
        [this] { return reload_configuration(configuration_, places_); },
        [this, waiters = std::exchange(reload_waiters_, {}),
         resweeps = std::exchange(owes_resweep_, false)](Result<Configuration> loaded) {
          reloading_ = false;
          reload_error_ =
              loaded ? "" : "Reload refused; the old settings stay: " + loaded.error().message;
          if (loaded) {
            const Configuration previous = std::exchange(configuration_, std::move(*loaded));
            log_->reconfigure(configuration_.process.log);
            spdlog::info("Reloaded the configuration");
            announce_configuration(previous.notices);
            const bool same_settings = previous.values == configuration_.values &&
                                       previous.options->routing == configuration_.options->routing;
            same_settings && !resweeps ? manager_->repartition(configuration_.options)
                                       : manager_->reconfigure(configuration_.options);
          } else {
            spdlog::error("{}", reload_error_);
            if (resweeps) manager_->resweep();
          }
          monitor_->note(loaded ? "reload" : "reload_refused",
                         loaded ? "Reloaded the configuration" : reload_error_);
          Result<ReloadReport> report = Error{reload_error_};
          if (loaded) report = ReloadReport{configuration_.notices, configuration_.unapplied};
          for (const ReloadWaiter& waiter : waiters) waiter(report);
          if (!reload_waiters_.empty()) start_reload();
        });
  }

  void warn_of_virtual_ports(const TopologyPtr& topology) {
    workers_->submit(
        [topology] {
          const std::size_t count = take_census(*topology).virtualized_hosts;
          if (count == 0) return;
          spdlog::warn(
              "{} ports offer SR-IOV virtual ports, which Weft does not support; the physical "
              "ports work",
              count);
        },
        {});
  }

  void stop_when_at_rest() {
    finished_once_ = manager_->is_idle() && administrator_->multicast().is_idle();
    finished_once_ ? stop(false) : once_timer_->fire_after(std::chrono::milliseconds{2});
  }

  DaemonFacts facts() const {
    DaemonFacts facts{WEFT_VERSION, port_.label(), configuration_.config_file,
                      administrator_->multicast().snapshot().read()->problems,
                      loop_.longest_handler()};
    for (const std::string& error : {reload_error_, metrics_error_}) {
      if (!error.empty()) facts.problems.push_back(error);
    }
    return facts;
  }

  Configuration configuration_;
  const Places& places_;
  LocalPort port_;
  std::atomic<int> exit_status_{EXIT_SUCCESS};
  std::optional<bool> was_master_;
  bool has_run_ = false;
  bool has_been_up_ = false;
  bool finished_once_ = false;
  bool moves_ = false;
  bool is_stopping_ = false;
  bool reloading_ = false;
  /// SIGHUP also asks for a sweep of the whole fabric.
  bool owes_resweep_ = false;
  /// They asked after the reading under way began, so they need another.
  std::vector<ReloadWaiter> reload_waiters_;
  std::string reload_error_;
  std::string metrics_error_;

  std::unique_ptr<Log> log_;
  AsioLoop loop_;
  AsioLoop sa_loop_;
  std::unique_ptr<UmadPort> smp_port_;
  std::unique_ptr<UmadPort> sa_port_;
  ClosedPort closed_port_;
  std::unique_ptr<IsSmClaim> is_sm_;
  StateFiles store_;
  std::optional<JournalFiles> journal_;
  std::unique_ptr<WorkerPool> workers_ = std::make_unique<WorkerPool>(loop_);
  std::unique_ptr<SubnetManager> manager_;
  std::unique_ptr<FabricMonitor> monitor_;
  std::unique_ptr<Metrics> metrics_;
  std::unique_ptr<SubnetAdministrator> administrator_;
  std::unique_ptr<DumpScheduler> dumps_;
  std::unique_ptr<ControlCommands> commands_;
  std::unique_ptr<ControlServer> control_;
  std::optional<PortSeeker> seeker_;
  std::unique_ptr<Timer> watchdog_;
  std::unique_ptr<Timer> once_timer_ = loop_.make_timer([this] { stop_when_at_rest(); });
};

}  // namespace

Result<int> run_daemon(Configuration configuration, const Places& places, const Task& on_ready) {
  for (bool is_first = true;; is_first = false) {
    Daemon daemon{std::move(configuration), places};
    if (const auto opened = daemon.open(); !opened) return opened.error();
    if (is_first) on_ready();
    if (const auto status = daemon.run()) return *status;
    configuration = daemon.configuration();
    configuration.process.log.append = true;
  }
}

}  // namespace weft
