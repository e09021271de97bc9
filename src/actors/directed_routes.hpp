#pragma once

#include <vector>

#include "actors/inventory.hpp"

namespace weft {

/// Directed routes form a tree, in which each device knows only its parent.
bool is_reached_through(const DeviceActor& device, const DeviceActor& parent, PortNum port);

/// `root`, and the switches whose routes pass through it.
std::vector<DeviceActor*> switches_behind(const Inventory& inventory, DeviceActor& root);

/// Finds new routes for `orphan`, whose link to its parent is gone, and for those behind it.
/// Returns the devices that are out of reach, cut off from all the others.
std::vector<DeviceActor*> mend_directed_routes(Inventory& inventory, DeviceActor& orphan);

/// Takes a new link into the tree if that makes the way to `device` shorter.
void shorten_directed_route(DeviceActor& device, DeviceActor& neighbour, PortNum neighbour_port);

/// Moves a switch that has stopped answering to its next link, in case the way there is at fault.
void vary_directed_route(const Inventory& inventory, DeviceActor& device);

/// Some device on the way to this one has failed.
bool is_behind_failure(const DeviceActor& device);

}  // namespace weft
