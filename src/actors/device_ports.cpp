// A device actor's work on PortInfo: reading it, and taking links through Armed to Active.
#include "actors/device_actor.hpp"
#include "actors/directed_routes.hpp"
#include "actors/inventory.hpp"
#include "actors/port_settings.hpp"

namespace weft {
namespace {

constexpr std::uint8_t kDriftsTakenAtOnce = 3;

// Ports that are Down report nothing reliable but their states.
bool is_up(const PortInfo& info) { return info.state() > PortState::kDown; }

PortInfo sanitized_port_info(const SmpData& data) {
  PortInfo info = PortInfo::from(data);
  // ActiveDefer, state 5, is an Active link that is recovering from an error.
  return info.set(PortInfo::kState, std::clamp(info.state(), PortState::kDown, PortState::kActive));
}

bool link_limits_differ(const PortInfo& one, const PortInfo& other) {
  return is_up(one) && is_up(other) &&
         (one.get(PortInfo::kVlCap) != other.get(PortInfo::kVlCap) ||
          one.get(PortInfo::kMtuCap) != other.get(PortInfo::kMtuCap));
}

std::uint64_t attempt_digest(std::uint64_t wish, const PortInfo& outcome) {
  return wish ^ (settings_digest(outcome) * 3 + 1);
}

}  // namespace

std::uint32_t DeviceActor::port_modifier(PortNum port) const {
  const bool extended = node_.end_port().info.has(capability::kExtendedSpeeds);
  return port.value() | (extended ? PortInfo::kExtendedSpeedsModifier : 0);
}

const Port* DeviceActor::far_end(PortNum port) const {
  const Port& near = node_.port(port);
  const DeviceActor* peer = context_.inventory.find(near.peer);
  return peer != nullptr ? &peer->node().port(near.peer_port) : nullptr;
}

bool DeviceActor::both_ends_have_lids(PortNum port) const {
  const DeviceActor* peer = context_.inventory.find(node_.port(port).peer);
  return node_.lid != kNoLid && (peer == nullptr || peer->node().lid != kNoLid);
}

bool DeviceActor::has_ignored(std::uint64_t wish, const PortInfo& outcome) const {
  return std::count(ignored_wishes_.begin(), ignored_wishes_.end(), attempt_digest(wish, outcome)) >
         0;
}

// False if the news has cut this device off.
bool DeviceActor::take_port_info(PortNum port, const PortInfo& info) {
  const PortState before = node_.port(port).info.state();
  // Both ends may have been set by the old limits, which were perhaps another device's answer.
  if (link_limits_differ(info, node_.port(port).info)) {
    if (const DeviceActor* peer = context_.inventory.find(node_.port(port).peer)) {
      context_.inventory.defer(*this);
      context_.inventory.defer(*peer);
    }
  }
  if (info != node_.port(port).info) edit_node().port(port).info = info;
  if (port == own_port() && info.get(PortInfo::kMKey) != SecretKey{}) {
    m_key_ = info.get(PortInfo::kMKey);
  } else if (port == own_port() && m_key_ == SecretKey{} &&
             info.get(PortInfo::kMKeyProtection) != 0) {
    m_key_ = context_.options->keys.m_key;  // the port hides its key, and a TrapRepress needs it
  }
  context_.discovery->on_port_state(*this, port, before);
  return standing.present;
}

void DeviceActor::complete_port_read(Item item, const Smp& smp, const SmpReply& reply) {
  if (!require_answer(smp, reply)) return;
  const PortNum port{item.index};
  const PortInfo before = node_.port(port).info;
  const PortInfo info = sanitized_port_info(reply.data);
  const bool first_time = before.state() == PortState::kNoChange;
  const bool is_read_back = item.purpose == Purpose::kWriting;
  if (!take_port_info(port, info)) return;
  // A background read can be overtaken by an urgent one, so its answer may be the older.
  if (urgency_of(item.purpose) == Urgency::kBackground && is_up(before) && !is_up(info)) {
    read_port(port);
  }
  // It has rebooted. A Set of SwitchInfo that crossed the reboot may have hidden the other signs.
  if (port == own_port() && before.get(PortInfo::kLid) != kNoLid &&
      info.get(PortInfo::kLid) == kNoLid)
    forget_tables();

  const bool in_use = port == own_port() || (is_up(info) && node_.port(port).peer);
  if (in_use && !is_read_back &&
      (settings_digest(info) != settings_digest(before) || info.state() != before.state())) {
    // A host that keeps changing its own settings must not keep interrupting sweeps.
    if (item.purpose == Purpose::kAside && drifts_ == kDriftsTakenAtOnce) {
      context_.inventory.defer(*this);
    } else {
      if (item.purpose == Purpose::kAside) ++drifts_;
      report_drift();
    }
  }
  if (port != own_port()) return;

  if (info.get(PortInfo::kCapabilityMask) != before.get(PortInfo::kCapabilityMask)) {
    context_.inventory.note_news();
  }
  if (context_.election != nullptr && this != context_.inventory.local() && !is_read_back) {
    if (info.has(capability::kIsSm)) {
      queue(item.purpose == Purpose::kReading ? item.purpose : Purpose::kAside, Chore::kReadSmInfo);
    } else if (before.has(capability::kIsSm)) {
      context_.election->on_manager_gone(*this);
    }
  }
  // The first read could not ask for extended speeds. A port that is not yet Active will show
  // them in the answer to its next Set.
  if (!ref_.is_switch() && smp.modifier != port_modifier(port) &&
      info.state() == PortState::kActive && info.get(PortInfo::kLinkSpeedExtActive) == 0) {
    read_port(port, item.purpose);
  }
  on_own_port_read(item.purpose, first_time);
}

// One end of each link does it: a host, the one reached through it, or else the later of two switch
// ports.
bool DeviceActor::confirms_link(PortNum port) const {
  const Port& own = node_.port(port);
  if (!ref_.is_switch()) return own.peer.is_switch() || this != context_.inventory.local();
  if (!own.peer.is_switch()) return false;
  // A check that went out over the link and came back would pass wherever the cable led.
  const DeviceActor& peer = *context_.inventory.find(own.peer);
  if (is_reached_through(*this, peer, own.peer_port)) return true;
  return !is_reached_through(peer, *this, port) &&
         std::pair{own.peer, own.peer_port} < std::pair{ref_, port};
}

void DeviceActor::complete_link_check(PortNum port, const SmpReply& reply) {
  const NodeInfo found = NodeInfo::from(reply.data);
  if (!reply.answered() || found.get(NodeInfo::kPortGuid) != node_.port_guid() ||
      found.get(NodeInfo::kNodeGuid) != node_.node_guid() ||
      found.get(NodeInfo::kLocalPort) != port) {
    context_.discovery->on_link_doubted(*this, port);
  } else if (const Guid image = found.get(NodeInfo::kSystemImageGuid);
             image != node_.info.get(NodeInfo::kSystemImageGuid)) {
    edit_node().info.set(NodeInfo::kSystemImageGuid, image);
    context_.inventory.note_news();
  }
}

// Nothing if this chore leaves the port alone; `kNoChange` if it only sets what differs.
std::optional<PortState> DeviceActor::state_to_request(Chore chore, PortNum port,
                                                       bool changes_lanes) const {
  const PortState state = node_.port(port).info.state();
  const Port* far = far_end(port);
  const bool has_state = far != nullptr || node_.switch_info.get(SwitchInfo::kEnhancedPort0);
  switch (chore) {
    case Chore::kSetLanes:
      // Buffers are divided among the lanes in Init, so both ends change before either is armed.
      if (state == PortState::kInit && changes_lanes) return PortState::kNoChange;
      return std::nullopt;
    case Chore::kArmSwitchLink:
    case Chore::kArmHostLink:
      if (has_state && state == PortState::kInit) return PortState::kArmed;
      return changes_lanes && far != nullptr ? PortState::kDown : PortState::kNoChange;
    case Chore::kActivateSwitchLink:
    case Chore::kActivateHostLink:
      if (has_state && state == PortState::kArmed &&
          (far == nullptr || far->info.state() >= PortState::kArmed)) {
        return PortState::kActive;
      }
      return std::nullopt;
    default:
      return PortState::kNoChange;
  }
}

bool DeviceActor::compose_port_set(Chore chore, PortNum port, Smp& smp) {
  const Port& own = node_.port(port);
  const auto send = [&](const PortInfo& request) {
    return compose_set(smp, AttributeId::kPortInfo, port_modifier(port), request.bytes);
  };
  if (chore == Chore::kDisablePort) {
    return send(port_info_request(own.info, own.info, PortState::kNoChange)
                    .set(PortInfo::kPhysicalState, PhysicalState::kDisabled));
  }
  const bool is_port_0 = ref_.is_switch() && port == kManagementPort;
  const bool joins_switches = ref_.is_switch() && !own.peer.is_host();
  const bool for_switches = chore == Chore::kArmSwitchLink || chore == Chore::kActivateSwitchLink;
  const bool for_hosts = chore == Chore::kArmHostLink || chore == Chore::kActivateHostLink;
  if ((!own.peer && !is_port_0) || (joins_switches ? for_hosts : for_switches)) return false;
  if (!both_ends_have_lids(port)) {
    // Whatever LID the port kept from earlier may now be another's.
    return chore == Chore::kArmHostLink && ref_.is_switch() &&
           own.info.state() > PortState::kInit &&
           send(port_info_request(own.info, own.info, PortState::kDown));
  }

  const PortInfo wanted = wanted_port_info(
      {*context_.options, node_, port, far_end(port), context_.manager_lid, can_enforce(port)});
  const std::uint64_t wish = settings_digest(wanted);
  const bool differs = wish != settings_digest(own.info) && !has_ignored(wish, own.info);
  const std::uint8_t lanes = own.info.get(PortInfo::kOperationalVls);
  const auto state = state_to_request(
      chore, port, differs && lanes != 0 && lanes != wanted.get(PortInfo::kOperationalVls));
  if (!state) return false;

  // Waiting for the last step means that the SA is ready when the port's clients come to it.
  const bool reregister =
      chore == Chore::kArmHostLink && !ref_.is_switch() &&
      !context_.options->ports.no_clients_rereg && own.info.has(capability::kClientReregister) &&
      (owes_reregister_ || own.info.get(PortInfo::kMasterSmLid) != context_.manager_lid);
  if (*state == PortState::kNoChange && !differs && !reregister) return false;
  tracks_[position(port)].wish_in_flight = wish;
  return send(
      port_info_request(wanted, own.info, *state).set(PortInfo::kClientReregister, reregister));
}

void DeviceActor::complete_port_set(Item item, const Smp& smp, const SmpReply& reply) {
  const PortNum port{item.index};
  if (reply.end == SmpReply::End::kRefused) {
    // It may have been applied in part, or by an earlier attempt whose answer was lost.
    return read_port(port, item.purpose);
  }
  if (!require_answer(smp, reply)) return;
  const PortInfo request = PortInfo::from(smp.data);
  const PortInfo info = sanitized_port_info(reply.data).set(PortInfo::kClientReregister, false);
  const std::uint64_t wish = tracks_[position(port)].wish_in_flight;
  if (wish != settings_digest(info) && !has_ignored(wish, info)) {
    if (ignored_wishes_.size() > 2 * tracks_.size()) ignored_wishes_.erase(ignored_wishes_.begin());
    ignored_wishes_.push_back(attempt_digest(wish, info));
  }
  if (request.get(PortInfo::kClientReregister)) {
    owes_reregister_ = false;
  } else if (request.get(PortInfo::kMasterSmLid) !=
             node_.port(port).info.get(PortInfo::kMasterSmLid)) {
    owes_reregister_ = true;
  }
  if (port == own_port()) m_key_ = request.get(PortInfo::kMKey);
  // A switch with no LID can reboot unnoticed, and lose the blocks that it has confirmed.
  if (ref_.is_switch() && port == kManagementPort &&
      node_.end_port().info.get(PortInfo::kLid) == kNoLid) {
    for (WantedBlock& block : blocks_) block.confirmed = false;
    send_unconfirmed_blocks();
  }
  take_port_info(port, info);
}

bool DeviceActor::is_unfinished() {
  const PortInfo& own = node_.end_port().info;
  const bool was_addressed =
      (ref_.is_switch() || node_.end_port().peer) && both_ends_have_lids(own_port());
  bool found = was_addressed && (own.get(PortInfo::kLid) != node_.lid ||
                                 own.get(PortInfo::kMasterSmLid) != context_.manager_lid);
  if (const Subject subject{Topic::kActivation, node_.port_guid(), kManagementPort}; found) {
    context_.problems.raise(
        subject, fmt::format("{} did not take LID {} or the manager's", label(), node_.lid));
  } else {
    context_.problems.resolve(subject);
  }
  for_each_cabled_port([&](PortNum number, const Port& port) {
    const Subject subject{Topic::kActivation, node_.port_guid(), number};
    if (!port.peer || port.info.state() == PortState::kActive || !both_ends_have_lids(number)) {
      return context_.problems.resolve(subject);
    }
    found = true;
    context_.problems.raise(subject,
                            fmt::format("Port {} of {} did not become Active", number, label()));
  });
  return found;
}

}  // namespace weft
