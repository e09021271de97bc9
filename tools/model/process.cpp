#include "model/process.hpp"

#include <utility>

namespace weft::model {

class VirtualLoop::VirtualTimer final : public Timer {
 public:
  VirtualTimer(VirtualLoop& loop, Task task)
      : loop_{loop}, clock_{loop.clock_}, task_{std::make_shared<Task>(std::move(task))} {}
  ~VirtualTimer() override { cancel(); }

  void fire_after(Duration delay) override {
    cancel();
    ticket_ = clock_.after(delay, [this] {
      ticket_.reset();
      const auto task = task_;  // it may destroy this timer
      clock_.running_on = loop_.owner_.device;
      if (!loop_.stopped_) (*task)();
    });
  }

  void cancel() override {
    if (ticket_) clock_.cancel(*ticket_);
    ticket_.reset();
  }

  bool is_set() const override { return ticket_.has_value(); }

 private:
  VirtualLoop& loop_;
  Clock& clock_;
  std::shared_ptr<Task> task_;
  std::optional<Clock::Ticket> ticket_;
};

std::unique_ptr<Timer> VirtualLoop::make_timer(Task task) {
  return std::make_unique<VirtualTimer>(*this, std::move(task));
}

void VirtualLoop::post_after(Duration delay, Task task) {
  if (!stopped_) clock_.after(delay, std::move(task), &owner_);
}

void VirtualLoop::stop() {
  stopped_ = true;
  clock_.cancel_all(owner_);
}

void VirtualWorkers::submit(Task work, Task done) {
  ++running_;
  const Duration span = shortest_job + random_.up_to(longest_job - shortest_job);
  // The work happens part of the way through, so a cancellation may come before it or after.
  const Duration before = random_.up_to(span);
  loop_.post_after(before, std::move(work));
  loop_.post_after(span, [this, done = std::move(done)] {
    --running_;
    done();
  });
}

}  // namespace weft::model
