#pragma once

#include <string>
#include <vector>

#include "json.hpp"
#include "weft/routing/quality.hpp"
#include "weft/routing/verifier.hpp"

namespace weft::cli {

/// What `weft route` and `weft check` say about one set of tables.
struct RoutesReport {
  RoutesReport(const Routes& routes, Parallel& parallel);

  /// Every host has a LID and reaches every other, with no risk of deadlock.
  bool is_sound() const { return verdict.safe() && hosts_without_lid == 0; }

  TopologyPtr topology;
  unsigned lanes;
  Verdict verdict;
  RouteQuality quality;
  std::size_t hosts_without_lid = 0;
};

/// A label and its value.
using Figure = std::pair<std::string, std::string>;
using Figures = std::vector<Figure>;

Figures figures_of(const RoutesReport& report);
Json as_json(const RoutesReport& report);

/// Prints the columns side by side. A row that a column lacks gets a dash.
void print_side_by_side(const std::vector<Figures>& columns);

/// Each fault, a credit loop with one link a line, and the busiest links.
void print_details(const RoutesReport& report, std::size_t busiest_shown);

void print_size(const Topology& topology);
Json size_as_json(const Topology& topology);

/// On standard error, so that they do not mix with JSON.
void print_warnings(const std::vector<std::string>& warnings);

}  // namespace weft::cli
