#include "actors/failover/mirror_client.hpp"

#include "actors/problems.hpp"

namespace weft {
namespace {

constexpr unsigned kMirrorWindow = 16;
constexpr std::size_t kLongestFetch = 2048 * MirrorMad::kDataSize;
// A lost request must not silence the polls for the whole of its retries.
constexpr std::chrono::milliseconds kStatusPatience{100};
// A master that lives for longer than this unheard may have sent a notice in vain.
constexpr std::chrono::milliseconds kLongestUnheardLife{150};

}  // namespace

void MirrorClient::poll(Lid master) {
  master_ = master;
  if (!challenge_ || asked_at_ + kStatusPatience < context_.loop.now()) ask_for_status();
}

void MirrorClient::ask_for_status() {
  challenge_.reset();
  wants_status_ = master_ != kNoLid;
  if (wants_status_) context_.pipeline.gmps().wake(*this);
}

void MirrorClient::pause() {
  if (std::exchange(master_, kNoLid) == kNoLid) return;
  context_.pipeline.gmps().abandon(*this);
  fetch_.reset();
  ask_for_status();
}

void MirrorClient::clear() {
  pause();
  release_on_worker(workers_, std::exchange(mirror_, {}).state);
  release_on_worker(workers_, std::move(replica_));
  journal_ = length_ = decoded_ = 0;
  context_.problems.resolve({Topic::kMirror});
}

void MirrorClient::on_notice(const MadAddress& from) {
  if (from.lid != master_) return;
  mirror_.is_in_doubt = true;
  ask_for_status();
}

void MirrorClient::note_sign_of_life() {
  mirror_.is_in_doubt |= mirror_.heard.ours + kLongestUnheardLife < context_.loop.now();
}

bool MirrorClient::next_gmp(Gmp& gmp) {
  MirrorMad request;
  request.set(MirrorMad::kJournal, journal_);
  gmp.to.lid = master_;
  if (std::exchange(wants_status_, false)) {
    gmp.tag = *(challenge_ = ++last_challenge_);
    asked_at_ = context_.loop.now();
    request.set(MirrorMad::kChallenge, gmp.tag)
        .set(MirrorMad::kLength, static_cast<std::uint32_t>(decoded_));
    const MirrorSeal& seal = seal_.under(context_.options().keys.sm_key);
    gmp.mad = seal.sign(request.as(Method::kGet, kMirrorStatus));
    return true;
  }
  if (!fetch_ || fetch_->has_failed || fetch_->in_flight == kMirrorWindow) return false;
  if (fetch_->asked >= fetch_->bytes.size()) return false;
  gmp.tag = std::exchange(fetch_->asked, fetch_->asked + MirrorMad::kDataSize);
  gmp.mad = request.as(Method::kGet, kMirrorData, static_cast<std::uint32_t>(decoded_ + gmp.tag));
  ++fetch_->in_flight;
  return true;
}

void MirrorClient::on_gmp_end(const Gmp& gmp, const GmpReply& reply) {
  gmp.mad.get(Mad::kAttribute) == kMirrorData ? take_data(gmp, reply) : take_status(gmp, reply);
}

void MirrorClient::take_status(const Gmp& gmp, const GmpReply& reply) {
  if (challenge_ != gmp.tag) return;
  challenge_.reset();
  const MirrorMad status = MirrorMad::from(reply.mad.bytes);
  if (!reply.answered() || status.get(MirrorMad::kChallenge) != gmp.tag ||
      !seal_.under(context_.options().keys.sm_key).is_signed(reply.mad)) {
    return hooks_.on_silence();
  }
  mirror_ = {std::move(mirror_.state),
             status.get(MirrorMad::kTerm),
             status.get(MirrorMad::kFabricSerial),
             {status.get(MirrorMad::kNow), context_.loop.now()}};
  // Any host can forge a mirror then, and false cables would have it sent other ports' keys.
  const KeyOptions& keys = context_.options().keys;
  if (keys.m_key_per_port && !is_secret(keys.sm_key)) return;
  if (const std::uint64_t journal = status.get(MirrorMad::kJournal); journal != journal_) {
    if (fetch_ || is_decoding_) return;
    journal_ = journal;
    decoded_ = 0;
    release_on_worker(workers_, std::exchange(replica_, std::make_shared<JournalReplica>(journal)));
  }
  length_ = std::min<std::size_t>(status.get(MirrorMad::kLength), kMaxJournalBytes);
  fetch_more();
}

void MirrorClient::fetch_more() {
  if (fetch_ || is_decoding_ || !replica_ || length_ <= decoded_ || master_ == kNoLid) return;
  fetch_ = {std::string(std::min(length_ - decoded_, kLongestFetch), '\0')};
  context_.pipeline.gmps().wake(*this);
}

void MirrorClient::take_data(const Gmp& gmp, const GmpReply& reply) {
  Fetch& fetch = *fetch_;
  --fetch.in_flight;
  fetch.has_failed |= !reply.answered();
  if (fetch.has_failed) {
    if (fetch.in_flight == 0) fetch_.reset();  // the next poll starts it again
    return;
  }
  const std::size_t size = std::min(MirrorMad::kDataSize, fetch.bytes.size() - gmp.tag);
  std::copy_n(MirrorMad::from(reply.mad.bytes).data().begin(), size, &fetch.bytes[gmp.tag]);
  if ((fetch.received += size) < fetch.bytes.size()) return context_.pipeline.gmps().wake(*this);
  decode(std::exchange(fetch_, std::nullopt)->bytes);
}

void MirrorClient::decode(std::string bytes) {
  is_decoding_ = true;
  const std::size_t size = bytes.size();
  workers_.compute(
      [replica = replica_, bytes = std::move(bytes), key = context_.options().keys.sm_key] {
        return replica->take(bytes, MirrorSeal{key});
      },
      [this, size, replica = replica_.get()](Result<Decoded> decoded) {
        is_decoding_ = false;
        if (replica != replica_.get()) return;
        if (decoded) decoded_ += size;
        take_decoded(std::move(decoded));
      });
}

void MirrorClient::take_decoded(Result<Decoded> decoded) {
  const auto describe = [&] {
    return "The master's state cannot be mirrored, so a takeover would be slow: " +
           decoded.error().message;
  };
  if (context_.problems.track({Topic::kMirror}, !decoded, describe)) {
    return release_on_worker(workers_, std::move(replica_));
  }
  if (decoded->state) {
    release_on_worker(workers_, std::exchange(mirror_.state, decoded->state));
    hooks_.on_state(*mirror_.state, std::move(decoded->frames), decoded->is_first);
  }
  decoded_ < length_ ? fetch_more() : ask_for_status();
}

}  // namespace weft
