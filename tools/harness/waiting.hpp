#pragma once

#include <chrono>
#include <functional>

namespace weft::harness {

using Clock = std::chrono::steady_clock;

/// Polls until `condition` holds. False if `limit` passes or the process is interrupted first.
[[nodiscard]] bool wait_until(const std::function<bool()>& condition, Clock::duration limit);

/// Makes SIGINT, SIGQUIT, SIGTERM, SIGHUP and SIGPIPE end all waits instead of the process, so that
/// destructors get to stop children and remove files.
void catch_interruptions();

/// The signal that was caught, or 0.
int interruption();

}  // namespace weft::harness
