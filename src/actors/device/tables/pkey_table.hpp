#pragma once

#include "actors/device/tables/table.hpp"

namespace weft {

/// The P_Keys of an end port. They are read first, so that the keys that stay keep their index.
/// The node shows what the policy gives the port, whatever the port claims, since the SA and the
/// switch port that faces it go by that.
class PKeyTable final : public Table {
 public:
  explicit PKeyTable(DeviceActor& device);

  bool is_vital() const override;
  /// For an observer, whose node shows what the port holds.
  void read_as_found(Purpose purpose, bool even_if_known);
  /// What the port was last seen to hold. Empty if that is what the node shows.
  const std::vector<PKey>& held_instead() const { return held_; }

 private:
  void start(SweepStep step) override;
  void forget() override;
  void plan() override;
  SmpData wanted(Block block) const override;
  void read_all(Purpose purpose);
  bool take_written(Block block, const SmpData& sent, const SmpData& answer) override;
  bool take_read(Block block, const SmpData* found) override;
  const std::vector<PKey>& keys() const;
  void note_held(Block block, const SmpData& data);
  void drop_held_if_wanted();

  /// What the port held when it was found, until the first plan.
  std::vector<PKey> found_;
  std::vector<PKey> held_;
  std::size_t blocks_unread_ = 0;
  bool is_planned_ = false;
};

}  // namespace weft
