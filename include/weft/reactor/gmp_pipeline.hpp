#pragma once

#include <deque>

#include "weft/reactor/transactions.hpp"

namespace weft {

/// A LID-routed request of one MAD, in a general class such as performance management.
struct Gmp {
  /// Whole, but for its base version and transaction ID.
  Mad mad;
  MadAddress to{.queue_pair = 1};
  /// The source's own note of what this is for.
  std::uint64_t tag = 0;
  /// 0 the first time that it is sent.
  std::uint32_t attempt = 0;
};

struct GmpReply {
  MadEnd end = MadEnd::kTimedOut;
  /// The response, with its status, if it was answered or refused.
  Mad mad;

  bool answered() const { return end == MadEnd::kAnswered; }
};

/// Is asked for each GMP at the moment of sending. It may send to many devices, and itself keeps
/// from sending too many to one. It must outlive its GMPs, or be abandoned.
class GmpSource {
 public:
  virtual ~GmpSource() = default;

  /// False when there is nothing more to send, until the next `wake`.
  virtual bool next_gmp(Gmp& gmp) = 0;
  /// Called exactly once for each GMP, unless the source is abandoned.
  virtual void on_gmp_end(const Gmp& gmp, const GmpReply& reply) = 0;
};

/// Sends GMPs while no repair has SMPs to send. `SmpPipeline` has one, which shares its port.
class GmpPipeline {
 public:
  using RequestHandler = std::function<void(const Mad&, const MadAddress&)>;

  /// GMPs in flight. One whose first attempt has timed out no longer counts.
  static constexpr std::uint32_t kWindow = 64;

  /// While `must_wait` holds, nothing new is sent; call `pump` when that may have ended.
  GmpPipeline(EventLoop& loop, MadPort& port, std::function<bool()> must_wait);

  /// Call once before the class is used. With a handler, others' Gets and Sets are received too.
  Result<> open_class(GmpClass gmp_class, RequestHandler handler = {});
  /// The source has something to send. Sources take turns.
  void wake(GmpSource& source);
  /// The source is asked for no more and hears no more, and may be destroyed.
  void abandon(GmpSource& source);
  /// Answers a request, at the address that it came from.
  void respond(const Mad& response, const MadAddress& to) { port_.send(response.bytes, to, {}); }
  /// Retries included.
  std::uint64_t sent() const { return sent_; }

  // For `SmpPipeline`.
  void set_schedule(RetrySchedule schedule) { schedule_ = schedule; }
  void receive(const Mad& mad, const Arrival& arrival);
  void pump();

 private:
  struct OpenGmp : Transaction {
    Gmp gmp;
    GmpSource* source = nullptr;
    bool in_window = false;
  };

  void transmit(OpenGmp& open);
  void leave_window(OpenGmp& open);
  void retry_or_end(OpenGmp& open);
  void end(OpenGmp& open, const GmpReply& reply);

  MadPort& port_;
  std::function<bool()> must_wait_;
  RetrySchedule schedule_;
  TransactionTable<OpenGmp> table_;
  std::unique_ptr<Timer> pump_timer_;
  std::vector<std::pair<MadClass, RequestHandler>> handlers_;
  std::deque<GmpSource*> turns_;
  std::uint32_t in_window_ = 0;
  std::uint64_t sent_ = 0;
};

}  // namespace weft
