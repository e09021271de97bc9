#pragma once

#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "weft/routing/multicast_tree.hpp"

namespace weft {

/// One direction of a link of a tree.
struct TreeLink {
  SwitchIndex from;
  PortNum port;
  SwitchIndex to;
  /// It leads up the backbone.
  bool is_uplink;

  bool operator<(const TreeLink& other) const {
    return std::tie(from, port, to) < std::tie(other.from, other.port, other.to);
  }
};

/// The multicast tables, and the edits to them that are still to be written.
class MftEditor {
 public:
  struct Turnover {
    /// Some switch has come or gone.
    bool any = false;
    std::set<SwitchIndex> arrived;
    /// Those of them that took another device's slot. What was written for that is forgotten.
    std::set<SwitchIndex> replaced;
  };

  using Links = std::vector<std::pair<Lid, TreeLink>>;

  /// Undoes the last round's additions, for when only some of its waves were written.
  Links take_back_links();
  /// Call before each round of edits.
  Turnover begin(TopologyPtr topology);

  bool is_present(SwitchIndex index) const { return present(index) != nullptr; }
  /// False if the switch's table is too small for the MLID.
  bool holds(SwitchIndex index, Lid mlid) const;
  /// Makes sure that the switch is sent every block that concerns the MLID.
  void claim(SwitchIndex index, Lid mlid);
  void write_again(SwitchIndex index);
  /// For a port that leads to no switch.
  void set_port(SwitchIndex index, Lid mlid, PortNum port, bool forwards);
  void add_link(Lid mlid, const TreeLink& link);
  void remove_link(Lid mlid, const TreeLink& link);

  std::vector<MftWave> finish();

  const MulticastTables& tables() const { return tables_; }

 private:
  const Node* present(SwitchIndex index) const {
    return topology_->find(NodeRef::to_switch(index));
  }
  MftBlock* edit(const MftAddress& address);
  template <class Filter>
  void commit(std::vector<MftWave>& waves, Filter takes);

  TopologyPtr topology_ = std::make_shared<const Topology>();
  MulticastTables tables_;
  /// By switch index: the last device seen there, and the size of its table.
  std::vector<std::pair<Guid, unsigned>> owners_;

  std::map<MftAddress, MftBlock> edits_;
  Links added_links_;
  /// The first position of each block that is claimed in this round.
  std::set<MftAddress> claimed_;
  /// Some edit must be in place before any link is added.
  bool clears_the_way_ = false;

  Links last_added_links_;
  /// The blocks of the last round that were not in its first wave.
  std::vector<MftAddress> last_later_blocks_;
};

}  // namespace weft
