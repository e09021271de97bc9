#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "weft/actors/block_writer.hpp"
#include "weft/actors/rebalance_report.hpp"
#include "weft/actors/registration_holder.hpp"
#include "weft/actors/subnet_view.hpp"
#include "weft/actors/sweep_record.hpp"
#include "weft/base/published.hpp"
#include "weft/base/result.hpp"
#include "weft/fabric/port_readings.hpp"
#include "weft/fabric/stored_state.hpp"
#include "weft/reactor/mad_port.hpp"
#include "weft/reactor/workers.hpp"
#include "weft/state/acceptances.hpp"
#include "weft/state/journal_store.hpp"
#include "weft/wire/notice.hpp"

namespace weft {

struct SubnetState;

/// Everything outside the actors. The daemon passes real ones, and the fabric model its own.
struct Environment {
  EventLoop& loop;
  MadPort& smp_port;
  Workers& workers;
  StateStore& store;
  JournalStore& journal;
  /// The GUID of that port, by which its M_Key is found if it has one of its own.
  Guid local_port{};
};

/// Hears what the manager does, on the reactor's thread.
class SubnetObserver {
 public:
  virtual ~SubnetObserver() = default;
  /// After each sweep that changed something, and at each change of state.
  virtual void on_view(const SubnetViewPtr& /*view*/) {}
  /// A sweep is about to give hosts keys or links that the last view does not show. A new view
  /// follows.
  virtual void on_view_outdated() {}
  /// After `on_view`. Light sweeps that find nothing are not recorded.
  virtual void on_sweep(const SweepRecord& /*record*/) {}
  /// A trap from a known port, unless it is part of a storm.
  virtual void on_trap(const Notice& /*notice*/, Gid /*issuer*/) {}
  /// On a standby: the master's have changed.
  virtual void on_acceptances(const Acceptances& /*mirrored*/) {}
};

struct SubnetCounters {
  std::uint64_t gets = 0;
  std::uint64_t sets = 0;
  std::uint64_t retries = 0;
  std::uint64_t unanswered = 0;
  std::uint64_t lft_blocks = 0;
  std::uint64_t traps = 0;
};

/// A switch and all its links to other switches, or one of those links.
struct DrainTarget {
  Guid switch_guid;
  std::optional<PortNum> port;

  auto operator<=>(const DrainTarget&) const = default;
};

/// A switch that could not prepare for the last routing pass, which went round it.
struct UnpreparedSwitch {
  Guid guid;
  std::string label;
  /// Continues the label, as in "refused its SL-to-VL tables".
  std::string reason;
};

struct Problem {
  std::string text;
  /// The device (port 0) or the link that it may keep out of the view. No GUID if there is none.
  CableEnd left_out;
};

/// Where the P_Keys in force are not those in the view, which shows what the policy gives.
struct PKeyFaults {
  /// By port GUID: the table of each end port that refused or did not keep its keys.
  std::map<Guid, std::vector<PKey>> held;
  /// The problems of those ports, and of switches that refused the keys that they are to enforce.
  std::vector<std::string> problems;
};

/// A link between switches that has lately been lost, or is new.
struct DampedLink {
  CableEnd end;
  unsigned losses = 0;
  /// For how much longer routes keep off it.
  Duration hold{};
};

/// How far the sweep under way has got.
struct SweepProgress {
  Duration SweepRecord::*phase = &SweepRecord::discovery;
  std::size_t switches_found = 0;
  std::size_t hosts_found = 0;
};

/// How far a standby's mirror is behind this master.
struct StandbyMirror {
  Guid guid;
  bool is_current = false;
  std::size_t bytes_behind = 0;
  /// Since it was last current.
  Duration lag{};
};

/// The actors, wired together. Call it on the reactor's thread, except where a method says so.
class SubnetManager {
 public:
  SubnetManager(Environment environment, std::shared_ptr<const Options> options);
  ~SubnetManager();

  void observe(SubnetObserver& observer);
  void start();
  /// Stores the final state and, with `may_hand_over`, passes mastership to a standby that has it.
  /// `done` runs within a few seconds, when the process may end.
  void stop(bool may_hand_over, Task done);

  /// Re-reads every link and port, and writes what differs.
  void resweep();
  /// Swaps the options at once, then resweeps.
  void reconfigure(std::shared_ptr<const Options> options);
  /// The same for options that ask nothing new of any device but its P_Keys. Nothing is read, and
  /// only the ports whose keys change are visited.
  void repartition(std::shared_ptr<const Options> options);
  /// Moves traffic off the target, or lets it back. The next sweep record marks the end.
  Result<> set_drained(const DrainTarget& target, bool drained);
  std::vector<DrainTarget> drained() const;
  /// Fails for as long as the disk or a standby lacks the last change to them.
  Result<> check_drains_are_stored() const;
  /// Which of those drains are Weft's own. This is stored and mirrored with them, and so must be
  /// set in the same turn as they are.
  const ErrorDrainBook& error_drains() const;
  void set_error_drains(ErrorDrainBook links);
  /// Works out the fewest paths to move for routes about as good as fresh ones, and then calls
  /// `done`. Unless it is a dry run, a sweep then moves them.
  void rebalance(bool dry_run, std::function<void(Result<RebalanceReport>)> done);

  /// Any thread may read this.
  const Published<SubnetView>& view() const;
  BlockWriter& block_writer();
  /// Call before `start`. The holder must note each change in the marks before it answers.
  Marks& keep_registrations_of(RegistrationHolder& holder);
  /// While this manager is master, its standbys are sent these.
  void share_acceptances(Acceptances acceptances);
  /// On a master: the standbys that mirror it.
  std::vector<StandbyMirror> standby_mirrors() const;
  /// On a standby: it could take over from its mirror at this moment.
  bool has_current_mirror() const;
  /// On a standby: the state of a master that it hears from, or else null. A standby gets no traps,
  /// so its own view stays as it found the fabric.
  std::shared_ptr<const SubnetState> mirrored_state() const;

  SmState state() const;
  /// No sweep is under way or due to start at once.
  bool is_idle() const;
  SweepProgress progress() const;
  SubnetCounters counters() const;
  /// Any thread may read this, and never reads null.
  const Published<CounterSnapshot>& port_counters() const;
  std::vector<DampedLink> damped_links() const;
  /// The prepare-path-rebuild status: every other switch is ready.
  std::vector<UnpreparedSwitch> unprepared_switches() const;
  /// Lasting conditions that need a person, one sentence each.
  std::vector<std::string> problems() const;
  std::vector<Problem> problems_with_places() const;
  PKeyFaults pkey_faults() const;

 private:
  struct Parts;
  Parts& parts() const;

  std::unique_ptr<Parts> parts_;
};

/// Discovers a fabric and reads its forwarding tables, writing nothing. The nodes carry the LIDs
/// and P_Keys that their ports hold. Keep the returned handle until `done` has run.
struct Survey {
  TopologyPtr topology;
  std::vector<Lft> lfts;
  std::vector<std::string> problems;
  /// Their tables cannot be read, and are empty in `lfts`.
  std::vector<NodeRef> adaptive_switches;
  /// They have SR-IOV guests.
  std::vector<NodeRef> virtualized_ports;
};
struct SurveySettings {
  Options options;
  KeyBook keys;
  Guid local_port;
};
std::shared_ptr<void> survey_fabric(EventLoop& loop, MadPort& smp_port,
                                    const SurveySettings& settings,
                                    std::function<void(Result<Survey>)> done);

}  // namespace weft
