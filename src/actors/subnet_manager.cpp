// Where the actors are created and joined.
#include "weft/actors/subnet_manager.hpp"

#include "actors/monitor/performance_manager.hpp"
#include "actors/monitor/trap_handler.hpp"
#include "actors/sweep/subnet_actor.hpp"
#include "weft/base/assert.hpp"

namespace weft {

struct SubnetManager::Parts final : BlockWriter {
  Parts(const Environment& environment, std::shared_ptr<const Options> options)
      : port{environment.smp_port},
        fabric{environment.loop, port, mastership, std::move(options),
               [this] { subnet.advance_soon(); }},
        election{environment.loop,
                 port,
                 fabric,
                 mastership,
                 {.rediscover = [this] { subnet.rediscover(); },
                  .on_change = [this] { subnet.advance_soon(); }}},
        traps{environment.loop,
              port,
              fabric.context,
              {.on_reading = [this] { subnet.log().open(SweepCause::kTrap); },
               .sweep_lightly = [this] { sweep_lightly(); },
               .forward = std::bind_front(&Parts::forward_trap, this)}},
        subnet{environment, fabric, election},
        performance{environment.loop, fabric.pipeline.gmps(),
                    [this] { return !subnet.is_idle(); }} {
    subnet.views().observe(performance);
    fabric.pipeline.on_request(std::bind_front(&Parts::on_request, this));
  }

  /// Every call from outside passes through here.
  Parts& on_reactor() {
    WEFT_ASSERT(reactor.is_current());
    return *this;
  }

  void on_request(const Mad& request, const MadAddress& from) {
    const Method method = request.get(Mad::kMethod);
    // It will be repeated, and every switch is about to be read.
    if (method == Method::kTrap && fabric.discovery.is_suspended()) return;
    if (method == Method::kTrap) return on_reactor().traps.receive(request, from);
    if (method != Method::kGet && method != Method::kSet) return;
    if (request.get(Mad::kAttribute) == AttributeId::kSmInfo) return election.answer(request, from);
    port.send(smp_response(request, mad_status::kBadAttribute).bytes, from, {});
  }

  void sweep_lightly() {
    if (Sweeper* sweeper = subnet.sweeper()) sweeper->periodic().sweep_lightly();
  }

  void forward_trap(const Notice& notice, Gid issuer) {
    for (SubnetObserver* observer : subnet.views().observers()) observer->on_trap(notice, issuer);
  }

  PushedTable* table_of(NodeRef node, AttributeId attribute) {
    DeviceActor* device = on_reactor().fabric.inventory.find_even_if_absent(node);
    return device != nullptr ? device->pushed_table(attribute) : nullptr;
  }

  void want_block(NodeRef node, AttributeId attribute, std::uint32_t modifier,
                  const SmpData& data) override {
    PushedTable* table = table_of(node, attribute);
    if (table != nullptr && mastership.is_master()) table->want(modifier, data);
  }

  void expect_block(NodeRef node, AttributeId attribute, std::uint32_t modifier,
                    const SmpData& data) override {
    PushedTable* table = table_of(node, attribute);
    if (table != nullptr && mastership.is_master()) table->expect(modifier, data);
  }

  void note_new_backbones() override { on_reactor().fabric.agenda.note_news(); }

  bool holds_blocks(NodeRef node, AttributeId attribute) override {
    const PushedTable* table = table_of(node, attribute);
    return table != nullptr && table->is_confirmed();
  }

  void want_multicast_top(Lid top) override {
    SubnetSettings& settings = on_reactor().fabric.settings;
    if (!mastership.is_master() || std::exchange(settings.multicast_top, top) == top) return;
    fabric.inventory.for_each_switch(
        [](SwitchActor& each) { each.switch_info().write_multicast_top(); });
    // One view for all the switches, so that the SA shows the new top.
    when_blocks_settle([this] { fabric.agenda.note_news(); });
  }

  void when_blocks_settle(Task task) override {
    on_reactor().subnet.when_multicast_settles(std::move(task));
  }

