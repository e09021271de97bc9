#pragma once

#include "weft/reactor/gmp_pipeline.hpp"
#include "weft/routing/loop_traffic.hpp"

namespace weft {

/// Another manager's SLs are in no table, and an engine such as lash breaks its loops with them.
/// This asks the master's SA for the SLs of a few paths round a loop that one lane would have.
class LoopInquiry final : private GmpSource {
 public:
  static constexpr std::size_t kPathsForEachTurn = 8;

  enum class Finding : std::uint8_t {
    /// Every turn is taken on one and the same SL.
    kOnOneLevel,
    /// The paths have several SLs, and none was seen to go all the way round.
    kSpreadOverLevels,
    /// The SA left some turn unanswered.
    kUnknown,
  };

  explicit LoopInquiry(GmpPipeline& gmps) : gmps_{gmps} {}

  /// One at a time. `done` may run at once.
  void start(const MadAddress& sa, std::size_t turns, std::vector<LoopPath> paths,
             std::function<void(Finding)> done);

 private:
  bool next_gmp(Gmp& gmp) override;
  void on_gmp_end(const Gmp& gmp, const GmpReply& reply) override;
  Finding finding() const;

  GmpPipeline& gmps_;
  MadAddress sa_;
  std::vector<LoopPath> unasked_;
  unsigned in_flight_ = 0;
  bool has_timed_out_ = false;
  /// By turn: a bit for each SL that it is taken on.
  std::vector<unsigned> levels_;
  std::function<void(Finding)> done_;
};

}  // namespace weft
