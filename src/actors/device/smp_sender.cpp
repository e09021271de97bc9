#include "actors/device/smp_sender.hpp"

#include "actors/device/device_actor.hpp"
#include "weft/state/keys/key_ring.hpp"

namespace weft {
namespace {

std::string describe_smp_failure(const Smp& smp, const SmpReply& reply) {
  const std::string request =
      fmt::format("{}(attribute {:#x}, modifier {:#x})", smp.method == Method::kSet ? "Set" : "Get",
                  static_cast<unsigned>(smp.attribute), smp.modifier);
  return reply.end == SmpReply::End::kRefused
             ? fmt::format("refused {} with status {:#06x}", request, reply.status)
             : fmt::format("did not answer {}; it may be hung, or protected by an unknown M_Key",
                           request);
}

}  // namespace

SmpSender::SmpSender(DeviceActor& device)
    : device_{device}, context_{device.context()}, queue_{context_.workload} {}

std::uint32_t SmpSender::write_epoch() const {
  return context_.agenda.write_epoch() & SmpTask::kEpochMask;
}

void SmpSender::queue(SmpTask first, std::size_t count) {
  if (!device_.standing().present || !failure_.empty() || count == 0) return;
  if (first.purpose == Purpose::kWriting) first.epoch = write_epoch();
  queue_.add(first, static_cast<std::uint32_t>(count));
  context_.pipeline.wake(*this, urgency_of(first.purpose));
}

bool SmpSender::next_smp(Urgency urgency, Smp& smp) {
  std::array order{Purpose::kReading, Purpose::kWriting, Purpose::kMulticast, Purpose::kPeriodic,
                   Purpose::kAside};
  // Lost traffic does not wait for the reads of a switch's other ports.
  if (context_.agenda.running() == Scope::kRepair) std::swap(order[0], order[1]);
  for (const Purpose purpose : order) {
    if (urgency_of(purpose) != urgency) continue;
    std::optional<std::uint8_t> only;
    while (const std::optional<SmpTask> task = queue_.take(purpose, only)) {
      const Built built = build(*task, smp);
      if (built == Built::kNothing) {
        finish(*task);
        continue;
      }
      if (built == Built::kPathInDoubt || urgency == Urgency::kUrgent) begin_waiting();
      if (built == Built::kSmp) {
        if (urgency == Urgency::kUrgent) ++urgent_in_flight_;
        return true;
      }
      queue_.put_back(*task);
      is_held_back_ = true;
      only = device_.queries().place();  // one may be the probe that ends the doubt
    }
  }
  return false;
}

bool SmpSender::renew_smp(Smp& smp) {
  SmpTask task = SmpTask::of(smp.tag);
  task.is_retry = true;
  const Built built = build(task, smp);
  if (built == Built::kPathInDoubt) queue(SmpTask::of(smp.tag), 1);
  return built == Built::kSmp;
}

SmpSender::Built SmpSender::build(SmpTask task, Smp& smp) {
  if (task.purpose == Purpose::kWriting && task.epoch != write_epoch()) {
    queue_.drop_writes_before(write_epoch());
    return Built::kNothing;
  }
  SmpHandler& handler = device_.handler(task.handler);
  smp.tag = task.tag();
  if (!handler.compose(task, smp)) return Built::kNothing;
  const std::optional<DrPath> route = handler.path_for(task);
  const bool configures = smp.method == Method::kSet && smp.attribute != AttributeId::kSmInfo;
  const bool is_barred = !route || (configures && !context_.mastership.is_master());
  // NodeInfo says who has answered. Any other answer could pass for this device's own.
  const bool needs_sure_path =
      smp.attribute != AttributeId::kNodeInfo && &handler != &device_.queries();
  if (is_barred || (needs_sure_path && device_.is_behind_doubted_cable())) {
    if (!task.is_retry) handler.withdraw(task);
    return is_barred ? Built::kNothing : Built::kPathInDoubt;
  }
  smp.path = *route;
  smp.m_key = m_key_;
  if (smp.attempt > 0) {
    smp.m_key = key_to_try(context_.options().keys, *context_.settings.stored_keys, device_.guid(),
                           m_key_, smp.attempt);
  }
  sent_at_ = context_.loop.now();
  return Built::kSmp;
}

std::optional<DrPath> SmpSender::path_now(const Smp& smp) const {
  const SmpTask task = SmpTask::of(smp.tag);
  return device_.handler(task.handler).path_for(task);
}

void SmpSender::on_smp_end(const Smp& smp, const SmpReply& reply) {
  context_.events.handle([&] {
    const SmpTask task = SmpTask::of(smp.tag);
    SmpHandler& handler = device_.handler(task.handler);
    const std::uint32_t drops = drops_;
    if (urgency_of(task.purpose) == Urgency::kUrgent) --urgent_in_flight_;
    owes_a_write_ |= task.purpose == Purpose::kWriting &&
                     (reply.end == SmpReply::End::kTimedOut ||
                      (reply.end == SmpReply::End::kWithdrawn && is_lagging()));
    if (reply.end == SmpReply::End::kWithdrawn) {
      handler.withdraw(task);
    } else {
      if (reply.end != SmpReply::End::kTimedOut) note_answer(smp, reply);
      handler.complete(task, smp, reply);
    }
    if (drops == drops_) finish(task);
  });
}

void SmpSender::note_answer(const Smp& smp, const SmpReply& reply) {
  // Only a Set proves a key: a Get may be answered whatever it carries.
  if (reply.answered() && smp.attempt > 0 && smp.method == Method::kSet) m_key_ = smp.m_key;
  waiting_since_ = answered_at_ = context_.loop.now();
  was_late_ = answered_at_ - sent_at_ > patience_of(context_.pipeline);
  is_silent_ = false;
  if (is_lagging() && !was_late_ && !owes_a_write_ && urgent_in_flight_ == 0) {
    device_.raise({DeviceEvent::Kind::kCaughtUp});
  }
}

void SmpSender::finish(SmpTask task) {
  queue_.finish(task.purpose);
  if (task.purpose == Purpose::kReading && !busy(Purpose::kReading)) {
    device_.raise({DeviceEvent::Kind::kReadsDone});
  }
}

void SmpSender::begin_waiting() {
  if (!waiting_since()) waiting_since_ = context_.loop.now();
  if (!std::exchange(is_watched_, true)) context_.on_wait(device_);
}

std::optional<TimePoint> SmpSender::waiting_since() const {
  return urgent_in_flight_ > 0 || is_held_back_ ? std::optional{waiting_since_} : std::nullopt;
}

void SmpSender::resume_if_path_is_sure() {
  if (!is_held_back_ || device_.is_behind_doubted_cable()) return;
  is_held_back_ = false;
  for (const Urgency urgency : {Urgency::kUrgent, Urgency::kBackground}) {
    context_.pipeline.wake(*this, urgency);
  }
}

bool SmpSender::is_still_waiting() {
  resume_if_path_is_sure();  // it may have been given another
  return is_watched_ = waiting_since().has_value();
}

bool SmpSender::require_answer(const Smp& smp, const SmpReply& reply) {
  if (reply.answered()) return true;
  failure_ = describe_smp_failure(smp, reply);
  is_silent_ = true;
  has_refused_ = reply.end == SmpReply::End::kRefused;
  drop_tasks();
  device_.raise({DeviceEvent::Kind::kFailed});
  return false;
}

void SmpSender::restart() {
  drop_tasks();
  failure_.clear();
}

void SmpSender::drop_tasks() {
  ++drops_;
  urgent_in_flight_ = 0;
  is_held_back_ = false;
  queue_.clear();
  SmpPipeline::abandon(*this);
  device_.for_each_handler([](SmpHandler& handler) { handler.on_tasks_dropped(); });
}

}  // namespace weft
