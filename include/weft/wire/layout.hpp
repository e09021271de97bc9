#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

namespace weft {

/// A big-endian run of bits, counted from the top bit of byte 0. It spans at most eight bytes.
struct Bits {
  unsigned offset;
  unsigned width;

  [[gnu::always_inline]] constexpr std::uint64_t read(const std::uint8_t* bytes) const {
    return (load(bytes) >> spare_bits()) & mask();
  }

  [[gnu::always_inline]] constexpr void write(std::uint8_t* bytes, std::uint64_t value) const {
    std::uint64_t word = load(bytes) & ~(mask() << spare_bits());
    word |= (value & mask()) << spare_bits();
#pragma GCC unroll 8
    for (unsigned at = end_byte(); at > offset / 8; --at, word >>= 8) {
      bytes[at - 1] = static_cast<std::uint8_t>(word);
    }
  }

 private:
  constexpr unsigned end_byte() const { return (offset + width + 7) / 8; }
  constexpr unsigned spare_bits() const { return end_byte() * 8 - offset - width; }
  constexpr std::uint64_t mask() const { return ~std::uint64_t{0} >> (64 - width); }

  [[gnu::always_inline]] constexpr std::uint64_t load(const std::uint8_t* bytes) const {
    std::uint64_t word = 0;
#pragma GCC unroll 8
    for (unsigned at = offset / 8; at < end_byte(); ++at) word = word << 8 | bytes[at];
    return word;
  }
};

/// A field of `Owner` that reads as a `T`: an integer, a bool, an enum or an `Id`.
template <class Owner, class T>
struct Field : Bits {
  constexpr Field(unsigned bit_offset, unsigned bit_width) : Bits{bit_offset, bit_width} {}
};

/// Wire bytes with typed access. Bytes that no field names survive a read, change and write.
template <class Self, std::size_t Size>
struct Layout {
  template <class T>
  using At = Field<Self, T>;
  static constexpr std::size_t kSize = Size;

  std::array<std::uint8_t, Size> bytes{};

  /// Short input is padded with zeros and long input is cut.
  static Self from(std::span<const std::uint8_t> source) {
    Self self;
    std::copy_n(source.begin(), std::min(source.size(), Size), self.bytes.begin());
    return self;
  }

  template <class T>
  [[gnu::always_inline]] constexpr T get(At<T> field) const {
    return static_cast<T>(field.read(bytes.data()));
  }

  template <class T>
  [[gnu::always_inline]] constexpr Self& set(At<T> field, std::type_identity_t<T> value) {
    if constexpr (std::is_class_v<T>) {
      field.write(bytes.data(), value.value());
    } else {
      field.write(bytes.data(), static_cast<std::uint64_t>(value));
    }
    return static_cast<Self&>(*this);
  }

  friend bool operator==(const Self& left, const Self& right) { return left.bytes == right.bytes; }
};

}  // namespace weft
