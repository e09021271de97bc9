#pragma once

#include <optional>
#include <string>

#include "weft/state/registrations.hpp"
#include "weft/wire/keys.hpp"
#include "weft/wire/mad.hpp"

// A standby fetches the master's journal with single MADs of a vendor class. docs/failover.md
// describes the exchange.

namespace weft {

/// Only then does a seal show who made a frame, or hide what is in it.
inline bool is_secret(SecretKey sm_key) { return sm_key != kWellKnownKey && sm_key != SecretKey{}; }

inline constexpr MadClass kMirrorClass{0x3B};
inline constexpr std::uint32_t kMirrorOui = 0x001405;

/// Get: how far the master has come. Set: it is about to go further.
inline constexpr AttributeId kMirrorStatus{0xFF10};
/// Get: the journal from the offset in the modifier.
inline constexpr AttributeId kMirrorData{0xFF11};

/// A MAD of that class. Its last 32 bytes are unused, since ibsim does not deliver them.
struct MirrorMad : Layout<MirrorMad, Mad::kSize> {
  static constexpr std::size_t kDataSize = 176;

  static constexpr At<std::uint32_t> kOui{296, 24};
  static constexpr At<std::uint64_t> kJournal{320, 64};
  // Status.
  static constexpr At<std::uint64_t> kChallenge{384, 64};
  /// The bytes of the journal that the sender has.
  static constexpr At<std::uint32_t> kLength{448, 32};
  static constexpr At<std::uint64_t> kTerm{512, 64};
  static constexpr At<std::uint64_t> kFabricSerial{576, 64};
  static constexpr At<StoredTime> kNow{640, 64};

  auto data() { return std::span{bytes}.subspan<48, kDataSize>(); }

  Mad as(Method method, AttributeId attribute, std::uint32_t modifier = 0) const;
};

/// Protects a mirror with keys that are derived from the SM_Key.
class MirrorSeal {
 public:
  explicit MirrorSeal(SecretKey sm_key = {});
  /// Derives its keys again if a reload has changed the SM_Key.
  const MirrorSeal& under(SecretKey sm_key);

  /// A status carries a keyed hash of its method and fields.
  Mad sign(Mad status) const;
  bool is_signed(const Mad& status) const;

  /// Encrypts a frame, and binds it to its place in one journal.
  std::string seal(std::string_view frame, std::uint64_t journal, std::size_t offset) const;
  std::optional<std::string> open(std::string_view sealed, std::uint64_t journal,
                                  std::size_t offset) const;

 private:
  SecretKey sm_key_;
  std::array<std::uint8_t, 32> signing_key_;
  std::array<std::uint8_t, 32> sealing_key_;
};

/// For a journal's name or a first challenge, which must never repeat.
std::uint64_t unique_number();

}  // namespace weft
