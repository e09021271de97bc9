#pragma once

#include <functional>
#include <string>
#include <vector>

#include "model/fabric.hpp"

// Judges a fabric by what its devices hold. It shares no code with the manager's verifier.
namespace weft::model {

struct HealthOptions {
  /// Only what this port's directed routes can reach is judged; hung devices are left out.
  /// The default is the fabric's `manager_port`.
  std::optional<PortId> seen_from;
  /// Switches must reach each other, and their own packets count towards credit loops. Otherwise
  /// only routes between hosts do.
  bool switch_pairs = true;
  /// Every end port must exchange packets with `seen_from`, as traps and SA queries need.
  bool manager_pairs = true;
  bool credit_loops = true;
  /// The service level that a source end port uses towards a LID. The default is 0.
  std::function<unsigned(PortId source, Lid destination)> service_level;
  /// Every end port must name this port as its master SM.
  std::optional<PortId> master;
};

/// Each list holds the first few faults of its kind, one sentence each.
struct Health {
  std::vector<std::string> inactive_ports;
  /// Missing, out of range, misaligned or shared; or the wrong MasterSMLID.
  std::vector<std::string> bad_lids;
  /// The ends of a link differ in MTU or lanes.
  std::vector<std::string> mismatched_links;
  std::vector<std::string> unreachable_pairs;
  std::vector<std::string> forwarding_loops;
  std::vector<std::string> credit_loops;
  std::size_t end_ports = 0;

  std::vector<std::string> faults() const;
  bool is_healthy() const { return faults().empty(); }
};

Health check_health(const Fabric& fabric, const HealthOptions& options = {});

/// The end ports that directed routes from `start` can reach, `start` first.
std::vector<PortId> reachable_end_ports(const Fabric& fabric, PortId start);

/// The ports that a packet leaves by on its way over Active links, or nothing if it never arrives.
std::optional<std::vector<PortId>> trace_route(const Fabric& fabric, PortId source,
                                               Lid destination);

/// Packets for `lid` that enter this switch go round over Active links.
bool goes_round(const Fabric& fabric, DeviceId start, Lid lid);
/// Describes the circle, if they do.
std::optional<std::string> forwarding_loop(const Fabric& fabric, DeviceId start, Lid lid);

/// The end ports that get a multicast packet, once for each copy. Fails if copies circulate.
Result<std::vector<PortId>> multicast_receivers(const Fabric& fabric, PortId source, Lid mlid);

}  // namespace weft::model
