#pragma once

#include <deque>

#include "actors/failover/fabric_check.hpp"
#include "weft/state/stored_routes.hpp"

namespace weft {

/// Takes the place of discovery for one term. It fills the inventory from a state, and has its
/// routes verified while the fabric is checked.
class WarmStart {
 public:
  /// `wake` runs when `verdict` may have something new to say.
  WarmStart(const Environment& environment, FabricReader& fabric, const ElectionActor& election,
            RecoveredState recovered, std::shared_ptr<const LidBook> lids, Task wake);
  ~WarmStart() { life_.request_stop(); }
  void stop() {
    if (check_) check_->stop();
  }

  /// Nothing until it is known whether the fabric is as the state has it.
  std::optional<Result<>> verdict();
  /// The routes have been verified and the switches found unchanged, so paths can be looked up.
  bool has_sound_paths() const { return has_sound_paths_; }
  bool has_read_hosts() const { return check_->reads_hosts(); }

  const RecoveredState& recovered() const { return recovered_; }
  const SubnetState& state() const { return *recovered_.state; }
  /// Once the paths are sound: the routes, and the graph revision that they are for.
  const RoutesPtr& routes() const { return routes_; }
  std::uint64_t graph() const { return graph_; }

 private:
  void on_local_port(const NodeInfo& info, SecretKey key);
  DeviceActor& add(NodeRef stored, SecretKey key, DeviceActor* parent, PortNum parent_port);
  void fill_some();
  void add_neighbours(NodeRef stored);
  void reserve_absent_switches();
  StoredSlots switch_slots() const;
  void start_check();
  void refuse(Error reason);
  DeviceActor*& actor_of(NodeRef stored) { return actors_[stored.is_host()][stored.index]; }

  EventLoop& loop_;
  Workers& workers_;
  FabricReader& fabric_;
  const ElectionActor& election_;
  RecoveredState recovered_;
  Task wake_;
  std::stop_source life_;
  std::unique_ptr<Timer> fill_timer_;
  std::optional<FabricCheck> check_;
  /// Of switches and of hosts, by their slots in the state.
  std::array<std::vector<DeviceActor*>, 2> actors_;
  std::deque<NodeRef> unexplored_;
  bool has_admitted_ = false;
  bool has_checked_premises_ = false;
  bool has_sound_paths_ = false;
  std::optional<Error> refusal_;
  RoutesPtr routes_;
  std::uint64_t graph_ = 0;
};

}  // namespace weft
