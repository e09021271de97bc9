#include "actors/switch_actor.hpp"

#include <algorithm>

#include "actors/inventory.hpp"
#include "weft/wire/pkey_table.hpp"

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

void SwitchActor::reset() {
  has_switch_info_ = was_in_use_ = false;
  ports_due_ = PortsDue::kNone;
}

void SwitchActor::check_for_changes(Purpose purpose) { queue(purpose, Chore::kReadSwitchInfo); }

void SwitchActor::read_everything(Purpose purpose) {
  ports_due_ = PortsDue::kAll;
  check_for_changes(purpose);
}

void SwitchActor::audit() {
  DeviceActor::audit();
  queue(Purpose::kPatrol, Chore::kAuditLft, 0, blocks_up_to(top_in_force_));
  for_each_cabled_port([&](PortNum number, const Port& port) {
    queue(Purpose::kPatrol, Chore::kReadEnforcement, unsigned{number.value()} << 16,
          pkey_block_count(port.pkeys.size()));
  });
}

void SwitchActor::forget_tables() {
  confirmed_ = {};
  unknown_.set();
  lft_is_unread_ = true;
  row_being_read_ = {};
  blocks_being_read_ = 0;
  DeviceActor::forget_tables();
}

void SwitchActor::take_charge() {
  if (node().switch_info.get(SwitchInfo::kPortStateChange)) {
    // Clearing the flag hides what changed since the ports were read, so they are read again.
    // Those in Init need not be: the Sets that activate them return their state.
    ports_due_ = std::max(ports_due_, PortsDue::kNotInInit);
    queue(Purpose::kReading, Chore::kClearPortStateChange);
  }
  review_table();
}

void SwitchActor::review_table() {
  const bool idle = is_idle();
  if (std::exchange(was_in_use_, !idle) && idle) forget_tables();
  if (idle || !lft_is_unread_ || !context_.reads_tables) return;
  blocks_being_read_ = lft_reads_left_ = blocks_up_to(top_in_force_);
  queue(Purpose::kReading, Chore::kReadLft, 0, lft_reads_left_);
}

bool SwitchActor::is_idle() const {
  return std::none_of(node().ports.begin() + 1, node().ports.end(),
                      [](const Port& port) { return port.info.state() >= PortState::kArmed; });
}

const Result<>& SwitchActor::prepare_path_rebuild(Lid top) {
  const unsigned capacity = node().switch_info.get(SwitchInfo::kLinearFdbCap);
  if (top.value() < capacity) {
    rebuild_status_ = {};
  } else {
    rebuild_status_ =
        fail("has room for {} LIDs in its forwarding table, but LID {} is in use", capacity, top);
  }
  return rebuild_status_;
}

InstalledLft SwitchActor::installed_lft() const { return {confirmed_, unknown_, is_idle()}; }

void SwitchActor::want_lft(Lft table, Lid top) {
  wanted_ = std::move(table);
  wanted_top_ = top;
}

void SwitchActor::fill_lft() {
  // Unknown blocks may hold anything, so sharing the wanted row saves a copy of the whole table.
  if (lft_is_unread_) unknown_.set();
  if (unknown_.all()) confirmed_ = wanted_;
  lft_is_unread_ = false;
  queue(Purpose::kWriting, Chore::kFillLft, 0, blocks_up_to(wanted_top_));
}

void SwitchActor::write_wave(std::shared_ptr<const void> owner,
                             std::span<const BlockWrite> writes) {
  wave_owner_ = std::move(owner);
  wave_ = writes;
  queue(Purpose::kWriting, Chore::kWriteWave, 0, writes.size());
}

void SwitchActor::write_top() {
  top_in_force_ = wanted_top_;
  if (wanted_switch_info() != node().switch_info) queue(Purpose::kWriting, Chore::kWriteSwitchInfo);
}

void SwitchActor::take_last_look() {
  if (was_in_use_) check_for_changes(Purpose::kWriting);
}

Lft SwitchActor::settle_lft() {
  wave_owner_.reset();
  wave_ = {};
  was_in_use_ = !is_idle();
  // What lies above the top was not written, and must be before the top rises.
  for (std::size_t block = blocks_up_to(wanted_top_); block < kMaxLftBlocks && !unknown_[block];) {
    unknown_.set(block++);
  }
  return std::exchange(confirmed_, wanted_);
}

