#pragma once

#include <algorithm>
#include <string>

namespace weft {

/// An empty string with room for about `size` bytes, whose memory returns to the system with it.
///
/// glibc keeps freed blocks of up to 32 MiB for the thread that used them, but maps a larger one by
/// itself. Pages that are never written cost nothing.
inline std::string room_for_text(std::size_t size) {
  constexpr std::size_t kWorthReturning = std::size_t{256} << 10;
  constexpr std::size_t kAlwaysMapped = std::size_t{33} << 20;
  std::string text;
  text.reserve(size < kWorthReturning ? size : std::max(size, kAlwaysMapped));
  return text;
}

}  // namespace weft
