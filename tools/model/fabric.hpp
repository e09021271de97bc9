#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string_view>

#include "model/device.hpp"
#include "model/random.hpp"
#include "weft/base/result.hpp"
#include "weft/fabric/link_kind.hpp"
#include "weft/fabric/topology.hpp"
#include "weft/reactor/mad_port.hpp"

namespace weft::model {

/// How the fabric treats MADs. The shares run from 0 to 1, and spare a port's SMPs to itself.
struct Conditions {
  Duration hop_latency = std::chrono::nanoseconds{500};
  /// An end port's agent serves one SMP at a time.
  Duration service_time = std::chrono::microseconds{20};
  /// SMPs that an end port holds, the one in service included. It drops the rest.
  unsigned queue_depth = 8;
  /// What it takes instead for a Set of the SL-to-VL tables of many ports at once.
  std::optional<Duration> optimized_sl_to_vl_time;
  /// Directed SMPs that a switch holds on their way through it, in both directions together. It
  /// passes them on one at a time, and drops the rest. With 0 it passes on any number at once.
  unsigned transit_depth = 0;
  Duration transit_time = std::chrono::microseconds{5};
  /// SMP exchanges that fail: half lose the request, and half the response.
  double loss = 0;
  /// The same for the SA and the other classes on QP 1.
  double gmp_loss = 0;
  /// SMP responses and traps that are held up, for as much as `longest_delay`.
  double late = 0;
  Duration longest_delay = std::chrono::seconds{1};
  /// SMPs that arrive twice.
  double repeated = 0;
  /// SMP responses that are noise, with a header that shows it: a wrong field, or "busy".
  double corrupted = 0;
  /// SMP responses and traps with wrong data, which it often cannot.
  double garbled = 0;
  /// A port waits SubnetTimeOut between any two traps, and not only between repeats.
  bool space_traps = false;
};

struct SmpCount {
  std::uint64_t gets = 0;
  std::uint64_t sets = 0;
};

/// The SMP requests that one port has put on the wire, the kernel's retries included.
struct SenderCounters {
  SmpCount total;
  std::map<AttributeId, SmpCount> by_attribute;
  /// The most requests that one end port has held at once. A sender cannot know where a NodeInfo
  /// probe will land, so those do not count; nor does SMInfo, which is for a program.
  unsigned widest_window = 0;
  PortId widest_window_at;
};

struct Counters {
  std::map<PortId, SenderCounters> by_sender;
  std::uint64_t lost = 0;
  /// At their destination, and on their way.
  std::uint64_t overflowed = 0;
  std::uint64_t overflowed_in_transit = 0;
  std::uint64_t refused = 0;
  std::uint64_t key_violations = 0;
  std::uint64_t traps = 0;
  std::uint64_t traps_repressed = 0;
  std::uint64_t gmps = 0;
  /// Requests that performance agents have served.
  SmpCount performance;
  unsigned deepest_queue = 0;
  std::optional<TimePoint> first_smp, last_smp, last_set;
  std::optional<TimePoint> first_performance, last_performance;

  /// Over all senders.
  SmpCount total() const;
  SmpCount of(AttributeId attribute) const;
};

/// A Get or Set at the agent of `target`, an end port.
struct SmpEvent {
  PortId sender;
  PortId target;
  const Mad& request;
  /// When the sender handed it to its kernel, which may have retried since.
  TimePoint submitted;

  AttributeId attribute() const { return request.get(Mad::kAttribute); }
  std::uint32_t modifier() const { return request.get(Mad::kModifier); }
  bool is_set() const { return request.get(Mad::kMethod) == Method::kSet; }
};

/// A MAD on its way.
struct Packet {
  Mad mad;
  /// The whole of an RMPP message, whose first segment is `mad`. Otherwise empty.
  std::vector<std::uint8_t> message;
  PortId sender;
  MadAddress to;
  TimePoint submitted;
  // The sender's port fills in the rest.
  Lid source_lid;
  PKey pkey;
  Gid source_gid;
  /// The fabric made it, by repeating another.
  bool is_copy = false;
  /// From one `real_host` to another. The fabric does not look at it.
  std::shared_ptr<const void> cargo;

