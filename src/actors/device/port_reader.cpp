#include "actors/device/port_reader.hpp"

#include "actors/device/device_actor.hpp"
#include "weft/fabric/port_settings.hpp"
#include "weft/state/keys/key_ring.hpp"

namespace weft {
namespace {

constexpr std::uint8_t kDriftsTakenAtOnce = 3;

// Ports that are Down report nothing reliable but their states.
bool is_up(const PortInfo& info) { return info.state() > PortState::kDown; }

template <class... Fields>
bool differ_in(const PortInfo& one, const PortInfo& other, Fields... fields) {
  return is_up(one) && is_up(other) && ((one.get(fields) != other.get(fields)) || ...);
}

}  // namespace

PortInfo PortReader::sanitized(const SmpData& data) {
  PortInfo info = PortInfo::from(data);
  // ActiveDefer, state 5, is an Active link that is recovering from an error.
  return info.set(PortInfo::kState, std::clamp(info.state(), PortState::kDown, PortState::kActive));
}

std::uint32_t PortReader::modifier(PortNum port) const {
  const bool extended = device_.node().end_port().info.has(capability::kExtendedSpeeds);
  return port.value() | (extended ? PortInfo::kExtendedSpeedsModifier : 0);
}

bool PortReader::is_mute(PortNum port) const {
  const auto miss = misses_.find(port);
  return miss != misses_.end() && miss->second.is_mute;
}

bool PortReader::has_mute_ports() const {
  return std::ranges::any_of(misses_, [](const auto& entry) { return entry.second.is_mute; });
}

bool PortReader::compose(SmpTask task, Smp& smp) {
  const PortNum port{task.index};
  return (task.purpose == Purpose::kAside || !is_mute(port)) &&
         compose_get(smp, AttributeId::kPortInfo, modifier(port));
}

void PortReader::take(PortNum port, const PortInfo& info) {
  using enum DeviceEvent::Kind;
  const PortInfo before = device_.node().port(port).info;
  if (info != before) device_.edit_node().port(port).info = info;
  if (port == device_.own_port()) {
    SmpSender& sender = device_.sender();
    if (info.get(PortInfo::kMKey) != SecretKey{}) {
      sender.set_m_key(info.get(PortInfo::kMKey));
    } else if (sender.m_key() == SecretKey{} && info.get(PortInfo::kMKeyProtection) != 0) {
      // The port hides its key, and a TrapRepress needs it.
      sender.set_m_key(key_to_try(context().options().keys, *context().settings.stored_keys,
                                  device_.guid(), {}, 0));
    }
  }
  device_.vendor_reader().follow(port, before);
  if (port == kManagementPort) return;
  // Both ends may have been set by the old limits, which were perhaps another device's answer.
  if (differ_in(info, before, PortInfo::kVlCap, PortInfo::kMtuCap)) {
    device_.raise({kDriftedAgain, port});
  }
  if (differ_in(info, before, PortInfo::kLinkWidthActive, PortInfo::kLinkSpeedActive,
                PortInfo::kLinkSpeedExtActive, PortInfo::kLinkSpeedExt2Active)) {
    device_.raise({kLinkRetrained, port});
  }
  device_.raise({kPortState, port, before.state()});
}

void PortReader::complete(SmpTask task, const Smp& smp, const SmpReply& reply) {
  const PortNum port{task.index};
  if (!reply.answered()) return take_miss(port, smp, reply);
  if (misses_.erase(port) > 0) context().problems.resolve({Topic::kMutePort, device_.guid(), port});
  const PortInfo before = device_.node().port(port).info;
  const PortInfo info = sanitized(reply.data);
  take(port, info);
  const bool is_own = port == device_.own_port();
  const bool is_read_back = task.purpose == Purpose::kWriting;
  if ((is_own || (is_up(info) && device_.node().port(port).peer)) && !is_read_back &&
      (settings_digest(info) != settings_digest(before) || info.state() != before.state())) {
    report_drift(task.purpose);
  }
  if (is_read_back) device_.port_writer().on_read_back(port);
  if (!is_own) return;
  take_own_port(task.purpose, before, info);
  device_.on_own_port_read(task.purpose, before, smp.modifier == modifier(port));
}

// A host that keeps changing its own settings must not keep causing sweeps.
void PortReader::report_drift(Purpose purpose) {
  const bool can_wait = purpose == Purpose::kAside && drifts_ == kDriftsTakenAtOnce;
  if (purpose == Purpose::kAside && !can_wait) ++drifts_;
  device_.raise({can_wait ? DeviceEvent::Kind::kDriftedAgain : DeviceEvent::Kind::kDrifted,
                 device_.own_port()});
}

void PortReader::take_own_port(Purpose purpose, const PortInfo& before, const PortInfo& info) {
  using enum DeviceEvent::Kind;
  // A Set of SwitchInfo that crossed a reboot may have hidden the other signs of it.
  if (before.get(PortInfo::kLid) != kNoLid && info.get(PortInfo::kLid) == kNoLid) {
    device_.forget_tables();
    device_.raise({kRebooted});
  }
  if (info.get(PortInfo::kCapabilityMask) != before.get(PortInfo::kCapabilityMask)) {
    device_.raise({kNews});
  }
  // An observer may share its port with a manager.
  const bool is_self = device_.is_local() && context().mastership.role() != Role::kObserving;
  if (is_self || purpose == Purpose::kWriting) return;
  const Lid master = info.get(PortInfo::kMasterSmLid);
  const Lid former = before.get(PortInfo::kMasterSmLid);
  const Lid ours = context().settings.manager_lid;
  if (master != former && master != ours && master != kNoLid &&
      (info.has(capability::kIsSm) || (device_.ref().is_switch() && former == ours))) {
    device_.raise({kOtherMaster});
  }
  if (info.has(capability::kIsSm)) {
    device_.raise({.kind = kManagerSeen,
                   .purpose = purpose == Purpose::kReading ? purpose : Purpose::kAside});
  } else if (before.has(capability::kIsSm)) {
    device_.raise({kManagerGone});
  }
}

// Silence may be the whole switch's, so a port is blamed only if the switch answers between two
// series that the port misses.
void PortReader::take_miss(PortNum port, const Smp& smp, const SmpReply& reply) {
  SmpSender& sender = device_.sender();
  const Standing& standing = device_.standing();
  const bool is_way_in = standing.parent != nullptr && standing.parent == device_.peer(port) &&
                         standing.parent_port == device_.node().port(port).peer_port;
  // Nothing can be done without the manager's own link.
  if (port == device_.own_port() || (is_way_in && standing.parent->ref().is_host())) {
    return void(sender.require_answer(smp, reply));
  }
  Miss& miss = misses_.try_emplace(port, Miss{context().loop.now()}).first->second;
  if (miss.is_mute) return;
  const bool is_refusal = reply.end == SmpReply::End::kRefused;
  if (!is_refusal && sender.answered_at() <= miss.first) {
    return void(sender.require_answer(smp, reply));
  }
  miss.is_mute = true;
  // The capability behind the modifier may have been another switch's answer, if a cable moved.
  if (is_refusal && smp.modifier != port.value()) read(device_.own_port(), Purpose::kReading);
  context().problems.raise(
      {Topic::kMutePort, device_.guid(), port},
      fmt::format("ERR 3114: Port {} of {} {} PortInfo, and is treated as Down", port,
                  device_.label(), is_refusal ? "refuses to give its" : "does not answer for its"));
  const PortState before = device_.node().port(port).info.state();
  PortInfo& info = device_.edit_node().port(port).info.set(PortInfo::kState, PortState::kDown);
  // One that has never been read may be Active, and routes must allow for what it forwards.
  if (before == PortState::kNoChange) info.set(PortInfo::kPhysicalState, PhysicalState::kLinkUp);
  // The link by which the switch answers is evidently up. It stays for SMPs, but not in the routes.
  if (!is_way_in) device_.raise({DeviceEvent::Kind::kPortState, port, before});
  device_.raise({DeviceEvent::Kind::kPortMute, port});
}

}  // namespace weft
