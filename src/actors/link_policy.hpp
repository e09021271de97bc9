#pragma once

#include <map>
#include <set>

#include "actors/inventory.hpp"
#include "weft/actors/subnet_manager.hpp"

namespace weft {

/// Decides which working links the routes should avoid: those that flap, and those being drained.
class LinkPolicy {
 public:
  LinkPolicy(EventLoop& loop, Inventory& inventory);

  void on_link_lost(const DeviceActor& device, PortNum port);
  void on_link_found(DeviceActor& device, PortNum port);

  Result<> set_drained(const DrainTarget& target, bool drained);
  std::vector<DrainTarget> drained() const { return {drained_.begin(), drained_.end()}; }

 private:
  struct Flaps {
    unsigned count = 0;
    TimePoint last_loss;
    TimePoint avoided_until;
  };

  CableEnd key_of(const DeviceActor& device, PortNum port) const;
  bool is_drained(const DeviceActor& device, PortNum port) const;
  void apply(DeviceActor& device, PortNum port);
  void review_flapping_links();

  EventLoop& loop_;
  Inventory& inventory_;
  std::unique_ptr<Timer> review_timer_;
  std::map<CableEnd, Flaps> flaps_;
  std::set<DrainTarget> drained_;
};

}  // namespace weft
