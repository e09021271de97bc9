#pragma once

#include <memory>
#include <span>

#include "actors/device_actor.hpp"
#include "weft/actors/block_writer.hpp"
#include "weft/base/published.hpp"
#include "weft/base/result.hpp"
#include "weft/routing/hop_matrix.hpp"
#include "weft/routing/write_plan.hpp"

namespace weft {

/// One switch's fewest hops to each other switch: its row of a shared matrix.
struct HopTable {
  std::shared_ptr<const HopMatrix> matrix;
  std::span<const std::uint8_t> hops;
};

/// A switch's actor. It holds the forwarding table that is wanted and the one that is confirmed,
/// and sends the blocks in which they differ.
class SwitchActor final : public DeviceActor {
 public:
  using DeviceActor::DeviceActor;

  /// Reads SwitchInfo, and the ports only if one of them has changed.
  void check_for_changes(Purpose purpose);
  void read_everything(Purpose purpose) override;
  void audit() override;
  void forget_tables() override;
  void read_pkeys_if_unknown() override;
  /// Reads P_Key blocks for the SA. Neither the answers nor their absence changes anything here.
  void show_pkeys(std::span<const std::uint32_t> modifiers, BlockWriter::BlockReader reader);
  /// Catches up on what discovery could not do before this manager was elected.
  void take_charge();
  /// Called when a round of reads ends: a switch that lost all its links may have rebooted, and
  /// one that carries traffic must have its table read before any of it is changed.
  void review_table();

  /// Gets ready for a pass that routes LIDs up to `top`. A failure says why it cannot take part.
  const Result<>& prepare_path_rebuild(Lid top);
  const Result<>& rebuild_status() const { return rebuild_status_; }
  InstalledLft installed_lft() const;
  /// It has no link that can carry traffic.
  bool is_idle() const;

  void want_lft(Lft table, Lid top);
  /// For an idle switch: writes every block that differs, in any order.
  void fill_lft();
  /// `writes` must stay valid while `owner` lives.
  void write_wave(std::shared_ptr<const void> owner, std::span<const BlockWrite> writes);
  /// Puts the wanted top LID in force. Every block up to it must have been written.
  void write_top();
  /// Asks a switch that was already carrying traffic whether it has news, and stops the sweep if
  /// so.
  void take_last_look();
  /// Lets the confirmed table share the wanted one's memory, once they are equal. Returns the
  /// table that this replaces.
  Lft settle_lft();

  void publish_hops(std::shared_ptr<const HopMatrix> matrix);
  /// Any thread may read this.
  const Published<HopTable>& hop_table() const { return hop_table_; }

 private:
  /// The ports to read once PortStateChange is clear.
  enum class PortsDue : std::uint8_t { kNone, kNotInInit, kAll };

  bool compose(Item item, Smp& smp) override;
  void complete(Item item, const Smp& smp, const SmpReply& reply) override;
  void on_own_port_read(Purpose purpose, bool first_time) override;
  bool can_enforce(PortNum port) const override;
  void reset() override;

  SwitchInfo wanted_switch_info() const;
  void take_switch_info(Item item, const SwitchInfo& info);
  void read_due_ports(Purpose purpose);
  bool compose_lft_block(std::uint32_t index, const LftBlock& block, Smp& smp);
  void take_lft_block(Item item, const Smp& smp, const SmpReply& reply);

  // switch_enforcement.cpp
  std::optional<std::vector<PKey>> keys_to_enforce(PortNum port) const;
  void plan_enforcement(PortNum port);
  bool compose_enforcement(Item item, Smp& smp);
  void complete_enforcement(Item item, const Smp& smp, const SmpReply& reply);

  Result<> rebuild_status_;
  Published<HopTable> hop_table_;

  Lft wanted_;
  Lid wanted_top_;
  Lft confirmed_;
  std::bitset<kMaxLftBlocks> unknown_;
  /// The LinearFDBTop that every Set of SwitchInfo carries.
  Lid top_in_force_;
  bool has_switch_info_ = false;
  bool was_in_use_ = false;
  /// The table has been neither read nor filled since it was forgotten.
  bool lft_is_unread_ = true;
  Lft::Row row_being_read_;
  std::size_t blocks_being_read_ = 0;
  std::size_t lft_reads_left_ = 0;
  PortsDue ports_due_ = PortsDue::kNone;
  std::shared_ptr<const void> wave_owner_;
  std::span<const BlockWrite> wave_;
  BlockWriter::BlockReader pkey_reader_;
};

}  // namespace weft
