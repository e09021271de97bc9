#pragma once

#include <string>
#include <vector>

#include "config/key_table.hpp"

namespace weft {

/// The lines of an `opensm.conf`, with keys in lower case.
Result<std::vector<Assignment>> read_assignments(const std::string& path);

/// Stores each value in turn in the table's settings, and fills in the configuration's `keys` and
/// `notices`.
Result<> apply_assignments(const std::vector<Assignment>& assignments,
                           const std::vector<KeySection>& table, const Places& places,
                           Configuration& configuration);

/// Whether `path` is the file `name` in one of the stock folders.
bool is_stock_path(std::string_view path, std::string_view name, const Places& places);

}  // namespace weft
