#pragma once

#include <span>
#include <utility>
#include <vector>

#include "routing/graph/network.hpp"
#include "weft/routing/write_plan.hpp"

namespace weft::repair {

inline bool is_inactive_switch_link(const Port& port) {
  return port.peer.is_switch() && port.info.state() != PortState::kActive;
}

/// The few ports that make a write plan harder than the tables alone suggest.
///
/// A *blind* exit carries traffic to a device that is left out of the topology. If that is a
/// switch, it forwards by a table that cannot be read, and may send any packet back.
class UnsettledPorts {
 public:
  /// Reads only the switches that `network` does not know to be settled.
  UnsettledPorts(const Topology& topology, const Network& network);

  bool any_link_inactive() const { return any_link_inactive_; }
  /// Some cable between switches is not in the cabling, so no tables were checked against it.
  bool any_link_strange() const { return any_link_strange_; }
  bool any_exit_blind() const { return !blind_exits_.empty(); }

  /// `exit_at(SwitchIndex)` gives each switch's port for one LID.
  template <class ExitAt>
  bool path_ends_blind(SwitchIndex at, const ExitAt& exit_at) const {
    for (std::size_t hop = 0; any_exit_blind() && hop < topology_.switches.size(); ++hop) {
      const std::vector<Port>& ports = topology_.switches[at]->ports;
      const std::size_t exit = exit_at(at);
      if (exit == 0 || exit >= ports.size()) break;
      if (!ports[exit].peer.is_switch()) return is_blind(ports[exit]);
      at = ports[exit].peer.index;
    }
    return false;
  }

  /// Clears the entries that would open a path to a blind exit. Paths that are in force stay.
  void open_no_blind_paths(std::vector<Lft>& tables, Lid top,
                           std::span<const InstalledLft> installed) const;

 private:
  static bool is_blind(const Port& port) { return !port.peer && may_carry_traffic(port); }

  const Topology& topology_;
  std::vector<std::pair<SwitchIndex, PortNum>> blind_exits_;
  bool any_link_inactive_ = false;
  bool any_link_strange_ = false;
};

}  // namespace weft::repair
