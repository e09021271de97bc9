#include "actors/chores.hpp"

#include <algorithm>
#include <utility>

namespace weft {

void ChoreList::add(Item first, std::uint32_t count) {
  const std::uint32_t end = first.index + count;
  const auto covers = [&](const Run& run) {
    return run.next.purpose == first.purpose && run.next.chore == first.chore &&
           run.next.index <= first.index && end <= run.end;
  };
  if (count == 0 || std::any_of(runs_.begin(), runs_.end(), covers)) return;
  runs_.push_back({first, end});
  open_[static_cast<std::size_t>(first.purpose)] += count;
  workload_.add(first.purpose, count);
}

std::optional<Item> ChoreList::take(Purpose purpose) {
  const auto run = std::find_if(runs_.begin(), runs_.end(),
                                [&](const Run& each) { return each.next.purpose == purpose; });
  if (run == runs_.end()) return std::nullopt;
  const Item item = run->next;
  if (++run->next.index == run->end) runs_.erase(run);
  return item;
}

void ChoreList::finish(Purpose purpose) {
  --open_[static_cast<std::size_t>(purpose)];
  workload_.finish(purpose);
}

void ChoreList::clear() {
  if (open_ == decltype(open_){}) return;
  runs_.clear();
  for (std::size_t purpose = 0; purpose < kPurposes; ++purpose) {
    workload_.finish(static_cast<Purpose>(purpose), std::exchange(open_[purpose], 0));
  }
}

}  // namespace weft
