#pragma once

#include <bitset>

#include "weft/state/journal.hpp"
#include "weft/state/journal_store.hpp"

namespace weft {

/// What a standby has of the master's state.
struct Mirror {
  /// Null until a whole one has arrived.
  SubnetStatePtr state;
  /// What the master last said of itself.
  std::uint64_t term = 0;
  std::uint64_t fabric_serial = 0;
  ClockPair heard;
  /// The master may have changed the fabric since.
  bool is_in_doubt = false;
};

/// A mirror whose master has not been heard for this long is not believed.
inline constexpr std::chrono::seconds kOldestMirror{2};

/// A state from the disk or the mirror, and how far it can be believed.
struct RecoveredState {
  SubnetStatePtr state;
  /// "stored" or "mirrored".
  std::string_view source;
  /// Why a manager must not serve from it. Its drains and SLs are still the best that is known.
  Result<> fitness;
  /// Why the switches may hold other tables than it has. They must then be read before any repair.
  Result<> tables;
  ClockPair clocks;
  /// By the buckets of `Marks`: hosts whose last answered registration it may lack.
  std::bitset<Marks::kLidBuckets> doubted;
  /// It is what the file held up to some damage.
  bool is_salvaged = false;

  bool is_stored() const { return source == "stored"; }
};

/// Blocks. The state is null if there is none.
Result<RecoveredState> recover_from(JournalStore& store, TimePoint now);
RecoveredState recover_from(const Mirror& mirror, TimePoint now);

/// Whether it was made with these LIDs and options. It takes a while.
Result<> check_premises(const SubnetState& state, const LidBook& lids, const Options& options);

}  // namespace weft
