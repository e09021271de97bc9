#pragma once

#include <string_view>

#include "harness/process.hpp"

namespace weft::bench {

/// A command line split as a shell would, with quotes and backslashes but no expansion.
Result<harness::Words> command_words(std::string_view line);

}  // namespace weft::bench
