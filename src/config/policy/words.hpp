#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "weft/base/result.hpp"

namespace weft::policy_words {

/// A user's word for a message: quoted, harmless and short.
std::string shown(std::string_view text);

/// A decimal or 0x number within bounds. `what` names it in the error.
Result<std::uint64_t> number(std::string_view text, std::string_view what, std::uint64_t least,
                             std::uint64_t most);

template <class Target>
Result<> read_number(Target& target, std::string_view text, std::string_view what,
                     std::uint64_t least, std::uint64_t most) {
  const auto value = number(text, what, least, most);
  if (!value) return value.error();
  target = static_cast<Target>(*value);
  return {};
}

/// The trimmed text on either side of the first `mark`.
struct Halves {
  std::string_view left;
  std::string_view right;
  bool found = false;
};
Halves cut_at(std::string_view text, char mark);

}  // namespace weft::policy_words
