#include "weft/config/routing_options.hpp"

#include <array>

#include "weft/base/text.hpp"

namespace weft {
namespace {

constexpr std::array<std::string_view, 10> kEngineNames{"auto", "ftree", "updn", "dnup",   "minhop",
                                                        "dor",  "lash",  "sssp", "dfsssp", "file"};

}  // namespace

std::string_view engine_name(Engine engine) {
  return kEngineNames.at(static_cast<std::size_t>(engine));
}

std::optional<Engine> engine_named(std::string_view name) {
  for (std::size_t index = 0; index < kEngineNames.size(); ++index) {
    if (equals_ignoring_case(name, kEngineNames[index])) return static_cast<Engine>(index);
  }
  return std::nullopt;
}

}  // namespace weft
