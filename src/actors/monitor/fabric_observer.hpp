#pragma once

#include <set>

#include "actors/discovery/survey.hpp"
#include "actors/monitor/loop_inquiry.hpp"
#include "actors/monitor/sliced_walk.hpp"
#include "actors/sweep/view_publisher.hpp"
#include "weft/routing/verifier.hpp"

namespace weft {

/// Follows a fabric that another manager runs, and judges that manager's tables. It gets no traps,
/// and the master clears each switch's PortStateChange, so it polls one end of every link.
class FabricObserver {
 public:
  FabricObserver(const Environment& environment, FabricReader& fabric, ViewPublisher& views);

  /// Call when the reads have gone quiet.
  void advance();
  /// Reads every port and table again.
  void read_everything();
  bool is_idle() const { return !is_judging_ && reading_ == Reading::kNone; }

 private:
  /// How much of the forwarding tables is being read again.
  enum class Reading : std::uint8_t { kNone, kSamples, kAll };

  void on_event(DeviceActor& device, const DeviceEvent& event);
  void schedule();
  void poll();
  void poll_switch(DeviceActor& device);
  void audit(DeviceActor& device);
  void read_all_tables();
  void end_reading();
  void publish();
  void judge(RoutesPtr routes);
  void ask_about_loop(const RoutesPtr& routes, Verdict verdict, std::vector<LoopPath> paths);
  void report(const Routes& routes, Verdict verdict, std::string_view caveat = {});
  void end_judging();

  Workers& workers_;
  FabricReader& fabric_;
  Inventory& inventory_;
  ViewPublisher& views_;
  SurveyReader survey_;
  std::unique_ptr<Timer> timer_;
  SlicedWalk poll_walk_;
  SlicedWalk audit_walk_;
  LoopInquiry loop_inquiry_;
  std::size_t polls_ = 0;
  std::size_t next_audited_ = 0;

  Reading reading_ = Reading::kNone;
  /// The last full reading found changes, so it may have caught the master between two writes.
  bool tables_are_moving_ = false;
  /// Switches whose whole tables are read at each poll, since the master has work to do there.
  std::set<SwitchIndex> suspects_;
  bool is_judging_ = false;
  RoutesPtr unjudged_;
  bool has_told_of_adaptive_routing_ = false;
  bool has_told_of_levels_ = false;
};

}  // namespace weft
