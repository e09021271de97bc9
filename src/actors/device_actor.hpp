#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "actors/chores.hpp"
#include "actors/problems.hpp"
#include "weft/config/options.hpp"
#include "weft/fabric/port_policy.hpp"
#include "weft/fabric/stored_state.hpp"
#include "weft/reactor/smp_pipeline.hpp"
#include "weft/wire/sm_info.hpp"

namespace weft {

class DeviceActor;
class Inventory;

/// What a device's actor tells discovery.
class DeviceReports {
 public:
  virtual ~DeviceReports() = default;
  virtual void on_port_state(DeviceActor& device, PortNum port, PortState before) = 0;
  /// Something else, or nothing, answered at the end of a known link.
  virtual void on_link_doubted(DeviceActor& device, PortNum port) = 0;
  /// The device has no more reads waiting.
  virtual void on_read(DeviceActor& device) = 0;
  /// The device failed an SMP that it cannot do without, and takes no chores until it resumes.
  virtual void on_failure(DeviceActor& device) = 0;
};

/// What a device's actor tells the election.
class ManagerReports {
 public:
  virtual ~ManagerReports() = default;
  /// What a Get or a Set of SMInfo to that manager carries.
  virtual SmpData sm_info_for(Guid rival, Method method) const = 0;
  virtual void on_sm_info(DeviceActor& device, const SmpReply& reply) = 0;
  virtual void on_sm_command_sent(SmCommand command, const SmpReply& reply) = 0;
  virtual void on_manager_gone(DeviceActor& device) = 0;
};

/// What all device actors have in common.
struct DeviceContext {
  SmpPipeline& pipeline;
  Workload& workload;
  Inventory& inventory;
  Problems& problems;
  std::shared_ptr<const Options> options;
  DeviceReports* discovery = nullptr;
  /// Null when the fabric is only being surveyed.
  ManagerReports* election = nullptr;
  std::shared_ptr<const KeyBook> stored_keys = std::make_shared<const KeyBook>();

  /// Only a master writes.
  bool may_write = false;
  /// Reads the forwarding tables of switches that carry traffic.
  bool reads_tables = false;
  /// A sweep's writes go out only while the inventory is still at this revision.
  std::uint64_t planned_revision = 0;
  Lid manager_lid;
  LaneRange lanes;
  std::optional<Lid> multicast_top;
};

/// What is known of one port's cable, beside what its `Port` says.
struct Cable {
  /// The far end was identified after the link last came up.
  bool identified = false;
  /// The far end was turned away, and is left alone until the next retry.
  bool rejected = false;
  bool probing = false;
  /// Tells the latest probe from those sent before the link last changed.
  std::uint8_t probe_serial = 0;
  std::uint8_t failed_probes = 0;
  std::uint8_t disputes = 0;
};

/// The actor of a switch or of a host port: it reads its device and brings it to what is wanted.
/// `SwitchActor` adds what only switches have.
class DeviceActor : public SmpSource {
 public:
  /// Where the device stands in the subnet. The inventory and discovery keep this.
  struct Standing {
    bool present = false;
    /// It has been read once, so that it can appear in a snapshot.
    bool complete = false;
    /// The directed route is the parent's and one more hop. The local device has no parent.
    DeviceActor* parent = nullptr;
    PortNum parent_port;
    /// Another switch has its GUID, so only links found from its own side are believed.
    bool has_twin = false;
    bool unpublished = false;
    bool in_sweep = false;
    bool listed_as_departed = false;
    std::uint8_t failures = 0;
    std::uint8_t links_lost = 0;
  };

  DeviceActor(DeviceContext& context, NodeRef ref);

  NodeRef ref() const { return ref_; }
  const Node& node() const { return node_; }
  /// For a change that the next snapshot must show.
  Node& edit_node();
  Cable& cable(PortNum port) { return tracks_[position(port)].cable; }
  /// The port that holds the LID.
  PortNum own_port() const { return node_.number_of(0); }
  /// Calls `visit(PortNum, const Port&)` for each port that can have a cable.
  template <class Visit>
  void for_each_cabled_port(Visit&& visit) const {
    for (std::size_t at = ref_.is_switch() ? 1 : 0; at < node_.ports.size(); ++at) {
      visit(node_.number_of(at), node_.ports[at]);
    }
  }

  /// Nothing if the device is out of an SMP's reach.
  std::optional<DrPath> path() const;
  std::size_t depth() const;
  /// For people: the name, the GUID and the directed route.
  std::string label() const;
  SecretKey m_key() const { return m_key_; }
  const std::string& failure() const { return failure_; }
  bool is_reading() const { return chores_.busy(Purpose::kReading); }
  bool has_port(PortNum port) const {
    return ref_.is_switch() ? port.value() < node_.ports.size() : port == own_port();
  }

  /// Starts afresh with a device that has just been found. A returning one keeps its LID.
  void arrive(const NodeInfo& info, SecretKey working_key);
  void depart();
  /// Takes chores again after a failure, and re-reads the device.
  void resume();

