#include "actors/sweep/subnet_actor.hpp"

#include "actors/discovery/admission.hpp"

namespace weft {
namespace {

constexpr std::chrono::seconds kDownPortPollPeriod{1};

}  // namespace

SubnetActor::SubnetActor(const Environment& environment, FabricReader& fabric,
                         ElectionActor& election)
    : environment_{environment},
      fabric_{fabric},
      election_{election},
      books_{environment, fabric},
      views_{environment.workers, fabric, election, books_},
      log_{environment.loop, fabric.pipeline},
      failover_{environment, {fabric, election, books_, views_}, [this] { advance_soon(); }},
      link_timer_{environment.loop.make_timer([this] { election_.stand_down(); })} {
  fabric.settings.local_port = environment.local_port;
  if (fabric.context.options().election.observe) observer_.emplace(environment, fabric, views_);
  // A reboot of the manager's own leaf cuts off every trap that could tell of it.
  environment.smp_port.watch_link([this] {
    DeviceActor* local = fabric_.inventory.local();
    if (local == nullptr || sweeper() == nullptr || local->is_reading() ||
        local->node().end_port().info.state() != PortState::kActive) {
      return;
    }
    local->read_port(local->own_port());
    log_.open(SweepCause::kTrap);
  });
}

bool SubnetActor::is_idle() const {
  const Workload& workload = fabric_.workload;
  return has_loaded_ && !advance_is_due_ && failover_.is_idle() &&
         (!observer_ || observer_->is_idle()) &&
         (sweeper_ ? sweeper_->is_idle() : !log_.is_open()) &&
         !workload.busy_or_lagging(Purpose::kReading) &&
         !workload.busy_or_lagging(Purpose::kMulticast);
}

void SubnetActor::advance_soon() {
  if (std::exchange(advance_is_due_, true)) return;
  environment_.loop.post([this] {
    advance_is_due_ = false;
    advance();
  });
}

void SubnetActor::when_multicast_settles(Task task) {
  multicast_waiters_.push_back(std::move(task));
  advance_soon();
}

void SubnetActor::rediscover() {
  has_loaded_ = false;
  link_timer_->cancel();
  fabric_.agenda.interrupt();
  // Posted, because the caller may be in the middle of the sweeper's work.
  const Term term = fabric_.context.mastership.term();
  environment_.loop.post(term.guard([this, term] {
    end_mastership();
    log_.open(election_.has_followed() ? SweepCause::kTakeover : SweepCause::kStart);
    fabric_.forget_fabric();
    start_term(term);
  }));
}

void SubnetActor::start_term(const Term& term) {
  if (fabric_.snapshots.prepare_some()) {
    return environment_.loop.post(term.guard([this, term] { start_term(term); }));
  }
  // After a handover, the tables are read while the fabric is discovered.
  fabric_.settings.weft_masters = election_.weft_predecessors();
  views_.publish(nullptr);
  if (std::exchange(has_lost_own_device_, false))
    return link_timer_->fire_after(kDownPortPollPeriod);
  books_.load(term, [this] {
    has_loaded_ = true;
    failover_.find_fabric();
  });
}

void SubnetActor::end_mastership() {
  failover_.end_term();
  if (sweeper_) sweeper_->stop();
  sweeper_.reset();
  log_.discard();
  fabric_.settings.multicast_top.reset();
  fabric_.problems.resolve_from(kFirstMasterTopic);
  fabric_.agenda.note_news();
}

void SubnetActor::advance() {
  const Agenda& agenda = fabric_.agenda;
  fabric_.settle(!agenda.running() && !agenda.repair_due_since());
  if (!fabric_.workload.busy_or_lagging(Purpose::kMulticast)) {
    for (const Task& task : std::exchange(multicast_waiters_, {})) task();
  }
  if (!has_loaded_) return;
  failover_.advance();
  if (sweeper_ && sweeper_->term().is_over()) end_mastership();
  if (observer_) {
    if (fabric_.workload.busy(Purpose::kReading)) return;
    log_.discard();
    if (has_link()) observer_->advance();
    return;
  }
  if (!sweeper_) return wait_for_mastership();
  // Either of these may end the term.
  if (agenda.running() || (has_link() && election_.decide())) sweeper_->advance();
  failover_.advance();
}

void SubnetActor::wait_for_mastership() {
  if (!failover_.knows_fabric()) return;
  if (!has_link()) return log_.discard();
  if (election_.decide()) {
    sweeper_.emplace(environment_, Sweeper::Colleagues{fabric_, election_, books_, views_, log_},
                     [this] { advance_soon(); });
    return failover_.take_charge(*sweeper_);
  }
  if (!has_loaded_) return;
  failover_.stand_by();
  log_.discard();
  Agenda& agenda = fabric_.agenda;
  if (agenda.dismiss()) {
    admit(fabric_.inventory, Scope::kEverything);
    agenda.note_news();
  }
  const SmState shown = views_.view().read()->managers.front().get(SmInfo::kState);
  if (!agenda.take_news() && shown == election_.state()) return;
  fabric_.snapshots.prepare_some() ? agenda.note_news() : views_.publish(nullptr);
}

bool SubnetActor::has_link() {
  const DeviceActor* local = fabric_.inventory.local();
  const bool is_up = local != nullptr && (local->ref().is_switch() ||
                                          local->node().end_port().info.state() > PortState::kDown);
  fabric_.problems.track({Topic::kLocalPort}, !is_up, [local] {
    return local != nullptr ? "SM port is down; check its cable"
                            : "SM port is down: it does not answer SMPs";
  });
  if (is_up) return true;
  // Whoever is master when the link returns must be found before anything is written.
  if (election_.state() == SmState::kMaster) {
    has_lost_own_device_ = local == nullptr;
    election_.stand_down();
  } else if (!link_timer_->is_set()) {
    link_timer_->fire_after(kDownPortPollPeriod);
  }
  return false;
}

}  // namespace weft
