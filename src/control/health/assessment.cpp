#include "control/health/assessment.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "control/disjoint_sets.hpp"
#include "control/health/fabric_shape.hpp"
#include "control/health/link_rates.hpp"
#include "control/health/record_keeper.hpp"

namespace weft {
namespace {

constexpr std::size_t kNamedInOneFinding = 4;

template <class Items, class Describe>
std::string first_few(const Items& items, std::string_view separator, Describe describe) {
  std::vector<std::string> texts;
  for (std::size_t at = 0; at < std::min(items.size(), kNamedInOneFinding); ++at)
    texts.push_back(describe(items[at]));
  if (items.size() > texts.size())
    texts.push_back(fmt::format("and {} more", items.size() - texts.size()));
  return fmt::to_string(fmt::join(texts, separator));
}

class Assessor {
 public:
  Assessor(const SubnetView& view, const FabricRecord& record, const LinkEvidence& evidence)
      : topology_{*view.topology}, options_{*view.options}, record_{record}, evidence_{evidence} {}

  std::vector<Finding> run() {
    find_missing_switches();
    find_changed_cables();
    find_cables_against_shape();
    for (const SlowLink& link : find_slow_links(topology_)) {
      const std::uint32_t accepted = record_.acceptance_of(link.cable).mbps;
      if (accepted == 0 || link.mbps < accepted)
        symptoms_[link.cable][FindingKind::kSlow] = link.why;
    }
    for (const Cable& cable : cables_with_a_past()) judge_past(cable);
    for (const auto& [cable, symptoms] : symptoms_) report_link(cable, symptoms);
    std::ranges::stable_sort(findings_, {}, [](const Finding& each) { return each.kinds.front(); });
    return std::move(findings_);
  }

 private:
  bool is_missing_switch(Guid guid) const {
    const auto node = record_.nodes.find(guid);
    return node != record_.nodes.end() && node->second.is_switch && node->second.away_since;
  }

  // Switches that are cabled together have most likely gone for one reason.
  void find_missing_switches() {
    std::set<Guid> missing;
    DisjointSets<Guid> groups;
    for (const auto& [guid, node] : record_.nodes) {
      if (!node.is_switch || !node.away_since) continue;
      missing.insert(guid);
      for (const KnownPort& port : node.ports) {
        if (is_missing_switch(port.peer.port_guid)) groups.join(guid, port.peer.port_guid);
      }
    }
    std::map<Guid, Finding> by_group;
    for (const Guid guid : missing) add_missing_switch(guid, by_group[groups.first_of(guid)]);
    for (auto& [first, finding] : by_group) {
      WallTime since = WallTime::max();
      for (const Guid guid : finding.switches)
        since = std::min(since, *record_.nodes.at(guid).away_since);
      const bool is_one = finding.switches.size() == 1;
      finding.kinds = {FindingKind::kMissingSwitch};
      finding.subject = record_.label(options_, first);
      finding.summary = "its switch is missing";
      finding.text =
          fmt::format("{} {} {} missing since {}{}", is_one ? "Switch" : "Switches",
                      first_few(finding.switches, ", ",
                                [&](Guid guid) { return record_.label(options_, guid); }),
                      is_one ? "is" : "are", local_time(since),
                      finding.hosts > 0 ? fmt::format(", with {} hosts", finding.hosts) : "");
      findings_.push_back(std::move(finding));
    }
  }

  void add_missing_switch(Guid guid, Finding& finding) const {
    finding.switches.push_back(guid);
    const KnownNode& node = record_.nodes.at(guid);
    for (std::size_t number = 0; number < node.ports.size(); ++number) {
      const CableEnd end{guid, PortNum{number}};
      const KnownPort& port = node.ports[number];
      const auto peer = record_.nodes.find(port.peer.port_guid);
      finding.hosts += peer != record_.nodes.end() && !peer->second.is_switch &&
                       peer->second.away_since >= node.away_since;
      if (port.expected != CableEnd{} &&
          (end < port.expected || !is_missing_switch(port.expected.port_guid)))
        finding.cables.push_back(Cable::between(end, port.expected));
    }
  }

