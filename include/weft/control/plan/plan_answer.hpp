#pragma once

#include <string>
#include <string_view>

#include "weft/config/configuration.hpp"
#include "weft/control/plan/forecast.hpp"

namespace weft {

/// What `weft plan` shows, as a line of JSON. `occasion` is "takeover" or "reload".
std::string plan_answer(std::string_view occasion, const Configuration& configuration,
                        const Forecast& forecast);

/// The same for a reload of `running`, from `file` unless that is empty. It blocks.
Result<std::string> plan_reload(Configuration running, const std::string& file,
                                const Places& places, const SubnetView& view, Parallel& parallel);

}  // namespace weft