  void read_pkey_blocks(NodeRef node, std::span<const std::uint32_t> modifiers,
                        const BlockReader& reader) override {
    SwitchActor* device = on_reactor().fabric.inventory.find_switch(node);
    if (device == nullptr) return;
    for (const std::uint32_t modifier : modifiers) {
      device->queries().ask({.attribute = AttributeId::kPKeyTable,
                             .modifier = modifier,
                             .on_reply = [reader, modifier](DeviceActor&, const SmpReply& reply) {
                               if (reply.answered()) reader(modifier, reply.data);
                             }});
    }
  }

  ThreadOwner reactor;
  MadPort& port;
  Mastership mastership{Role::kInactive};
  FabricReader fabric;
  ElectionActor election;
  TrapHandler traps;
  SubnetActor subnet;
  PerformanceManager performance;
};

SubnetManager::SubnetManager(Environment environment, std::shared_ptr<const Options> options)
    : parts_{std::make_unique<Parts>(environment, std::move(options))} {}

SubnetManager::~SubnetManager() = default;

SubnetManager::Parts& SubnetManager::parts() const { return parts_->on_reactor(); }

void SubnetManager::observe(SubnetObserver& observer) { parts().subnet.views().observe(observer); }

void SubnetManager::start() {
  parts().subnet.failover().load();
  parts().election.stand_down();
}

void SubnetManager::stop(bool may_hand_over, Task done) {
  parts().subnet.failover().stop(may_hand_over, std::move(done));
}

Marks& SubnetManager::keep_registrations_of(RegistrationHolder& holder) {
  return parts().subnet.failover().keep_registrations_of(holder);
}

void SubnetManager::share_acceptances(Acceptances acceptances) {
  parts().subnet.failover().share_acceptances(std::move(acceptances));
}

std::vector<StandbyMirror> SubnetManager::standby_mirrors() const {
  return parts().subnet.failover().standbys();
}

bool SubnetManager::has_current_mirror() const {
  return parts().subnet.failover().has_current_mirror();
}

SubnetStatePtr SubnetManager::mirrored_state() const {
  return parts().subnet.failover().mirrored_state();
}

const ErrorDrainBook& SubnetManager::error_drains() const {
  return parts().subnet.failover().error_drains();
}

void SubnetManager::set_error_drains(ErrorDrainBook links) {
  parts().subnet.failover().error_drains() = std::move(links);
}

void SubnetManager::resweep() {
  if (Sweeper* sweeper = parts().subnet.sweeper()) sweeper->resweep();
  if (FabricObserver* observer = parts().subnet.observer()) observer->read_everything();
}

void SubnetManager::reconfigure(std::shared_ptr<const Options> options) {
  FabricReader& fabric = parts().fabric;
  const auto before = std::exchange(fabric.settings.options, std::move(options));
  const Options& now = *fabric.settings.options;
  fabric.pipeline.set_limits(pipeline_limits(now.smp));
  const auto lane_limits = [](const PortOptions& ports) {
    return std::array{ports.max_op_vls, ports.max_op_vls_sw, ports.max_op_vls_ca,
                      ports.max_op_vls_rtr};
  };
  if (lane_limits(now.ports) != lane_limits(before->ports)) {
    fabric.inventory.for_each_device([](DeviceActor& device) { device.edit_node(); });
  }
  if (now.keys.m_key != before->keys.m_key ||
      now.keys.m_key_per_port != before->keys.m_key_per_port) {
    // No port may get the new key before the store knows of it.
    fabric.agenda.interrupt();
  }
  if (Sweeper* sweeper = parts().subnet.sweeper()) {
    if (needs_fresh_routes(*before, now)) sweeper->planner().start_afresh();
    if (now.sweep.interval != before->sweep.interval) sweeper->periodic().start();
  }
  if (now.election.sm_inactive != before->election.sm_inactive) parts().election.stand_down();
  fabric.agenda.note_news();
  resweep();
}

void SubnetManager::rebalance(bool dry_run, std::function<void(Result<RebalanceReport>)> done) {
  Sweeper* sweeper = parts().subnet.sweeper();
  if (sweeper == nullptr) return done(fail("this subnet manager is not the master"));
  sweeper->balance().rebalance(dry_run, std::move(done));
}

void SubnetManager::repartition(std::shared_ptr<const Options> options) {
  Sweeper* sweeper = parts().subnet.sweeper();
  if (sweeper == nullptr) return reconfigure(std::move(options));
  parts().fabric.settings.options = std::move(options);
  sweeper->repartition();
}

Result<> SubnetManager::set_drained(const DrainTarget& target, bool drained) {
  if (!parts().mastership.is_master()) return fail("this subnet manager is not the master");
  Result<> outcome = parts().fabric.link_policy.set_drained(target, drained);
  if (outcome) parts().subnet.log().open(SweepCause::kRequest);
  return outcome;
}

std::vector<DrainTarget> SubnetManager::drained() const {
  return parts().fabric.link_policy.drained();
}

Result<> SubnetManager::check_drains_are_stored() const {
  return parts().subnet.failover().check_drains_are_stored();
}

const Published<SubnetView>& SubnetManager::view() const { return parts_->subnet.views().view(); }

BlockWriter& SubnetManager::block_writer() { return parts(); }

SmState SubnetManager::state() const { return parts().election.state(); }

bool SubnetManager::is_idle() const { return parts().subnet.is_idle(); }

SweepProgress SubnetManager::progress() const {
  SweepProgress progress{parts().subnet.log().phase()};
  parts().fabric.inventory.for_each_device([&progress](const DeviceActor& each) {
    ++(each.ref().is_switch() ? progress.switches_found : progress.hosts_found);
  });
  return progress;
}

const Published<CounterSnapshot>& SubnetManager::port_counters() const {
  return parts_->performance.snapshot();
}

std::vector<DampedLink> SubnetManager::damped_links() const {
  const TimePoint now = parts().fabric.context.loop.now();
  std::vector<DampedLink> links;
  for (const auto& [link, history] : parts().fabric.link_policy.damping().histories())
    links.push_back({link.first, history.losses, std::max(history.damped_until, now) - now});
  return links;
}

SubnetCounters SubnetManager::counters() const {
  const SmpCounts& counts = parts().fabric.pipeline.counts();
  return {counts.gets,       counts.sets,     counts.retries,
          counts.unanswered, counts.lft_sets, parts().traps.count()};
}

std::vector<UnpreparedSwitch> SubnetManager::unprepared_switches() const {
  std::vector<UnpreparedSwitch> unprepared;
  if (parts().subnet.sweeper() == nullptr) return unprepared;
  parts().fabric.inventory.for_each_switch([&](const SwitchActor& each) {
    const Result<>& status = each.rebuild_status();
    if (!status && (each.standing().unfit || each.is_local())) {
      unprepared.push_back({each.guid(), each.label(), status.error().message});
    }
  });
  return unprepared;
}

std::vector<std::string> SubnetManager::problems() const { return parts().fabric.problems.list(); }

PKeyFaults SubnetManager::pkey_faults() const {
  PKeyFaults faults;
  for (const auto& [subject, text] : parts().fabric.problems.all()) {
    const bool is_refusal = subject.topic == Topic::kRefusal &&
                            subject.port == PortNum{static_cast<unsigned>(AttributeId::kPKeyTable)};
    if (!is_refusal && subject.topic != Topic::kPKeysKept) continue;
    DeviceActor* device = parts().fabric.inventory.find(subject.device);
    if (device == nullptr) continue;
    const std::vector<PKey>& held = device->pkeys().held_instead();
    if (!held.empty()) faults.held[subject.device] = held;
    if (!held.empty() || device->ref().is_switch()) faults.problems.push_back(text);
  }
  return faults;
}

std::vector<Problem> SubnetManager::problems_with_places() const {
  using enum Topic;
  std::vector<Problem> problems;
  for (const auto& [subject, text] : parts().fabric.problems.all()) {
    const Topic topic = subject.topic;
    CableEnd place;
    if (topic == kDevice || topic == kUnfit || topic == kRefusal) place = {subject.device};
    if (topic == kNeighbour || topic == kMutePort || topic == kActivation)
      place = {subject.device, subject.port};
    problems.push_back({text, place});
  }
  return problems;
}

}  // namespace weft
