#pragma once

#include <set>

#include "actors/sweep/stored_books.hpp"
#include "weft/fabric/lid_assignment.hpp"

namespace weft {

/// Gives out LIDs during one term. A port gets its LID only once that is on disk, so that a manager
/// that crashes cannot give it to another.
class LidManager {
 public:
  /// `trusts_ports`: the LIDs that ports hold outrank the stored ones, as after a takeover.
  LidManager(const Environment& environment, FabricReader& fabric, StoredBooks& books,
             bool trusts_ports);

  bool is_assigning() const { return assignment_ != nullptr; }
  /// Starts an assignment if some admitted port needs a LID.
  bool assign_if_needed();

 private:
  struct Assignment;

  void store();
  void await_retries();
  void grant_some();

  Workers& workers_;
  FabricReader& fabric_;
  StoredBooks& books_;
  Term term_;
  std::unique_ptr<Timer> grant_timer_;
  std::unique_ptr<Timer> retry_timer_;
  /// Since when the LIDs have failed to reach the disk.
  std::optional<TimePoint> failing_since_;
  std::shared_ptr<Assignment> assignment_;
  /// Ports that cannot be read may hold these. They are remembered, since sweeps clear their
  /// entries.
  std::set<Lid> out_of_sight_;
  bool trusts_ports_;
  std::optional<std::uint64_t> assigned_graph_;
};

}  // namespace weft
