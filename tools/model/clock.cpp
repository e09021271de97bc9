#include "model/clock.hpp"

#include <utility>

namespace weft::model {

Clock::Ticket Clock::after(Duration delay, Task task, const Owner* owner) {
  if (free_slots_.empty()) {
    free_slots_.push_back(static_cast<std::uint32_t>(slots_.size()));
    slots_.emplace_back();
  }
  const Ticket ticket{++scheduled_, free_slots_.back()};
  free_slots_.pop_back();
  Slot& slot = slots_[ticket.slot];
  slot.task.swap(task);
  slot.owner = owner;
  slot.serial = ticket.serial;
  agenda_.emplace_back();
  sift(agenda_.size() - 1, {now_ + std::max(delay, Duration::zero()), ticket});
  return ticket;
}

// Moves the hole to where `due` belongs, and puts it there.
void Clock::sift(std::size_t hole, const Due& due) {
  const auto fill = [&](const Due& with, std::size_t next_hole) {
    slots_[with.ticket.slot].place = hole;
    agenda_[std::exchange(hole, next_hole)] = with;
  };
  while (hole > 0 && due.precedes(agenda_[(hole - 1) / 2])) {
    fill(agenda_[(hole - 1) / 2], (hole - 1) / 2);
  }
  for (std::size_t child = 2 * hole + 1; child < agenda_.size(); child = 2 * hole + 1) {
    if (child + 1 < agenda_.size() && agenda_[child + 1].precedes(agenda_[child])) ++child;
    if (!agenda_[child].precedes(due)) break;
    fill(agenda_[child], child);
  }
  fill(due, hole);
}

Task Clock::take(std::uint32_t slot) {
  const Due last = agenda_.back();
  agenda_.pop_back();
  if (last.ticket.slot != slot) sift(slots_[slot].place, last);
  slots_[slot].serial = 0;
  free_slots_.push_back(slot);
  Task task;
  task.swap(slots_[slot].task);
  return task;
}

void Clock::cancel(const Ticket& ticket) {
  if (ticket.serial != 0 && slots_[ticket.slot].serial == ticket.serial) take(ticket.slot);
}

void Clock::cancel_all(const Owner& owner) {
  for (std::uint32_t slot = 0; slot < slots_.size(); ++slot) {
    if (slots_[slot].serial != 0 && slots_[slot].owner == &owner) take(slot);
  }
}

bool Clock::step(TimePoint limit) {
  if (agenda_.empty() || agenda_.front().time > limit) {
    now_ = std::max(now_, limit);
    return false;
  }
  const std::uint32_t slot = agenda_.front().ticket.slot;
  now_ = agenda_.front().time;
  if (const Owner* owner = slots_[slot].owner) running_on = owner->device;
  take(slot)();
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
