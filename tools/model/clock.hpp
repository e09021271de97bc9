#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "weft/reactor/event_loop.hpp"

namespace weft::model {

/// Virtual time: everything that will happen, in order. Ties go to whatever was scheduled first.
class Clock {
 public:
  using Ticket = std::pair<TimePoint, std::uint64_t>;

  TimePoint now() const { return now_; }
  Ticket after(Duration delay, Task task);
  /// Harmless if the task has run.
  void cancel(const Ticket& ticket) { agenda_.erase(ticket); }
  std::optional<TimePoint> next_due() const;
  std::size_t waiting() const { return agenda_.size(); }

  /// Runs the next task if it is due by `limit`. Otherwise moves on to `limit` and returns false.
  bool step(TimePoint limit);
  void run_for(Duration span);
  /// Asks `done` after every task. False if `span` ran out first.
  bool run_until(const std::function<bool()>& done, Duration span);

  /// The device whose program the present task belongs to, so that a trace can say who logs.
  std::optional<std::uint32_t> running_on;

 private:
  TimePoint now_{};
  std::uint64_t scheduled_ = 0;
  std::map<Ticket, Task> agenda_;
};

}  // namespace weft::model
