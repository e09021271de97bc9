#pragma once

#include <memory>
#include <string>
#include <vector>

#include "weft/actors/subnet_manager.hpp"
#include "weft/control/fabric_monitor.hpp"
#include "weft/control/socket.hpp"
#include "weft/reactor/handler_time.hpp"

namespace weft {

/// What only the daemon around the manager knows.
struct DaemonFacts {
  std::string version;
  std::string port;
  std::string config_file;
  std::vector<std::string> problems;
  HandlerTime longest_handler;
};

/// Of a reload that was not refused.
struct ReloadReport {
  std::vector<std::string> notices;
  /// The changed settings that are not in force as they were given.
  std::vector<std::string> unapplied;
};

struct DaemonHooks {
  std::function<DaemonFacts()> facts;
  /// Reads the files again, and then calls back: the manager has the new options, or they are
  /// refused.
  std::function<void(std::function<void(const Result<ReloadReport>&)>)> reload;
  /// Says what a reload of this file, or of the usual one, would do.
  std::function<void(std::string, std::function<void(const Result<std::string>&)>)> plan;
};

/// Answers the control socket's requests, each a line of JSON with a `command`, its `arguments` and
/// its `flags`. A failure is answered with an `error`. It lives on the reactor, and leaves to the
/// workers whatever grows with the fabric.
class ControlCommands {
 public:
  ControlCommands(EventLoop& loop, Workers& workers, SubnetManager& manager, FabricMonitor& monitor,
                  DaemonHooks daemon);
  ~ControlCommands();

  void handle(std::string_view request, const ControlReply& reply);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace weft
