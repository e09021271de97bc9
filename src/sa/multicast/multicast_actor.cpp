#include "weft/sa/multicast/multicast_actor.hpp"

#include <spdlog/spdlog.h>

#include <atomic>

#include "sa/multicast/group_table.hpp"
#include "sa/multicast/stored_groups.hpp"
#include "sa/service_state.hpp"
#include "weft/actors/multicast/tree_writer.hpp"
#include "weft/wire/mgid.hpp"

namespace weft {

/// A term is a run of views that have routes. The trees last for one term, and messages between
/// the two loops that belong to an earlier one are dropped.
class MulticastActor::State : public std::enable_shared_from_this<State> {
 public:
  State(EventLoop& sa_loop, EventLoop& reactor, Workers& workers, BlockWriter& writer)
      : sa_loop_{sa_loop},
        reactor_{reactor},
        trees_{reactor, workers, writer, std::bind_front(&State::pass_on_report, this)} {
    publish();
  }

  void listen(GroupListener listener) { listener_ = std::move(listener); }

  void on_view(const SubnetViewPtr& view) {
    if (sa::service_state(*view) != sa::ServiceState::kServing) {
      trees_.start_over();
      ++reactors_term_;
    }
    post(sa_loop_, [view, term = reactors_term_](State& state) { state.follow(view, term); });
  }

  bool is_idle() const { return posted_ == 0 && trees_.is_idle(); }

  MulticastAnswer apply(const MulticastRequest& request) {
    if (!view_) return {mad_status::kBusy, request.record};
    const GroupTable::Outcome outcome = groups_->apply(request);
    if (!outcome) {
      if (!request.is_provisional) log_refusal(request, outcome.error());
      return {outcome.error().status, request.record};
    }
    flush_soon();
    return {mad_status::kOk, *outcome};
  }

  void forget_alias(NodeRef port, Guid alias) {
    if (groups_) groups_->forget_alias(port, alias);
    flush_soon();
  }

  void restore(Registrations stored, Task on_loss) {
    stored_ = std::move(stored);
    on_loss_ = std::move(on_loss);
  }

  std::function<void(Registrations&)> capture() {
    if (!view_) return [](Registrations&) {};
    return [collector = collector_, groups = groups_->shared_groups(),
            strangers = groups_->strangers(), topology = view_->topology,
            backbones = report_.backbones](Registrations& into) {
      collector->collect(groups, strangers, *topology, into);
      if (backbones) into.backbones = backbones;
    };
  }

  const Published<MulticastSnapshot>& fresh_snapshot() {
    if (snapshot_is_stale_) publish();
    return snapshot_;
  }

  const Published<MulticastSnapshot>& snapshot() const { return snapshot_; }

 private:
  /// Runs `work` on `loop`, unless the actor is gone by then.
  template <class Work>
  void post(EventLoop& loop, Work work) {
    ++posted_;
    loop.post([self = weak_from_this(), work = std::move(work)]() mutable {
      if (const auto state = self.lock()) {
        work(*state);
        --state->posted_;
      }
    });
  }

  void pass_on_report(TreeReport report) {
    post(sa_loop_, [report = std::move(report), term = reactors_term_](State& state) mutable {
      if (term != state.term_) return;
      state.report_ = std::move(report);
      state.publish();
    });
  }

  void follow(const SubnetViewPtr& view, std::uint64_t term) {
    if (std::exchange(term_, term) != term) report_ = {};
    const sa::ServiceState service = sa::service_state(*view);
    if (service == sa::ServiceState::kOff) groups_.reset();
    if (service == sa::ServiceState::kServing) {
      if (!groups_ || stored_) groups_ = std::make_unique<GroupTable>();
      const std::optional<Registrations> stored = std::exchange(stored_, std::nullopt);
      if (stored && !groups_->restore(view, *stored)) on_loss_();
      if (stored) recalled_ = report_.backbones = stored->backbones;
      groups_->follow(view);
      if (!std::exchange(view_, view)) groups_->repeat_all_members();
    } else {
      view_ = nullptr;
    }
    view_is_new_ = snapshot_is_stale_ = true;
    flush();
  }

  // The requests of one turn share a snapshot and an update of the trees.
  void flush_soon() {
    snapshot_is_stale_ = true;
    if (std::exchange(flush_is_posted_, true)) return;
    post(sa_loop_, [](State& state) {
      state.flush_is_posted_ = false;
      state.flush();
    });
  }

