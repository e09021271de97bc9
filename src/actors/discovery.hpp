#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "actors/findings.hpp"
#include "actors/inventory.hpp"
#include "actors/link_policy.hpp"
#include "actors/prober.hpp"

namespace weft {

/// Keeps the inventory true. It follows the device actors' reports and reads nothing but what
/// they point to, so the same code finds a whole fabric and one pulled cable.
class Discovery final : public DeviceReports {
 public:
  Discovery(DeviceContext& context, LinkPolicy& link_policy);

  /// Finds the fabric from the local port.
  void start();
  /// Forgets it.
  void stop();
  /// Takes up what had to wait for the reads to go quiet. True if that started further reads.
  bool settle();
  /// Looks at whatever sent a directed-route request along this return path, and returns it.
  DeviceActor* trace_sender(const Mad& request);

  /// Routes go round the device, and round those that only it leads to, until `retry_rejected`.
  void bar(DeviceActor& device, std::string_view reason, bool until_resweep);
  bool has_rejected() const { return !rejected_.empty() || !barred_.empty(); }
  void retry_rejected(bool is_resweep);

  /// Changes go to the log and into the findings only once the subnet is up.
  void set_announcing(bool announcing) { announcing_ = announcing; }
  Findings& findings() { return findings_; }
  /// A cable that carried directed routes now leads elsewhere, so Sets may have gone astray.
  bool take_suspicion_of_strays() {
    ++sweeps_ended_;
    return std::exchange(suspects_strays_, false);
  }
  /// Gives each device that recovered from a failure a clean record.
  void forgive_failures();

 private:
  using PortRef = std::pair<NodeRef, PortNum>;
  struct FormerPeer {
    PortRef port;
    std::uint64_t lost_in_sweep;
  };

  void on_port_state(DeviceActor& device, PortNum port, PortState before) override;
  void on_link_doubted(DeviceActor& device, PortNum port) override;
  void on_read(DeviceActor& device) override;
  void on_failure(DeviceActor& device) override;

  bool can_probe_from(const DeviceActor& device) const;
  void probe_if_unidentified(DeviceActor& device, PortNum port, Purpose purpose);
  void on_probe(DeviceActor* from, PortNum port, const SmpReply& reply, SecretKey key);
  void on_probe_failed(DeviceActor& from, PortNum port, const SmpReply& reply);
  void on_neighbour(DeviceActor& from, PortNum port, const NodeInfo& info, SecretKey key);
  void reconfirm(DeviceActor& from, PortNum port, DeviceActor& peer, PortNum peer_port);
  void connect(DeviceActor& from, PortNum port, DeviceActor& peer, PortNum peer_port);
  /// Whether `near` used to lead to another port than `far`. If so until lately, Sets may have
  /// strayed.
  bool note_move(PortRef near, PortRef far);
  /// The cable has moved, and a tree still takes it for the old link.
  bool would_misdirect_multicast(const DeviceActor& device, PortNum port, const DeviceActor& peer,
                                 PortNum peer_port);
  void mark_identified(DeviceActor& device, PortNum port);
  void dispute(DeviceActor& from, PortNum port, DeviceActor& known, PortNum claimed);
  void distrust(DeviceActor& twin);
  void reject(DeviceActor& from, PortNum port, std::string problem);
  void on_link_down(DeviceActor& device, PortNum port);
  void disconnect(DeviceActor& device, PortNum port);
  void ask_neighbours(const DeviceActor& device);
  void recover_failed();
  bool may_announce();

  DeviceContext& context_;
  Inventory& inventory_;
  LinkPolicy& link_policy_;
  Prober prober_;
  std::vector<PortRef> disputed_;
  std::set<PortRef> rejected_;
  std::vector<NodeRef> failed_;
  std::vector<NodeRef> on_probation_;
  /// By port GUID: whether the bar lasts until a resweep.
  std::map<Guid, bool> barred_;
  Findings findings_;
  bool announcing_ = false;
  bool suspects_strays_ = false;
  std::uint64_t sweeps_ended_ = 0;
  /// By the ports that have lost a switch.
  std::map<PortRef, FormerPeer> former_switch_peers_;
};

}  // namespace weft
