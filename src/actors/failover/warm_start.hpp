#pragma once

#include <deque>

#include "actors/discovery/fabric_reader.hpp"
#include "actors/failover/recollection.hpp"
#include "actors/monitor/sliced_walk.hpp"
#include "weft/state/stored_routes.hpp"

namespace weft {

/// Takes the place of discovery for one term. It fills the inventory from a state, and then checks
/// it with one SMP for each host and three for each switch. What those reads find, a pulled cable
/// or another manager, is handled as it would be at any other time.
class WarmStart {
 public:
  /// `wake` runs when `verdict` may have something new to say.
  WarmStart(EventLoop& loop, Workers& workers, FabricReader& fabric, Recollection recollection,
            std::shared_ptr<const LidBook> lids, Task wake);
  ~WarmStart() { life_.request_stop(); }
  void stop() { check_walk_.stop(); }

  /// Nothing until it is known whether the fabric is as the state has it.
  std::optional<Result<>> verdict() const;

  const Recollection& recollection() const { return recollection_; }
  const SubnetState& state() const { return *recollection_.state; }
  /// After a good verdict: the routes in force, and the graph revision that they are for.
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
  void check(DeviceActor& device);
  Result<> compare_addresses() const;
  void refuse(Error reason);
  DeviceActor*& actor_of(NodeRef stored) { return actors_[stored.is_host()][stored.index]; }

  Workers& workers_;
  FabricReader& fabric_;
  Recollection recollection_;
  Task wake_;
  std::stop_source life_;
  std::unique_ptr<Timer> fill_timer_;
  SlicedWalk check_walk_;
  /// Of switches and of hosts, by their slots in the state.
  std::array<std::vector<DeviceActor*>, 2> actors_;
  std::deque<NodeRef> unexplored_;
  bool has_admitted_ = false;
  bool has_checked_premises_ = false;
  std::optional<Error> refusal_;
  RoutesPtr routes_;
  std::uint64_t graph_ = 0;
};

}  // namespace weft
