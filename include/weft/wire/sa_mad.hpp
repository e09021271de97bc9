#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "weft/wire/link_rate.hpp"
#include "weft/wire/mad.hpp"

namespace weft {

enum class SaAttribute : std::uint16_t {
  kClassPortInfo = 0x01,
  kNotice = 0x02,
  kInformInfo = 0x03,
  kNodeRecord = 0x11,
  kPortInfoRecord = 0x12,
  kSlToVlRecord = 0x13,
  kSwitchInfoRecord = 0x14,
  kLftRecord = 0x15,
  kMftRecord = 0x17,
  kSmInfoRecord = 0x18,
  kLinkRecord = 0x20,
  kGuidInfoRecord = 0x30,
  kServiceRecord = 0x31,
  kPKeyTableRecord = 0x33,
  kPathRecord = 0x35,
  kVlArbitrationRecord = 0x36,
  kMcMemberRecord = 0x38,
  kMultiPathRecord = 0x3A,
  kInformInfoRecord = 0xF3,
};

/// The SA's own statuses, beside those in `mad_status`.
namespace sa_status {
inline constexpr std::uint16_t kNoResources = 0x0100;
inline constexpr std::uint16_t kInvalidRequest = 0x0200;
inline constexpr std::uint16_t kNoRecords = 0x0300;
inline constexpr std::uint16_t kTooManyRecords = 0x0400;
inline constexpr std::uint16_t kInvalidGid = 0x0500;
inline constexpr std::uint16_t kInsufficientComponents = 0x0600;
inline constexpr std::uint16_t kDenied = 0x0700;
}  // namespace sa_status

/// Says which fields of a request's record count: one bit for each field, reserved ones included.
using ComponentMask = std::uint64_t;

constexpr ComponentMask component(unsigned bit) { return ComponentMask{1} << bit; }
constexpr bool has_all(ComponentMask mask, ComponentMask bits) { return (mask & bits) == bits; }

/// In a record's `kComponents`, the widths of its fields in bits: a field that is never compared.
constexpr int reserved(int width) { return -width; }

/// Whole bytes in a record of type `Owner`, such as an attribute that it wraps.
template <class Owner, std::size_t Size>
struct BytesField {
  std::size_t first_byte;

  std::span<const std::uint8_t, Size> of(const Owner& record) const {
    return std::span<const std::uint8_t, Size>{record.bytes.data() + first_byte, Size};
  }
  void put(Owner& record, const std::array<std::uint8_t, Size>& bytes) const {
    std::copy_n(bytes.data(), Size, record.bytes.data() + first_byte);
  }
};

/// A GID in a record of type `Owner`.
template <class Owner>
struct GidField {
  unsigned offset;

  constexpr Gid of(const Owner& record) const {
    return {record.get(Field<Owner, std::uint64_t>{offset, 64}),
            record.get(Field<Owner, Guid>{offset + 64, 64})};
  }
  constexpr void put(Owner& record, Gid gid) const {
    record.set(Field<Owner, std::uint64_t>{offset, 64}, gid.prefix);
    record.set(Field<Owner, Guid>{offset + 64, 64}, gid.guid);
  }
};

constexpr bool is_multicast(Gid gid) { return gid.prefix >> 56 == 0xFF; }

/// A byte that holds a selector and an MTU, rate or lifetime. Each half has its component bit.
template <class Owner>
struct SelectedField {
  unsigned offset;
  unsigned selector_bit;

  constexpr Field<Owner, Selector> selector() const { return {offset, 2}; }
  constexpr Field<Owner, std::uint8_t> value() const { return {offset + 2, 6}; }
  constexpr ComponentMask value_component() const { return component(selector_bit + 1); }
  constexpr ComponentMask components() const { return component(selector_bit) | value_component(); }

  constexpr std::uint8_t of(const Owner& record) const { return record.get(value()); }
  /// Answers always say "exactly".
  constexpr void put(Owner& record, std::uint8_t code) const {
    record.set(selector(), Selector::kExactly).set(value(), code);
  }
  /// A request asks for something only if its mask has both halves.
  constexpr Demand demand(const Owner& record, ComponentMask mask) const {
    return has_all(mask, components()) ? Demand{record.get(selector()), of(record)} : Demand{};
  }
};

/// What precedes the records in every MAD of the SA class.
struct SaHeader : Layout<SaHeader, 56> {
  static constexpr std::uint8_t kVersion = 2;
  /// The room for records in one MAD; more needs RMPP.
  static constexpr std::size_t kDataSize = Mad::kSize - kSize;

  static constexpr At<std::uint8_t> kBaseVersion{0, 8};
  static constexpr At<MadClass> kClass{8, 8};
  static constexpr At<std::uint8_t> kClassVersion{16, 8};
  static constexpr At<Method> kMethod{24, 8};
  static constexpr At<bool> kIsResponse{24, 1};
  static constexpr At<std::uint16_t> kStatus{32, 16};
  static constexpr At<std::uint64_t> kTransactionId{64, 64};
  static constexpr At<std::uint32_t> kTransactionIdLow{96, 32};
  static constexpr At<SaAttribute> kAttribute{128, 16};
  static constexpr At<std::uint32_t> kModifier{160, 32};

  static constexpr At<std::uint8_t> kRmppVersion{192, 8};
  static constexpr At<std::uint8_t> kRmppType{200, 8};
  static constexpr At<std::uint8_t> kRmppFlags{213, 3};
  static constexpr At<std::uint32_t> kRmppSegment{224, 32};
  static constexpr At<std::uint32_t> kRmppLength{256, 32};
  static constexpr std::uint8_t kRmppData = 1;
  static constexpr std::uint8_t kRmppActive = 0x1;
  static constexpr std::uint8_t kRmppFirst = 0x2;
  static constexpr std::uint8_t kRmppLast = 0x4;

  static constexpr At<SecretKey> kSmKey{288, 64};
  /// The distance between records, in units of eight bytes.
  static constexpr At<std::uint16_t> kAttributeOffset{352, 16};
  static constexpr At<ComponentMask> kComponentMask{384, 64};

  static SaHeader request(Method method, SaAttribute attribute) {
    return SaHeader{}
        .set(kBaseVersion, 1)
        .set(kClass, MadClass::kSubnetAdministration)
        .set(kClassVersion, kVersion)
        .set(kMethod, method)
        .set(kAttribute, attribute);
  }
};

}  // namespace weft
