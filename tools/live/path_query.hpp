#pragma once

#include "weft/wire/path_query.hpp"

namespace weft::live {
using weft::path_query;
}  // namespace weft::live
