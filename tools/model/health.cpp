#include "model/health.hpp"

#include <algorithm>
#include <set>

#include "model/credit_graph.hpp"

namespace weft::model {
namespace {

constexpr std::size_t kFaultsKept = 8;

bool has_room(const std::vector<std::string>& faults) { return faults.size() < kFaultsKept; }

template <class... Args>
void note(std::vector<std::string>& faults, fmt::format_string<Args...> format, Args&&... args) {
  if (has_room(faults)) faults.push_back(fmt::format(format, std::forward<Args>(args)...));
}

/// The far end of a link that carries data.
inline const PortId* active_peer(const Fabric& fabric, PortId exit) {
  const DevicePort& port = fabric.port(exit);
  const bool carries_data = port.is_active() && port.cable && fabric.port(*port.cable).is_active();
  return carries_data ? &*port.cable : nullptr;
}

void check_links(const Fabric& fabric, PortId end, Health& health) {
  const Device& device = fabric.device(end.device);
  const unsigned last = device.is_switch() ? device.port_count() : end.number;
  for (PortId near = end; near.number <= last; ++near.number) {
    const auto far = fabric.peer(near);
    if (near.number != 0 && (!far || fabric.device(far->device).hung)) continue;
    const PortInfo& info = fabric.port(near).info;
    if (info.state() != PortState::kActive) {
      note(health.inactive_ports, "{} is {}", fabric.label(near),
           info.state() == PortState::kArmed ? "Armed" : "in Init");
    } else if (far && near < *far) {
      const PortInfo& other = fabric.port(*far).info;
      for (const auto& [name, field] : {std::pair{"NeighborMTU", PortInfo::kNeighborMtu},
                                        std::pair{"OperationalVLs", PortInfo::kOperationalVls}}) {
        if (info.get(field) == other.get(field)) continue;
        note(health.mismatched_links, "{} is {} at {} and {} at {}", name, info.get(field),
             fabric.label(near), other.get(field), fabric.label(*far));
      }
    }
  }
}

void check_lids(const Fabric& fabric, const std::vector<PortId>& ends,
                const std::optional<PortId>& master, Health& health) {
  std::map<unsigned, PortId> owners;
  for (const PortId end : ends) {
    const DevicePort& port = fabric.port(end);
    const unsigned first = port.lid().value();
    if (!is_unicast(port.lid()) || first % port.lid_count() != 0) {
      note(health.bad_lids, "{} has LID {} with LMC {}", fabric.label(end), first,
           port.info.get(PortInfo::kLmc));
      continue;
    }
    for (unsigned lid = first; lid < first + port.lid_count(); ++lid) {
      if (const auto [owner, is_new] = owners.emplace(lid, end); !is_new) {
        note(health.bad_lids, "{} and {} share LID {}", fabric.label(owner->second),
             fabric.label(end), lid);
      }
    }
    const Lid master_lid = port.info.get(PortInfo::kMasterSmLid);
    if (master && !fabric.port(*master).owns(master_lid)) {
      note(health.bad_lids, "{} takes LID {} for its master, which is {}", fabric.label(end),
           master_lid, fabric.label(*master));
    }
  }
}

/// Follows every route to one LID at a time. Routes to a LID merge, so each is followed only until
/// it joins one that is known to arrive.
class RouteCheck {
 public:
  RouteCheck(const Fabric& fabric, const HealthOptions& options, Health& health)
      : fabric_{fabric},
        options_{options},
        health_{health},
        credits_{fabric},
        arrives_(fabric.switches().size()) {}

  void run(const std::vector<PortId>& ends) {
    const std::vector<PortId> sources = distinct_sources(ends);
    const PortId manager = ends.front();
    for (const PortId target : ends) {
      const DevicePort& port = fabric_.port(target);
      for (unsigned offset = 0; port.lid() != kNoLid && offset < port.lid_count(); ++offset) {
        const Lid lid{port.lid().value() + offset};
        ++round_;
        for (const PortId source : sources) {
          if (options_.switch_pairs || (source.number != 0 && target.number != 0)) {
            follow(source, target, lid, options_.credit_loops);
          }
        }
        if (options_.switch_pairs || !options_.manager_pairs) continue;
        for (const PortId source : sources) {
          if (source == manager || target == manager) follow(source, target, lid, false);
        }
      }
    }
    if (auto loop = credits_.find_loop()) health_.credit_loops.push_back(std::move(*loop));
  }

