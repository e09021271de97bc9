#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "weft/wire/ids.hpp"

namespace weft {

/// A directed route: the port to leave by at each hop. No hops is the local port.
class DrPath {
 public:
  static constexpr std::size_t kMaxHops = 63;

  DrPath() = default;
  /// At most `kMaxHops` of them.
  explicit DrPath(std::span<const std::uint8_t> exits)
      : hops_{static_cast<std::uint8_t>(exits.size())} {
    std::copy(exits.begin(), exits.end(), exits_.begin());
  }

  /// One hop further, or nothing if an SMP cannot go that far.
  std::optional<DrPath> through(PortNum exit) const {
    if (hops_ == kMaxHops) return std::nullopt;
    DrPath longer = *this;
    longer.exits_[longer.hops_++] = exit.value();
    return longer;
  }

  std::span<const std::uint8_t> exits() const { return {exits_.data(), hops_}; }

  /// As `smpquery -D` takes it: "0,1,17".
  std::string to_string() const;

  bool operator==(const DrPath&) const = default;

 private:
  std::uint8_t hops_ = 0;
  std::array<std::uint8_t, kMaxHops> exits_{};
};

}  // namespace weft
