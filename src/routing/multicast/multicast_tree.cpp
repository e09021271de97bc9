#include "weft/routing/multicast_tree.hpp"

#include <algorithm>
#include <iterator>
#include <set>

#include "routing/analysis/delivery_tree.hpp"
#include "routing/multicast/backbones.hpp"
#include "routing/multicast/table_editor.hpp"

namespace weft {
namespace {

std::uint8_t fewest_operational_vls(const Topology& topology) {
  std::uint8_t code = 5;
  for (const auto& node : topology.switches) {
    if (!node) continue;
    for (const Port& port : node->ports) {
      if (port.peer.is_switch()) code = std::min(code, port.operational_vls);
    }
  }
  return code;
}

}  // namespace

class MulticastTrees::Forest {
 public:
  MulticastWrites update(const TopologyPtr& topology, const RoutesPtr& routes,
                         const std::map<Lid, TreeDemand>& changed) {
    const std::vector<SwitchIndex> replaced = editor_.begin(topology);
    forget_switches(replaced);
    for (const auto& [mlid, demand] : changed) locate_ends(*topology, demand, trees_[mlid]);

    std::set<SwitchIndex> switches;
    for (const auto& [index, count] : trees_ending_at_) switches.insert(switches.end(), index);
    // Backbones cost nothing until some group has a member.
    const bool all = (!switches.empty() && backbones_.refresh(routes, switches)) ||
                     !replaced.empty() || missed_a_switch_;
    marks_.resize(
        std::max({marks_.size(), topology->switches.size(), routes->topology->switches.size()}));
    topology_ = topology.get();
    missed_a_switch_ = false;
    if (all) {
      for (auto& [mlid, tree] : trees_) recut(mlid, tree);
    }
    for (const auto& entry : changed) {
      const auto tree = trees_.find(entry.first);
      if (!all) recut(tree->first, tree->second);
      if (tree->second.ends.empty()) trees_.erase(tree);
    }
    return editor_.finish();
  }

  const MulticastTables& tables() const { return editor_.tables(); }
  Lid highest_mlid() const { return trees_.empty() ? kNoLid : trees_.rbegin()->first; }

  std::vector<std::string> problems() const {
    std::vector<std::string> problems;
    if (!unsafe_.empty()) {
      problems.push_back(fmt::format(
          "{} multicast trees, the first for MLID {:#x}, may form a credit loop with the unicast "
          "routes; use the auto engine, or give the groups an SL that the engine leaves free",
          unsafe_.size(), unsafe_.begin()->value()));
    }
    if (!oversized_.empty()) {
      problems.push_back(fmt::format(
          "{} multicast trees, the first for MLID {:#x}, cross a switch whose multicast table is "
          "too small for them, and end there",
          oversized_.size(), oversized_.begin()->value()));
    }
    return problems;
  }

 private:
  struct Exit {
    SwitchIndex at;
    PortNum port;
    bool is_link;

    auto operator<=>(const Exit&) const = default;
  };

  struct Tree {
    std::uint8_t lane = 0;
    /// These three are sorted. The switches with members, and the ports that receive.
    std::vector<SwitchIndex> ends;
    std::vector<Exit> deliveries;
    /// What the tables hold.
    std::vector<Exit> exits;
  };

  struct Mark {
    std::uint64_t cut = 0;
    bool is_end = false;
    std::uint32_t children = 0;
    SwitchIndex last_child = kNoSwitch;
  };

  template <class Item>
  static void sort_distinct(std::vector<Item>& items) {
    std::sort(items.begin(), items.end());
    items.erase(std::unique(items.begin(), items.end()), items.end());
  }

  void forget_switches(const std::vector<SwitchIndex>& switches) {
    if (switches.empty()) return;
    for (auto& entry : trees_) {
      std::erase_if(entry.second.exits, [&switches](const Exit& exit) {
        return std::binary_search(switches.begin(), switches.end(), exit.at);
      });
    }
  }

  void locate_ends(const Topology& topology, const TreeDemand& demand, Tree& tree) {
    for (const SwitchIndex end : tree.ends) {
      if (--trees_ending_at_[end] == 0) trees_ending_at_.erase(end);
    }
    tree.lane = demand.lane;
    tree.ends.clear();
    tree.deliveries.clear();
    for (const TreeDemand::End& end : demand.ends) {
      const auto hop = delivery_hop(topology, end.port);
      if (!hop) continue;
      tree.ends.push_back(hop->from);
      if (end.receives) tree.deliveries.push_back({hop->from, hop->port, false});
    }
    sort_distinct(tree.ends);
    sort_distinct(tree.deliveries);
    for (const SwitchIndex end : tree.ends) ++trees_ending_at_[end];
  }

