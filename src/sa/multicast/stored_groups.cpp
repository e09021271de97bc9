#include "sa/multicast/stored_groups.hpp"

#include <unordered_map>

#include "weft/wire/mgid.hpp"

namespace weft {

bool GroupCollector::holds(const GroupTable::Groups& groups) const {
  bool is_same = groups.size() == collected_.size();
  groups.for_each([&](Gid gid, const auto& group) {
    const auto* known = is_same ? collected_.find(gid) : nullptr;
    is_same = known != nullptr && *known == group;
  });
  return is_same;
}

void GroupCollector::collect(const GroupTable::Groups& groups,
                             const std::map<Gid, NodeRef>& strangers, const Topology& topology,
                             Registrations& into) {
  if (!holds(groups)) {
    const auto guid_of = [&](NodeRef port) {
      const Node* node = topology.find(port);
      return node != nullptr ? node->port_guid() : Guid{};
    };
    decltype(into.groups)::Map stored;
    decltype(into.members)::Map members;
    groups.for_each([&](Gid gid, const auto& group) {
      const auto stranger = strangers.find(gid);
      stored[gid] = {group->record, group->predefined,
                     stranger != strangers.end() ? guid_of(stranger->second) : Guid{}};
      group->members.for_each([&](Guid guid, const MulticastMember& member) {
        members.try_emplace(members.end(), {gid, guid},
                            StoredMember{guid_of(member.port), member.join_state, member.by_proxy});
      });
    });
    collected_ = groups;
    result_ = {std::move(stored), std::move(members)};
  }
  into.groups = result_.groups;
  into.members = result_.members;
}

bool GroupTable::restore(const SubnetViewPtr& view, const Registrations& stored) {
  view_ = view;
  limits_.follow(view->topology);
  mlids_.set_highest(limits_.highest_mlid());
  std::unordered_map<Guid, NodeRef> ports;
  view->topology->for_each_node([&](NodeRef ref, const Node& node) {
    if (node.is_switch() || node.end_port().peer) ports[node.port_guid()] = ref;
  });
  bool is_whole = true;
  for (const auto& [gid, group] : *stored.groups) {
    if (!is_multicast(gid) || gid != McMemberRecord::kMgid.of(group.record) ||
        groups_.size() >= kMaxGroups || !mlids_.claim(group.record.get(McMemberRecord::kMlid))) {
      is_whole = false;
      continue;
    }
    Group& restored = groups_[gid];
    restored.record = group.record;
    restored.predefined = group.is_predefined != 0;
    mark_changed(restored);
    if (ports.contains(group.stranger)) strangers_[gid] = ports[group.stranger];
  }
  for (const auto& [name, member] : *stored.members) {
    Group* group = find(name.first);
    const auto port = ports.find(member.port);
    if (group == nullptr || port == ports.end() || membership_count_ >= kMaxMemberships ||
        memberships_of(port->second).memberships.size() >= kMaxMembershipsPerPort ||
        !is_in_partition(*view->topology->find(port->second),
                         group->record.get(McMemberRecord::kPKey))) {
      continue;
    }
    const auto state = static_cast<std::uint8_t>(member.join_state & 0xF);
    set_member(*group, name.second, {port->second, state, member.by_proxy != 0});
  }
  for (auto next = groups_.begin(); next != groups_.end();) remove_if_unsustained((next++)->second);
  define_groups();
  // A restart is how the operator makes a group take its new flags.
  if (!outdated_.empty()) {
    is_whole = false;
    // Hosts copy the flags into the groups that they create, and could never join the old ones.
    std::set<PartitionId> partitions;
    const auto partition = [](const Group& group) {
      return partition_of(group.record.get(McMemberRecord::kPKey));
    };
    for (const Gid gid : outdated_) partitions.insert(partition(*find(gid)));
    for (const auto& [gid, group] : groups_) {
      if (!group.predefined && partitions.contains(partition(group))) outdated_.insert(gid);
    }
    for (const Gid gid : std::exchange(outdated_, {})) remove(gid);
    define_groups();
  }
  events_.clear();
  return is_whole;
}

}  // namespace weft
