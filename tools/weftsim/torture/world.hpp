#pragma once

#include <set>

#include "model/hosts.hpp"
#include "model/simulation.hpp"
#include "weftsim/torture/scenario.hpp"
#include "weftsim/torture/trace.hpp"

namespace weft::sim {

/// A port on which a manager runs, dies and runs again.
struct Seat {
  model::PortId port;
  std::uint8_t priority = 0;
  std::shared_ptr<model::MemoryStore> store = std::make_shared<model::MemoryStore>();
  std::unique_ptr<model::SimManager> process;
  /// The last moment at which it was master.
  std::optional<TimePoint> master_until;
  /// It has been told to stop, and is to start again once it has.
  bool is_stopping = false;
  bool has_stopped = false;
  bool restarts = false;

  bool is_master() const { return process && process->manager().state() == SmState::kMaster; }
};

/// What faults have made it impossible for any manager to promise during a run.
struct Excuses {
  /// Tables or LIDs have been changed behind the managers' backs, or their answers falsified.
  bool tampering = false;
  /// A directed route may lead to another device than its sender thinks.
  bool mistaken_identity = false;
  struct Move {
    /// The probes that have looked through the port since.
    std::set<std::uint64_t> probes;
    /// When the first answer to one of them arrived.
    TimePoint known_since = TimePoint::max();
  };
  /// By a manager's port, and then by each port whose cable has been moved.
  std::map<model::PortId, std::map<model::PortId, Move>> moved;
  /// Stored LIDs may have been lost.
  bool amnesia = false;
  /// Devices that have been slow, hung or refusing.
  std::set<model::DeviceId> sick;
  std::set<model::DeviceId> slow;
  /// Until then MADs were being lost, or mastership was changing hands.
  TimePoint upheaval_until;
};

/// A fabric, its hosts, and its managers with their SAs.
class World {
 public:
  World(const Scenario& drawn, TraceLevel level);

  void start(Seat& seat);
  void kill(Seat& seat);
  /// As SIGTERM. The process ends in its own time.
  void stop(Seat& seat);
  /// Gives every manager, now and later, a policy with these members beside the default partition.
  void set_partitions(std::map<model::PortId, std::set<PKey>> members, bool default_is_full);
  /// What an end port should hold under `master`.
  std::set<PKey> pkeys_due(model::PortId end, const Seat& master) const;

  std::string name_of(model::DeviceId id) const;

  /// Stops early at the first failure.
  void run_for(Duration span);
  /// Only the first is kept.
  void fail(std::string reason);

  const Scenario& scenario;
  model::Fabric fabric;
  Trace trace;
  model::Hosts hosts;
  std::vector<Seat> seats;
  Excuses excuses;
  std::optional<std::string> failure;
  /// When each port was last told to become Active.
  std::map<model::PortId, TimePoint> activated_at;
  /// Pulled cables that the bound on progress has judged.
  std::uint64_t repairs_checked = 0;

 private:
  Options options_of(const Seat& seat) const;

  Options options_;
  std::map<model::PortId, Guid> true_guids_;
  std::map<model::PortId, std::set<PKey>> members_;
  bool default_is_full_ = true;
};

}  // namespace weft::sim
