#include "actors/failover/mirror_server.hpp"

namespace weft {
namespace {

constexpr std::chrono::milliseconds kFollowerMemory{500};

}  // namespace

void MirrorServer::end_term() {
  term_ = journal_ = 0;
  std::string{}.swap(sealed_);
  followers_.clear();
}

void MirrorServer::extend(std::uint64_t journal, std::string sealed) {
  if (std::exchange(journal_, journal) == journal) {
    sealed_ += sealed;
  } else {
    sealed_ = std::move(sealed);
  }
}

void MirrorServer::notify() {
  for (const auto& [guid, follower] : followers_) {
    if (!standby(guid)) continue;
    Mad notice = MirrorMad{}.as(Method::kSet, kMirrorStatus);
    context_.pipeline.gmps().respond(notice.set(Mad::kTransactionIdLow, ~++notices_),
                                     follower.address);
  }
}

void MirrorServer::answer(const Mad& request, const MadAddress& from) {
  const DeviceActor* asker = context_.inventory.find(from.lid);
  const AttributeId attribute = request.get(Mad::kAttribute);
  std::optional<Mad> answer;
  if (term_ != 0 && asker != nullptr && election_.can_mirror(asker->guid())) {
    if (attribute == kMirrorStatus) answer = tell_status(asker->guid(), request, from);
    if (attribute == kMirrorData && standby(asker->guid())) answer = tell_data(request);
  }
  Mad response = answer.value_or(
      MirrorMad{}.as(Method::kGetResponse, attribute).set(Mad::kStatus, mad_status::kBadField));
  response.set(Mad::kTransactionId, request.get(Mad::kTransactionId))
      .set(Mad::kModifier, request.get(Mad::kModifier));
  context_.pipeline.gmps().respond(response, from);
}

std::optional<Mad> MirrorServer::tell_status(Guid standby, const Mad& request,
                                             const MadAddress& from) {
  const MirrorSeal& seal = seal_.under(context_.options().keys.sm_key);
  if (!seal.is_signed(request)) return {};
  const MirrorMad asked = MirrorMad::from(request.bytes);
  const TimePoint now = context_.loop.now();
  Follower& follower = followers_.try_emplace(standby, Follower{.complete_at = now}).first->second;
  follower = {from, asked.get(MirrorMad::kJournal), asked.get(MirrorMad::kLength), now,
              follower.complete_at};
  if (follower.journal == journal_ && follower.length == sealed_.size()) follower.complete_at = now;
  return seal.sign(MirrorMad{}
                       .set(MirrorMad::kChallenge, asked.get(MirrorMad::kChallenge))
                       .set(MirrorMad::kJournal, journal_)
                       .set(MirrorMad::kLength, static_cast<std::uint32_t>(sealed_.size()))
                       .set(MirrorMad::kTerm, term_)
                       .set(MirrorMad::kFabricSerial, fabric_serial_)
                       .set(MirrorMad::kNow, stored_time(now))
                       .as(Method::kGetResponse, kMirrorStatus));
}

std::optional<Mad> MirrorServer::tell_data(const Mad& request) const {
  const std::size_t offset = request.get(Mad::kModifier);
  if (MirrorMad::from(request.bytes).get(MirrorMad::kJournal) != journal_) return {};
  if (offset >= sealed_.size()) return {};
  MirrorMad part;
  std::ranges::copy(std::string_view{sealed_}.substr(offset, MirrorMad::kDataSize),
                    part.data().begin());
  return part.as(Method::kGetResponse, kMirrorData);
}

std::optional<StandbyMirror> MirrorServer::standby(Guid guid) const {
  const auto found = followers_.find(guid);
  const TimePoint now = context_.loop.now();
  if (found == followers_.end() || found->second.heard_at + kFollowerMemory < now) return {};
  const Follower& follower = found->second;
  const std::size_t held =
      follower.journal == journal_ ? std::min(follower.length, sealed_.size()) : 0;
  const bool is_current = held > 0 && held == sealed_.size();
  return StandbyMirror{guid, is_current, sealed_.size() - held,
                       is_current ? Duration{} : now - follower.complete_at};
}

std::vector<StandbyMirror> MirrorServer::standbys() const {
  std::vector<StandbyMirror> all;
  for (const auto& [guid, follower] : followers_) {
    if (const auto each = standby(guid); each && election_.can_mirror(guid)) all.push_back(*each);
  }
  return all;
}

}  // namespace weft
