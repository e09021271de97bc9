#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>

#include "control/events/event.hpp"
#include "weft/actors/subnet_view.hpp"
#include "weft/control/health/finding.hpp"
#include "weft/state/acceptances.hpp"

namespace weft {

struct KnownPort {
  /// Where it leads, or last did. No GUID if it has never had a link.
  CableEnd peer;
  /// Where it should lead. Only links between switches are expected.
  CableEnd expected;
  bool is_up = false;
};

struct KnownNode {
  Guid node_guid;
  bool is_switch = false;
  std::string description;
  /// By port number.
  std::vector<KnownPort> ports;
  /// Nowhere while it is away.
  NodeRef place;
  std::optional<WallTime> away_since;
};

/// Only a cable with a past has one.
struct CableHistory {
  static constexpr std::chrono::hours kOutagesKept{1};

  std::optional<WallTime> down_since;
  /// When it went down while its switches stayed.
  std::deque<WallTime> outages;
};

/// All that has been seen of the fabric, what is away included, and what is normal for it.
struct FabricRecord {
  /// By port GUID.
  std::unordered_map<Guid, KnownNode> nodes;
  std::map<Cable, CableHistory> histories;
  Acceptances::Map acceptances;
  /// The hosts whose paths crossed a link, or a switch (port 0), when it failed.
  std::map<CableEnd, std::vector<Guid>> hosts_hit;

  /// Null if that port was never seen.
  const KnownPort* find(CableEnd end) const;
  KnownPort* find(CableEnd end);
  const CableHistory* history_of(const Cable& cable) const;
  /// Empty if nothing about this cable has been accepted.
  Acceptance acceptance_of(const Cable& cable) const;
  /// It is up and leads here.
  bool joins(CableEnd from, CableEnd to) const;

  /// Raw. From the node name map, if that has one.
  std::string_view name_of(const Options& options, Guid port_guid) const;
  /// `"leaf 3" (0x0002c90300b20000)`, and with an end, ` port 19` after it.
  std::string label(const Options& options, Guid port_guid) const;
  std::string label(const Options& options, CableEnd end) const;
  std::string label(const Options& options, const Cable& cable) const;

  /// The switch's port that a switch's port has a link to now, if any.
  CableEnd switch_link_at(CableEnd end) const;
  /// Makes a link, or without `far` the lack of one, the expected state. Both ports must be known.
  void expect(CableEnd end, CableEnd far);
  /// Afterwards no port leads to these nodes, or is expected to. It visits every port.
  void forget(const std::set<Guid>& port_guids);

  std::string to_text() const;
  /// Fails on another version. Damaged lines are left out, and named in `warnings`.
  static Result<FabricRecord> read(const std::string& path, std::vector<std::string>& warnings);
};

}  // namespace weft
