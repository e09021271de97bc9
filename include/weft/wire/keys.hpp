#pragma once

#include "weft/wire/ids.hpp"

namespace weft {

/// OpenSM's default SM_Key and SA key, which any host can guess.
inline constexpr SecretKey kWellKnownKey{1};

}  // namespace weft
