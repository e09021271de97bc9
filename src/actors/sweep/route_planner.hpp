#pragma once

#include <memory>
#include <optional>
#include <stop_token>

#include "actors/discovery/inventory.hpp"
#include "weft/reactor/workers.hpp"
#include "weft/routing/planning.hpp"
#include "weft/state/subnet_state.hpp"

namespace weft {

/// Gets routes and a write order from the workers, and remembers the routes during one term.
class RoutePlanner {
 public:
  using Outcome = Result<std::shared_ptr<const Plan>>;

  struct Routed {
    RoutesPtr routes;
    std::shared_ptr<const Options> options;
    std::uint64_t graph = 0;
    std::uint64_t options_version = 0;
    /// Differs after each pass.
    std::uint64_t version = 0;
    /// The version for which the last proposal that they stem from was made.
    std::uint64_t proposal = 0;
  };

  RoutePlanner(Workers& workers, const DeviceContext& context);

  bool is_planning() const { return job_.has_value(); }
  /// `done` is not called if the pass is cancelled.
  void plan(TopologyPtr topology, Scope scope, std::function<void(Outcome)> done);
  /// Cancels the pass if its topology is out of date. The next one is then left to finish, so that
  /// a fabric that never rests still gets routes; but a repair waits for no other kind of pass.
  void cancel_if_overtaken();
  /// The switches are being brought to the latest routes.
  void begin_installing() { being_installed_ = latest_.routes; }
  /// Traffic is moving to them, so repairs start from them too.
  void commit() { committed_ = latest_; }
  /// The next pass that is not a repair starts from nothing, as new routing options need.
  void start_afresh() { ++options_version_; }
  const Routed& latest() const { return latest_; }
  /// The next pass that is not a repair starts from these routes, unless another pass comes first.
  /// They must be for the topology of the latest.
  void propose(RoutesPtr routes);
  bool has_proposal() const { return proposed_ && proposed_for_ == latest_.version; }
  /// The switches hold these routes already, for this revision of the graph.
  void inherit(RoutesPtr routes, std::uint64_t graph);
  /// The first pass keeps this state's SLs, if they suit the tables that it finds.
  void remember(SubnetStatePtr state) { remembered_ = std::move(state); }
  /// The latest routes are for the fabric as it is, and carry its traffic.
  bool is_current() const;
  /// Between sweeps: readies the routes for the next repair.
  void tidy_up(TopologyPtr topology);
  void stop();

 private:
  struct Job {
    std::stop_source stop;
    std::uint64_t graph;
    Scope scope;
  };

  Workers& workers_;
  const DeviceContext& context_;
  Term term_;
  Routed latest_;
  Routed committed_;
  RoutesPtr being_installed_;
  RoutesPtr proposed_;
  std::uint64_t proposed_for_ = 0;
  std::uint64_t passes_ = 0;
  SubnetStatePtr remembered_;
  std::uint64_t options_version_ = 0;
  std::optional<Job> job_;
  bool last_was_cancelled_ = false;
  bool is_tidying_ = false;
  TopologyPtr untidy_;
};

}  // namespace weft
