#pragma once

#include <deque>
#include <memory>
#include <set>
#include <unordered_map>
#include <vector>

#include "actors/device/switch_actor.hpp"

namespace weft {

/// Work on the whole fabric gives the reactor a turn after this many ports.
inline constexpr std::size_t kPortsPerSlice = 2048;

using PortRef = std::pair<NodeRef, PortNum>;

/// The device actors, the links between them, and where each stands. It tells the agenda what each
/// change calls for.
class Inventory {
 public:
  explicit Inventory(Agenda& agenda) : agenda_{agenda} {}

  /// These find only devices that are present.
  DeviceActor* find(NodeRef ref) const;
  DeviceActor* find(Guid port_guid) const;
  DeviceActor* find(Lid lid) const;
  /// Null too if the device no longer has that port.
  DeviceActor* find(PortRef port) const;
  DeviceActor* find_even_if_absent(NodeRef ref) const;
  SwitchActor* find_switch(NodeRef ref) const { return as_switch(find(ref)); }
  DeviceActor* peer(const DeviceActor& device, PortNum port) const {
    return find(device.node().port(port).peer);
  }
  DeviceActor* local() const { return local_; }
  std::size_t switch_slots() const { return switches_.size(); }
  /// Every slot, the switches' first, whether or not its device is present.
  std::vector<NodeRef> slots() const;

  template <class Visit>
  void for_each_switch(Visit&& visit) const {
    for (const auto& each : switches_) {
      if (each->standing_.present) visit(*each);
    }
  }
  template <class Visit>
  void for_each_device(Visit&& visit) const {
    for_each_switch(visit);
    for (const auto& each : hosts_) {
      if (each->standing_.present) visit(*each);
    }
  }

  // What discovery finds.
  /// Adds a device found behind `parent`, or the local one if that is null. It is not yet linked.
  /// One that is `recalled` from a stored state is not read.
  DeviceActor& add(const DeviceContext& context, const NodeInfo& info, SecretKey key,
                   DeviceActor* parent, PortNum parent_port, const Node* recalled = nullptr);
  /// Keeps a slot for a switch that is away. Null if a device with that GUID is present.
  DeviceActor* reserve_switch(const DeviceContext& context, Guid port_guid);
  /// Whatever it is still linked to must be removed with it.
  void remove(DeviceActor& device);
  /// Forgets the fabric, and the LIDs and blocks that its devices were given.
  void clear();
  void link(DeviceActor& one, PortNum one_port, DeviceActor& other, PortNum other_port);
  void unlink(DeviceActor& device, PortNum port);
  /// Until a cable is identified, no Set crosses it and its link is not activated.
  void set_identified(DeviceActor& device, PortNum port, bool identified);
  void set_doubted(DeviceActor& device, PortNum port);
  void set_fresh(DeviceActor& device, PortNum port, bool fresh) {
    device.standing_.cables[device.position(port)].is_fresh = fresh;
  }
  void set_probe(DeviceActor& device, PortNum port, std::uint16_t probe);
  void set_parent(DeviceActor& device, DeviceActor& parent, PortNum port);
  void set_complete(DeviceActor& device, bool complete);
  /// Every device has been read, or lags.
  bool all_complete() const;

  // What the routes cover.
  void set_admitted(DeviceActor& device, bool admitted);
  void set_link_admitted(DeviceActor& device, PortNum port, bool admitted);
  std::size_t admitted_count() const { return admitted_count_; }
  void set_avoided(DeviceActor& device, PortNum port, Avoidance avoided, Change change);
  /// The routes count on this link between switches.
  bool is_in_use(const DeviceActor& device, PortNum port) const;
  /// Works on absent devices too, which keep their LID for their return.
  void set_lid(Guid port_guid, Lid lid, std::uint8_t lmc);
  /// The highest LID of a device that is present.
  Lid top_lid() const;
  bool has_admitted_without_lids() const { return without_lid_count_ > 0; }
  /// Rises whenever the routes must be reconsidered.
  std::uint64_t graph_revision() const { return graph_revision_; }
  void change_graph(Change change);

  // What holds a device back.
  void set_unfit(DeviceActor& device, bool unfit);
  void set_rejected(DeviceActor& device, PortNum port);
  /// One of its ports leads nowhere, which a switch that is left out may have been waiting to
  /// learn.
  void note_dead_end(const DeviceActor& device);
  void set_stuck(DeviceActor& device, PortNum port);
  /// A device that begins to lag leaves the sweep under way.
  void set_lagging(DeviceActor& device, bool lagging);
  const std::set<NodeRef>& laggards() const { return laggards_; }
  /// The device needs a sweep, but can wait for the next retry.
  void defer(const DeviceActor& device);
  bool has_deferred() const { return !deferred_.empty(); }
  /// Gives them, their stuck links and their refused blocks another chance.
  void take_up_deferred();

  // Whom sweeps visit.
  /// The next sweep will visit the device. This does not make one due.
  void mark_unconfigured(DeviceActor& device);
  const std::vector<DeviceActor*>& unconfigured() const { return unconfigured_; }
  /// Takes the unconfigured devices that are admitted and within the scope into the sweep.
  void begin_sweep(Scope scope);
  /// The same for one more device, which otherwise waits for the next sweep.
  void join_sweep(DeviceActor& device);
  const std::vector<DeviceActor*>& in_sweep() const { return in_sweep_; }
  void end_sweep(bool is_finished);

 private:
  /// Lets the devices that are reached through this port send the Sets that they held back.
  void resume_behind(DeviceActor& parent, PortNum port);
  DeviceActor& slot_for(const DeviceContext& context, const NodeInfo& info);
  /// Calls `visit(DeviceActor&, PortNum, Cable&)` for each end.
  template <class Visit>
  void for_both_ends(DeviceActor& device, PortNum port, Visit&& visit);

  Agenda& agenda_;
  std::vector<std::unique_ptr<SwitchActor>> switches_;
  std::vector<std::unique_ptr<DeviceActor>> hosts_;
  std::unordered_map<Guid, DeviceActor*> by_guid_;
  std::vector<DeviceActor*> by_lid_;
  /// For switches and for hosts, those that left longest ago first. Some may be back.
  std::array<std::deque<DeviceActor*>, 2> departed_;
  DeviceActor* local_ = nullptr;
  std::size_t admitted_count_ = 0;
  std::size_t incomplete_count_ = 0;
  std::size_t without_lid_count_ = 0;
  std::uint64_t graph_revision_ = 0;
  std::set<NodeRef> laggards_;
  std::set<NodeRef> deferred_;
  /// Devices that have left may still be on these two.
  std::vector<DeviceActor*> unconfigured_;
  std::vector<DeviceActor*> in_sweep_;
};

/// A sweep of this scope neither writes to the device nor waits for it.
inline bool is_left_behind(const DeviceActor& device, Scope scope) {
  const SmpSender& sender = device.sender();
  return sender.is_lagging() && (scope != Scope::kEverything || sender.is_silent());
}

}  // namespace weft
