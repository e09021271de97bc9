#include "control/monitor/error_drains.hpp"
#include "weft/state/subnet_state.hpp"

#include <algorithm>

namespace weft {
namespace {

DrainTarget target_at(CableEnd end) { return {end.port_guid, end.port}; }

}  // namespace

std::vector<ErrorDrains::Candidate> ErrorDrains::candidates(const FabricKnowledge& knowledge) {
  std::vector<Candidate> found;
  for (const Finding& finding : *knowledge.findings) {
    if (std::ranges::count(finding.kinds, FindingKind::kErrors) == 0) continue;
    const Topology& topology = *knowledge.view()->topology;
    Candidate link{finding.cables.front(), finding.subject};
    link.errors = condition_of(link.cable, knowledge.record(), topology, knowledge.evidence).errors;
    for (const std::size_t side : {0, 1}) {
      const CableEnd end = side == 0 ? link.cable.one : link.cable.other;
      const Node& node = *topology.find(knowledge.record().nodes.at(end.port_guid).place);
      if (!node.is_switch()) continue;
      link.is_drained = node.port(end.port).avoided == Avoidance::kDrained;
      for (const Port& port : node.ports) link.switch_links[side] += port.peer.is_switch();
    }
    found.push_back(std::move(link));
  }
  std::ranges::stable_sort(found, std::greater{}, &Candidate::errors);
  return found;
}

void ErrorDrains::review(const std::vector<Candidate>& candidates, TimePoint now) {
  const SubnetViewPtr view = manager_.view().read();
  if (!view || !view->is_master()) return;
  const bool is_on = view->options->perfmgr.drain_error_links;
  inherit(now);
  for (const Candidate& link : candidates) {
    const bool is_failing = link.errors >= link_limits::kErrors;
    if (const auto known = drains_.find(link.cable); known != drains_.end()) {
      known->second.label = link.label;
      if (is_failing) known->second.last_errors = now;
    } else if (is_on && is_failing && !link.is_drained && has_room_for(link, *view->options) &&
               manager_.set_drained(target_at(link.cable.one), true)) {
      drains_[link.cable] = {link.label, now};
      store();
      announce_("drain", fmt::format("Drained {} for its errors", link.label), link.cable);
    }
  }
  std::erase_if(drains_, [&](const auto& entry) {
    const auto& [cable, drain] = entry;
    if (is_on && now - drain.last_errors < kCleanTime) return false;
    if (!drain.is_left_alone && manager_.set_drained(target_at(cable.one), false))
      announce_("undrain", fmt::format("Undrained {} after its errors", drain.label), cable);
    return true;
  });
  store();
}

// An earlier master may have begun or ended some. Their clean time starts afresh.
void ErrorDrains::inherit(TimePoint now) {
  const std::set<Cable> cables = drained();
  std::erase_if(drains_, [&](const auto& entry) {
    return entry.second.is_left_alone == cables.contains(entry.first);
  });
  for (const Cable& cable : cables) {
    const std::string label = fmt::format("port {} of {}", cable.one.port, cable.one.port_guid);
    drains_.try_emplace(cable, Drain{label, now});
  }
}

void ErrorDrains::store() {
  ErrorDrainBook::Map links;
  for (const auto& [cable, drain] : drains_) {
    if (!drain.is_left_alone) links[cable.one] = cable.other;
  }
  if (links != *manager_.error_drains()) manager_.set_error_drains(std::move(links));
}

// No switch gives up more than half of its links, so a sick switch cannot be cut off piecemeal.
bool ErrorDrains::has_room_for(const Candidate& link, const Options& options) const {
  const std::set<Cable> cables = drained();
  const auto has_spare = [&](CableEnd end, std::size_t links) {
    const auto taken = std::ranges::count_if(cables, [&](const Cable& cable) {
      return cable.one.port_guid == end.port_guid || cable.other.port_guid == end.port_guid;
    });
    return 2 * (static_cast<std::size_t>(taken) + 1) <= links;
  };
  return cables.size() < options.perfmgr.max_drained_links &&
         has_spare(link.cable.one, link.switch_links[0]) &&
         has_spare(link.cable.other, link.switch_links[1]);
}

bool ErrorDrains::leave_alone(const DrainTarget& target, TimePoint now) {
  inherit(now);
  for (auto& [cable, drain] : drains_) {
    if (target != target_at(cable.one) && target != target_at(cable.other)) continue;
    drain.last_errors = now;
    if (std::exchange(drain.is_left_alone, true)) return false;
    store();
    return static_cast<bool>(manager_.set_drained(target_at(cable.one), false));
  }
  return false;
}

std::set<Cable> ErrorDrains::drained() const {
  const SubnetStatePtr mirrored = manager_.mirrored_state();
  std::set<Cable> cables;
  for (const auto& [one, other] : *(mirrored ? mirrored->error_drains : manager_.error_drains()))
    cables.insert(Cable::between(one, other));
  return cables;
}

}  // namespace weft