  bool is_directed() const { return mad.get(Mad::kClass) == MadClass::kDirectedSmp; }
  bool is_smp() const { return is_smp_class(mad.get(Mad::kClass)); }
  bool is_response() const {
    return mad.get(Mad::kIsResponse) || mad.get(Mad::kMethod) == Method::kTrapRepress;
  }
};

/// Devices and cables that behave as the specification says and forgive nothing. They start
/// powered, with no LIDs, empty tables and every link in Init. It must outlive what is attached.
class Fabric {
 public:
  explicit Fabric(const Topology& topology, std::uint64_t seed = 1);
  Fabric(const Fabric&) = delete;

  Clock& clock() { return clock_; }
  TimePoint now() const { return clock_.now(); }
  void run_for(Duration span) { clock_.run_for(span); }
  Random& random() { return random_; }

  Conditions conditions;
  /// Assign `{}` to start counting afresh.
  Counters counters;
  /// Before an agent serves a request. Returning false loses the request.
  std::function<bool(const SmpEvent&)> on_request;
  /// Returning true refuses the request whole, as `refuse` does.
  std::function<bool(const SmpEvent&)> refuses;
  /// After a Set has taken effect, even if only in part. SMInfo is not the agent's business.
  std::function<void(const SmpEvent&)> on_set;
  /// May edit the agent's response. Returning false loses it.
  std::function<bool(const SmpEvent&, Mad& response)> on_response;
  /// The same for each MAD of another class than the SMPs', as it leaves its sender.
  std::function<bool(Mad&)> on_gmp;
  /// A response has reached the program that was waiting for it at this end port.
  std::function<void(PortId, const Mad&)> on_answer;

  // Finding things.
  const std::vector<Device>& devices() const { return devices_; }
  Device& device(DeviceId id) { return devices_[id]; }
  const Device& device(DeviceId id) const { return devices_[id]; }
  DevicePort& port(PortId id) { return devices_[id.device].ports[id.number]; }
  const DevicePort& port(PortId id) const { return devices_[id.device].ports[id.number]; }
  PortId end_port_of(PortId id) const {
    return {id.device, device(id.device).is_switch() ? 0 : id.number};
  }
  /// The end port of a node of the topology that this was built from.
  PortId port_of(NodeRef node) const { return origins_.at(node); }
  /// Where that topology has its manager.
  PortId manager_port() const { return manager_port_; }
  /// A description, its first word or a GUID, with an optional `[port]`. Without one, an end port.
  Result<PortId> find(std::string_view name) const;
  /// `"leaf 3"[7]`, as `find` takes it.
  std::string label(PortId id) const;
  std::vector<DeviceId> switches() const;
  /// The ports of adapters and routers that have, or had, a cable.
  std::vector<PortId> hosts() const;
  /// One end of each cable between switches.
  std::vector<PortId> trunks() const;
  /// The lowest port of `from` that is cabled to `to`.
  std::optional<PortId> port_towards(DeviceId from, DeviceId to) const;
  /// The far end, if the link is up.
  std::optional<PortId> peer(PortId id) const {
    return port(id).is_up() ? port(id).cable : std::nullopt;
  }
  /// The LID of every end port that has one.
  std::map<PortId, Lid> lids() const;

