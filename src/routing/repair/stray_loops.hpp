#pragma once

#include <span>
#include <utility>
#include <vector>

#include "weft/routing/routes.hpp"
#include "weft/routing/write_plan.hpp"

namespace weft::repair {

/// The tables of `routes`, less one entry of each circle that an absent LID would go round. Nothing
/// verifies those entries, and the cables that they name may have moved.
std::vector<Lft> without_stray_loops(const Routes& routes);

/// The ports that carry traffic to a device that is left out of the topology. If that is a switch,
/// it forwards by a table that cannot be read, and may send any packet back.
class BlindExits {
 public:
  explicit BlindExits(const Topology& topology);

  /// `exit_at(SwitchIndex)` gives each switch's port for one LID.
  template <class ExitAt>
  bool end_path_from(SwitchIndex at, const ExitAt& exit_at) const {
    for (std::size_t hop = 0; !exits_.empty() && hop < topology_.switches.size(); ++hop) {
      const std::vector<Port>& ports = topology_.switches[at]->ports;
      const std::size_t exit = exit_at(at);
      if (exit == 0 || exit >= ports.size()) break;
      if (!ports[exit].peer.is_switch()) return is_blind(ports[exit]);
      at = ports[exit].peer.index;
    }
    return false;
  }
  bool any() const { return !exits_.empty(); }
  /// Clears the entries that would open a path to such a port. Paths that are in force stay.
  void open_no_paths(std::vector<Lft>& tables, Lid top,
                     std::span<const InstalledLft> installed) const;

 private:
  static bool is_blind(const Port& port) {
    return !port.peer && port.info.state() == PortState::kActive;
  }

  const Topology& topology_;
  std::vector<std::pair<SwitchIndex, PortNum>> exits_;
};

}  // namespace weft::repair
