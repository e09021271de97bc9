#pragma once

#include <string>

namespace weft {

/// The key table, for people.
std::string usage_text();
std::string keys_as_markdown();
std::string flags_as_roff();

}  // namespace weft
