#include "weft/control/fabric_monitor.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "control/answer.hpp"
#include "control/health/open_problems.hpp"
#include "control/monitor/error_drains.hpp"
#include "control/monitor/knowledge.hpp"
#include "weft/state/subnet_state.hpp"

namespace weft {
namespace {

/// A fault seldom comes alone, and the repair of the next needs the processors more.
constexpr std::chrono::milliseconds kViewDelay{50};
constexpr std::size_t kMostViewsWaiting = 16;
constexpr std::chrono::seconds kMonitorTick{1};
/// Findings also end with time alone.
constexpr std::chrono::seconds kLongestBetweenAssessments{30};
constexpr std::chrono::seconds kPauseAfterStoring{2};

/// A manager that is still reading the fabric would seem to have lost most of it.
bool shows_whole_fabric(const SubnetView& view) {
  if (!view.topology || view.managers.empty() ||
      view.managers.front().get(SmInfo::kState) == SmState::kDiscovering ||
      (view.is_master() && !view.routes))
    return false;
  const Node* own = view.topology->find(view.topology->manager);
  return own != nullptr && (own->is_switch() || own->end_port().peer);
}

SubnetViewPtr mirrored_view(const SubnetState& state, SubnetView own) {
  own.topology = std::make_shared<const Topology>(state.topology);
  own.routes = std::make_shared<const Routes>(
      Routes{.topology = own.topology,
             .engine = state.summary.engine,
             .lfts = state.lfts,
             .top_lid = state.summary.top_lid,
             .lanes = state.lanes.empty() ? nullptr : state.lanes.front().map});
  return std::make_shared<const SubnetView>(std::move(own));
}

}  // namespace

FabricMonitor::FabricMonitor(EventLoop& loop, Workers& workers, SubnetManager& manager,
                             Settings settings)
    : loop_{loop},
      workers_{workers},
      manager_{manager},
      settings_{std::move(settings)},
      knowledge_{std::make_unique<FabricKnowledge>()},
      error_drains_{std::make_unique<ErrorDrains>(
          manager,
          [this](std::string_view kind, std::string text, const Cable& cable) {
            spdlog::warn("{}", text);
            note(kind, std::move(text), {cable.one, cable.other});
          })},
      view_timer_{loop.make_timer([this] { pass_on_views(); })},
      tick_timer_{loop.make_timer([this] { tick(); })} {
  findings_.publish(knowledge_->findings);
  manager.observe(*this);
  tick_timer_->fire_after(kMonitorTick);
  if (!settings_.folder.empty())
    queue([this](FabricKnowledge& knowledge) { knowledge.read(settings_.folder); });
}

FabricMonitor::~FabricMonitor() = default;

void FabricMonitor::on_view(const SubnetViewPtr& view) {
  note_election(*view);
  // A standby's own view is news only just after a discovery.
  if (manager_.state() != SmState::kStandby) release_on_worker(workers_, std::move(mirrored_));
  if (!mirrored_ && shows_whole_fabric(*view)) take_view(view);
}

bool FabricMonitor::sees_fabric() const {
  const SubnetViewPtr own = manager_.view().read();
  const SmState state = manager_.state();
  return state == SmState::kMaster || state == SmState::kDiscovering || !own ||
         own->options->election.observe || manager_.mirrored_state();
}

void FabricMonitor::follow_mirror() {
  const SubnetStatePtr state = manager_.mirrored_state();
  if (!state) return;
  const SubnetViewPtr own = manager_.view().read();
  // Most states differ from the last only in what hosts have registered.
  const std::uint64_t serial = state->summary.fabric_serial;
  if (std::exchange(mirrored_serial_, serial) == serial && mirrored_ &&
      mirrored_->options == own->options &&
      mirrored_->topology->switches == state->topology.switches &&
      mirrored_->topology->hosts == state->topology.hosts)
    return;
  release_on_worker(workers_, std::exchange(mirrored_, mirrored_view(*state, *own)));
  take_view(mirrored_);
}

void FabricMonitor::take_view(const SubnetViewPtr& view) {
  if (views_.size() == kMostViewsWaiting) {
    workers_.submit([dropped = std::move(views_.back().view)]() mutable { dropped.reset(); },
                    [] {});
    views_.pop_back();
  }
  views_.push_back({view, settings_.clock()});
  if (!view_timer_->is_set()) view_timer_->fire_after(kViewDelay);
}

void FabricMonitor::on_acceptances(const Acceptances& mirrored) {
  follow_mirror();
  pass_on_views();
  is_stale_ = true;
  queue([mirrored, now = settings_.clock()](FabricKnowledge& knowledge) {
    knowledge.evidence.now = now;
    knowledge.inherit(mirrored);
  });
}

void FabricMonitor::note_election(const SubnetView& view) {
  const auto state_in = [](const std::vector<SmInfo>& managers, Guid guid) {
    const auto found = std::ranges::find(
        managers, guid, [](const SmInfo& each) { return each.get(SmInfo::kGuid); });
    return found != managers.end() ? state_word(found->get(SmInfo::kState)) : "gone";
  };
  // One that has yet to read the fabric does not know of the others, or even its own port.
  if (view.managers.empty() || view.managers.front().get(SmInfo::kGuid) == Guid{} ||
      view.managers.front().get(SmInfo::kState) == SmState::kDiscovering)
    return;
  const std::vector<SmInfo> before = std::exchange(managers_, view.managers);
  std::set<Guid> guids;
  for (const auto* managers : {&before, &view.managers}) {
    for (const SmInfo& manager : *managers) guids.insert(manager.get(SmInfo::kGuid));
  }
  for (const Guid guid : guids) {
    const std::string_view state = state_in(managers_, guid);
    if (state == state_in(before, guid) || state == state_word(SmState::kDiscovering)) continue;
    const bool is_own = guid == managers_.front().get(SmInfo::kGuid);
    note("election",
         fmt::format("{} manager, at {}, is {}", is_own ? "This" : "Another", guid,
                     is_own && view.options->election.observe ? "observing" : state),
         {{guid}});
  }
}

void FabricMonitor::pass_on_views() {
  if (views_.empty()) return;
  // While the workers are behind, views wait where their number is bounded.
  if (jobs_.size() > kMostViewsWaiting) return view_timer_->fire_after(kViewDelay);
  is_stale_ = true;
  queue([views = std::exchange(views_, {})](FabricKnowledge& knowledge) {
    for (const SeenView& seen : views) knowledge.follow(seen.view, seen.time);
  });
}

void FabricMonitor::tick() {
  tick_timer_->fire_after(kMonitorTick);
  follow_mirror();
  if (!jobs_.empty()) return;
  // A link that flaps fast is held out of the fabric, and then makes no views.
  is_stale_ |= manager_.port_counters().read()->sweeps != assessed_counter_sweeps_ ||
               !manager_.damped_links().empty();
  if (is_stale_ || loop_.now() - assessed_at_ >= kLongestBetweenAssessments) reassess();
  if (has_news_ && !is_storing_ && !settings_.folder.empty() && loop_.now() >= next_store_) store();
}

void FabricMonitor::reassess() {
  is_stale_ = false;
  assessed_at_ = loop_.now();
  LinkEvidence evidence{.now = settings_.clock(),
                        .counters = manager_.port_counters().read(),
                        .drained_for_errors = error_drains_->drained()};
  assessed_counter_sweeps_ = evidence.counters->sweeps;
  const auto candidates = std::make_shared<std::vector<ErrorDrains::Candidate>>();
  queue(
      [evidence = std::move(evidence), damped = manager_.damped_links(),
       candidates](FabricKnowledge& knowledge) mutable {
        for (const DampedLink& link : damped) evidence.damping[link.end] = {link.losses, link.hold};
        knowledge.evidence = std::move(evidence);
        knowledge.reassess();
        *candidates = ErrorDrains::candidates(knowledge);
      },
      [this, candidates] { error_drains_->review(*candidates, loop_.now()); });
}

void FabricMonitor::consult(Work work, Task done) {
  follow_mirror();
  pass_on_views();
  if (is_stale_ || loop_.now() - assessed_at_ >= kMonitorTick) reassess();
  queue(
      [counters = manager_.port_counters().read(),
       work = std::move(work)](FabricKnowledge& knowledge) {
        knowledge.evidence.counters = counters;
        work(knowledge);
      },
      std::move(done));
}

void FabricMonitor::note(std::string_view kind, std::string text, std::vector<CableEnd> ends) {
  pass_on_views();
  queue([event = FabricEvent{settings_.clock(), kind, std::move(text), std::move(ends)}](
            FabricKnowledge& knowledge) { knowledge.note(event); });
}

void FabricMonitor::follow(ControlReply follower) { add_follower(followers_, std::move(follower)); }

bool FabricMonitor::end_own_drain(const DrainTarget& target) {
  is_stale_ = true;
  return error_drains_->leave_alone(target, loop_.now());
}

void FabricMonitor::queue(Work work, Task done) {
  jobs_.push_back({std::move(work), std::move(done)});
  if (jobs_.size() == 1) run_next();
}

void FabricMonitor::run_next() {
  workers_.compute(
      [this, work = std::exchange(jobs_.front().work, {})]() mutable {
        std::exchange(work, {})(*knowledge_);
        findings_.publish(knowledge_->findings);
        // Or a whole fabric's old readings would be kept beside the new.
        knowledge_->evidence.counters = LinkEvidence{}.counters;
        return std::pair{std::exchange(knowledge_->fresh_lines, {}),
                         knowledge_->shared_acceptances()};
      },
      [this](const std::pair<std::string, Acceptances>& outcome) {
        const std::string& lines = outcome.first;
        manager_.share_acceptances(outcome.second);
        const Task done = std::move(jobs_.front().done);
        jobs_.pop_front();
        if (!jobs_.empty()) run_next();
        if (!lines.empty()) {
          has_news_ = true;
          std::erase_if(followers_, [&](const ControlReply& follower) { return !follower(lines); });
        }
        if (done) done();
      });
}

// The disk gets a job of its own, so that questions are answered while it stalls.
void FabricMonitor::store() {
  has_news_ = false;
  is_storing_ = true;
  const auto unstored = std::make_shared<FabricKnowledge::Unstored>();
  const auto note_outcome = [this](const Result<>& outcome) {
    is_storing_ = false;
    next_store_ = loop_.now() + kPauseAfterStoring;
    has_news_ |= !outcome;
    const std::string error =
        outcome ? "" : "Events are not being stored: " + outcome.error().message;
    if (!outcome && store_error_.empty()) spdlog::warn("{}", error);
    store_error_ = error;
  };
  queue([unstored, everything = !store_error_.empty()](
            FabricKnowledge& knowledge) { *unstored = knowledge.take_unstored(everything); },
        [this, unstored, note_outcome] {
          workers_.compute(
              [this, unstored] { return std::exchange(*unstored, {}).write_to(settings_.folder); },
              note_outcome);
        });
}

void FabricMonitor::finish() {
  if (settings_.folder.empty()) return;
  for (const Job& job : jobs_) {
    if (job.work) job.work(*knowledge_);
  }
  for (const SeenView& seen : views_) knowledge_->follow(seen.view, seen.time);
  const auto stored =
      knowledge_->take_unstored(is_storing_ || !store_error_.empty()).write_to(settings_.folder);
  if (!stored) spdlog::warn("The last events are lost: {}", stored.error().message);
}

OpenProblems FabricMonitor::problems(std::vector<std::string> others) const {
  if (!store_error_.empty()) others.push_back(store_error_);
  if (const CounterSnapshotPtr counters = manager_.port_counters().read();
      counters->ports_unread > counters->ports_read) {
    others.push_back(fmt::format(
        "Link errors go unseen, since {} of {} ports gave no counters; check that this port is a "
        "full member of the default partition",
        counters->ports_unread, counters->ports_unread + counters->ports_read));
  }
  std::vector<Problem> all = manager_.problems_with_places();
  for (std::string& text : others) all.push_back({std::move(text)});
  const auto findings = findings_.read();
  return merge_problems(std::move(all),
                        sees_fabric() ? std::span{*findings} : std::span<const Finding>{});
}

}  // namespace weft
