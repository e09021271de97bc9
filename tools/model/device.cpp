#include "model/device.hpp"

#include "weft/wire/ar_info.hpp"

namespace weft::model {
namespace {

/// What the maker fixed, with every writable field at its power-on value.
PortInfo power_on_info(const PortInfo& old, bool is_end_port) {
  PortInfo info;
  for (const auto fixed : {PortInfo::kLinkWidthSupported, PortInfo::kLinkSpeedSupported,
                           PortInfo::kLinkSpeedExtSupported, PortInfo::kLinkSpeedExt2Supported,
                           PortInfo::kVlCap, PortInfo::kMtuCap, PortInfo::kGuidCap,
                           PortInfo::kVlArbitrationHighCap, PortInfo::kVlArbitrationLowCap}) {
    info.set(fixed, old.get(fixed));
  }
  info.set(PortInfo::kCapabilityMask, old.get(PortInfo::kCapabilityMask))
      .set(PortInfo::kCapabilityMask2, old.get(PortInfo::kCapabilityMask2))
      .set(PortInfo::kLinkWidthEnabled, old.get(PortInfo::kLinkWidthSupported))
      .set(PortInfo::kLinkSpeedEnabled, old.get(PortInfo::kLinkSpeedSupported))
      .set(PortInfo::kLinkSpeedExtEnabled, old.get(PortInfo::kLinkSpeedExtSupported))
      .set(PortInfo::kLinkSpeedExt2Enabled, old.get(PortInfo::kLinkSpeedExt2Supported))
      .set(PortInfo::kState, PortState::kDown)
      .set(PortInfo::kPhysicalState, PhysicalState::kPolling)
      .set(PortInfo::kLinkDownDefaultState, PhysicalState::kPolling)
      .set(PortInfo::kNeighborMtu, 1)
      .set(PortInfo::kOperationalVls, 1);
  if (is_end_port) {
    info.set(PortInfo::kGidPrefix, 0xFE80'0000'0000'0000).set(PortInfo::kResponseTime, 12);
  }
  return info;
}

void reset_switch(Device& device) {
  device.lft.clear();
  device.adaptive = {};
  device.mft.clear();
  device.switch_info.set(SwitchInfo::kLinearFdbTop, kNoLid)
      .set(SwitchInfo::kMulticastFdbTop, kNoLid)
      .set(SwitchInfo::kDefaultPort, PortNum{0})
      .set(SwitchInfo::kDefaultMulticastPrimaryPort, kNoPort)
      .set(SwitchInfo::kDefaultMulticastNotPrimaryPort, kNoPort)
      .set(SwitchInfo::kLifeTime, 0)
      .set(SwitchInfo::kPortStateChange, false);
  const bool enhanced = device.switch_info.get(SwitchInfo::kEnhancedPort0);
  device.ports[0]
      .info.set(PortInfo::kState, enhanced ? PortState::kInit : PortState::kActive)
      .set(PortInfo::kPhysicalState, PhysicalState::kLinkUp)
      .set(PortInfo::kLinkWidthActive, 2)
      .set(PortInfo::kLinkSpeedActive, 4);
}

}  // namespace

void Device::turn_adaptive_routing_on() {
  constexpr std::uint16_t kQuantum = 0xD2F0;
  info.set(NodeInfo::kVendorId, kNvidiaVendorId).set(NodeInfo::kDeviceId, kQuantum);
  adaptive.is_on = true;
  if (adaptive.exits.empty()) adaptive.exits = lft;
  for (std::size_t lid = 0; lid < lft.size(); ++lid)
    lft[lid] = static_cast<std::uint8_t>(lid * 7 % ports.size());
}

void Device::reset() {
  ++boots;
  hung = muted = false;
  for (unsigned number = 0; number < ports.size(); ++number) {
    DevicePort& port = ports[number];
    const bool is_end_port = !is_switch() || number == 0;
    port.info = power_on_info(port.info, is_end_port);
    port.pkeys.assign(is_end_port ? info.get(NodeInfo::kPartitionCap)
                                  : switch_info.get(SwitchInfo::kPartitionEnforcementCap),
                      PKey{0});
    if (!port.pkeys.empty()) port.pkeys[0] = kDefaultPKeyFull;
    port.sl_to_vl.clear();
    port.arbitration.clear();
    port.guids.assign(port.info.get(PortInfo::kGuidCap), Guid{0});
    port.lease_ends.reset();
    port.traps.clear();
    port.queued_smps.clear();
    port.busy_until = {};
    for (auto& [counter, count] : port.counters) count = {};
  }
  if (is_switch()) reset_switch(*this);
}

void Device::set_top_speed(unsigned number, Speed top) {
  const auto step = static_cast<unsigned>(top);
  const auto basic = static_cast<std::uint8_t>((2U << std::min(step, 2U)) - 1);
  const auto extended =
      static_cast<std::uint8_t>(step > 2 ? (1U << std::min(step - 2, 4U)) - 1 : 0);
  const std::uint8_t extended2 = top == Speed::kXdr ? 1 : 0;
  ports[number]
      .info.set(PortInfo::kLinkSpeedSupported, basic)
      .set(PortInfo::kLinkSpeedEnabled, basic)
      .set(PortInfo::kLinkSpeedExtSupported, extended)
      .set(PortInfo::kLinkSpeedExtEnabled, extended)
      .set(PortInfo::kLinkSpeedExt2Supported, extended2)
      .set(PortInfo::kLinkSpeedExt2Enabled, extended2);

  PortInfo& end = ports[is_switch() ? 0 : number].info;
  std::uint32_t mask = end.get(PortInfo::kCapabilityMask);
  std::uint16_t mask2 = end.get(PortInfo::kCapabilityMask2);
  if (top >= Speed::kFdr) mask |= capability::kExtendedSpeeds;
  if (top >= Speed::kHdr) mask2 |= capability2::kHdr | capability2::kWidth2x;
  if (top >= Speed::kNdr) mask2 |= capability2::kNdr;
  if (top >= Speed::kXdr) mask2 |= capability2::kExtendedSpeeds2 | capability2::kXdr;
  if (mask2 != 0) mask |= capability::kCapabilityMask2;
  end.set(PortInfo::kCapabilityMask, mask).set(PortInfo::kCapabilityMask2, mask2);
}

}  // namespace weft::model
