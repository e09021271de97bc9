#pragma once

#include <bitset>
#include <map>

#include "model/fabric.hpp"

namespace weft::model {

/// One lane of the link that leaves a switch port.
struct Channel {
  PortId exit;
  unsigned lane = 0;

  auto operator<=>(const Channel&) const = default;
};

/// Which channels wait for credits of which. A circle in it can deadlock.
class CreditGraph {
 public:
  explicit CreditGraph(const Fabric& fabric);

  /// A packet in `from` goes on by `to`, which leaves the switch at the far end of `from`.
  void add(Channel from, Channel to) {
    auto& waits = waits_[index_of(from)];
    if (waits.size() <= to.lane) waits.resize(to.lane + 1);
    waits[to.lane].set(to.exit.number);
  }

  std::optional<std::string> find_loop() const;

 private:
  static constexpr std::size_t kLanes = 16;

  std::size_t index_of(Channel channel) const {
    return (first_port_[channel.exit.device] + channel.exit.number) * kLanes + channel.lane;
  }
  std::vector<Channel> successors(Channel from) const;

  const Fabric& fabric_;
  std::vector<std::size_t> first_port_;
  /// By channel, then by the next lane: the next exits.
  std::vector<std::vector<std::bitset<256>>> waits_;
};

}  // namespace weft::model
