#pragma once

#include <deque>
#include <list>

#include "sa/backlog.hpp"
#include "sa/registry.hpp"

namespace weft::sa {

/// Takes requests off the port and decides which is served next. SA thread only.
///
/// Work is done in short turns, between which the loop reads the port. Lookups, changes and tables
/// wait apart, so that a host's own table or joins do not hold up its path queries either.
class Server {
 public:
  Server(SaSurroundings surroundings, Registry& registry, Tallies& tallies,
         SaLatencyObserver on_answer);

  void on_view(const SubnetViewPtr& view);

 private:
  void receive(const Arrival& arrival);
  void admit(Request request);
  void keep_for_next_view(const Request& request);
  Backlog& backlog_for(const Request& request);

  void ask_for_turn();
  void take_turn();
  void serve_some(Backlog& backlog);
  bool can_start_table() const;
  /// Returns the effort that it took.
  std::size_t serve(const Request& request);
  void resume_one_search();
  void answer(Exchange& exchange);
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
  std::list<Exchange> searches_;
  std::size_t tables_under_way_ = 0;
  Exchange::Buffer spare_buffer_;
  bool turn_is_posted_ = false;
};

}  // namespace weft::sa
