#include "weft/base/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bitset>
#include <charconv>

namespace weft {

// These two are most of a parser's time, and `find_first_of` calls `memchr` for each letter.
std::string_view trim(std::string_view text) {
  const auto is_blank = [](char letter) {
    return letter == ' ' || (letter >= '\t' && letter <= '\r');
  };
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::bitset<256> separates;
  for (const unsigned char letter : separators) separates[letter] = true;
  std::vector<std::string_view> pieces;
  for (std::size_t start = 0, at = 0; at <= text.size(); ++at) {
    if (at < text.size() && !separates[static_cast<unsigned char>(text[at])]) continue;
    if (at > start) {
      if (pieces.empty()) pieces.reserve(8);
      pieces.push_back(text.substr(start, at - start));
    }
    start = at + 1;
  }
  return pieces;
}

bool equals_ignoring_case(std::string_view left, std::string_view right) {
  const auto lower = [](char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
  };
  return std::ranges::equal(left, right, {}, lower, lower);
}

std::optional<std::uint64_t> parse_unsigned(std::string_view text, int base) {
  if ((base == 0 || base == 16) && (text.starts_with("0x") || text.starts_with("0X"))) {
    text.remove_prefix(2);
    base = 16;
  } else if (base == 0) {
    base = text.starts_with('0') ? 8 : 10;
  }
  std::uint64_t value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value, base);
  if (error != std::errc{} || stop != end) return std::nullopt;
  return value;
}

std::string printable(std::string_view text) {
  std::string safe;
  safe.reserve(text.size());
  for (const char letter : text) {
    if (letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\') {
      safe += letter;
    } else {
      safe += fmt::format("\\x{:02x}", static_cast<unsigned char>(letter));
    }
  }
  return safe;
}

}  // namespace weft
