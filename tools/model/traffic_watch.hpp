#pragma once

#include <set>

#include "model/fabric.hpp"

namespace weft::model {

/// Looks at every link and every pair of hosts after each Set, so it suits small fabrics.
///
/// A pair has a path on an SL if the tables lead there over Active links with a working lane, and
/// both hosts, and the switch ports that enforce partitions, accept some P_Key of the source.
class TrafficWatch {
 public:
  explicit TrafficWatch(Fabric& fabric);
  ~TrafficWatch() { fabric_.on_set = nullptr; }

  /// One end of each link that has left Active.
  std::set<PortId> bounced;
  /// The most links that were not Active at once.
  std::size_t most_down = 0;
  /// How often a pair has lost its path on some SL.
  std::size_t paths_lost = 0;
  std::size_t sets = 0;
  /// The first few of both, one sentence each.
  std::vector<std::string> complaints;

 private:
  void look(const SmpEvent* set);
  void complain(const SmpEvent& set, std::string_view what);
  /// A bit for each SL.
  unsigned levels_between(PortId source, PortId target) const;

  Fabric& fabric_;
  std::vector<PortId> hosts_ = fabric_.hosts();
  /// As of the last look.
  std::map<PortId, bool> is_active_;
  std::vector<unsigned> levels_;
};

}  // namespace weft::model
