#pragma once

#include <cstdint>

#include "weft/config/options.hpp"
#include "weft/fabric/topology.hpp"

namespace weft {

/// One port, with all that its settings depend on.
struct PortSituation {
  const Options& options;
  const Node& node;
  PortNum number;
  /// Null for a switch's port 0.
  const Node* peer;
  Lid manager_lid;
  SecretKey m_key;
  /// A switch port that holds its host's P_Keys.
  bool can_enforce = false;
};

/// What the port would report once it is configured, its states apart.
PortInfo wanted_port_info(const PortSituation& port);

/// `current` with just those of the `wanted` settings that traffic and security depend on.
PortInfo essential_port_info(const PortInfo& wanted, const PortInfo& current);

/// The Set that turns `current` into `wanted`, and asks for `state`.
PortInfo port_info_request(const PortInfo& wanted, const PortInfo& current, PortState state);

/// A digest of the fields that a manager sets.
std::uint64_t settings_digest(const PortInfo& info);

}  // namespace weft
