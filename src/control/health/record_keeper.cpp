#include "control/health/record_keeper.hpp"

#include <algorithm>

#include "control/health/crossing.hpp"
#include "control/health/fabric_shape.hpp"
#include "control/health/link_rates.hpp"

namespace weft {
namespace {

/// The links of a dying switch may be seen to fail before the switch is seen to be gone.
constexpr std::chrono::seconds kTimeToDie{10};
constexpr std::size_t kMostOutagesKept = 100;

}  // namespace

std::vector<FabricEvent> RecordKeeper::follow(const SubnetViewPtr& view, WallTime now) {
  before_ = std::exchange(view_, view);
  now_ = now;
  if (!before_) start_from_record();
  const bool is_first_sight = record_.nodes.empty();
  find_changes();
  for (const bool raises : {false, true}) {
    for (const Guid guid : changed_) {
      const KnownNode& node = record_.nodes.at(guid);
      for (std::size_t number = 0; number < node.ports.size(); ++number) {
        const KnownPort& port = node.ports[number];
        const CableEnd far = far_end(node, number);
        if (!raises && port.is_up && port.peer != far) take_down({guid, PortNum{number}});
        if (raises && !port.is_up && far != CableEnd{}) bring_up({guid, PortNum{number}}, far);
      }
    }
  }
  for (const bool of_switches : {true, false}) {
    const auto is_due = [&](Guid guid) {
      return !is_first_sight && record_.nodes.at(guid).is_switch == of_switches;
    };
    for (const auto& [guid, place] : departed_) {
      if (record_.nodes.contains(guid) && is_due(guid)) report_departure(guid);
    }
    for (const auto& [guid, is_new] : arrived_) {
      if (is_due(guid)) report_arrival(guid);
    }
  }
  if (is_first_sight) {
    const auto switches = std::ranges::count_if(
        record_.nodes, [](const auto& entry) { return entry.second.is_switch; });
    report("discovery",
           fmt::format("Found {} switches and {} hosts, and took their cabling for normal",
                       switches, std::ssize(record_.nodes) - switches),
           {});
  }
  apply_acceptances();
  if (owns_acceptances()) update_acceptances();
  before_.reset();
  changed_ = {};
  departed_.clear();
  arrived_.clear();
  return std::exchange(events_, {});
}

// A cache folder may have served another subnet, of which nothing is missing here.
void RecordKeeper::start_from_record() {
  const auto& switches = view_->topology->switches;
  if (std::ranges::none_of(switches, [this](const auto& node) {
        return node && record_.nodes.contains(node->port_guid());
      })) {
    // The acceptances may be the master's, and those of another subnet apply to nothing.
    record_ = {.acceptances = std::move(record_.acceptances)};
  }
  for (const auto& [guid, node] : record_.nodes) {
    if (!node.away_since) departed_[guid] = {};
  }
}

void RecordKeeper::find_changes() {
  const Topology nothing;
  const Topology& was = before_ ? *before_->topology : nothing;
  const Topology& is = *view_->topology;
  was.for_each_node([&](NodeRef ref, const Node& node) {
    if (is.find(ref) != &node) departed_[node.port_guid()] = ref;
  });
  is.for_each_node([&](NodeRef ref, const Node& node) {
    if (was.find(ref) != &node) note_present(ref, node);
  });
  for (const auto& [guid, place] : departed_) {
    KnownNode& node = record_.nodes.at(guid);
    node.place = {};
    node.away_since = now_;
    changed_.push_back(guid);
  }
}

void RecordKeeper::note_present(NodeRef ref, const Node& node) {
  const Guid guid = node.port_guid();
  const auto [entry, is_new] = record_.nodes.try_emplace(guid);
  KnownNode& known = entry->second;
  if (is_new || known.away_since) arrived_[guid] = is_new;
  departed_.erase(guid);
  changed_.push_back(guid);
  known.node_guid = node.node_guid();
  known.is_switch = ref.is_switch();
  known.description = node.description;
  known.place = ref;
  known.away_since.reset();
  const std::size_t count = node.number_of(node.ports.size() - 1).value() + 1U;
  known.ports.resize(std::max(known.ports.size(), count));
}

CableEnd RecordKeeper::far_end(const KnownNode& known, std::size_t number) const {
  const Node* node = view_->topology->find(known.place);
  if (node == nullptr ||
      (known.is_switch ? number >= node->ports.size() : PortNum{number} != node->number_of(0)))
    return {};
  const Port& port = node->port(PortNum{number});
  const Node* peer = view_->topology->find(port.peer);
  return peer != nullptr ? CableEnd{peer->port_guid(), port.peer_port} : CableEnd{};
}

void RecordKeeper::take_down(CableEnd end) {
  const CableEnd far = record_.find(end)->peer;
  const Cable cable = Cable::between(end, far);
  CableHistory& history = record_.histories[cable];
  history.down_since = now_;
  bool lost_switch = false, lost_host = false;
  for (const CableEnd each : {end, far}) {
    record_.find(each)->is_up = false;
    unexpected_.erase(each);
    if (!departed_.contains(each.port_guid)) continue;
    (record_.nodes.at(each.port_guid).is_switch ? lost_switch : lost_host) = true;
  }
  if (lost_switch) return;
  history.outages.push_back(now_);
  if (history.outages.size() > kMostOutagesKept) history.outages.pop_front();
  if (lost_host) return;
  report("link_down", fmt::format("Link down: {}", record_.label(*view_->options, cable)),
         {cable.one, cable.other});
  note_hosts_hit(cable.one);
}

void RecordKeeper::bring_up(CableEnd end, CableEnd far) {
  const Cable cable = Cable::between(end, far);
  if (record_.find(far) == nullptr) return;
  for (const auto& [from, to] : {std::pair{end, far}, {far, end}}) {
    KnownPort& port = *record_.find(from);
    port.peer = to;
    port.is_up = true;
  }
  if (const auto known = record_.histories.find(cable); known != record_.histories.end())
    known->second.down_since.reset();
  if (record_.nodes.at(end.port_guid).is_switch && record_.nodes.at(far.port_guid).is_switch)
    unexpected_.insert(cable.one);
  if (arrived_.contains(end.port_guid) || arrived_.contains(far.port_guid)) return;
  const Node& node = *view_->topology->find(record_.nodes.at(end.port_guid).place);
  report("link_up",
         fmt::format("Link up at {}: {}", kind_at(node, end.port).name(),
                     record_.label(*view_->options, cable)),
         {cable.one, cable.other});
}

void RecordKeeper::note_hosts_hit(CableEnd end) {
  if (!before_ || !before_->routes) return void(record_.hosts_hit.erase(end));
  const Topology& topology = *before_->topology;
  const auto gone = departed_.find(end.port_guid);
  const NodeRef place =
      gone != departed_.end() ? gone->second : record_.nodes.at(end.port_guid).place;
  const Node* node = topology.find(place);
  if (!place.is_switch() || node == nullptr || end.port.value() >= node->ports.size()) return;
  const auto port = end.port != kManagementPort ? std::optional{end.port} : std::nullopt;
  // A flapping link is soon routed round, and then its later failures hit nobody.
  if (port && node->port(*port).is_avoided() && record_.hosts_hit.contains(end)) return;
  std::vector<Guid> hosts;
  for (const HostIndex host :
       hosts_crossing(topology, *before_->routes, place.index, port, PathEnds::kNearer))
    hosts.push_back(topology.hosts[host]->port_guid());
  record_.hosts_hit[end] = std::move(hosts);
}

void RecordKeeper::report_departure(Guid guid) {
  const Options& options = *view_->options;
  const KnownNode& node = record_.nodes.at(guid);
  if (!node.is_switch) {
    const CableEnd end{guid, PortNum{node.ports.size() - 1}};
    const CableEnd far = node.ports.empty() ? CableEnd{} : node.ports.back().peer;
    return report("host_down",
                  fmt::format("Host down: {} at {}", record_.label(options, guid),
                              record_.label(options, far)),
                  {end, far});
  }
  report("switch_down", fmt::format("Switch down: {}", record_.label(options, guid)), {{guid}});
  note_hosts_hit({guid});
  for (std::size_t number = 0; number < node.ports.size(); ++number) {
    const auto known =
        record_.histories.find(Cable::between({guid, PortNum{number}}, node.ports[number].peer));
    if (known == record_.histories.end()) continue;
    std::erase_if(known->second.outages,
                  [this](WallTime time) { return now_ - time < kTimeToDie; });
  }
}

void RecordKeeper::report_arrival(Guid guid) {
  const Options& options = *view_->options;
  const KnownNode& node = record_.nodes.at(guid);
  const bool is_new = arrived_.at(guid);
  if (!node.is_switch) {
    const CableEnd far = node.ports.back().peer;
    report("host_up",
           fmt::format("{}: {} at {}", is_new ? "New host" : "Host up",
                       record_.label(options, guid), record_.label(options, far)),
           {{guid, PortNum{node.ports.size() - 1}}, far});
  } else if (!is_new || !take_place_of_missing_switch(guid)) {
    report("switch_up",
           fmt::format("{}: {}", is_new ? "New switch" : "Switch up", record_.label(options, guid)),
           {{guid}});
  }
}

// A spare that is plugged in as the old switch was needs nobody's approval.
bool RecordKeeper::take_place_of_missing_switch(Guid guid) {
  std::vector<KnownPort>& ports = record_.nodes.at(guid).ports;
  std::set<Guid> predecessors;
  for (std::size_t number = 0; number < ports.size(); ++number) {
    const CableEnd expected =
        ports[number].is_up ? record_.find(ports[number].peer)->expected : CableEnd{};
    if (expected == CableEnd{}) continue;
    if (expected.port != PortNum{number}) return false;
    predecessors.insert(expected.port_guid);
  }
  if (predecessors.size() != 1) return false;
  const Guid old_guid = *predecessors.begin();
  KnownNode& old = record_.nodes.at(old_guid);
  if (!old.away_since) return false;
  for (std::size_t number = 0; number < std::min(ports.size(), old.ports.size()); ++number) {
    ports[number].expected = std::exchange(old.ports[number].expected, {});
    if (KnownPort* far = record_.find(ports[number].expected))
      far->expected = {guid, PortNum{number}};
  }
  report("switch_up",
         fmt::format("New switch: {} replaces {}", record_.label(*view_->options, guid),
                     record_.label(*view_->options, old_guid)),
         {{guid}, {old_guid}});
  record_.forget({old_guid});
  return true;
}

// A cable against the shape is not learnt, or it would be missed once it has been taken out.
void RecordKeeper::learn_new_links() {
  std::optional<FabricShape> shape;
  std::erase_if(unexpected_, [&](CableEnd end) {
    const KnownPort& port = *record_.find(end);
    if (port.expected == port.peer) return true;
    if (port.expected != CableEnd{} || record_.find(port.peer)->expected != CableEnd{})
      return false;
    if (!shape) shape.emplace(*view_->topology);
    if (shape->forbids(record_.nodes.at(end.port_guid).place.index,
                       record_.nodes.at(port.peer.port_guid).place.index))
      return false;
    record_.expect(end, port.peer);
    return true;
  });
}

bool RecordKeeper::accept(const Finding& finding) {
  const auto entry_for = [this](CableEnd end, CableEnd peer) -> Acceptance& {
    Acceptance& entry = record_.acceptances[end];
    return entry.peer == peer ? entry : entry = {peer};
  };
  for (const Guid guid : finding.switches) entry_for({guid}, {});
  bool has_changed = !finding.switches.empty();
  for (const FindingKind kind : finding.kinds) {
    if (kind == FindingKind::kMissingSwitch || kind == FindingKind::kErrors ||
        kind == FindingKind::kFlapping)
      continue;
    has_changed = true;
    for (const Cable& cable : finding.cables) {
      for (const auto& [end, far] : {std::pair{cable.one, cable.other}, {cable.other, cable.one}}) {
        if (kind == FindingKind::kSlow) {
          const Node& node = *view_->topology->find(record_.nodes.at(end.port_guid).place);
          entry_for(end, far).mbps = mbps_at(node, end.port);
        } else if (record_.find(end) != nullptr) {
          const CableEnd found = record_.switch_link_at(end);
          entry_for(end, found).is_cabling = 1;
          record_.expect(end, found);
        }
      }
    }
  }
  apply_acceptances();
  return has_changed;
}

void RecordKeeper::inherit(const Acceptances::Map& acceptances) {
  record_.acceptances = acceptances;
  if (view_) apply_acceptances();
}

// A standby may not yet have seen the change that it inherits an acceptance of.
void RecordKeeper::apply_acceptances() {
  for (const auto& [end, acceptance] : record_.acceptances) {
    const KnownPort* port = record_.find(end);
    if (port == nullptr) continue;
    if (end.port == kManagementPort) {
      if (record_.nodes.at(end.port_guid).away_since) record_.forget({end.port_guid});
    } else if (acceptance.is_cabling != 0 && port->expected != acceptance.peer &&
               (record_.switch_link_at(end) == acceptance.peer ||
                (owns_acceptances() && record_.find(acceptance.peer) != nullptr))) {
      record_.expect(end, acceptance.peer);
    }
  }
  learn_new_links();
}

// A switch or link that has come back must be missed again the next time that it goes.
void RecordKeeper::update_acceptances() {
  std::erase_if(record_.acceptances, [this](const auto& entry) {
    const KnownPort* port = record_.find(entry.first);
    if (entry.first.port == kManagementPort) return port != nullptr;
    return port == nullptr || (entry.second.is_cabling == 0 && port->peer != entry.second.peer);
  });
  for (auto& [end, acceptance] : record_.acceptances) {
    const KnownPort* port = record_.find(end);
    if (acceptance.is_cabling != 0 && port != nullptr && port->expected != acceptance.peer)
      acceptance = {port->expected, 1};
  }
}

void RecordKeeper::forget_old(WallTime now) {
  std::set<Guid> gone;
  for (const auto& [guid, node] : record_.nodes) {
    if (!node.is_switch && now - node.away_since.value_or(now) > kAbsentHostsKept)
      gone.insert(guid);
  }
  record_.forget(gone);
  for (auto& [cable, history] : record_.histories) {
    std::erase_if(history.outages,
                  [now](WallTime time) { return now - time > CableHistory::kOutagesKept; });
  }
  std::erase_if(record_.histories, [this](const auto& entry) {
    const auto& [cable, history] = entry;
    const auto leads = [this](CableEnd from, CableEnd to) {
      const KnownPort* port = record_.find(from);
      return port != nullptr && (port->peer == to || port->expected == to);
    };
    return (!leads(cable.one, cable.other) && !leads(cable.other, cable.one)) ||
           (!history.down_since && history.outages.empty());
  });
}

void RecordKeeper::report(std::string_view kind, std::string text, std::vector<CableEnd> ends) {
  events_.push_back({now_, kind, std::move(text), std::move(ends)});
}

}  // namespace weft
