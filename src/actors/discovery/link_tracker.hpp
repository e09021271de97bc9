#pragma once

#include <map>
#include <string>

#include "actors/discovery/findings.hpp"
#include "actors/discovery/link_policy.hpp"

namespace weft {

/// Makes and breaks the inventory's links, with all that follows: directed routes, devices that are
/// cut off, flap counts, problems and the findings for the log.
class LinkTracker {
 public:
  LinkTracker(const DeviceContext& context, Inventory& inventory, Agenda& agenda,
              LinkPolicy& policy)
      : context_{context}, inventory_{inventory}, agenda_{agenda}, policy_{policy} {}

  void clear();
  /// Only switches forward, so of the hosts only the local one can look through its port.
  static bool can_probe_from(const DeviceActor& device) {
    return device.ref().is_switch() || device.is_local();
  }

  DeviceActor& add_device(const NodeInfo& info, SecretKey key, DeviceActor& from, PortNum port);
  void connect(DeviceActor& from, PortNum port, DeviceActor& peer, PortNum peer_port);
  /// A known link has been seen to lead where it did.
  void reconfirm(DeviceActor& from, PortNum port);
  /// Where the link leads must be seen again.
  void doubt(DeviceActor& device, PortNum port);
  /// The link has been down, though it may already be up again.
  void lose(DeviceActor& device, PortNum port);
  /// Removes the link, if there is one, and the devices that only it led to.
  void disconnect(DeviceActor& device, PortNum port);
  /// Asks each switch beside this device whether its ports have changed.
  void ask_neighbours(const DeviceActor& device);

  /// One cable, or whole switches, are known to be lost, and only their neighbours and the
  /// switches of flapping cables are being read.
  bool has_explained_all_reads() const;

  /// The port's link has been down since the last sweep ended.
  bool has_lost(PortRef end) const { return findings_.lost_ends.contains(end); }

  /// A link between these two ports has never been seen, though the fabric is up.
  bool is_new(PortRef near, PortRef far) const;
  /// Whether `near` used to lead to another port than `far`. If so until lately, Sets may have
  /// gone astray.
  bool note_move(PortRef near, PortRef far);
  void suspect_stray_sets() { suspects_stray_sets_ = true; }
  /// It may have written to any device, and cleared any switch's flag. False before the end of
  /// the first sweep, which expects that.
  bool note_other_master();

  /// Changes go to the log and into the findings only once the subnet is up.
  void start_announcing() { announcing_ = true; }
  Findings take_findings() { return std::exchange(findings_, {}); }
  /// At the end of a sweep: true if devices may have taken Sets that this manager did not mean for
  /// them.
  bool take_suspicion_of_stray_sets();

  /// Told of each device just before it is removed. It must not change links.
  std::function<void(const DeviceActor&)> on_departure;

 private:
  struct FormerPeer {
    PortRef port;
    std::uint64_t lost_in_sweep;
  };

  bool may_announce() const;
  void remove_devices(const std::vector<DeviceActor*>& lost);

  const DeviceContext& context_;
  Inventory& inventory_;
  Agenda& agenda_;
  LinkPolicy& policy_;
  Findings findings_;
  /// By the ports that have lost a switch.
  std::map<PortRef, FormerPeer> former_switch_peers_;
  /// By switch, since the last sweep.
  std::map<NodeRef, unsigned> links_lost_;
  std::uint64_t sweeps_ended_ = 0;
  bool announcing_ = false;
  bool suspects_stray_sets_ = false;
};

}  // namespace weft