  // The switches whose uplinks join `ends`.
  std::vector<SwitchIndex> branches_joining(const std::vector<SwitchIndex>& ends,
                                            const Backbone& backbone) {
    ++cut_;
    std::vector<SwitchIndex> branches;
    const auto visit = [this](SwitchIndex index) {
      const bool is_new = marks_[index].cut != cut_;
      if (is_new) marks_[index] = {cut_};
      return is_new;
    };
    for (const SwitchIndex end : ends) {
      if (!backbone.spans(end)) continue;
      bool is_new = visit(end);
      marks_[end].is_end = true;
      for (SwitchIndex at = end; is_new && at != backbone.top;) {
        branches.push_back(at);
        const SwitchIndex parent = backbone.uplinks[at].parent;
        is_new = visit(parent);
        ++marks_[parent].children;
        marks_[parent].last_child = std::exchange(at, parent);
      }
    }
    if (branches.empty()) return branches;
    // The stem above the first fork or member leads nowhere.
    for (SwitchIndex at = backbone.top; !marks_[at].is_end && marks_[at].children == 1;) {
      at = marks_[at].last_child;
      std::erase(branches, at);
    }
    return branches;
  }

  void recut(Lid mlid, Tree& tree) {
    unsafe_.erase(mlid);
    oversized_.erase(mlid);
    std::vector<Exit> exits = tree.deliveries;
    std::vector<SwitchIndex> switches = tree.ends;
    if (tree.ends.size() > 1) {
      const Backbone& backbone = backbones_.for_group(mlid, tree.lane);
      for (const SwitchIndex branch : branches_joining(tree.ends, backbone)) {
        const Backbone::Uplink& uplink = backbone.uplinks[branch];
        exits.push_back({branch, uplink.port, true});
        exits.push_back({uplink.parent, uplink.parent_port, true});
        switches.push_back(uplink.parent);
        if (uplink.unsafe) unsafe_.insert(mlid);
      }
      sort_distinct(exits);
      sort_distinct(switches);
    }
    for (const SwitchIndex index : switches) {
      editor_.claim(index, mlid);
      if (!editor_.holds(index, mlid)) oversized_.insert(mlid);
    }
    // The routes may still cross a switch that has just left. It gets its ports when it is back.
    missed_a_switch_ |= 0 < std::erase_if(exits, [this](const Exit& exit) {
                          return topology_->find(NodeRef::to_switch(exit.at)) == nullptr;
                        });
    rewrite(mlid, tree.exits, exits);
    tree.exits = std::move(exits);
  }

  void rewrite(Lid mlid, const std::vector<Exit>& before, const std::vector<Exit>& after) {
    const auto missing_from = [](const std::vector<Exit>& others, const std::vector<Exit>& exits) {
      std::vector<Exit> missing;
      std::set_difference(exits.begin(), exits.end(), others.begin(), others.end(),
                          std::back_inserter(missing));
      return missing;
    };
    for (const Exit& exit : missing_from(after, before)) {
      if (exit.is_link) {
        editor_.remove_link(exit.at, mlid, exit.port);
      } else {
        editor_.set_port(exit.at, mlid, exit.port, false);
      }
    }
    for (const Exit& exit : missing_from(before, after)) {
      if (exit.is_link) {
        editor_.add_link(exit.at, mlid, exit.port);
      } else {
        editor_.set_port(exit.at, mlid, exit.port, true);
      }
    }
  }

  std::map<Lid, Tree> trees_;
  std::map<SwitchIndex, std::size_t> trees_ending_at_;
  Backbones backbones_;
  MftEditor editor_;
  std::set<Lid> unsafe_;
  std::set<Lid> oversized_;
  bool missed_a_switch_ = false;

  /// Scratch for one update.
  const Topology* topology_ = nullptr;
  std::vector<Mark> marks_;
  std::uint64_t cut_ = 0;
};

MulticastTrees::MulticastTrees() : forest_{std::make_unique<Forest>()} {}
MulticastTrees::~MulticastTrees() = default;

MulticastWrites MulticastTrees::update(const TopologyPtr& topology, const RoutesPtr& routes,
                                       const std::map<Lid, TreeDemand>& changed) {
  return forest_->update(topology, routes, changed);
}

const MulticastTables& MulticastTrees::tables() const { return forest_->tables(); }
Lid MulticastTrees::highest_mlid() const { return forest_->highest_mlid(); }
std::vector<std::string> MulticastTrees::problems() const { return forest_->problems(); }

SlToVlTable lanes_between_switches(const Options& options, const Routes& routes) {
  if (routes.lane_range() == LaneRange{}) return {};
  const Port narrowest{.operational_vls = fewest_operational_vls(*routes.topology)};
  return wanted_qos(options, PortRole::kSwitchExternal, narrowest, routes.lane_range())->sl_to_vl;
}

std::uint8_t spare_service_level(const Routes& routes) {
  const LaneRange engine = routes.lane_range();
  if (engine.first > 0 || engine.count <= 1) return 0;
  const unsigned lanes = lane_count(fewest_operational_vls(*routes.topology));
  // The last lane stays free longest if the engine comes to need more.
  return static_cast<std::uint8_t>(lanes > engine.count ? lanes - 1 : 0);
}

}  // namespace weft
