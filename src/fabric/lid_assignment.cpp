#include "weft/fabric/lid_assignment.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "weft/fabric/topology_edit.hpp"

namespace weft {
namespace {

constexpr unsigned kUnicastEnd = kMaxUnicastLid.value() + 1U;

// Fewer would spread a leaf's hosts over more blocks, and more would spread an uplink's routes.
constexpr unsigned kLidsOfALeafInARow = 4;

// A node that needs LIDs.
struct LidClaim {
  NodeRef ref;
  const Node* node;
  std::uint8_t lmc;
  /// The manager or a switch: without these nothing else works.
  bool is_vital;
  Lid granted;

  unsigned size() const { return 1U << lmc; }
  Lid in_port() const { return node->end_port().info.get(PortInfo::kLid); }
};

LidRange range_from(Lid first, unsigned size) { return {first, Lid{first.value() + size - 1}}; }

class LidAllocator {
 public:
  LidAllocator(const Topology& topology, LidBook book, const LidOptions& options)
      : topology_{topology}, options_{options}, book_{std::move(book)} {}

  LidAssignment run(std::span<const Lid> suspect) && {
    take_census();
    read_book();
    order_claims();
    if (!options_.reassign_lids) grant_known_lids();
    for (const Lid lid : suspect) use_[lid.value()] = std::max(use_[lid.value()], kKeptForAbsent);
    grant_new_lids();
    return write_up();
  }

 private:
  // Rising in how reluctantly a LID is given out.
  enum Use : std::uint8_t { kFree, kKeptForAbsent, kTaken };

  void take_census() {
    unsigned singles = 1;  // LID 0 is never given out
    unsigned in_ranges = 0;
    unsigned held_end = 0;
    topology_.for_each_node([&](NodeRef ref, const Node& node) {
      const bool takes_lmc =
          ref.is_host() || (options_.lmc_esp0 && node.switch_info.get(SwitchInfo::kEnhancedPort0));
      const std::uint8_t lmc = takes_lmc ? options_.lmc : 0;
      (lmc == 0 ? singles : in_ranges) += 1U << lmc;
      if (node.lid == kNoLid) {
        claims_.push_back({ref, &node, lmc, ref.is_switch() || ref == topology_.manager});
      } else if (is_unicast(node.lid)) {
        mark(node.lid, node.lid_count(), kTaken);
        holder_[node.lid.value()] = {node.port_guid(), node.lid_count()};
        ++holder_count_;
        held_end = std::max(held_end, node.lid.value() + node.lid_count());
      }
    });
    const unsigned step = in_ranges == 0 ? 1 : 1U << options_.lmc;
    end_ = usable_end(std::max(held_end, (singles + step - 1) / step * step + in_ranges));
  }

  // One past the highest LID to give out. A table too small for the `needed` LIDs counts only if
  // the fabric cannot do without its switch: it is the manager's, or most are no larger.
  unsigned usable_end(unsigned needed) const {
    const auto capacity = [](const Node& node) -> unsigned {
      return node.switch_info.get(SwitchInfo::kLinearFdbCap);
    };
    std::vector<unsigned> capacities;
    for (const auto& node : topology_.switches) {
      if (node && capacity(*node) != 0) capacities.push_back(capacity(*node));
    }
    if (capacities.empty()) return kUnicastEnd;
    std::sort(capacities.begin(), capacities.end());
    const unsigned enough = std::min(needed, capacities[capacities.size() / 2]);
    unsigned end = *std::lower_bound(capacities.begin(), capacities.end(), enough);

    const Node* home = topology_.find(topology_.manager);
    if (home != nullptr && !home->is_switch()) home = topology_.find(home->end_port().peer);
    if (home != nullptr && capacity(*home) != 0) end = std::min(end, capacity(*home));
    return std::min(end, kUnicastEnd);
  }

