#include "actors/device/smp_queue.hpp"

#include <algorithm>
#include <utility>

#include "weft/base/assert.hpp"

namespace weft {

void Workload::leave(Purpose purpose, bool lagging) {
  std::size_t& count = senders_[lagging][static_cast<std::size_t>(purpose)];
  WEFT_ASSERT(count > 0);
  if (--count == 0) on_drained_();
}

std::vector<SmpQueue::Run>::iterator SmpQueue::find(SmpTask first, std::uint32_t count) {
  return std::ranges::find_if(runs_, [&](const Run& run) {
    const SmpTask& next = run.next;
    return next.index <= first.index && first.index + count <= run.end &&
           next.purpose == first.purpose && next.handler == first.handler &&
           next.operation == first.operation && next.epoch == first.epoch;
  });
}

void SmpQueue::hasten(SmpTask task) {
  const auto run = find(task, 1);
  if (run == runs_.end()) return;
  Run rest{task, std::exchange(run->end, task.index)};
  ++rest.next.index;
  runs_.insert(run + 1, rest);
  std::erase_if(runs_, [](const Run& each) { return each.next.index == each.end; });
  put_back(task);
}

void SmpQueue::add(SmpTask first, std::uint32_t count) {
  if (count == 0 || find(first, count) != runs_.end()) return;
  runs_.push_back({first, first.index + count});
  if (!busy(first.purpose)) workload_.enter(first.purpose, is_lagging_);
  open_[static_cast<std::size_t>(first.purpose)] += count;
}

std::optional<SmpTask> SmpQueue::take(Purpose purpose, std::optional<std::uint8_t> handler) {
  if (!busy(purpose)) return std::nullopt;
  const auto run = std::find_if(runs_.begin(), runs_.end(), [&](const Run& each) {
    return each.next.purpose == purpose && (!handler || each.next.handler == handler);
  });
  if (run == runs_.end()) return std::nullopt;
  const SmpTask task = run->next;
  if (++run->next.index == run->end) runs_.erase(run);
  return task;
}

void SmpQueue::finish(Purpose purpose, std::uint32_t count) {
  std::uint32_t& open = open_[static_cast<std::size_t>(purpose)];
  WEFT_ASSERT(open >= count);
  if (count > 0 && (open -= count) == 0) workload_.leave(purpose, is_lagging_);
}

void SmpQueue::drop_writes_before(std::uint32_t epoch) {
  std::erase_if(runs_, [&](const Run& run) {
    const bool is_stale = run.next.purpose == Purpose::kWriting && run.next.epoch != epoch;
    if (is_stale) finish(Purpose::kWriting, run.end - run.next.index);
    return is_stale;
  });
}

void SmpQueue::clear() {
  runs_.clear();
  for (std::size_t at = 0; at < kPurposes; ++at) finish(static_cast<Purpose>(at), open_[at]);
}

void SmpQueue::set_lagging(bool lagging) {
  if (std::exchange(is_lagging_, lagging) == lagging) return;
  for (std::size_t at = 0; at < kPurposes; ++at) {
    if (open_[at] == 0) continue;
    workload_.enter(static_cast<Purpose>(at), lagging);
    workload_.leave(static_cast<Purpose>(at), !lagging);
  }
}

}  // namespace weft
