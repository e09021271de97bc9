#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "weft/base/result.hpp"
#include "weft/config/routing_options.hpp"

namespace weft {

/// The paths of the files that steer routing. An empty one is not in use.
struct RoutingFiles {
  std::string roots;
  std::string switch_ids;
  std::string compute_ports;
  std::string io_ports;
  std::string routing_order;
  std::string port_search_order;
  std::string hop_weights;
  std::string unprofiled_ports;
};

/// Fills in what the files say. They are hints, so a file or a line that cannot be read earns only
/// a warning. It also returns each file's first fault, by path.
std::map<std::string, Error> read_routing_files(const RoutingFiles& files, RoutingOptions& options,
                                                std::vector<std::string>& warnings);

/// Takes a list such as `ftree,updn,no_fallback`. An engine that only other subnet managers have
/// is replaced by the nearest one here, with a warning. A name that nobody has is an error, and
/// `options` then holds the rest of the list.
Result<> choose_engines(std::string_view list, RoutingOptions& options,
                        std::vector<std::string>& warnings);

/// Lines of a node GUID and a name, which may be in double quotes.
std::map<Guid, std::string> read_node_names(const std::string& path,
                                            std::vector<std::string>& warnings);

/// Nothing is at this path. A file that is merely unreadable is not absent.
bool is_absent(const std::string& path);

}  // namespace weft
