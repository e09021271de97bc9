#pragma once

#include "actors/failover/master_watch.hpp"
#include "actors/failover/read_back.hpp"
#include "actors/failover/step_down.hpp"
#include "actors/failover/warm_start.hpp"

namespace weft {

/// Carries the subnet's state from one master to the next, be that this manager after a restart or
/// a standby. It joins the parts that store, mirror and recall the state to the subnet actor's
/// terms.
class Failover {
 public:
  struct Colleagues {
    FabricReader& fabric;
    ElectionActor& election;
    StoredBooks& books;
    ViewPublisher& views;
  };

  /// `wake` must see to it that the subnet actor advances soon.
  Failover(const Environment& environment, Colleagues colleagues, Task wake);

  Marks& keep_registrations_of(RegistrationHolder& holder);
  void share_acceptances(Acceptances acceptances) { acceptances_ = std::move(acceptances); }
  ErrorDrainBook& error_drains() { return error_drains_; }

  /// Begins to read the stored state, which `find_fabric` will wait for.
  void load();
  /// Starts a term's inventory: from a state if there is a fit one, and else by discovery.
  void find_fabric();
  /// False while the inventory is not yet fit for the election to decide on.
  bool knows_fabric();

  /// The election has decided. The sweeper must stay until `end_term`.
  void take_charge(Sweeper& sweeper);
  void stand_by();
  void end_term();
  /// Call before the sweeper acts on a change, and after.
  void advance();

  void stop(bool may_hand_over, Task done) { step_down_.stop(may_hand_over, std::move(done)); }
  bool is_idle() const;
  std::vector<StandbyMirror> standbys() const { return server_.standbys(); }
  Result<> check_drains_are_stored() const;
  bool has_current_mirror() const;
  SubnetStatePtr mirrored_state() const;

 private:
  void on_mirror_mad(const Mad& request, const MadAddress& from);
  void on_mirrored(const SubnetState& state, std::string frames, bool is_first);
  void on_event(DeviceActor& device, const DeviceEvent& event);
  void start_from(RecoveredState recovered);
  void resume(const WarmStart& start);
  void announce(DeviceActor& device);
  void answer_paths_early();
  void keep_lanes_in_force();
  void drop_warm_start();
  void release_heap(SubnetStatePtr last_use);
  void drop_keeper();

  Environment environment_;
  Colleagues with_;
  Task wake_;
  RegistrationHolder* registrations_ = nullptr;
  Acceptances acceptances_;
  ErrorDrainBook error_drains_;
  JournalWriter disk_;
  MirrorServer server_;
  MirrorClient client_;
  MasterWatch watch_;
  std::optional<StateKeeper> keeper_;
  StepDown step_down_;
  ReadBack read_back_;
  SlicedWalk announcement_;
  std::unique_ptr<Timer> heap_timer_;
  std::bitset<Marks::kLidBuckets> doubted_;

  bool is_loading_ = false;
  bool awaits_load_ = false;
  /// What the disk held, until a term has tried it.
  std::optional<RecoveredState> stored_;
  /// A mirror is tried once, unless the master has been heard since.
  TimePoint tried_mirror_;
  /// The last state with SLs, for a master that must read the fabric afresh. It is kept until
  /// that master has routes of its own.
  SubnetStatePtr with_lanes_;
  std::optional<WarmStart> warm_start_;
  Sweeper* sweeper_ = nullptr;
  bool answers_paths_ = false;
  // Of the warm start that began this term.
  bool owes_read_back_ = false;
  bool owes_heap_ = false;
  bool has_read_hosts_ = false;
  bool knows_tables_ = false;
  /// The books of the mirror that are in the cache folder.
  SubnetState kept_;
};

}  // namespace weft
