#pragma once

#include <memory>

#include "model/health.hpp"
#include "model/kernel.hpp"
#include "model/process.hpp"
#include "weft/actors/subnet_manager.hpp"

// The real actors on the model, in virtual time.
namespace weft::model {

/// A fabric whose ports go by name. A bad spec or name throws `std::invalid_argument`.
class SimFabric : public Fabric {
 public:
  using Fabric::Fabric;
  /// A topology file, or a generator's spec such as "tree2:8".
  explicit SimFabric(const std::string& file_or_spec, std::uint64_t seed = 1);

  /// As `find`: "sw0003" is that switch's port 0, and "sw0003[7]" its port 7.
  PortId at(std::string_view name) const;
  /// The port of `from` with a cable to `to`.
  PortId between(std::string_view from, std::string_view to) const;
};

class SimManager;

struct ManagerSetup {
  /// Pass an earlier manager's to restart it. Null is an empty one.
  std::shared_ptr<MemoryStore> store;
  /// Runs before the manager starts. What it returns, an SA perhaps, lives as long as the manager.
  std::function<std::shared_ptr<void>(SimManager&)> before_start;
};

/// One `weftsm` process, started at once. It runs whenever the fabric's clock does.
class SimManager : private SubnetObserver {
 public:
  explicit SimManager(Fabric& fabric, Options options = {})
      : SimManager{fabric, fabric.manager_port(), std::move(options)} {}
  SimManager(Fabric& fabric, PortId port, Options options = {}, ManagerSetup setup = {});
  ~SimManager() override { kill(); }

  /// As `kill -9`. Only `port`, `store` and `sweeps` may be used afterwards.
  void kill();
  /// As SIGTERM: the clock runs until the manager has ended.
  void stop();

  /// Runs until the manager is quiet, no trap is on its way and its side of the fabric is healthy.
  /// If that takes longer than `span`, `faults()` says why.
  bool settles_within(Duration span);
  /// The same, whatever the fabric's health.
  bool falls_quiet_within(Duration span);
  bool becomes(SmState state, Duration span);

  /// Has no sweep, job or SMP under way, and has finished with discovery.
  bool is_quiet() const;
  /// Its last view has routes.
  bool has_routes() const { return has_routes_; }
  /// What the engine in force promises, seen from this manager's port.
  HealthOptions health_options() const;
  Health health() const { return check_health(fabric_, health_options()); }
  /// Empty once settled; otherwise one line for each reason.
  std::string faults() const;

  SubnetManager& manager() { return *manager_; }
  const SubnetManager& manager() const { return *manager_; }
  SubnetManager* operator->() { return manager_.get(); }
  PortId port() const { return port_; }
  VirtualLoop& loop() { return loop_; }
  VirtualWorkers& workers() { return workers_; }
  const std::shared_ptr<MemoryStore>& store() const { return store_; }
  std::vector<SweepRecord>& sweeps() { return sweeps_; }

 private:
  void on_view(const SubnetViewPtr& view) override { has_routes_ = view->routes != nullptr; }
  void on_sweep(const SweepRecord& record) override { sweeps_.push_back(record); }
  std::optional<PortId> pending_trap() const;

  Fabric& fabric_;
  PortId port_;
  std::shared_ptr<MemoryStore> store_;
  VirtualLoop loop_;
  VirtualWorkers workers_;
  std::optional<ModelPort> smp_port_;
  std::optional<Issm> issm_;
  std::unique_ptr<SubnetManager> manager_;
  std::shared_ptr<void> companion_;
  std::vector<SweepRecord> sweeps_;
  bool has_routes_ = false;
};

}  // namespace weft::model
