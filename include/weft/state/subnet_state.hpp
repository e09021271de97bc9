#pragma once

#include <vector>

#include "weft/base/result.hpp"
#include "weft/config/options.hpp"
#include "weft/fabric/stored_state.hpp"
#include "weft/routing/baseline.hpp"
#include "weft/state/acceptances.hpp"
#include "weft/state/registrations.hpp"

namespace weft {

struct StoredDrain {
  Guid switch_guid;
  /// `kNoPort` for the whole switch.
  PortNum port;

  bool operator==(const StoredDrain&) const = default;
};

struct StoredFlaps {
  std::pair<CableEnd, CableEnd> link;
  std::uint16_t losses = 0;
  StoredTime last_loss = 0;
  StoredTime damped_until = 0;
  std::uint8_t is_new = 0;

  bool operator==(const StoredFlaps&) const = default;
};

/// The SLs that paths have, or that open connections may still have.
struct StoredLanes {
  /// Null: SL 0.
  std::shared_ptr<const LaneMap> map;
  /// For former SLs: whether they still count, by LID and by switch.
  std::vector<std::uint8_t> lids;
  std::vector<std::uint8_t> switches;
};

/// The small parts of the state, which are written whole with every change.
struct StateSummary {
  // How far the writer had come, to be compared with its `Marks`.
  std::uint64_t term = 0;
  std::uint64_t fabric_serial = 0;
  std::uint64_t registration_serial = 0;
  StoredTime written_at = 0;
  /// The switches held exactly these tables, and no sweep was due.
  std::uint8_t is_settled = 0;
  /// The writer has changed nothing since: it stopped, or handed over.
  std::uint8_t is_final = 0;

  std::uint64_t options_digest = 0;
  Engine engine = Engine::kAuto;
  Lid top_lid;
  std::vector<StoredDrain> drains;
  std::vector<StoredFlaps> flaps;

  bool operator==(const StateSummary&) const = default;
};

/// What a master knows, and its successor needs to carry on. Copies share their large parts.
struct SubnetState {
  StateSummary summary;
  /// Its PortInfos lose their M_Keys when they are written.
  Topology topology;
  /// By switch.
  std::vector<Lft> lfts;
  std::shared_ptr<const TurnOrder> order;
  /// Null if no baseline is stored.
  std::shared_ptr<const BaselineOutline> baseline;
  Book<Baseline::Place, LftBlock> baseline_blocks;
  /// The present SLs and then the former ones. Empty if everything travels on SL 0.
  std::vector<StoredLanes> lanes;
  Book<Guid, LidRange> lids;
  Book<CableEnd, CableEnd> neighbors;
  /// Secret.
  Book<Guid, SecretKey> m_keys;
  Registrations registrations;
  Acceptances acceptances;
  ErrorDrainBook error_drains;
};

using SubnetStatePtr = std::shared_ptr<const SubnetState>;

/// Differs if the options would give other LIDs or routes.
std::uint64_t options_digest(const Options& options);

/// Whether the topology, the LIDs and the sizes of the tables keep the rules that the rest of Weft
/// takes for granted. The routes themselves are for the verifier. A topology that it shares with
/// `sound` is not looked at again.
Result<> check_state(const SubnetState& state, const SubnetState* sound = nullptr);

}  // namespace weft