  void flush() {
    fresh_snapshot();
    if (!view_) return;
    for (const GroupTable::Event& event : groups_->take_events()) {
      if (listener_) listener_(event.group, event.created);
    }
    if (view_->is_provisional) return;  // the trees in force may have been mended since
    std::vector<MemberChange> changes = groups_->take_changes();
    if (!std::exchange(view_is_new_, false) && changes.empty()) return;
    post(reactor_,
         [view = view_, changes = std::move(changes), recalled = std::exchange(recalled_, nullptr),
          term = term_](State& state) mutable {
           if (term == state.reactors_term_)
             state.trees_.follow(view, std::move(changes), std::move(recalled));
         });
  }

  void publish() {
    snapshot_is_stale_ = false;
    auto next = std::make_shared<MulticastSnapshot>();
    if (groups_) {
      *next = {groups_->shared_groups(), report_.tables, groups_->problems()};
      next->problems.insert(next->problems.end(), report_.problems.begin(), report_.problems.end());
    }
    // Their counts change often, so only a new kind of problem is worth a line.
    if (next->problems.size() > problem_count_) {
      for (const std::string& problem : next->problems) spdlog::warn("{}", problem);
    }
    problem_count_ = next->problems.size();
    snapshot_.publish(std::move(next));
  }

  // Hosts repeat a refused join for as long as they are up.
  void log_refusal(const MulticastRequest& request, const MulticastRefusal& refusal) {
    constexpr std::chrono::seconds kQuietTime{5};
    if (sa_loop_.now() < quiet_until_) {
      ++unlogged_refusals_;
      return;
    }
    quiet_until_ = sa_loop_.now() + kQuietTime;
    const Node* node = view_->topology->find(request.port);
    const bool is_join = request.kind == MulticastRequest::Kind::kJoin;
    spdlog::warn("ERR {}: {} cannot {} multicast group {}: {}{}", is_join ? "1B11" : "1B25",
                 node != nullptr ? node->label() : "a port", is_join ? "join" : "leave",
                 mgid::to_string(McMemberRecord::kMgid.of(request.record)), refusal.cause,
                 unlogged_refusals_ > 0
                     ? fmt::format(" ({} refusals since the last one logged)", unlogged_refusals_)
                     : "");
    unlogged_refusals_ = 0;
  }

  EventLoop& sa_loop_;
  EventLoop& reactor_;
  std::atomic<unsigned> posted_ = 0;
  Published<MulticastSnapshot> snapshot_;

  // The reactor's.
  TreeWriter trees_;
  std::uint64_t reactors_term_ = 0;

  // The SA's.
  GroupListener listener_;
  std::uint64_t term_ = 0;
  /// Null between terms.
  SubnetViewPtr view_;
  /// Null unless this manager is master.
  std::unique_ptr<GroupTable> groups_;
  std::optional<Registrations> stored_;
  Task on_loss_;
  /// On their way to the trees.
  std::shared_ptr<const BackboneMap> recalled_;
  std::shared_ptr<GroupCollector> collector_ = std::make_shared<GroupCollector>();
  TreeReport report_;
  bool view_is_new_ = false;
  bool snapshot_is_stale_ = false;
  bool flush_is_posted_ = false;
  std::size_t problem_count_ = 0;
  TimePoint quiet_until_ = TimePoint::min();
  std::uint64_t unlogged_refusals_ = 0;
};

MulticastActor::MulticastActor(EventLoop& sa_loop, EventLoop& reactor, Workers& workers,
                               BlockWriter& writer)
    : state_{std::make_shared<State>(sa_loop, reactor, workers, writer)} {}

MulticastActor::~MulticastActor() = default;

void MulticastActor::listen(GroupListener listener) { state_->listen(std::move(listener)); }
void MulticastActor::on_view(const SubnetViewPtr& view) { state_->on_view(view); }
bool MulticastActor::is_idle() const { return state_->is_idle(); }

MulticastAnswer MulticastActor::apply(const MulticastRequest& request) {
  return state_->apply(request);
}
void MulticastActor::forget_alias(NodeRef port, Guid alias) { state_->forget_alias(port, alias); }

void MulticastActor::restore(Registrations stored, Task on_loss) {
  state_->restore(std::move(stored), std::move(on_loss));
}

std::function<void(Registrations&)> MulticastActor::capture() { return state_->capture(); }

const Published<MulticastSnapshot>& MulticastActor::fresh_snapshot() {
  return state_->fresh_snapshot();
}
const Published<MulticastSnapshot>& MulticastActor::snapshot() const { return state_->snapshot(); }

}  // namespace weft