  // Keeps absent ports' LIDs aside, and brings the book in line with the LIDs that nodes hold.
  // It looks nothing up, since one new host on a full fabric comes through here too.
  void read_book() {
    std::vector<Guid> claimants;
    claimants.reserve(claims_.size());
    for (const LidClaim& claim : claims_) claimants.push_back(claim.node->port_guid());
    std::sort(claimants.begin(), claimants.end());

    std::size_t agreed = 0;
    std::vector<std::pair<Guid, LidRange>> unheld;
    for (const auto& [guid, range] : book_) {
      const Holder holder = is_unicast(range.first) ? holder_[range.first.value()] : Holder{};
      if (holder.size != 0 && holder.guid == guid &&
          range == range_from(range.first, holder.size)) {
        ++agreed;
      } else {
        unheld.emplace_back(guid, range);
      }
    }
    for (unsigned lid = 1; agreed < holder_count_ && lid < kUnicastEnd; ++lid) {
      const Holder& holder = holder_[lid];
      if (holder.size != 0) book_[holder.guid] = range_from(Lid{lid}, holder.size);
    }
    for (const auto& [guid, range] : unheld) {
      if (book_.at(guid) != range) continue;
      if (!is_sound(range) || worst_use(range.first, size_of(range)) == kTaken) {
        book_.erase(guid);
      } else if (!std::binary_search(claimants.begin(), claimants.end(), guid)) {
        absent_.push_back(guid);
        if (!options_.reassign_lids) mark(range.first, size_of(range), kKeptForAbsent);
      }
    }
  }

  // Outwards from the manager, a few hosts of each leaf at a time. An uplink carries the routes to
  // one host of every leaf, which then share few blocks, so that a repair has less to write.
  void order_claims() {
    if (claims_.size() < 2) return;
    using Place = std::pair<std::uint32_t, std::uint32_t>;
    std::vector<Place> place(topology_.switches.size() + topology_.hosts.size(), {~0U, ~0U});
    const auto place_of = [&](NodeRef ref) -> Place& {
      return place[ref.index + (ref.is_host() ? topology_.switches.size() : 0)];
    };
    std::uint32_t next = 0;
    std::vector<std::uint32_t> lids_at_leaf(topology_.switches.size());
    for (const NodeRef ref : reachable_nodes(topology_)) {
      const NodeRef leaf = ref.is_host() ? topology_.find(ref)->end_port().peer : NodeRef{};
      std::uint32_t row = 0;
      if (leaf.is_switch()) {
        row = lids_at_leaf[leaf.index] / kLidsOfALeafInARow;
        lids_at_leaf[leaf.index] += 1U << options_.lmc;
      }
      place_of(ref) = {row, next++};
    }
    const auto key = [&](const LidClaim& claim) {
      return std::pair{!claim.is_vital, place_of(claim.ref)};
    };
    std::sort(claims_.begin(), claims_.end(), [&](const LidClaim& left, const LidClaim& right) {
      return key(left) != key(right) ? key(left) < key(right)
                                     : left.node->port_guid() < right.node->port_guid();
    });
  }

  // Where two ports claim one LID, it goes to the one that would be disturbed by losing it.
  void grant_known_lids() {
    for (const bool only_if_in_use : {true, false}) {
      for (LidClaim& claim : claims_) {
        if (claim.granted != kNoLid) continue;
        const auto entry = book_.find(claim.node->port_guid());
        if (entry == book_.end()) continue;
        if (only_if_in_use && entry->second.first != claim.in_port()) continue;
        const bool grows = claim.size() > size_of(entry->second);
        try_grant(claim, entry->second.first, grows ? kFree : kKeptForAbsent);
      }
    }
    for (const bool only_if_active : {true, false}) {
      for (LidClaim& claim : claims_) {
        const bool is_active = claim.node->end_port().info.state() == PortState::kActive;
        if (claim.granted == kNoLid && (is_active || !only_if_active)) {
          try_grant(claim, claim.in_port(), kFree);
        }
      }
    }
  }

  void grant_new_lids() {
    auto victim = claims_.rbegin();
    for (LidClaim& claim : claims_) {
      if (claim.granted != kNoLid || grant_lowest(claim, kFree)) continue;
      if (grant_lowest(claim, kKeptForAbsent) || !claim.is_vital) continue;
      while (!victim->is_vital && victim->granted == kNoLid) ++victim;
      if (victim->is_vital) continue;
      const Lid freed = std::exchange(victim->granted, kNoLid);
      mark(freed, victim->size(), kFree);
      search_from_ = {};
      grant_lowest(claim, kFree);
    }
  }

  bool grant_lowest(LidClaim& claim, Use worst) {
    unsigned& lid = search_from_[worst][claim.lmc == 0 ? 0 : 1];
    for (; lid < end_; lid += claim.size()) {
      if (try_grant(claim, Lid{lid}, worst)) return true;
    }
    return false;
  }

