#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "command.hpp"
#include "json.hpp"

namespace weft::cli {

/// How a command finds a running weftsm and talks to it.
struct DaemonLink {
  std::string socket;
  std::string guid;

  /// `others`, then `--socket` and `--guid`.
  std::vector<Argument> arguments(std::vector<Argument> others = {});

  /// Passes on each answer until `take` returns false. A `patience` of zero has no end.
  Result<> listen(const std::vector<std::string>& words, std::chrono::seconds patience,
                  const std::function<bool(const Json&)>& take) const;
  /// `words` are a command and its arguments.
  Result<Json> ask(const std::vector<std::string>& words,
                   std::chrono::seconds patience = std::chrono::seconds{10}) const;
};

/// A JSON string without its quotes, or any other value as it is written.
std::string plain(const Json& value);

/// One sweep in a sentence.
std::string describe_sweep(const Json& sweep);

}  // namespace weft::cli
