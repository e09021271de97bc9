#pragma once

#include <string>
#include <vector>

#include "weft/actors/subnet_view.hpp"
#include "weft/control/health/finding.hpp"
#include "weft/fabric/port_readings.hpp"

namespace weft {

/// The metrics of single ports and findings, under infiniband_exporter's names. A large fabric has
/// over a million series, so they are written a piece at a time, as the client reads them.
class PortMetrics {
 public:
  PortMetrics(const SubnetView& view, CounterSnapshotPtr counters,
              const std::vector<Finding>& findings);

  /// Empty at the end.
  std::string next_piece();

 private:
  struct ChosenPort {
    const Node* node;
    const PortReading* reading;
    PortNum port;
  };

  void add_series(std::string& text, const std::string& family, std::size_t kind,
                  const ChosenPort& port, bool is_first_of_node) const;
  std::string name_label(const Node& node) const;

  TopologyPtr topology_;
  std::shared_ptr<const Options> options_;
  CounterSnapshotPtr counters_;
  std::string finding_series_;
  /// Of switches, and of hosts.
  std::array<std::vector<ChosenPort>, 2> ports_;
  std::size_t family_ = 0;
  std::size_t next_port_ = 0;
};

}  // namespace weft
