#pragma once

#include "actors/discovery/inventory.hpp"

namespace weft {

/// Makes immutable topologies of the admitted devices and links. Unchanged nodes are shared.
class Snapshots {
 public:
  Snapshots(const Inventory& inventory, const SubnetSettings& settings)
      : inventory_{inventory}, settings_{settings} {}

  void note_edit(const DeviceActor& device);
  /// Copies some of the changed nodes for the next snapshot. False once none is left.
  bool prepare_some();
  TopologyPtr take();
  /// Copies the last snapshot's list of nodes for the next, at a moment when nobody waits for it.
  void renew();

 private:
  std::shared_ptr<const Node> copy_of(const DeviceActor& device) const;

  const Inventory& inventory_;
  const SubnetSettings& settings_;
  std::vector<const DeviceActor*> edited_;
  /// For switches and for hosts, by index.
  std::array<std::vector<bool>, 2> is_edited_;
  Topology next_;
  TopologyPtr latest_;
  /// `next_` has been moved into `latest_`.
  bool is_handed_over_ = false;
};

}  // namespace weft
