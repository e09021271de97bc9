#pragma once

#include <array>
#include <cstdint>

#include "weft/base/intrusive_list.hpp"
#include "weft/reactor/transactions.hpp"
#include "weft/wire/dr_path.hpp"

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
  /// 0 the first time that it is sent. At its end, 0 only if it has been sent just once.
  std::uint32_t attempt = 0;

  bool operator==(const Smp&) const = default;
};

struct SmpReply {
  using End = MadEnd;

  End end = End::kTimedOut;
  std::uint16_t status = 0;
  SmpData data{};

  bool answered() const { return end == End::kAnswered; }
};

enum class Urgency : std::uint8_t { kUrgent, kBackground };

class SmpSource;

/// The pipeline's record of an SMP that has not ended.
struct OpenSmp : Transaction {
  enum class Place : std::uint8_t {
    /// Only its answer or its deadline is waited for.
    kAside,
    /// It waits for a place in the fabric's window, to be sent again.
    kQueued,
    // It holds such a place.
    kUrgent,
    kBackground,
    kResent,
  };

  Smp smp;
  SmpSource* source = nullptr;
  std::uint32_t source_epoch = 0;
  Urgency urgency = Urgency::kUrgent;
  Place place = Place::kAside;
  /// Counts sends, over all SMPs: those of its latest send, and of the first that may be answered.
  std::uint64_t order = 0;
  std::uint64_t first_order = 0;
  bool was_sent = false;
  /// It shared its device with another SMP when it was first sent.
  bool overlapped = false;
  /// It is probably lost, and is sent again from then on, ahead of its timeout, if its device has
  /// room.
  std::optional<TimePoint> copy_at;
  /// It has been sent again without a new attempt.
  bool was_copied = false;
  bool copy_holds_place = false;
  ListLinks<OpenSmp> in_place, of_source;
};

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
  /// Brings the path and data up to date before a retry. False withdraws the SMP. If this changes
  /// nothing, a late answer to an earlier attempt may still be the one that ends it.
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

  /// The places that it may hold in its device's queue.
  unsigned in_flight() const { return turns_[0].in_flight + turns_[1].in_flight + copies_; }
  void send_alone_for(std::uint16_t answers) {
    answers_until_overlap_ = std::max(answers_until_overlap_, answers);
  }

  std::array<Turn, 2> turns_;
  /// Oldest first.
  IntrusiveList<OpenSmp, &OpenSmp::of_source> open_;
  /// About the longest that its device has lately taken.
  Duration answer_time_{};
  /// The `order` of its last answered SMP.
  std::uint64_t last_answered_ = 0;
  /// The latest send that the device is sure to have served.
  std::uint64_t last_served_ = 0;
  std::uint32_t epoch_ = 0;
  /// The window's round in which it last lost an SMP.
  std::uint32_t lossy_round_ = 0;
  /// It sends one SMP at a time for so many answers.
  std::uint16_t answers_until_overlap_ = 0;
  std::uint16_t copies_ = 0;
  /// An SMP has timed out since its last answer, so its new ones queue with the resends.
  bool silent_ = false;
  bool is_hurried_ = false;
  bool spread_;
};

}  // namespace weft
