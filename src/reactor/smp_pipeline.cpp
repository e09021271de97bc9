#include "weft/reactor/smp_pipeline.hpp"
#include "weft/wire/directed_smp.hpp"

#include <algorithm>
#include <utility>

namespace weft {
namespace {

using Place = OpenSmp::Place;

constexpr unsigned kTurnsPerPump = 256;
/// After this process has been held up, many SMPs look overdue whose answers are about to be read.
constexpr std::chrono::milliseconds kPauseBeforeCopy{1};
constexpr std::uint32_t kMostCopies = 64;
constexpr std::uint32_t kCopiesPerLoss = 4;
constexpr std::uint16_t kAnswersAlone = 256;
/// A slow device's attempts wait up to this many times as long as others'.
constexpr int kMostTimeoutStretch = 8;

std::uint32_t widest_window(std::uint32_t asked) {
  return asked == 0 ? SmpPipeline::kMaxFabricWindow
                    : std::min(asked, SmpPipeline::kMaxFabricWindow);
}

/// A switch writes a table for each pair of ports, which OpenSM allows half a second.
bool is_slow_by_nature(const Smp& smp) {
  constexpr std::uint32_t kAllInputsOrOutputs = 0x3'0000;
  return smp.method == Method::kSet && smp.attribute == AttributeId::kSlToVlTable &&
         (smp.modifier & kAllInputsOrOutputs) != 0;
}

/// Whether a healthy device answers it about as fast as any other. A program answers SMInfo.
bool is_prompt_by_nature(const Smp& smp) {
  return smp.attribute != AttributeId::kSmInfo && !is_slow_by_nature(smp);
}

/// NodeInfo may go by any link and SMInfo is a program's to answer, so both are often overtaken.
bool reads_state(const Smp& smp) {
  return smp.method == Method::kGet && smp.attribute != AttributeId::kNodeInfo &&
         smp.attribute != AttributeId::kSmInfo;
}

bool answers(const Mad& mad, const Smp& smp) {
  // A device may clear the modifier's top bit, by which PortInfo asks for extended speeds.
  return mad.get(Mad::kClassVersion) == 1 && mad.get(Mad::kMethod) == Method::kGetResponse &&
         mad.get(Mad::kAttribute) == smp.attribute &&
         (mad.get(Mad::kModifier) ^ smp.modifier) << 1 == 0;
}

Mad encode_directed(const Smp& smp) {
  Mad mad = directed_smp(smp.method, smp.attribute, smp.path);
  mad.set(Mad::kModifier, smp.modifier).set(Mad::kMKey, smp.m_key);
  std::copy(smp.data.begin(), smp.data.end(), mad.smp_data().begin());
  return mad;
}

}  // namespace

SmpPipeline::SmpPipeline(EventLoop& loop, MadPort& port, Limits limits)
    : loop_{loop},
      table_{loop, port,
             [this](OpenSmp& open) {
               retry_or_end(open);
               pump_soon();
             }},
      window_{widest_window(limits.fabric_window)},
      wire_{loop, std::bind_front(&SmpPipeline::on_overdue, this), [this] { pump(); }},
      gmps_{loop, port,
            [this] { return turns_[0].first != nullptr || wire_.count(Place::kUrgent) > 0; }},
      reroute_timer_{loop.make_timer([this] { resend_on_new_paths(); })},
      copy_timer_{loop.make_timer([this] { copy_the_overdue(); })},
      copies_left_{kMostCopies} {
  set_limits(limits);
  port.listen([this](const Arrival& arrival) { receive(arrival); });
}

void SmpPipeline::set_limits(Limits limits) {
  limits_ = limits;
  window_.set_widest(widest_window(limits.fabric_window));
  gmps_.set_schedule({limits.timeout, limits.retries});
}

void SmpPipeline::on_request(std::function<void(const Mad&, const MadAddress&)> handler) {
  request_handler_ = std::move(handler);
}

void SmpPipeline::wake(SmpSource& source, Urgency urgency) {
  source.turns_[static_cast<std::size_t>(urgency)].wanted = true;
  enlist(source, urgency);
  pump_soon();
}

Duration SmpPipeline::oldest_unanswered(const SmpSource& source) const {
  for (const OpenSmp* open = source.open_.first(); open != nullptr;
       open = source.open_.after(*open)) {
    if (open->source_epoch == source.epoch_) return loop_.now() - open->opened();
  }
  return Duration::zero();
}

void SmpPipeline::enlist(SmpSource& source, Urgency urgency) {
  const auto level = static_cast<std::size_t>(urgency);
  SmpSource::Turn& turn = source.turns_[level];
  if (turn.listed || !turn.wanted) return;
  turn.listed = true;
  TurnList& list = turns_[level];
  if (source.is_hurried_ && list.first != nullptr) {
    turn.next = std::exchange(list.first, &source);
    return;
  }
  turn.next = nullptr;
  (list.first == nullptr ? list.first : list.last->turns_[level].next) = &source;
  list.last = &source;
}

// Background SMPs take one place at most, so that one that gets no answer delays no repair.
bool SmpPipeline::has_room(const SmpSource& source, Urgency urgency) const {
  if (source.spread_) return true;
  if (urgency == Urgency::kBackground) return source.in_flight() == 0;
  const bool is_first = source.turns_[static_cast<std::size_t>(urgency)].in_flight == 0;
  const bool may_overlap = source.answers_until_overlap_ == 0 && !window_.one_per_device();
  return source.in_flight() < kDeviceWindow && (is_first || may_overlap);
}

void SmpPipeline::pump_soon() {
  if (std::exchange(pump_is_due_, true)) return;
  loop_.post([this] { pump(); });
}

void SmpPipeline::pump() {
  pump_is_due_ = true;  // what the sources wake meanwhile is served by this loop
  unsigned turns = 0;
  while (turns < kTurnsPerPump && take_turn()) ++turns;
  pump_is_due_ = false;
  if (turns == kTurnsPerPump) pump_soon();
  gmps_.pump();
}

bool SmpPipeline::take_turn() {
  const bool window_has_room = wire_.size() < window_.size();
  // Most resends are to silent devices, so they get only a quarter of the window.
  if (window_has_room && wire_.first_queued() != nullptr &&
      wire_.count(Place::kResent) * 4 < window_.size()) {
    resend(*wire_.first_queued());
    return true;
  }
  if (table_.is_full()) return false;
  if (window_has_room) return offer_turn(Urgency::kUrgent) || offer_turn(Urgency::kBackground);
  // A window that is full of other SMPs may be waiting for silent devices, which an answer to this
  // one would show.
  return wire_.count(Place::kUrgent) == 0 && wire_.size() == window_.size() && wire_.size() > 1 &&
         offer_turn(Urgency::kUrgent);
}

bool SmpPipeline::offer_turn(Urgency urgency) {
  const auto level = static_cast<std::size_t>(urgency);
  SmpSource* source = turns_[level].first;
  if (source == nullptr) return false;
  SmpSource::Turn& turn = source->turns_[level];
  turns_[level].first = turn.next;
  turn.listed = false;
  if (!has_room(*source, urgency)) return true;  // the end of one of its SMPs enlists it again

  OpenSmp& open = table_.open();
  open.smp = {};
  turn.wanted = false;
  if (!source->next_smp(urgency, open.smp)) {
    table_.close(open);
    source->is_hurried_ = source->is_hurried_ && urgency != Urgency::kUrgent;
    return true;
  }
  turn.wanted = true;
  ++turn.in_flight;
  source->open_.push_back(open);
  open.source = source;
  open.source_epoch = source->epoch_;
  open.urgency = urgency;
  // One that is older than the device's last answer is no longer in its queue.
  const OpenSmp& oldest = *source->open_.first();
  open.overlapped = !source->spread_ && &oldest != &open && oldest.order > source->last_answered_;
  open.was_sent = open.was_copied = open.copy_holds_place = false;
  if (is_slow_by_nature(open.smp)) source->send_alone_for(1);
  if (slow_path_ && !source->spread_ && slow_path_->first == open.smp.path) {
    source->answer_time_ = std::exchange(slow_path_, std::nullopt)->second;
  }
  if (source->silent_) {
    table_.begin(open, loop_.now());
    wire_.queue(open, false);
  } else {
    transmit(open, urgency == Urgency::kUrgent ? Place::kUrgent : Place::kBackground);
    table_.begin(open, open.last_sent());
  }
  enlist(*source, urgency);
  return true;
}

void SmpPipeline::resend(OpenSmp& open) {
  const Smp before = open.smp;
  if (open.source_epoch != open.source->epoch_ || !open.source->renew_smp(open.smp)) {
    return end(open, {MadEnd::kWithdrawn});
  }
  if (open.smp != before) open.forget_sends();
  if (open.was_sent) ++counts_.retries;
  transmit(open, Place::kResent);
}

void SmpPipeline::transmit(OpenSmp& open, Place place) {
  const bool is_set = open.smp.method == Method::kSet;
  ++(is_set ? counts_.sets : counts_.gets);
  if (is_set && open.smp.attribute == AttributeId::kLinearForwardingTable) ++counts_.lft_sets;
  open.was_sent = true;
  open.copy_at.reset();
  wire_.enter(open, place);
  Mad mad = encode_directed(open.smp);
  table_.send(open, mad, {}, schedule_for(open), open.smp.attempt);
  if (open.sends() == 1) open.first_order = open.order;
}

// Retries would only lengthen the queue of a device that is known to be slow.
RetrySchedule SmpPipeline::schedule_for(const OpenSmp& open) const {
  const auto usual = is_slow_by_nature(open.smp) ? std::max(limits_.long_timeout, limits_.timeout)
                                                 : limits_.timeout;
  const auto needed = std::chrono::ceil<std::chrono::milliseconds>(2 * open.source->answer_time_);
  return {std::clamp(needed, usual, usual * kMostTimeoutStretch), limits_.retries};
}

void SmpPipeline::receive(const Arrival& arrival) {
  if (arrival.bytes.size() < Mad::kHeaderSize) return;
  const Mad mad = Mad::from(arrival.bytes);
  const MadClass mad_class = mad.get(Mad::kClass);
  if (!is_smp_class(mad_class)) return gmps_.receive(mad, arrival);
  const bool has_data = arrival.bytes.size() >= Mad::kSize / 2;
  if (!arrival.timed_out && !mad.get(Mad::kIsResponse)) {
    if (request_handler_ && has_data) request_handler_(mad, arrival.from);
    return;
  }
  OpenSmp* open = mad_class == MadClass::kDirectedSmp ? table_.find(mad) : nullptr;
  if (open == nullptr) return;
  const bool pump_was_due = std::exchange(pump_is_due_, true);
  if (!arrival.timed_out && has_data && answers(mad, open->smp)) {
    take_response(*open, mad);
  } else if (open->sends_since(mad) == 0 && open->place != Place::kQueued) {
    retry_or_end(*open);
  }
  if (!pump_was_due) pump();
}

void SmpPipeline::take_response(OpenSmp& open, const Mad& mad) {
  const bool is_to_last_send = open.sends_since(mad) == 0;
  const std::uint64_t served = is_to_last_send ? open.order : open.first_order;
  std::uint64_t& last_served = open.source->last_served_;
  last_served = std::max(last_served, served);
  // What it shows may be older than what the device has since taken or reported.
  const bool is_outdated = served < last_served && reads_state(open.smp);
  if (is_outdated && !is_to_last_send) return;
  wire_.put_aside(open);
  open.copy_at.reset();
  learn_from_answer(open, is_to_last_send);
  if (is_outdated) {
    open.forget_sends();
    table_.clear_due(open);
    return wire_.queue(open, true);
  }
  const std::uint16_t status = mad.get(Mad::kDirectedStatus);
  if ((status & mad_status::kBusy) != 0) return table_.pause(open, open.smp.attempt);
  SmpReply reply{status == 0 ? MadEnd::kAnswered : MadEnd::kRefused, status};
  std::copy_n(mad.smp_data().begin(), reply.data.size(), reply.data.begin());
  end(open, reply);
}

void SmpPipeline::learn_from_answer(OpenSmp& open, bool is_to_last_send) {
  SmpSource& source = *open.source;
  const TimePoint now = loop_.now();
  source.silent_ = false;
  source.last_answered_ = open.order;
  if (source.answers_until_overlap_ > 0) --source.answers_until_overlap_;
  if (is_to_last_send) wire_.on_answer(open, now);
  // Its later sends are still at the device, ahead of whatever comes next.
  if (!is_to_last_send) source.send_alone_for(kAnswersAlone);
  if (!is_prompt_by_nature(open.smp)) return;

  const Duration taken =
      is_to_last_send ? now - open.last_sent() : (now - open.first_sent()) * open.sends();
  const bool is_prompt = taken <= wire_.patience();
  // A slow device counts once, in case all are as slow.
  if (is_prompt || source.answer_time_ <= wire_.patience()) wire_.sample_round_trip(taken);
  if (!source.spread_) {
    source.answer_time_ = std::max(taken, source.answer_time_ * 3 / 4);
  } else if (taken > limits_.timeout) {
    slow_path_ = {open.smp.path, taken};
  }
  window_.on_answer(open.overlapped);
  if (is_prompt && is_to_last_send && open.sends() > 1) learn_from_loss(open);
}

// The same SMP by the same path has now been answered at once, so its device is neither silent
// nor slow: it was lost.
void SmpPipeline::learn_from_loss(const OpenSmp& open) {
  SmpSource& source = *open.source;
  copies_left_ = std::min(copies_left_ + kCopiesPerLoss, kMostCopies);
  if (open.overlapped) source.send_alone_for(kAnswersAlone);
  if (std::exchange(source.lossy_round_, window_.round()) == window_.round() && !source.spread_) {
    return;
  }
  open.overlapped ? window_.on_overlap_loss() : window_.on_loss(open.first_sent(), loop_.now());
}

void SmpPipeline::end(OpenSmp& open, const SmpReply& reply) {
  SmpSource& source = *open.source;
  wire_.put_aside(open);
  free_place_of_copy(open);
  source.open_.erase(open);
  --source.turns_[static_cast<std::size_t>(open.urgency)].in_flight;
  if (open.was_copied) open.smp.attempt = std::max(open.smp.attempt, 1U);
  table_.close(open);  // nothing reuses it before the next turn
  if (open.source_epoch == source.epoch_) source.on_smp_end(open.smp, reply);
  if (!source.spread_ && !source.open_.empty()) copy_if_room(*source.open_.first());
  enlist(source, Urgency::kUrgent);
  enlist(source, Urgency::kBackground);
}

void SmpPipeline::on_overdue(OpenSmp& open, bool is_overtaken) {
  if ((!is_overtaken && !window_.has_lately_lost()) || open.smp.attempt > 0 ||
      limits_.retries == 0 || open.was_copied || open.source->silent_ ||
      !is_prompt_by_nature(open.smp) ||
      loop_.now() - open.last_sent() <= 2 * open.source->answer_time_) {
    return;
  }
  open.copy_at = loop_.now() + kPauseBeforeCopy;
  if (!copy_timer_->is_set()) copy_timer_->fire_after(kPauseBeforeCopy);
}

void SmpPipeline::copy_the_overdue() {
  const TimePoint now = loop_.now();
  for (OpenSmp& open : table_.entries()) {
    if (!open.is_open() || !open.copy_at) continue;
    if (*open.copy_at > now && !copy_timer_->is_set()) copy_timer_->fire_after(kPauseBeforeCopy);
    copy_if_room(open);
  }
  pump_soon();
}

// An early copy mends a loss in milliseconds, and tells it from a sick device. It takes a place in
// the device's window, since the first may still be there.
void SmpPipeline::copy_if_room(OpenSmp& open) {
  SmpSource& source = *open.source;
  if (!open.copy_at || loop_.now() < *open.copy_at || open.source_epoch != source.epoch_ ||
      copies_left_ == 0)
    return;
  if (!source.spread_ && source.in_flight() >= kDeviceWindow) return;
  --copies_left_;
  ++source.copies_;
  open.copy_at.reset();
  open.was_copied = open.copy_holds_place = true;
  wire_.queue(open, true);
}

void SmpPipeline::free_place_of_copy(OpenSmp& open) {
  if (std::exchange(open.copy_holds_place, false)) --open.source->copies_;
}

void SmpPipeline::retry_or_end(OpenSmp& open) {
  SmpSource& source = *open.source;
  open.copy_at.reset();
  if (open.smp.attempt >= limits_.retries) {
    source.silent_ = !source.spread_;
    ++counts_.unanswered;
    return end(open, {MadEnd::kTimedOut});
  }
  ++open.smp.attempt;
  table_.clear_due(open);
  wire_.queue(open, false);
  free_place_of_copy(open);
  enlist(source, Urgency::kUrgent);
}

void SmpPipeline::retry_rerouted() {
  // The caller is in the middle of handling a reply, and must not be called back yet.
  if (!std::exchange(reroute_is_due_, true)) loop_.post([this] { resend_on_new_paths(); });
}

void SmpPipeline::resend_on_new_paths() {
  reroute_is_due_ = false;
  const TimePoint now = loop_.now();
  Duration next_wait = Duration::max();
  for (OpenSmp& open : table_.entries()) {
    if (!open.is_open() || open.place == Place::kQueued) continue;
    const SmpSource& source = *open.source;
    if (open.source_epoch != source.epoch_ || source.path_now(open.smp) == open.smp.path) continue;
    // It may have got through before its path broke, and a copy would overfill the device.
    const Duration wait =
        open.last_sent() + std::max(4 * round_trip(), 2 * source.answer_time_) - now;
    if (wait > Duration::zero() && !source.spread_) {
      next_wait = std::min(next_wait, wait);
      continue;
    }
    open.copy_at.reset();
    open.was_copied = true;
    table_.clear_due(open);
    wire_.queue(open, open.smp.attempt == 0);
  }
  if (next_wait != Duration::max()) reroute_timer_->fire_after(next_wait);
  pump_soon();
}

}  // namespace weft
