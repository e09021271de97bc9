#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "weft/reactor/event_loop.hpp"
#include "weft/reactor/fabric_window.hpp"
#include "weft/reactor/mad_port.hpp"
#include "weft/wire/dr_path.hpp"
#include "weft/wire/mad.hpp"

namespace weft {

/// A directed-route request.
struct Smp {
  Method method = Method::kGet;
  AttributeId attribute{};
  std::uint32_t modifier = 0;
  SecretKey m_key;
  DrPath path;
  SmpData data{};
  /// The source's own note of what this is for.
  std::uint64_t tag = 0;
  /// 0 the first time that it is sent.
  std::uint32_t attempt = 0;
};

struct SmpReply {
  enum class End : std::uint8_t { kAnswered, kRefused, kTimedOut, kWithdrawn };

  End end = End::kTimedOut;
  std::uint16_t status = 0;
  SmpData data{};

  bool answered() const { return end == End::kAnswered; }
};

enum class Urgency : std::uint8_t { kUrgent, kBackground };

/// One device's sender. The pipeline asks it for each SMP at the moment of sending, so nothing is
/// queued that could go stale. It must outlive its SMPs, or the pipeline's loop.
class SmpSource {
 public:
  /// A source that is `spread` sends to many devices, so no device's window applies to it.
  explicit SmpSource(bool spread = false) : spread_{spread} {}
  SmpSource(const SmpSource&) = delete;
  SmpSource& operator=(const SmpSource&) = delete;
  virtual ~SmpSource() = default;

  /// False when there is nothing more to send, until the next `wake`.
  virtual bool next_smp(Urgency urgency, Smp& smp) = 0;
  /// Brings the path and data up to date before a retry. False withdraws the SMP.
  virtual bool renew_smp(Smp& smp) = 0;
  /// The path that `smp` would take if it were sent now.
  virtual std::optional<DrPath> path_now(const Smp& smp) const = 0;
  /// Called exactly once for each SMP, unless the source abandons it.
  virtual void on_smp_end(const Smp& smp, const SmpReply& reply) = 0;

 private:
  friend class SmpPipeline;

  struct Turn {
    SmpSource* next = nullptr;
    bool wanted = false;
    bool listed = false;
    std::uint16_t in_flight = 0;
  };

  unsigned in_flight() const { return turns_[0].in_flight + turns_[1].in_flight; }

  std::array<Turn, 2> turns_;
  std::uint32_t epoch_ = 0;
  bool spread_;
};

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
  };

  SmpPipeline(EventLoop& loop, MadPort& port, Limits limits);

  void set_limits(Limits limits);
  /// Receives the SMPs that others send: traps and SMInfo.
  void on_request(std::function<void(const Mad&, const MadAddress&)> handler);

  /// The source has something to send. Sources take turns, the urgent ones first.
  void wake(SmpSource& source, Urgency urgency);
  /// The source hears no more of the SMPs that it has in flight.
  static void abandon(SmpSource& source) { ++source.epoch_; }
  /// Retries the SMPs whose path has been mended, without waiting for their timeout.
  void retry_rerouted();

  const SmpCounts& counts() const { return counts_; }

 private:
  using SlotIndex = std::uint16_t;
  static constexpr SlotIndex kSlots = 1024;

  struct Slot {
    Smp smp;
    SmpSource* source = nullptr;
    std::uint32_t source_epoch = 0;
    Urgency urgency = Urgency::kUrgent;
    std::uint32_t transaction = 0;
    TimePoint sent;
    TimePoint give_up;
    /// It shared its device with another SMP.
    bool overlapped = false;
    /// It counts against the fabric's window, and is in the ring that `older` and `newer` form.
    bool on_wire = false;
    SlotIndex older = kSlots;
    SlotIndex newer = kSlots;
  };

  struct TurnList {
    SmpSource* first = nullptr;
    SmpSource* last = nullptr;
  };

  void enlist(SmpSource& source, Urgency urgency);
  bool has_room(const SmpSource& source, Urgency urgency) const;
  void pump_soon();
  void pump();
  bool offer_turn(Urgency urgency);
  void transmit(SlotIndex index);
  void receive(const Arrival& arrival);
  void take_response(SlotIndex index, const Mad& mad);
  void write_off_overtaken(const Slot& answered, TimePoint now);
  void take_off_wire(SlotIndex index);
  void count_as_lost(SlotIndex index);
  void retry_or_end(SlotIndex index);
  void retry(SlotIndex index);
  void end(SlotIndex index, const SmpReply& reply);
  void resend_on_new_paths();
  void check_deadlines();

  EventLoop& loop_;
  MadPort& port_;
  Limits limits_;
  FabricWindow window_;
  std::unique_ptr<Timer> backstop_;
  std::unique_ptr<Timer> resend_timer_;
  std::function<void(const Mad&, const MadAddress&)> request_handler_;
  std::vector<Slot> slots_;  // the extra last one anchors the ring
  std::vector<SlotIndex> free_slots_;
  std::array<TurnList, 2> turns_;
  std::uint32_t on_wire_ = 0;
  std::uint32_t sequence_ = 0;
  bool pump_is_due_ = false;
  bool reroute_is_due_ = false;
  SmpCounts counts_;
};

}  // namespace weft
