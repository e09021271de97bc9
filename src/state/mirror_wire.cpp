#include "weft/state/mirror_wire.hpp"

#include <sodium.h>

#include "weft/base/assert.hpp"

namespace weft {
namespace {

constexpr std::size_t kFirstSignedByte = 40;
constexpr std::size_t kSignatureOffset = 192;

std::array<std::uint8_t, 32> derive_key(SecretKey sm_key, std::uint64_t purpose) {
  WEFT_ASSERT(sodium_init() >= 0);
  std::array<std::uint8_t, crypto_kdf_KEYBYTES> master{};
  Bits{0, 64}.write(master.data(), sm_key.value());
  std::array<std::uint8_t, 32> key{};
  crypto_kdf_derive_from_key(key.data(), key.size(), purpose, "weftmirr", master.data());
  return key;
}

auto nonce_for(std::uint64_t journal, std::size_t offset) {
  std::array<std::uint8_t, crypto_secretbox_NONCEBYTES> nonce{};
  Bits{0, 64}.write(nonce.data(), journal);
  Bits{64, 64}.write(nonce.data(), offset);
  return nonce;
}

const std::uint8_t* bytes_in(std::string_view text) {
  return reinterpret_cast<const std::uint8_t*>(text.data());
}

}  // namespace

Mad MirrorMad::as(Method method, AttributeId attribute, std::uint32_t modifier) const {
  return Mad::from(MirrorMad{*this}.set(kOui, kMirrorOui).bytes)
      .set(Mad::kBaseVersion, 1)
      .set(Mad::kClass, kMirrorClass)
      .set(Mad::kClassVersion, 1)
      .set(Mad::kMethod, method)
      .set(Mad::kAttribute, attribute)
      .set(Mad::kModifier, modifier);
}

MirrorSeal::MirrorSeal(SecretKey sm_key)
    : sm_key_{sm_key}, signing_key_{derive_key(sm_key, 1)}, sealing_key_{derive_key(sm_key, 2)} {}

const MirrorSeal& MirrorSeal::under(SecretKey sm_key) {
  return sm_key == sm_key_ ? *this : *this = MirrorSeal{sm_key};
}

Mad MirrorSeal::sign(Mad status) const {
  status.bytes[kSignatureOffset - 1] = static_cast<std::uint8_t>(status.get(Mad::kMethod));
  crypto_shorthash_siphashx24(&status.bytes[kSignatureOffset], &status.bytes[kFirstSignedByte],
                              kSignatureOffset - kFirstSignedByte, signing_key_.data());
  return status;
}

bool MirrorSeal::is_signed(const Mad& status) const {
  return crypto_verify_16(&sign(status).bytes[kSignatureOffset], &status.bytes[kSignatureOffset]) ==
         0;
}

std::string MirrorSeal::seal(std::string_view frame, std::uint64_t journal,
                             std::size_t offset) const {
  std::string sealed(frame.size() + crypto_secretbox_MACBYTES, '\0');
  crypto_secretbox_easy(reinterpret_cast<std::uint8_t*>(sealed.data()), bytes_in(frame),
                        frame.size(), nonce_for(journal, offset).data(), sealing_key_.data());
  return sealed;
}

std::optional<std::string> MirrorSeal::open(std::string_view sealed, std::uint64_t journal,
                                            std::size_t offset) const {
  if (sealed.size() < crypto_secretbox_MACBYTES) return {};
  std::string frame(sealed.size() - crypto_secretbox_MACBYTES, '\0');
  const int status = crypto_secretbox_open_easy(
      reinterpret_cast<std::uint8_t*>(frame.data()), bytes_in(sealed), sealed.size(),
      nonce_for(journal, offset).data(), sealing_key_.data());
  return status == 0 ? std::optional{std::move(frame)} : std::nullopt;
}

std::uint64_t unique_number() {
  std::uint64_t number = 0;
  randombytes_buf(&number, sizeof number);
  return number;
}

}  // namespace weft
