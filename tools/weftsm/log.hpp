#pragma once

#include <memory>

#include "weft/base/result.hpp"
#include "weft/config/configuration.hpp"

namespace weft {

/// While this lives, spdlog's default logger writes OpenSM's log format from a thread of its own.
/// Callers never wait for the disk: when it falls behind, the oldest lines are dropped and counted.
class Log {
 public:
  static Result<std::unique_ptr<Log>> open(const LogOptions& options);
  virtual ~Log() = default;

  /// Takes the mask and the size limit.
  virtual void reconfigure(const LogOptions& options) = 0;
  virtual void reopen() = 0;
};

}  // namespace weft
