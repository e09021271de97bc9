#include "actors/multicast/group_table.hpp"

#include <algorithm>

#include "weft/routing/multicast_tree.hpp"
#include "weft/wire/mgid.hpp"

namespace weft {
namespace {

Gid mgid_of(const MulticastGroup& group) { return McMemberRecord::kMgid.of(group.record); }
Lid mlid_of(const MulticastGroup& group) { return group.record.get(McMemberRecord::kMlid); }

McMemberRecord member_record(McMemberRecord group, const MulticastRequest& request,
                             std::uint8_t state) {
  McMemberRecord::kPortGid.put(group, McMemberRecord::kPortGid.of(request.record));
  return group.set(McMemberRecord::kJoinState, state)
      .set(McMemberRecord::kProxyJoin, request.record.get(McMemberRecord::kProxyJoin));
}

Guid member_guid(const MulticastRequest& request) {
  return McMemberRecord::kPortGid.of(request.record).guid;
}

}  // namespace

void GroupTable::follow(const SubnetViewPtr& view) {
  const SubnetViewPtr before = std::exchange(view_, view);
  if (!before || before->topology != view->topology) measure_mlid_limit();
  if (before && before->topology != view->topology) review_members(*before->topology);
  const auto lanes_of = [](const SubnetView& some) {
    return some.routes ? some.routes->lane_range() : LaneRange{};
  };
  if (!before || before->options != view->options || lanes_of(*before) != lanes_of(*view) ||
      undefined_count_ > 0 || !outdated_.empty()) {
    define_groups();
  }
}

void GroupTable::review_members(const Topology& before) {
  std::vector<Membership> lapsed;
  for (const auto& [port, memberships] : memberships_) {
    const Node* was = before.find(port);
    const Node* node = view_->topology->find(port);
    if (node == was) continue;
    const bool gone = node == nullptr || node->port_guid() != was->port_guid() ||
                      (port.is_host() && was->end_port().peer && !node->end_port().peer);
    const bool moved = !gone && (node->end_port().peer != was->end_port().peer ||
                                 node->end_port().peer_port != was->end_port().peer_port);
    if (!gone && !moved && node->end_port().pkeys == was->end_port().pkeys) continue;
    for (const Membership& membership : memberships) {
      const Group& group = groups_.at(membership.first);
      if (gone || !is_in_partition(*node, group.record.get(McMemberRecord::kPKey))) {
        lapsed.push_back(membership);
      } else if (moved) {
        changed_mlids_.insert(mlid_of(group));
      }
    }
  }
  for (const Membership& membership : lapsed) drop(membership);
}

// A switch that has no multicast table at all must not take multicast from the others.
void GroupTable::measure_mlid_limit() {
  unsigned count = kPermissiveLid.value() - kFirstMulticastLid.value();
  for (const auto& node : view_->topology->switches) {
    const unsigned capacity = node ? node->switch_info.get(SwitchInfo::kMulticastFdbCap) : 0;
    if (capacity != 0) count = std::min(count, capacity);
  }
  mlid_limit_ = Lid{kFirstMulticastLid.value() + count - 1};
}

void GroupTable::define_groups() {
  const auto& definitions = partitions_in_force(*view_->options).groups;
  std::set<Gid> defined;
  for (const PredefinedGroup& definition : definitions) defined.insert(definition.mgid);
  for (auto next = groups_.begin(); next != groups_.end();) {
    Group& group = (next++)->second;
    if (!group.predefined || defined.contains(mgid_of(group))) continue;
    group.predefined = false;
    changed_groups_.insert(mgid_of(group));
    remove_if_unsustained(group);
  }
  undefined_count_ = 0;
  outdated_.clear();
  const std::uint8_t service_level = view_->routes ? spare_service_level(*view_->routes) : 0;
  for (const PredefinedGroup& definition : definitions) define_group(definition, service_level);
}

void GroupTable::define_group(const PredefinedGroup& definition,
                              std::uint8_t default_service_level) {
  McMemberRecord record = record_to_create(definition, *view_, default_service_level);
  Group* group = find(definition.mgid);
  if (group == nullptr) group = create(record);
  if (group == nullptr) {
    ++undefined_count_;
    return;
  }
  record.set(McMemberRecord::kMlid, mlid_of(*group));
  group->predefined = true;
  changed_groups_.insert(definition.mgid);
  // Members keep the values that they joined with, and those who come later must match them.
  if (group->members.empty() || group->record == record) {
    group->record = record;
    group->definition = definition;
  } else if (group->definition != definition) {
    outdated_.insert(definition.mgid);
  }
}

GroupTable::Outcome GroupTable::apply(const MulticastRequest& request) {
  if (const auto refusal = check_form(request)) return *refusal;
  if (view_->topology->find(request.port) == nullptr) return MulticastRefusal{"the port is away"};
  Group* group = find(McMemberRecord::kMgid.of(request.record));
  const MulticastMember* member = group ? group->members.find(member_guid(request)) : nullptr;
  if (member != nullptr &&
      (member->port != request.port || (request.by_proxy && !member->by_proxy))) {
    return MulticastRefusal{"only the port that joined may change its membership"};
  }
  return request.kind == MulticastRequest::Kind::kJoin ? join(request, group)
                                                       : leave(request, group);
}

GroupTable::Outcome GroupTable::join(const MulticastRequest& request, Group* group) {
  const MulticastMember* known = group ? group->members.find(member_guid(request)) : nullptr;
  MulticastMember member = known ? *known : MulticastMember{request.port, 0, request.by_proxy};
  const auto held = memberships_.find(request.port);
  if (known == nullptr &&
      (membership_count_ >= kMaxMemberships ||
       (held != memberships_.end() && held->second.size() >= kMaxMembershipsPerPort))) {
    return MulticastRefusal{"the limit on memberships is reached", sa_status::kNoResources};
  }
  if (group == nullptr) {
    const auto created = create_for(request);
    if (!created) return created.error();
    group = *created;
  } else {
    if (const auto refusal = check_port(*view_->topology, request.port, group->record)) {
      return *refusal;
    }
    if (const auto refusal = check_agreement(request, group->record)) return *refusal;
  }
  if (!request.by_proxy) member.by_proxy = false;
  member.join_state |= request.record.get(McMemberRecord::kJoinState);
  set_member(*group, member_guid(request), member);
  return member_record(group->record, request, member.join_state);
}

GroupTable::Outcome GroupTable::leave(const MulticastRequest& request, Group* group) {
  const MulticastMember* known = group ? group->members.find(member_guid(request)) : nullptr;
  const std::uint8_t given_up = request.record.get(McMemberRecord::kJoinState);
  if (known == nullptr || (known->join_state & given_up) != given_up) {
    return MulticastRefusal{"the port does not hold that membership"};
  }
  MulticastMember member = *known;
  member.join_state ^= given_up;
  set_member(*group, member_guid(request), member);
  const bool lives = group->predefined || group->sustaining_members > 0;
  const McMemberRecord answer =
      member_record(group->record, request, lives ? member.join_state : 0);
  remove_if_unsustained(*group);
  return answer;
}

Result<GroupTable::Group*, MulticastRefusal> GroupTable::create_for(
    const MulticastRequest& request) {
  auto record = record_to_create(request, *view_->topology);
  if (!record) return record.error();
  if (const auto refusal = check_port(*view_->topology, request.port, *record)) return *refusal;
  const Gid gid = McMemberRecord::kMgid.of(*record);
  const bool names_for_proxy = gid == Gid{} && request.by_proxy;
  if (names_for_proxy && named_for_proxies_ >= kMaxGroupsNamedForProxies) {
    return MulticastRefusal{"the limit on proxies' groups is reached", sa_status::kNoResources};
  }
  if (gid == Gid{}) {
    const bool scoped = has_all(request.component_mask, mc_component::kScope);
    const std::uint8_t scope = scoped ? record->get(McMemberRecord::kScope) : mgid::kLinkLocal;
    McMemberRecord::kMgid.put(record->set(McMemberRecord::kScope, scope), unused_mgid(scope));
  } else if (const Gid link = mgid::broadcast(mgid::pkey(gid), mgid::scope(gid));
             mgid::is_ip(gid) && gid != link) {
    const Group* broadcast = find(link);
    if (broadcast == nullptr) return MulticastRefusal{"its partition has no broadcast group"};
    // An IP group shares the broadcast group's values, but may choose its own MTU and rate.
    MulticastRequest shared = request;
    shared.component_mask &=
        ~(McMemberRecord::kMtu.components() | McMemberRecord::kRate.components());
    if (const auto refusal = check_agreement(shared, broadcast->record)) return *refusal;
  }
  Group* group = create(*record);
  if (group == nullptr) return MulticastRefusal{"no MLID is left", sa_status::kNoResources};
  group->named_for_proxy = names_for_proxy;
  if (names_for_proxy) ++named_for_proxies_;
  return group;
}

// ff1S:a01b, the subnet prefix, and a number.
Gid GroupTable::unused_mgid(std::uint8_t scope) {
  const std::uint64_t prefix = view_->options->ports.subnet_prefix;
  const std::uint64_t head = std::uint64_t{0xFF10} << 48 | std::uint64_t{mgid::kAssignedBySa} << 32;
  for (;;) {
    const Gid gid =
        mgid::with_scope({head | prefix >> 32, Guid{prefix << 32 | mgids_assigned_++}}, scope);
    if (!groups_.contains(gid)) return gid;
  }
}

void GroupTable::forget_alias(NodeRef port, Guid alias) {
  const auto held = memberships_.find(port);
  if (held == memberships_.end()) return;
  for (const Membership& membership : std::set{held->second}) {
    if (membership.second == alias) drop(membership);
  }
}

GroupTable::Group* GroupTable::find(Gid mgid) {
  const auto found = groups_.find(mgid);
  return found != groups_.end() ? &found->second : nullptr;
}

GroupTable::Group* GroupTable::create(McMemberRecord record) {
  const Gid gid = McMemberRecord::kMgid.of(record);
  const Lid mlid = groups_.size() < kMaxGroups ? mlid_for(gid) : kNoLid;
  if (mlid == kNoLid) return nullptr;
  Group& group = groups_[gid];
  group.record = record.set(McMemberRecord::kMlid, mlid);
  groups_by_mlid_[mlid].insert(gid);
  changed_groups_.insert(gid);
  events_.push_back({group.record, true});
  return &group;
}

// The lowest that is free, which keeps the blocks in use few.
Lid GroupTable::mlid_for(Gid gid) {
  if (view_->options->sa.consolidate_ipv6_snm_req && mgid::is_solicited_node(gid)) {
    const auto kin = groups_.lower_bound({gid.prefix, Guid{gid.guid.value() >> 24 << 24}});
    if (kin != groups_.end() && kin->first.prefix == gid.prefix &&
        mgid::is_solicited_node(kin->first)) {
      return mlid_of(kin->second);
    }
  }
  const Lid mlid = freed_mlids_.empty() ? next_mlid_ : *freed_mlids_.begin();
  if (mlid > mlid_limit_) return kNoLid;
  if (freed_mlids_.erase(mlid) == 0) next_mlid_ = Lid{mlid.value() + 1};
  return mlid;
}

void GroupTable::remove(Gid gid) {
  Group& group = groups_.at(gid);
  const auto members = group.members;
  members.for_each(
      [&](Guid guid, const MulticastMember& member) { set_member(group, guid, {member.port}); });
  const Lid mlid = mlid_of(group);
  groups_by_mlid_[mlid].erase(gid);
  if (groups_by_mlid_[mlid].empty()) {
    groups_by_mlid_.erase(mlid);
    freed_mlids_.insert(mlid);
  }
  changed_groups_.insert(gid);
  events_.push_back({group.record, false});
  if (group.named_for_proxy) --named_for_proxies_;
  groups_.erase(gid);
}

void GroupTable::set_member(Group& group, Guid guid, MulticastMember member) {
  const MulticastMember* known = group.members.find(guid);
  const std::uint8_t before = known != nullptr ? known->join_state : 0;
  const std::uint8_t after = member.join_state;
  if (before == after && (known == nullptr || known->by_proxy == member.by_proxy)) return;
  if ((before & kSustainingStates) != 0) --group.sustaining_members;
  if ((after & kSustainingStates) != 0) ++group.sustaining_members;
  auto& held = memberships_[member.port];
  if (after != 0) {
    group.members.set(guid, member);
    if (held.emplace(mgid_of(group), guid).second) ++membership_count_;
  } else {
    group.members.erase(guid);
    membership_count_ -= held.erase({mgid_of(group), guid});
    if (held.empty()) memberships_.erase(member.port);
  }
  changed_groups_.insert(mgid_of(group));
  changed_mlids_.insert(mlid_of(group));
}

// An earlier drop may have taken the group, and this membership with it.
void GroupTable::drop(const Membership& membership) {
  Group* group = find(membership.first);
  const MulticastMember* member = group ? group->members.find(membership.second) : nullptr;
  if (member == nullptr) return;
  set_member(*group, membership.second, {member->port});
  remove_if_unsustained(*group);
}

void GroupTable::remove_if_unsustained(Group& group) {
  if (!group.predefined && group.sustaining_members == 0) remove(mgid_of(group));
}

const GroupTable::Groups& GroupTable::shared_groups() {
  for (const Gid& gid : std::exchange(changed_groups_, {})) {
    if (const MulticastGroup* group = find(gid)) {
      shared_groups_.set(gid, std::make_shared<const MulticastGroup>(*group));
    } else {
      shared_groups_.erase(gid);
    }
  }
  return shared_groups_;
}

std::map<Lid, std::vector<std::shared_ptr<const MulticastGroup>>> GroupTable::take_changed_mlids() {
  const Groups& shared = shared_groups();
  std::map<Lid, std::vector<std::shared_ptr<const MulticastGroup>>> changed;
  for (const Lid mlid : std::exchange(changed_mlids_, {})) {
    auto& groups = changed[mlid];
    const auto users = groups_by_mlid_.find(mlid);
    if (users == groups_by_mlid_.end()) continue;
    for (const Gid& gid : users->second) groups.push_back(*shared.find(gid));
  }
  return changed;
}

std::vector<std::string> GroupTable::problems() const {
  std::vector<std::string> problems;
  if (undefined_count_ > 0) {
    problems.push_back(
        fmt::format("{} groups of the partitions file are missing, because the switches hold no "
                    "MLID above {:#x}",
                    undefined_count_, mlid_limit_.value()));
  }
  if (!outdated_.empty()) {
    problems.push_back(fmt::format(
        "{} multicast groups, the first being {}, keep their old flags while they have members; "
        "restart the manager to make every host join again",
        outdated_.size(), mgid::to_string(*outdated_.begin())));
  }
  return problems;
}

}  // namespace weft
