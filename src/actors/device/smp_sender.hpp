#pragma once

#include <string>

#include "actors/device/smp_handler.hpp"

namespace weft {

/// A device's place in the pipeline. It gives the device's handlers their turns, addresses their
/// SMPs, and knows how well the device answers.
class SmpSender final : public SmpSource {
 public:
  explicit SmpSender(DeviceActor& device);

  void hasten(SmpTask task) { queue_.hasten(task); }
  void queue(SmpTask first, std::size_t count);
  bool busy(Purpose purpose) const { return queue_.busy(purpose); }

  SecretKey m_key() const { return m_key_; }
  void set_m_key(SecretKey key) { m_key_ = key; }

  /// Stops all work on the device unless the reply is an answer.
  bool require_answer(const Smp& smp, const SmpReply& reply);
  const std::string& failure() const { return failure_; }
  /// Its last failure was a refusal, which no switch on the way can be blamed for.
  bool has_refused() const { return has_refused_; }
  /// Drops every task, and takes new ones whatever happened before.
  void restart();
  /// It has failed, and has not answered since.
  bool is_silent() const { return is_silent_; }

  /// Sweeps go on without a device that lags.
  bool is_lagging() const { return queue_.is_lagging(); }
  void set_lagging(bool lagging) {
    queue_.set_lagging(lagging);
    owes_a_write_ = owes_a_write_ && lagging;
  }
  /// Since when something urgent has waited for the device without an answer.
  std::optional<TimePoint> waiting_since() const;
  TimePoint answered_at() const { return answered_at_; }
  bool last_answer_was_late() const { return was_late_; }
  /// For the lag monitor, which is told of a wait once until this returns false. It also lets a
  /// Set that was held back try again.
  bool is_still_waiting();
  /// Sends the Sets that were held back, unless their path still crosses a cable in doubt.
  void resume_if_path_is_sure();

 private:
  enum class Built : std::uint8_t { kNothing, kSmp, kPathInDoubt };

  bool next_smp(Urgency urgency, Smp& smp) override;
  bool renew_smp(Smp& smp) override;
  std::optional<DrPath> path_now(const Smp& smp) const override;
  void on_smp_end(const Smp& smp, const SmpReply& reply) override;

  std::uint32_t write_epoch() const;
  Built build(SmpTask task, Smp& smp);
  void begin_waiting();
  void note_answer(const Smp& smp, const SmpReply& reply);
  void finish(SmpTask task);
  void drop_tasks();

  DeviceActor& device_;
  const DeviceContext& context_;
  SmpQueue queue_;
  std::string failure_;
  SecretKey m_key_;
  TimePoint sent_at_;
  TimePoint answered_at_;
  TimePoint waiting_since_;
  std::uint32_t drops_ = 0;
  std::uint8_t urgent_in_flight_ = 0;
  bool is_held_back_ = false;
  bool is_watched_ = false;
  bool was_late_ = false;
  bool is_silent_ = false;
  bool has_refused_ = false;
  /// It has left a Set unanswered, so prompt answers to Gets do not show that it has caught up.
  bool owes_a_write_ = false;
};

/// An answer that takes longer than this is far behind those of other devices.
inline Duration patience_of(const SmpPipeline& pipeline) {
  return std::max<Duration>(std::chrono::milliseconds{5}, 8 * pipeline.round_trip());
}

}  // namespace weft
