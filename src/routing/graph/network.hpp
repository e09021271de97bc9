#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "routing/graph/cabling.hpp"
#include "routing/graph/lid_homes.hpp"
#include "routing/graph/lid_masks.hpp"

namespace weft {

/// An Armed port turns Active at the first packet. One that cannot be read counts as Down, but
/// keeps the physical state that it last showed.
inline bool may_carry_traffic(const Port& port) {
  return port.info.state() >= PortState::kArmed ||
         (port.info.state() == PortState::kDown &&
          port.info.get(PortInfo::kPhysicalState) == PhysicalState::kLinkUp);
}

/// A switch and one of its ports.
using SwitchPort = std::pair<SwitchIndex, std::uint8_t>;

/// How the links of two generations differ. Each link is listed in both directions, by switch.
struct LinkChanges {
  /// Routes may no longer use these, and may again use those.
  std::vector<SwitchPort> lost;
  std::vector<SwitchPort> regained;
  /// Routes may use these, and they run at another rate.
  std::vector<SwitchPort> retrained;
  /// New to the cabling, or faster than ever before.
  std::vector<SwitchPort> added;
  /// The switches that are back, and those that are new to the cabling.
  std::vector<SwitchIndex> returned;
  std::vector<SwitchIndex> new_switches;

  bool empty() const {
    return lost.empty() && regained.empty() && retrained.empty() && added.empty() &&
           returned.empty() && new_switches.empty();
  }
};

/// The graph that routing works on: switches, links with their rates, and where each LID is. It
/// follows a topology from one generation to the next, and remembers what is away.
///
/// Routes may use the links that are not avoided, the damped ones that were admitted, and the
/// fewest others that keep the switches joined.
class Network : public LidHomes {
 public:
  explicit Network(TopologyPtr of, const RoutingOptions& options = {});
  /// With every switch away, until `advance`.
  explicit Network(Cabling known);

  /// Reads only the nodes that differ. A new link joins the cabling once routes may use it.
  /// Nothing if a slot or a port of the cabling now holds something else; this is then of no use.
  std::optional<HomeChanges> advance(TopologyPtr later, const RoutingOptions& options);
  LinkChanges changes_since(const Network& earlier) const;

  /// One end of each damped link that routes may not use.
  std::vector<SwitchPort> damped_links() const;
  /// Lets routes use some of those until they next go down.
  void admit(std::span<const SwitchPort> damped);
  /// Lets routes use the links that `tables` use, and takes the other avoided links out of the
  /// cabling, so that they count as new once they are sound.
  void fit_to(const std::vector<Lft>& tables);

  /// With every switch and link of the cabling in service, at its best rate.
  Network without_faults() const;
  bool has_faults() const;
  /// With each host weighed by its rate, for counting loads; it cannot `advance`. Nothing if they
  /// all weigh the same.
  std::optional<Network> by_host_rate() const;
  /// Both directions of each link of the cabling that is not usable.
  std::vector<SwitchPort> lost_links() const;
  /// The usable links that run below their best rate.
  std::vector<Exit> slowed_links() const;

  SwitchIndex size() const { return cabling->size(); }
  /// The switch that a usable link leads to, or `kNobody`.
  SwitchIndex next(SwitchIndex at, std::size_t port) const {
    const bool open = port < cabling->port_count(at) && usable[cabling->exit(at, port)] != 0;
    return open ? cabling->peer[cabling->exit(at, port)] : kNobody;
  }
  /// Its switch is there, so its entries are kept right even if its host is away.
  bool is_routed(Lid lid) const {
    return lid.value() < homes.size() && homes[lid.value()].at != kNobody &&
           present[homes[lid.value()].at] != 0;
  }
  /// By port.
  std::span<const std::uint8_t> usable_at(SwitchIndex at) const {
    return {usable.data() + cabling->first_exit[at], cabling->port_count(at)};
  }
  /// By exit, as the links run now.
  std::span<const float> slowness() const { return slowed_ ? *slowed_ : cabling->slowness; }

  /// Calls `visit(port, neighbour)` for each usable link.
  template <class Visit>
  void for_each_link(SwitchIndex at, Visit&& visit) const {
    const Exit first = cabling->first_exit[at];
    const Exit end = cabling->first_exit[at + 1];
    for (Exit exit = first; exit < end; ++exit) {
      if (usable[exit] != 0) visit(static_cast<std::uint8_t>(exit - first), cabling->peer[exit]);
    }
  }

  /// Whether `holds(neighbour)` for some usable link.
  template <class Holds>
  bool any_link(SwitchIndex at, Holds&& holds) const {
    for (Exit exit = cabling->first_exit[at]; exit < cabling->first_exit[at + 1]; ++exit) {
      if (usable[exit] != 0 && holds(cabling->peer[exit])) return true;
    }
    return false;
  }

  TopologyPtr topology;
  /// Every link that routes have been free to use, whether it is up now or not.
  std::shared_ptr<const Cabling> cabling;
  /// By exit.
  std::vector<std::uint8_t> usable;
  /// By switch.
  std::vector<std::uint8_t> present;
  /// Every port is Active if and only if it has a peer, and every link is in the cabling.
  std::vector<std::uint8_t> settled;

 private:
  /// Of the link that the topology has at a port. The cabling may have another there, or none.
  enum class LinkState : std::uint8_t { kNone, kSound, kAdmitted, kDamped, kDrained };

  void take_in_switches();
  /// False if a sound link has taken the port of another.
  bool read_links(SwitchIndex at, const RoutingOptions& options);
  void read_rate(Exit exit, float now);
  bool is_cabled(SwitchPort end) const;
  bool add_to_cabling(SwitchPort end);
  void set_both_ends(std::vector<std::uint8_t>& flags, SwitchPort end) const;
  SwitchPort far_end(SwitchPort end) const;
  std::vector<SwitchPort> links_in(LinkState state) const;
  /// False if the only way to some switch has taken the port of another link.
  bool choose_usable_links();
  Cabling& own_cabling();

  /// By exit.
  std::vector<LinkState> states_;
  /// Null while every link runs at its best.
  std::shared_ptr<std::vector<float>> slowed_;
};

}  // namespace weft
