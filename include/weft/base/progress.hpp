#pragma once

#include <fmt/format.h>

#include <chrono>
#include <functional>
#include <string>
#include <string_view>

namespace weft {

/// Turns frequent reports of progress into a line for people every few seconds, and so into none
/// for work that is soon done.
inline auto progress_lines(std::function<void(const std::string&)> say) {
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::seconds kInterval{2};
  return [say = std::move(say), due = Clock::now() + kInterval](std::string_view step,
                                                                double share_done) mutable {
    if (Clock::now() < due) return;
    due = Clock::now() + kInterval;
    say(fmt::format("Still routing: {}, {:.0f}% done", step, 100 * share_done));
  };
}

}  // namespace weft
