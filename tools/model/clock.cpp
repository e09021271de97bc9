#include "model/clock.hpp"

namespace weft::model {

Clock::Ticket Clock::after(Duration delay, Task task) {
  const Ticket ticket{now_ + std::max(delay, Duration::zero()), ++scheduled_};
  agenda_.emplace(ticket, std::move(task));
  return ticket;
}

std::optional<TimePoint> Clock::next_due() const {
  if (agenda_.empty()) return std::nullopt;
  return agenda_.begin()->first.first;
}

bool Clock::step(TimePoint limit) {
  if (agenda_.empty() || agenda_.begin()->first.first > limit) {
    now_ = std::max(now_, limit);
    return false;
  }
  const auto due = agenda_.extract(agenda_.begin());
  now_ = due.key().first;
  due.mapped()();
  running_on.reset();
  return true;
}

void Clock::run_for(Duration span) {
  const TimePoint limit = now_ + span;
  while (step(limit)) {
  }
}

bool Clock::run_until(const std::function<bool()>& done, Duration span) {
  const TimePoint limit = now_ + span;
  while (!done()) {
    if (!step(limit)) return false;
  }
  return true;
}

}  // namespace weft::model
