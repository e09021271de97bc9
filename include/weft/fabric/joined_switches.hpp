#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

namespace weft {

/// Which switches the links taken so far have joined. Each group is led by its lowest number.
class JoinedSwitches {
 public:
  explicit JoinedSwitches(std::size_t count) : leaders_(count) {
    std::iota(leaders_.begin(), leaders_.end(), std::uint32_t{0});
  }

  /// False if they were joined already.
  bool join(std::uint32_t a, std::uint32_t b) {
    a = leader(a);
    b = leader(b);
    leaders_[std::max(a, b)] = std::min(a, b);
    return a != b;
  }

  std::uint32_t leader(std::uint32_t member) {
    while (leaders_[member] != member) member = leaders_[member] = leaders_[leaders_[member]];
    return member;
  }

 private:
  std::vector<std::uint32_t> leaders_;
};

}  // namespace weft
