#include "weft/wire/dr_path.hpp"

namespace weft {

std::string DrPath::to_string() const {
  std::string text = "0";
  for (const unsigned exit : exits()) text += fmt::format(",{}", exit);
  return text;
}

}  // namespace weft
