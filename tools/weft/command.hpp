#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "weft/base/result.hpp"
#include "weft/fabric/generators.hpp"

namespace weft::cli {

/// A positional argument or an option. main.cpp hands these to CLI11, which is slow to compile.
struct Argument {
  /// In CLI11's notation: "FABRIC", "--cut" or "-R,--engine".
  std::string name;
  /// Holds the default. A bool is a flag, and a list is an option that may be repeated.
  std::variant<bool*, std::string*, std::vector<std::string>*, unsigned*, std::uint64_t*, double*>
      value;
  std::string help;
  bool required = false;
};

/// One subcommand. Its arguments point into state that `run` keeps alive.
struct Command {
  std::string name;
  std::string summary;
  std::vector<Argument> arguments;
  /// Gets `--json`, which every command has, and returns the exit status. An error is printed for
  /// it, and the status is then `kCannotRun`.
  std::function<Result<int>(bool json)> run;
};

/// The command ran and found something wrong.
inline constexpr int kFoundFault = 1;
inline constexpr int kCannotRun = 2;

/// FABRIC, `--cut`, `--shuffle` and `--seed`, for `load_fabric`. FABRIC is required if it is empty.
std::vector<Argument> fabric_arguments(std::string& fabric, GeneratorOptions& options);

Command gen_command();
Command bench_command();

}  // namespace weft::cli
