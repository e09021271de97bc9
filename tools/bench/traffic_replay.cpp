#include "bench/traffic_replay.hpp"

#include <algorithm>
#include <utility>

namespace weft::bench {

TrafficReplay::TrafficReplay(const Routes& before, Topology left)
    : topology_{std::move(left)},
      tables_(topology_.switches.size()),
      hosts_(blocks_up_to(before.top_lid) * kLidsPerBlock),
      is_reached_(hosts_.size()) {
  std::unordered_map<Guid, NodeRef> earlier;
  before.topology->for_each_node(
      [&](NodeRef ref, const Node& node) { earlier[node.port_guid()] = ref; });
  topology_.for_each_node([&](NodeRef ref, const Node& node) {
    const NodeRef was = earlier[node.port_guid()];
    if (ref.is_switch()) {
      index_of_[node.node_guid()] = ref.index;
      for (std::size_t block = 0; block < hosts_.size() / kLidsPerBlock; ++block) {
        tables_[ref.index].push_back(was ? before.lfts[was.index].block(block) : Lft::kEmptyBlock);
      }
    } else if (was && node.end_port().peer.is_switch() && !node.is_aggregation_node()) {
      const Node& addressed = *before.topology->find(was);
      std::fill_n(hosts_.begin() + addressed.lid.value(), addressed.lid_count(), ref);
      senders_.push_back(node.end_port().peer.index);
    }
  });
  std::ranges::sort(senders_);
  senders_.erase(std::unique(senders_.begin(), senders_.end()), senders_.end());
}

void TrafficReplay::play(std::span<const harness::LftWrite> writes) {
  for (const harness::LftWrite& write : writes) {
    const auto found = index_of_.find(write.node_guid);
    if (found == index_of_.end() || write.block >= tables_[found->second].size()) continue;
    LftBlock& held = tables_[found->second][write.block];
    if (held == write.ports) continue;
    for (std::size_t column = 0; column < kLidsPerBlock; ++column) {
      if (held[column] != write.ports[column])
        is_reached_[write.block * kLidsPerBlock + column] = false;
    }
    history_.push_back({write.time, found->second, write.block, std::exchange(held, write.ports)});
  }
}

bool TrafficReplay::flows() {
  for (std::size_t lid = 0; lid < hosts_.size(); ++lid) {
    if (hosts_[lid] && !is_reached_[lid] && !arrives_from_all(lid)) return false;
    is_reached_[lid] = true;
  }
  return true;
}

std::optional<harness::Clock::time_point> TrafficReplay::rewind_to_last_needed_write() {
  for (; !history_.empty(); history_.pop_back()) {
    const Replaced& last = history_.back();
    const LftBlock written = std::exchange(tables_[last.at][last.block], last.ports);
    for (std::size_t column = 0; column < kLidsPerBlock; ++column) {
      const std::size_t lid = last.block * kLidsPerBlock + column;
      if (!hosts_[lid] || written[column] == last.ports[column] || arrives(last.at, lid)) continue;
      if (arrives_from_all(lid)) continue;
      tables_[last.at][last.block] = written;
      return last.time;
    }
  }
  return std::nullopt;
}

bool TrafficReplay::arrives(SwitchIndex from, std::size_t lid) const {
  NodeRef at = NodeRef::to_switch(from);
  for (std::size_t hops = 0; at.is_switch() && hops < tables_.size(); ++hops) {
    const std::vector<Port>& ports = topology_.switches[at.index]->ports;
    const std::uint8_t exit = tables_[at.index][lid / kLidsPerBlock][lid % kLidsPerBlock];
    at = exit < ports.size() ? ports[exit].peer : NodeRef{};
  }
  return at == hosts_[lid];
}

bool TrafficReplay::arrives_from_all(std::size_t lid) const {
  return std::ranges::all_of(senders_, [&](SwitchIndex from) { return arrives(from, lid); });
}

}  // namespace weft::bench
