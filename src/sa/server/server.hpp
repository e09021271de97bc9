#pragma once

#include <deque>
#include <list>
#include <unordered_map>

#include "sa/server/backlog.hpp"
#include "sa/server/registry.hpp"
#include "sa/server/transfers.hpp"

namespace weft::sa {

/// Takes requests off the port and decides which is served next. SA thread only.
///
/// Work is done in short turns, between which the loop reads the port. Lookups, changes and tables
/// wait apart, so that a host's own table or joins do not hold up its path queries either.
class Server {
 public:
  Server(SaEnvironment environment, Registry& registry, Tallies& tallies,
         SaLatencyObserver on_answer);

  void on_view(const SubnetViewPtr& view);
  void answer_paths_from(const SubnetViewPtr& view);
  /// Hosts may now know more than the view does, so joins and paths that it would refuse wait.
  void expect_view();

 private:
  void receive(const Arrival& arrival);
  void admit(Request request);
  void keep_for_next_view(const Request& request);
  bool may_wait_for_view(const Request& request) const;
  void admit_early();
  Backlog& backlog_for(const Request& request);

  void ask_for_turn();
  void take_turn();
  void serve_some(Backlog& backlog);
  void serve_some_held_back();
  /// Returns the effort that it took.
  std::size_t serve(const Request& request);
  void resume_one_search();
  void answer(Exchange& exchange);
  void hold_back(Exchange& exchange);
  void recycle(Exchange& exchange);
  void retire(const Request& request);

  EventLoop& loop_;
  MadPort& port_;
  Registry& registry_;
  Tallies& tallies_;
  SaLatencyObserver on_answer_;

  Backlog lookups_{1};
  Backlog changes_{1};
  Backlog tables_{1};
  /// A host asks as soon as its port is Active, which is a moment before a view shows it.
  std::deque<Request> early_;
  std::unordered_map<Lid, std::size_t> early_counts_;
  TimePoint view_expected_until_ = TimePoint::min();
  std::unique_ptr<Timer> view_timer_ = loop_.make_timer([this] { admit_early(); });
  /// Requests that must be served again: a table that found no place among the searches or no room
  /// in the kernel, or an answer that was postponed. They stay taken from their backlogs.
  std::deque<Request> held_back_;
  std::unique_ptr<Timer> retry_timer_;
  bool retry_is_due_ = false;
  Transfers transfers_{loop_, port_, tables_};
  std::list<Exchange> searches_;
  std::size_t tables_under_way_ = 0;
  Exchange::Buffer spare_buffer_;
  bool turn_is_posted_ = false;
};

}  // namespace weft::sa
