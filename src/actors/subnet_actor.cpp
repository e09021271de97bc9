#include "actors/subnet_actor.hpp"

#include <spdlog/spdlog.h>

#include "actors/letting_go.hpp"
#include "actors/lost_traps.hpp"

namespace weft {
namespace {

// A known fault waits this long, at most, behind reads that get no answer.
constexpr std::chrono::milliseconds kPatienceWithSilence{10};
constexpr std::chrono::milliseconds kFirstRetryPause{500};
constexpr unsigned kRetryPauseDoublings = 7;
constexpr std::chrono::seconds kDownPortPollPeriod{1};

}  // namespace

SubnetActor::SubnetActor(const Surroundings& surroundings, DeviceContext& context,
                         Colleagues colleagues)
    : loop_{surroundings.loop},
      workers_{surroundings.workers},
      context_{context},
      inventory_{context.inventory},
      discovery_{colleagues.discovery},
      election_{colleagues.election},
      patrol_{colleagues.patrol},
      registrar_{surroundings, context},
      planner_{surroundings.workers, context},
      programmer_{surroundings.workers, context},
      sweep_{loop_, context.pipeline},
      patience_timer_{loop_.make_timer([this] {
        out_of_patience_ = context_.workload.reads_finished() == reads_at_last_look_;
        advance();
      })},
      retry_timer_{loop_.make_timer([this] { retry(); })} {}

bool SubnetActor::is_idle() const {
  const Workload& workload = context_.workload;
  return phase_ == Phase::kWatching && !advance_is_due_ && !sweep_.is_open() && !resweep_started_ &&
         !workload.busy(Purpose::kReading) && !workload.busy(Purpose::kBlocks);
}

void SubnetActor::advance_soon() {
  if (std::exchange(advance_is_due_, true)) return;
  loop_.post([this] {
    advance_is_due_ = false;
    advance();
  });
}

void SubnetActor::rediscover() {
  phase_ = Phase::kStopped;
  in_charge_ = context_.reads_tables = has_unfinished_devices_ = false;
  context_.multicast_top.reset();
  let_go(workers_, std::move(in_force_));
  resweep_started_.reset();
  planner_.reset();
  registrar_.reset();
  patrol_.stop();
  retry_timer_->cancel();
  inventory_.demand_sweep();  // which stops the writes of a sweep under way
  sweep_.discard();
  sweep_.open(election_.has_followed() ? SweepCause::kTakeover : SweepCause::kStart);
  // Posted, because the caller may be in the middle of a device's work.
  loop_.post([this, term = ++term_] {
    if (term != term_) return;
    discovery_.stop();
    start_term(term);
  });
}

void SubnetActor::start_term(std::uint64_t term) {
  if (term != term_) return;
  if (inventory_.publish_some(context_.options->ports)) {
    return loop_.post([this, term] { start_term(term); });
  }
  publish_view();
  registrar_.load([this, term] {
    if (term != term_) return;
    phase_ = Phase::kWatching;
    discovery_.start();
  });
}

void SubnetActor::resweep() {
  if (!in_charge_) return;
  if (resweep_started_) {
    resweep_again_ = true;
    return;
  }
  resweep_started_ = sweep_.mark();
  retries_ = 0;
  discovery_.retry_rejected(true);
  patrol_.sweep_deeply();
  advance_soon();
}

void SubnetActor::when_blocks_settle(Task task) {
  block_waiters_.push_back(std::move(task));
  advance_soon();
}

void SubnetActor::advance() {
  if (!context_.workload.busy(Purpose::kBlocks)) {
    for (const Task& task : std::exchange(block_waiters_, {})) task();
  }
  if (phase_ == Phase::kProgramming) {
    if (context_.planned_revision == inventory_.revision() && context_.may_write) return program();
    was_interrupted_ = was_interrupted_ || programmer_.next_step() > Programmer::Step::kTables;
    phase_ = Phase::kWatching;
    sweep_.enter(&SweepRecord::discovery);
  }
  planner_.cancel_if_overtaken();
  if (phase_ == Phase::kWatching) watch();
}

void SubnetActor::watch() {
  if (resweep_started_ && !context_.workload.busy(Purpose::kPatrol)) {
    sweep_.open(SweepCause::kRequest, *std::exchange(resweep_started_, std::nullopt));
    inventory_.for_each_device([this](DeviceActor& device) { inventory_.add_to_sweep(device); });
    inventory_.demand_sweep();
    if (std::exchange(resweep_again_, false)) resweep();
  }
  const bool has_work = inventory_.revision() != swept_revision_;
  if (has_work) sweep_.open(patrol_.cause());
  if (!reads_are_quiet()) return;
  if (inventory_.publish_some(context_.options->ports)) return advance_soon();
  if (!has_link() || !holds_mastership()) return;

  // With its only neighbour turned away, a host has no subnet to bring up.
  const bool is_alone = inventory_.device_count() == 1 && !inventory_.local()->ref().is_switch();
  if (inventory_.revision() == swept_revision_ || is_alone) {
    sweep_.discard();
    const bool changed =
        std::exchange(swept_revision_, inventory_.revision()) < inventory_.revision();
    if (inventory_.take_news() || changed) publish_view();
    return schedule_retry();
  }
  // What a switch holds is known only once the last Sets of an overtaken sweep have ended.
  if (planner_.is_planning() || context_.workload.busy(Purpose::kWriting)) return;
  if (!registrar_.has_work()) return start_pass();
  phase_ = Phase::kAssigningLids;
  registrar_.assign_lids(inventory_.snapshot(context_.options->ports), election_.has_followed(),
                         [this, term = term_] {
                           if (term == term_) phase_ = Phase::kWatching;
                           advance_soon();
                         });
}

bool SubnetActor::reads_are_quiet() {
  const bool gives_up_waiting = std::exchange(out_of_patience_, false) &&
                                inventory_.all_complete() && !inventory_.has_doubted_switch_link();
  if (context_.workload.busy(Purpose::kReading) && !gives_up_waiting &&
      quiet_revision_ != inventory_.revision()) {
    if (in_force_ && inventory_.revision() != swept_revision_ && !patience_timer_->is_set()) {
      reads_at_last_look_ = context_.workload.reads_finished();
      patience_timer_->fire_after(kPatienceWithSilence);
    }
    return false;
  }
  if (discovery_.settle()) {
    advance_soon();
    return false;
  }
  // Reads that end with no news do not hold up the rest of this sweep.
  if (gives_up_waiting) quiet_revision_ = inventory_.revision();
  return inventory_.revision() != swept_revision_ || !context_.workload.busy(Purpose::kReading);
}

bool SubnetActor::has_link() {
  const DeviceActor* local = inventory_.local();
  const bool is_up = local != nullptr && (local->ref().is_switch() ||
                                          local->node().end_port().info.state() > PortState::kDown);
  if (is_up) {
    context_.problems.resolve({Topic::kLocalPort});
    return true;
  }
  context_.problems.raise({Topic::kLocalPort}, local != nullptr
                                                   ? "SM port is down; check its cable"
                                                   : "SM port is down: it does not answer SMPs");
  // Whoever is master when the link returns must be found before anything is written.
  if (election_.state() == SmState::kMaster) {
    election_.stand_down();
  } else if (!retry_timer_->is_set()) {
    sweep_.discard();
    swept_revision_ = inventory_.revision();
    retry_timer_->fire_after(kDownPortPollPeriod);
  }
  return false;
}

bool SubnetActor::holds_mastership() {
  if (!election_.decide()) {
    const bool changed = swept_revision_ != inventory_.revision();
    swept_revision_ = inventory_.revision();
    const bool was_in_charge = std::exchange(in_charge_, false);
    if (was_in_charge) in_force_.reset();
    resweep_started_.reset();
    sweep_.discard();
    const SubnetViewPtr view = view_.read();
    if (inventory_.take_news() || changed || was_in_charge ||
        view->managers.front().get(SmInfo::kState) != election_.state()) {
      publish_view();
    }
    return false;
  }
  if (std::exchange(in_charge_, true)) return true;
  context_.reads_tables = true;
  programmer_.on_new_term();
  patrol_.take_charge(election_.managers().size() > 1);
  advance_soon();
  return false;
}

void SubnetActor::start_pass() {
  TopologyPtr topology = inventory_.snapshot(context_.options->ports);
  if (!prepare_switches(*topology)) return;
  if (const Lid own = inventory_.local()->node().lid; own != context_.manager_lid) {
    context_.manager_lid = own;
    inventory_.for_each_device([this](DeviceActor& device) { inventory_.add_to_sweep(device); });
  }
  phase_ = Phase::kProgramming;
  context_.planned_revision = inventory_.revision();
  programmer_.restart();
  planner_.plan(std::move(topology), std::bind_front(&SubnetActor::on_plan, this));
  program();
}

bool SubnetActor::prepare_switches(const Topology& topology) {
  const Lid top = inventory_.top_lid();
  std::vector<SwitchActor*> unfit;
  inventory_.for_each_switch([&](SwitchActor& each) {
    if (!each.prepare_path_rebuild(top)) unfit.push_back(&each);
  });
  if (unfit.empty()) return true;
  fail_sweep(fmt::format("the pass was aborted, since {} {}", unfit.front()->label(),
                         unfit.front()->rebuild_status().error().message));
  // The next pass goes round them, unless the manager sits on one.
  for (SwitchActor* actor : unfit) {
    if (actor->standing.present && actor->ref() != topology.manager) {
      discovery_.bar(*actor, actor->rebuild_status().error().message, true);
    }
  }
  return false;
}

void SubnetActor::on_plan(const RoutePlanner::Outcome& outcome) {
  advance_soon();
  const bool is_current =
      phase_ == Phase::kProgramming && context_.planned_revision == inventory_.revision();
  if (!outcome) {
    if (is_current) fail_sweep("routing failed: " + outcome.error().message);
    return;
  }
  const std::shared_ptr<const Plan>& plan = *outcome;
  if (!plan) return;
  if (plan->pass && sweep_.is_open()) {
    const Pass& pass = *plan->pass;
    if (pass.kind != PassKind::kRepair) {
      for (const std::string& reason : plan->routes->fallbacks) spdlog::warn("{}", reason);
    }
    for (const std::string& warning : pass.warnings) spdlog::warn("{}", warning);
    for (const std::string& note : pass.notes) spdlog::info("{}", note);
    sweep_.record().pass = pass.kind;
    sweep_.record().paths_moved += pass.paths_moved;
  }
  if (!is_current) return;
  context_.problems.resolve({Topic::kRouting});
  planner_.begin_installing();
  programmer_.set_plan(plan);
  sweep_.enter(&SweepRecord::programming);
}

void SubnetActor::program() {
  while (true) {
    if (programmer_.hand_out_more()) return advance_soon();
    if (context_.workload.busy(Purpose::kWriting)) return;
    if (programmer_.next_step() == Programmer::Step::kDone) {
      if (inventory_.publish_some(context_.options->ports)) return advance_soon();
      return complete_sweep();
    }
    // Hosts that are told of a new master come to the SA at once.
    if (programmer_.next_step() == Programmer::Step::kArmHostLinks && !view_.read()->routes) {
      if (inventory_.publish_some(context_.options->ports)) return advance_soon();
      publish_view(programmer_.plan()->routes);
    }
    sweep_.enter(programmer_.next_phase());
    if (!programmer_.start_next_step()) return;
  }
}

void SubnetActor::complete_sweep() {
  RoutesPtr before = std::exchange(in_force_, programmer_.plan()->routes);
  has_unfinished_devices_ = !programmer_.finish();
  const TopologyPtr topology = inventory_.snapshot(context_.options->ports);
  if (sweep_.record().pass && (!before || sweep_.record().pass != PassKind::kRepair)) {
    spdlog::info("{} tables configured on all switches", engine_name(in_force_->engine));
  }
  if (has_unfinished_devices_) spdlog::error("Errors during initialization");
  if (!before) spdlog::info("SUBNET UP");
  const Findings findings = discovery_.findings();
  close_sweep();
  ask_switches_cut_off(std::exchange(was_interrupted_, false) ? nullptr : before.get(), *topology,
                       findings);
  if (discovery_.take_suspicion_of_strays()) patrol_.look_for_strays();
  discovery_.set_announcing(true);
  discovery_.forgive_failures();
  planner_.tidy_up(topology);
  registrar_.store_keys(topology);
  let_go(workers_, std::move(before));
}

void SubnetActor::fail_sweep(std::string reason) {
  context_.problems.raise({Topic::kRouting}, "The tables are left as they were: " + reason);
  sweep_.record().succeeded = false;
  sweep_.record().summary = std::move(reason);
  was_interrupted_ = true;
  close_sweep();
  inventory_.demand_sweep();  // which stops the writes that ran beside the pass
  swept_revision_ = inventory_.revision();
}

void SubnetActor::close_sweep() {
  phase_ = Phase::kWatching;
  swept_revision_ = inventory_.revision();
  const SweepRecord record = sweep_.close(std::exchange(discovery_.findings(), {}));
  publish_view();
  for (SubnetObserver* observer : observers_) observer->on_sweep(record);
  advance_soon();
}

void SubnetActor::ask_switches_cut_off(const Routes* before, const Topology& now,
                                       const Findings& findings) {
  const auto ask = [](SwitchActor& each) { each.check_for_changes(Purpose::kReading); };
  if (before == nullptr) {
    inventory_.for_each_switch(ask);
  } else {
    for (const SwitchIndex index : switches_cut_off(*before, now, findings)) {
      ask(*inventory_.find_switch(NodeRef::to_switch(index)));
    }
  }
  if (context_.workload.busy(Purpose::kReading)) sweep_.open(SweepCause::kTrap);
}

void SubnetActor::publish_view(RoutesPtr routes) {
  inventory_.take_news();
  const auto view = std::make_shared<const SubnetView>(
      SubnetView{.topology = inventory_.snapshot(context_.options->ports),
                 .routes = routes ? std::move(routes) : in_force_,
                 .options = context_.options,
                 .managers = election_.managers(),
                 .lid_book = registrar_.book()});
  SubnetViewPtr earlier = view_.read();
  view_.publish(view);
  for (SubnetObserver* observer : observers_) observer->on_view(view);
  let_go(workers_, std::move(earlier));
}

void SubnetActor::schedule_retry() {
  if (!has_unfinished_devices_ && !discovery_.has_rejected() && !inventory_.has_deferred()) {
    retries_ = 0;
    retry_timer_->cancel();
  } else if (!retry_timer_->is_set()) {
    retry_timer_->fire_after(kFirstRetryPause * (1 << std::min(retries_++, kRetryPauseDoublings)));
  }
}

void SubnetActor::retry() {
  if (context_.problems.is_open({Topic::kLocalPort})) return rediscover();
  if (!in_charge_) return;
  patrol_.set_cause(SweepCause::kRetry);
  discovery_.retry_rejected(false);
  inventory_.take_up_deferred();
  if (has_unfinished_devices_) {
    for (DeviceActor* device : inventory_.in_sweep()) device->read_everything(Purpose::kReading);
    inventory_.demand_sweep();
  }
  advance_soon();
}

}  // namespace weft
