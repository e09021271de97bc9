#include "control/commands/sweep_history.hpp"

namespace weft {

SweepHistory::SweepHistory(EventLoop& loop, Workers& workers, SubnetManager& manager)
    : loop_{loop}, workers_{workers}, manager_{manager} {
  manager.observe(*this);
}

void SweepHistory::on_sweep(const SweepRecord& record) {
  const auto started = std::chrono::system_clock::now() - (loop_.now() - record.started);
  history_.push_back(std::make_shared<const DatedSweep>(DatedSweep{record, started}));
  if (history_.size() > kKept) history_.pop_front();
  if (followers_.empty()) return;
  const std::string line = as_line(sweep_fields(*history_.back()));
  std::erase_if(followers_, [&line](const ControlReply& follower) { return !follower(line); });
}

void SweepHistory::list(const ControlReply& reply, bool follow) {
  workers_.compute(
      [kept = std::vector(history_.begin(), history_.end())] { return sweeps_answer(kept); },
      reply);
  if (follow) add_follower(followers_, reply);
}

void SweepHistory::when_settled(Waiter waiter) {
  waits_.push_back({std::move(waiter), loop_.now(), last()});
  settle_timer_->fire_after(Duration{0});
}

void SweepHistory::end_waits() {
  for (Wait& wait : std::exchange(waits_, {})) {
    const DatedSweepPtr sweep = last() != wait.sweep_before ? last() : nullptr;
    if (manager_.is_idle() || (sweep && sweep->record.started >= wait.since)) {
      wait.waiter(sweep);
    } else {
      waits_.push_back(std::move(wait));
    }
  }
  if (!waits_.empty()) settle_timer_->fire_after(std::chrono::milliseconds{2});
}

}  // namespace weft
