#include "dump_scheduler.hpp"

#include <spdlog/spdlog.h>

#include "weft/control/names.hpp"
#include "weft/routing/dumps.hpp"

namespace weft {
namespace {

constexpr std::chrono::milliseconds kRestBeforeDumps{200};
constexpr std::chrono::seconds kLongestRestBetweenDumps{10};

}  // namespace

DumpScheduler::DumpScheduler(EventLoop& loop, SubnetManager& manager,
                             const MulticastActor& multicast, const ProcessOptions& process)
    : loop_{loop},
      manager_{manager},
      multicast_{multicast},
      process_{process},
      timer_{loop.make_timer([this] { start_if_at_rest(); })},
      writer_{std::make_unique<WorkerPool>(loop, WorkerPool::Settings{.background = true})} {
  manager.observe(*this);
}

DumpScheduler::~DumpScheduler() { stopping_ = true; }

void DumpScheduler::on_sweep(const SweepRecord& record) {
  const SubnetViewPtr view = manager_.view().read();
  if (!record.succeeded || !view || !view->routes) return;
  due_ = view;
  if (!writing_ && !timer_->is_set()) timer_->fire_after(kRestBeforeDumps);
}

void DumpScheduler::finish() {
  writer_.reset();
  if (due_) report(take_job()());
}

std::function<Result<>()> DumpScheduler::take_job() {
  std::vector<Dump> dumps{Dump::kSubnet};
  if (due_->routes->host_order) dumps.push_back(Dump::kHostOrder);
  if ((process_.log.flags & log_flag::kRoutingDumps) != 0) {
    // The tables come last, so that whoever sees them change finds the SLs that go with them.
    dumps.insert(dumps.end(), {Dump::kFdbs, Dump::kMulticastFdbs, Dump::kLidMatrix, Dump::kPathSls,
                               Dump::kSlToVl, Dump::kLfts});
  }
  return [this, dumps, view = std::exchange(due_, nullptr), groups = multicast_.snapshot().read(),
          folder = process_.dump_folder]() -> Result<> {
    // The view's nodes are the later ones, with their ports Active.
    Routes routes = *view->routes;
    routes.topology =
        std::make_shared<const Topology>(with_mapped_names(*view->topology, *view->options));
    for (const Dump dump : dumps) {
      if (stopping_) break;
      if (auto written = write_dump(dump, routes, folder, groups->tables); !written) return written;
    }
    return {};
  };
}

void DumpScheduler::start_if_at_rest() {
  if (!due_) return;
  if (!manager_.is_idle()) return timer_->fire_after(kRestBeforeDumps);
  writing_ = true;
  writer_->compute(take_job(), [this, started = loop_.now()](const Result<>& outcome) {
    writing_ = false;
    report(outcome);
    // A fabric that never rests must not keep the disk busy.
    timer_->fire_after(std::clamp<Duration>(4 * (loop_.now() - started), kRestBeforeDumps,
                                            kLongestRestBetweenDumps));
  });
}

void DumpScheduler::report(const Result<>& outcome) {
  const std::string error = outcome ? "" : outcome.error().message;
  if (!outcome && error != last_error_)
    spdlog::warn("No dump files: {}; see dump_files_dir", error);
  last_error_ = error;
}

}  // namespace weft
