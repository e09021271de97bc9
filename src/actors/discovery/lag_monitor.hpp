#pragma once

#include "actors/discovery/inventory.hpp"

namespace weft {

/// Finds the devices that answer far later than their peers, long before an SMP times out.
///
/// A late answer may be the fault of any switch on the way, or of the manager's own host, so the
/// monitor asks those switches too. The late device nearest the manager is to blame, and directed
/// routes are moved off it.
class LagMonitor {
 public:
  /// All that the writes of a sweep still wait for is late.
  struct Stall {
    std::vector<DeviceActor*> devices;
    /// It is known to be their own fault, or that of a switch that is the only way to them.
    bool is_proven = true;
  };

  /// `on_late` is called after each look that finds a late device.
  LagMonitor(EventLoop& loop, const DeviceContext& context, Inventory& inventory, Task on_late);

  void watch(DeviceActor& device);
  std::optional<Stall> stall(bool counts_laggards) const;
  /// It is known to be late by its own fault, or that of a switch on the way.
  bool is_explained(const DeviceActor& device) const;

 private:
  void look();
  void look_within(Duration delay);
  bool is_late(const DeviceActor& device) const;
  bool is_to_blame(const DeviceActor& device) const;
  void check_link_to(const DeviceActor& device);
  void investigate(const std::vector<DeviceActor*>& late);

  const DeviceContext& context_;
  Inventory& inventory_;
  Task on_late_;
  std::unique_ptr<Timer> timer_;
  TimePoint next_look_ = TimePoint::max();
  std::vector<DeviceActor*> watched_;
};

}  // namespace weft
