#pragma once

#include <fmt/core.h>

#include <compare>
#include <concepts>
#include <cstdint>
#include <functional>

namespace weft {

/// A number that does not mix with other kinds of number.
template <class Tag, std::unsigned_integral R>
class Id {
 public:
  using Rep = R;

  constexpr Id() = default;
  template <std::integral Number>
  constexpr explicit Id(Number value) : value_{static_cast<Rep>(value)} {}

  constexpr Rep value() const { return value_; }
  constexpr auto operator<=>(const Id&) const = default;

 private:
  Rep value_{};
};

using Lid = Id<struct LidTag, std::uint16_t>;
using Guid = Id<struct GuidTag, std::uint64_t>;
using PortNum = Id<struct PortNumTag, std::uint8_t>;
using PKey = Id<struct PKeyTag, std::uint16_t>;
/// An M_Key, SM_Key or SA key. It has no formatter, so it cannot reach a log by accident.
using SecretKey = Id<struct SecretKeyTag, std::uint64_t>;

inline constexpr Lid kNoLid{0};
inline constexpr Lid kMaxUnicastLid{0xBFFF};
inline constexpr Lid kFirstMulticastLid{0xC000};
inline constexpr Lid kPermissiveLid{0xFFFF};
inline constexpr PortNum kManagementPort{0};
inline constexpr PortNum kNoPort{0xFF};
inline constexpr PKey kDefaultPKeyFull{0xFFFF};

constexpr bool is_unicast(Lid lid) { return lid != kNoLid && lid <= kMaxUnicastLid; }

struct Gid {
  std::uint64_t prefix = 0;
  Guid guid;

  constexpr auto operator<=>(const Gid&) const = default;
};

namespace detail {
struct PlainFormatter {
  constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
};
}  // namespace detail

}  // namespace weft

template <class Tag, class Rep>
struct std::hash<weft::Id<Tag, Rep>> {
  std::size_t operator()(weft::Id<Tag, Rep> id) const noexcept { return hash<Rep>{}(id.value()); }
};

template <>
struct fmt::formatter<weft::Guid> : weft::detail::PlainFormatter {
  auto format(weft::Guid guid, format_context& context) const {
    return fmt::format_to(context.out(), "{:#018x}", guid.value());
  }
};

template <>
struct fmt::formatter<weft::PKey> : weft::detail::PlainFormatter {
  auto format(weft::PKey key, format_context& context) const {
    return fmt::format_to(context.out(), "{:#06x}", key.value());
  }
};

template <class Number>
requires std::same_as<Number, weft::Lid> || std::same_as<Number, weft::PortNum>
struct fmt::formatter<Number> : weft::detail::PlainFormatter {
  auto format(Number number, format_context& context) const {
    return fmt::format_to(context.out(), "{}", unsigned{number.value()});
  }
};
