#include "weft/fabric/port_settings.hpp"

#include <algorithm>
#include <cstring>

#include "weft/fabric/link_settings.hpp"

namespace weft {
namespace {

using ByteField = PortInfo::At<std::uint8_t>;

struct LinkAbility {
  ByteField enabled;
  ByteField supported;
};

constexpr std::array<LinkAbility, 3> kLinkAbilities{{
    {PortInfo::kLinkWidthEnabled, PortInfo::kLinkWidthSupported},
    {PortInfo::kLinkSpeedEnabled, PortInfo::kLinkSpeedSupported},
    {PortInfo::kLinkSpeedExtEnabled, PortInfo::kLinkSpeedExtSupported},
}};

constexpr auto kManagedBits = [] {
  std::array<std::uint8_t, PortInfo::kSize> mask{};
  for (const Bits field : std::initializer_list<Bits>{PortInfo::kMKey,
                                                      PortInfo::kGidPrefix,
                                                      PortInfo::kLid,
                                                      PortInfo::kMasterSmLid,
                                                      PortInfo::kMKeyLeasePeriod,
                                                      PortInfo::kLinkWidthEnabled,
                                                      PortInfo::kLinkDownDefaultState,
                                                      PortInfo::kMKeyProtection,
                                                      PortInfo::kLmc,
                                                      PortInfo::kLinkSpeedEnabled,
                                                      PortInfo::kNeighborMtu,
                                                      PortInfo::kMasterSmSl,
                                                      PortInfo::kVlHighLimit,
                                                      PortInfo::kVlStallCount,
                                                      PortInfo::kHoqLife,
                                                      PortInfo::kOperationalVls,
                                                      PortInfo::kEnforceInbound,
                                                      PortInfo::kEnforceOutbound,
                                                      PortInfo::kSubnetTimeout,
                                                      PortInfo::kPhysicalErrorThreshold,
                                                      PortInfo::kOverrunThreshold,
                                                      PortInfo::kLinkSpeedExtEnabled}) {
    field.write(mask.data(), ~std::uint64_t{0});
  }
  return mask;
}();

void set_address(PortInfo& info, const PortSituation& port) {
  const Options& options = port.options;
  const bool awaits_key = options.keys.m_key_per_port && port.m_key == SecretKey{};
  info.set(PortInfo::kMKey, port.m_key)
      .set(PortInfo::kMKeyProtection,
           awaits_key ? std::uint8_t{0} : options.keys.m_key_protection_level)
      .set(PortInfo::kMKeyLeasePeriod, options.keys.m_key_lease_period)
      .set(PortInfo::kGidPrefix, options.ports.subnet_prefix)
      .set(PortInfo::kLid, port.node.lid)
      .set(PortInfo::kLmc, port.node.lmc)
      .set(PortInfo::kMasterSmLid, port.manager_lid)
      .set(PortInfo::kMasterSmSl, options.ports.sm_sl)
      .set(PortInfo::kSubnetTimeout, options.ports.subnet_timeout);
}

void set_thresholds(PortInfo& info, const PortOptions& options) {
  info.set(PortInfo::kPhysicalErrorThreshold, options.local_phy_errors_threshold)
      .set(PortInfo::kOverrunThreshold, options.overrun_errors_threshold);
}

void set_link(PortInfo& info, const PortSituation& port) {
  const PortOptions& options = port.options.ports;
  const Port& own = port.node.port(port.number);
  const LinkSettings link =
      link_settings({port.node, own}, {*port.peer, port.peer->port(own.peer_port)}, options);
  info.set(PortInfo::kNeighborMtu, link.mtu)
      .set(PortInfo::kOperationalVls, link.lanes)
      .set(PortInfo::kLinkDownDefaultState, PhysicalState::kPolling);
  set_thresholds(info, options);
  enable_rates(info, options);
}

void set_switch_port(PortInfo& info, const PortSituation& port) {
  const PortOptions& options = port.options.ports;
  const bool faces_host = port.node.port(port.number).peer.is_host();
  const SwitchInfo& abilities = port.node.switch_info;
  info.set(PortInfo::kHoqLife,
           faces_host ? options.leaf_head_of_queue_lifetime : options.head_of_queue_lifetime)
      .set(PortInfo::kVlStallCount,
           faces_host ? options.leaf_vl_stall_count : options.vl_stall_count)
      .set(PortInfo::kEnforceInbound, port.can_enforce && options.enforce_inbound &&
                                          abilities.get(SwitchInfo::kInboundEnforcementCap))
      .set(PortInfo::kEnforceOutbound, port.can_enforce && options.enforce_outbound &&
                                           abilities.get(SwitchInfo::kOutboundEnforcementCap));
}

}  // namespace

PortInfo wanted_port_info(const PortSituation& port) {
  const Port& own = port.node.port(port.number);
  PortInfo info = own.info;
  if (port.node.is_switch() && port.number != kManagementPort) {
    set_switch_port(info, port);
  } else {
    set_address(info, port);
  }
  if (port.peer != nullptr) {
    set_link(info, port);
  } else if (port.node.switch_info.get(SwitchInfo::kEnhancedPort0)) {
    info.set(PortInfo::kNeighborMtu, info.get(PortInfo::kMtuCap));
    set_thresholds(info, port.options.ports);
  }
  if (own.qos) info.set(PortInfo::kVlHighLimit, own.qos->high_limit);
  if (!port.node.is_switch() && port.node.info.get(NodeInfo::kNodeType) == NodeType::kRouter) {
    info.set(PortInfo::kHoqLife, port.options.ports.leaf_head_of_queue_lifetime);
  }
  return info;
}

PortInfo essential_port_info(const PortInfo& wanted, const PortInfo& current) {
  PortInfo info = current;
  const auto take = [&](auto... fields) { (info.set(fields, wanted.get(fields)), ...); };
  take(PortInfo::kMKey, PortInfo::kMKeyProtection, PortInfo::kGidPrefix, PortInfo::kLid,
       PortInfo::kLmc, PortInfo::kMasterSmLid, PortInfo::kMasterSmSl, PortInfo::kNeighborMtu,
       PortInfo::kOperationalVls, PortInfo::kEnforceInbound, PortInfo::kEnforceOutbound);
  return info;
}

PortInfo port_info_request(const PortInfo& wanted, const PortInfo& current, PortState state) {
  PortInfo request = wanted;
  // Echoing a state is an error, and echoing ClientReregister would ask for it again.
  request.set(PortInfo::kState, state)
      .set(PortInfo::kPhysicalState, PhysicalState::kNoChange)
      .set(PortInfo::kClientReregister, false);
  if (wanted.get(PortInfo::kLinkSpeedExtEnabled) == 0) {
    request.set(PortInfo::kLinkSpeedExtEnabled, kDisableExtendedSpeeds);
  }
  for (const LinkAbility& ability : kLinkAbilities) {
    const std::uint8_t enabled = wanted.get(ability.enabled);
    if (enabled == current.get(ability.enabled)) {
      request.set(ability.enabled, 0);
    } else if (enabled != 0 && enabled == wanted.get(ability.supported)) {
      request.set(ability.enabled, 0xFF);  // all ones: whatever the port supports
    }
  }
  return request;
}

std::uint64_t settings_digest(const PortInfo& info) {
  std::uint64_t digest = 0;
  for (std::size_t at = 0; at < PortInfo::kSize; at += sizeof digest) {
    std::uint64_t word = 0;
    std::uint64_t mask = 0;
    std::memcpy(&word, &info.bytes[at], sizeof word);
    std::memcpy(&mask, &kManagedBits[at], sizeof mask);
    digest = (digest ^ (word & mask)) * 0x9E37'79B9'7F4A'7C15;
    digest ^= digest >> 32;
  }
  return digest;
}

}  // namespace weft
