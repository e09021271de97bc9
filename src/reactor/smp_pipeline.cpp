#include "weft/reactor/smp_pipeline.hpp"

#include <algorithm>
#include <utility>

namespace weft {
namespace {

using namespace std::chrono_literals;

constexpr Duration kBackstopPeriod = 20ms;
// The kernel reports timeouts but not all failures. This slack lets its report come first.
constexpr Duration kBackstopSlack = 500ms;
constexpr Duration kBusyPause = 10ms;
constexpr unsigned kTurnsPerPump = 256;

std::uint32_t widest_window(std::uint32_t asked) {
  return asked == 0 ? SmpPipeline::kMaxFabricWindow
                    : std::min(asked, SmpPipeline::kMaxFabricWindow);
}

// Waits double every second attempt, up to eight times the first.
unsigned backoff_factor(const Smp& smp) { return 1U << std::min(smp.attempt / 2, 3U); }

Mad encode_directed(const Smp& smp, std::uint32_t transaction) {
  const auto exits = smp.path.exits();
  Mad mad;
  mad.set(Mad::kBaseVersion, 1)
      .set(Mad::kClass, MadClass::kDirectedSmp)
      .set(Mad::kClassVersion, 1)
      .set(Mad::kMethod, smp.method)
      .set(Mad::kHopCount, static_cast<std::uint8_t>(exits.size()))
      .set(Mad::kTransactionIdLow, transaction)
      .set(Mad::kAttribute, smp.attribute)
      .set(Mad::kModifier, smp.modifier)
      .set(Mad::kMKey, smp.m_key)
      .set(Mad::kDrSlid, kPermissiveLid)
      .set(Mad::kDrDlid, kPermissiveLid);
  std::copy(smp.data.begin(), smp.data.end(), mad.smp_data().begin());
  std::copy(exits.begin(), exits.end(), mad.initial_path().begin() + 1);
  return mad;
}

}  // namespace

SmpPipeline::SmpPipeline(EventLoop& loop, MadPort& port, Limits limits)
    : loop_{loop},
      port_{port},
      limits_{limits},
      window_{widest_window(limits.fabric_window)},
      backstop_{loop.make_timer([this] { check_deadlines(); })},
      resend_timer_{loop.make_timer([this] { resend_on_new_paths(); })},
      slots_(kSlots + 1) {
  for (SlotIndex index = kSlots; index > 0;) free_slots_.push_back(--index);
  port_.listen([this](const Arrival& arrival) { receive(arrival); });
}

void SmpPipeline::set_limits(Limits limits) {
  limits_ = limits;
  window_ = FabricWindow{widest_window(limits.fabric_window)};
}

void SmpPipeline::on_request(std::function<void(const Mad&, const MadAddress&)> handler) {
  request_handler_ = std::move(handler);
}

void SmpPipeline::wake(SmpSource& source, Urgency urgency) {
  source.turns_[static_cast<std::size_t>(urgency)].wanted = true;
  enlist(source, urgency);
  pump_soon();
}

void SmpPipeline::enlist(SmpSource& source, Urgency urgency) {
  const auto level = static_cast<std::size_t>(urgency);
  SmpSource::Turn& turn = source.turns_[level];
  if (turn.listed || !turn.wanted) return;
  turn.listed = true;
  turn.next = nullptr;
  TurnList& list = turns_[level];
  (list.first == nullptr ? list.first : list.last->turns_[level].next) = &source;
  list.last = &source;
}

// Background SMPs take one place at most, so that one that gets no answer delays no repair.
bool SmpPipeline::has_room(const SmpSource& source, Urgency urgency) const {
  if (source.spread_) return true;
  if (urgency == Urgency::kBackground) return source.in_flight() == 0;
  const bool is_first = source.turns_[static_cast<std::size_t>(urgency)].in_flight == 0;
  return source.in_flight() < kDeviceWindow && (is_first || !window_.one_per_device());
}

void SmpPipeline::pump_soon() {
  if (std::exchange(pump_is_due_, true)) return;
  loop_.post([this] { pump(); });
}

void SmpPipeline::pump() {
  pump_is_due_ = true;  // what the sources wake meanwhile is served by this loop
  unsigned turns = 0;
  while (turns < kTurnsPerPump && on_wire_ < window_.size() && !free_slots_.empty() &&
         (offer_turn(Urgency::kUrgent) || offer_turn(Urgency::kBackground))) {
    ++turns;
  }
  pump_is_due_ = false;
  if (turns == kTurnsPerPump) pump_soon();
}

bool SmpPipeline::offer_turn(Urgency urgency) {
  const auto level = static_cast<std::size_t>(urgency);
  SmpSource* source = turns_[level].first;
  if (source == nullptr) return false;
  SmpSource::Turn& turn = source->turns_[level];
  turns_[level].first = turn.next;
  turn.listed = false;
  if (!has_room(*source, urgency)) return true;  // the end of one of its SMPs enlists it again

  const SlotIndex index = free_slots_.back();
  Slot& slot = slots_[index];
  slot.smp = {};
  turn.wanted = false;
  if (!source->next_smp(urgency, slot.smp)) return true;
  turn.wanted = true;
  free_slots_.pop_back();
  slot.source = source;
  slot.source_epoch = source->epoch_;
  slot.urgency = urgency;
  ++turn.in_flight;
  transmit(index);
  enlist(*source, urgency);
  return true;
}

void SmpPipeline::transmit(SlotIndex index) {
  Slot& slot = slots_[index];
  // Each attempt has its own transaction, since the kernel refuses one that is still in flight.
  slot.transaction = ++sequence_ * kSlots + index;
  slot.sent = loop_.now();
  slot.overlapped = !slot.source->spread_ && slot.source->in_flight() > 1;
  slot.on_wire = true;
  slot.newer = kSlots;
  slot.older = std::exchange(slots_[kSlots].older, index);
  slots_[slot.older].newer = index;
  ++on_wire_;

  const bool is_set = slot.smp.method == Method::kSet;
  ++(is_set ? counts_.sets : counts_.gets);
  if (is_set && slot.smp.attribute == AttributeId::kLinearForwardingTable) ++counts_.lft_sets;

  const auto timeout = limits_.timeout * backoff_factor(slot.smp);
  const Mad mad = encode_directed(slot.smp, slot.transaction);
  const bool accepted = port_.send(mad.bytes, MadAddress{}, {.timeout = timeout});
  slot.give_up = accepted ? slot.sent + timeout + kBackstopSlack : slot.sent;
  if (!backstop_->is_set()) backstop_->fire_after(kBackstopPeriod);
}

void SmpPipeline::receive(const Arrival& arrival) {
  if (arrival.bytes.size() < Mad::kHeaderSize) return;
  const Mad mad = Mad::from(arrival.bytes);
  const bool has_data = arrival.bytes.size() >= Mad::kSize / 2;
  if (!arrival.timed_out && !mad.get(Mad::kIsResponse)) {
    if (request_handler_ && has_data) request_handler_(mad, arrival.from);
    return;
  }
  const std::uint32_t transaction = mad.get(Mad::kTransactionIdLow);
  const auto index = static_cast<SlotIndex>(transaction % kSlots);
  const Slot& slot = slots_[index];
  if (mad.get(Mad::kClass) != MadClass::kDirectedSmp || slot.source == nullptr ||
      slot.transaction != transaction) {
    return;
  }
  const bool pump_was_due = std::exchange(pump_is_due_, true);
  const std::uint32_t modifier_difference = mad.get(Mad::kModifier) ^ slot.smp.modifier;
  // A device may clear the top bit, by which PortInfo asks for extended speeds.
  const bool fits = has_data && mad.get(Mad::kClassVersion) == 1 &&
                    mad.get(Mad::kMethod) == Method::kGetResponse &&
                    mad.get(Mad::kAttribute) == slot.smp.attribute && modifier_difference << 1 == 0;
  if (fits && !arrival.timed_out) {
    take_response(index, mad);
  } else {
    retry_or_end(index);
  }
  if (!pump_was_due) pump();
}

void SmpPipeline::take_response(SlotIndex index, const Mad& mad) {
  Slot& slot = slots_[index];
  const TimePoint now = loop_.now();
  if (slot.on_wire) window_.on_answer(now - slot.sent);
  take_off_wire(index);
  write_off_overtaken(slot, now);

  const std::uint16_t status = mad.get(Mad::kDirectedStatus);
  if ((status & mad_status::kBusy) != 0) {
    slot.give_up = now + kBusyPause * backoff_factor(slot.smp);
    return;
  }
  SmpReply reply{status == 0 ? SmpReply::End::kAnswered : SmpReply::End::kRefused, status};
  std::copy_n(mad.smp_data().begin(), reply.data.size(), reply.data.begin());
  end(index, reply);
}

// Lost SMPs would otherwise fill the fabric's window for a whole timeout. They still hold their
// device's window, in case the device is only slow.
void SmpPipeline::write_off_overtaken(const Slot& answered, TimePoint now) {
  const TimePoint before = std::min(answered.sent, now - window_.patience());
  while (on_wire_ > 0 && slots_[slots_[kSlots].newer].sent < before) {
    count_as_lost(slots_[kSlots].newer);
  }
}

void SmpPipeline::take_off_wire(SlotIndex index) {
  Slot& slot = slots_[index];
  if (!std::exchange(slot.on_wire, false)) return;
  slots_[slot.older].newer = slot.newer;
  slots_[slot.newer].older = slot.older;
  --on_wire_;
}

void SmpPipeline::count_as_lost(SlotIndex index) {
  const Slot& slot = slots_[index];
  // A dead device loses every retry too, which says nothing about the fabric.
  if (slot.on_wire && slot.smp.attempt == 0) window_.on_loss(slot.overlapped);
  take_off_wire(index);
}

void SmpPipeline::retry_or_end(SlotIndex index) {
  count_as_lost(index);
  Slot& slot = slots_[index];
  if (slot.smp.attempt < limits_.retries) {
    ++slot.smp.attempt;
    retry(index);
  } else {
    ++counts_.unanswered;
    end(index, {SmpReply::End::kTimedOut});
  }
}

void SmpPipeline::retry(SlotIndex index) {
  Slot& slot = slots_[index];
  if (slot.source_epoch == slot.source->epoch_ && slot.source->renew_smp(slot.smp)) {
    ++counts_.retries;
    transmit(index);
  } else {
    end(index, {SmpReply::End::kWithdrawn});
  }
}

void SmpPipeline::end(SlotIndex index, const SmpReply& reply) {
  Slot& slot = slots_[index];
  SmpSource& source = *std::exchange(slot.source, nullptr);
  --source.turns_[static_cast<std::size_t>(slot.urgency)].in_flight;
  if (slot.source_epoch == source.epoch_) source.on_smp_end(slot.smp, reply);
  free_slots_.push_back(index);
  enlist(source, Urgency::kUrgent);
  enlist(source, Urgency::kBackground);
}

void SmpPipeline::retry_rerouted() {
  // The caller is in the middle of handling a reply, and must not be called back yet.
  if (!std::exchange(reroute_is_due_, true)) loop_.post([this] { resend_on_new_paths(); });
}

void SmpPipeline::resend_on_new_paths() {
  reroute_is_due_ = false;
  const TimePoint now = loop_.now();
  Duration next_wait = Duration::max();
  for (SlotIndex index = 0; index < kSlots; ++index) {
    Slot& slot = slots_[index];
    if (slot.source == nullptr || slot.source_epoch != slot.source->epoch_) continue;
    if (slot.source->path_now(slot.smp) == slot.smp.path) continue;
    // It may have got through before its path broke, and a copy would overfill the device.
    const Duration wait = slot.sent + window_.time_to_clear() - now;
    if (wait > Duration::zero() && !slot.source->spread_) {
      next_wait = std::min(next_wait, wait);
      continue;
    }
    take_off_wire(index);
    retry(index);
  }
  if (next_wait != Duration::max()) resend_timer_->fire_after(next_wait);
  pump_soon();
}

void SmpPipeline::check_deadlines() {
  const TimePoint now = loop_.now();
  for (SlotIndex index = 0; index < kSlots; ++index) {
    if (slots_[index].source != nullptr && slots_[index].give_up <= now) retry_or_end(index);
  }
  if (free_slots_.size() < kSlots) backstop_->fire_after(kBackstopPeriod);
  pump_soon();
}

}  // namespace weft
