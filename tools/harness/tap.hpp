#pragma once

#include <atomic>
#include <cstdint>

namespace weft::harness {

/// The SMPs that have reached ibsim, in a file that the tap inside it and the harness both map.
struct TapCounters {
  static constexpr const char* kFileVariable = "WEFT_TAP_FILE";

  std::atomic<std::uint64_t> gets;
  std::atomic<std::uint64_t> sets;
  std::atomic<std::uint64_t> lft_sets;
  /// Nanoseconds on the steady clock.
  std::atomic<std::int64_t> last_smp;
  std::atomic<std::int64_t> last_set;
};

}  // namespace weft::harness