  // Faults. Switches notice a link change, set PortStateChange and raise trap 128.
  void unplug(PortId end);
  /// Pulls whatever is in either port first.
  void plug(PortId one, PortId other);
  /// Puts back the cable last pulled from here. False if there was none or its far port is taken.
  bool replug(PortId end);
  /// The link goes down and comes back in Init, with its speed and width agreed anew.
  void retrain(PortId end, Duration down_for = std::chrono::milliseconds{1});
  void power_off(DeviceId id);
  /// It comes back with no LID, no keys and empty tables.
  void power_on(DeviceId id);
  void reboot(DeviceId id, Duration down_for = std::chrono::milliseconds{100});
  /// Pulls every cable between `side` and the rest, and returns their ends for `replug`.
  std::vector<PortId> split(const std::vector<DeviceId>& side);
  /// Silently gives `id` the node and port GUIDs of `model`.
  void copy_guids(DeviceId id, const Device& model);
  /// Raises trap 144.
  void rename(DeviceId id, std::string description);
  /// Both ends of the link support speeds up to `top`, and run at it from now on, silently.
  void set_speed(PortId end, Speed top);
  /// The link trains again, to no more than `most` though both ends allow more. None ends this.
  void degrade(PortId end, std::optional<LinkKind> most);
  /// From now until the device reboots, the counter rises by so much each second.
  void count(PortId end, PortCounter counter, std::uint64_t per_second);
  /// Raises a trap about `subject` at its end port.
  void raise_trap(PortId subject, TrapNumber number);
  /// Some trap that could be sent has not been repressed.
  bool has_pending_traps() const;

  // Sick devices. None of them raises a trap.
  /// It answers no SMP and passes on no directed one, but goes on forwarding the rest.
  void hang(DeviceId id) { device(id).hung = true; }
  /// It hangs, but passes on directed SMPs too.
  void mute(DeviceId id) { device(id).hung = device(id).muted = true; }
  void resume(DeviceId id) { device(id).hung = device(id).muted = false; }
  /// Its agent takes so long for each SMP.
  void slow_down(DeviceId id, Duration service_time) { device(id).service_time = service_time; }
  void speed_up(DeviceId id) { device(id).service_time.reset(); }
  /// It answers these SMPs with "bad field", and changes nothing.
  void refuse(DeviceId id, const SmpFilter& smps) { device(id).refused.push_back(smps); }
  /// It drops these SMPs.
  void ignore(DeviceId id, const SmpFilter& smps) { device(id).ignored.push_back(smps); }
  /// Undoes `refuse` and `ignore` with the same filter. False if there was none.
  bool accept(DeviceId id, const SmpFilter& smps) {
    return std::erase(device(id).refused, smps) + std::erase(device(id).ignored, smps) > 0;
  }
  /// Undoes all of these.
  void cure(DeviceId id);

  // For the agents and the kernel.
  /// Takes or gives up the port's issm device. False if that changes nothing.
  bool set_is_sm(PortId end, bool is_sm);
  void raise_trap(PortId end, Notice notice);
  void send_traps(PortId end);
  bool repress_trap(PortId end, std::uint64_t transaction);
  /// Brings a link up or down to match its cable, power and physical states.
  void settle_link(PortId end);
  /// What a Set of PortState Down does.
  void restart_link(PortId end);
  /// Returns the end port that the packet is heading for, or nothing if its route leads nowhere.
  std::optional<PortId> transmit(Packet packet);
  std::uint32_t next_agent_id() { return ++agents_; }

 private:
  struct Journey;

  void negotiate(PortId one, PortId other);
  void note_link_change(PortId end);
  bool cross_link(Journey& journey, unsigned exit) const;
  bool walk_directed(Journey& journey, Packet& packet) const;
  bool walk_by_lid(Journey& journey, const Packet& packet, Lid destination) const;
  void count_request(const Packet& packet);
  void launch(Packet packet, const Journey& journey);
  void pass_on(std::vector<DeviceId> switches, Task arrive);
  Duration service_time(const Device& target, const Mad& request) const;
  void enqueue(PortId arrival, std::shared_ptr<Packet> packet);
  void note_window(PortId end, PortId sender);
  void serve(PortId arrival, const Packet& packet);

  Clock clock_;
  Random random_;
  std::vector<Device> devices_;
  std::map<NodeRef, PortId> origins_;
  PortId manager_port_;
  std::uint32_t agents_ = 0;
  std::uint64_t trap_transactions_ = 0;
};

}  // namespace weft::model
