#pragma once

#include <fmt/format.h>

#include <filesystem>
#include <string>

namespace weft {

/// The name of the shared memory that holds the marks of a manager with this cache folder.
inline std::string marks_name(const std::string& cache_folder, std::string_view port) {
  std::error_code ignored;
  const auto file = std::filesystem::weakly_canonical(cache_folder + "/weft-state", ignored);
  return fmt::format("/weft-{}-{:x}", port, std::filesystem::hash_value(file));
}

}  // namespace weft
