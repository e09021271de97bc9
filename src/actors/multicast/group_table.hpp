#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "actors/multicast/join_rules.hpp"

namespace weft {

/// The groups of one mastership, their members and their MLIDs.
class GroupTable {
 public:
  /// Above the count of MLIDs, because solicited-node groups may share one.
  static constexpr std::size_t kMaxGroups = 65'536;
  static constexpr std::size_t kMaxMembershipsPerPort = 4'096;
  static constexpr std::size_t kMaxMemberships = 2'000'000;
  /// Any host may have these made for a peer, at the cost of the peer's memberships.
  static constexpr std::size_t kMaxGroupsNamedForProxies = 64;

  using Groups = SharedMap<Gid, std::shared_ptr<const MulticastGroup>>;
  using Outcome = Result<McMemberRecord, MulticastRefusal>;

  struct Event {
    McMemberRecord group;
    bool created;
  };

  /// Drops the members that the view no longer allows, and applies its predefined groups.
  void follow(const SubnetViewPtr& view);

  /// Needs a view. A refusal changes nothing.
  Outcome apply(const MulticastRequest& request);
  void forget_alias(NodeRef port, Guid alias);

  /// The groups as they are now. It costs what changed since the last call.
  const Groups& shared_groups();
  std::vector<Event> take_events() { return std::exchange(events_, {}); }

  bool has_changed_mlids() const { return !changed_mlids_.empty(); }
  void mark_all_mlids_changed() {
    for (const auto& entry : groups_by_mlid_) changed_mlids_.insert(entry.first);
  }
  /// The MLIDs whose members came, went or moved, each with the groups that use it now.
  std::map<Lid, std::vector<std::shared_ptr<const MulticastGroup>>> take_changed_mlids();

  /// The highest MLID that every switch can hold.
  Lid mlid_limit() const { return mlid_limit_; }
  std::vector<std::string> problems() const;

 private:
  struct Group : MulticastGroup {
    std::size_t sustaining_members = 0;
    bool named_for_proxy = false;
    /// What it was made from, if the policy defined it.
    std::optional<PredefinedGroup> definition;
  };

  /// An MGID, and the GUID under which a port joined it.
  using Membership = std::pair<Gid, Guid>;

  void review_members(const Topology& before);
  void measure_mlid_limit();
  void define_groups();
  void define_group(const PredefinedGroup& definition, std::uint8_t default_service_level);

  Outcome join(const MulticastRequest& request, Group* group);
  Outcome leave(const MulticastRequest& request, Group* group);
  Result<Group*, MulticastRefusal> create_for(const MulticastRequest& request);
  Gid unused_mgid(std::uint8_t scope);

  Group* find(Gid mgid);
  /// Null if no MLID is left.
  Group* create(McMemberRecord record);
  Lid mlid_for(Gid mgid);
  void remove(Gid mgid);

  /// A join state of zero ends the membership. The group stays, whatever becomes of it.
  void set_member(Group& group, Guid guid, MulticastMember member);
  void drop(const Membership& membership);
  void remove_if_unsustained(Group& group);

  SubnetViewPtr view_;
  std::map<Gid, Group> groups_;
  std::map<NodeRef, std::set<Membership>> memberships_;
  std::size_t membership_count_ = 0;
  std::uint32_t mgids_assigned_ = 0;
  std::size_t named_for_proxies_ = 0;

  std::map<Lid, std::set<Gid>> groups_by_mlid_;
  std::set<Lid> freed_mlids_;
  Lid next_mlid_ = kFirstMulticastLid;
  Lid mlid_limit_;

  /// Predefined groups that found no MLID, and those whose new flags wait for the members to go.
  std::size_t undefined_count_ = 0;
  std::set<Gid> outdated_;

  Groups shared_groups_;
  std::set<Gid> changed_groups_;
  std::set<Lid> changed_mlids_;
  std::vector<Event> events_;
};

}  // namespace weft
