#include "weft/state/journal_streams.hpp"

#include "weft/state/stored_routes.hpp"

namespace weft {
namespace {

// A journal starts afresh once its changes outweigh half its first batch by this much.
constexpr std::size_t kSpareForChanges = std::size_t{1} << 20;
constexpr std::size_t kCostOfABatch = 512;

}  // namespace

JournalSource::Addition JournalSource::add(SubnetState state, const RoutesPtr& routes,
                                           SecretKey sm_key) {
  store_routes(*routes, state);
  if (std::exchange(last_routes_, routes).lock() == routes) {
    state.baseline = last_.baseline;
    state.baseline_blocks = last_.baseline_blocks;
  } else {
    store_baseline(*routes, state);
  }
  const bool is_first = std::exchange(sm_key_, sm_key) != sm_key || room_ < 0;
  if (is_first) last_ = {};
  const JournalBatch batch = encode_changes(last_, state);
  last_ = std::move(state);
  room_ -= static_cast<std::ptrdiff_t>(batch.plain_size + kCostOfABatch);
  if (is_first) {
    journal_ = unique_number();
    offset_ = 0;
    room_ = static_cast<std::ptrdiff_t>(batch.plain_size / 2 + kSpareForChanges);
  }
  Addition addition{.journal = journal_, .is_first = is_first};
  const MirrorSeal seal{sm_key};
  for (const JournalBatch::Frame& frame : batch.frames) {
    append_frame(addition.for_disk, frame.bytes);
    if (frame.is_secret && !is_secret(sm_key)) continue;
    const std::string sealed = seal.seal(frame.bytes, journal_, offset_);
    offset_ += sealed.size();
    append_frame(addition.for_mirror, sealed);
  }
  return addition;
}

Result<JournalReplica::Progress> JournalReplica::take(std::string_view bytes,
                                                      const MirrorSeal& seal) {
  std::string_view rest = unread_.append(bytes);
  const std::size_t batches = reader_.batches();
  std::size_t whole = 0;
  while (const auto sealed = take_frame(rest)) {
    const auto frame = seal.open(*sealed, journal_, offset_);
    if (!frame) return fail("a frame is not sealed with this manager's sm_key");
    const std::size_t before = reader_.batches();
    if (Result<> taken = reader_.take(*frame); !taken) return taken.error();
    offset_ += sealed->size();
    append_frame(frames_, *frame);
    if (reader_.batches() != before) whole = frames_.size();
  }
  unread_ = std::string{rest};
  if (whole == 0) return Progress{};
  Result<SubnetStatePtr> state = reader_.state();
  if (!state) return state.error();
  return Progress{*state, std::exchange(frames_, frames_.substr(whole)).substr(0, whole),
                  batches == 0};
}

}  // namespace weft
