#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "weft/reactor/event_loop.hpp"
#include "weft/wire/mad.hpp"

namespace weft::fuzz {

// An input is a row of these, each a MAD and how it comes.
struct Step : Layout<Step, 4 + Mad::kSize> {
  static constexpr At<std::uint8_t> kSender{0, 8};
  static constexpr At<std::uint8_t> kPauseMs{8, 8};
  static constexpr At<std::uint8_t> kBytesCut{16, 8};
  static constexpr At<bool> kHasGlobalRoute{24, 1};
  static constexpr At<bool> kTimedOut{25, 1};

  Mad mad() const { return Mad::from(std::span{bytes}.subspan(4)); }
  Duration pause() const { return std::chrono::milliseconds{get(kPauseMs)}; }
};

inline std::vector<Step> steps_in(std::string_view input) {
  constexpr std::size_t kMostSteps = 16;
  std::vector<Step> steps;
  for (std::size_t at = 0; at < input.size() && steps.size() < kMostSteps; at += Step::kSize) {
    const std::string_view piece = input.substr(at, Step::kSize);
    std::copy(piece.begin(), piece.end(), steps.emplace_back().bytes.begin());
  }
  return steps;
}

inline std::string step_of(const Mad& mad, std::uint8_t sender) {
  return std::string{static_cast<char>(sender), 5, 0, 0} +
         std::string{mad.bytes.begin(), mad.bytes.end()};
}

}  // namespace weft::fuzz
