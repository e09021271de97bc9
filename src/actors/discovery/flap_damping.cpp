#include "actors/discovery/flap_damping.hpp"

#include <spdlog/spdlog.h>

namespace weft {
namespace {

using namespace std::chrono_literals;

// Losses count while each comes soon after the last.
constexpr Duration kFlapMemory = 60s;
constexpr unsigned kLossesOfAFlappingLink = 3;
constexpr Duration kHoldTime = 600ms;
constexpr Duration kLongHoldTime = 1400ms;
constexpr std::chrono::seconds kFirstFlapPenalty = 5s;
constexpr unsigned kFlapPenaltyDoublings = 7;
constexpr Duration kProbationOfANewLink = 2s;
// The links of a switch that reboots are seen to go within this time of the sign that it did.
constexpr Duration kRebootSpan = 1s;

}  // namespace

void FlapDamping::note_loss(const DeviceActor& one, PortNum port, const DeviceActor& other,
                            PortNum other_port) {
  const Link link = link_between(one, port, other, other_port);
  const TimePoint now = loop_.now();
  for (const CableEnd& end : {link.first, link.second}) {
    const auto reboot = reboots_.find(end.port_guid);
    if (reboot != reboots_.end() && now < reboot->second + kRebootSpan) return;
  }
  forget_old_if_due();
  History& history = histories_[link];
  history.last_loss = now;
  if (++history.losses < kLossesOfAFlappingLink) return;
  const unsigned doublings = history.losses - kLossesOfAFlappingLink;
  const auto penalty = kFirstFlapPenalty * (1 << std::min(doublings, kFlapPenaltyDoublings));
  history.damped_until = now + penalty;
  history.is_new = false;
  if (doublings <= kFlapPenaltyDoublings) {
    spdlog::warn(
        "The link from {} port {} to {} port {} is flapping; routes will avoid it for {} s",
        one.label(), port, other.label(), other_port, penalty.count());
  }
}

void FlapDamping::note_new(const Link& link) {
  if (is_damped(link)) return;
  History& history = histories_[link];
  history.damped_until = loop_.now() + kProbationOfANewLink;
  history.is_new = true;
}

void FlapDamping::end_probation(const Link& link) {
  const auto found = histories_.find(link);
  if (found != histories_.end() && found->second.is_new) found->second.damped_until = loop_.now();
}

void FlapDamping::note_reboot(Guid switch_guid) {
  const TimePoint now = reboots_[switch_guid] = loop_.now();
  for (auto& [link, history] : histories_) {
    const bool is_its_link =
        link.first.port_guid == switch_guid || link.second.port_guid == switch_guid;
    if (!is_its_link || history.losses == 0 || history.last_loss + kRebootSpan < now) continue;
    history.last_loss = now - 2 * kRebootSpan;  // the other end's reboot must not excuse another
    if (--history.losses < kLossesOfAFlappingLink) history.damped_until = now;
  }
}

void FlapDamping::forget_old_if_due() {
  const TimePoint now = loop_.now();
  if (now < next_forgetting_) return;
  next_forgetting_ = now + kRebootSpan;
  std::erase_if(reboots_, [now](const auto& entry) { return entry.second + kRebootSpan < now; });
  std::erase_if(histories_, [now](const auto& entry) {
    return std::max(entry.second.last_loss, entry.second.damped_until) + kFlapMemory < now;
  });
}

Duration FlapDamping::hold_time(const Link& link, bool is_new) const {
  const auto found = histories_.find(link);
  const unsigned losses = found != histories_.end() ? found->second.losses : 0;
  if (losses > kLossesOfAFlappingLink) return kLongHoldTime;
  return is_new || losses >= kLossesBeforeHolding ? kHoldTime : Duration::zero();
}

bool FlapDamping::is_damped(const Link& link) const {
  const auto found = histories_.find(link);
  return found != histories_.end() && found->second.damped_until > loop_.now();
}

}  // namespace weft
