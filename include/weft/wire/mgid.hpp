#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "weft/wire/ids.hpp"

/// The parts of a multicast GID: ff, flags, scope, a signature and, for IP, a P_Key.
namespace weft::mgid {

inline constexpr std::uint8_t kLinkLocal = 2;
inline constexpr std::uint16_t kIpv4 = 0x401B;
inline constexpr std::uint16_t kIpv6 = 0x601B;
inline constexpr std::uint16_t kAssignedBySa = 0xA01B;
inline constexpr std::uint32_t kIpoibQKey = 0x0B1B;

constexpr std::uint8_t flags(Gid gid) { return gid.prefix >> 52 & 0xF; }
constexpr std::uint8_t scope(Gid gid) { return gid.prefix >> 48 & 0xF; }
constexpr std::uint16_t signature(Gid gid) { return gid.prefix >> 32 & 0xFFFF; }
constexpr bool is_ip(Gid gid) { return signature(gid) == kIpv4 || signature(gid) == kIpv6; }
/// Linux's rdma_cm makes its MGIDs as IPoIB does, but ends the signature in 01.
constexpr bool has_pkey(Gid gid) {
  return is_ip(gid) || signature(gid) == 0x4001 || signature(gid) == 0x6001;
}
constexpr PKey pkey(Gid gid) { return PKey{gid.prefix >> 16}; }

constexpr Gid with_scope(Gid gid, std::uint8_t scope) {
  return {(gid.prefix & ~(std::uint64_t{0xF} << 48)) | std::uint64_t{scope} << 48, gid.guid};
}

constexpr Gid with_pkey(Gid gid, PKey key) {
  return {(gid.prefix & ~std::uint64_t{0xFFFF'0000}) | std::uint64_t{key.value()} << 16, gid.guid};
}

constexpr Gid broadcast(PKey key, std::uint8_t scope = kLinkLocal) {
  return with_scope(with_pkey({0xFF10'401B'0000'0000, Guid{0xFFFF'FFFF}}, key), scope);
}

/// An IPv6 solicited-node group: ff1S:601b:PPPP::1:ffXX:XXXX.
constexpr bool is_solicited_node(Gid gid) {
  return signature(gid) == kIpv6 && (gid.prefix & 0xFFFF) == 0 && gid.guid.value() >> 24 == 0x1FF;
}

/// GIDs are written like IPv6 addresses.
std::optional<Gid> parse(std::string_view text);
std::string to_string(Gid gid);

}  // namespace weft::mgid