 private:
  /// By service level, the lanes on which a switch is known to get this round's LID home.
  struct Arrives {
    std::uint64_t round = 0;
    std::array<std::uint16_t, 16> lanes{};
  };

  /// On one service level and one lane, a host stands for the others on its switch.
  std::vector<PortId> distinct_sources(const std::vector<PortId>& ends) const {
    std::vector<PortId> sources;
    std::set<DeviceId> leaves;
    for (const PortId end : ends) {
      const PortId* leaf = active_peer(fabric_, end);
      if (options_.service_level || leaf == nullptr || fabric_.port(end).lane_for(0, 0) != 0U ||
          leaves.insert(leaf->device).second) {
        sources.push_back(end);
      }
    }
    return sources;
  }

  std::uint16_t& known_lanes(DeviceId id, unsigned level) {
    if (arrives_[id].round != round_) arrives_[id] = {round_};
    return arrives_[id].lanes[level];
  }

  void follow(PortId source, PortId target, Lid lid, bool takes_credits) {
    if (source == target) return;
    const unsigned level = options_.service_level ? options_.service_level(source, lid) & 0xF : 0;
    route_.clear();
    PortId at = source;
    const char* const fault = walk(at, target, lid, level);
    if (fault == nullptr) {
      for (std::size_t hop = 0; hop < route_.size(); ++hop) {
        known_lanes(route_[hop].exit.device, level) |=
            static_cast<std::uint16_t>(1 << route_[hop].lane);
        if (takes_credits && hop > 0) credits_.add(route_[hop - 1], route_[hop]);
      }
    } else if (route_.size() > arrives_.size()) {
      if (!has_room(health_.forwarding_loops)) return;
      health_.forwarding_loops.push_back(forwarding_loop(fabric_, at.device, lid).value_or(fault));
    } else if (has_room(health_.unreachable_pairs)) {
      note(health_.unreachable_pairs, "{} cannot reach {} (LID {}, SL {}): {} {}",
           fabric_.label(source), fabric_.label(target), lid, level, fabric_.label(at), fault);
    }
  }

  /// Null if the packet arrives. Otherwise what is wrong with the port left in `at`.
  const char* walk(PortId& at, PortId target, Lid lid, unsigned level) {
    for (bool first = true; route_.size() <= arrives_.size(); first = false) {
      const Device& device = fabric_.device(at.device);
      if (!device.is_switch() && !first) return at == target ? nullptr : "gets the packets";
      const auto exit = device.is_switch() ? device.exit_for(lid) : at.number;
      const unsigned input = device.is_switch() ? at.number : 0;
      at.number = exit.value_or(0);
      if (!exit) return "has no route";
      if (*exit == 0) return at == target ? nullptr : "keeps the packets";
      const PortId* far = active_peer(fabric_, at);
      if (far == nullptr) return "is not on an Active link";
      const auto lane = device.ports[*exit].lane_for(input, level);
      if (!lane) return "maps the SL to no working lane";
      if (device.is_switch()) {
        route_.push_back({at, *lane});
        if ((known_lanes(at.device, level) >> *lane & 1) != 0) return nullptr;
      }
      at = *far;
    }
    return "is on a forwarding loop";
  }

