#pragma once

#include "actors/discovery/fabric_reader.hpp"
#include "actors/monitor/sliced_walk.hpp"

namespace weft {

/// After a warm start and its first sweep, reads in the background all that was taken on trust.
/// The forwarding tables come first: a repair that the ports call for must start from true ones.
class ReadBack {
 public:
  ReadBack(EventLoop& loop, FabricReader& fabric);

  void start(bool reads_hosts);
  void stop();
  /// Call when work has run out.
  void advance();
  bool is_under_way() const { return stage_ != Stage::kDone; }
  bool is_reading_tables() const { return stage_ == Stage::kTables; }

 private:
  enum class Stage : std::uint8_t { kTables, kLinks, kDone };

  void visit(DeviceActor& device) const;

  FabricReader& fabric_;
  SlicedWalk walk_;
  Stage stage_ = Stage::kDone;
  bool reads_hosts_ = false;
};

}  // namespace weft
