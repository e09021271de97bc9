#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

std::string_view trim(std::string_view text);

/// The non-empty pieces between separators.
std::vector<std::string_view> split(std::string_view text, std::string_view separators = " \t");

bool equals_ignoring_case(std::string_view left, std::string_view right);

/// The whole of `text` as a number. Base 0 follows C (0x12, 010, 12); base 16 allows a 0x.
std::optional<std::uint64_t> parse_unsigned(std::string_view text, int base = 0);

/// Untrusted text as one harmless line: all but printable ASCII, and `"` and `\`, become \xNN.
std::string printable(std::string_view text);

}  // namespace weft
