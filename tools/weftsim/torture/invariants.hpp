#pragma once

#include "weftsim/torture/world.hpp"

namespace weft::sim {

/// What must hold at every moment. It looks at each Set, and fails the world at the first breach.
class Invariants {
 public:
  explicit Invariants(World& world);
  Invariants(const Invariants&) = delete;
  ~Invariants();

 private:
  void check_set(const model::SmpEvent& set);
  void check_writer(const model::SmpEvent& set);
  void check_lid(model::PortId end, bool goes_live);
  void check_loops(model::DeviceId id, unsigned first_lid, unsigned lids);
  void check_port(const model::SmpEvent& set);

  World& world_;
  std::map<model::PortId, Lid> first_lids_;
  /// Two managers have written at once, so neither could keep its tables consistent.
  bool contested_ = false;
};

/// What must hold once the faults have stopped. Empty if it all does.
std::string unsettled(const World& world);

/// Runs until nothing is unsettled, and returns the time taken. Fails the world after `span`.
Duration settle(World& world, Duration span);

}  // namespace weft::sim