  // Two swapped cables upset four ports, and are one mistake.
  void find_changed_cables() {
    DisjointSets<CableEnd> groups;
    std::set<Cable> absent, moved;
    for (const auto& [guid, node] : record_.nodes) {
      if (!node.is_switch || node.away_since) continue;
      for (std::size_t number = 0; number < node.ports.size(); ++number) {
        const CableEnd end{guid, PortNum{number}};
        const KnownPort& port = node.ports[number];
        if (port.expected == CableEnd{} || (port.is_up && port.peer == port.expected)) continue;
        if (!is_missing_switch(port.expected.port_guid))
          absent.insert(Cable::between(end, port.expected));
        groups.join(end, port.expected);
        if (!port.is_up) continue;
        moved.insert(Cable::between(end, port.peer));
        groups.join(end, port.peer);
      }
    }
    std::map<CableEnd, Finding> by_group;
    for (const Cable& cable : moved) by_group[groups.first_of(cable.one)].cables.push_back(cable);
    for (auto& [first, finding] : by_group) {
      finding.kinds = {FindingKind::kMovedCable};
      finding.subject = record_.label(options_, finding.cables.front());
      finding.summary = "was cabled otherwise";
      finding.text =
          "Cabling has changed: " +
          first_few(finding.cables, "; ", std::bind_front(&Assessor::describe_move, this));
    }
    for (const Cable& cable : absent) {
      if (const auto group = by_group.find(groups.first_of(cable.one)); group != by_group.end()) {
        group->second.cables.push_back(cable);
        continue;
      }
      const CableHistory* history = record_.history_of(cable);
      symptoms_[cable][FindingKind::kMissingLink] =
          history != nullptr && history->down_since
              ? "is down since " + local_time(*history->down_since)
              : "is down";
    }
    for (auto& [first, finding] : by_group) findings_.push_back(std::move(finding));
    moved_ = std::move(moved);
  }

  std::string describe_move(Cable cable) const {
    if (record_.find(cable.one)->expected == CableEnd{}) std::swap(cable.one, cable.other);
    return fmt::format("{} leads to {} instead of {}", record_.label(options_, cable.one),
                       record_.label(options_, cable.other),
                       record_.label(options_, record_.find(cable.one)->expected));
  }

  void find_cables_against_shape() {
    const FabricShape shape{topology_};
    for_each_link(topology_, [&](const LinkView& link) {
      if (!link.peer_ref.is_switch() || !shape.forbids(link.ref.index, link.peer_ref.index)) return;
      if (moved_.contains(link.cable()) || record_.acceptance_of(link.cable()).is_cabling != 0)
        return;
      const int one = shape.tier_of(link.ref.index), other = shape.tier_of(link.peer_ref.index);
      symptoms_[link.cable()][FindingKind::kAgainstShape] =
          one != other ? "skips a tier of the tree"
          : one == 0   ? "joins two leaves"
                       : "joins two switches of one tier";
    });
  }

  std::set<Cable> cables_with_a_past() const {
    std::set<Cable> cables = evidence_.drained_for_errors;
    for (const auto& [cable, history] : record_.histories) {
      if (!history.outages.empty()) cables.insert(cable);
    }
    const auto add = [&](CableEnd end) {
      if (const KnownPort* port = record_.find(end); port != nullptr && port->peer != CableEnd{})
        cables.insert(Cable::between(end, port->peer));
    };
    for (const auto& [end, state] : evidence_.damping) add(end);
    topology_.for_each_node([&](NodeRef ref, const Node& node) {
      for (std::size_t position = 0; position < node.ports.size(); ++position) {
        const PortReading* reading = evidence_.counters->find(ref, node, node.number_of(position));
        if (reading != nullptr && reading->link_errors.value() + reading->link_downs.value() > 0)
          add({node.port_guid(), node.number_of(position)});
      }
    });
    return cables;
  }

