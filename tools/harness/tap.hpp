#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace weft::harness {

/// An LFT Set by directed route that a switch has answered.
struct TappedWrite {
  std::int64_t time;
  std::uint16_t block;
  std::uint8_t hop_count;
  std::array<std::uint8_t, 64> ports;
  std::array<std::uint8_t, 64> path;
};

/// The SMPs that have reached ibsim, in a sparse file that the tap inside it and the harness both
/// map. Times are nanoseconds on the steady clock.
struct TapCounters {
  static constexpr const char* kFileVariable = "WEFT_TAP_FILE";

  std::atomic<std::uint64_t> gets;
  std::atomic<std::uint64_t> sets;
  std::atomic<std::uint64_t> lft_sets;
  std::atomic<std::int64_t> last_smp;
  std::atomic<std::int64_t> last_set;

  std::atomic<bool> is_recording;
  std::atomic<std::uint64_t> recorded;
  /// A ring, with room to write each table of the largest fabric twice.
  std::array<TappedWrite, std::size_t{1} << 22> writes;
};

}  // namespace weft::harness
