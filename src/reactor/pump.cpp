#include "reactor/pump.hpp"

#include <infiniband/umad.h>
#include <pthread.h>

#include <utility>

namespace weft {

Pump::Pump(EventLoop& loop, int descriptor)
    : loop_{loop}, descriptor_{descriptor}, thread_{[this] { run(); }} {}

Pump::~Pump() {
  {
    const std::lock_guard lock{mutex_};
    stopping_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void Pump::when_readable(Task task) {
  {
    const std::lock_guard lock{mutex_};
    task_ = std::move(task);
  }
  changed_.notify_one();
}

void Pump::run() {
  // Nothing can interrupt the wait, so this is also the longest that stopping takes.
  constexpr int kWaitMs = 8;
  pthread_setname_np(pthread_self(), "weft-pump");
  std::unique_lock lock{mutex_};
  while (true) {
    changed_.wait(lock, [this] { return stopping_ || task_; });
    if (stopping_) return;
    lock.unlock();
    const bool readable = umad_poll(descriptor_, kWaitMs) == 0;
    lock.lock();
    if (readable) loop_.post(std::exchange(task_, nullptr));
  }
}

}  // namespace weft
