#pragma once

#include <deque>
#include <memory>
#include <string>

#include "model/fabric.hpp"

namespace spdlog {
class logger;
}

namespace weft::sim {

enum class TraceLevel : std::uint8_t {
  /// The last lines are kept, for a failure to show.
  kQuiet,
  /// Weft's log and the faults are printed as they happen.
  kEvents,
  /// So is every SMP that an agent serves.
  kSmps,
};

/// The story of one run in virtual time. While it lives, Weft's log goes here.
class Trace {
 public:
  Trace(model::Fabric& fabric, TraceLevel level);
  Trace(const Trace&) = delete;
  ~Trace();

  /// Tells of something that the simulation did.
  template <class... Args>
  void say(fmt::format_string<Args...> format, Args&&... args) {
    add("***", fmt::format(format, std::forward<Args>(args)...));
  }
  void add(std::string_view speaker, std::string_view text);

  /// With the SMPs: prints each switch's links and LFT.
  void show_switches();
  /// Hears each line of Weft's log.
  std::function<void(std::string_view)> on_log;

  /// What has not been printed yet, as far back as it is kept.
  std::string tail() const;
  /// Equal for equal runs.
  std::uint64_t digest() const { return digest_; }

 private:
  model::Fabric& fabric_;
  TraceLevel level_;
  std::shared_ptr<spdlog::logger> usual_logger_;
  std::deque<std::string> lines_;
  std::uint64_t digest_ = 0;
};

}  // namespace weft::sim
