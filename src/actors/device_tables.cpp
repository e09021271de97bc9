// A device actor's work on the tables that every port has: P_Keys, lanes, and blocks from others.
#include "actors/device_actor.hpp"
#include "actors/inventory.hpp"
#include "actors/port_settings.hpp"
#include "weft/fabric/mft.hpp"
#include "weft/wire/pkey_table.hpp"

namespace weft {
namespace {

// In an SL-to-VL modifier, on switches that offer it: for every input port at once.
constexpr std::uint32_t kAllInputPorts = 1U << 17;

// The index of a lane chore holds its port, and below that the input port or the block.
std::uint32_t lane_item(PortNum port, unsigned part) { return unsigned{port.value()} << 8 | part; }

PortRole role_of(const Node& node, PortNum port) {
  if (node.is_switch()) {
    return port == kManagementPort ? PortRole::kSwitchPort0 : PortRole::kSwitchExternal;
  }
  return node.info.get(NodeInfo::kNodeType) == NodeType::kRouter ? PortRole::kRouter
                                                                 : PortRole::kAdapter;
}

bool has_arbitration_block(const PortInfo& info, unsigned block) {
  const unsigned entries =
      info.get(block < 2 ? PortInfo::kVlArbitrationLowCap : PortInfo::kVlArbitrationHighCap);
  return info.get(PortInfo::kVlCap) > 1 && entries > block % 2 * VlArbitrationBlock::kEntries;
}

bool maps_all_inputs_at_once(const Node& node) {
  return (node.switch_info.get(SwitchInfo::kOptimizedSlToVl) & 1) != 0;
}

}  // namespace

void DeviceActor::forget_tables() {
  for (Port& port : edit_node().ports) {
    port.pkeys.clear();
    port.qos.reset();
  }
  ignored_wishes_.clear();
  for (WantedBlock& block : blocks_) block.confirmed = false;
  owes_reregister_ = true;
  send_unconfirmed_blocks();
  report_drift();
}

void DeviceActor::audit() {
  read_everything(Purpose::kPatrol);
  confirm_links();
  queue(Purpose::kPatrol, Chore::kReadDescription);
  queue(Purpose::kPatrol, Chore::kReadPKeys, 0, pkey_block_count(node_.end_port().pkeys.size()));
  queue(Purpose::kPatrol, Chore::kAuditBlock, 0, blocks_.size());
  for (std::size_t at = 0; at < node_.ports.size(); ++at) {
    if (!node_.ports[at].qos) continue;
    queue(Purpose::kPatrol, Chore::kAuditSlToVl, lane_item(node_.number_of(at), 0));
  }
}

void DeviceActor::read_pkeys_if_unknown() {
  if (!node_.end_port().pkeys.empty() && pkey_blocks_in_doubt_ == 0) return;
  const std::size_t capacity = node_.info.get(NodeInfo::kPartitionCap);
  edit_node().ports.front().pkeys.resize(capacity);
  pkey_blocks_in_doubt_ = static_cast<std::uint32_t>(pkey_block_count(capacity));
  queue(Purpose::kWriting, Chore::kReadPKeys, 0, pkey_blocks_in_doubt_);
}

// The switch port and the SA go by this table, so it holds what the policy gives the port, whatever
// the port claims.
void DeviceActor::take_pkeys(Item item, const Smp& smp, const SmpReply& reply) {
  if (item.purpose != Purpose::kWriting) {
    const std::vector<PKey>& table = node_.end_port().pkeys;
    if (table.empty() || pkey_blocks_in_doubt_ > 0 ||
        pkey_block_holds(reply.data, item.index, table))
      return;
    pkey_blocks_in_doubt_ = 1;
    return report_drift();
  }
  std::vector<PKey>& table = edit_node().ports.front().pkeys;
  decode_pkey_block(smp.method == Method::kSet ? smp.data : reply.data, item.index, table);
  if (pkey_blocks_in_doubt_ > 0) --pkey_blocks_in_doubt_;
  if (!pkey_block_holds(reply.data, item.index, table)) {
    context_.problems.raise({Topic::kTables, node_.port_guid(), kManagementPort},
                            fmt::format("{} does not keep the P_Keys that it is given", label()));
  }
}

void DeviceActor::plan_pkeys() {
  WantedPKeys wanted = wanted_pkeys(*context_.options, node_, this == context_.inventory.local());
  const Subject subject{Topic::kTables, node_.port_guid(), kManagementPort};
  if (wanted.left_out == 0) {
    context_.problems.resolve(subject);
  } else {
    context_.problems.raise(
        subject, fmt::format("{} has no room for {} of its P_Keys", label(), wanted.left_out));
  }
  if (wanted.table == node_.end_port().pkeys) return;
  wanted_pkeys_ = std::move(wanted.table);
  queue(Purpose::kWriting, Chore::kWritePKeys, 0, pkey_block_count(wanted_pkeys_.size()));
  // The switch port that faces this one must follow.
  if (DeviceActor* leaf = context_.inventory.find(node_.end_port().peer)) {
    context_.inventory.add_to_sweep(*leaf);
  }
}

bool DeviceActor::compose_pkeys(std::uint32_t block, Smp& smp) {
  const SmpData data = encode_pkey_block(wanted_pkeys_, block);
  if (data == encode_pkey_block(node_.end_port().pkeys, block)) return false;
  if (smp.attempt == 0) ++pkey_blocks_in_doubt_;
  return compose_set(smp, AttributeId::kPKeyTable, block, data);
}

void DeviceActor::plan_qos(PortNum number) {
  const Port& port = node_.port(number);
  const PortRole role = role_of(node_, number);
  if (!port.peer && role != PortRole::kSwitchPort0) return;
  const Port* far = far_end(number);
  // Port 0 has no link to negotiate lanes on, and keeps those that it has.
  node_.port(number).operational_vls =
      far != nullptr ? negotiate_lanes(port.info, far->info, context_.options->ports)
                     : std::clamp<std::uint8_t>(port.info.get(PortInfo::kOperationalVls), 1, 5);
  auto wanted = wanted_qos(*context_.options, role, port, context_.lanes);
  if (!wanted || (port.qos && *port.qos == *wanted)) return;

  const auto held = std::exchange(edit_node().port(number).qos, nullptr);
  PortTrack& track = tracks_[position(number)];
  track.qos_writes_left = 0;
  const auto write = [&](Chore chore, unsigned first, std::size_t count) {
    track.qos_writes_left = static_cast<std::uint16_t>(track.qos_writes_left + count);
    queue(Purpose::kWriting, chore, lane_item(number, first), count);
  };
  const bool is_external = role == PortRole::kSwitchExternal;
  const bool has_map =
      is_external ? port.info.get(PortInfo::kVlCap) > 1 : port.info.has(capability::kSlMapping);
  if (has_map && (!held || held->sl_to_vl != wanted->sl_to_vl)) {
    write(Chore::kWriteSlToVl, 0, maps_all_inputs_at_once(node_) ? 1 : node_.ports.size());
  }
  const bool arbitrates =
      role != PortRole::kSwitchPort0 || node_.switch_info.get(SwitchInfo::kEnhancedPort0);
  for (unsigned block = 0; arbitrates && block < wanted->arbitration.size(); ++block) {
    if (has_arbitration_block(port.info, block) &&
        (!held || held->arbitration[block] != wanted->arbitration[block])) {
      write(Chore::kWriteArbitration, block, 1);
    }
  }
  (track.qos_writes_left == 0 ? node_.port(number).qos : track.wanted_qos) = std::move(wanted);
}

bool DeviceActor::compose_qos(Item item, Smp& smp) {
  const PortNum port{item.index >> 8};
  const std::uint32_t part = item.index & 0xFF;
  const std::uint32_t output = ref_.is_switch() ? port.value() : 0;
  if (item.chore == Chore::kAuditSlToVl) {
    const bool has_map = output != 0 || node_.end_port().info.has(capability::kSlMapping);
    return has_map && compose_get(smp, AttributeId::kSlToVlTable, output);
  }
  const QosTables* wanted = tracks_[position(port)].wanted_qos.get();
  if (wanted == nullptr) return false;
  if (item.chore == Chore::kWriteArbitration) {
    return compose_set(smp, AttributeId::kVlArbitrationTable, (part + 1) << 16 | port.value(),
                       wanted->arbitration[part].bytes);
  }
  const std::uint32_t input = maps_all_inputs_at_once(node_) ? kAllInputPorts : part << 8;
  return compose_set(smp, AttributeId::kSlToVlTable, input | output, wanted->sl_to_vl.bytes);
}

void DeviceActor::complete_qos(Item item, const Smp& smp, const SmpReply& reply) {
  const PortNum port{item.index >> 8};
  if (!expect_answer(smp, reply)) return;
  if (item.chore == Chore::kAuditSlToVl) {
    const auto& held = node_.port(port).qos;
    if (!held || held->sl_to_vl == SlToVlTable::from(reply.data)) return;
    edit_node().port(port).qos.reset();
    return report_drift();
  }
  PortTrack& track = tracks_[position(port)];
  if (--track.qos_writes_left == 0) edit_node().port(port).qos = std::move(track.wanted_qos);
}

void DeviceActor::want_block(AttributeId attribute, std::uint32_t modifier, const SmpData& data) {
  const auto [place, is_new] =
      block_places_.try_emplace({attribute, modifier}, static_cast<std::uint32_t>(blocks_.size()));
  if (is_new) blocks_.push_back({attribute, modifier, data});
  WantedBlock& block = blocks_[place->second];
  block.confirmed = block.confirmed && block.data == data;
  block.data = data;
  send_block(place->second);
}

bool DeviceActor::holds_blocks(AttributeId attribute) const {
  return std::all_of(blocks_.begin(), blocks_.end(), [attribute](const WantedBlock& block) {
    return block.confirmed || block.attribute != attribute;
  });
}

bool DeviceActor::sends_multicast_through(PortNum port) const {
  const std::uint32_t position = MftAddress::of(0, kFirstMulticastLid, port).modifier();
  return std::any_of(blocks_.begin(), blocks_.end(), [&](const WantedBlock& block) {
    if (block.attribute != AttributeId::kMulticastForwardingTable ||
        block.modifier >> 16 != position >> 16) {
      return false;
    }
    if (block.pending) return true;  // the switch may still hold anything
    const MftBlock masks = MftBlock::from(block.data);
    unsigned ports = 0;
    for (unsigned mlid = 0; mlid < kMlidsPerBlock; ++mlid)
      ports |= masks.get(MftBlock::ports_of(Lid{mlid}));
    return (ports >> port.value() % kPortsPerPosition & 1) != 0;
  });
}

void DeviceActor::forget_wanted_blocks() {
  blocks_.clear();
  block_places_.clear();
}

void DeviceActor::send_unconfirmed_blocks() {
  for (std::uint32_t index = 0; index < blocks_.size(); ++index) send_block(index);
}

// One Set at a time for each block, so that an older one can never land last.
void DeviceActor::send_block(std::uint32_t index) {
  WantedBlock& block = blocks_[index];
  if (block.confirmed || block.pending || !standing.present || !failure_.empty()) return;
  block.pending = true;
  // A host can change its aliases without end, so multicast must not wait for them to settle.
  const bool is_alias = block.attribute == AttributeId::kGuidInfo;
  queue(is_alias ? Purpose::kAside : Purpose::kBlocks, Chore::kWriteBlock, index);
}

void DeviceActor::complete_block(Item item, const Smp& smp, const SmpReply& reply) {
  const bool answered = expect_answer(smp, reply);
  if (item.index >= blocks_.size()) return;
  WantedBlock& block = blocks_[item.index];
  if (item.chore == Chore::kWriteBlock) {
    block.pending = false;
    block.confirmed = answered && smp.data == block.data;
  } else if (answered && reply.data != block.data) {
    block.confirmed = false;
  }
  if (answered) send_block(item.index);
}

}  // namespace weft
