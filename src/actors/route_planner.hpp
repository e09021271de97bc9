#pragma once

#include <memory>
#include <optional>
#include <stop_token>

#include "actors/inventory.hpp"
#include "weft/reactor/workers.hpp"
#include "weft/routing/pass.hpp"

namespace weft {

/// The result of the workers' part of a sweep.
struct Plan {
  RoutesPtr routes;
  /// Each wave is sorted by switch.
  WritePlan writes;
  /// Nothing if the routes needed no pass. Its `routes` have been moved out.
  std::optional<Pass> pass;
};

/// Gets routes and a write order from the workers, and remembers the routes between sweeps.
class RoutePlanner {
 public:
  using Outcome = Result<std::shared_ptr<const Plan>>;

  RoutePlanner(Workers& workers, DeviceContext& context);

  bool is_planning() const { return planning_; }
  /// `done` gets a null plan if the pass was cancelled.
  void plan(TopologyPtr topology, std::function<void(Outcome)> done);
  /// Cancels the pass if its topology is out of date. The next one is then left to finish, and is
  /// repaired, so that a fabric that never rests still gets routes.
  void cancel_if_overtaken();
  /// Notes that the switches are being brought to the latest routes.
  void begin_installing() { being_installed_ = routes_; }
  /// The next pass starts from nothing, as new routing options need.
  void start_afresh() { ++options_version_; }
  void reset();

  /// Between sweeps: refreshes the hop tables, and readies the routes for the next repair.
  void tidy_up(TopologyPtr topology);

 private:
  void publish_hops(std::shared_ptr<const HopMatrix> matrix);

  Workers& workers_;
  DeviceContext& context_;
  RoutesPtr routes_;
  RoutesPtr being_installed_;
  std::shared_ptr<const HopMatrix> hops_;
  std::uint64_t routed_graph_ = 0;
  std::uint64_t planning_graph_ = 0;
  std::uint64_t tidied_backbone_ = 0;
  std::uint64_t options_version_ = 0;
  std::uint64_t routed_options_version_ = 0;
  std::uint64_t term_ = 0;
  std::stop_source stop_;
  bool planning_ = false;
  bool tidying_ = false;
  bool last_was_cancelled_ = false;
  TopologyPtr untidy_;
};

}  // namespace weft