void SwitchActor::publish_hops(std::shared_ptr<const HopMatrix> matrix) {
  const auto hops = matrix->from(ref().index);
  hop_table_.publish(std::make_shared<const HopTable>(HopTable{std::move(matrix), hops}));
}

SwitchInfo SwitchActor::wanted_switch_info() const {
  SwitchInfo info = node().switch_info;
  info.set(SwitchInfo::kLinearFdbTop, top_in_force_)
      .set(SwitchInfo::kLifeTime, context_.options->ports.packet_life_time);
  // A top of zero bounds nothing, so only one that another manager has set needs raising.
  const Lid top = info.get(SwitchInfo::kMulticastFdbTop);
  if (top != kNoLid && context_.multicast_top > top &&
      node().end_port().info.has(capability::kMulticastFdbTop)) {
    const Lid highest{kMaxUnicastLid.value() + info.get(SwitchInfo::kMulticastFdbCap)};
    info.set(SwitchInfo::kMulticastFdbTop, std::min(*context_.multicast_top, highest));
  }
  return info;
}

bool SwitchActor::compose(Item item, Smp& smp) {
  switch (item.chore) {
    case Chore::kReadSwitchInfo:
      return compose_get(smp, AttributeId::kSwitchInfo);
    case Chore::kClearPortStateChange:
    case Chore::kWriteSwitchInfo: {
      SwitchInfo request = wanted_switch_info();
      const bool clears = item.chore == Chore::kClearPortStateChange;
      if (!has_switch_info_ || (!clears && request == node().switch_info)) return false;
      request.set(SwitchInfo::kPortStateChange, clears);
      return compose_set(smp, AttributeId::kSwitchInfo, 0, request.bytes);
    }
    case Chore::kAuditLft:
      if (unknown_[item.index]) return false;
      [[fallthrough]];
    case Chore::kReadLft:
      return compose_get(smp, AttributeId::kLinearForwardingTable, item.index);
    case Chore::kFillLft: {
      const LftBlock& block = wanted_.block(item.index);
      const bool differs = unknown_[item.index] || block != confirmed_.block(item.index);
      return differs && compose_lft_block(item.index, block, smp);
    }
    case Chore::kWriteWave:
      return wave_[item.index].index < blocks_up_to(std::max(wanted_top_, top_in_force_)) &&
             compose_lft_block(wave_[item.index].index, wave_[item.index].block, smp);
    case Chore::kPlanEnforcement:
      plan_enforcement(PortNum{item.index});
      return false;
    case Chore::kWriteEnforcement:
    case Chore::kReadEnforcement:
      return compose_enforcement(item, smp);
    case Chore::kShowPKeys:
      return compose_get(smp, AttributeId::kPKeyTable, item.index);
    default:
      return DeviceActor::compose(item, smp);
  }
}

bool SwitchActor::compose_lft_block(std::uint32_t index, const LftBlock& block, Smp& smp) {
  unknown_.set(index);
  return compose_set(smp, AttributeId::kLinearForwardingTable, index, block);
}

void SwitchActor::complete(Item item, const Smp& smp, const SmpReply& reply) {
  switch (item.chore) {
    case Chore::kReadSwitchInfo:
    case Chore::kClearPortStateChange:
    case Chore::kWriteSwitchInfo:
      if (require_answer(smp, reply)) take_switch_info(item, sanitized_switch_info(reply.data));
      return;
    case Chore::kReadLft:
    case Chore::kAuditLft:
    case Chore::kFillLft:
    case Chore::kWriteWave:
      if (require_answer(smp, reply)) take_lft_block(item, smp, reply);
      return;
    case Chore::kWriteEnforcement:
    case Chore::kReadEnforcement:
      return complete_enforcement(item, smp, reply);
    case Chore::kShowPKeys:
      if (reply.answered()) pkey_reader_(item.index, reply.data);
      return;
    default:
      return DeviceActor::complete(item, smp, reply);
  }
}

