#include "weft/control/metrics.hpp"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <set>

#include "control/metrics/port_metrics.hpp"
#include "control/sweep_phases.hpp"
#include "control/transport/http_server.hpp"
#include "weft/control/inspection.hpp"

namespace weft {
namespace {

using prometheus::Labels;

double in_seconds(Duration duration) { return std::chrono::duration<double>{duration}.count(); }

class ServedMetrics final : public Metrics, public SubnetObserver {
 public:
  ServedMetrics(EventLoop& loop, Workers& workers, SubnetManager& manager,
                const FabricMonitor& monitor, MetricSources sources)
      : workers_{workers},
        manager_{manager},
        monitor_{monitor},
        sources_{std::move(sources)},
        timer_{loop.make_timer([this] { refresh(); })} {}

  Result<> listen(const std::string& address) {
    auto server = HttpServer::open(address, [this] { return open_page(); });
    if (!server) return server.error();
    server_ = std::move(*server);
    manager_.observe(*this);
    timer_->fire_after(Duration{0});
    return {};
  }

  void record_sa_latency(Duration latency) override { sa_latency_.Observe(in_seconds(latency)); }

  void on_sweep(const SweepRecord& record) override {
    const std::string cause{cause_name(record.cause)};
    histogram("weft_sweep_duration_seconds", "From a sweep's cause to its last confirmation",
              {{"cause", cause}})
        .Observe(in_seconds(record.total()));
    for (const auto& [phase, time] : named_phases(record)) {
      histogram("weft_sweep_phase_seconds", "The phases of sweeps", {{"phase", phase}})
          .Observe(in_seconds(time));
    }
    failed_sweeps_ += record.succeeded ? 0 : 1;
    paths_moved_ += record.paths_moved;
    timer_->fire_after(Duration{0});
  }

 private:
  /// On the server's thread.
  HttpServer::Page open_page() const {
    const SubnetViewPtr view = manager_.view().read();
    // A standby reads no counters, and its own view of the ports is old.
    const auto ports =
        view && view->topology && (view->is_master() || view->options->election.observe)
            ? std::make_shared<PortMetrics>(*view, manager_.port_counters().read(),
                                            *monitor_.findings().read())
            : nullptr;
    return [text = prometheus::TextSerializer{}.Serialize(registry_->Collect()), ports]() mutable {
      return text.empty() && ports ? ports->next_piece() : std::exchange(text, {});
    };
  }

  prometheus::Histogram& histogram(const char* name, const char* help, const Labels& labels) {
    static const prometheus::Histogram::BucketBoundaries kSeconds{
        1e-5, 3e-5, 1e-4, 3e-4, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100};
    return prometheus::BuildHistogram()
        .Name(name)
        .Help(help)
        .Register(*registry_)
        .Add(labels, kSeconds);
  }

  void total(const char* name, const char* help, std::uint64_t value, const Labels& labels = {}) {
    auto& counter =
        prometheus::BuildCounter().Name(name).Help(help).Register(*registry_).Add(labels);
    counter.Increment(static_cast<double>(value) - counter.Value());
  }

  void level(const char* name, const char* help, auto value, const Labels& labels = {}) {
    prometheus::BuildGauge()
        .Name(name)
        .Help(help)
        .Register(*registry_)
        .Add(labels)
        .Set(static_cast<double>(value));
  }

