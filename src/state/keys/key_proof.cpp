#include "weft/state/keys/key_proof.hpp"

#include <sodium.h>

namespace weft {
namespace {

constexpr std::size_t kProofSize = crypto_auth_BYTES;

std::array<std::uint8_t, kProofSize> key_proof(Guid sender, Guid receiver, SecretKey key) {
  std::array<std::uint8_t, crypto_auth_KEYBYTES> secret{};
  std::array<std::uint8_t, 16> message{};
  Bits{0, 64}.write(secret.data(), key.value());
  Bits{0, 64}.write(message.data(), sender.value());
  Bits{64, 64}.write(message.data(), receiver.value());
  std::array<std::uint8_t, kProofSize> proof{};
  crypto_auth(proof.data(), message.data(), message.size(), secret.data());
  return proof;
}

}  // namespace

void add_key_proof(std::span<std::uint8_t, 64> sm_info, SecretKey key, Guid receiver) {
  const auto proof = key_proof(SmInfo::from(sm_info).get(SmInfo::kGuid), receiver, key);
  std::copy(proof.begin(), proof.end(), sm_info.last<kProofSize>().begin());
}

bool has_key_proof(std::span<const std::uint8_t, 64> sm_info, SecretKey key, Guid receiver) {
  const auto proof = key_proof(SmInfo::from(sm_info).get(SmInfo::kGuid), receiver, key);
  return crypto_verify_32(proof.data(), sm_info.last<kProofSize>().data()) == 0;
}

}  // namespace weft