  bool try_grant(LidClaim& claim, Lid first, Use worst) {
    if (first == kNoLid || first.value() % claim.size() != 0 ||
        first.value() + claim.size() > end_ || worst_use(first, claim.size()) > worst) {
      return false;
    }
    mark(first, claim.size(), kTaken);
    claim.granted = first;
    return true;
  }

  LidAssignment write_up() {
    for (const Guid guid : absent_) {
      const LidRange range = book_.at(guid);
      if (worst_use(range.first, size_of(range)) == kTaken) book_.erase(guid);
    }
    LidAssignment result;
    for (const LidClaim& claim : claims_) {
      if (claim.granted == kNoLid) {
        result.refused.push_back(claim.ref);
        book_.erase(claim.node->port_guid());
      } else {
        result.grants.push_back({claim.ref, claim.granted, claim.lmc});
        book_[claim.node->port_guid()] = range_from(claim.granted, claim.size());
      }
    }
    result.book = std::move(book_);
    return result;
  }

  static unsigned size_of(LidRange range) { return range.last.value() + 1U - range.first.value(); }

  static bool is_sound(LidRange range) {
    return is_unicast(range.first) && is_unicast(range.last) && range.first <= range.last &&
           size_of(range) <= kLargestRange;
  }

  Use worst_use(Lid first, unsigned size) const {
    const auto begin = use_.begin() + first.value();
    return *std::max_element(begin, begin + size);
  }

  void mark(Lid first, unsigned size, Use use) {
    std::fill_n(use_.begin() + first.value(), size, use);
  }

  static constexpr unsigned kLargestRange = 128;

  struct Holder {
    Guid guid;
    unsigned size = 0;
  };

  const Topology& topology_;
  const LidOptions& options_;
  LidBook book_;
  std::vector<Use> use_ = std::vector<Use>(kUnicastEnd + kLargestRange);
  /// By first LID, for the nodes that came with one.
  std::vector<Holder> holder_ = std::vector<Holder>(kUnicastEnd);
  std::size_t holder_count_ = 0;
  std::vector<LidClaim> claims_;
  std::vector<Guid> absent_;
  unsigned end_ = kUnicastEnd;
  /// By the worst use accepted, then for single LIDs and for ranges: nothing fits below.
  std::array<std::array<unsigned, 2>, 2> search_from_{};
};

// Drops the entries that would take a LID from the port that is using it, or give it another.
void yield_to_ports(LidBook& book, const Topology& topology) {
  std::vector<bool> in_use(kMaxUnicastLid.value() + 1U);
  topology.for_each_node([&](NodeRef, const Node& node) {
    const PortInfo& port = node.end_port().info;
    const unsigned first = port.get(PortInfo::kLid).value();
    if (!is_unicast(Lid{first})) return;
    book.erase(node.port_guid());
    const unsigned end = first + (1U << port.get(PortInfo::kLmc));
    for (unsigned lid = first; lid < end && lid < in_use.size(); ++lid) in_use[lid] = true;
  });
  std::erase_if(book, [&](const auto& entry) {
    const LidRange range = entry.second;
    for (unsigned lid = range.first.value(); lid <= range.last.value(); ++lid) {
      if (lid < in_use.size() && in_use[lid]) return true;
    }
    return false;
  });
}

}  // namespace

LidAssignment assign_lids(const Topology& topology, LidBook book, const LidOptions& options,
                          std::span<const Lid> suspect) {
  return LidAllocator{topology, std::move(book), options}.run(suspect);
}

LidAssignment grant_lids(const Topology& topology, const LidBook& stored, const LidOptions& options,
                         bool follows_master, std::span<const Lid> suspect) {
  LidBook book = options.reassign_lids ? LidBook{} : stored;
  if (follows_master && !options.honor_guid2lid_file) yield_to_ports(book, topology);
  return assign_lids(topology, std::move(book), options, suspect);
}

Topology with_lids(Topology topology, const LidOptions& options) {
  for (const LidGrant& grant : assign_lids(topology, {}, options).grants) {
    auto& slot = (grant.node.is_switch() ? topology.switches : topology.hosts)[grant.node.index];
    auto node = std::make_shared<Node>(*slot);
    node->lid = grant.lid;
    node->lmc = grant.lmc;
    node->ports.front().info.set(PortInfo::kLid, grant.lid).set(PortInfo::kLmc, grant.lmc);
    slot = std::move(node);
  }
  return topology;
}

}  // namespace weft
