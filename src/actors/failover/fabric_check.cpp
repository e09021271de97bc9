#include "actors/failover/fabric_check.hpp"

#include "actors/sweep/lag_policy.hpp"

namespace weft {
namespace {

constexpr std::chrono::milliseconds kCheckTick{1};

bool has_m_key(const DeviceActor& device) {
  const PortInfo& port = device.node().end_port().info;
  return port.get(PortInfo::kMKey) != SecretKey{} || port.get(PortInfo::kMKeyProtection) != 0;
}

}  // namespace

// A standby has held IsSM all along, so no manager can have become master without asking it first.
// After a restart, one may have looked while the bit was clear.
FabricCheck::FabricCheck(EventLoop& loop, FabricReader& fabric, const ElectionActor& election,
                         const RecoveredState& recovered, Task wake)
    : fabric_{fabric},
      election_{election},
      recovered_{recovered},
      timer_{loop.make_timer([this, wake = std::move(wake)] {
        timer_->fire_after(kCheckTick);
        wake();
      })},
      walk_{loop, fabric.context, Purpose::kReading, std::bind_front(&FabricCheck::visit, this)},
      needs_every_answer_{recovered.is_stored()} {
  const Topology& stored = recovered.state->topology;
  read_manager(fabric.inventory.local()->guid());
  stored.for_each_node([&](NodeRef ref, const Node& node) {
    if (ref == stored.manager || node.end_port().info.has(capability::kIsSm)) {
      read_manager(node.port_guid());
    }
  });
  begin(Stage::kSwitches);
  timer_->fire_after(kCheckTick);
}

void FabricCheck::read_manager(Guid port) {
  if (!managers_.insert(port).second) return;
  DeviceActor* device = fabric_.inventory.find(port);
  needs_every_answer_ |= device == nullptr;
  if (device != nullptr) device->read_port(device->own_port());
}

void FabricCheck::begin(Stage stage) {
  stage_ = stage;
  std::vector<NodeRef> stops = fabric_.inventory.slots();
  std::erase_if(stops, [stage](NodeRef ref) { return ref.is_host() != (stage == Stage::kHosts); });
  walk_.start(std::move(stops));
}

void FabricCheck::visit(DeviceActor& device) {
  awaited_.push_back(device.ref());
  if (!managers_.contains(device.guid())) device.read_port(device.own_port());
  SwitchActor* each = as_switch(&device);
  if (each == nullptr) return;
  each->check_for_changes(Purpose::kReading);
  fabric_.link_policy.review_links_of(device);
  if (each->lft().is_unread()) return;
  // A manager that ran on this very port leaves no other trace.
  const auto block = static_cast<std::uint32_t>(device.ref().index %
                                                blocks_up_to(recovered_.state->summary.top_lid));
  const auto compare = [this, block](DeviceActor& read, const SmpReply& reply) {
    if (!reply.answered() || as_switch(&read)->lft().check_sample(block, reply.data)) return;
    samples_ = fail("{} holds another forwarding table", read.label());
  };
  device.queries().ask({.purpose = Purpose::kReading,
                        .attribute = AttributeId::kLinearForwardingTable,
                        .modifier = block,
                        .on_reply = Term{life_.get_token()}.guard(compare)});
}

void FabricCheck::advance() {
  for (const Guid port : election_.recent_managers()) read_manager(port);
  for (; !awaited_.empty(); awaited_.pop_front()) {
    const DeviceActor* device = fabric_.inventory.find(awaited_.front());
    awaited_at_ = fabric_.context.loop.now();
    if (device != nullptr && device->is_reading() && !fabric_.lag_monitor.is_explained(*device)) {
      return;
    }
  }
  const DeviceActor* local = fabric_.inventory.local();
  if (!has_answers() || reads_hosts() || local == nullptr) return;
  stage_ = Stage::kWithoutHosts;
  needs_every_answer_ |= has_m_key(*local);
  // A sweep that the state missed may have given a host another LID.
  if (needs_every_answer_ || !recovered_.tables) begin(Stage::kHosts);
}

bool FabricCheck::is_done() const {
  const auto is_being_asked = [this](Guid port) {
    const DeviceActor* device = fabric_.inventory.find(port);
    return device != nullptr && (device->is_reading() || !device->sender().failure().empty());
  };
  if (!has_read_switches() || !has_answers() || std::ranges::any_of(managers_, is_being_asked)) {
    return false;
  }
  return !needs_every_answer_ || !fabric_.workload.busy_or_lagging(Purpose::kReading) ||
         awaited_at_ + series_time(fabric_.context.options().smp) <= fabric_.context.loop.now();
}

Result<> FabricCheck::outcome() const {
  const DeviceActor* local = fabric_.inventory.local();
  if (local->node().end_port().info.get(PortInfo::kLid) == kNoLid ||
      (local->ref().is_host() && local->node().end_port().info.state() != PortState::kActive)) {
    return fail("this manager's port has been down");
  }
  const Topology& stored = recovered_.state->topology;
  const Lid master = stored.find(stored.manager)->lid;
  Result<> outcome = samples_;
  fabric_.inventory.for_each_device([&](const DeviceActor& device) {
    const PortInfo& port = device.node().end_port().info;
    const Lid lid = port.get(PortInfo::kLid);
    if (!outcome || device.node().lid == kNoLid || lid == kNoLid) return;
    if (lid != device.node().lid || port.get(PortInfo::kMasterSmLid) != master) {
      outcome = fail("another master has configured {}", device.label());
    }
  });
  return outcome;
}

}  // namespace weft
