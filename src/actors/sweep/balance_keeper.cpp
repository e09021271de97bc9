#include "actors/sweep/balance_keeper.hpp"

#include <spdlog/spdlog.h>

#include "weft/routing/repair.hpp"

namespace weft {
namespace {

// The comparison costs a full pass, so it waits for a pause in the changes, though not for ever.
constexpr std::chrono::seconds kPauseBeforeBalanceCheck{3};
constexpr std::chrono::seconds kLongestWaitForBalanceCheck{60};
constexpr unsigned kRebalanceTries = 4;

struct Rebalanced {
  RebalanceReport report;
  RoutesPtr routes;
};

Result<Rebalanced> rebalanced(const RoutePlanner::Routed& from, const PassContext& context) {
  Result<Rebalancing> outcome = rebalance(*from.routes, from.options->routing, context);
  if (!outcome) return outcome.error();
  RebalanceReport report{outcome->before, outcome->after, outcome->fresh,
                         outcome->pass.paths_moved};
  const Routes& routes = outcome->pass.routes;
  for (SwitchIndex at = 0; at < routes.lfts.size(); ++at) {
    if (!routes.topology->switches[at]) continue;
    report.lft_blocks += routes.lfts[at].blocks_differing_from(from.routes->lfts[at]).size();
  }
  return Rebalanced{report, std::make_shared<const Routes>(std::move(outcome->pass.routes))};
}

}  // namespace

BalanceKeeper::BalanceKeeper(const Environment& environment, FabricReader& fabric,
                             RoutePlanner& planner, SweepLog& log)
    : workers_{environment.workers},
      context_{fabric.context},
      agenda_{fabric.agenda},
      problems_{fabric.problems},
      planner_{planner},
      log_{log},
      term_{context_.mastership.term()},
      timer_{environment.loop.make_timer([this] { check(); })} {}

void BalanceKeeper::stop() {
  timer_->cancel();
  stop_.request_stop();
  if (waiting_) finish(fail("this manager is no longer master"));
}

void BalanceKeeper::on_sweep_end() {
  if (proposal_) follow_proposal();
  const RoutePlanner::Routed& latest = planner_.latest();
  if (std::exchange(seen_version_, latest.version) == latest.version) return;
  const std::optional<std::string> loop = describe_credit_loop(*latest.routes);
  problems_.track({Topic::kCreditLoop}, loop.has_value(), [&] {
    return fmt::format("Under {}, {}", engine_name(latest.routes->engine), *loop);
  });
  if (!timer_->is_set()) unchecked_since_ = context_.loop.now();
  if (context_.loop.now() - unchecked_since_ < kLongestWaitForBalanceCheck) {
    timer_->fire_after(kPauseBeforeBalanceCheck);
  }
}

void BalanceKeeper::check() {
  std::exchange(stop_, {}).request_stop();
  workers_.compute(
      [from = planner_.latest(), stop = stop_.get_token()] {
        // One thread is enough here, and leaves the others to a repair.
        return check_balance(*from.routes, from.options->routing, {.stop = stop});
      },
      term_.guard([this, stop = stop_.get_token()](const Result<BalanceCheck>& balance) {
        if (stop.stop_requested()) return;
        problems_.track({Topic::kBalance}, balance && balance->is_clearly_worse(), [&] {
          return fmt::format("The routes are uneven: {}; weft rebalance mends that",
                             balance->describe());
        });
      }));
}

void BalanceKeeper::rebalance(bool dry_run, Done done) {
  if (waiting_) return done(fail("another rebalancing is under way"));
  if (!planner_.latest().routes) return done(fail("the fabric has no routes yet; see weft status"));
  waiting_ = std::move(done);
  tries_left_ = kRebalanceTries;
  work_out_rebalancing(dry_run);
}

void BalanceKeeper::work_out_rebalancing(bool dry_run) {
  workers_.compute(
      [from = planner_.latest()] { return rebalanced(from, {}); },
      term_.guard([=, this, version = planner_.latest().version](Result<Rebalanced> outcome) {
        if (!outcome) return finish(outcome.error());
        const RebalanceReport report = outcome->report;
        const bool is_stale = !dry_run && planner_.latest().version != version;
        if (dry_run || is_stale || report.lft_blocks == 0) {
          release_on_worker(workers_, std::move(outcome->routes));
          if (is_stale) return try_again();
          if (!dry_run) problems_.resolve({Topic::kBalance});
          return finish(report);
        }
        spdlog::info("Rebalancing on request moves {} paths", report.paths_moved);
        proposal_ = {version, report};
        planner_.propose(std::move(outcome->routes));
        log_.open(SweepCause::kRequest);
        agenda_.note(Change::kMinor);
      }));
}

void BalanceKeeper::try_again() {
  proposal_.reset();
  if (--tries_left_ > 0) return work_out_rebalancing(false);
  finish(fail("the routes keep changing; try again when weft sweeps is quiet"));
}

void BalanceKeeper::follow_proposal() {
  if (planner_.latest().proposal == proposal_->version) {
    stop_.request_stop();
    problems_.resolve({Topic::kBalance});
    finish(proposal_->report);
  } else if (!planner_.has_proposal()) {
    spdlog::info("Another pass has overtaken the rebalancing");
    try_again();
  }
}

void BalanceKeeper::on_sweep_failure(std::string_view reason) {
  if (!proposal_) return;
  planner_.propose(nullptr);
  finish(fail("the tables are left as they were: {}", reason));
}

void BalanceKeeper::finish(Result<RebalanceReport> report) {
  proposal_.reset();
  std::exchange(waiting_, {})(std::move(report));
}

}  // namespace weft
