#pragma once

#include "weft/wire/sm_info.hpp"

namespace weft {

/// Anyone may claim to be a manager, so two Wefts never show each other their SM_Key to learn
/// whether they share it. Each puts a keyed hash of both GUIDs in the unused end of SMInfo.
void add_key_proof(std::span<std::uint8_t, 64> sm_info, SecretKey key, Guid receiver);
bool has_key_proof(std::span<const std::uint8_t, 64> sm_info, SecretKey key, Guid receiver);

}  // namespace weft
