#include "actors/device/switch_info_keeper.hpp"

#include "actors/device/device_actor.hpp"

namespace weft {
namespace {

SwitchInfo sanitized_switch_info(const SmpData& data) {
  SwitchInfo info = SwitchInfo::from(data);
  // Some switches start with a top that no table can have.
  const Lid top = info.get(SwitchInfo::kLinearFdbTop);
  if (top > kMaxUnicastLid || top.value() >= info.get(SwitchInfo::kLinearFdbCap)) {
    info.set(SwitchInfo::kLinearFdbTop, kNoLid);
  }
  return info;
}

}  // namespace

void SwitchInfoKeeper::on_arrival() { has_read_ = is_recalled_ = are_ports_due_ = false; }

void SwitchInfoKeeper::on_recall() {
  has_read_ = is_recalled_ = true;
  top_ = device_.node().switch_info.get(SwitchInfo::kLinearFdbTop);
}

void SwitchInfoKeeper::read_with_all_ports(Purpose purpose) {
  are_ports_due_ = true;
  check_for_changes(purpose);
}

// Clearing the flag hides what changed since the ports were read, so they are read again. Those in
// Init need not be: the Sets that activate them return their state.
void SwitchInfoKeeper::take_charge() {
  if (!device_.node().switch_info.get(SwitchInfo::kPortStateChange)) return;
  queue(Purpose::kReading, kClearFirstFlag);
}

void SwitchInfoKeeper::write_top(Lid top) {
  top_ = top;
  if (wanted() != device_.node().switch_info) queue(Purpose::kWriting, kWrite);
}

SwitchInfo SwitchInfoKeeper::wanted() const {
  const Node& node = device_.node();
  SwitchInfo info = node.switch_info;
  info.set(SwitchInfo::kLinearFdbTop, top_)
      .set(SwitchInfo::kLifeTime, context().options().ports.packet_life_time);
  // A top of zero bounds nothing, so only one that another manager has set needs raising.
  const Lid top = info.get(SwitchInfo::kMulticastFdbTop);
  const std::optional<Lid> needed = context().settings.multicast_top;
  if (top != kNoLid && needed > top && node.end_port().info.has(capability::kMulticastFdbTop)) {
    const Lid highest{kMaxUnicastLid.value() + info.get(SwitchInfo::kMulticastFdbCap)};
    info.set(SwitchInfo::kMulticastFdbTop, std::min(*needed, highest));
  }
  return info;
}

bool SwitchInfoKeeper::compose(SmpTask task, Smp& smp) {
  if (task.operation == kRead) return compose_get(smp, AttributeId::kSwitchInfo);
  SwitchInfo request = wanted();
  const bool clears = task.operation != kWrite;
  if (!has_read_ || (!clears && request == device_.node().switch_info)) return false;
  request.set(SwitchInfo::kPortStateChange, clears);
  return compose_set(smp, AttributeId::kSwitchInfo, 0, request.bytes);
}

void SwitchInfoKeeper::complete(SmpTask task, const Smp& smp, const SmpReply& reply) {
  if (!device_.sender().require_answer(smp, reply)) return;
  const SwitchInfo before = device_.node().switch_info;
  const SwitchInfo info = sanitized_switch_info(reply.data);
  if (info != before) device_.edit_node().switch_info = info;
  if (task.operation != kWrite) return take_reading(task, before, info);
  // The switch may be unable to send a trap, and this the last warning before its links come up.
  if (info.get(SwitchInfo::kPortStateChange)) {
    device_.raise({DeviceEvent::Kind::kPortsChanged});
    check_for_changes(Purpose::kReading);
  }
}

void SwitchInfoKeeper::take_reading(SmpTask task, const SwitchInfo& before,
                                    const SwitchInfo& info) {
  const Lid top = info.get(SwitchInfo::kLinearFdbTop);
  const bool first_time = !std::exchange(has_read_, true);
  if (first_time || (top != top_ && top != before.get(SwitchInfo::kLinearFdbTop))) {
    top_ = top;
    if (!first_time) {  // it has rebooted, or someone else has written to it
      device_.forget_tables();
      return read_with_all_ports(Purpose::kReading);
    }
  }
  // Each clearing may hide a change of its own, even if another has just had the ports read.
  if (task.operation == kClearFirstFlag && !are_ports_due_) return read_ports_not_in_init();
  if (task.operation != kRead) return read_all_ports(task.purpose);

  if (info.get(SwitchInfo::kLifeTime) != before.get(SwitchInfo::kLifeTime)) {
    device_.raise({DeviceEvent::Kind::kDrifted});
  }
  const bool has_changed = info.get(SwitchInfo::kPortStateChange);
  if (!has_changed) device_.raise({DeviceEvent::Kind::kPortsUnchanged});
  are_ports_due_ |= std::exchange(is_recalled_, false) && has_changed;
  if (!has_changed || !context().mastership.is_master()) {
    if (are_ports_due_) read_all_ports(task.purpose);
    return;
  }
  // Clear first and read afterwards, or a change between the two would vanish.
  queue(Purpose::kReading, kClearFlag);
  if (!first_time) device_.raise({DeviceEvent::Kind::kPortsChanged});
}

void SwitchInfoKeeper::read_all_ports(Purpose purpose) {
  are_ports_due_ = false;
  // Port 0 says how to ask about the others, so the first time they wait for it.
  const Node& node = device_.node();
  const bool knows_port_0 = node.end_port().info.state() != PortState::kNoChange;
  device_.port_reader().read(kManagementPort, purpose, knows_port_0 ? node.ports.size() : 1);
}

void SwitchInfoKeeper::read_ports_not_in_init() {
  // Only a LID that has vanished would show a reboot.
  if (device_.node().end_port().info.get(PortInfo::kLid) != kNoLid) {
    device_.read_port(kManagementPort);
  }
  device_.for_each_cabled_port([this](PortNum number, const Port& port) {
    if (port.info.state() != PortState::kInit) device_.read_port(number);
  });
}

}  // namespace weft
