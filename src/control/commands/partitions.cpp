#include "weft/config/partitions.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "control/commands/lookup.hpp"
#include "control/commands/questions.hpp"
#include "sa/exchange/visibility.hpp"
#include "weft/base/large_text.hpp"
#include "weft/base/text.hpp"
#include "weft/fabric/port_policy.hpp"

namespace weft {
namespace {

struct PartitionMember {
  Guid port_guid;
  Membership membership;
  /// `holds_key`, `lacks_key` or `absent`; `present` where the tables have not been read, and
  /// `keeps_key` for a port that is no member but has not given the key up.
  std::string_view state;
};

using Members = std::map<PartitionId, std::vector<PartitionMember>>;

void add_kept_keys(Guid guid, const Port& port, Members& members) {
  for (const PKey key : port.pkeys) {
    if (is_empty_slot(key)) continue;
    std::vector<PartitionMember>& list = members[partition_of(key)];
    if (!list.empty() && list.back().port_guid == guid) continue;
    const bool is_full = sa::membership(port, key) == full_key(partition_of(key));
    list.push_back({guid, is_full ? Membership::kFull : Membership::kLimited, "keeps_key"});
  }
}

/// A port that is away counts if the policy names it, or its kind and it has been seen.
Members members_of_partitions(const FabricKnowledge& knowledge, const PartitionPolicy& policy,
                              const PKeyFaults& faults) {
  const Topology& topology = *knowledge.view()->topology;
  Members members;
  Port faulty;
  topology.for_each_node([&](NodeRef ref, const Node& node) {
    const auto fault = faults.held.find(node.port_guid());
    const bool has_fault = fault != faults.held.end();
    if (has_fault) faulty.pkeys = fault->second;
    const Port& port = has_fault ? faulty : node.end_port();
    for (const Grant& grant : policy.grants_for(
             node.port_guid(), node.info.get(NodeInfo::kNodeType), ref == topology.manager)) {
      const auto held = sa::membership(port, limited_key(grant.partition));
      const PKey wanted =
          (grant.membership == Membership::kLimited ? limited_key : full_key)(grant.partition);
      members[grant.partition].push_back({node.port_guid(), grant.membership,
                                          port.pkeys.empty() ? "present"
                                          : held == wanted   ? "holds_key"
                                                             : "lacks_key"});
    }
    if (has_fault) add_kept_keys(node.port_guid(), port, members);
  });
  for (const auto& [guid, node] : knowledge.record().nodes) {
    if (!node.away_since) continue;
    for (const Grant& grant : policy.grants_for(
             guid, node.is_switch ? NodeType::kSwitch : NodeType::kChannelAdapter, false))
      members[grant.partition].push_back({guid, grant.membership, "absent"});
  }
  for (const auto& [guid, grants] : policy.grants_by_port) {
    if (knowledge.record().nodes.contains(guid)) continue;
    for (const Grant& grant : grants)
      members[grant.partition].push_back({guid, grant.membership, "absent"});
  }
  return members;
}

/// One member at a time, since the objects of a whole fabric would stay in this thread's heap.
void add_members(const FabricKnowledge& knowledge, std::vector<PartitionMember>& members,
                 std::string& line) {
  constexpr std::array kMembershipWords{"limited", "full", "both"};
  std::ranges::sort(members, {}, &PartitionMember::port_guid);
  line.back() = ',';
  line += R"("members":[)";
  for (const PartitionMember& member : members) {
    Answer fields = node_fields(knowledge, member.port_guid);
    fields["membership"] = kMembershipWords.at(static_cast<std::size_t>(member.membership));
    fields["state"] = member.state;
    add_element(line, fields);
  }
  line += "]}";
}

}  // namespace

Result<std::string> partitions_answer(FabricKnowledge& knowledge, const ControlRequest& request,
                                      const PKeyFaults& faults) {
  const PartitionPolicy& policy = partitions_in_force(*knowledge.view()->options);
  auto members = members_of_partitions(knowledge, policy, faults);
  const std::optional<std::string> name =
      request.arguments.empty() ? std::nullopt : std::optional{request.arguments.front()};
  const auto key = parse_unsigned(name.value_or(""));
  constexpr std::size_t kUsualMemberBytes = 128;
  std::string line = room_for_text(name ? knowledge.record().nodes.size() * kUsualMemberBytes : 0);
  line += R"({"partitions":[)";
  for (const Partition& partition : policy.partitions) {
    if (name && !equals_ignoring_case(partition.name, *name) &&
        !(key && *key <= UINT16_MAX && partition_of(PKey{*key}) == partition.id))
      continue;
    std::vector<PartitionMember>& list = members[partition.id];
    const auto keeping = std::ranges::count(list, "keeps_key", &PartitionMember::state);
    const auto limited = std::ranges::count_if(list, [](const PartitionMember& member) {
      return member.membership == Membership::kLimited && member.state != "keeps_key";
    });
    add_element(line,
                {{"name", printable(partition.name)},
                 {"pkey", fmt::format("{}", limited_key(partition.id))},
                 {"full", std::ssize(list) - limited - keeping},
                 {"limited", limited},
                 {"absent", std::ranges::count(list, "absent", &PartitionMember::state)},
                 {"lacking_key", std::ranges::count(list, "lacks_key", &PartitionMember::state)},
                 {"keeping_key", keeping}});
    if (name) add_members(knowledge, list, line);
  }
  if (line.back() == '[') {
    return fail("no partition has the name or P_Key \"{}\"; weft partitions lists them",
                printable(name.value_or("")));
  }
  return std::move(line += "]}\n");
}

Result<> check_partition_keys(const SubnetView& view) {
  const Topology& topology = *view.topology;
  std::vector<const Node*> wrong;
  std::size_t full = 0;
  topology.for_each_node([&](NodeRef ref, const Node& node) {
    const std::vector<PKey>& held = node.end_port().pkeys;
    if (held.empty()) return;
    const WantedPKeys wanted = wanted_pkeys(*view.options, node, ref == topology.manager);
    const auto is_same = [](PKey one, PKey other) {
      return one == other || (is_empty_slot(one) && is_empty_slot(other));
    };
    full += wanted.left_out > 0;
    if (wanted.left_out > 0 || !std::ranges::equal(wanted.table, held, is_same))
      wrong.push_back(&node);
  });
  if (wrong.empty()) return {};
  return fail("{} ports, such as {}, do not hold their P_Keys{}", wrong.size(),
              wrong.front()->label(),
              full > 0 ? fmt::format("; the tables of {} are full", full) : "");
}

}  // namespace weft
