#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "weft/reactor/fabric_window.hpp"
#include "weft/reactor/gmp_pipeline.hpp"
#include "weft/reactor/smp_source.hpp"
#include "weft/reactor/smp_wire.hpp"

namespace weft {

struct SmpCounts {
  std::uint64_t gets = 0;
  std::uint64_t sets = 0;
  std::uint64_t lft_sets = 0;
  std::uint64_t retries = 0;
  std::uint64_t unanswered = 0;
};

/// Keeps many SMPs in flight across the fabric and few at each device, since VL15 has no flow
/// control and a device drops what it cannot queue.
class SmpPipeline {
 public:
  static constexpr std::uint32_t kDeviceWindow = 2;
  static constexpr std::uint32_t kMaxFabricWindow = 512;

  struct Limits {
    std::chrono::milliseconds timeout{200};
    std::uint32_t retries = 3;
    /// 0 is the most.
    std::uint32_t fabric_window = 64;
    /// For a Set of the SL-to-VL tables of many ports at once.
    std::chrono::milliseconds long_timeout{500};
  };

  SmpPipeline(EventLoop& loop, MadPort& port, Limits limits);

  void set_limits(Limits limits);
  /// Receives the SMPs that others send: traps and SMInfo.
  void on_request(std::function<void(const Mad&, const MadAddress&)> handler);

  /// The source has something to send. Sources take turns, the urgent ones first.
  void wake(SmpSource& source, Urgency urgency);
  /// Until it has nothing to send, the source takes its turns before the others. This is for the
  /// few devices with far more to take than the rest, which would otherwise finish long after them.
  static void hurry(SmpSource& source) { source.is_hurried_ = true; }
  /// The source hears no more of the SMPs that it has in flight.
  static void abandon(SmpSource& source) { ++source.epoch_; }
  /// Retries the SMPs whose path has been mended, without waiting for their timeout.
  void retry_rerouted();

  /// What an SMP to a healthy device takes at present. Zero until one has been answered.
  Duration round_trip() const { return wire_.round_trip(); }
  /// How long the source's oldest SMP has waited, over all its attempts. Zero if it has none.
  Duration oldest_unanswered(const SmpSource& source) const;
  const SmpCounts& counts() const { return counts_; }
  const FabricWindow& window() const { return window_; }

  /// For the general classes, on the same port.
  GmpPipeline& gmps() { return gmps_; }

 private:
  struct TurnList {
    SmpSource* first = nullptr;
    SmpSource* last = nullptr;
  };

  // Sending.
  void enlist(SmpSource& source, Urgency urgency);
  bool has_room(const SmpSource& source, Urgency urgency) const;
  void pump_soon();
  void pump();
  bool take_turn();
  bool offer_turn(Urgency urgency);
  void resend(OpenSmp& open);
  void transmit(OpenSmp& open, OpenSmp::Place place);
  RetrySchedule schedule_for(const OpenSmp& open) const;

  // Answers.
  void receive(const Arrival& arrival);
  void take_response(OpenSmp& open, const Mad& mad);
  void learn_from_answer(OpenSmp& open, bool is_to_last_send);
  void learn_from_loss(const OpenSmp& open);
  void end(OpenSmp& open, const SmpReply& reply);

  // Silence.
  void on_overdue(OpenSmp& open, bool is_overtaken);
  void copy_the_overdue();
  void copy_if_room(OpenSmp& open);
  void free_place_of_copy(OpenSmp& open);
  void retry_or_end(OpenSmp& open);
  void resend_on_new_paths();

  EventLoop& loop_;
  Limits limits_;
  TransactionTable<OpenSmp> table_;
  FabricWindow window_;
  SmpWire wire_;
  GmpPipeline gmps_;
  std::unique_ptr<Timer> reroute_timer_;
  std::unique_ptr<Timer> copy_timer_;
  std::function<void(const Mad&, const MadAddress&)> request_handler_;
  std::array<TurnList, 2> turns_;
  /// The last path on which a spread source met a slow device, for that device's own source.
  std::optional<std::pair<DrPath, Duration>> slow_path_;
  /// Copies that may still be sent. Each confirmed loss earns more.
  std::uint32_t copies_left_;
  bool pump_is_due_ = false;
  bool reroute_is_due_ = false;
  SmpCounts counts_;
};

}  // namespace weft
