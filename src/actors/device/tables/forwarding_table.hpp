#pragma once

#include <memory>
#include <span>

#include "actors/device/tables/table.hpp"
#include "weft/routing/write_plan.hpp"

namespace weft {

/// A switch's LFT. The order of the writes matters across switches, so unlike other tables it
/// remembers what each confirmed block holds, and writes only what the programmer offers.
class ForwardingTable final : public Table {
 public:
  explicit ForwardingTable(DeviceActor& device);

  bool is_vital() const override { return true; }
  InstalledLft installed(bool idle) const;
  /// Some entry that the switch holds, or is to hold, leaves by this port.
  bool uses(PortNum port) const;
  bool is_unread() const { return is_unread_; }
  /// Unless `is_trusted`, what is read only guides the routes and the order of the writes, and
  /// every block is written.
  void read_if_unknown(Lid top_in_force, bool is_trusted);
  /// For an observer: reads the table again, or the block whose turn it is.
  void follow(std::optional<std::size_t> turn = {});
  /// Whether that has found a change since the last call.
  bool take_change() { return std::exchange(has_changed_, false); }
  /// Takes it on trust that the switch holds this.
  void recall(const Lft& table, Lid top);
  /// Whether a block that was read apart is as recalled. The next audit leaves it out.
  bool check_sample(Block block, const LftBlock& found) {
    sample_ = block;
    return agrees_with(block, found);
  }

  /// The table that the sweep ends with.
  void want(Lft table, Lid top, Lid top_in_force);
  /// For an idle switch: writes every block that differs, in any order.
  void fill();
  /// `writes` are sorted by block, and must stay valid while `owner` lives.
  void write_wave(std::shared_ptr<const void> owner, std::span<const BlockWrite> writes);
  /// After the last write: lets the confirmed table share the wanted one's memory. Returns the
  /// table that this replaces.
  Lft settle();

 private:
  void forget() override;
  void start(SweepStep /*step*/) override {}
  void audit() override;
  void plan() override { write(0, wanted_blocks_); }
  bool is_due(Block block) const override;
  SmpData wanted(Block block) const override { return *offered(block); }
  bool take_written(Block block, const SmpData& sent, const SmpData& answer) override;
  bool take_read(Block block, const SmpData* found) override;
  void on_drift(Block block) override;
  void begin_offer(std::shared_ptr<const void> owner, std::span<const BlockWrite> writes);
  const LftBlock* offered(Block block) const;
  LftBlock part_in_force(Block block, LftBlock entries) const;
  bool agrees_with(Block block, const LftBlock& found) const {
    return part_in_force(block, found) == part_in_force(block, held_.block(block));
  }

  Lft held_;
  Lft wanted_;
  std::size_t wanted_blocks_ = 0;
  /// It has been neither read nor written since it was forgotten.
  bool is_unread_ = true;
  bool is_trusted_ = false;
  bool has_changed_ = false;
  std::optional<Block> sample_;
  Lft::Row row_being_read_;
  std::size_t blocks_unread_ = 0;
  /// Empty while the whole wanted table is on offer.
  std::span<const BlockWrite> wave_;
  std::shared_ptr<const void> wave_owner_;
  std::optional<std::uint32_t> offer_epoch_;
};

}  // namespace weft