  void refresh() {
    timer_->fire_after(std::chrono::seconds{1});
    const SubnetCounters smps = manager_.counters();
    total("weft_smps_total", "SMPs sent", smps.gets, {{"method", "get"}});
    total("weft_smps_total", "SMPs sent", smps.sets, {{"method", "set"}});
    total("weft_smp_retries_total", "SMPs sent again", smps.retries);
    total("weft_smps_unanswered_total", "SMPs given up on", smps.unanswered);
    total("weft_lft_blocks_total", "Forwarding table blocks written", smps.lft_blocks);
    total("weft_traps_total", "Traps received", smps.traps);
    total("weft_sweeps_failed_total", "Sweeps that did not succeed", failed_sweeps_);
    total("weft_paths_moved_total", "Host pairs whose path a repair changed", paths_moved_);
    level("weft_state", "0 inactive, 1 discovering, 2 standby, 3 master",
          static_cast<unsigned>(manager_.state()));
    const OpenProblems problems = monitor_.problems(sources_.problems());
    level("weft_problems", "Open problems, which weft status lists", problems.count);
    for (std::size_t kind = 0; kind < kFindingNames.size(); ++kind) {
      level("weft_fabric_problems", "Those that are bad links or missing switches",
            problems.by_kind[kind], {{"kind", std::string{kFindingNames[kind]}}});
    }

    const CounterSnapshotPtr ports = manager_.port_counters().read();
    level("weft_perfmgr_sweep_seconds", "The last reading of all ports' counters",
          in_seconds(ports->sweep_time));
    level("weft_perfmgr_ports_unread", "Ports that gave no counters in it", ports->ports_unread);

    const SaCounters sa = sources_.sa_counters();
    total("weft_sa_requests_total", "SA requests received", sa.requests);
    total("weft_sa_refusals_total", "SA answers whose status was not success", sa.refusals);
    for (const auto& [reason, count] :
         {std::pair{"repeat", sa.repeats}, {"overload", sa.shed}, {"ignored", sa.ignored}}) {
      total("weft_sa_dropped_total", "SA requests not answered", count, {{"reason", reason}});
    }
    level("weft_sa_waiting", "SA requests being served", sa.waiting);
    refresh_mirrors();
    refresh_census();
  }

  void refresh_mirrors() {
    auto& lags = prometheus::BuildGauge()
                     .Name("weft_mirror_lag_seconds")
                     .Help("How long a standby's mirror has been behind")
                     .Register(*registry_);
    std::set<prometheus::Gauge*> gone = std::exchange(mirror_lags_, {});
    for (const StandbyMirror& mirror : manager_.standby_mirrors()) {
      prometheus::Gauge& lag = lags.Add({{"standby", fmt::format("{}", mirror.guid)}});
      lag.Set(in_seconds(mirror.lag));
      mirror_lags_.insert(&lag);
      gone.erase(&lag);
    }
    for (prometheus::Gauge* lag : gone) lags.Remove(lag);
    level("weft_mirroring_standbys", "Standbys that mirror this master", mirror_lags_.size());
    level("weft_mirror_current", "1 on a standby that could take over from its mirror",
          manager_.has_current_mirror());
  }

  void refresh_census() {
    const SubnetViewPtr view = monitor_.view();
    if (!view || !view->topology || counting_ || view->topology == counted_.lock()) return;
    counted_ = view->topology;
    counting_ = true;
    workers_.compute([view] { return take_census(*view->topology); },
                     [this](const Census& census) {
                       counting_ = false;
                       level("weft_switches", "Switches in the subnet", census.switches);
                       level("weft_hosts", "Adapter and router ports in the subnet", census.hosts);
                       level("weft_links", "Links that are up", census.links);
                       level("weft_links_avoided", "Links that are flapping or drained",
                             census.links_avoided);
                       level("weft_ports_down", "Switch ports with no link", census.ports_down);
                       level("weft_ports_inactive", "Ports that have a link and are not Active",
                             census.ports_inactive);
                     });
  }

  Workers& workers_;
  SubnetManager& manager_;
  const FabricMonitor& monitor_;
  MetricSources sources_;
  std::shared_ptr<prometheus::Registry> registry_ = std::make_shared<prometheus::Registry>();
  prometheus::Histogram& sa_latency_ =
      histogram("weft_sa_latency_seconds", "From an SA request's arrival to its answer", {});
  std::unique_ptr<Timer> timer_;
  std::uint64_t failed_sweeps_ = 0;
  std::uint64_t paths_moved_ = 0;
  std::weak_ptr<const Topology> counted_;
  bool counting_ = false;
  std::set<prometheus::Gauge*> mirror_lags_;
  std::unique_ptr<HttpServer> server_;
};

}  // namespace

Result<std::unique_ptr<Metrics>> Metrics::serve(const std::string& address, EventLoop& loop,
                                                Workers& workers, SubnetManager& manager,
                                                const FabricMonitor& monitor,
                                                MetricSources sources) {
  auto metrics =
      std::make_unique<ServedMetrics>(loop, workers, manager, monitor, std::move(sources));
  if (const auto listening = metrics->listen(address); !listening) {
    return fail("metrics_listen: {}; check that the address is this machine's and the port is free",
                listening.error().message);
  }
  return std::unique_ptr<Metrics>{std::move(metrics)};
}

}  // namespace weft
