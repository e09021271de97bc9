#pragma once

#include <deque>
#include <set>

#include "actors/discovery/fabric_reader.hpp"
#include "actors/sweep/route_planner.hpp"
#include "weft/fabric/link_settings.hpp"

namespace weft {

/// Bounces the Active links that cannot keep their settings: a few at a time, and each only after
/// the routes have left it.
class LinkBouncer {
 public:
  LinkBouncer(const Environment& environment, FabricReader& fabric, RoutePlanner& planner,
              Task wake);

  bool is_busy() const { return is_reviewing_ || !batch_.empty(); }
  /// After each sweep but a repair.
  void on_sweep_end(TopologyPtr topology, RoutesPtr routes);
  void stop();

 private:
  struct Review;

  void review();
  void take_review(const Review& review);
  LinkChange change_at(const DeviceActor& device, PortNum port) const;
  bool needs_bounce(PortRef link) const;
  void start_batch();
  void bounce_batch();
  void check_batch();
  void release(PortRef link);

  Workers& workers_;
  FabricReader& fabric_;
  RoutePlanner& planner_;
  Task wake_;
  Term term_;
  std::unique_ptr<Timer> timer_;
  /// What the next review looks at.
  TopologyPtr topology_;
  RoutesPtr routes_;
  bool is_reviewing_ = false;

  /// The lanes that the engine needs, and the options for which that was found out.
  unsigned engine_lanes_ = 1;
  std::shared_ptr<const Options> tried_options_;
  bool owes_fresh_pass_ = false;
  std::size_t waiting_ = 0;

  std::deque<PortRef> queue_;
  std::vector<PortRef> batch_;
  /// When the batch was bounced; until then it is being drained.
  std::optional<TimePoint> bounced_at_;
  /// The devices that were told to bounce it.
  std::vector<NodeRef> told_;
  /// A bounce did these no good, and another would not.
  std::set<PortRef> given_up_;
};

}  // namespace weft
