#pragma once

#include <deque>
#include <unordered_map>

#include "weft/actors/subnet_manager.hpp"
#include "weft/fabric/counter_history.hpp"
#include "weft/reactor/gmp_pipeline.hpp"

namespace weft {

/// Reads the counters of every port with a link, while this manager is master or an observer. It
/// never clears them. Each device is asked one thing at a time, and a silent one is left until the
/// next sweep.
class PerformanceManager final : public SubnetObserver, private GmpSource {
 public:
  /// While `is_repairing` holds, it leaves the fabric and the processors to the repair.
  PerformanceManager(EventLoop& loop, GmpPipeline& pipeline, std::function<bool()> is_repairing);
  ~PerformanceManager() override { pipeline_.abandon(*this); }

  void on_view(const SubnetViewPtr& view) override;
  /// Never null.
  const Published<CounterSnapshot>& snapshot() const { return published_; }

 private:
  struct DeviceMemory {
    Guid port_guid;
    std::optional<CounterAbilities> abilities;
    /// As it was at the last reading.
    std::weak_ptr<const Node> node;
    std::int64_t window = 0;
  };

  /// The reading of one device.
  struct Visit {
    NodeRef ref;
    std::shared_ptr<const Node> node;
    std::shared_ptr<NodeReadings> readings;
    bool may_have_rebooted = false;
    /// In `Node::ports`.
    std::size_t position = 0;
    bool needs_extended = false;
    PortReading fresh;
  };

  bool next_gmp(Gmp& gmp) override;
  void on_gmp_end(const Gmp& gmp, const GmpReply& reply) override;

  void start_sweep();
  void stop();
  bool must_give_way();
  bool start_visit();
  void take_counters(Visit& visit, const Gmp& gmp, const GmpReply& reply);
  void go_on(std::uint64_t tag);
  void end_sweep_if_done();
  void publish();
  DeviceMemory& memory_of(NodeRef ref);
  MadAddress address_of(const Node& node) const;

  EventLoop& loop_;
  GmpPipeline& pipeline_;
  std::function<bool()> is_repairing_;
  bool is_class_open_ = false;
  /// Null while it is off.
  SubnetViewPtr view_;
  std::uint16_t pkey_index_ = 0;
  std::array<std::vector<DeviceMemory>, 2> memories_;
  CounterSnapshot current_;
  Published<CounterSnapshot> published_;

  std::optional<TimePoint> sweep_started_;
  NodeRef next_device_;
  std::unordered_map<std::uint64_t, Visit> visits_;
  std::deque<std::uint64_t> ready_;
  std::uint64_t visits_started_ = 0;
  std::size_t ports_read_ = 0;
  std::size_t ports_unread_ = 0;
  std::size_t unpublished_ports_ = 0;
  std::optional<TimePoint> giving_way_since_;
  std::unique_ptr<Timer> sweep_timer_ = loop_.make_timer([this] { start_sweep(); });
  std::unique_ptr<Timer> pause_timer_ = loop_.make_timer([this] { pipeline_.wake(*this); });
};

}  // namespace weft
