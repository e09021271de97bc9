#pragma once

#include <functional>
#include <memory>

#include "weft/base/time.hpp"

namespace weft {

using Task = std::function<void()>;

/// Runs its task on the loop's thread. Once cancelled, set again or destroyed, it does not fire
/// for an earlier setting.
class Timer {
 public:
  virtual ~Timer() = default;
  virtual void fire_after(Duration delay) = 0;
  virtual void cancel() = 0;
  virtual bool is_set() const = 0;
};

/// One thread's work and clock: Asio in the daemon, virtual time in the fabric model.
/// Stop a loop before destroying the objects that its posted tasks refer to.
class EventLoop {
 public:
  virtual ~EventLoop() = default;
  virtual TimePoint now() const = 0;
  /// The only method that other threads may call. Tasks run in the order posted.
  virtual void post(Task task) = 0;
  virtual std::unique_ptr<Timer> make_timer(Task task) = 0;
};

}  // namespace weft
