#include "actors/monitor/fabric_observer.hpp"

#include <spdlog/spdlog.h>

namespace weft {
namespace {

/// At each poll, this many devices have their names, keys and cables checked.
constexpr std::size_t kDevicesPerAudit = 256;

bool runs_a_manager(const DeviceActor& device) {
  return device.node().end_port().info.has(capability::kIsSm);
}

}  // namespace

FabricObserver::FabricObserver(const Environment& environment, FabricReader& fabric,
                               ViewPublisher& views)
    : workers_{environment.workers},
      fabric_{fabric},
      inventory_{fabric.inventory},
      views_{views},
      survey_{fabric},
      timer_{environment.loop.make_timer([this] { poll(); })},
      poll_walk_{environment.loop, fabric.context, Purpose::kPeriodic,
                 std::bind_front(&FabricObserver::poll_switch, this)},
      audit_walk_{environment.loop, fabric.context, Purpose::kPeriodic,
                  std::bind_front(&FabricObserver::audit, this)},
      loop_inquiry_{fabric.pipeline.gmps()} {
  fabric.events.listen(std::bind_front(&FabricObserver::on_event, this));
}

// Only one end of a link is polled. What happens to it tells of the other.
void FabricObserver::on_event(DeviceActor& device, const DeviceEvent& event) {
  if (event.kind != DeviceEvent::Kind::kPortState || !device.standing().present) return;
  const Port& port = device.node().port(event.port);
  if (event.before == PortState::kNoChange || event.before == port.info.state()) return;
  fabric_.agenda.note_news();
  if (device.ref().is_switch()) suspects_.insert(device.ref().index);
  if (device.ref().is_host()) device.pkeys().read_as_found(Purpose::kReading, true);
  if (DeviceActor* peer = inventory_.peer(device, event.port)) peer->read_port(port.peer_port);
}

void FabricObserver::schedule() {
  const std::chrono::seconds interval = fabric_.context.options().sweep.interval;
  if (interval.count() > 0 && !timer_->is_set()) timer_->fire_after(interval);
}

void FabricObserver::poll() {
  schedule();
  // On a slow fabric, the last poll may not have ended.
  if (inventory_.local() == nullptr || fabric_.workload.busy(Purpose::kPeriodic)) return;
  ++polls_;
  fabric_.recovery.retry_all();
  std::vector<NodeRef> slots = inventory_.slots();
  std::vector<NodeRef> audited;
  while (audited.size() < std::min(kDevicesPerAudit, slots.size())) {
    audited.push_back(slots[next_audited_++ % slots.size()]);
  }
  const Lid master = inventory_.local()->node().end_port().info.get(PortInfo::kMasterSmLid);
  inventory_.for_each_device([master](DeviceActor& device) {
    if (device.is_local() || runs_a_manager(device) || device.node().lid == master) {
      device.read_port(device.own_port(), Purpose::kPeriodic);
    }
  });
  slots.resize(inventory_.switch_slots());
  poll_walk_.start(std::move(slots));
  audit_walk_.start(std::move(audited));
  if (reading_ != Reading::kNone) return;
  if (tables_are_moving_) return read_all_tables();
  reading_ = Reading::kSamples;
  inventory_.for_each_switch([this](SwitchActor& each) {
    const SwitchIndex index = each.ref().index;
    suspects_.contains(index) ? each.lft().follow() : each.lft().follow(index + polls_);
  });
  suspects_.clear();
}

void FabricObserver::poll_switch(DeviceActor& device) {
  if (!device.standing().complete) return;
  as_switch(&device)->check_for_changes(Purpose::kPeriodic);
  device.for_each_cabled_port([&](PortNum number, const Port& port) {
    if (!port.peer.is_switch() || !device.confirms_link(number)) {
      device.read_port(number, Purpose::kPeriodic);
    }
  });
}

void FabricObserver::audit(DeviceActor& device) {
  if (!device.standing().complete) return;
  device.read_port(device.own_port(), Purpose::kPeriodic);
  device.node_reader().read_description(Purpose::kPeriodic);
  device.pkeys().read_as_found(Purpose::kPeriodic, true);
  // A host's cable is checked from the host, and a switch has too many to check at every turn.
  if (device.ref().is_host() || (polls_ + device.ref().index) % 8 == 0) {
    device.node_reader().confirm_links();
  }
  if (SwitchActor* each = as_switch(&device)) each->adaptive_routing().audit();
}

void FabricObserver::read_everything() {
  timer_->cancel();
  poll();
  audit_walk_.start(inventory_.slots());
  read_all_tables();
}

void FabricObserver::read_all_tables() {
  reading_ = Reading::kAll;
  inventory_.for_each_switch([](SwitchActor& each) { each.lft().follow(); });
}

void FabricObserver::end_reading() {
  bool has_changed = false;
  inventory_.for_each_switch([&](SwitchActor& each) { has_changed |= each.lft().take_change(); });
  const Reading ended = std::exchange(reading_, Reading::kNone);
  if (has_changed || tables_are_moving_) fabric_.agenda.note_news();
  tables_are_moving_ = has_changed;
  if (has_changed && ended == Reading::kSamples) read_all_tables();
}

void FabricObserver::advance() {
  schedule();
  if (reading_ != Reading::kNone && !fabric_.workload.busy(Purpose::kAside)) end_reading();
  Agenda& agenda = fabric_.agenda;
  const bool has_changed = agenda.dismiss();
  if (!agenda.take_news() && !has_changed) return;
  survey_.admit_as_found();
  agenda.dismiss();
  fabric_.snapshots.prepare_some() ? agenda.note_news() : publish();
}

void FabricObserver::publish() {
  fabric_.links.take_findings();
  bool has_manager = false;
  inventory_.for_each_device([&](const DeviceActor& each) { has_manager |= runs_a_manager(each); });
  // It may be beyond a device that this observer cannot read.
  has_manager |= !fabric_.problems.devices_with(Topic::kNeighbour).empty();
  fabric_.problems.track({Topic::kOtherManager}, !has_manager,
                         [] { return "No subnet manager is running, so nothing is repaired"; });
  Survey survey = survey_.take();
  if (!survey.adaptive_switches.empty()) {
    if (!std::exchange(has_told_of_adaptive_routing_, true)) {
      spdlog::warn("{} switches route adaptively, so the tables cannot be read or judged",
                   survey.adaptive_switches.size());
    }
    fabric_.problems.resolve_if(Topic::kObservedTables, [](const Subject&) { return true; });
    return views_.publish(nullptr);
  }
  const Lid top = survey.topology->top_lid();
  const auto routes = std::make_shared<const Routes>(Routes{
      .topology = std::move(survey.topology), .lfts = std::move(survey.lfts), .top_lid = top});
  views_.publish(routes);
  judge(routes);
}

void FabricObserver::judge(RoutesPtr routes) {
  if (std::exchange(is_judging_, true)) {
    unjudged_ = std::move(routes);
    return;
  }
  workers_.compute(
      [routes] {
        Verdict verdict = verify(*routes);
        auto paths = paths_round(*routes, verdict.host_credit_loop, LoopInquiry::kPathsForEachTurn);
        return std::pair{std::move(verdict), std::move(paths)};
      },
      [this, routes, is_sure = !tables_are_moving_ && reading_ != Reading::kAll](auto found) {
        auto& [verdict, paths] = found;
        if (is_sure && !verdict.host_credit_loop.empty()) {
          return ask_about_loop(routes, std::move(verdict), std::move(paths));
        }
        if (is_sure || verdict.safe()) report(*routes, std::move(verdict));
        end_judging();
      });
}

void FabricObserver::ask_about_loop(const RoutesPtr& routes, Verdict verdict,
                                    std::vector<LoopPath> paths) {
  using enum LoopInquiry::Finding;
  const Node* local = routes->topology->find(routes->topology->manager);
  const PortInfo own = local != nullptr ? local->end_port().info : PortInfo{};
  const MadAddress sa{own.get(PortInfo::kMasterSmLid), 1, own.get(PortInfo::kMasterSmSl)};
  const std::size_t turns = verdict.host_credit_loop.size();
  auto conclude = [this, routes,
                   verdict = std::move(verdict)](LoopInquiry::Finding finding) mutable {
    if (finding == kSpreadOverLevels) {
      verdict.host_credit_loop.clear();
      if (!std::exchange(has_told_of_levels_, true)) {
        spdlog::warn(
            "The master spreads paths over several SLs, so credit loops are not judged; "
            "weft check --live --ask-sa does that");
      }
    }
    report(*routes, std::move(verdict), finding == kUnknown ? ", taken as using one lane" : "");
    end_judging();
  };
  loop_inquiry_.start(sa, turns, std::move(paths), std::move(conclude));
}

void FabricObserver::end_judging() {
  is_judging_ = false;
  if (unjudged_) judge(std::exchange(unjudged_, nullptr));
}

void FabricObserver::report(const Routes& routes, Verdict verdict, std::string_view caveat) {
  for (const auto* lost : {&verdict.lost_host_routes, &verdict.looping_routes}) {
    for (const LostRoute& route : *lost) suspects_.insert({route.from, route.ends_at});
  }
  for (const Channel& channel : verdict.host_credit_loop) suspects_.insert(channel.from);
  // Most engines promise nothing for the switches' own traffic.
  verdict.unreachable_switch_pairs = 0;
  verdict.lost_switch_routes.clear();
  verdict.switch_credit_loop.clear();
  const std::vector<std::string> faults =
      verdict.safe() ? std::vector<std::string>{} : describe(*routes.topology, verdict);
  for (std::size_t at = 0; at < faults.size(); ++at) {
    fabric_.problems.raise({Topic::kObservedTables, {}, PortNum{at}},
                           fmt::format("In the master's tables{}: {}", caveat, faults[at]));
  }
  fabric_.problems.resolve_if(Topic::kObservedTables, [&](const Subject& subject) {
    return subject.port.value() >= faults.size();
  });
}

}  // namespace weft
