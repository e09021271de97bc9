#pragma once

#include <string>
#include <vector>

#include "weft/base/result.hpp"
#include "weft/routing/routes.hpp"

namespace weft::live {

struct LiveSettings {
  /// Empty: the first port with a link.
  std::string port_guid;
  bool ask_sa = false;
};

/// The tables that the switches hold now. It sends nothing but Gets.
Result<Routes> read_live_routes(const LiveSettings& settings, std::vector<std::string>& warnings);

}  // namespace weft::live
