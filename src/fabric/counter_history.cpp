#include "weft/fabric/counter_history.hpp"

#include <algorithm>

namespace weft {
namespace {

bool is_blind_to_errors(const PortReading& reading) {
  return std::ranges::any_of(kLinkErrorCounters,
                             [&](PortCounter each) { return reading.is_stuck(each); });
}

/// Counters should stop at their maximum, but some 32-bit data counters wrap round instead.
float bytes_per_second(const PortReading& last, const PortReading& fresh, PortCounter counter) {
  constexpr std::uint64_t kNarrowRange = std::uint64_t{1} << 32;
  const std::uint64_t before = last.value(counter);
  std::uint64_t now = fresh.value(counter);
  if (now < before && before < kNarrowRange && before > kNarrowRange / 4 * 3 &&
      !last.is_stuck(counter))
    now += kNarrowRange;
  const float seconds = std::chrono::duration<float>{fresh.read_at - last.read_at}.count();
  if (now < before || fresh.is_stuck(counter) || seconds <= 0) return -1;
  return static_cast<float>(now - before) * kBytesPerDataUnit / seconds;
}

}  // namespace

bool CounterAbilities::has(PortCounter counter) const {
  if (counter == PortCounter::kQp1Dropped) return (mask & performance::kHasQp1Dropped) != 0;
  if (counter == PortCounter::kTransmitWait) return (mask & performance::kHasTransmitWait) != 0;
  return counter < PortCounter::kUnicastTransmitPackets || (mask & performance::kExtended) != 0;
}

void decode_counters(const std::uint8_t* data, bool is_extended, CounterAbilities abilities,
                     PortReading& reading) {
  const std::size_t first =
      is_extended && !abilities.has_wide_errors() ? index_of(PortCounter::kTransmitData) : 0;
  for (std::size_t index = first; index < kPortCounters; ++index) {
    const auto counter = static_cast<PortCounter>(index);
    const Bits field = is_extended ? kCounterLayouts[index].wide() : kCounterLayouts[index].narrow;
    if (field.width == 0 || !abilities.has(counter)) continue;
    const std::uint64_t most = std::min<std::uint64_t>(
        UINT64_MAX >> (64 - field.width), index < kErrorCounters ? UINT32_MAX : UINT64_MAX);
    const std::uint64_t value = std::min(field.read(data), most);
    const std::uint32_t bit = PortReading::bit_of(counter);
    reading.known |= bit;
    reading.stuck = value == most ? reading.stuck | bit : reading.stuck & ~bit;
    if (index < kErrorCounters) {
      reading.errors[index] = static_cast<std::uint32_t>(value);
    } else {
      reading.traffic[index - kErrorCounters] = value;
    }
  }
}

void continue_from(const PortReading& last, bool may_have_rebooted, PortReading& fresh) {
  if (last.known == 0) return;
  const auto has_fallen = [&](PortCounter counter) {
    return fresh.value(counter) < last.value(counter);
  };
  const auto rise = [&](PortCounter counter) {
    return fresh.value(counter) - (has_fallen(counter) ? 0 : last.value(counter));
  };
  if (may_have_rebooted &&
      (has_fallen(PortCounter::kTransmitData) || has_fallen(PortCounter::kLinkDowned) ||
       std::ranges::any_of(kLinkErrorCounters, has_fallen)))
    return;
  fresh.sent = bytes_per_second(last, fresh, PortCounter::kTransmitData);
  fresh.received = bytes_per_second(last, fresh, PortCounter::kReceiveData);
  fresh.link_downs = last.link_downs;
  fresh.link_downs.add(rise(PortCounter::kLinkDowned));
  // A link makes errors as it goes down and trains again, and may have a new cable afterwards.
  const bool was_down = rise(PortCounter::kLinkDowned) > 0;
  if (!was_down || !is_blind_to_errors(fresh)) fresh.link_errors = last.link_errors;
  if (was_down) return;
  for (const PortCounter counter : kLinkErrorCounters) fresh.link_errors.add(rise(counter));
}

void start_window(PortReading& reading) {
  reading.link_downs.start_window();
  // A link whose counter has run full cannot be seen to get better.
  if (!is_blind_to_errors(reading)) reading.link_errors.start_window();
}

}  // namespace weft
