#pragma once

#include <memory>

#include "actors/inventory.hpp"
#include "weft/actors/subnet_manager.hpp"
#include "weft/fabric/lid_assignment.hpp"

namespace weft {

/// Gives out LIDs, and keeps them and the M_Keys in the store. The work is done on workers.
class Registrar {
 public:
  Registrar(const Surroundings& surroundings, DeviceContext& context);

  /// Reads the store, which another manager may have written since the last time.
  void load(Task done);
  bool has_work() const;
  const std::shared_ptr<const LidBook>& book() const { return book_; }
  /// `trusts_ports`: the LIDs that ports hold outrank the stored ones, as after a takeover.
  void assign_lids(TopologyPtr topology, bool trusts_ports, Task done);
  /// Drops the result of an assignment that is under way.
  void reset();
  void store_keys(TopologyPtr topology);

 private:
  struct Outcome;

  void grant_some(const std::shared_ptr<Outcome>& outcome);
  void keep_book(Outcome& outcome);
  void save();

  EventLoop& loop_;
  Workers& workers_;
  StateStore& store_;
  DeviceContext& context_;
  std::shared_ptr<const LidBook> book_ = std::make_shared<const LidBook>();
  TopologyPtr keys_to_save_;
  bool is_saving_ = false;
  bool book_is_unsaved_ = false;
  bool has_loaded_ = false;
  bool has_assigned_ = false;
  bool is_first_of_term_ = true;
  std::uint64_t term_ = 0;
  std::optional<std::uint64_t> assigned_graph_;
};

}  // namespace weft
