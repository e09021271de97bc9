#include "actors/sweep/sweeper.hpp"

#include <spdlog/spdlog.h>

#include "actors/discovery/admission.hpp"
#include "actors/discovery/directed_routes.hpp"
#include "actors/sweep/lost_traps.hpp"

namespace weft {
namespace {

// While losses keep being found, a repair waits this many pauses at most for the rest of them.
constexpr unsigned kPausesOfARepair = 8;
// A repair with more writes than this has taken on a rebalancing too.
constexpr std::size_t kWritesOfALongRepair = 50'000;

std::vector<NodeRef> ports_with_other_pkeys(const Topology& topology, const Options& options) {
  std::vector<NodeRef> ports;
  topology.for_each_node([&](NodeRef ref, const Node& node) {
    const WantedPKeys wanted = wanted_pkeys(options, node, ref == topology.manager);
    if (wanted.left_out > 0 || wanted.table != node.end_port().pkeys) ports.push_back(ref);
  });
  return ports;
}

bool routes_adaptively(const Inventory& inventory) {
  bool any = false;
  inventory.for_each_switch(
      [&](const SwitchActor& each) { any |= each.adaptive_routing().is_on(); });
  return any;
}

bool has_active_hosts(const Inventory& inventory) {
  bool any = false;
  inventory.for_each_device([&](const DeviceActor& each) {
    any |= each.ref().is_host() && each.node().end_port().info.state() == PortState::kActive;
  });
  return any;
}

void log_pass(const Plan& plan) {
  if (plan.pass->kind != PassKind::kRepair) {
    for (const std::string& reason : plan.routes->fallbacks) spdlog::warn("{}", reason);
  }
  for (const std::string& warning : plan.pass->warnings) spdlog::warn("{}", warning);
  for (const std::string& note : plan.pass->notes) spdlog::info("{}", note);
}

}  // namespace

Sweeper::Sweeper(const Environment& environment, Colleagues colleagues, const Task& wake)
    : workers_{environment.workers},
      fabric_{colleagues.fabric},
      inventory_{fabric_.inventory},
      agenda_{fabric_.agenda},
      books_{colleagues.books},
      views_{colleagues.views},
      log_{colleagues.log},
      wake_{wake},
      term_{fabric_.context.mastership.term()},
      lids_{environment, fabric_, books_, colleagues.election.has_followed()},
      keys_{environment.loop, fabric_, books_, wake},
      planner_{workers_, fabric_.context},
      bouncer_{environment, fabric_, planner_, wake},
      balance_{environment, fabric_, planner_, log_},
      programmer_{environment.loop, workers_, fabric_, wake},
      lag_policy_{environment.loop, fabric_, wake},
      periodic_{environment.loop, fabric_.context, inventory_},
      patience_timer_{environment.loop.make_timer(wake)},
      retries_{environment.loop, [this] {
                 periodic_.set_cause(SweepCause::kRetry);
                 inventory_.take_up_deferred();
               }} {
  agenda_.begin_bring_up(!has_active_hosts(inventory_));
  agenda_.note(Change::kGrowth);
  std::vector<Lid>& weft_masters = fabric_.settings.weft_masters;
  weft_masters = colleagues.election.weft_predecessors();
  if (books_.is_own()) {
    weft_masters.push_back(inventory_.local()->node().end_port().info.get(PortInfo::kLid));
  }
  periodic_.take_charge(
      colleagues.election.has_met_rival(),
      log_.is_open() ? environment.loop.now() - log_.record().started : Duration::max());
}

void Sweeper::stop() {
  agenda_.interrupt();
  programmer_.abort();
  planner_.stop();
  bouncer_.stop();
  balance_.stop();
  periodic_.stop();
  release_on_worker(workers_, std::move(in_force_));
}

bool Sweeper::is_idle() const {
  return !scope_ && !next_scope() && !log_.is_open() && !resweep_started_ && !bouncer_.is_busy() &&
         repartitions_ == 0;
}

void Sweeper::resume(RoutesPtr routes, std::uint64_t graph) {
  fabric_.settings.lanes = routes->lane_range();
  fabric_.settings.manager_lid = inventory_.local()->node().lid;
  planner_.inherit(routes, graph);
  in_force_ = std::move(routes);
  agenda_.end_bring_up();
  periodic_.take_doubt_of_ports();  // all are read back anyway
  views_.publish(in_force_);
  planner_.tidy_up(views_.view().read()->topology);
}

bool Sweeper::holds_routes() const {
  bool holds = is_settled() && planner_.is_current() && !was_interrupted_ && !has_withheld_;
  inventory_.for_each_switch([&holds](const SwitchActor& each) {
    holds = holds &&
            (!each.standing().admitted || (each.lft().is_confirmed() && !each.lft().is_unread()));
  });
  return holds;
}

void Sweeper::resweep() {
  if (resweep_started_) {
    resweep_again_ = true;
    return;
  }
  resweep_started_ = log_.mark();
  retries_.reset();
  fabric_.recovery.retry_all();
  periodic_.sweep_deeply();
  wake_();
}

void Sweeper::repartition() {
  ++repartitions_;
  workers_.compute(
      [topology = fabric_.snapshots.take(), options = fabric_.settings.options] {
        return ports_with_other_pkeys(*topology, *options);
      },
      term_.guard([this, asked = log_.mark()](const std::vector<NodeRef>& ports) {
        --repartitions_;
        const auto visit = [this](DeviceActor* device) {
          if (device != nullptr) inventory_.mark_unconfigured(*device);
        };
        for (const NodeRef ref : ports) visit(inventory_.find(ref));
        for (const Guid full : fabric_.problems.devices_with(Topic::kPKeyRoom))
          visit(inventory_.find(full));
        log_.open(SweepCause::kRequest, asked);
        agenda_.note(Change::kMinor);
      }));
}

void Sweeper::take_up_resweep() {
  if (!resweep_started_ || fabric_.workload.busy(Purpose::kPeriodic)) return;
  log_.open(SweepCause::kRequest, *std::exchange(resweep_started_, std::nullopt));
  inventory_.take_up_deferred();
  inventory_.for_each_device([this](DeviceActor& device) { inventory_.mark_unconfigured(device); });
  agenda_.note(Change::kMinor);
  if (std::exchange(resweep_again_, false)) resweep();
}

void Sweeper::advance() {
  lag_policy_.review_unfinished_repair(in_force_);
  if (agenda_.running()) program();
  if (agenda_.running()) return;
  if (std::exchange(scope_, std::nullopt)) {
    was_interrupted_ = was_interrupted_ || programmer_.next_step() > SweepStep::kTables;
    // Some hosts may be at work, and a repair must not wait for the rest of the bring-up.
    if (!in_force_ && programmer_.next_step() > SweepStep::kActivateHostLinks) {
      in_force_ = programmer_.plan()->routes;
    }
    programmer_.abort();
    log_.enter(&SweepRecord::discovery);
  }
  planner_.cancel_if_overtaken();
  take_up_resweep();
  const std::optional<Scope> scope = next_scope();
  if (!scope) return rest();
  log_.open(agenda_.is_due() ? periodic_.cause() : SweepCause::kRetry);
  // What a switch holds is known only once the last Sets of an interrupted sweep have ended.
  if (fabric_.workload.busy(Purpose::kWriting)) return lag_policy_.review_stall(false);
  if (!planner_.is_planning() && reads_allow(*scope)) try_to_start(*scope);
}

std::optional<Scope> Sweeper::next_scope() const {
  if (agenda_.repair_due_since() && in_force_) return Scope::kRepair;
  if (agenda_.is_due()) return Scope::kSound;
  return lag_policy_.has_laggards_to_serve() ? std::optional{Scope::kEverything} : std::nullopt;
}

// It is best to know all that has changed. But on a large fabric some read is always under way, so
// a sweep also starts once the reads have stopped bringing news.
bool Sweeper::reads_allow(Scope scope) {
  if (periodic_.is_taking_charge()) return false;
  if (!fabric_.workload.busy(Purpose::kReading)) return true;
  if (scope == Scope::kRepair && fabric_.links.has_explained_all_reads()) return true;
  const Duration pause = 2 * patience_of(fabric_.pipeline);
  TimePoint start = TimePoint::max();
  if (scope == Scope::kRepair) {
    start = std::min(agenda_.last_loss() + pause,
                     *agenda_.repair_due_since() + kPausesOfARepair * pause);
  } else if (inventory_.all_complete()) {
    start = agenda_.last_change() + pause;
  }
  if (const auto due = agenda_.sweep_due_since();
      scope != Scope::kRepair && due && (in_force_ || inventory_.all_complete())) {
    const TimePoint overdue = *due + series_time(fabric_.context.options().smp);
    start = std::min(start, std::max(overdue, agenda_.last_growth() + pause));
  }
  const Duration wait = start - fabric_.context.loop.now();
  if (wait > Duration::zero() && start != TimePoint::max()) patience_timer_->fire_after(wait);
  return wait <= Duration::zero();
}

void Sweeper::try_to_start(Scope asked) {
  if (asked == Scope::kRepair) asked = repair_scope_.value_or(asked);
  if (asked != Scope::kRepair && lids_.is_assigning()) return;
  if (!admission_ || admission_->asked != asked || admission_->serial != agenda_.serial()) {
    fabric_.link_policy.end_probation_of_leaves();
    admission_ = {asked, admit(inventory_, asked, !repair_scope_), agenda_.serial()};
  }
  if (fabric_.snapshots.prepare_some()) return wake_();
  const Scope scope = std::exchange(admission_, std::nullopt)->given;
  // With its only neighbour turned away, a host has no subnet to bring up.
  const bool is_alone = inventory_.admitted_count() == 1 && inventory_.local()->ref().is_host();
  if (is_alone && scope == Scope::kRepair) return try_to_start(Scope::kSound);
  if (scope != Scope::kRepair && !is_alone &&
      (lids_.is_assigning() || lids_.assign_if_needed() || keys_.store_if_needed())) {
    return;
  }
  if (!prepare_switches()) return;
  if (is_alone) {
    if (agenda_.dismiss()) agenda_.note_news();
    return rest();
  }
  if (const Lid own = inventory_.local()->node().lid; own != fabric_.settings.manager_lid) {
    fabric_.settings.manager_lid = own;
    inventory_.for_each_device([this](DeviceActor& each) { inventory_.mark_unconfigured(each); });
  }
  scope_ = scope;
  agenda_.begin(scope);
  programmer_.begin(scope);
  planner_.plan(fabric_.snapshots.take(), scope,
                std::bind_front(&Sweeper::on_plan, this, agenda_.write_epoch()));
  fabric_.snapshots.renew();
  program();
}

// False if the pass must not run as it was admitted.
bool Sweeper::prepare_switches() {
  const Lid top = inventory_.top_lid();
  const SwitchActor* first_unfit = nullptr;
  bool has_changed = false;
  inventory_.for_each_switch([&](SwitchActor& each) {
    const Standing& standing = each.standing();
    if (!standing.admitted && !standing.unfit) return;
    const Result<>& status = each.prepare_path_rebuild(top);
    if (!status && standing.admitted && first_unfit == nullptr) first_unfit = &each;
    // The next pass goes round it, unless the manager sits on it.
    if (standing.unfit == !status || each.is_local()) return;
    has_changed = true;
    inventory_.set_unfit(each, !status);
    // A refusal is a problem already.
    fabric_.problems.track({Topic::kUnfit, each.guid()}, !status && !each.refused_vital_table(),
                           [&] {
                             return fmt::format("ERR 3113: {} is left out: it {}", each.label(),
                                                status.error().message);
                           });
  });
  if (first_unfit == nullptr) return !has_changed;
  if (!has_changed) agenda_.dismiss();
  fail_sweep(fmt::format("the pass was aborted, since {} {}", first_unfit->label(),
                         first_unfit->rebuild_status().error().message));
  return false;
}

void Sweeper::on_plan(std::uint32_t epoch, const RoutePlanner::Outcome& outcome) {
  wake_();
  const bool is_current = epoch == agenda_.write_epoch();
  if (!outcome) {
    if (!is_current) return;
    programmer_.abort();
    return fail_sweep("routing failed: " + outcome.error().message);
  }
  const std::shared_ptr<const Plan>& plan = *outcome;
  if (plan->pass && log_.is_open()) {
    log_pass(*plan);
    log_.record().pass = plan->pass->kind;
    log_.record().paths_moved += plan->pass->paths_moved;
  }
  if (!is_current) return;
  if (scope_ == Scope::kRepair && plan->routes->lane_range() != fabric_.settings.lanes) {
    // Every port needs new lanes first, which is more than a repair does.
    repair_scope_ = Scope::kSound;
    return agenda_.interrupt();
  }
  // The links cannot be activated without a switch that lags, so the repair does without them.
  const auto lags = [this](const BlockWrite& write) {
    return inventory_.laggards().contains(NodeRef::to_switch(write.target));
  };
  if (scope_ != Scope::kRepair && agenda_.mends_a_loss() && in_force_ && !repair_scope_ &&
      std::ranges::any_of(plan->writes.before_activation, lags)) {
    repair_scope_ = Scope::kRepair;
    return agenda_.interrupt();
  }
  std::size_t writes = 0;
  for (const Wave& wave : plan->writes.waves) writes += wave.size();
  if (writes > kWritesOfALongRepair) agenda_.mark_long();
  fabric_.problems.resolve({Topic::kRouting});
  planner_.begin_installing();
  programmer_.set_plan(plan);
  log_.enter(&SweepRecord::programming);
}

void Sweeper::program() {
  while (agenda_.running()) {
    if (programmer_.hand_out_more()) return wake_();
    if (!programmer_.ends_step()) return lag_policy_.review_stall(programmer_.waits_for_laggards());
    const SweepStep step = programmer_.next_step();
    // Hosts that are told of a new master come to the SA at once.
    const bool opens_sa = step == SweepStep::kArmHostLinks && !views_.view().read()->routes;
    if ((opens_sa || step == SweepStep::kDone) && fabric_.snapshots.prepare_some()) return wake_();
    if (step == SweepStep::kDone) return complete_sweep();
    if (opens_sa) views_.publish(programmer_.plan()->routes);
    if (step == SweepStep::kWaves) planner_.commit();
    if (scope_ != Scope::kRepair && (step == SweepStep::kPKeys || step == SweepStep::kTables ||
                                     step == SweepStep::kActivateHostLinks)) {
      for (SubnetObserver* observer : views_.observers()) observer->on_view_outdated();
    }
    log_.enter(programmer_.next_phase());
    if (!programmer_.start_next_step()) return;
  }
}

void Sweeper::complete_sweep() {
  RoutesPtr before = std::exchange(in_force_, programmer_.plan()->routes);
  agenda_.end_bring_up();
  const std::vector<SwitchIndex> withheld = programmer_.plan()->writes.withheld;
  has_withheld_ = !withheld.empty();
  const Scope scope = *scope_;
  const bool mended_a_loss = agenda_.mends_a_loss();
  const bool is_all_done = programmer_.finish();
  const TopologyPtr topology = fabric_.snapshots.take();
  if (log_.record().pass && (!before || log_.record().pass != PassKind::kRepair)) {
    spdlog::info("{} tables configured on all switches", engine_name(in_force_->engine));
  }
  if (!is_all_done) spdlog::error("Errors during initialization");
  balance_.on_sweep_end();
  const bool is_first = scope != Scope::kRepair && !std::exchange(has_swept_, true);
  if (is_first) spdlog::info("SUBNET UP");
  const Findings findings = close_sweep();
  ask_switches_cut_off(std::exchange(was_interrupted_, false) ? nullptr : before.get(), *topology,
                       findings);
  if (fabric_.links.take_suspicion_of_stray_sets()) periodic_.look_for_stray_sets();
  fabric_.links.start_announcing();
  lag_policy_.on_sweep_end(scope, mended_a_loss, withheld);
  if (scope != Scope::kRepair) fabric_.recovery.forgive();
  if (is_first || before->hops != in_force_->hops) {
    straighten_directed_routes(inventory_, *in_force_->hops);
  }
  if (periodic_.take_doubt_of_ports()) resweep();
  planner_.tidy_up(topology);
  books_.keep_keys(topology);
  if (scope != Scope::kRepair) {
    fabric_.settings.weft_masters = {fabric_.settings.manager_lid};
    if (withheld.empty() && !books_.is_own() && !routes_adaptively(inventory_))
      books_.mark_as_own();
    bouncer_.on_sweep_end(topology, in_force_);
  }
  release_on_worker(workers_, std::move(before));
}

void Sweeper::fail_sweep(std::string reason) {
  fabric_.problems.raise({Topic::kRouting}, "The tables are left as they were: " + reason);
  balance_.on_sweep_failure(reason);
  log_.record().succeeded = false;
  log_.record().summary = std::move(reason);
  was_interrupted_ = true;
  // They would be served again at once, and fail again.
  for (const NodeRef ref : std::set{inventory_.laggards()}) {
    DeviceActor& device = *inventory_.find(ref);
    if (!device.sender().is_silent()) inventory_.set_lagging(device, false);
  }
  close_sweep();
}

Findings Sweeper::close_sweep() {
  scope_.reset();
  repair_scope_.reset();
  agenda_.end();
  Findings findings = fabric_.links.take_findings();
  const SweepRecord record = log_.close(findings);
  // A switch that has aborted the pass would otherwise be seen to come and go at each retry.
  if (record.succeeded || !agenda_.is_due()) views_.publish(in_force_);
  for (SubnetObserver* observer : views_.observers()) observer->on_sweep(record);
  // What came up meanwhile has the same cause, unless that was a request or the start.
  if (agenda_.is_due() && record.cause == SweepCause::kTrap) log_.open(SweepCause::kTrap);
  wake_();
  return findings;
}

void Sweeper::ask_switches_cut_off(const Routes* before, const Topology& now,
                                   const Findings& findings) {
  const auto ask = [](SwitchActor& each) { each.check_for_changes(Purpose::kReading); };
  if (before == nullptr) {
    inventory_.for_each_switch(ask);
  } else {
    for (const SwitchIndex index : switches_cut_off(*before, now, findings)) {
      ask(*inventory_.find_switch(NodeRef::to_switch(index)));
    }
  }
  if (fabric_.workload.busy(Purpose::kReading)) log_.open(SweepCause::kTrap);
}

void Sweeper::rest() {
  inventory_.has_deferred() ? retries_.schedule() : retries_.reset();
  // Or else the next repair would first have to copy every switch with a flapping cable.
  if (!fabric_.link_policy.damping().histories().empty()) fabric_.snapshots.prepare_some();
  if (fabric_.workload.busy(Purpose::kReading)) return;
  log_.discard();
  if (!fabric_.workload.busy(Purpose::kPeriodic)) periodic_.set_cause(SweepCause::kTimer);
  if (!agenda_.take_news()) return;
  fabric_.snapshots.prepare_some() ? agenda_.note_news() : views_.publish(in_force_);
}

}  // namespace weft
