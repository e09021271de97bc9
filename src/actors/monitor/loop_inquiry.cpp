#include "actors/monitor/loop_inquiry.hpp"

#include <bit>
#include <numeric>

#include "weft/wire/path_query.hpp"

namespace weft {

void LoopInquiry::start(const MadAddress& sa, std::size_t turns, std::vector<LoopPath> paths,
                        std::function<void(Finding)> done) {
  if (paths.empty() || !is_unicast(sa.lid) ||
      !gmps_.open_class({MadClass::kSubnetAdministration})) {
    return done(Finding::kUnknown);
  }
  sa_ = sa;
  unasked_ = std::move(paths);
  levels_.assign(turns, 0);
  has_timed_out_ = false;
  done_ = std::move(done);
  gmps_.wake(*this);
}

// The SA has a fabric to serve, so few questions wait there at a time.
bool LoopInquiry::next_gmp(Gmp& gmp) {
  constexpr unsigned kMostInFlight = 4;
  if (unasked_.empty() || in_flight_ == kMostInFlight) return false;
  const LoopPath path = unasked_.back();
  unasked_.pop_back();
  ++in_flight_;
  gmp = {path_query(0, path.source, path.destination), sa_, path.turn};
  return true;
}

void LoopInquiry::on_gmp_end(const Gmp& gmp, const GmpReply& reply) {
  --in_flight_;
  has_timed_out_ |= reply.end == MadEnd::kTimedOut;
  if (has_timed_out_) unasked_.clear();
  if (reply.answered()) {
    const auto path = PathRecord::from(std::span{reply.mad.bytes}.subspan(SaHeader::kSize));
    levels_[gmp.tag] |= 1U << path.get(PathRecord::kServiceLevel);
  }
  if (!unasked_.empty()) return gmps_.wake(*this);
  if (in_flight_ == 0) std::exchange(done_, nullptr)(finding());
}

LoopInquiry::Finding LoopInquiry::finding() const {
  const unsigned at_all = std::reduce(levels_.begin(), levels_.end(), ~0U, std::bit_and{});
  const unsigned at_any = std::reduce(levels_.begin(), levels_.end(), 0U, std::bit_or{});
  if (at_all != 0) return Finding::kOnOneLevel;
  return std::popcount(at_any) > 1 && !has_timed_out_ ? Finding::kSpreadOverLevels
                                                      : Finding::kUnknown;
}

}  // namespace weft
