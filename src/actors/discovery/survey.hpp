#pragma once

#include <map>

#include "actors/discovery/fabric_reader.hpp"

namespace weft {

/// For a manager that only observes: reads what a master would have decided, and so knows.
class SurveyReader {
 public:
  explicit SurveyReader(FabricReader& fabric);

  /// Admits all the nodes to the snapshots. They have the LIDs that their ports hold.
  void admit_as_found();
  Survey take() const;

 private:
  void on_event(DeviceActor& device, const DeviceEvent& event);
  void take_lid_as_found(const DeviceActor& device);

  FabricReader& fabric_;
  /// The ports that have been asked, and whether they have guests.
  std::map<NodeRef, bool> virtualized_;
};

}  // namespace weft
