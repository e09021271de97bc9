#include "weft/actors/multicast_actor.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <bit>

#include "actors/multicast/group_table.hpp"
#include "weft/routing/multicast_tree.hpp"
#include "weft/wire/mgid.hpp"

namespace weft {
namespace {

using GroupsByMlid = std::map<Lid, std::vector<std::shared_ptr<const MulticastGroup>>>;

struct TreeUpdate {
  MulticastWrites writes;
  MulticastTables tables;
  Lid highest_mlid;
  std::vector<std::string> problems;
};

TreeUpdate update_trees(MulticastTrees& trees, const SubnetView& view,
                        const GroupsByMlid& changed) {
  const SlToVlTable lanes = lanes_between_switches(*view.options, *view.routes);
  std::map<Lid, TreeDemand> demands;
  for (const auto& [mlid, groups] : changed) {
    TreeDemand& demand = demands[mlid];
    for (const auto& group : groups) {
      demand.lane = lanes.get(lanes.lane_of(group->record.get(McMemberRecord::kServiceLevel)));
      group->members.for_each([&demand](Guid, const MulticastMember& member) {
        demand.ends.push_back({member.port, (member.join_state & kReceivingStates) != 0});
      });
    }
  }
  MulticastWrites writes = trees.update(view.topology, view.routes, demands);
  return {std::move(writes), trees.tables(), trees.highest_mlid(), trees.problems()};
}

}  // namespace

class MulticastActor::State : public std::enable_shared_from_this<State> {
 public:
  State(EventLoop& loop, Workers& workers, BlockWriter& writer)
      : loop_{loop}, workers_{workers}, writer_{writer} {
    publish();
  }

  /// Runs `work` on the reactor, unless the actor is gone by then.
  template <class Work>
  void post(Work work) {
    loop_.post([self = weak_from_this(), work = std::move(work)]() mutable {
      if (const auto state = self.lock()) work(*state);
    });
  }

  void listen(GroupListener listener) { listener_ = std::move(listener); }

  void on_view(const SubnetViewPtr& view) {
    if (!view->is_master()) {
      term_.reset();
    } else if (term_ && !view->routes) {
      start_over();
    } else if (view->topology) {
      if (!term_) term_ = std::make_shared<Term>();
      term_->view_is_new = true;
      term_->view = view;
      term_->groups.follow(view);
    }
    flush();
  }

  void handle(const MulticastRequest& request, Completion done) {
    MulticastAnswer answer{mad_status::kBusy, request.record};
    if (term_) {
      const GroupTable::Outcome outcome = term_->groups.apply(request);
      answer = outcome ? MulticastAnswer{mad_status::kOk, *outcome}
                       : MulticastAnswer{outcome.error().status, request.record};
      if (!outcome) log_refusal(request, outcome.error());
    }
    answers_.emplace_back(std::move(done), answer);
    flush_soon();
  }

  void forget_alias(NodeRef port, Guid alias) {
    if (term_) term_->groups.forget_alias(port, alias);
    flush_soon();
  }

  const Published<MulticastSnapshot>& snapshot() const { return snapshot_; }

  bool is_idle() const {
    return !flush_is_posted_ && (!term_ || (!term_->updating && term_->unsettled_writes == 0));
  }

 private:
  /// All that lasts for one mastership. Late results of an earlier one find theirs gone.
  struct Term {
    SubnetViewPtr view;
    bool view_is_new = false;
    GroupTable groups;
    /// A worker has `trees` to itself, or its writes are under way, while `updating` is set.
    std::shared_ptr<MulticastTrees> trees = std::make_shared<MulticastTrees>();
    bool updating = false;
    bool has_trees = false;
    unsigned unsettled_writes = 0;
    Lid top;
    MulticastTables tables;
    std::vector<std::string> tree_problems;
  };

  /// Wraps a continuation so that it runs only within this term.
  template <class Work>
  auto in_term(Work work) {
    return [term = std::weak_ptr{term_}, work = std::move(work)](auto&&... arguments) mutable {
      if (const auto alive = term.lock()) work(std::forward<decltype(arguments)>(arguments)...);
    };
  }

  // A master that has dropped its tables reads the fabric afresh, and forgets the wanted blocks.
  // The hosts may never have noticed, so their memberships stay.
  void start_over() {
    auto view = std::make_shared<SubnetView>(*term_->view);
    view->routes = nullptr;
    term_ = std::make_shared<Term>(Term{.view = view, .groups = std::move(term_->groups)});
    term_->groups.mark_all_mlids_changed();
  }

  // The requests that are already queued run first, and so share one snapshot.
  void flush_soon() {
    if (std::exchange(flush_is_posted_, true)) return;
    post([](State& state) {
      state.flush_is_posted_ = false;
      state.flush();
    });
  }

  void flush() {
    publish();
    for (const auto& [done, answer] : std::exchange(answers_, {})) {
      if (done) done(answer);
    }
    if (!term_) return;
    for (const GroupTable::Event& event : term_->groups.take_events()) {
      if (listener_) listener_(event.group, event.created);
    }
    start_update();
  }

