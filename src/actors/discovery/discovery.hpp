#pragma once

#include <set>

#include "actors/discovery/link_tracker.hpp"
#include "actors/discovery/prober.hpp"
#include "actors/discovery/waiting_ports.hpp"

namespace weft {

/// Finds out what each port leads to. It follows the device actors' events and reads nothing but
/// what they point to, so the same code finds a whole fabric and one pulled cable.
class Discovery {
 public:
  Discovery(EventLoop& loop, const DeviceContext& context, Inventory& inventory, LinkTracker& links,
            FlapDamping& damping, Task wake);

  /// Finds the fabric from the local port.
  void start() { prober_.probe_local_port(); }
  /// Leaves it to `fill` to put the local port, and what lies behind it, into the inventory.
  /// Nothing may read a device until `resume`, or it would be found twice.
  void start_from_memory(std::function<void(const NodeInfo&, SecretKey)> fill) {
    fill_ = std::move(fill);
    start();
  }
  void resume() { fill_ = nullptr; }
  bool is_suspended() const { return fill_ != nullptr; }
  /// Forgets it.
  void stop();
  /// Takes up the disputes whose reads have ended, and, if `is_between_sweeps`, the links that have
  /// been held long enough.
  void settle(bool is_between_sweeps);
  /// Looks at whatever sent a directed-route request along this return path, and returns it.
  /// `claimed` is the GUID that the request gives, if any.
  DeviceActor* trace_sender(const Mad& request, Guid claimed);

  /// Removes the device, and those that only it leads to, until the next retry.
  void quarantine(DeviceActor& device, std::string_view reason);
  bool has_waiting(Wait::Reason reason) const;
  void retry(Wait::Reason reason, Purpose purpose);

 private:
  /// What is known of a switch whose GUID another has too.
  struct Twin {
    /// Only links found from its own side are believed.
    bool is_suspect = false;
    /// Its links have been found afresh, which a retry that meets the same twin need not repeat.
    bool was_read_afresh = false;
    /// Outlasts a departure, since distrusting one twin can cut off another, and so on in a circle.
    bool was_distrusted_since_retry = false;
  };

  void on_event(DeviceActor& device, const DeviceEvent& event);
  void on_port_state(DeviceActor& device, PortNum port, PortState before);
  void on_ports_changed(DeviceActor& device);
  void on_other_master(DeviceActor& device);
  void on_reads_done(DeviceActor& device);
  void on_departure(const DeviceActor& device);
  void end_wait(const DeviceActor& device, PortNum port);

  void probe_if_unidentified(DeviceActor& device, PortNum port);
  void on_probe(DeviceActor* from, PortNum port, const SmpReply& reply, SecretKey key);
  void on_probe_failed(DeviceActor& from, PortNum port, const SmpReply& reply);
  void on_neighbour(DeviceActor& from, PortNum port, const NodeInfo& info, SecretKey key);
  void on_known_neighbour(DeviceActor& from, PortNum port, DeviceActor& known,
                          const NodeInfo& info);
  bool holds(DeviceActor& from, PortNum port, DeviceActor& peer, PortNum peer_port);
  void dispute(DeviceActor& from, PortNum port, DeviceActor& known, PortNum claimed);
  void look_again_later(const DeviceActor& from, PortNum port, PortRef seen);
  void distrust(DeviceActor& twin);
  void reject(DeviceActor& from, PortNum port, Wait::Reason reason, Guid quarantined = {});

  const DeviceContext& context_;
  Inventory& inventory_;
  LinkTracker& links_;
  FlapDamping& damping_;
  Prober prober_;
  std::function<void(const NodeInfo&, SecretKey)> fill_;
  std::unique_ptr<Timer> timer_;
  WaitingPorts waiting_;
  /// No wait ends by itself before this.
  TimePoint next_due_ = TimePoint::max();
  bool has_disputes_ = false;
  bool has_lost_switches_ = false;
  std::set<Guid> quarantined_;
  std::map<Guid, Twin> twins_;
};

}  // namespace weft
