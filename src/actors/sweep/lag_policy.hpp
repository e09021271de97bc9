#pragma once

#include "actors/discovery/fabric_reader.hpp"
#include "weft/routing/routes.hpp"

namespace weft {

/// Decides when a sweep goes on without the devices that hold it up, and when traffic is routed
/// round one.
class LagPolicy {
 public:
  LagPolicy(EventLoop& loop, FabricReader& fabric, Task wake);

  /// Call whenever the writes of a sweep, or the last ones of an interrupted sweep, are waited for.
  void review_stall(bool waits_for_laggards);
  /// Routes round the switches that have kept a repair unfinished for too long.
  void review_unfinished_repair(const RoutesPtr& routes);
  /// `withheld` are the switches whose writes had to wait for one that lags.
  void on_sweep_end(Scope scope, bool mended_a_loss, const std::vector<SwitchIndex>& withheld);
  /// Some device that lags can be given its turn.
  bool has_laggards_to_serve() const;

 private:
  void set_aside(DeviceActor& device);

  FabricReader& fabric_;
  Inventory& inventory_;
  std::unique_ptr<Timer> timer_;
  std::optional<TimePoint> stalled_since_;
  std::uint32_t stalled_epoch_ = 0;
  /// Since when a repair has been left unfinished, and at which switches.
  std::optional<TimePoint> unfinished_since_;
  std::vector<SwitchIndex> unfinished_at_;
  /// Since when each switch that lags has been one of them.
  std::map<SwitchIndex, TimePoint> lagging_since_;
};

/// How long an SMP and its retries take to fail.
Duration series_time(const SmpOptions& options);

}  // namespace weft
