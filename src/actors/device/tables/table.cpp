#include "actors/device/tables/table.hpp"

#include "actors/device/device_actor.hpp"

namespace weft {

Table::Table(DeviceActor& device, const Kind& kind) : SmpHandler{device}, kind_{kind} {
  device.enrol_table(*this);
}

void Table::resize(std::size_t size, State state_of_new) {
  const std::size_t before = blocks_.size();
  if (size == before) return;
  if (size < before) mark(static_cast<Block>(size), before - size, State::kUnused);
  blocks_.resize(size);
  if (size > before) mark(static_cast<Block>(before), size - before, state_of_new);
}

void Table::mark(Block first, std::size_t count, State state) {
  if (state == State::kRefused) device_.note_refusal();
  for (std::size_t block = first; block < std::min(first + count, size()); ++block) {
    const State before = blocks_[block].state;
    blocks_[block].state = state;
    blocks_[block].was_sent &= state == State::kUnknown || state == State::kRefused;
    if (before != State::kUnused) --counts_[static_cast<std::size_t>(before)];
    if (state != State::kUnused) ++counts_[static_cast<std::size_t>(state)];
  }
  if (is_reported_) review_refusal();
}

Subject Table::refusal_subject() const {
  return {Topic::kRefusal, device_.guid(), PortNum{static_cast<unsigned>(kind_.attribute)}};
}

// The problem stays open while the refused blocks are offered again.
void Table::review_refusal() {
  if (!is_confirmed()) return;
  is_reported_ = false;
  context().problems.resolve(refusal_subject());
}

void Table::retry_refused() {
  for (Block block = 0; is_refused(); ++block) {
    if (state(block) == State::kRefused) mark(block, 1, State::kUnknown);
  }
  catch_up();
}

void Table::catch_up() {
  if (!kind_.step && count(State::kUnknown) > 0) write(0, size());
}

void Table::start(SweepStep step) {
  if (step == kind_.step) queue(Purpose::kWriting, kPlan);
}

void Table::audit() { audit_blocks(0, size()); }

bool Table::take_written(Block block, const SmpData& sent, const SmpData& /*answer*/) {
  return sent == wanted(block);
}

bool Table::take_read(Block block, const SmpData* found) {
  return found != nullptr && *found == wanted(block);
}

void Table::on_drift(Block block) {
  if (kind_.step) return device_.raise({DeviceEvent::Kind::kDrifted});
  write(block, 1);
}

bool Table::compose(SmpTask task, Smp& smp) {
  const Block block = task.index;
  if (task.operation == kPlan) {
    plan();
    return false;
  }
  if (state(block) != State::kUnused && !exists(block)) mark(block, 1, State::kUnused);
  if (state(block) == State::kUnused) return false;
  if (task.operation != kWrite) {
    const bool is_settled = state(block) == State::kConfirmed;
    if (task.operation != kRead && is_settled != (task.operation == kAudit)) return false;
    const std::optional<std::uint32_t> place = read_modifier(block);
    return place && compose_get(smp, kind_.attribute, *place);
  }
  Entry& entry = blocks_[block];
  if (entry.is_in_flight && !task.is_retry) {
    entry.missed_turn = true;
    return false;
  }
  if (!is_due(block)) return false;
  mark(block, 1, State::kUnknown);
  entry.is_in_flight = entry.was_sent = true;
  return compose_set(smp, kind_.attribute, modifier(block), wanted(block));
}

void Table::withdraw(SmpTask task) {
  if (task.operation != kWrite || task.index >= size()) return;
  Entry& entry = blocks_[task.index];
  entry.is_in_flight = false;
  if (entry.missed_turn) write(task.index, 1);
  entry.missed_turn = false;
}

void Table::on_tasks_dropped() {
  for (Entry& entry : blocks_) entry.is_in_flight = entry.missed_turn = false;
}

void Table::complete(SmpTask task, const Smp& smp, const SmpReply& reply) {
  if (reply.end == SmpReply::End::kTimedOut) {
    return void(device_.sender().require_answer(smp, reply));
  }
  const Block block = task.index;
  const State before = state(block);
  if (task.operation == kWrite) {
    // The table may have been forgotten meanwhile.
    if (before != State::kUnused && is_being_written(block)) complete_write(block, smp, reply);
    return withdraw(task);
  }
  const bool is_audit = task.operation == kAudit;
  if (before == State::kUnused || is_being_written(block)) return;
  if (is_audit && (before != State::kConfirmed || !reply.answered())) return;
  const bool matches = take_read(block, reply.answered() ? &reply.data : nullptr);
  mark(block, 1, matches ? State::kConfirmed : State::kUnknown);
  if (!matches && is_audit) on_drift(block);
  if (!matches && task.operation == kCheck) write(block, 1);
}

void Table::complete_write(Block block, const Smp& smp, const SmpReply& reply) {
  if (reply.answered()) {
    if (take_written(block, smp.data, reply.data)) mark(block, 1, State::kConfirmed);
    return;
  }
  mark(block, 1, State::kRefused);
  on_refusal(block);
  is_reported_ = true;
  if (!context().problems.is_open(refusal_subject())) {
    context().problems.raise(refusal_subject(),
                             fmt::format("ERR 3111: {} refused its {} with status {:#06x}",
                                         device_.label(), name(), reply.status));
  }
  device_.raise({DeviceEvent::Kind::kRefusedTable});
}

}  // namespace weft
