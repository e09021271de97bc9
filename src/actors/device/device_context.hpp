#pragma once

#include <memory>
#include <optional>
#include <set>

#include "actors/device/device_events.hpp"
#include "actors/election/role.hpp"
#include "actors/problems.hpp"
#include "actors/sweep/agenda.hpp"
#include "weft/config/options.hpp"
#include "weft/fabric/port_policy.hpp"
#include "weft/fabric/stored_state.hpp"

namespace weft {

class Inventory;

/// What every device is brought to, beside its own LID and routes.
struct SubnetSettings {
  std::shared_ptr<const Options> options;
  std::shared_ptr<const KeyBook> stored_keys = std::make_shared<const KeyBook>();
  /// The book on disk leads to the keys that the options call for.
  bool keys_are_stored = false;
  /// Zero if it is not known before the port has answered.
  Guid local_port;
  /// A switch that names one of these as its master was last written by Weft.
  std::vector<Lid> weft_masters;
  Lid manager_lid;
  LaneRange lanes;
  std::optional<Lid> multicast_top;
  /// The switches that lag, and that lost traffic has waited long enough for.
  std::set<SwitchIndex> overdue;
};

/// A device actor's world. It reads what others own, and speaks to them only by events.
struct DeviceContext {
  const EventLoop& loop;
  const Inventory& inventory;
  const Agenda& agenda;
  const Mastership& mastership;
  const SubnetSettings& settings;

  SmpPipeline& pipeline;
  Workload& workload;
  DeviceEvents& events;
  Problems& problems;
  /// The device's node has changed since the last snapshot.
  std::function<void(DeviceActor&)> on_edit;
  /// The device is waiting for an answer that something else waits for.
  std::function<void(DeviceActor&)> on_wait;

  const Options& options() const { return *settings.options; }
};

}  // namespace weft
