#include "actors/device/port_writer.hpp"

#include "actors/device/switch_actor.hpp"
#include "weft/fabric/port_settings.hpp"
#include "weft/state/keys/key_ring.hpp"

namespace weft {
namespace {

std::uint64_t attempt_digest(std::uint64_t wish, const PortInfo& outcome) {
  return wish ^ (settings_digest(outcome) * 3 + 1);
}

// Its old LID may be in use behind a link that is about to be activated.
bool is_live_under_another_lid(const Node& node) {
  const PortInfo& port = node.end_port().info;
  return !node.is_switch() && port.state() > PortState::kInit &&
         port.get(PortInfo::kLid) != node.lid;
}

}  // namespace

void PortWriter::on_arrival() { wishes_.assign(device_.node().ports.size(), 0); }

void PortWriter::on_recall() {
  PortInfo& info = device_.edit_node().ports.front().info;
  owes_reregister_ = info.get(PortInfo::kClientReregister);
  info.set(PortInfo::kClientReregister, false);
}

void PortWriter::ask_to_reregister() {
  owes_reregister_ = true;
  device_.edit_node();  // the debt is stored with the next snapshot
}

bool PortWriter::owes_reregister() const {
  return device_.ref().is_host() && asks_to_reregister(kAnnounce, device_.own_port());
}

void PortWriter::forget() {
  ignored_wishes_.clear();
  refusals_.forget_all();
  owes_reregister_ = true;
}

void PortWriter::start(SweepStep step) {
  const Node& node = device_.node();
  const auto for_each_port = [this](Operation operation) {
    queue_for_each_port(Purpose::kWriting, operation);
  };
  if (step == SweepStep::kAddresses && (node.is_switch() || device_.is_local())) {
    // These get their LIDs early, since traps need both.
    queue(Purpose::kWriting, kSetAddress, device_.own_port().value());
  } else if (step == SweepStep::kTables) {
    if (is_live_under_another_lid(node)) for_each_port(kSetAddress);
    for_each_port(kSetLanes);
  } else if (step == SweepStep::kArmSwitchLinks && node.is_switch()) {
    for_each_port(kArmSwitchLink);
  } else if (step == SweepStep::kActivateSwitchLinks && node.is_switch()) {
    for_each_port(kActivateSwitchLink);
  } else if (step == SweepStep::kArmHostLinks) {
    for_each_port(kArmHostLink);
  } else if (step == SweepStep::kActivateHostLinks) {
    for_each_port(kActivateHostLink);
  }
}

SecretKey PortWriter::held_m_key() const {
  const PortInfo& own = device_.node().end_port().info;
  const bool is_hidden =
      own.get(PortInfo::kMKeyProtection) != 0 && own.get(PortInfo::kMKey) == SecretKey{};
  return is_hidden ? device_.sender().m_key() : own.get(PortInfo::kMKey);
}

// A shared key is in the settings. A port's own could be lost if the store did not lead to it.
SecretKey PortWriter::m_key_to_set() const {
  const SubnetSettings& settings = context().settings;
  const KeyOptions& keys = settings.options->keys;
  const SecretKey held = held_m_key();
  if (keys.m_key_per_port && !settings.keys_are_stored) return held;
  return wanted_m_key(keys, *settings.stored_keys, device_.guid()).value_or(held);
}

bool PortWriter::both_ends_have_lids(PortNum port) const {
  const DeviceActor* peer = device_.peer(port);
  return device_.node().lid != kNoLid && (peer == nullptr || peer->node().lid != kNoLid);
}

// Both have been through the steps so far, and the cable between them is not in doubt.
bool PortWriter::both_ends_are_ready(PortNum port) const {
  const auto is_ready = [](const DeviceActor& end, PortNum number) {
    return end.standing().in_sweep && end.cable(number).identified && end.may_carry_traffic();
  };
  const DeviceActor* peer = device_.peer(port);
  return peer == nullptr ||
         (is_ready(device_, port) && is_ready(*peer, device_.node().port(port).peer_port));
}

bool PortWriter::has_ignored(std::uint64_t wish, const PortInfo& outcome) const {
  return std::ranges::count(ignored_wishes_, attempt_digest(wish, outcome)) > 0;
}

// Nothing if this operation leaves the port alone; `kNoChange` if it only sets what differs.
std::optional<PortState> PortWriter::state_to_request(Operation operation, PortNum port,
                                                      bool changes_lanes) const {
  const PortState state = device_.node().port(port).info.state();
  const Port* far = device_.far_end(port);
  const bool has_state =
      far != nullptr || device_.node().switch_info.get(SwitchInfo::kEnhancedPort0);
  if (operation == kSetLanes) {
    // Buffers are divided among the lanes in Init, so both ends change before either is armed.
    if (state == PortState::kInit && changes_lanes) return PortState::kNoChange;
    return std::nullopt;
  }
  if (operation == kArmSwitchLink || operation == kArmHostLink) {
    if (has_state && state == PortState::kInit) return PortState::kArmed;
    return changes_lanes && far != nullptr ? PortState::kDown : PortState::kNoChange;
  }
  if (operation == kActivateSwitchLink || operation == kActivateHostLink) {
    const bool far_is_armed = far == nullptr || far->info.state() >= PortState::kArmed;
    if (has_state && state == PortState::kArmed && far_is_armed) return PortState::kActive;
    return std::nullopt;
  }
  return PortState::kNoChange;
}

// Waiting for the last step means that the SA is ready when the port's clients come to it.
bool PortWriter::asks_to_reregister(Operation operation, PortNum port) const {
  if ((operation != kArmHostLink && operation != kAnnounce) || port != device_.own_port())
    return false;
  const Node& node = device_.node();
  const PortInfo& info = node.end_port().info;
  const bool has_clients = !node.is_switch() || node.switch_info.get(SwitchInfo::kEnhancedPort0);
  return has_clients && info.has(capability::kClientReregister) &&
         !context().options().ports.no_clients_rereg &&
         (owes_reregister_ || (operation != kAnnounce &&
                               info.get(PortInfo::kMasterSmLid) != context().settings.manager_lid));
}

void PortWriter::announce_master() {
  queue(Purpose::kReading, kAnnounce, device_.own_port().value());
}

std::optional<PortInfo> PortWriter::announcement() {
  const Node& node = device_.node();
  const PortInfo& own = node.end_port().info;
  if (node.lid == kNoLid || own.get(PortInfo::kLid) != node.lid) return {};
  if (!node.is_switch() && own.state() != PortState::kActive) return {};
  const Lid master = context().settings.manager_lid;
  const bool reregister = asks_to_reregister(kAnnounce, device_.own_port());
  if (own.get(PortInfo::kMasterSmLid) == master && !reregister) return {};
  const PortInfo wanted =
      PortInfo{own}.set(PortInfo::kMasterSmLid, master).set(PortInfo::kMKey, held_m_key());
  wishes_.front() = settings_digest(wanted);
  return port_info_request(wanted, own, PortState::kNoChange)
      .set(PortInfo::kClientReregister, reregister);
}

bool PortWriter::compose(SmpTask task, Smp& smp) {
  const auto operation = static_cast<Operation>(task.operation);
  const PortNum port{task.index};
  const Node& node = device_.node();
  const Port& own = node.port(port);
  const SubnetSettings& settings = context().settings;
  const auto send = [&](const PortInfo& request) {
    return compose_set(smp, AttributeId::kPortInfo, device_.port_reader().modifier(port),
                       request.bytes);
  };
  if (operation == kAnnounce) {
    const std::optional<PortInfo> request = announcement();
    return request && send(*request);
  }
  if (operation >= kRestart && !is_bouncing()) return false;
  if (operation >= kDisable) {
    const PhysicalState physical = operation == kDisable   ? PhysicalState::kDisabled
                                   : operation == kRetrain ? PhysicalState::kPolling
                                                           : PhysicalState::kNoChange;
    const PortState state = operation == kRestart ? PortState::kDown : PortState::kNoChange;
    return send(
        port_info_request(own.info, own.info, state).set(PortInfo::kPhysicalState, physical));
  }
  const bool joins_switches = node.is_switch() && !own.peer.is_host();
  const bool for_switches = operation == kArmSwitchLink || operation == kActivateSwitchLink;
  const bool for_hosts = operation == kArmHostLink || operation == kActivateHostLink;
  const bool reregister = asks_to_reregister(operation, port);
  if ((joins_switches ? for_hosts : for_switches) && !reregister) return false;
  if (port != kManagementPort && !device_.cable(port).admitted) return false;
  if (!both_ends_have_lids(port)) {
    // Whatever LID the port kept from earlier may now be another's.
    return operation == kArmHostLink && node.is_switch() && own.info.state() > PortState::kInit &&
           send(port_info_request(own.info, own.info, PortState::kDown));
  }
  // Most ports of a switch have nothing to do in these steps, and the wish is dear to work out.
  if (!state_to_request(operation, port, true)) return false;

  const DeviceActor* peer = device_.peer(port);
  PortInfo wanted = wanted_port_info(
      {*settings.options, node, port, peer != nullptr ? &peer->node() : nullptr,
       settings.manager_lid, port == device_.own_port() ? m_key_to_set() : SecretKey{},
       device_.can_enforce(port)});
  std::uint64_t wish = settings_digest(wanted);
  const SetForm form = refusals_.form_for(port, wish);
  if (form == SetForm::kEssentials) {
    wanted = essential_port_info(wanted, own.info);
    wish = settings_digest(wanted);
  }
  const bool differs = wish != settings_digest(own.info) && !has_ignored(wish, own.info);
  const std::uint8_t lanes = own.info.get(PortInfo::kOperationalVls);
  auto state = state_to_request(
      operation, port, differs && lanes != 0 && lanes != wanted.get(PortInfo::kOperationalVls));
  if (!state || (*state != PortState::kNoChange && !both_ends_are_ready(port))) return false;
  if (form != SetForm::kTogether && differs && *state >= PortState::kArmed)
    state = PortState::kNoChange;
  if (*state == PortState::kNoChange && !differs && !reregister) return false;
  wishes_[device_.position(port)] = wish;
  return send(
      port_info_request(wanted, own.info, *state).set(PortInfo::kClientReregister, reregister));
}

void PortWriter::complete(SmpTask task, const Smp& smp, const SmpReply& reply) {
  const PortNum port{task.index};
  const bool has_arrived = reply.answered() || reply.end == SmpReply::End::kRefused;
  if (task.operation >= kRestart && has_arrived && is_bouncing()) --bounces_unanswered_;
  // A cable that was moved just before it was armed shows only in its switch's flag. One that is
  // moved later falls back to Init, and so cannot be activated.
  if (task.operation == kArmSwitchLink && port != kManagementPort &&
      PortInfo::from(smp.data).state() == PortState::kArmed) {
    as_switch(&device_)->check_for_changes(Purpose::kWriting);
  }
  if (reply.end == SmpReply::End::kRefused) {
    if (task.operation < kAnnounce)
      refusals_.note(task, smp, wishes_[device_.position(port)], reply.status);
    return device_.read_port(port, task.purpose);
  }
  if (!device_.sender().require_answer(smp, reply)) return;
  const PortInfo request = PortInfo::from(smp.data);
  const PortInfo& before = device_.node().port(port).info;
  const PortInfo info = PortReader::sanitized(reply.data).set(PortInfo::kClientReregister, false);
  const std::uint64_t wish = wishes_[device_.position(port)];
  if (wish != settings_digest(info) && !has_ignored(wish, info)) {
    if (ignored_wishes_.size() > 2 * wishes_.size()) ignored_wishes_.erase(ignored_wishes_.begin());
    ignored_wishes_.push_back(attempt_digest(wish, info));
  }
  // An answer with another LID may be that of another device, behind a cable that has moved.
  if (request.get(PortInfo::kClientReregister) &&
      info.get(PortInfo::kLid) == request.get(PortInfo::kLid)) {
    // The SA drops whatever a port registers while its keys are unknown, or it has no routes.
    const bool lacks_keys = device_.edit_node().end_port().pkeys.empty() &&
                            device_.node().info.get(NodeInfo::kPartitionCap) > 0;
    owes_reregister_ = lacks_keys || !device_.standing().admitted;
  } else if (task.operation != kAnnounce &&
             request.get(PortInfo::kMasterSmLid) != before.get(PortInfo::kMasterSmLid)) {
    owes_reregister_ = true;
  }
  if (port == device_.own_port()) {
    device_.sender().set_m_key(request.get(PortInfo::kMKey));
    if (before.get(PortInfo::kLid) == kNoLid) device_.on_first_lid();
  }
  device_.port_reader().take(port, info);
  if (task.operation < kAnnounce && refusals_.note_accepted(port, request.state())) repeat(task);
}

void PortWriter::on_read_back(PortNum port) {
  if (const std::optional<SmpTask> task = refusals_.review(port)) repeat(*task);
}

void PortWriter::repeat(SmpTask task) {
  // Its step is over if the sweep is.
  if (task.epoch != (context().agenda.write_epoch() & SmpTask::kEpochMask)) return;
  queue(task.purpose, task.operation, task.index);
}

bool PortWriter::awaits_activation(PortNum port) const {
  return device_.cable(port).admitted &&
         device_.node().port(port).info.state() != PortState::kActive && both_ends_have_lids(port);
}

bool PortWriter::was_in_doubt(PortNum port) const {
  const auto is_in_doubt = [](const DeviceActor& end, PortNum number) {
    return end.standing().unconfigured || !end.cable(number).identified;
  };
  return is_in_doubt(device_, port) ||
         is_in_doubt(*device_.peer(port), device_.node().port(port).peer_port);
}

bool PortWriter::report_inactive(PortNum port) {
  return context().problems.track(
      {Topic::kActivation, device_.guid(), port}, awaits_activation(port), [&] {
        const std::uint16_t status = refusals_.status(port);
        return fmt::format(
            "Port {} of {} did not become Active{}", port, device_.label(),
            status != 0 ? fmt::format(": it refused with status {:#06x}", status) : "");
      });
}

bool PortWriter::report_unfinished() {
  const Node& node = device_.node();
  const PortInfo& own = node.end_port().info;
  const bool was_addressed =
      (node.is_switch() || node.end_port().peer) && both_ends_have_lids(device_.own_port());
  const bool has_other_lids = own.get(PortInfo::kLid) != node.lid ||
                              own.get(PortInfo::kMasterSmLid) != context().settings.manager_lid;
  bool found = context().problems.track(
      {Topic::kActivation, device_.guid(), kManagementPort}, was_addressed && has_other_lids, [&] {
        return fmt::format("{} did not take LID {} or the manager's", device_.label(), node.lid);
      });
  device_.for_each_cabled_port([&](PortNum number, const Port& port) {
    if (!port.peer) refusals_.forget(number);
    if (device_.cable(number).stuck || (awaits_activation(number) && was_in_doubt(number))) return;
    found |= report_inactive(number);
  });
  // A host that has refused the Set that tells it to register again is asked once more.
  found |= was_addressed && !node.is_switch() && own.state() == PortState::kActive &&
           asks_to_reregister(kArmHostLink, device_.own_port());
  return found || refusals_.any_fall_short();
}

}  // namespace weft
