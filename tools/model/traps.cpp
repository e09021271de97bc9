#include <algorithm>

#include "model/fabric.hpp"

namespace weft::model {
namespace {

constexpr std::uint8_t kUrgent = 1;
constexpr std::uint8_t kSecurity = 2;
constexpr std::uint8_t kInformational = 4;

Notice local_change(const PortInfo& info, std::uint16_t flags) {
  return Notice{}
      .set(Notice::kTrapNumber, TrapNumber::kLocalChange)
      .set(Notice::kNewCapabilityMask, info.get(PortInfo::kCapabilityMask))
      .set(Notice::kOtherLocalChanges, flags != 0)
      .set(Notice::kChangeFlags, flags);
}

Duration trap_interval(const PortInfo& info) {
  const Duration subnet_timeout{std::int64_t{4096} << info.get(PortInfo::kSubnetTimeout)};
  return std::max<Duration>(subnet_timeout, std::chrono::milliseconds{10});
}

bool can_send_traps(const DevicePort& port) {
  return port.lid() != kNoLid && port.info.get(PortInfo::kMasterSmLid) != kNoLid;
}

Packet trap_packet(const Device& device, PortId end, const PendingTrap& trap) {
  const DevicePort& port = device.ports[end.number];
  Notice notice = trap.notice;
  const TrapNumber number = notice.get(Notice::kTrapNumber);
  notice.set(Notice::kIsGeneric, true)
      .set(Notice::kType, number >= TrapNumber::kBadMKey       ? kSecurity
                          : number >= TrapNumber::kLocalChange ? kInformational
                                                               : kUrgent)
      .set(Notice::kProducer, static_cast<std::uint32_t>(device.info.get(NodeInfo::kNodeType)))
      .set(Notice::kIssuerLid, port.lid());
  if (number == TrapNumber::kLinkStateChange) {
    notice.set(Notice::kChangedSwitchLid, port.lid());
  } else if (number != TrapNumber::kBadMKey) {
    notice.set(Notice::kSubjectLid, port.lid());
  }
  Packet packet{.sender = end, .to = {.lid = port.info.get(PortInfo::kMasterSmLid)}};
  packet.mad.set(Mad::kBaseVersion, 1)
      .set(Mad::kClass, MadClass::kLidRoutedSmp)
      .set(Mad::kClassVersion, 1)
      .set(Mad::kMethod, Method::kTrap)
      .set(Mad::kTransactionId, trap.transaction)
      .set(Mad::kAttribute, AttributeId::kNotice);
  std::ranges::copy(notice.bytes, packet.mad.smp_data().begin());
  return packet;
}

}  // namespace

void Fabric::raise_trap(PortId subject, TrapNumber number) {
  const PortId end = end_port_of(subject);
  Notice notice = Notice{}.set(Notice::kTrapNumber, number);
  if (number == TrapNumber::kLocalChange) notice = local_change(port(end).info, 0);
  if (number >= TrapNumber::kLinkIntegrity && number <= TrapNumber::kFlowControlWatchdog) {
    notice.set(Notice::kSubjectPort, PortNum{subject.number});
  }
  raise_trap(end, notice);
}

void Fabric::raise_trap(PortId end, Notice notice) {
  // A newer event takes the place of its like, so a TrapRepress for the older does not end it.
  auto& traps = port(end).traps;
  std::erase_if(traps, [&](const PendingTrap& trap) {
    return trap.notice.get(Notice::kTrapNumber) == notice.get(Notice::kTrapNumber) &&
           trap.notice.get(Notice::kOtherLocalChanges) == notice.get(Notice::kOtherLocalChanges);
  });
  traps.push_back({notice, ++trap_transactions_});
  send_traps(end);
}

void Fabric::send_traps(PortId end) {
  DevicePort& source = port(end);
  clock_.cancel(source.trap_timer);
  if (source.traps.empty() || !can_send_traps(source)) return;
  const bool has_news = std::ranges::any_of(source.traps, std::logical_not{}, &PendingTrap::sent);
  const bool at_once = !source.last_trap || (has_news && !conditions.space_traps);
  const Duration wait =
      at_once ? Duration{} : *source.last_trap + trap_interval(source.info) - now();
  source.trap_timer = clock_.after(wait, [this, end] {
    auto& traps = port(end).traps;
    if (traps.empty()) return;
    // News goes first, and repeats take turns.
    auto next = std::ranges::find(traps, false, &PendingTrap::sent);
    if (next == traps.end()) next = traps.begin();
    std::rotate(next, next + 1, traps.end());
    traps.back().sent = true;
    port(end).last_trap = now();
    if (!device(end.device).hung) {
      ++counters.traps;
      transmit(trap_packet(device(end.device), end, traps.back()));
    }
    send_traps(end);
  });
}

bool Fabric::repress_trap(PortId end, std::uint64_t transaction) {
  const auto ended = std::erase_if(
      port(end).traps, [&](const PendingTrap& trap) { return trap.transaction == transaction; });
  counters.traps_repressed += ended;
  return ended != 0;
}

bool Fabric::has_pending_traps() const {
  return std::ranges::any_of(devices_, [](const Device& device) {
    return std::ranges::any_of(device.ports, [](const DevicePort& port) {
      return !port.traps.empty() && can_send_traps(port);
    });
  });
}

bool Fabric::set_is_sm(PortId end, bool is_sm) {
  PortInfo& info = port(end).info;
  if (info.has(capability::kIsSm) == is_sm) return false;
  info.set(PortInfo::kCapabilityMask, info.get(PortInfo::kCapabilityMask) ^ capability::kIsSm);
  if (can_send_traps(port(end))) raise_trap(end, TrapNumber::kLocalChange);
  return true;
}

void Fabric::rename(DeviceId id, std::string description) {
  device(id).description = std::move(description);
  for (PortId end{id, 0}; end.number <= device(id).port_count(); ++end.number) {
    if (can_send_traps(port(end))) {
      raise_trap(end, local_change(port(end).info, Notice::kDescriptionChanged));
    }
  }
}

}  // namespace weft::model