void SwitchActor::take_switch_info(Item item, const SwitchInfo& info) {
  const SwitchInfo before = node().switch_info;
  if (info != before) edit_node().switch_info = info;
  const bool is_last_look =
      item.chore == Chore::kReadSwitchInfo && item.purpose == Purpose::kWriting;
  if (item.chore == Chore::kWriteSwitchInfo || is_last_look) {
    // Traps cannot leave an idle switch, so this is the last warning before its links come up.
    if (info.get(SwitchInfo::kPortStateChange) && (is_last_look || is_idle())) {
      check_for_changes(Purpose::kReading);
      report_drift();
    }
    return;
  }

  const Lid top = info.get(SwitchInfo::kLinearFdbTop);
  const bool first_time = !std::exchange(has_switch_info_, true);
  if (first_time || (top != top_in_force_ && top != before.get(SwitchInfo::kLinearFdbTop))) {
    top_in_force_ = top;
    if (!first_time) {  // it has rebooted, or someone else has written to it
      forget_tables();
      return read_everything(Purpose::kReading);
    }
  }
  if (item.chore == Chore::kClearPortStateChange) return read_due_ports(item.purpose);

  if (info.get(SwitchInfo::kLifeTime) != before.get(SwitchInfo::kLifeTime)) report_drift();
  if (!info.get(SwitchInfo::kPortStateChange) || !context_.may_write) {
    return read_due_ports(item.purpose);
  }
  // Clear first and read afterwards, or a change between the two would vanish.
  ports_due_ = PortsDue::kAll;
  queue(Purpose::kReading, Chore::kClearPortStateChange);
  if (first_time) return;
  // A link that was not Active may have been moved without its state showing it.
  for_each_cabled_port([&](PortNum number, const Port& port) {
    if (port.info.state() != PortState::kActive) context_.inventory.doubt(*this, number);
    cable(number).rejected = false;
  });
}

void SwitchActor::read_due_ports(Purpose purpose) {
  const PortsDue due = std::exchange(ports_due_, PortsDue::kNone);
  if (due == PortsDue::kNotInInit) {
    // Only a LID that has vanished would show a reboot.
    if (node().end_port().info.get(PortInfo::kLid) != kNoLid) read_port(kManagementPort, purpose);
    for_each_cabled_port([&](PortNum number, const Port& port) {
      if (port.info.state() != PortState::kInit) read_port(number, purpose);
    });
  } else if (due == PortsDue::kAll) {
    // Port 0 says how to ask about the others, so the first time they wait for it.
    const bool knows_port_0 = node().end_port().info.state() != PortState::kNoChange;
    queue(purpose, Chore::kReadPort, 0, knows_port_0 ? node().ports.size() : 1);
  }
}

void SwitchActor::on_own_port_read(Purpose purpose, bool first_time) {
  if (first_time) queue(purpose, Chore::kReadPort, 1, node().ports.size() - 1);
}

void SwitchActor::take_lft_block(Item item, const Smp& smp, const SmpReply& reply) {
  const std::uint32_t index = smp.modifier;
  if (smp.method == Method::kSet) {
    confirmed_.set_block(index, smp.data);
    unknown_.reset(index);
    return;
  }
  // Entries above the top are not in force, and may hold anything.
  const auto in_force = [&](LftBlock block) {
    const std::size_t end = top_in_force_.value() + std::size_t{1};
    for (std::size_t lid = std::max(end, index * kLidsPerBlock); lid / kLidsPerBlock == index;) {
      block[lid++ % kLidsPerBlock] = kNoPort.value();
    }
    return block;
  };
  const LftBlock found = in_force(reply.data);
  if (item.chore == Chore::kReadLft) {
    if (index >= blocks_being_read_) return;     // forgotten meanwhile
    row_being_read_.resize(blocks_being_read_);  // only now, or all switches would at once
    row_being_read_[index] = found;
    unknown_[index] = found != reply.data;
    if (--lft_reads_left_ > 0) return;
    confirmed_ = Lft{std::exchange(row_being_read_, {})};
    blocks_being_read_ = 0;
    lft_is_unread_ = false;
  } else if (!unknown_[index] && found != in_force(confirmed_.block(index))) {
    confirmed_.set_block(index, found);
    unknown_.set(index);
    report_drift();
  }
}

}  // namespace weft
