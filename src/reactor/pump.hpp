#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

#include "weft/reactor/event_loop.hpp"

namespace weft {

/// Waits for a umad descriptor that epoll refuses, such as those of ibsim's preloaded library.
/// Its thread only waits: the loop does the reading, so nothing is copied or queued on the way.
class Pump {
 public:
  Pump(EventLoop& loop, int descriptor);
  ~Pump();

  /// Posts `task` once there is something to read.
  void when_readable(Task task);

 private:
  void run();

  EventLoop& loop_;
  int descriptor_;
  std::mutex mutex_;
  std::condition_variable changed_;
  Task task_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace weft
