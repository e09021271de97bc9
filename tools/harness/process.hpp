#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/waiting.hpp"
#include "weft/base/result.hpp"

namespace weft::harness {

using Words = std::vector<std::string>;

struct Launch {
  /// The program, as `find_program` takes it, and its arguments.
  Words command;
  std::string folder;
  /// NAME=VALUE, on top of this process's environment. The first of a name counts.
  Words environment;
  /// Gets stdout and stderr.
  std::string output_path;
  /// What messages call it, if not after the program.
  std::string name;
};

/// A child in a process group of its own. It is killed with this object, or with this process.
class Process {
 public:
  static Result<std::unique_ptr<Process>> start(const Launch& launch);

  Process(pid_t id, int input, const Launch& launch);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  /// Its exit status, or 128 plus the signal that ended it. Nothing while it runs.
  std::optional<int> status() const;
  std::optional<int> wait(Clock::duration limit) const;
  /// SIGTERM, and then `wait`.
  std::optional<int> stop(Clock::duration limit) const;
  void signal(int number) const;

  /// Writes a line to its stdin. False if it has gone.
  bool type(const std::string& line) const;
  std::string output() const;
  /// For an error message: how it ended, and the last line that it printed.
  Error failure() const;

  Clock::duration cpu_time() const;
  /// Some thread is running, or waiting for a core or the disk.
  bool is_runnable() const;
  double peak_megabytes() const;

 private:
  pid_t id_;
  int input_;
  std::string name_;
  std::string output_path_;
};

using ProcessPtr = std::unique_ptr<Process>;

/// Adopts descendants that leave their parents, as a daemon does, and kills them when it goes.
/// Every `Process` must have gone before it.
class Subreaper {
 public:
  Subreaper();
  Subreaper(const Subreaper&) = delete;
  Subreaper& operator=(const Subreaper&) = delete;
  ~Subreaper();
};

/// Runs a program to its end and returns what it printed. Any status but 0 is an error.
Result<std::string> output_of(const Launch& launch, Clock::duration limit);

}  // namespace weft::harness