  void publish() {
    auto next = std::make_shared<MulticastSnapshot>();
    if (term_) {
      *next = {term_->groups.shared_groups(), term_->tables, term_->groups.problems()};
      next->problems.insert(next->problems.end(), term_->tree_problems.begin(),
                            term_->tree_problems.end());
    }
    // Their counts change often, so only a new kind of problem is worth a line.
    if (next->problems.size() > problem_count_) {
      for (const std::string& problem : next->problems) spdlog::warn("{}", problem);
    }
    problem_count_ = next->problems.size();
    snapshot_.publish(std::move(next));
  }

  // Whatever arrives during one update makes the next batch.
  void start_update() {
    Term& term = *term_;
    const bool due = term.groups.has_changed_mlids() || (term.view_is_new && term.has_trees);
    if (term.updating || !due || !term.view->routes) return;
    term.updating = true;
    term.has_trees = true;
    term.view_is_new = false;
    workers_.compute(
        [trees = term.trees, view = term.view, changed = term.groups.take_changed_mlids()] {
          return update_trees(*trees, *view, changed);
        },
        in_term([this](TreeUpdate update) { begin_writes(std::move(update)); }));
  }

  void begin_writes(TreeUpdate update) {
    term_->tables = std::move(update.tables);
    term_->tree_problems = std::move(update.problems);
    raise_top(update.highest_mlid);
    write(update.writes.first);
    if (update.writes.second.empty()) return finish_writes({});
    // Removals of earlier batches count too.
    writer_.when_blocks_settle(
        in_term([this, blocks = std::move(update.writes.second)] { finish_writes(blocks); }));
  }

  void finish_writes(const MulticastWrites::Blocks& blocks) {
    write(blocks);
    term_->updating = false;
    if (std::exchange(wrote_, false)) {
      ++term_->unsettled_writes;
      writer_.when_blocks_settle(in_term([this] { --term_->unsettled_writes; }));
    }
    flush_soon();
  }

  void write(const MulticastWrites::Blocks& blocks) {
    for (const auto& [address, block] : blocks) {
      writer_.want_block(NodeRef::to_switch(address.switch_index),
                         AttributeId::kMulticastForwardingTable, address.modifier(), block.bytes);
      wrote_ = true;
    }
  }

  // A change costs an SMP to every switch, so the top doubles and never falls.
  void raise_top(Lid highest_mlid) {
    if (highest_mlid == kNoLid) return;
    const unsigned first = kFirstMulticastLid.value();
    const unsigned count =
        std::max(kMlidsPerBlock, std::bit_ceil(highest_mlid.value() - first + 1));
    const Lid top =
        std::min(std::max(Lid{first + count - 1}, term_->top), term_->groups.mlid_limit());
    if (top == std::exchange(term_->top, top)) return;
    writer_.want_multicast_top(top);
    wrote_ = true;
  }

  // Hosts repeat a refused join for as long as they are up.
  void log_refusal(const MulticastRequest& request, const MulticastRefusal& refusal) {
    constexpr std::chrono::seconds kQuietTime{5};
    if (loop_.now() < quiet_until_) {
      ++unlogged_refusals_;
      return;
    }
    quiet_until_ = loop_.now() + kQuietTime;
    const Node* node = term_->view->topology->find(request.port);
    const bool is_join = request.kind == MulticastRequest::Kind::kJoin;
    spdlog::warn("ERR {}: {} cannot {} multicast group {}: {}{}", is_join ? "1B11" : "1B25",
                 node != nullptr ? node->label() : "a port", is_join ? "join" : "leave",
                 mgid::to_string(McMemberRecord::kMgid.of(request.record)), refusal.cause,
                 unlogged_refusals_ > 0
                     ? fmt::format(" ({} refusals since the last one logged)", unlogged_refusals_)
                     : "");
    unlogged_refusals_ = 0;
  }

  EventLoop& loop_;
  Workers& workers_;
  BlockWriter& writer_;
  GroupListener listener_;
  Published<MulticastSnapshot> snapshot_;

  /// Null unless this manager is master.
  std::shared_ptr<Term> term_;
  std::vector<std::pair<Completion, MulticastAnswer>> answers_;
  bool flush_is_posted_ = false;
  bool wrote_ = false;

  std::size_t problem_count_ = 0;
  TimePoint quiet_until_ = TimePoint::min();
  std::uint64_t unlogged_refusals_ = 0;
};

MulticastActor::MulticastActor(EventLoop& loop, Workers& workers, BlockWriter& writer)
    : state_{std::make_shared<State>(loop, workers, writer)} {}

MulticastActor::~MulticastActor() = default;

void MulticastActor::listen(GroupListener listener) { state_->listen(std::move(listener)); }
void MulticastActor::on_view(const SubnetViewPtr& view) { state_->on_view(view); }

void MulticastActor::submit(const MulticastRequest& request, Completion done) {
  state_->post([request, done = std::move(done)](State& state) mutable {
    state.handle(request, std::move(done));
  });
}

void MulticastActor::forget_alias(NodeRef port, Guid alias) {
  state_->post([port, alias](State& state) { state.forget_alias(port, alias); });
}

const Published<MulticastSnapshot>& MulticastActor::snapshot() const { return state_->snapshot(); }
bool MulticastActor::is_idle() const { return state_->is_idle(); }

}  // namespace weft
