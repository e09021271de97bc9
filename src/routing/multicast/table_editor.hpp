#pragma once

#include <map>
#include <vector>

#include "weft/routing/multicast_tree.hpp"

namespace weft {

/// The multicast tables, and the edits to them that are still to be written.
class MftEditor {
 public:
  /// Call before each round of edits. Returns the switches whose slot another device has taken:
  /// what was written for them is forgotten.
  std::vector<SwitchIndex> begin(TopologyPtr topology);

  /// False if the switch's table is too small for the MLID.
  bool holds(SwitchIndex index, Lid mlid) const;
  /// Makes sure that the switch has been sent every block that concerns the MLID.
  void claim(SwitchIndex index, Lid mlid);
  void set_port(SwitchIndex index, Lid mlid, PortNum port, bool forwards);
  /// Like `set_port`, but in the second wave if the first may be what breaks a loop.
  void add_link(SwitchIndex index, Lid mlid, PortNum port);
  void remove_link(SwitchIndex index, Lid mlid, PortNum port);

  MulticastWrites finish();

  const MulticastTables& tables() const { return tables_; }

 private:
  struct Link {
    SwitchIndex index;
    Lid mlid;
    PortNum port;
  };

  const Node* present(SwitchIndex index) const;
  MulticastWrites::Blocks commit();

  TopologyPtr topology_;
  MulticastTables tables_;
  /// By switch index: the last device seen there.
  std::vector<Guid> owners_;
  std::map<MftAddress, MftBlock> edits_;
  std::vector<Link> added_links_;
  /// The first wave removes links, or overwrites blocks whose content is unknown.
  bool first_wave_matters_ = false;
};

}  // namespace weft
