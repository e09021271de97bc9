#include "routing/verifier/checks.hpp"

namespace weft::verifier {

Tracer::Tracer(const Survey& survey, const Routes& routes, const TurnOrder* order)
    : survey_{survey}, routes_{routes}, order_{order} {}

Finding Tracer::trace(Lid lid) {
  if (block_index_ != lid.value() / kLidsPerBlock) {
    block_index_ = lid.value() / kLidsPerBlock;
    blocks_.resize(survey_.size());
    for (SwitchIndex at = 0; at < survey_.size(); ++at) {
      blocks_[at] = &table_of(routes_, at).block(block_index_);
    }
  }
  const Delivery delivery = survey_.deliveries[lid.value()];
  steps_.resize(survey_.size());
  for (SwitchIndex at = 0; at < survey_.size(); ++at) {
    const std::uint8_t port = (*blocks_[at])[lid.value() % kLidsPerBlock];
    steps_[at] = {.next = survey_.beyond(at, port), .ends_at = at};
    if (steps_[at].next != kNoSwitch) continue;
    steps_[at].fate = at == delivery.at && port == delivery.port ? Fate::kArrives : Fate::kDropped;
  }

  Finding finding{lid};
  for (SwitchIndex from = 0; from < survey_.size(); ++from) {
    if (!survey_.present(from)) continue;
    follow(from);
    const Step& step = steps_[from];
    const std::uint32_t hosts = survey_.hosts_on[from];
    finding.off_order |= step.turns_wrongly;
    finding.off_order_between_hosts |= step.turns_wrongly && hosts > 0 && delivery.to_host();
    if (step.fate == Fate::kArrives) continue;
    const LostRoute lost{from, lid, step.ends_at, step.fate == Fate::kCircles};
    finding.has_dead_end |= !lost.loops;
    if (lost.loops && !finding.circle) finding.circle = lost;
    if (!cabled_together(from, delivery.at)) {
      finding.crosses_a_split = true;
      continue;
    }
    const std::uint32_t senders = hosts - (from == delivery.at && delivery.to_host() ? 1 : 0);
    finding.lost_from_hosts += senders;
    ++finding.lost_from_switches;
    if (senders > 0 && !finding.host_example) finding.host_example = lost;
    if (!finding.switch_example) finding.switch_example = lost;
  }
  return finding;
}

bool Tracer::is_split() {
  SwitchIndex first = kNoSwitch;
  for (SwitchIndex at = 0; at < survey_.size(); ++at) {
    if (!survey_.present(at)) continue;
    if (first == kNoSwitch) first = at;
    if (!cabled_together(at, first)) return true;
  }
  return false;
}

void Tracer::follow(SwitchIndex from) {
  SwitchIndex end = from;
  for (; steps_[end].fate == Fate::kUnknown; end = steps_[end].next) {
    steps_[end].fate = Fate::kOnTrail;
    trail_.push_back(end);
  }
  // A circle cannot obey any order.
  if (steps_[end].fate == Fate::kOnTrail) {
    steps_[end].fate = Fate::kCircles;
    steps_[end].turns_wrongly = order_ != nullptr;
  }
  for (; !trail_.empty(); trail_.pop_back()) {
    Step& step = steps_[trail_.back()];
    const Step onward = steps_[step.next];
    step.fate = onward.fate;
    step.ends_at = onward.ends_at;
    step.turns_wrongly = onward.turns_wrongly || (order_ && onward.next != kNoSwitch &&
                                                  !is_up(*order_, trail_.back(), step.next) &&
                                                  is_up(*order_, step.next, onward.next));
  }
}

bool Tracer::cabled_together(SwitchIndex one, SwitchIndex other) {
  if (islands_.empty()) islands_.assign(survey_.size(), kNoSwitch);
  if (islands_[other] == kNoSwitch) {
    islands_[other] = other;
    for (std::vector<SwitchIndex> open{other}; !open.empty();) {
      const SwitchIndex at = open.back();
      open.pop_back();
      for (std::size_t port = 1; port < survey_.port_count(at); ++port) {
        const SwitchIndex next = survey_.beyond(at, port);
        if (next == kNoSwitch || islands_[next] != kNoSwitch) continue;
        islands_[next] = other;
        open.push_back(next);
      }
    }
  }
  return islands_[one] == islands_[other];
}

}  // namespace weft::verifier
