#include "actors/election/election_actor.hpp"

#include <spdlog/spdlog.h>

#include "weft/state/journal.hpp"
#include "weft/state/keys/key_proof.hpp"
#include "weft/state/keys/key_ring.hpp"
#include "weft/wire/notice.hpp"

namespace weft {
namespace {

// A port keeps IsSM for as long as its manager's process lives, so a silent one is only busy,
// as OpenSM is while it routes. After this long it is taken to be hung.
constexpr std::chrono::seconds kBusyManagerGrace{60};
// A manager that has asked for SMInfo this lately is running, and may be about to decide.
constexpr std::chrono::seconds kSignOfLife{5};
constexpr std::uint32_t kPollsBeforeAProblem = 3;
constexpr std::chrono::seconds kHandoverRetryPause{5};
constexpr std::chrono::seconds kPauseBetweenLooksAtOthers{10};
constexpr std::uint32_t kPollsPerAnnouncement = 10;
constexpr std::size_t kMostManagersRemembered = 64;
// It spans a retry, since an OpenSM that has only just set IsSM drops the first question.
constexpr std::chrono::milliseconds kTimeToAskBack{300};
constexpr std::size_t kMostAnswersPostponed = 16;

// In an answer, between SMInfo and the proof of the key. No other manager may be sent the mirror's
// MADs: on ibsim a class that it has not registered would crash it.
constexpr Bits kMirrorOffer{192, 40};
constexpr std::uint64_t kThisMirrorVersion = 0x57'45'46'54'00 + kJournalVersion;  // "WEFT"

std::string_view state_name(SmState state) {
  constexpr std::array<std::string_view, 4> kNames{"NOTACTIVE", "DISCOVERING", "STANDBY", "MASTER"};
  return state <= SmState::kMaster ? kNames[static_cast<std::size_t>(state)] : "UNKNOWN";
}

bool outranks(const SmInfo& one, const SmInfo& other) {
  const auto priority = one.get(SmInfo::kPriority);
  return priority != other.get(SmInfo::kPriority)
             ? priority > other.get(SmInfo::kPriority)
             : one.get(SmInfo::kGuid) < other.get(SmInfo::kGuid);
}

bool has_same_standing(const SmInfo& one, const SmInfo& other) {
  return one.get(SmInfo::kState) == other.get(SmInfo::kState) &&
         one.get(SmInfo::kPriority) == other.get(SmInfo::kPriority);
}

}  // namespace

ElectionActor::ElectionActor(EventLoop& loop, MadPort& port, FabricReader& fabric,
                             Mastership& mastership, Hooks hooks)
    : loop_{loop},
      port_{port},
      context_{fabric.context},
      agenda_{fabric.agenda},
      discovery_{fabric.discovery},
      mastership_{mastership},
      hooks_{std::move(hooks)},
      poll_timer_{loop.make_timer([this] { poll(); })},
      answer_timer_{loop.make_timer([this] { answer_postponed(); })} {
  fabric.events.listen(std::bind_front(&ElectionActor::on_event, this));
}

void ElectionActor::on_event(DeviceActor& device, const DeviceEvent& event) {
  if (event.kind == DeviceEvent::Kind::kManagerSeen) ask(device, event.purpose);
  if (event.kind == DeviceEvent::Kind::kManagerGone) on_manager_gone(device);
}

bool ElectionActor::is_allowed(const DeviceActor* port) const {
  const auto& allowed = context_.options().election.allowed_sm_guids;
  return !allowed ||
         (port != nullptr && (port->is_local() || std::ranges::count(*allowed, port->guid()) > 0));
}

void ElectionActor::note_manager(Guid port) {
  const TimePoint now = loop_.now();
  std::erase_if(met_, [now](const auto& entry) { return entry.second + kBusyManagerGrace < now; });
  met_[met_.size() < kMostManagersRemembered ? port : Guid{}] = now;
}

std::vector<Guid> ElectionActor::recent_managers() const {
  std::vector<Guid> ports;
  for (const auto& [port, when] : met_) {
    if (loop_.now() <= when + kBusyManagerGrace) ports.push_back(port);
  }
  return ports;
}

void ElectionActor::ask(DeviceActor& rival, Purpose purpose) {
  if (!is_allowed(&rival)) {
    if (rivals_.contains(rival.guid())) on_manager_gone(rival);
    context_.problems.raise(
        {Topic::kOtherManager, rival.guid(), kManagementPort},
        fmt::format("SM {} is not in allowed_sm_guids, and is ignored", rival.guid()));
    if (leader_ == rival.guid()) stand_down();
    return;
  }
  has_met_rival_ = true;
  note_manager(rival.guid());
  rival.queries().ask({purpose, Method::kGet, AttributeId::kSmInfo, 0,
                       sm_info_for(rival.guid(), Method::kGet),
                       std::bind_front(&ElectionActor::on_sm_info, this)});
}

SmInfo ElectionActor::own_sm_info() const {
  const SmpCounts& counts = context_.pipeline.counts();
  const DeviceActor* local = context_.inventory.local();
  return SmInfo{}
      .set(SmInfo::kGuid, local != nullptr ? local->guid() : own_guid_)
      .set(SmInfo::kSmKey, context_.options().keys.sm_key)
      .set(SmInfo::kActivityCount, static_cast<std::uint32_t>(counts.gets + counts.sets + answers_))
      .set(SmInfo::kPriority, context_.options().election.priority)
      .set(SmInfo::kState, state());
}

// Sets go only to managers that share the key.
SmpData ElectionActor::sm_info_for(Guid rival, Method method) const {
  SmInfo own = own_sm_info();
  if (method == Method::kGet) own.set(SmInfo::kSmKey, {});
  SmpData data{};
  std::copy(own.bytes.begin(), own.bytes.end(), data.begin());
  if (const SecretKey key = context_.options().keys.sm_key; key != kWellKnownKey) {
    add_key_proof(data, key, rival);
  }
  return data;
}

std::vector<SmInfo> ElectionActor::managers() const {
  std::vector<SmInfo> all{own_sm_info()};
  for (const auto& [guid, rival] : rivals_) {
    if (rival.info) all.push_back(*rival.info);
  }
  for (SmInfo& each : all) each.set(SmInfo::kSmKey, {});
  return all;
}

void ElectionActor::enter(Role role) {
  own_guid_ = own_sm_info().get(SmInfo::kGuid);
  leader_.reset();
  handing_over_ = has_sent_handover_ = false;
  askers_.clear();
  const SmState before = state();
  mastership_.enter(role);
  if (role != Role::kStandby && role != Role::kDiscovering) end_wait_for_master();
  if (role == Role::kMaster) presumed_master_.reset();
  if (state() != before) spdlog::info("Entering {} state", state_name(state()));
  hooks_.on_change();
}

void ElectionActor::rediscover_as(Role role) {
  enter(role);
  has_met_rival_ = false;
  mastership_.end_term();
  hooks_.rediscover();
}

void ElectionActor::stand_down() {
  if (is_leaving_) return enter(Role::kInactive);
  const ElectionOptions& options = context_.options().election;
  rediscover_as(options.observe       ? Role::kObserving
                : options.sm_inactive ? Role::kInactive
                                      : Role::kDiscovering);
}

// No ACKNOWLEDGE follows. OpenSM sends none, waits for none, and refuses one from a master.
void ElectionActor::take_over() {
  unproven_predecessor_.reset();
  has_followed_ = true;
  rediscover_as(Role::kMaster);
}

void ElectionActor::look_again() {
  mastership_.is_master() ? rediscover_as(Role::kMaster) : stand_down();
}

std::optional<Guid> ElectionActor::followed_master() const {
  return mastership_.role() == Role::kStandby ? leader_ : std::nullopt;
}

bool ElectionActor::can_mirror(Guid rival) const {
  const auto found = rivals_.find(rival);
  return prepare_ && found != rivals_.end() && found->second.shares_key &&
         found->second.offers_mirror;
}

std::optional<Guid> ElectionActor::strongest_standby(const std::vector<Guid>& candidates) const {
  const SmInfo* best = nullptr;
  for (const Guid guid : candidates) {
    const SmInfo* info =
        can_mirror(guid) && rivals_.at(guid).info ? &*rivals_.at(guid).info : nullptr;
    if (info == nullptr || info->get(SmInfo::kState) != SmState::kStandby) continue;
    if (best == nullptr || outranks(*info, *best)) best = info;
  }
  return best != nullptr ? std::optional{best->get(SmInfo::kGuid)} : std::nullopt;
}

void ElectionActor::yield(std::optional<Guid> successor, bool for_good) {
  is_leaving_ = for_good;
  if (!successor) {
    mastership_.enter(Role::kYielding);
    return hooks_.on_change();
  }
  spdlog::info("Handing over to SM {}", *successor);
  presumed_master_ = successor;
  next_handover_ = loop_.now() + kHandoverRetryPause;
  follow(*successor);
  handing_over_ = true;
}

bool ElectionActor::send_handover() {
  if (!handing_over_) return false;
  command(*leader_, SmCommand::kHandover);
  return has_sent_handover_ = true;
}

void ElectionActor::follow(Guid leader) {
  leader_ = leader;
  has_followed_ = true;
  if (mastership_.is_master()) mastership_.enter(Role::kYielding);
  missed_polls_ = polls_ = 0;
  leader_was_master_ = false;
  poll_timer_->fire_after({});
  hooks_.on_change();
}

void ElectionActor::command(Guid rival, SmCommand what) {
  if (DeviceActor* device = context_.inventory.find(rival)) {
    device->queries().ask(
        {Purpose::kReading, Method::kSet, AttributeId::kSmInfo, static_cast<std::uint32_t>(what),
         sm_info_for(rival, Method::kSet),
         [this, what](DeviceActor&, const SmpReply& reply) { on_sm_command_sent(what, reply); }});
  }
}

bool ElectionActor::is_outranked_by(const SmInfo& other) const {
  return outranks(other, own_sm_info());
}

// The port was last read before the silence began, and its manager may have taken over since.
void ElectionActor::read_silent_port(DeviceActor& device) {
  const auto keep = [this](DeviceActor& read, const SmpReply& reply) {
    const auto rival = rivals_.find(read.guid());
    if (rival == rivals_.end() || !reply.answered()) return;
    rival->second.silent_port = PortInfo::from(reply.data);
  };
  device.queries().ask({.purpose = Purpose::kReading,
                        .attribute = AttributeId::kPortInfo,
                        .modifier = device.own_port().value(),
                        .on_reply = keep});
}

// A master gives its own port and the switches its LID before it routes, which is when it is busy.
bool ElectionActor::may_be_busy_master(Guid guid, const Rival& rival) const {
  const TimePoint now = loop_.now();
  if (now >= silences_.at(guid).since + kBusyManagerGrace) return false;
  const auto asked = asked_at_.find(guid);
  const bool is_running = asked != asked_at_.end() && now < asked->second + kSignOfLife;
  if (is_running || presumed_master_ == guid || !rival.silent_port) return true;
  const Lid lid = rival.silent_port->get(PortInfo::kLid);
  const Lid master = rival.silent_port->get(PortInfo::kMasterSmLid);
  if (!is_unicast(lid) || !is_unicast(master) || master == lid) return true;
  bool is_named = false;
  context_.inventory.for_each_switch([&](const SwitchActor& each) {
    is_named |= each.node().end_port().info.get(PortInfo::kMasterSmLid) == lid;
  });
  return is_named;
}

std::optional<Guid> ElectionActor::find_leader() const {
  std::optional<Guid> leader;
  for (const auto& [guid, rival] : rivals_) {
    if (!rival.info) {
      if (!leader && may_be_busy_master(guid, rival)) leader = guid;
      continue;
    }
    const SmState state = rival.info->get(SmInfo::kState);
    if (!rival.shares_key || state == SmState::kNotActive) continue;
    if (state == SmState::kMaster) return guid;
    if (is_outranked_by(*rival.info)) leader = guid;
  }
  return leader;
}

bool ElectionActor::decide() {
  const bool ignores_others = context_.options().election.ignore_other_sm;
  if (state() == SmState::kDiscovering) {
    const std::optional<Guid> leader = ignores_others ? std::nullopt : find_leader();
    enter(leader ? Role::kStandby : Role::kMaster);
    if (leader) follow(*leader);
    return !leader;
  }
  return mastership_.is_master() && (ignores_others || keeps_mastership());
}

bool ElectionActor::keeps_mastership() {
  const std::pair<const Guid, Rival>* successor = nullptr;
  for (const auto& entry : rivals_) {
    const auto& [guid, rival] = entry;
    if (!rival.info || !rival.shares_key) continue;
    const SmState state = rival.info->get(SmInfo::kState);
    const bool stronger = is_outranked_by(*rival.info);
    if (state == SmState::kMaster && (!stronger || loop_.now() < next_handover_)) {
      spdlog::warn("SM {} is master too; configuring nothing until that is settled", guid);
      follow(guid);
      return false;
    }
    if (stronger && state >= SmState::kStandby &&
        (successor == nullptr || outranks(*rival.info, *successor->second.info))) {
      successor = &entry;
    }
  }
  if (successor == nullptr || loop_.now() < next_handover_) return true;
  if (can_mirror(successor->first) && strongest_standby({successor->first})) {
    prepare_(successor->first);
    return true;
  }
  yield(successor->first, false);
  send_handover();
  return false;
}

void ElectionActor::on_sm_command_sent(SmCommand command, const SmpReply& reply) {
  if (command != SmCommand::kHandover || !handing_over_) return;
  if (!reply.answered() || is_leaving_)
    return stand_down();  // a fresh look shows who is master now
  const Guid successor = *leader_;
  enter(Role::kStandby);
  follow(successor);
}

void ElectionActor::poll() {
  // A rival found early in a long discovery must still be asked once that ends.
  bool again = leader_ || (state() == SmState::kDiscovering && !rivals_.empty());
  if (leader_) {
    DeviceActor* device = context_.inventory.find(*leader_);
    const bool handover_is_stuck = handing_over_ && loop_.now() > next_handover_;
    if (device == nullptr || !device->sender().failure().empty() || handover_is_stuck)
      return stand_down();
    ask(*device, Purpose::kAside);
    if (followed_master() && loop_.now() >= next_look_at_others_) look_at_other_rivals();
  } else if (state() == SmState::kMaster) {
    // Those that are still making up their minds, or that are owed mastership, are asked again.
    for (const auto& [guid, rival] : rivals_) {
      if (rival.info && (!rival.shares_key || !is_outranked_by(*rival.info)) &&
          rival.info->get(SmInfo::kState) != SmState::kDiscovering) {
        continue;
      }
      DeviceActor& device = *context_.inventory.find(guid);
      device.read_port(device.own_port(), Purpose::kAside);
      again = true;
    }
  }
  if (again) poll_timer_->fire_after(context_.options().election.polling_timeout);
}

// No trap tells a standby that one has ended.
void ElectionActor::look_at_other_rivals() {
  next_look_at_others_ = loop_.now() + kPauseBetweenLooksAtOthers;
  for (const auto& [guid, rival] : rivals_) {
    DeviceActor* device = guid != leader_ ? context_.inventory.find(guid) : nullptr;
    if (device != nullptr) device->read_port(device->own_port(), Purpose::kAside);
  }
}

void ElectionActor::on_sm_info(DeviceActor& device, const SmpReply& reply) {
  const Guid guid = device.guid();
  const TimePoint now = loop_.now();
  std::erase_if(silences_, [&](const auto& entry) {
    return !rivals_.contains(entry.first) && entry.second.last + kBusyManagerGrace < now;
  });
  // The kernel refuses when no manager is listening. A moved cable can lead back to this one.
  const bool is_echo = reply.answered() && SmInfo::from(reply.data).get(SmInfo::kGuid) ==
                                               own_sm_info().get(SmInfo::kGuid);
  if (reply.end == SmpReply::End::kRefused || is_echo) {
    on_manager_gone(device);
    return leader_ == guid ? on_leader_polled(nullptr) : void();
  }
  Rival& rival = rivals_[guid];
  rival.silent_port.reset();
  if (reply.answered()) {
    silences_.erase(guid);
    const SmInfo info = SmInfo::from(reply.data).set(SmInfo::kGuid, guid);
    const SecretKey key = context_.options().keys.sm_key;
    rival.offers_mirror = kMirrorOffer.read(reply.data.data()) == kThisMirrorVersion;
    rival.showed_key = info.get(SmInfo::kSmKey) == key;
    rival.shares_key =
        rival.showed_key || (SmInfo::from(reply.data).get(SmInfo::kGuid) == guid &&
                             has_key_proof(reply.data, key, own_sm_info().get(SmInfo::kGuid)));
    if (!rival.info || !has_same_standing(*rival.info, info)) {
      spdlog::info("Found SM {} with priority {} in state {}", device.label(),
                   info.get(SmInfo::kPriority), state_name(info.get(SmInfo::kState)));
      agenda_.note_news();
    }
    rival.info = info;
    if (rival.shares_key && info.get(SmInfo::kState) == SmState::kMaster) {
      presumed_master_ = guid;
      end_wait_for_master();
    } else if (presumed_master_ == guid && !handing_over_) {
      presumed_master_.reset();
    }
    const Subject subject{Topic::kOtherManager, guid, kManagementPort};
    if (info.get(SmInfo::kState) == SmState::kMaster) {
      weft_predecessors_.clear();
      if (has_key_proof(reply.data, key, own_sm_info().get(SmInfo::kGuid))) {
        weft_predecessors_.push_back(device.node().end_port().info.get(PortInfo::kLid));
      }
    }
    if (rival.shares_key || mastership_.role() == Role::kObserving) {
      context_.problems.resolve(subject);
      if (mastership_.is_master() && unproven_predecessor_ == guid) return take_over();
    } else {
      context_.problems.raise(
          subject, fmt::format("ERR 2F18: SM {} has another SM_Key, and is ignored", guid));
    }
  } else {
    silences_.try_emplace(guid, Silence{now, now}).first->second.last = now;
    rival.info.reset();
    if (state() == SmState::kDiscovering) read_silent_port(device);
  }
  if (leader_ == guid) return on_leader_polled(&rival);
  if (!poll_timer_->is_set()) poll_timer_->fire_after(context_.options().election.polling_timeout);
  hooks_.on_change();
}

void ElectionActor::on_leader_polled(const Rival* leader) {
  if (handing_over_) return;
  if (leader == nullptr || !leader->info || !leader->shares_key ||
      leader->info->get(SmInfo::kState) != SmState::kMaster) {
    // One that has stepped down has a successor, which the next election will find.
    if (leader == nullptr || !leader->info || !leader_was_master_) note_poll_without_master();
    if (++missed_polls_ >= context_.options().election.polling_retry_number) stand_down();
    return;
  }
  missed_polls_ = 0;
  leader_was_master_ = true;
  if (state() == SmState::kMaster && is_outranked_by(*leader->info)) return stand_down();
  if (!is_outranked_by(*leader->info) && polls_++ % kPollsPerAnnouncement == 0) {
    announce_to(*context_.inventory.find(*leader_));
  }
}

void ElectionActor::note_poll_without_master() {
  if (!followed_master() || ++polls_without_master_ < kPollsBeforeAProblem) return;
  context_.problems.raise(
      {Topic::kNoMaster},
      fmt::format("No master is at work: SM {}, which this standby waits for, does not answer as "
                  "master, so nothing is repaired",
                  *leader_));
}

void ElectionActor::end_wait_for_master() {
  polls_without_master_ = 0;
  context_.problems.resolve({Topic::kNoMaster});
}

void ElectionActor::on_manager_gone(DeviceActor& device) {
  const Guid guid = device.guid();
  context_.problems.resolve({Topic::kOtherManager, guid, kManagementPort});
  if (rivals_.erase(guid) > 0) agenda_.note_news();
}

// Trap 144 makes a weaker master look at this port, and so hand over.
void ElectionActor::announce_to(const DeviceActor& master) {
  DeviceActor& local = *context_.inventory.local();
  const PortInfo& own = local.node().end_port().info;
  const Lid master_lid = master.node().end_port().info.get(PortInfo::kLid);
  local.read_port(local.own_port(), Purpose::kAside);  // the master may since have given it a LID
  if (!is_unicast(own.get(PortInfo::kLid)) || !is_unicast(master_lid)) return;
  constexpr std::uint8_t kInformational = 4;
  Notice notice;
  notice.set(Notice::kIsGeneric, true)
      .set(Notice::kType, kInformational)
      .set(Notice::kProducer, static_cast<unsigned>(local.node().info.get(NodeInfo::kNodeType)))
      .set(Notice::kTrapNumber, TrapNumber::kLocalChange)
      .set(Notice::kIssuerLid, own.get(PortInfo::kLid))
      .set(Notice::kSubjectLid, own.get(PortInfo::kLid))
      .set(Notice::kOtherLocalChanges, true)
      .set(Notice::kNewCapabilityMask, own.get(PortInfo::kCapabilityMask))
      .set(Notice::kChangeFlags, Notice::kSmPriorityChanged);
  Mad trap;
  trap.set(Mad::kBaseVersion, 1)
      .set(Mad::kClass, MadClass::kLidRoutedSmp)
      .set(Mad::kClassVersion, 1)
      .set(Mad::kMethod, Method::kTrap)
      .set(Mad::kTransactionIdLow, ++answers_)
      .set(Mad::kAttribute, AttributeId::kNotice)
      .set(Mad::kMKey, master.sender().m_key());
  std::copy(notice.bytes.begin(), notice.bytes.end(), trap.smp_data().begin());
  port_.send(trap.bytes, {.lid = master_lid}, {});
}

// The kernel passes SMInfo on without the check that a port makes for its other attributes.
bool ElectionActor::passes_m_key_check(const Mad& request) const {
  const DeviceActor* local = context_.inventory.local();
  if (local == nullptr)
    return context_.options().keys.m_key == SecretKey{} && !context_.options().keys.m_key_per_port;
  const PortInfo& port = local->node().end_port().info;
  const SecretKey key = port.get(PortInfo::kMKey);
  return key == SecretKey{} || key == request.get(Mad::kMKey) ||
         (request.get(Mad::kMethod) == Method::kGet && port.get(PortInfo::kMKeyProtection) < 2);
}

// At protection level 0 any host can read the M_Key from a port, so knowing it proves nothing.
bool ElectionActor::shows_hidden_m_key(const Mad& request) const {
  const KeyOptions& keys = context_.options().keys;
  const DeviceActor* local = context_.inventory.local();
  if (local == nullptr || keys.m_key_protection_level == 0) return false;
  const PortInfo& port = local->node().end_port().info;
  const SecretKey key = port.get(PortInfo::kMKey);
  return port.get(PortInfo::kMKeyProtection) != 0 && key != SecretKey{} &&
         key == request.get(Mad::kMKey) &&
         key == wanted_m_key(keys, *context_.settings.stored_keys, local->guid());
}

// Whoever asks may be a manager that no trap has announced, or one whose standing has changed.
DeviceActor* ElectionActor::look_at_sender(const Mad& request, const MadAddress& from) {
  if (discovery_.is_suspended()) return nullptr;
  const SmInfo claim = SmInfo::from(request.smp_data());
  // It may have stood down again by the time that it can be asked.
  if (const Guid guid = claim.get(SmInfo::kGuid);
      claim.get(SmInfo::kState) == SmState::kMaster && rivals_.contains(guid)) {
    if (DeviceActor* rival = context_.inventory.find(guid)) {
      rival->raise({DeviceEvent::Kind::kOtherMaster});
    }
  }
  DeviceActor* sender = request.get(Mad::kClass) == MadClass::kDirectedSmp
                            ? discovery_.trace_sender(request, claim.get(SmInfo::kGuid))
                            : context_.inventory.find(from.lid);
  if (sender == nullptr || sender == context_.inventory.local()) return sender;
  const auto known = rivals_.find(sender->guid());
  const bool is_news =
      known == rivals_.end() || !known->second.info ||
      (claim.get(SmInfo::kGuid) != Guid{} && !has_same_standing(claim, *known->second.info));
  if (is_news && state() == SmState::kMaster)
    sender->read_port(sender->own_port(), Purpose::kAside);
  // It may have set IsSM just after its port was read, and be about to decide that it outranks this
  // manager.
  if (known == rivals_.end() && state() == SmState::kDiscovering &&
      askers_.insert(sender->guid()).second) {
    sender->read_port(sender->own_port());
  }
  return sender;
}

void ElectionActor::answer(const Mad& request, const MadAddress& from) {
  respond(request, from, /*may_wait=*/postponed_.size() < kMostAnswersPostponed);
}

void ElectionActor::answer_postponed() {
  for (const auto& [request, from] : std::exchange(postponed_, {})) {
    respond(request, from, /*may_wait=*/false);
  }
}

void ElectionActor::respond(const Mad& request, const MadAddress& from, bool may_wait) {
  if (!passes_m_key_check(request)) return;
  const KeyOptions& keys = context_.options().keys;
  const SmInfo sender = SmInfo::from(request.smp_data());
  const bool knows_key = keys.sm_key == kWellKnownKey || sender.get(SmInfo::kSmKey) == keys.sm_key;
  note_manager(sender.get(SmInfo::kGuid));
  const DeviceActor* port = look_at_sender(request, from);
  if (request.get(Mad::kMethod) == Method::kSet && !is_allowed(port)) return;
  const DeviceActor* asker =
      port != nullptr ? port : context_.inventory.find(sender.get(SmInfo::kGuid));
  if (asker != nullptr) asked_at_[asker->guid()] = loop_.now();
  const auto rival = port != nullptr ? rivals_.find(port->guid()) : rivals_.end();
  const bool trusted = knows_key || (rival != rivals_.end() && rival->second.showed_key) ||
                       (shows_hidden_m_key(request) && is_allowed(port));
  // OpenSM asks without naming itself or its key, and ignores a manager that then shows none. But
  // it shows the key when it is asked, as it is about to be.
  if (may_wait && !trusted && port != nullptr && rival == rivals_.end() &&
      request.get(Mad::kMethod) == Method::kGet && sender.get(SmInfo::kGuid) == Guid{}) {
    postponed_.emplace_back(request, from);
    if (!answer_timer_->is_set()) answer_timer_->fire_after(kTimeToAskBack);
    return;
  }
  const bool accepted =
      request.get(Mad::kMethod) == Method::kGet ||
      (knows_key && obey(static_cast<SmCommand>(request.get(Mad::kModifier)), sender));

  ++answers_;
  SmInfo own = own_sm_info();
  // Its successor must not take it for a second master, nor hand back to it.
  if (is_leaving_ && has_sent_handover_) own.set(SmInfo::kState, SmState::kNotActive);
  if (!trusted) own.set(SmInfo::kSmKey, {});
  Mad response = smp_response(request, accepted ? mad_status::kOk : mad_status::kBadField);
  std::copy(own.bytes.begin(), own.bytes.end(), response.smp_data().begin());
  if (prepare_) kMirrorOffer.write(response.smp_data().data(), kThisMirrorVersion);
  // The proof also shows a manager that names itself, as OpenSM does not, that this one is Weft.
  if (keys.sm_key == kWellKnownKey
          ? sender.get(SmInfo::kGuid) != Guid{} && request.get(Mad::kMethod) == Method::kGet
          : has_key_proof(request.smp_data(), keys.sm_key, own.get(SmInfo::kGuid))) {
    add_key_proof(response.smp_data(), keys.sm_key, sender.get(SmInfo::kGuid));
  }
  port_.send(response.bytes, from, {});
}

bool ElectionActor::obey(SmCommand what, const SmInfo& sender) {
  const SmState sender_state = sender.get(SmInfo::kState);
  if (what == SmCommand::kAcknowledge) return sender_state == SmState::kStandby;
  if (sender_state != SmState::kMaster) return false;
  const auto leave_standby_for = [this](Role role) {
    if (mastership_.role() != Role::kStandby) return mastership_.role() == role;
    role == Role::kDiscovering ? rediscover_as(role) : enter(role);
    return true;
  };
  switch (what) {
    case SmCommand::kHandover:
      if (state() == SmState::kNotActive || is_leaving_) return false;
      // A working master has nothing to take over, unless the sender has been writing too.
      if (mastership_.is_master() && !rivals_.contains(sender.get(SmInfo::kGuid))) {
        unproven_predecessor_ = sender.get(SmInfo::kGuid);
      } else {
        take_over();
      }
      return true;
    case SmCommand::kDisable:
      return leave_standby_for(Role::kInactive);
    case SmCommand::kStandby:
      if (state() != SmState::kNotActive) return state() == SmState::kStandby;
      enter(Role::kStandby);
      follow(sender.get(SmInfo::kGuid));
      return true;
    case SmCommand::kDiscover:
      return leave_standby_for(Role::kDiscovering);
    default:
      return false;
  }
}

}  // namespace weft
