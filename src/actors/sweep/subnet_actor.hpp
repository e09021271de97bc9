#pragma once

#include <optional>
#include <vector>

#include "actors/failover/failover.hpp"
#include "actors/monitor/fabric_observer.hpp"
#include "actors/sweep/sweeper.hpp"

namespace weft {

/// Takes the manager through each term: loads the stored state, discovers the fabric, has the
/// election decide, and keeps a sweeper for as long as this manager is master.
class SubnetActor {
 public:
  SubnetActor(const Environment& environment, FabricReader& fabric, ElectionActor& election);

  ViewPublisher& views() { return views_; }
  SweepLog& log() { return log_; }
  Failover& failover() { return failover_; }
  /// Null unless this manager is master and has taken charge.
  Sweeper* sweeper() { return sweeper_ && !sweeper_->term().is_over() ? &*sweeper_ : nullptr; }
  /// Null unless this manager only observes.
  FabricObserver* observer() { return observer_ ? &*observer_ : nullptr; }
  bool is_idle() const;

  /// Something has changed or finished. Safe to call from the middle of any actor's work.
  void advance_soon();
  /// For a term that has just begun.
  void rediscover();
  void when_multicast_settles(Task task);

 private:
  void start_term(const Term& term);
  void advance();
  void end_mastership();
  void wait_for_mastership();
  bool has_link();

  Environment environment_;
  FabricReader& fabric_;
  ElectionActor& election_;
  StoredBooks books_;
  ViewPublisher views_;
  SweepLog log_;
  Failover failover_;
  std::unique_ptr<Timer> link_timer_;
  std::optional<Sweeper> sweeper_;
  std::optional<FabricObserver> observer_;
  std::vector<Task> multicast_waiters_;
  bool has_loaded_ = false;
  /// It may answer Gets and refuse Sets, so that each new term would end at once.
  bool has_lost_own_device_ = false;
  bool advance_is_due_ = false;
};

}  // namespace weft
