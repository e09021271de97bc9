#pragma once

#include <algorithm>
#include <cstdint>

#include "weft/reactor/event_loop.hpp"

namespace weft {

/// How hard the fabric can be driven, as learnt from answers and losses.
class FabricWindow {
 public:
  explicit FabricWindow(std::uint32_t widest) : widest_{widest}, size_{widest} {}

  std::uint32_t size() const { return size_; }
  /// A device has lately dropped the second of two SMPs, so others probably would too.
  bool one_per_device() const { return answers_until_overlap_ > 0; }
  /// An SMP that has been overtaken and is older than this is probably lost.
  Duration patience() const { return std::max<Duration>(8 * round_trip_, kLeastPatience); }
  /// An SMP that is younger than this may still be in its device's queue.
  Duration time_to_clear() const { return 4 * round_trip_; }

  void on_answer(Duration round_trip) {
    round_trip_ += (round_trip - round_trip_) / 16;
    if (answers_until_overlap_ > 0) --answers_until_overlap_;
    count_outcome();
  }

  void on_loss(bool overlapped) {
    if (overlapped) answers_until_overlap_ = kAnswersAfterOverlapLoss;
    ++losses_;
    count_outcome();
  }

 private:
  static constexpr Duration kLeastPatience = std::chrono::milliseconds{2};
  static constexpr std::uint32_t kAnswersAfterOverlapLoss = 16384;
  static constexpr std::uint32_t kOutcomesPerRound = 128;

  // Only heavy loss means congestion; a narrower window would not cure a bad cable.
  void count_outcome() {
    if (++outcomes_ < kOutcomesPerRound) return;
    const bool congested = losses_ * 5 > outcomes_;
    size_ = std::clamp(congested ? size_ / 2 : size_ + size_ / 8 + 1, 1U, widest_);
    outcomes_ = losses_ = 0;
  }

  std::uint32_t widest_;
  std::uint32_t size_;
  std::uint32_t outcomes_ = 0;
  std::uint32_t losses_ = 0;
  std::uint32_t answers_until_overlap_ = 0;
  Duration round_trip_{};
};

}  // namespace weft
