#pragma once

#include "actors/device/adaptive_routing_reader.hpp"
#include "actors/device/device_actor.hpp"
#include "actors/device/switch_info_keeper.hpp"
#include "actors/device/tables/enforcement_table.hpp"
#include "actors/device/tables/forwarding_table.hpp"
#include "weft/base/result.hpp"
#include "weft/routing/planning.hpp"

namespace weft {

/// A switch's actor: a device with forwarding tables, which prepares for each routing pass.
class SwitchActor final : public DeviceActor {
 public:
  using DeviceActor::DeviceActor;

  SwitchInfoKeeper& switch_info() { return switch_info_; }
  ForwardingTable& lft() { return lft_; }
  const ForwardingTable& lft() const { return lft_; }
  AdaptiveRoutingReader& adaptive_routing() { return adaptive_routing_; }
  const AdaptiveRoutingReader& adaptive_routing() const { return adaptive_routing_; }
  PushedTable* pushed_table(AttributeId attribute) override;

  void check_for_changes(Purpose purpose) { switch_info_.check_for_changes(purpose); }
  void read_everything(Purpose purpose) override { switch_info_.read_with_all_ports(purpose); }
  /// Called when a round of reads ends: a switch that lost all its links may have rebooted, and
  /// one that carries traffic must have its table read before any of it is changed.
  void review_table();
  bool is_idle() const { return is_idle_switch(node()); }
  /// It carried traffic when it was last looked at.
  bool was_in_use() const { return was_in_use_; }
  void note_use() { was_in_use_ = !is_idle(); }
  /// A stored state says that it holds this table.
  void recall_table(const Lft& table, Lid top) {
    lft_.recall(table, top);
    note_use();
  }
  const EnforcementTables& enforcement() const { return enforcement_; }
  bool sends_multicast_through(PortNum port) const;

  /// Gets ready for a pass that routes LIDs up to `top`. It fails if its tables cannot hold, or
  /// have not taken, what the pass depends on.
  const Result<>& prepare_path_rebuild(Lid top);
  const Result<>& rebuild_status() const { return rebuild_status_; }

 private:
  // Its LFT is written in order with those of the others, not before its links come up.
  bool may_carry_traffic() const override { return refused_vital_table() == nullptr; }
  bool confirms_link(PortNum port) const override;
  bool can_enforce(PortNum port) const override { return enforcement_.holds_keys_of(port); }
  void on_own_port_read(Purpose purpose, const PortInfo& before, bool showed_speeds) override;
  // A switch with no LID can reboot unnoticed, and lose the blocks that it has confirmed.
  void on_first_lid() override {
    mft_.forget();
    adaptive_routing_.assume_off();
  }

  SwitchInfoKeeper switch_info_{*this};
  ForwardingTable lft_{*this};
  PushedTable mft_{*this, PushedTable::kMulticast};
  EnforcementTables enforcement_{*this};
  AdaptiveRoutingReader adaptive_routing_{*this};
  Result<> rebuild_status_;
  bool was_in_use_ = false;
};

inline SwitchActor* as_switch(DeviceActor* device) {
  return device != nullptr && device->ref().is_switch() ? static_cast<SwitchActor*>(device)
                                                        : nullptr;
}

}  // namespace weft
