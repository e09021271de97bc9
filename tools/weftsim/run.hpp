#pragma once

#include <string>
#include <vector>

#include "model/fabric.hpp"
#include "weft/fabric/generators.hpp"
#include "weftsim/console.hpp"

namespace weft::sim {

struct RunOptions {
  std::string fabric;
  GeneratorOptions generator;
  model::Conditions conditions;
  /// Empty: the fabric's first node.
  std::string port;
  /// Empty: one in a private temporary directory.
  std::string socket;
  std::string stats_file;
  bool watches_traffic = false;
  /// Empty: serve until a signal comes.
  std::vector<std::string> command;
};

/// Returns the command's exit status, as a shell would.
Result<int> run_model(const RunOptions& options);

/// Sends a `Console` command to the model at `socket`.
Result<Reply> ask_model(const std::string& socket, const std::vector<std::string>& words);

/// Replaces this process with `command`, attached at `attachment`. Returns only if that fails.
Error exec_attached(const std::string& socket, const std::string& attachment,
                    const std::vector<std::string>& command);

}  // namespace weft::sim
