#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "weft/reactor/event_loop.hpp"

namespace weft::model {

/// Virtual time: everything that will happen, in order. Ties go to whatever was scheduled first.
class Clock {
 public:
  /// Names a task for as long as it waits. The default names none.
  struct Ticket {
    std::uint64_t serial = 0;
    std::uint32_t slot = 0;
  };
  /// A program, whose tasks end with it.
  struct Owner {
    std::optional<std::uint32_t> device;
  };

  TimePoint now() const { return now_; }
  Ticket after(Duration delay, Task task, const Owner* owner = nullptr);
  /// Harmless if the task has run.
  void cancel(const Ticket& ticket);
  void cancel_all(const Owner& owner);
  std::optional<TimePoint> next_due() const {
    return agenda_.empty() ? std::nullopt : std::optional{agenda_.front().time};
  }
  std::size_t waiting() const { return agenda_.size(); }

  /// Runs the next task if it is due by `limit`. Otherwise moves on to `limit` and returns false.
  bool step(TimePoint limit);
  void run_for(Duration span);
  /// Asks `done` after every task. False if `span` ran out first.
  bool run_until(const std::function<bool()>& done, Duration span);

  /// The device whose program the present task belongs to, so that a trace can say who logs.
  std::optional<std::uint32_t> running_on;

 private:
  struct Due {
    TimePoint time;
    Ticket ticket;
    bool precedes(const Due& other) const {
      return time != other.time ? time < other.time : ticket.serial < other.ticket.serial;
    }
  };
  struct Slot {
    Task task;
    const Owner* owner = nullptr;
    /// Zero if the slot is free.
    std::uint64_t serial = 0;
    std::size_t place = 0;
  };

  Task take(std::uint32_t slot);
  void sift(std::size_t hole, const Due& due);

  TimePoint now_{};
  std::uint64_t scheduled_ = 0;
  /// A binary heap. Most timers are cancelled, so each slot knows its place in it.
  std::vector<Due> agenda_;
  std::vector<Slot> slots_;
  std::vector<std::uint32_t> free_slots_;
};

}  // namespace weft::model
