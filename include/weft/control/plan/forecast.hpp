#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "weft/actors/subnet_manager.hpp"
#include "weft/routing/pass.hpp"
#include "weft/routing/quality.hpp"

namespace weft {

/// What a takeover or a reload would do to a fabric. It comes from the functions that the actors
/// decide by.
struct Forecast {
  struct Tally {
    std::uint64_t count = 0;
    /// The first few, a line each.
    std::vector<std::string> examples;
  };

  /// The routes that it would end with.
  Pass pass;

  /// Ports that hold a LID or a GID prefix, and would get another.
  Tally lids_changed;
  Tally gids_changed;
  Tally links_bounced;
  Tally links_waiting;
  /// Pairs of a port and a partition. To become a limited member is a loss.
  Tally pkeys_gained;
  Tally pkeys_lost;
  /// Keys that would stay, at another index.
  Tally pkeys_moved;

  /// These two are unset if the tables in force cannot be read, or there are none.
  std::optional<std::uint64_t> paths_moved;
  std::optional<RouteQuality> before;
  RouteQuality after;

  /// What is at work in the fabric, and would not be under Weft.
  Tally adaptive_switches;
  Tally virtualized_ports;
  Tally aggregation_nodes;

  /// Paths move in a safe order, so they alone disturb nothing.
  bool disturbs_traffic() const {
    return lids_changed.count + gids_changed.count + links_bounced.count + pkeys_lost.count +
               pkeys_moved.count + adaptive_switches.count + virtualized_ports.count >
           0;
  }
};

/// For a manager that starts at the port where the survey was made, with `book` as its guid2lid.
Result<Forecast> forecast_takeover(const Survey& survey, const LidBook& book,
                                   const Options& options, const PassContext& context = {});

/// For the master that published `view`.
Result<Forecast> forecast_reload(const SubnetView& view, const Options& options,
                                 const PassContext& context = {});

}  // namespace weft
