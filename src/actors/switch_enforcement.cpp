// A switch port that faces a host holds the host's P_Keys, and lets no others through.
#include <algorithm>

#include "actors/inventory.hpp"
#include "actors/switch_actor.hpp"
#include "weft/wire/pkey_table.hpp"

namespace weft {
namespace {

// An empty slot that is never written, so it can stand for a block whose content is unknown.
constexpr PKey kUnconfirmedPKey{0x8000};

}  // namespace

// Nothing if the port does not enforce, or cannot hold all the keys.
std::optional<std::vector<PKey>> SwitchActor::keys_to_enforce(PortNum port) const {
  const PortOptions& options = context_.options->ports;
  const std::size_t capacity = node().switch_info.get(SwitchInfo::kPartitionEnforcementCap);
  const NodeRef peer = node().port(port).peer;
  if (!peer.is_host() || capacity == 0 || !(options.enforce_inbound || options.enforce_outbound)) {
    return std::nullopt;
  }
  std::vector<PKey> keys = context_.inventory.find(peer)->node().end_port().pkeys;
  std::replace_if(keys.begin(), keys.end(), is_empty_slot, PKey{});
  while (!keys.empty() && keys.back() == PKey{}) keys.pop_back();
  if (keys.size() > capacity) std::erase(keys, PKey{});
  const Subject subject{Topic::kEnforcement, node().port_guid(), port};
  if (keys.size() > capacity) {
    context_.problems.raise(
        subject,
        fmt::format(
            "Port {} of {} has room for {} of its host's {} P_Keys, and so cannot enforce them",
            port, label(), capacity, keys.size()));
    return std::nullopt;
  }
  context_.problems.resolve(subject);
  keys.resize(capacity);
  return keys;
}

// A port that carries traffic probably holds the right keys already; any other is just written.
void SwitchActor::read_pkeys_if_unknown() {
  DeviceActor::read_pkeys_if_unknown();
  for_each_cabled_port([&](PortNum number, const Port& port) {
    if (!port.pkeys.empty() || port.info.state() != PortState::kActive) return;
    const auto keys = keys_to_enforce(number);
    if (!keys) return;
    edit_node().port(number).pkeys.assign(keys->size(), kUnconfirmedPKey);
    queue(Purpose::kWriting, Chore::kReadEnforcement, unsigned{number.value()} << 16,
          pkey_block_count(keys->size()));
  });
}

void SwitchActor::show_pkeys(std::span<const std::uint32_t> modifiers,
                             BlockWriter::BlockReader reader) {
  pkey_reader_ = std::move(reader);
  for (const std::uint32_t modifier : modifiers)
    queue(Purpose::kAside, Chore::kShowPKeys, modifier);
}

bool SwitchActor::can_enforce(PortNum port) const {
  const std::vector<PKey>& held = node().port(port).pkeys;
  return node().port(port).peer.is_host() && !held.empty() &&
         std::find(held.begin(), held.end(), kUnconfirmedPKey) == held.end();
}

void SwitchActor::plan_enforcement(PortNum port) {
  if (port == kManagementPort) return;
  const auto keys = keys_to_enforce(port);
  const std::vector<PKey>& held = node().port(port).pkeys;
  if (!keys) {
    if (!held.empty()) edit_node().port(port).pkeys.clear();
  } else if (*keys != held) {
    edit_node().port(port).pkeys.resize(keys->size(), kUnconfirmedPKey);
    queue(Purpose::kWriting, Chore::kWriteEnforcement, unsigned{port.value()} << 16,
          pkey_block_count(keys->size()));
  }
}

bool SwitchActor::compose_enforcement(Item item, Smp& smp) {
  const PortNum port{item.index >> 16};
  const std::size_t block = item.index & 0xFFFF;
  if (item.chore == Chore::kReadEnforcement) {
    return compose_get(smp, AttributeId::kPKeyTable, item.index);
  }
  const auto keys = keys_to_enforce(port);
  if (!keys) return false;
  const SmpData data = encode_pkey_block(*keys, block);
  if (data == encode_pkey_block(node().port(port).pkeys, block)) return false;
  std::vector<PKey>& held = edit_node().port(port).pkeys;
  if (block * kPKeysPerBlock < held.size()) held[block * kPKeysPerBlock] = kUnconfirmedPKey;
  return compose_set(smp, AttributeId::kPKeyTable, item.index, data);
}

void SwitchActor::complete_enforcement(Item item, const Smp& smp, const SmpReply& reply) {
  if (!expect_answer(smp, reply)) return;
  const PortNum port{item.index >> 16};
  const std::size_t block = item.index & 0xFFFF;

  std::vector<PKey> held = node().port(port).pkeys;
  decode_pkey_block(smp.method == Method::kGet ? reply.data : smp.data, block, held);
  std::transform(held.begin(), held.end(), node().port(port).pkeys.begin(), held.begin(),
                 [](PKey now, PKey before) {
                   return now == kUnconfirmedPKey && before == PKey{} ? before : now;
                 });
  if (held == node().port(port).pkeys) return;
  edit_node().port(port).pkeys = std::move(held);
  if (item.purpose == Purpose::kPatrol) report_drift();
}

}  // namespace weft