  void queue(Purpose purpose, Chore chore, std::uint32_t first = 0, std::size_t count = 1);
  void queue_for_each_port(Purpose purpose, Chore chore);
  void read_port(PortNum port, Purpose purpose = Purpose::kReading);
  virtual void read_everything(Purpose purpose);
  /// Checks that each cable still leads where it did.
  void confirm_links() { queue_for_each_port(Purpose::kPatrol, Chore::kConfirmLink); }
  /// Reads tables back, to find what changed behind this manager's back.
  virtual void audit();
  /// The device may have been reset, so nothing that was written to it can be counted on.
  virtual void forget_tables();

  virtual void read_pkeys_if_unknown();
  void want_block(AttributeId attribute, std::uint32_t modifier, const SmpData& data);
  bool holds_blocks(AttributeId attribute) const;
  bool sends_multicast_through(PortNum port) const;
  void forget_wanted_blocks();
  /// A link that should be Active is not, or the LIDs did not stick. Lists that as a problem.
  bool is_unfinished();

  Standing standing;

 protected:
  /// Fills in `smp` if the item needs one.
  virtual bool compose(Item item, Smp& smp);
  /// Takes an answer or a refusal.
  virtual void complete(Item item, const Smp& smp, const SmpReply& reply);
  virtual void on_own_port_read(Purpose /*purpose*/, bool /*first_time*/) {}
  virtual bool can_enforce(PortNum /*port*/) const { return false; }

  static bool compose_get(Smp& smp, AttributeId attribute, std::uint32_t modifier = 0);
  static bool compose_set(Smp& smp, AttributeId attribute, std::uint32_t modifier,
                          std::span<const std::uint8_t> data);
  /// Stops all work on the device unless the reply is an answer.
  bool require_answer(const Smp& smp, const SmpReply& reply);
  /// For tables that a device can work without: a refusal is reported, and work goes on.
  bool expect_answer(const Smp& smp, const SmpReply& reply);
  /// The device no longer holds what it should, so a sweep must come by.
  void report_drift();
  void drop_chores();
  virtual void reset() {}

  DeviceContext& context_;

 private:
  struct PortTrack {
    Cable cable;
    std::uint64_t wish_in_flight = 0;
    std::shared_ptr<const QosTables> wanted_qos;
    std::uint16_t qos_writes_left = 0;
  };

  struct WantedBlock {
    AttributeId attribute;
    std::uint32_t modifier;
    SmpData data;
    bool confirmed = false;
    bool pending = false;
  };

  bool next_smp(Urgency urgency, Smp& smp) override;
  bool renew_smp(Smp& smp) override;
  std::optional<DrPath> path_now(const Smp& smp) const override;
  void on_smp_end(const Smp& smp, const SmpReply& reply) override;
  bool build(Item item, Smp& smp);
  void finish(Item item);
  SecretKey key_for_attempt(std::uint32_t attempt) const;
  std::size_t position(PortNum port) const { return ref_.is_switch() ? port.value() : 0; }

  // device_ports.cpp
  std::uint32_t port_modifier(PortNum port) const;
  void complete_port_read(Item item, const Smp& smp, const SmpReply& reply);
  bool confirms_link(PortNum port) const;
  void complete_link_check(PortNum port, const SmpReply& reply);
  bool compose_port_set(Chore chore, PortNum port, Smp& smp);
  std::optional<PortState> state_to_request(Chore chore, PortNum port, bool changes_lanes) const;
  void complete_port_set(Item item, const Smp& smp, const SmpReply& reply);
  bool take_port_info(PortNum port, const PortInfo& info);
  bool has_ignored(std::uint64_t wish, const PortInfo& outcome) const;
  const Port* far_end(PortNum port) const;
  bool both_ends_have_lids(PortNum port) const;

  // device_tables.cpp
  void take_pkeys(Item item, const Smp& smp, const SmpReply& reply);
  void plan_pkeys();
  bool compose_pkeys(std::uint32_t block, Smp& smp);
  void plan_qos(PortNum port);
  bool compose_qos(Item item, Smp& smp);
  void complete_qos(Item item, const Smp& smp, const SmpReply& reply);
  void send_unconfirmed_blocks();
  void send_block(std::uint32_t index);
  void complete_block(Item item, const Smp& smp, const SmpReply& reply);

  NodeRef ref_;
  Node node_;
  std::vector<PortTrack> tracks_;
  ChoreList chores_;
  std::uint32_t life_ = 0;
  std::string failure_;
  SecretKey m_key_;
  bool owes_reregister_ = false;
  std::uint8_t drifts_ = 0;
  /// Some devices accept a field and drop it. These are digests of such wishes and their outcomes,
  /// so that a port is not asked for what it, or a sibling in the same state, has ignored.
  std::vector<std::uint64_t> ignored_wishes_;
  std::vector<PKey> wanted_pkeys_;
  /// Blocks of the P_Key table that were never read, or whose Set is unconfirmed.
  std::uint32_t pkey_blocks_in_doubt_ = 0;
  std::vector<WantedBlock> blocks_;
  std::map<std::pair<AttributeId, std::uint32_t>, std::uint32_t> block_places_;
};

}  // namespace weft
