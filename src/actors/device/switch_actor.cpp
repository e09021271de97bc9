#include "actors/device/switch_actor.hpp"

#include "actors/discovery/directed_routes.hpp"
#include "weft/fabric/mft.hpp"

namespace weft {

PushedTable* SwitchActor::pushed_table(AttributeId attribute) {
  return attribute == AttributeId::kMulticastForwardingTable ? &mft_
                                                             : DeviceActor::pushed_table(attribute);
}

void SwitchActor::review_table() {
  const bool idle = is_idle();
  if (std::exchange(was_in_use_, !idle) && idle) forget_tables();
  const Role role = context().mastership.role();
  if (idle || (role != Role::kMaster && role != Role::kObserving) || !lft_.is_unread()) return;
  // Another manager may have left something that overrides a block, however right that looks.
  const Lid master = node().end_port().info.get(PortInfo::kMasterSmLid);
  const bool is_trusted = std::ranges::count(context().settings.weft_masters, master) > 0;
  if (is_trusted) adaptive_routing_.assume_off();
  if (!adaptive_routing_.is_known() || adaptive_routing_.is_on()) return;
  lft_.read_if_unknown(switch_info_.top(), is_trusted);
}

bool SwitchActor::sends_multicast_through(PortNum port) const {
  const PortNum first{port.value() - port.value() % kPortsPerPosition};
  return mft_.any_block([&](std::uint32_t modifier, const SmpData& data, bool is_unknown) {
    if (MftAddress::first_port_of(modifier) != first) return false;
    const MftBlock masks = MftBlock::from(data);
    unsigned ports = 0;
    for (unsigned mlid = 0; mlid < kMlidsPerBlock; ++mlid) {
      ports |= masks.get(MftBlock::ports_of(Lid{mlid}));
    }
    return is_unknown || (ports >> port.value() % kPortsPerPosition & 1) != 0;
  });
}

const Result<>& SwitchActor::prepare_path_rebuild(Lid top) {
  const unsigned capacity = node().switch_info.get(SwitchInfo::kLinearFdbCap);
  if (top.value() >= capacity) {
    rebuild_status_ =
        fail("has room for {} LIDs in its forwarding table, but LID {} is in use", capacity, top);
  } else if (const Table* refused = refused_vital_table()) {
    rebuild_status_ = fail("refused its {}", refused->name());
  } else {
    rebuild_status_ = {};
  }
  return rebuild_status_;
}

// The one that is reached through the link does it, or else the later of the two ports. A check
// that went out over the link and came back would pass wherever the cable led.
bool SwitchActor::confirms_link(PortNum port) const {
  const Port& own = node().port(port);
  if (!own.peer.is_switch()) return own.peer && peer(port)->is_local();
  if (is_reached_through(*this, *peer(port), own.peer_port)) return true;
  return !is_reached_through(*peer(port), *this, port) &&
         std::pair{own.peer, own.peer_port} < std::pair{ref(), port};
}

void SwitchActor::on_own_port_read(Purpose purpose, const PortInfo& before,
                                   bool /*showed_speeds*/) {
  if (before.state() != PortState::kNoChange) return;
  was_in_use_ = false;
  port_reader().read(PortNum{1}, purpose, node().ports.size() - 1);
}

}  // namespace weft
