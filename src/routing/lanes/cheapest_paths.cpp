#include "routing/lanes/cheapest_paths.hpp"

#include <algorithm>

namespace weft {

CheapestPaths::CheapestPaths(const SwitchGraph& graph)
    : graph_{graph},
      loads_(graph.links.size()),
      options_(graph.links.size() + 1),
      costs_(graph.size()),
      chosen_(graph.size()) {}

void CheapestPaths::start_from(Vertex destination) {
  position_of_.assign(graph_.size(), kFarAway);
  order_.clear();
  senders_.clear();
  options_end_.clear();
  reach(destination);
}

void CheapestPaths::reach(Vertex v) {
  position_of_[v] = static_cast<std::uint32_t>(order_.size());
  order_.push_back(v);
  senders_.push_back(graph_.host_count(v));
}

void CheapestPaths::aim_at(Vertex destination) {
  start_from(destination);
  std::uint32_t count = 0;
  for (std::size_t ring_start = 0; ring_start < order_.size();) {
    const std::size_t ring_end = order_.size();
    for (std::size_t position = ring_start; position < ring_end; ++position) {
      for (const GraphLink& link : graph_.links_from(order_[position])) {
        if (position_of_[link.to] == kFarAway) reach(link.to);
        options_[count] = {graph_.id_of(link), position_of_[link.to]};
        count += position_of_[link.to] < ring_start ? 1 : 0;
      }
      options_end_.push_back(count);
    }
    ring_start = ring_end;
  }
}

void CheapestPaths::aim_at(Vertex destination, const std::vector<bool>& allowed) {
  start_from(destination);
  std::uint32_t count = 0;
  for (std::size_t position = 0; position < order_.size(); ++position) {
    for (const GraphLink& link : graph_.links_from(order_[position])) {
      if (position_of_[link.to] == kFarAway && allowed[link.reverse]) reach(link.to);
      if (position_of_[link.to] < position && allowed[graph_.id_of(link)]) {
        options_[count++] = {graph_.id_of(link), position_of_[link.to]};
      }
    }
    options_end_.push_back(count);
  }
}

void CheapestPaths::route(std::uint32_t weight) {
  // The option rides in the low byte of its cost, so that choosing needs no branch.
  constexpr unsigned kOptionBits = 8;
  for (std::size_t position = 1; position < order_.size(); ++position) {
    const Option* options = &options_[options_end_[position - 1]];
    const std::uint32_t count = options_end_[position] - options_end_[position - 1];
    std::uint64_t best = UINT64_MAX;
    for (std::uint32_t index = 0; index < count; ++index) {
      best = std::min(best, costs_[options[index].next] + loads_[options[index].link] + index);
    }
    const auto index = static_cast<std::uint8_t>(best);
    costs_[position] = best - index;
    chosen_[position] = options[index];
  }
  if (weight == 0) return;
  passing_ = senders_;
  for (std::size_t position = order_.size(); --position > 0;) {
    loads_[chosen_[position].link] += std::uint64_t{passing_[position]} * weight << kOptionBits;
    passing_[chosen_[position].next] += passing_[position];
  }
}

void CheapestPaths::route_into(NewTables& tables, const Endpoint& target) {
  for (unsigned offset = 0; offset < target.lid_count; ++offset) {
    route(target.ref.is_host() ? 1 : 0);
    for (std::size_t position = 1; position < order_.size(); ++position) {
      tables.row(order_[position])[target.lid.value() + offset] = exit(position).port.value();
    }
  }
}

}  // namespace weft
