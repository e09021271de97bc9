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
  void look_ahead(const model::SmpEvent& smp);
  void note_answer(model::PortId manager, const Mad& answer);
  void check_set(const model::SmpEvent& set);
  void check_writer(const model::SmpEvent& set);
  void check_lid(model::PortId end, bool goes_live);
  void check_joined_sides(model::PortId exit);
  std::set<Lid> looping_lids(const model::SmpEvent& set) const;

  World& world_;
  std::map<model::PortId, Lid> first_lids_;
  /// Before the Set that is being served. A manager answers only for the loops that it makes.
  std::set<Lid> looping_before_;
  /// Two managers have written at once, so neither could keep its tables consistent.
  bool contested_ = false;
};

/// What must hold once the faults have stopped. Empty if it all does.
std::string unsettled(const World& world);

/// Runs until nothing is unsettled, and returns the time taken. Fails the world after `span`.
Duration settle(World& world, Duration span);

}  // namespace weft::sim
