#include "weft/wire/mgid.hpp"

#include <arpa/inet.h>
#include <endian.h>

#include <array>

namespace weft::mgid {

std::optional<Gid> parse(std::string_view text) {
  std::array<std::uint64_t, 2> halves{};
  if (inet_pton(AF_INET6, std::string{text}.c_str(), halves.data()) != 1) return std::nullopt;
  return Gid{be64toh(halves[0]), Guid{be64toh(halves[1])}};
}

std::string to_string(Gid gid) {
  const std::array<std::uint64_t, 2> halves{htobe64(gid.prefix), htobe64(gid.guid.value())};
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(AF_INET6, halves.data(), text.data(), text.size());
}

}  // namespace weft::mgid
