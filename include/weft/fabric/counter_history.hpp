#pragma once

#include "weft/fabric/port_readings.hpp"

namespace weft {

/// What a device's ClassPortInfo says of its counters.
struct CounterAbilities {
  std::uint16_t mask = 0;
  std::uint32_t mask2 = 0;

  bool has_extended() const {
    return (mask & (performance::kExtended | performance::kExtendedWithoutCasts)) != 0;
  }
  /// Then one attribute holds all.
  bool has_wide_errors() const { return has_extended() && (mask2 & performance::kWideErrors) != 0; }
  bool has(PortCounter counter) const;
};

/// Puts the counters that an attribute holds into `reading`. Extended ones are decoded last.
void decode_counters(const std::uint8_t* data, bool is_extended, CounterAbilities abilities,
                     PortReading& reading);

/// Works out the recent errors and the load of `fresh`, from the reading before it.
/// `may_have_rebooted` tells a device that began its counts afresh from one that a tool cleared.
void continue_from(const PortReading& last, bool may_have_rebooted, PortReading& fresh);

/// Lets old errors drop out of the recent counts.
void start_window(PortReading& reading);

}  // namespace weft
