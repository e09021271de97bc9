#pragma once

#include <cstdint>

#include "weft/reactor/event_loop.hpp"

namespace weft::model {

/// SplitMix64. Unlike <random>'s distributions, it gives the same run with every standard library.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_{seed} {}

  std::uint64_t next() {
    std::uint64_t word = state_ += 0x9E37'79B9'7F4A'7C15;
    word = (word ^ (word >> 30)) * 0xBF58'476D'1CE4'E5B9;
    word = (word ^ (word >> 27)) * 0x94D0'49BB'1331'11EB;
    return word ^ (word >> 31);
  }

  std::size_t below(std::size_t count) { return next() % count; }
  unsigned between(unsigned low, unsigned high) {
    return low + static_cast<unsigned>(below(high - low + 1));
  }
  bool chance(double share) {
    return share > 0 && static_cast<double>(next() >> 11) * 0x1p-53 < share;
  }
  Duration up_to(Duration longest) {
    return Duration{below(static_cast<std::size_t>(longest.count()) + 1)};
  }
  /// As likely to be a thousandth of `longest` as to be about that long.
  Duration any_scale_up_to(Duration longest) { return up_to(longest / (1 << below(16))); }

  template <class Items>
  auto pick(const Items& items) {
    return items[below(items.size())];
  }

 private:
  std::uint64_t state_;
};

}  // namespace weft::model
