#pragma once

#include <string>
#include <vector>

#include "weft/base/result.hpp"

namespace weft {

/// One `key value`, from a file or a flag.
struct Assignment {
  std::string key;
  std::string value;
  /// `file:line`, or the flag.
  std::string origin;
};

/// The daemon's arguments, which are OpenSM's.
struct CommandLine {
  enum class Action { kRun, kHelp, kVersion, kWriteConfig };

  Action action = Action::kRun;
  /// Empty: the stock `opensm.conf`, if there is one.
  std::string config_file;
  std::string output_file;
  std::string pid_file;
  bool once = false;
  /// How often `-v` was given.
  unsigned verbosity = 0;
  std::vector<Assignment> assignments;
};

/// Long names also take one dash, or a unique prefix. Not thread-safe, being built on getopt.
Result<CommandLine> parse_command_line(std::vector<std::string> arguments);

}  // namespace weft
