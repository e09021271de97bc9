#include "model/credit_graph.hpp"

#include <algorithm>

namespace weft::model {

CreditGraph::CreditGraph(const Fabric& fabric) : fabric_{fabric} {
  std::size_t ports = 0;
  for (const DeviceId id : fabric.switches()) {
    first_port_.push_back(ports);
    ports += fabric.device(id).ports.size();
  }
  waits_.resize(ports * kLanes);
}

std::vector<Channel> CreditGraph::successors(Channel from) const {
  std::vector<Channel> found;
  const auto& waits = waits_[index_of(from)];
  for (unsigned lane = 0; lane < waits.size(); ++lane) {
    const DeviceId next = fabric_.port(from.exit).cable->device;
    for (PortId exit{next, 1}; exit.number <= fabric_.device(next).port_count(); ++exit.number) {
      if (waits[lane][exit.number]) found.push_back({exit, lane});
    }
  }
  return found;
}

std::optional<std::string> CreditGraph::find_loop() const {
  enum class Mark : std::uint8_t { kNew, kOnPath, kDone };
  struct Step {
    Channel channel;
    std::vector<Channel> untried;
  };
  std::vector<Mark> marks(waits_.size(), Mark::kNew);
  std::vector<Step> path(1);  // its first step leads to every channel
  for (DeviceId id = 0; id < first_port_.size(); ++id) {
    for (unsigned at = 0; at < fabric_.device(id).ports.size() * kLanes; ++at) {
      const Channel channel{{id, static_cast<unsigned>(at / kLanes)},
                            static_cast<unsigned>(at % kLanes)};
      if (!waits_[index_of(channel)].empty()) path[0].untried.push_back(channel);
    }
  }
  while (path.size() > 1 || !path[0].untried.empty()) {
    if (path.back().untried.empty()) {
      marks[index_of(path.back().channel)] = Mark::kDone;
      path.pop_back();
      continue;
    }
    const Channel next = path.back().untried.back();
    path.back().untried.pop_back();
    Mark& mark = marks[index_of(next)];
    if (mark == Mark::kOnPath) {
      std::string text = fmt::format("a credit loop on lane {} runs through", next.lane);
      for (auto step = std::ranges::find(path, next, &Step::channel); step != path.end(); ++step) {
        text += " " + fabric_.label(step->channel.exit);
      }
      return text;
    }
    if (mark == Mark::kNew) {
      mark = Mark::kOnPath;
      path.push_back({next, successors(next)});
    }
  }
  return std::nullopt;
}

}  // namespace weft::model
