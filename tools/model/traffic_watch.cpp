#include "model/traffic_watch.hpp"

#include "model/health.hpp"
#include "model/kernel.hpp"

namespace weft::model {

TrafficWatch::TrafficWatch(Fabric& fabric)
    : fabric_{fabric}, levels_(hosts_.size() * hosts_.size()) {
  for (const auto& ends : {fabric.trunks(), hosts_}) {
    for (const PortId end : ends) is_active_[end] = false;
  }
  look(nullptr);
  fabric.on_set = [this](const SmpEvent& set) {
    ++sets;
    look(&set);
  };
}

unsigned TrafficWatch::levels_between(PortId source, PortId target) const {
  constexpr unsigned kLevels = 16;
  const DevicePort& to = fabric_.port(target);
  const auto exits = source != target ? trace_route(fabric_, source, to.lid()) : std::nullopt;
  if (!exits || exits->empty()) return 0;
  const auto gets_through = [&](PKey key) {
    const auto passes = [&](PortId exit) {
      const DevicePort& out = fabric_.port(exit);
      return passes_enforcement(out, key, false) &&
             passes_enforcement(fabric_.port(*out.cable), key, true);
    };
    return std::ranges::any_of(to.pkeys, [key](PKey held) { return pkeys_admit(held, key); }) &&
           std::ranges::all_of(*exits, passes);
  };
  if (std::ranges::none_of(fabric_.port(source).pkeys, gets_through)) return 0;
  unsigned levels = (1U << kLevels) - 1;
  unsigned input = 0;
  for (const PortId exit : *exits) {
    const DevicePort& out = fabric_.port(exit);
    for (unsigned level = 0; level < kLevels; ++level) {
      if (!out.lane_for(input, level)) levels &= ~(1U << level);
    }
    input = out.cable->number;
  }
  return levels;
}

void TrafficWatch::look(const SmpEvent* set) {
  std::size_t down = 0;
  for (auto& [end, was_active] : is_active_) {
    const bool is_active = fabric_.port(end).is_active();
    down += is_active ? 0 : 1;
    if (!std::exchange(was_active, is_active) || is_active) continue;
    bounced.insert(end);
    complain(*set, fabric_.label(end) + " left Active");
  }
  most_down = std::max(most_down, down);
  auto before = levels_.begin();
  for (const PortId source : hosts_) {
    for (const PortId target : hosts_) {
      const unsigned now = levels_between(source, target);
      const unsigned lost = std::exchange(*before++, now) & ~now;
      if (lost == 0) continue;
      ++paths_lost;
      complain(*set, fmt::format("{} lost its path to {} on the SLs {:#06x}", fabric_.label(source),
                                 fabric_.label(target), lost));
    }
  }
}

void TrafficWatch::complain(const SmpEvent& set, std::string_view what) {
  constexpr std::size_t kComplaintsKept = 8;
  if (complaints.size() == kComplaintsKept) return;
  complaints.push_back(fmt::format(
      "{} when {} set attribute {:#x}, modifier {:#x}, of {}", what, fabric_.label(set.sender),
      static_cast<unsigned>(set.attribute()), set.modifier(), fabric_.label(set.target)));
}

}  // namespace weft::model
