#include "config/policy/words.hpp"

#include "weft/base/text.hpp"

namespace weft::policy_words {

std::string shown(std::string_view text) {
  constexpr std::size_t kLongest = 60;
  return fmt::format("\"{}{}\"", printable(text.substr(0, kLongest)),
                     text.size() > kLongest ? "..." : "");
}

Result<std::uint64_t> number(std::string_view text, std::string_view what, std::uint64_t least,
                             std::uint64_t most) {
  const auto value = parse_unsigned(text);
  // C reads 0021 as octal, and its author most likely meant hex. Up to 7, all readings agree.
  const bool padded = text.size() > 1 && text[0] == '0' && text[1] >= '0' && text[1] <= '9';
  if (padded && (!value || *value > 7)) {
    return fail("{} {} has a leading zero; write 0x before a hex number", what, shown(text));
  }
  if (value && *value >= least && *value <= most) return *value;
  if (most > 255) {
    return fail("{} must be a number from {:#x} to {:#x}, not {}", what, least, most, shown(text));
  }
  return fail("{} must be a number from {} to {}, not {}", what, least, most, shown(text));
}

Halves cut_at(std::string_view text, char mark) {
  const std::size_t at = text.find(mark);
  if (at == std::string_view::npos) return {trim(text), {}, false};
  return {trim(text.substr(0, at)), trim(text.substr(at + 1)), true};
}

}  // namespace weft::policy_words