  const Fabric& fabric_;
  const HealthOptions& options_;
  Health& health_;
  CreditGraph credits_;
  std::vector<Arrives> arrives_;
  std::uint64_t round_ = 0;
  std::vector<Channel> route_;
};

bool multicast_exit(const Device& device, Lid mlid, unsigned exit) {
  const std::size_t index = mlid.value() - kFirstMulticastLid.value();
  const Lid top = device.switch_info.get(SwitchInfo::kMulticastFdbTop);
  return (top == kNoLid || mlid <= top) && index < device.mft.size() &&
         (device.mft[index][exit / 16] >> exit % 16 & 1) != 0;
}

}  // namespace

std::vector<std::string> Health::faults() const {
  std::vector<std::string> all;
  for (const auto* kind : {&inactive_ports, &bad_lids, &mismatched_links, &forwarding_loops,
                           &unreachable_pairs, &credit_loops}) {
    all.insert(all.end(), kind->begin(), kind->end());
  }
  return all;
}

std::vector<PortId> reachable_end_ports(const Fabric& fabric, PortId start) {
  std::vector<PortId> ends{start};
  std::vector<bool> seen(fabric.devices().size());
  seen[start.device] = true;
  for (std::size_t next = 0; next < ends.size(); ++next) {
    const PortId from = ends[next];
    if (next > 0 && from.number != 0) continue;
    const unsigned last = from.number == 0 ? fabric.device(from.device).port_count() : from.number;
    for (PortId exit = from; exit.number <= last; ++exit.number) {
      const auto far = fabric.peer(exit);
      if (!far || *far == start || fabric.device(far->device).hung) continue;
      const PortId end = fabric.end_port_of(*far);
      if (end.number != 0 || !seen[end.device]) ends.push_back(end);
      seen[end.device] = true;
    }
  }
  return ends;
}

Health check_health(const Fabric& fabric, const HealthOptions& options) {
  const auto ends = reachable_end_ports(fabric, options.seen_from.value_or(fabric.manager_port()));
  Health health{.end_ports = ends.size()};
  // A port with no link can do nothing, and nothing can be done for it.
  if (!fabric.port(ends.front()).is_up()) return health;
  for (const PortId end : ends) check_links(fabric, end, health);
  check_lids(fabric, ends, options.master, health);
  RouteCheck{fabric, options, health}.run(ends);
  return health;
}

std::optional<std::vector<PortId>> trace_route(const Fabric& fabric, PortId source,
                                               Lid destination) {
  std::vector<PortId> exits;
  for (PortId at = source; !fabric.port(fabric.end_port_of(at)).owns(destination);) {
    const Device& device = fabric.device(at.device);
    if ((!device.is_switch() && !exits.empty()) || exits.size() > fabric.devices().size())
      return {};
    if (device.is_switch()) at.number = device.exit_for(destination).value_or(0);
    const PortId* far = active_peer(fabric, at);
    if (far == nullptr) return {};
    exits.push_back(at);
    at = *far;
  }
  return exits;
}

bool goes_round(const Fabric& fabric, DeviceId start, Lid lid) {
  DeviceId at = start;
  for (std::size_t hops = 0; hops <= fabric.devices().size(); ++hops) {
    const Device& device = fabric.device(at);
    if (!device.is_switch()) return false;
    const PortId* far = active_peer(fabric, {at, device.exit_for(lid).value_or(0)});
    if (far == nullptr) return false;
    at = far->device;
  }
  return true;
}

std::optional<std::string> forwarding_loop(const Fabric& fabric, DeviceId start, Lid lid) {
  if (!goes_round(fabric, start, lid)) return std::nullopt;
  std::vector<PortId> exits;
  for (DeviceId at = start;; at = active_peer(fabric, exits.back())->device) {
    auto circle = std::ranges::find(exits, at, &PortId::device);
    if (circle != exits.end()) {
      std::string text = fmt::format("LID {} goes round", lid);
      for (; circle != exits.end(); ++circle) text += " " + fabric.label(*circle);
      return text;
    }
    exits.push_back({at, fabric.device(at).exit_for(lid).value_or(0)});
  }
}

Result<std::vector<PortId>> multicast_receivers(const Fabric& fabric, PortId source, Lid mlid) {
  std::vector<PortId> receivers;
  std::set<PortId> entered;
  std::vector<PortId> arrivals;
  if (const PortId* first = source.number == 0 ? &source : active_peer(fabric, source)) {
    arrivals.push_back(*first);
  }
  while (!arrivals.empty()) {
    const PortId at = arrivals.back();
    arrivals.pop_back();
    const Device& device = fabric.device(at.device);
    if (!device.is_switch()) {
      receivers.push_back(at);
      continue;
    }
    if (!entered.insert(at).second) {
      return fail("MLID {:#x} enters {} again", mlid.value(), fabric.label(at));
    }
    for (PortId exit{at.device, 0}; exit.number <= device.port_count(); ++exit.number) {
      if (exit == at || !multicast_exit(device, mlid, exit.number)) continue;
      if (exit.number == 0) receivers.push_back(exit);
      if (const PortId* far = active_peer(fabric, exit)) arrivals.push_back(*far);
    }
  }
  std::ranges::sort(receivers);
  return receivers;
}

}  // namespace weft::model
