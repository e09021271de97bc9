#include "harness/waiting.hpp"

#include <algorithm>
#include <csignal>
#include <thread>

namespace weft::harness {
namespace {

volatile std::sig_atomic_t caught_signal = 0;

}  // namespace

bool wait_until(const std::function<bool()>& condition, Clock::duration limit) {
  using std::chrono::milliseconds;
  const Clock::time_point deadline = Clock::now() + limit;
  for (milliseconds pause{1}; !condition(); pause = std::min(2 * pause, milliseconds{20})) {
    if (interruption() != 0 || Clock::now() >= deadline) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

void catch_interruptions() {
  for (const int number : {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGPIPE}) {
    // Under nohup, SIGHUP stays ignored.
    const auto before = std::signal(number, [](int caught) { caught_signal = caught; });
    if (number == SIGHUP && before == SIG_IGN) std::signal(number, SIG_IGN);
  }
}

int interruption() { return caught_signal; }

}  // namespace weft::harness
