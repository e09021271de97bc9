#pragma once

#include "actors/device/tables/table.hpp"

namespace weft {

/// The P_Key tables of a switch's external ports. A port that faces a host holds the host's keys,
/// and lets no others through.
class EnforcementTables final : public Table {
 public:
  explicit EnforcementTables(DeviceActor& device);

  bool holds_keys_of(PortNum port) const;

 private:
  void forget() override;
  /// The keys in a stored state are no proof, so the next plan starts afresh.
  void on_recall() override { blocks_per_port_ = 0; }
  void plan() override;
  std::uint32_t modifier(Block block) const override;
  SmpData wanted(Block block) const override;
  bool take_read(Block block, const SmpData* found) override;
  void on_refusal(Block block) override;

  std::vector<PKey> keys_to_enforce(PortNum port) const;
  void plan_port(PortNum number, const Port& port);
  const std::vector<PKey>& keys_for(Block block) const;

  Block blocks_per_port_ = 0;
};

}  // namespace weft
