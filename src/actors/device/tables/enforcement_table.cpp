#include "actors/device/tables/enforcement_table.hpp"

#include "actors/device/device_actor.hpp"
#include "weft/wire/pkey_table.hpp"

namespace weft {
namespace {

constexpr Table::Kind kEnforcementKind{"P_Key enforcement tables", AttributeId::kPKeyTable,
                                       SweepStep::kTables};

}  // namespace

EnforcementTables::EnforcementTables(DeviceActor& device) : Table{device, kEnforcementKind} {}

void EnforcementTables::forget() {
  resize(0, State::kUnused);
  std::vector<Port>& ports = device_.edit_node().ports;
  std::for_each(ports.begin() + 1, ports.end(), [](Port& port) { port.pkeys.clear(); });
}

bool EnforcementTables::holds_keys_of(PortNum port) const {
  const Port& own = device_.node().port(port);
  if (!own.peer.is_host()) return false;
  // Enforcement that is on stays on while its host's keys are unknown, while they are replaced, and
  // if the switch keeps the old.
  const bool is_on =
      own.info.get(PortInfo::kEnforceInbound) || own.info.get(PortInfo::kEnforceOutbound);
  if (own.pkeys.empty()) return is_on && device_.far_end(port)->pkeys.empty();
  if (is_on) return true;
  for (Block part = 0; part < blocks_per_port_; ++part) {
    if (state(port.value() * blocks_per_port_ + part) != State::kConfirmed) return false;
  }
  return true;
}

// Empty if the port does not enforce, or cannot hold all the keys.
std::vector<PKey> EnforcementTables::keys_to_enforce(PortNum port) const {
  const PortOptions& options = context().options().ports;
  const std::size_t capacity = device_.node().switch_info.get(SwitchInfo::kPartitionEnforcementCap);
  const bool enforces = device_.node().port(port).peer.is_host() && capacity > 0 &&
                        (options.enforce_inbound || options.enforce_outbound);
  std::vector<PKey> keys;
  if (enforces) keys = device_.far_end(port)->pkeys;
  std::replace_if(keys.begin(), keys.end(), is_empty_slot, PKey{});
  while (!keys.empty() && keys.back() == PKey{}) keys.pop_back();
  if (keys.size() > capacity) std::erase(keys, PKey{});
  const bool lacks_room = context().problems.track(
      {Topic::kEnforcement, device_.guid(), port}, keys.size() > capacity, [&] {
        return fmt::format(
            "Port {} of {} has room for {} of its host's {} P_Keys, and so cannot enforce them",
            port, device_.label(), capacity, keys.size());
      });
  keys.resize(enforces && !lacks_room ? capacity : 0);
  return keys;
}

void EnforcementTables::plan() {
  const Node& node = device_.node();
  const auto blocks = static_cast<Block>(
      pkey_block_count(node.switch_info.get(SwitchInfo::kPartitionEnforcementCap)));
  if (std::exchange(blocks_per_port_, blocks) != blocks) forget();
  resize(node.ports.size() * blocks, State::kUnused);
  device_.for_each_cabled_port(std::bind_front(&EnforcementTables::plan_port, this));
}

void EnforcementTables::plan_port(PortNum number, const Port& port) {
  // A host whose own keys are still to be planned keeps what its port enforces now.
  const DeviceActor* host = port.peer.is_host() ? device_.peer(number) : nullptr;
  if (host != nullptr && host->node().end_port().pkeys.empty() &&
      host->node().info.get(NodeInfo::kPartitionCap) > 0) {
    return;
  }
  std::vector<PKey> keys = keys_to_enforce(number);
  const Block first = number.value() * blocks_per_port_;
  const bool is_new = port.pkeys.empty();
  bool has_unknown = false;
  for (Block part = 0; part < blocks_per_port_; ++part) {
    if (keys.empty()) {
      mark(first + part, 1, State::kUnused);
    } else if (is_new || encode_pkey_block(keys, part) != encode_pkey_block(port.pkeys, part)) {
      mark(first + part, 1, State::kUnknown);
    }
    has_unknown |= state(first + part) == State::kUnknown;
  }
  if (keys != port.pkeys) device_.edit_node().port(number).pkeys = std::move(keys);
  if (!has_unknown) return;
  // A port that carries traffic probably holds the right keys already.
  is_new&& port.info.state() == PortState::kActive ? check(first, blocks_per_port_)
                                                   : write(first, blocks_per_port_);
}

const std::vector<PKey>& EnforcementTables::keys_for(Block block) const {
  return device_.node().ports[block / blocks_per_port_].pkeys;
}

// The next snapshot must not show keys that the switch lacks.
void EnforcementTables::on_refusal(Block /*block*/) { device_.edit_node(); }

std::uint32_t EnforcementTables::modifier(Block block) const {
  return block / blocks_per_port_ << 16 | block % blocks_per_port_;
}

SmpData EnforcementTables::wanted(Block block) const {
  return encode_pkey_block(keys_for(block), block % blocks_per_port_);
}

bool EnforcementTables::take_read(Block block, const SmpData* found) {
  return found != nullptr && pkey_block_holds(*found, block % blocks_per_port_, keys_for(block));
}

}  // namespace weft
