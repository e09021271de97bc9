#pragma once

#include "weft/reactor/event_loop.hpp"
#include "weft/reactor/mad_port.hpp"
#include "weft/wire/sa_mad.hpp"

namespace weft::sa {

struct Request {
  SaHeader header;
  std::array<std::uint8_t, SaHeader::kDataSize> data{};
  MadAddress from;
  /// The base LID of the port that sent it, so that a port with many LIDs is still one source.
  Lid source;
  TimePoint arrived;

  Method method() const { return header.get(SaHeader::kMethod); }
  SaAttribute attribute() const { return header.get(SaHeader::kAttribute); }
  bool wants_table() const {
    return method() == Method::kGetTable || method() == Method::kGetMulti;
  }
  bool is_change() const { return method() == Method::kSet || method() == Method::kDelete; }
};

}  // namespace weft::sa
