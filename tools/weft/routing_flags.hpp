#pragma once

#include <string>
#include <variant>
#include <vector>

#include "command.hpp"
#include "weft/config/options.hpp"

namespace weft::cli {

/// The daemon's routing flags, read by the daemon's own configuration code.
class RoutingFlags {
 public:
  RoutingFlags();

  /// They point into this object.
  void declare(std::vector<Argument>& arguments);

  /// Reads the files that the flags name, and no stock ones. `engines` may be empty.
  Result<Options> load(const std::string& engines, std::vector<std::string>& warnings) const;

 private:
  struct Flag {
    std::string names;
    std::string key;
    std::string help;
    std::variant<std::string, bool> value;
  };

  std::string config_file_;
  std::vector<Flag> flags_;
};

}  // namespace weft::cli
