#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>

#include "actors/discovery/fabric_reader.hpp"
#include "actors/sweep/route_planner.hpp"
#include "actors/sweep/sweep_log.hpp"
#include "weft/actors/subnet_manager.hpp"

namespace weft {

/// Compares the routes with fresh ones once they have stopped changing, and keeps a problem open
/// while they are clearly worse. On request it has the planner take better ones.
class BalanceKeeper {
 public:
  using Done = std::function<void(Result<RebalanceReport>)>;

  BalanceKeeper(const Environment& environment, FabricReader& fabric, RoutePlanner& planner,
                SweepLog& log);

  /// Call it at the end of each sweep.
  void on_sweep_end();
  void on_sweep_failure(std::string_view reason);
  /// If paths move, `done` is called as the sweep that moved them ends. A rebalancing that a repair
  /// overtakes is worked out again.
  void rebalance(bool dry_run, Done done);
  void stop();

 private:
  void check();
  void work_out_rebalancing(bool dry_run);
  void try_again();
  void follow_proposal();
  void finish(Result<RebalanceReport> report);

  Workers& workers_;
  const DeviceContext& context_;
  Agenda& agenda_;
  Problems& problems_;
  RoutePlanner& planner_;
  SweepLog& log_;
  Term term_;
  std::unique_ptr<Timer> timer_;
  std::uint64_t seen_version_ = 0;
  TimePoint unchecked_since_;
  std::stop_source stop_;
  /// Set from a request until its answer.
  Done waiting_;
  unsigned tries_left_ = 0;
  /// What the planner has been given.
  struct Proposal {
    std::uint64_t version;
    RebalanceReport report;
  };
  std::optional<Proposal> proposal_;
};

}  // namespace weft
