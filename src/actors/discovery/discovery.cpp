#include "actors/discovery/discovery.hpp"

#include "actors/discovery/directed_routes.hpp"

namespace weft {
namespace {

using Reason = Wait::Reason;

// A moved cable settles within two more looks; a GUID that is in two places never does.
constexpr std::uint8_t kDisputesOfADuplicate = 3;
// A dispute waits for the reads to go quiet, which on a restless fabric they may never do.
constexpr std::chrono::seconds kLongestDispute{3};
// Links whose holds end close together share a sweep.
constexpr std::chrono::milliseconds kReleasePeriod{100};

bool is_well_formed(const NodeInfo& info, bool is_local) {
  const NodeType type = info.get(NodeInfo::kNodeType);
  const unsigned ports = info.get(NodeInfo::kPortCount);
  const unsigned arrival = info.get(NodeInfo::kLocalPort).value();
  return type >= NodeType::kChannelAdapter && type <= NodeType::kRouter && ports >= 1 &&
         ports < kNoPort.value() && arrival <= ports &&
         (arrival >= 1 || (is_local && type == NodeType::kSwitch)) &&
         info.get(NodeInfo::kNodeGuid) != Guid{} && info.get(NodeInfo::kPortGuid) != Guid{};
}

bool is_port_of(const NodeInfo& info, const DeviceActor& known) {
  const NodeInfo& own = known.node().info;
  return info.get(NodeInfo::kPortGuid) == known.guid() &&
         info.get(NodeInfo::kNodeGuid) == own.get(NodeInfo::kNodeGuid) &&
         info.get(NodeInfo::kNodeType) == own.get(NodeInfo::kNodeType) &&
         info.get(NodeInfo::kPortCount) == own.get(NodeInfo::kPortCount) &&
         known.has_port(info.get(NodeInfo::kLocalPort));
}

void read_afresh(DeviceActor& device) {
  device.forget_tables();
  device.read_everything(Purpose::kReading);
}

}  // namespace

Discovery::Discovery(EventLoop& loop, const DeviceContext& context, Inventory& inventory,
                     LinkTracker& links, FlapDamping& damping, Task wake)
    : context_{context},
      inventory_{inventory},
      links_{links},
      damping_{damping},
      prober_{context, inventory, std::bind_front(&Discovery::on_probe, this)},
      timer_{loop.make_timer(std::move(wake))} {
  context.events.listen(std::bind_front(&Discovery::on_event, this));
  links.on_departure = std::bind_front(&Discovery::on_departure, this);
}

void Discovery::stop() {
  resume();
  prober_.clear();
  links_.clear();
  waiting_.clear();
  quarantined_.clear();
  twins_.clear();
}

void Discovery::on_event(DeviceActor& device, const DeviceEvent& event) {
  using enum DeviceEvent::Kind;
  if (!device.standing().present) return;
  if (event.kind == kPortState) on_port_state(device, event.port, event.before);
  if (event.kind == kLinkDoubted) links_.doubt(device, event.port);
  if (event.kind == kOtherMaster) on_other_master(device);
  if (event.kind == kPortsChanged) on_ports_changed(device);
  if (event.kind == kPortsUnchanged) {
    device.for_each_cabled_port(
        [&](PortNum number, const Port&) { inventory_.set_fresh(device, number, false); });
  }
  if (event.kind == kReadsDone) on_reads_done(device);
  if (event.kind == kRebooted && device.ref().is_switch()) damping_.note_reboot(device.guid());
}

void Discovery::on_port_state(DeviceActor& device, PortNum port, PortState before) {
  const Port& near = device.node().port(port);
  const PortState state = near.info.state();
  const bool has_fallen = state < before || state == PortState::kDown;
  if (!LinkTracker::can_probe_from(device)) {
    if (has_fallen) links_.doubt(device, port);
    return;
  }
  if (before == PortState::kInit && state > before) inventory_.set_fresh(device, port, true);
  if (near.peer && has_fallen) links_.lose(device, port);
  if (state > PortState::kDown) {
    if (!device.is_reading()) probe_if_unidentified(device, port);
    return;
  }
  // A repair may be waiting to hear this from the link's second end.
  if (before == PortState::kActive) {
    device.raise({DeviceEvent::Kind::kNews});
    inventory_.note_dead_end(device);
  }
  const auto wait = waiting_.find({device.ref(), port});
  if (wait != waiting_.end() && wait->second.reason == Reason::kHeld) {
    const PortRef far = wait->second.far;
    damping_.note_loss(device, port, *inventory_.find_even_if_absent(far.first), far.second);
    waiting_.erase(far);
  }
  end_wait(device, port);
  inventory_.set_identified(device, port, false);
  links_.disconnect(device, port);
}

// A link that was not Active may have been moved, or its host rebooted, without its state showing
// it.
void Discovery::on_ports_changed(DeviceActor& device) {
  device.for_each_cabled_port([&](PortNum number, const Port& port) {
    DeviceActor* peer = inventory_.find(port.peer);
    if (port.info.state() != PortState::kActive) {
      inventory_.set_identified(device, number, false);
      // The manager's own port has no flag to show that its switch is now another.
      if (peer != nullptr && peer->is_local() && peer->ref().is_host())
        links_.doubt(device, number);
    } else if (device.cable(number).is_fresh && peer != nullptr) {
      device.node_reader().confirm_link(number, Purpose::kPeriodic);
      peer->ref().is_host() ? peer->audit()
                            : peer->node_reader().confirm_link(port.peer_port, Purpose::kPeriodic);
    }
    inventory_.set_fresh(device, number, false);
  });
  for (auto at = waiting_.lower_bound({device.ref(), kManagementPort});
       at != waiting_.end() && at->first.first == device.ref(); ++at) {
    at->second.is_left_alone = at->second.reason == Reason::kHeld;
  }
}

// The switches that it has taken are found at once, since a repair may count on their tables.
void Discovery::on_other_master(DeviceActor& device) {
  if (!links_.note_other_master() || !device.ref().is_switch()) return;
  device.forget_tables();
  device.read_everything(Purpose::kReading);
  device.for_each_cabled_port([this](PortNum, const Port& port) {
    if (SwitchActor* next = inventory_.find_switch(port.peer)) next->read_port(kManagementPort);
  });
}

void Discovery::on_reads_done(DeviceActor& device) {
  if (LinkTracker::can_probe_from(device)) {
    device.for_each_cabled_port(
        [&](PortNum number, const Port&) { probe_if_unidentified(device, number); });
  }
  if (SwitchActor* each = as_switch(&device)) each->review_table();
  if (!device.is_reading()) inventory_.set_complete(device, true);
}

void Discovery::on_departure(const DeviceActor& device) {
  device.for_each_cabled_port([&](PortNum number, const Port&) { end_wait(device, number); });
  if (const auto twin = twins_.find(device.guid()); twin != twins_.end()) {
    twin->second.is_suspect = twin->second.was_read_afresh = false;
  }
  if (!quarantined_.contains(device.guid()))
    context_.problems.resolve({Topic::kDevice, device.guid()});
  has_lost_switches_ |= device.ref().is_switch();
}

void Discovery::end_wait(const DeviceActor& device, PortNum port) {
  const auto wait = waiting_.extract({device.ref(), port});
  if (!wait) return;
  if (waiting_.empty()) {
    for (auto& [guid, twin] : twins_) twin.was_read_afresh = false;
  }
  context_.problems.resolve({Topic::kNeighbour, device.guid(), port});
  // A quarantined device that has been unplugged is no longer a problem.
  const Guid guid = wait.mapped().quarantined;
  const auto leads_there = [guid](const auto& entry) { return entry.second.quarantined == guid; };
  if (guid != Guid{} && inventory_.find(guid) == nullptr &&
      std::ranges::none_of(waiting_, leads_there)) {
    quarantined_.erase(guid);
    context_.problems.resolve({Topic::kDevice, guid});
  }
}

void Discovery::probe_if_unidentified(DeviceActor& device, PortNum port) {
  const Port& near = device.node().port(port);
  // A mute port counts as Down, but SMPs may still cross its link.
  const bool is_up =
      near.info.state() > PortState::kDown || (near.peer && device.port_reader().is_mute(port));
  if (device.cable(port).identified || !is_up) return;
  const auto wait = waiting_.find({device.ref(), port});
  if (wait == waiting_.end()) return prober_.probe(device, port, Purpose::kReading);
  if (wait->second.is_left_alone) return;
  // Nothing waits twice for a silent device, unless its link shows that it may be at work.
  const Reason reason = wait->second.reason;
  const bool is_hopeless =
      reason == Reason::kRejected ||
      (reason == Reason::kUnanswered && !near.peer && near.info.state() != PortState::kActive);
  prober_.probe(device, port, is_hopeless ? Purpose::kAside : Purpose::kReading);
}

void Discovery::on_probe(DeviceActor* from, PortNum port, const SmpReply& reply, SecretKey key) {
  const NodeInfo info = NodeInfo::from(reply.data);
  const bool usable = reply.answered() && is_well_formed(info, from == nullptr);
  if (from == nullptr) {
    if (!usable) return resume();
    // A copy, since it may resume.
    is_suspended() ? decltype(fill_){fill_}(info, key)
                   : void(inventory_.add(context_, info, key, nullptr, {}));
  } else if (usable) {
    on_neighbour(*from, port, info, key);
  } else {
    on_probe_failed(*from, port, reply);
  }
}

void Discovery::on_probe_failed(DeviceActor& from, PortNum port, const SmpReply& reply) {
  const auto [wait, is_first] = waiting_.try_emplace({from.ref(), port});
  // The link may just have gone down, or the way to this switch may be broken.
  if (is_first) return from.read_port(port);
  const std::string_view fault =
      reply.answered()                         ? "gave a malformed NodeInfo"
      : reply.end == SmpReply::End::kRefused   ? "refused to identify itself"
      : reply.end == SmpReply::End::kWithdrawn ? "is more than 63 hops away"
                                               : "does not answer; it may be hung, or protected by "
                                                 "an unknown M_Key";
  const DeviceActor* peer = from.peer(port);
  if (peer != nullptr && peer->ref().is_host() && !peer->is_local()) {
    return quarantine(*inventory_.peer(from, port), fault);
  }
  const Guid guid = wait->second.quarantined;
  const Subject subject{Topic::kNeighbour, from.guid(), port};
  if (guid == Guid{} && !context_.problems.is_open(subject)) {
    context_.problems.raise(subject, fmt::format("ERR 3113: The device behind port {} of {} {}",
                                                 port, from.label(), fault));
  }
  reject(from, port, Reason::kRejected, guid);
}

void Discovery::on_neighbour(DeviceActor& from, PortNum port, const NodeInfo& info, SecretKey key) {
  const Guid guid = info.get(NodeInfo::kPortGuid);
  const PortNum arrival = info.get(NodeInfo::kLocalPort);
  if (DeviceActor* peer = inventory_.peer(from, port)) {
    const PortNum peer_port = from.node().port(port).peer_port;
    const bool is_way_back = is_reached_through(from, *peer, peer_port);
    if (is_port_of(info, *peer) && peer_port == arrival) {
      // A probe that went out over this cable and came back proves nothing about its far end.
      if (is_way_back && !peer->cable(peer_port).identified) return peer->read_port(peer_port);
      end_wait(from, port);
      end_wait(*peer, peer_port);
      return links_.reconfirm(from, port);
    }
    if (peer->ref().is_switch()) links_.suspect_stray_sets();
    links_.lose(from, port);
    // SMPs for the switches behind a moved cable were answered by others, beginning with this one.
    DeviceActor* behind = is_way_back                             ? &from
                          : is_reached_through(*peer, from, port) ? peer
                                                                  : nullptr;
    if (as_switch(behind) != nullptr) {
      for (DeviceActor* each : switches_behind(inventory_, *behind)) {
        read_afresh(*each);
        // So were the probes through their ports.
        each->for_each_cabled_port([&](PortNum number, const Port& cabled) {
          if (cabled.peer.is_switch()) links_.doubt(*each, number);
        });
      }
      if (DeviceActor* impostor = inventory_.find(guid)) read_afresh(*impostor);
    }
    links_.disconnect(from, port);
    if (!from.standing().present) return;
  }
  if (DeviceActor* known = inventory_.find(guid))
    return on_known_neighbour(from, port, *known, info);
  if (quarantined_.contains(guid)) return reject(from, port, Reason::kRejected, guid);
  DeviceActor& found = links_.add_device(info, key, from, port);
  end_wait(from, port);
  links_.connect(from, port, found, arrival);
}

void Discovery::on_known_neighbour(DeviceActor& from, PortNum port, DeviceActor& known,
                                   const NodeInfo& info) {
  const PortNum arrival = info.get(NodeInfo::kLocalPort);
  // The probe may have left by another switch's port, and a false link would outlast the doubt.
  if (from.is_behind_doubted_cable()) return look_again_later(from, port, {known.ref(), arrival});
  const bool fits = is_port_of(info, known);
  if (fits && known.port_reader().is_mute(arrival)) return reject(from, port, Reason::kRejected);
  const auto twin = twins_.find(known.guid());
  const auto far_wait = waiting_.find({known.ref(), arrival});
  const bool sees_another = far_wait != waiting_.end() &&
                            far_wait->second.reason == Reason::kDisputed &&
                            far_wait->second.far != PortRef{from.ref(), port};
  if (!fits || sees_another || (twin != twins_.end() && twin->second.is_suspect) ||
      known.node().port(arrival).peer ||
      known.node().port(arrival).info.state() == PortState::kDown ||
      (&known == &from && arrival == port)) {
    return dispute(from, port, known, arrival);
  }
  // A multicast tree may still take a moved cable for the old link, until a retry finds it gone.
  const auto misdirects = [this](DeviceActor& near, PortNum number, PortRef far) {
    return links_.note_move({near.ref(), number}, far) && near.ref().is_switch() &&
           as_switch(&near)->sends_multicast_through(number);
  };
  if (misdirects(from, port, {known.ref(), arrival}) ||
      misdirects(known, arrival, {from.ref(), port})) {
    return reject(from, port, Reason::kRejected);
  }
  if (holds(from, port, known, arrival)) return;
  end_wait(from, port);
  end_wait(known, arrival);
  links_.connect(from, port, known, arrival);
}

// Only a link between switches that the routes reach already can wait: any other may be the only
// way to some port.
bool Discovery::holds(DeviceActor& from, PortNum port, DeviceActor& peer, PortNum peer_port) {
  const auto is_routed = [](const DeviceActor& end) {
    return end.ref().is_switch() && end.standing().admitted;
  };
  if (!is_routed(from) || !is_routed(peer) || !context_.mastership.is_master()) return false;
  const PortRef near{from.ref(), port};
  const PortRef far{peer.ref(), peer_port};
  const auto wait = waiting_.find(near);
  if (wait != waiting_.end() && wait->second.reason == Reason::kReleased &&
      wait->second.far == far) {
    return false;
  }
  const auto link = FlapDamping::link_between(from, port, peer, peer_port);
  const Duration hold = damping_.hold_time(link, links_.is_new(near, far));
  if (hold == Duration::zero() && !context_.agenda.running()) return false;
  end_wait(from, port);
  end_wait(peer, peer_port);
  TimePoint until = context_.loop.now() + hold;
  if (hold > Duration::zero()) until += kReleasePeriod - until.time_since_epoch() % kReleasePeriod;
  for (const auto& [end, other] : {std::pair{near, far}, std::pair{far, near}}) {
    waiting_[end] = {Reason::kHeld, true, 0, {}, other, until};
  }
  inventory_.set_probe(peer, peer_port, 0);
  next_due_ = std::min(next_due_, until);
  timer_->fire_after({});
  return true;
}

// The answer names a port that is thought to be elsewhere, or down. Either a cable has moved, or
// two devices have one GUID; looking again at the old place tells which.
void Discovery::dispute(DeviceActor& from, PortNum port, DeviceActor& known, PortNum claimed) {
  Wait& wait = waiting_[{from.ref(), port}];
  if (++wait.disputes >= kDisputesOfADuplicate) {
    const Subject subject{Topic::kNeighbour, from.guid(), port};
    context_.problems.raise(
        subject, fmt::format("ERR 0D01: Duplicate GUID: the device behind port {} of {} has the "
                             "GUID of {}, and is left out",
                             port, from.label(), known.label()));
    reject(from, port, Reason::kDuplicate);
    if (!known.ref().is_switch()) return;
    Twin& twin = twins_[known.guid()];
    twin.is_suspect = true;
    if (twin.was_read_afresh || std::exchange(twin.was_distrusted_since_retry, true)) return;
    twin.was_read_afresh = true;
    return distrust(known);
  }
  has_disputes_ = true;
  look_again_later(from, port, {known.ref(), claimed});
  if (known.has_port(claimed)) {
    known.node().port(claimed).peer ? links_.doubt(known, claimed) : known.read_port(claimed);
  }
  // What answers in the old place may be another device, which only the way to it can show.
  DeviceActor* parent = known.standing().parent;
  if (parent != nullptr && (!known.has_port(claimed) || wait.disputes > 1)) {
    links_.doubt(*parent, known.standing().parent_port);
  }
}

void Discovery::look_again_later(const DeviceActor& from, PortNum port, PortRef seen) {
  Wait& wait = waiting_[{from.ref(), port}];
  // The first look comes as soon as the reads go quiet.
  has_disputes_ |= std::exchange(wait.reason, Reason::kDisputed) != Reason::kDisputed;
  wait.is_left_alone = true;
  wait.far = seen;
  wait.until = context_.loop.now() + kLongestDispute;
  next_due_ = std::min(next_due_, wait.until);
  timer_->fire_after({});
}

// Some of its links may really be its twin's.
void Discovery::distrust(DeviceActor& twin) {
  twin.for_each_cabled_port([&](PortNum number, const Port& port) {
    DeviceActor* peer = inventory_.find(port.peer);
    const PortNum peer_port = port.peer_port;
    if (peer == nullptr || is_reached_through(twin, *peer, peer_port)) return;
    links_.disconnect(twin, number);
    if (LinkTracker::can_probe_from(*peer)) peer->read_port(peer_port);
  });
  read_afresh(twin);
  links_.suspect_stray_sets();
}

void Discovery::reject(DeviceActor& from, PortNum port, Reason reason, Guid quarantined) {
  waiting_[{from.ref(), port}] = {reason, true, 0, quarantined};
  links_.disconnect(from, port);
  if (from.standing().present) inventory_.set_rejected(from, port);
  timer_->fire_after({});
}

void Discovery::quarantine(DeviceActor& device, std::string_view reason) {
  const Guid guid = device.guid();
  if (!context_.problems.is_open({Topic::kDevice, guid})) {
    context_.problems.raise({Topic::kDevice, guid},
                            fmt::format("ERR 3113: {} is left out: it {}", device.label(), reason));
  }
  if (device.is_local()) return stop();
  quarantined_.insert(guid);
  device.for_each_cabled_port([&](PortNum, const Port& port) {
    DeviceActor* neighbour = inventory_.find(port.peer);
    if (device.standing().present && neighbour != nullptr && neighbour != &device &&
        LinkTracker::can_probe_from(*neighbour)) {
      reject(*neighbour, port.peer_port, Reason::kRejected, guid);
    }
  });
}

bool Discovery::has_waiting(Reason reason) const {
  return std::ranges::any_of(waiting_,
                             [reason](const auto& entry) { return entry.second.reason == reason; });
}

void Discovery::retry(Reason reason, Purpose purpose) {
  if (reason == Reason::kRejected) quarantined_.clear();
  // Otherwise a link between two former twins would never be believed.
  if (reason == Reason::kDuplicate) {
    std::erase_if(twins_, [](const auto& entry) { return !entry.second.was_read_afresh; });
    for (auto& [guid, twin] : twins_) twin = {.was_read_afresh = true};
  }
  for (auto& [port, wait] : waiting_) {
    if (wait.reason != reason) continue;
    wait.is_left_alone = false;
    prober_.probe(*inventory_.find(port), port.second, purpose);
  }
}

void Discovery::settle(bool is_between_sweeps) {
  const TimePoint now = context_.loop.now();
  const bool ends_disputes = has_disputes_ && !context_.workload.busy(Purpose::kReading);
  // A held link may be the only way left to a switch that has just been lost.
  const bool lost_switches = std::exchange(has_lost_switches_, false);
  if (ends_disputes || lost_switches || (is_between_sweeps && next_due_ <= now)) {
    has_disputes_ = has_disputes_ && !ends_disputes;
    next_due_ = TimePoint::max();
    for (auto& [port, wait] : waiting_) {
      if (wait.reason != Reason::kHeld && wait.reason != Reason::kDisputed) continue;
      const bool is_held = wait.reason == Reason::kHeld;
      const bool is_due = wait.until <= now && (is_between_sweeps || !is_held);
      if (is_due || (is_held ? inventory_.find(wait.far) == nullptr : ends_disputes)) {
        wait.is_left_alone = false;
        wait.until = TimePoint::max();
        if (is_held) wait.reason = Reason::kReleased;
        probe_if_unidentified(*inventory_.find(port), port.second);
      }
      next_due_ = std::min(next_due_, wait.until);
    }
  }
  if (next_due_ > now && next_due_ != TimePoint::max() && !timer_->is_set()) {
    timer_->fire_after(next_due_ - now);
  }
}

DeviceActor* Discovery::trace_sender(const Mad& request, Guid claimed) {
  const std::size_t hops = request.get(Mad::kHopCount);
  DeviceActor* at = hops <= DrPath::kMaxHops ? inventory_.local() : nullptr;
  std::vector<std::pair<DeviceActor*, PortNum>> way;
  for (std::size_t hop = hops; hop > 0 && at != nullptr; --hop) {
    const PortNum port =
        at->ref().is_switch() ? PortNum{request.return_path()[hop]} : at->own_port();
    const bool can_leave = LinkTracker::can_probe_from(*at) && at->has_port(port);
    if (can_leave) way.emplace_back(at, port);
    DeviceActor* next = can_leave ? inventory_.peer(*at, port) : nullptr;
    if (can_leave && next == nullptr) at->read_port(port);
    at = next;
  }
  // A cable on the way has moved, and the sender may have cleared the flag that would show it.
  if (claimed != Guid{} && (at == nullptr || at->guid() != claimed)) {
    for (const auto& [device, port] : way) device->read_port(port, Purpose::kAside);
  }
  return at;
}

}  // namespace weft