  void judge_past(const Cable& cable) {
    bool has_host = false;
    for (const auto& [from, to] : {std::pair{cable.one, cable.other}, {cable.other, cable.one}}) {
      const KnownPort* port = record_.find(from);
      if (port == nullptr || port->peer != to || is_missing_switch(from.port_guid)) return;
      has_host |= !record_.nodes.at(from.port_guid).is_switch;
    }
    const LinkCondition condition = condition_of(cable, record_, topology_, evidence_);
    const CableHistory* history = record_.history_of(cable);
    const bool is_steady = history != nullptr &&
                           history->outages.size() >= condition.flapping.flaps &&
                           !history->outages.empty() &&
                           evidence_.now - history->outages.back() > link_limits::kSteadyTime;
    const auto [flaps, hold] = condition.flapping;
    if (flaps >= (has_host ? link_limits::kHostLinkFlaps : link_limits::kSwitchLinkFlaps) &&
        (!is_steady || hold > Duration{})) {
      symptoms_[cable][FindingKind::kFlapping] = fmt::format("flaps: it went down {} times", flaps);
    }
    if (!record_.joins(cable.one, cable.other)) return;
    const bool is_drained = evidence_.drained_for_errors.contains(cable);
    if (condition.errors >= link_limits::kErrors) {
      symptoms_[cable][FindingKind::kErrors] =
          fmt::format("gathers errors: {} in the last 20 minutes{}", condition.errors,
                      is_drained ? ", so it is drained" : "");
    } else if (is_drained) {
      symptoms_[cable][FindingKind::kErrors] = "is still drained for its errors";
    }
  }

  void report_link(const Cable& cable, const std::map<FindingKind, std::string>& symptoms) {
    Finding& finding = findings_.emplace_back(
        Finding{.subject = record_.label(options_, cable), .cables = {cable}});
    for (const auto& [kind, text] : symptoms) {
      finding.kinds.push_back(kind);
      finding.summary += finding.summary.empty() ? text : "; " + text;
    }
    finding.text = fmt::format("Link {} {}", finding.subject, finding.summary);
  }

  const Topology& topology_;
  const Options& options_;
  const FabricRecord& record_;
  const LinkEvidence& evidence_;
  std::set<Cable> moved_;
  std::map<Cable, std::map<FindingKind, std::string>> symptoms_;
  std::vector<Finding> findings_;
};

}  // namespace

LinkCondition condition_of(const Cable& cable, const FabricRecord& record, const Topology& topology,
                           const LinkEvidence& evidence) {
  LinkCondition condition;
  // A device that reboots starts its counters again, so only a flap is counted at both ends.
  std::uint32_t downs_at_both_ends = UINT32_MAX;
  for (const std::size_t side : {0, 1}) {
    const CableEnd end = side == 0 ? cable.one : cable.other;
    const auto known = record.nodes.find(end.port_guid);
    const NodeRef place = known != record.nodes.end() ? known->second.place : NodeRef{};
    const Node* node = topology.find(place);
    const PortReading* reading = node ? evidence.counters->find(place, *node, end.port) : nullptr;
    condition.readings[side] = reading;
    condition.errors += reading ? reading->link_errors.value() : 0;
    downs_at_both_ends = std::min(downs_at_both_ends, reading ? reading->link_downs.value() : 0);
    if (const auto damped = evidence.damping.find(end); damped != evidence.damping.end())
      condition.flapping = damped->second;
  }
  const CableHistory* history = record.history_of(Cable::between(cable.one, cable.other));
  const auto outages =
      history == nullptr ? 0 : std::ranges::count_if(history->outages, [&](WallTime time) {
        return evidence.now - time <= CableHistory::kOutagesKept;
      });
  condition.flapping.flaps =
      std::max({condition.flapping.flaps, downs_at_both_ends, static_cast<unsigned>(outages)});
  return condition;
}

std::vector<Finding> assess(const SubnetView& view, const FabricRecord& record,
                            const LinkEvidence& evidence) {
  return Assessor{view, record, evidence}.run();
}

std::vector<Finding> find_faults(const TopologyPtr& topology) {
  RecordKeeper keeper;
  keeper.follow(std::make_shared<const SubnetView>(
                    SubnetView{.topology = topology, .options = std::make_shared<const Options>()}),
                {});
  return assess(*keeper.view(), keeper.record(), {});
}

}  // namespace weft
