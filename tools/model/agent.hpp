#pragma once

#include "model/fabric.hpp"

// The subnet management agent that every device runs.
namespace weft::model {

/// False if the SMP must be dropped, and then the violation is counted and a trap is raised.
bool passes_key_check(Fabric& fabric, PortId end, const Packet& packet);

/// Serves a Get or Set that came in by `arrival`, and returns its status.
std::uint16_t serve_attribute(Fabric& fabric, PortId arrival, const Mad& request, SmpData& reply);

/// The PortInfo part of `serve_attribute`.
std::uint16_t serve_port_info(Fabric& fabric, PortId arrival, const Mad& request, SmpData& reply);

/// The response to a request that arrived at `end`, with the request's data still in it.
Packet response_to(const Packet& request, PortId end, std::uint16_t status);

}  // namespace weft::model
