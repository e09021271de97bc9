#include "weft/reactor/worker_pool.hpp"

#include <concurrentqueue/concurrentqueue.h>
#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

namespace weft {
namespace {

constexpr unsigned kMostCoresPerLoop = 32;
constexpr unsigned kThreadsForBlockedJobs = 8;

/// One `for_each`. A helper that starts after the last index was taken finds nothing to do, and so
/// never touches the body, which may be gone by then.
struct SharedLoop {
  const std::function<void(std::size_t)>* body = nullptr;
  std::size_t count = 0;
  std::atomic<std::size_t> next{0};
  std::mutex mutex;
  std::condition_variable all_finished;
  std::size_t finished = 0;

  void take_share() {
    std::size_t taken = 0;
    for (std::size_t index = next++; index < count; index = next++, ++taken) (*body)(index);
    if (taken == 0) return;
    const std::lock_guard lock{mutex};
    finished += taken;
    if (finished == count) all_finished.notify_one();
  }

  void wait() {
    std::unique_lock lock{mutex};
    all_finished.wait(lock, [this] { return finished == count; });
  }
};

struct FinishedJobs {
  moodycamel::ConcurrentQueue<Task> queue;
  /// Jobs in the queue. Whoever raises it from zero wakes the reactor.
  std::atomic<std::size_t> count{0};

  void deliver() {
    for (std::size_t left = count.exchange(0); left != 0;) {
      if (Task done; queue.try_dequeue(done)) {
        --left;
        if (done) done();
      }
    }
  }
};

}  // namespace

struct WorkerPool::Parts {
  struct Worker {
    std::condition_variable wake;
    bool woken = false;
    std::thread thread;
  };

  Parts(EventLoop& reactor, Settings given) : loop{reactor}, settings{given} {
    if (settings.cores == 0) {
      settings.cores = std::clamp(std::thread::hardware_concurrency(), 1U, kMostCoresPerLoop);
    }
  }

  void start(Task task) {
    std::unique_lock lock{mutex};
    tasks.push_back(std::move(task));
    if (!idle.empty()) {
      // The thread that ran last has the warmest cache and heap.
      Worker& worker = *idle.back();
      idle.pop_back();
      worker.woken = true;
      lock.unlock();
      worker.wake.notify_one();
    } else if (!stopping && workers.size() < settings.cores + kThreadsForBlockedJobs) {
      Worker& worker = workers.emplace_back();
      worker.thread = std::thread{[this, &worker] { serve(worker); }};
    }
  }

  void serve(Worker& self) {
    pthread_setname_np(pthread_self(), settings.background ? "weft-background" : "weft-worker");
    if (const sched_param none{}; settings.background) sched_setscheduler(0, SCHED_IDLE, &none);
    std::unique_lock lock{mutex};
    while (!stopping || !tasks.empty()) {
      if (tasks.empty()) {
        self.woken = false;
        idle.push_back(&self);
        self.wake.wait(lock, [&] { return self.woken || stopping; });
        continue;
      }
      Task task = std::move(tasks.front());
      tasks.pop_front();
      lock.unlock();
      task();
      task = nullptr;
      lock.lock();
    }
  }

  void report(Task done) {
    finished->queue.enqueue(std::move(done));
    if (finished->count++ != 0) return;
    loop.post([weak = std::weak_ptr{finished}] {
      if (const auto jobs = weak.lock()) jobs->deliver();
    });
  }

  EventLoop& loop;
  Settings settings;
  std::shared_ptr<FinishedJobs> finished = std::make_shared<FinishedJobs>();

  std::mutex mutex;
  std::deque<Task> tasks;
  std::deque<Worker> workers;
  std::vector<Worker*> idle;
  bool stopping = false;
};

WorkerPool::WorkerPool(EventLoop& loop, Settings settings)
    : parts_{std::make_unique<Parts>(loop, settings)} {}

WorkerPool::~WorkerPool() {
  {
    const std::lock_guard lock{parts_->mutex};
    parts_->stopping = true;
  }
  for (Parts::Worker& worker : parts_->workers) worker.wake.notify_one();
  for (Parts::Worker& worker : parts_->workers) worker.thread.join();
}

void WorkerPool::submit(Task work, Task done) {
  parts_->start([parts = parts_.get(), work = std::move(work), done = std::move(done)]() mutable {
    work();
    parts->report(std::exchange(done, nullptr));
  });
}

void WorkerPool::for_each(std::size_t count, const std::function<void(std::size_t)>& body) {
  const std::size_t threads = std::min<std::size_t>(parts_->settings.cores, count);
  if (threads <= 1) return Parallel::for_each(count, body);
  const auto shared = std::make_shared<SharedLoop>();
  shared->body = &body;
  shared->count = count;
  for (std::size_t helper = 1; helper < threads; ++helper) {
    parts_->start([shared] { shared->take_share(); });
  }
  shared->take_share();
  shared->wait();
}

}  // namespace weft
