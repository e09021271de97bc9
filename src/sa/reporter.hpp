#pragma once

#include <deque>

#include "sa/subscriptions.hpp"
#include "sa/tally.hpp"

namespace weft::sa {

/// Tells subscribers of events, in order and at a pace that leaves room for answers.
class Reporter {
 public:
  /// `directory` is whichever is current, and null while the SA is silent.
  Reporter(EventLoop& loop, MadPort& port, const Subscriptions& subscriptions,
           const DirectoryPtr& directory, Tally& sent);

  void report_port(const std::shared_ptr<const Node>& port, Guid guid, bool is_in_service);
  void report_group(Gid mgid, PKey partition, bool created);
  void report_trap(const Notice& notice, Gid issuer);
  void clear();

 private:
  void report_own(TrapNumber trap, Event event);
  void queue(Event event);
  void send_some();
  void send(const Event& event, const Subscription& subscription);

  MadPort& port_;
  const Subscriptions& subscriptions_;
  const DirectoryPtr& directory_;
  Tally& sent_;
  std::unique_ptr<Timer> pace_;
  std::deque<Event> events_;
  /// The first subscription that has not been offered the oldest event.
  Subscriptions::Name next_;
  std::uint32_t transaction_ = 0;
};

}  // namespace weft::sa
