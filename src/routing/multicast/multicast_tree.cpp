#include "weft/routing/multicast_tree.hpp"

#include <algorithm>
#include <iterator>
#include <map>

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

// All zero if the engine tells no lanes apart.
SlToVlTable lanes_between_switches(const Options& options, const Routes& routes) {
  if (routes.lane_range() == LaneRange{}) return {};
  const Port narrowest{.operational_vls = fewest_operational_vls(*routes.topology)};
  return wanted_qos(options, PortRole::kSwitchExternal, narrowest, routes.lane_range())->sl_to_vl;
}

}  // namespace

class MulticastTrees::Forest {
 public:
  std::vector<MftWave> update(const TreeOrders& orders) {
    if (orders.recalled) backbones_.recall(*orders.recalled, *orders.routes->topology);
    const bool all_are_stale = follow_switches(orders);
    for (const auto& changes : orders.changes) {
      for (const MemberChange& change : changes) apply(change);
    }
    const bool lanes_changed = follow_lanes(orders);
    if (backbones_.follow(orders.routes, orders.excluded) || all_are_stale || lanes_changed) {
      for (auto& [mlid, tree] : trees_) {
        const Backbone* backbone = backbone_of(mlid, tree);
        if (all_are_stale || (backbone != nullptr && backbone->revision != tree.revision)) {
          stale_.insert(mlid);
        }
      }
    }
    for (const Lid mlid : std::exchange(stale_, {})) {
      Tree& tree = trees_.at(mlid);
      recut(mlid, tree);
      if (tree.ends.empty()) trees_.erase(mlid);
    }
    return editor_.finish();
  }

  const MulticastTables& tables() const { return editor_.tables(); }
  std::shared_ptr<const BackboneMap> backbones() { return backbones_.map(); }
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
    if (!narrow_.empty()) {
      const auto& [mlid, hop] = *narrow_.begin();
      problems.push_back(
          fmt::format("{} multicast trees find no way round a link below their MTU or rate; MLID "
                      "{:#x} crosses {}",
                      narrow_.size(), mlid.value(), hop));
    }
    return problems;
  }

 private:
  /// A switch with members.
  struct End {
    std::uint32_t members = 0;
    /// Once for each membership that receives.
    std::vector<PortNum> receivers;

    bool delivers_to(PortNum port) const {
      return std::find(receivers.begin(), receivers.end(), port) != receivers.end();
    }
  };

  struct Tree {
    std::uint8_t service_level = 0;
    LinkCapacity needs;
    std::map<SwitchIndex, End> ends;
    /// Sorted. The links that the tables hold, and the backbone that they were cut from.
    std::vector<TreeLink> links;
    std::uint64_t revision = 0;
  };

  struct Mark {
    std::uint64_t cut = 0;
    bool is_end = false;
    std::uint32_t children = 0;
    SwitchIndex last_child = kNoSwitch;
  };

  // Returns whether any tree may have gained or lost the use of a switch.
  bool follow_switches(const TreeOrders& orders) {
    if (orders.was_cut_short) {
      for (const auto& [mlid, link] : editor_.take_back_links()) {
        auto& links = trees_.at(mlid).links;
        links.erase(std::lower_bound(links.begin(), links.end(), link));
      }
    }
    const MftEditor::Turnover turnover = editor_.begin(orders.topology);
    for (const SwitchIndex index : orders.excluded) {
      if (orders.retries_excluded) editor_.write_again(index);
    }
    if (!turnover.arrived.empty()) {
      for (auto& [mlid, tree] : trees_) refill(mlid, tree, turnover);
    }
    const bool excluded_changed = std::exchange(excluded_, orders.excluded) != orders.excluded;
    return turnover.any || excluded_changed || orders.was_cut_short;
  }

  void refill(Lid mlid, Tree& tree, const MftEditor::Turnover& turnover) {
    std::erase_if(tree.links,
                  [&](const TreeLink& link) { return turnover.replaced.contains(link.from); });
    for (const auto& [index, end] : tree.ends) {
      if (!turnover.arrived.contains(index)) continue;
      editor_.claim(index, mlid);
      for (const PortNum port : end.receivers) editor_.set_port(index, mlid, port, true);
    }
  }

  bool follow_lanes(const TreeOrders& orders) {
    const bool is_same = routes_ == orders.routes && options_ == orders.options;
    routes_ = orders.routes;
    options_ = orders.options;
    if (is_same) return false;
    const SlToVlTable lanes = lanes_between_switches(*options_, *routes_);
    return std::exchange(lanes_, lanes) != lanes;
  }

  // Only the first member on a switch, and the last, change the tree's links.
  void apply(const MemberChange& change) {
    const auto [index, port] = change.attachment;
    Tree& tree = trees_[change.mlid];
    End& end = tree.ends[index];
    if (change.joins) {
      if (end.members++ == 0) {
        tree.service_level = change.service_level;
        tree.needs = change.needs;
        backbones_.need(index, change.needs);
        editor_.claim(index, change.mlid);
        stale_.insert(change.mlid);
      }
      if (change.receives) end.receivers.push_back(port);
    } else {
      --end.members;
      if (change.receives)
        end.receivers.erase(std::find(end.receivers.begin(), end.receivers.end(), port));
    }
    if (change.receives) {
      editor_.set_port(index, change.mlid, port, end.delivers_to(port));
    }
    if (end.members == 0) {
      tree.ends.erase(index);
      stale_.insert(change.mlid);
    }
  }

  // Backbones cost nothing until some group has members on two switches.
  const Backbone* backbone_of(Lid mlid, const Tree& tree) {
    if (tree.ends.size() < 2) return nullptr;
    return &backbones_.for_group(mlid, lanes_.get(SlToVlTable::lane_of(tree.service_level)));
  }

  // The switches whose uplinks join `ends`.
  std::vector<SwitchIndex> branches_joining(const std::map<SwitchIndex, End>& ends,
                                            const Backbone& backbone) {
    ++cut_;
    marks_.resize(std::max(marks_.size(), backbone.uplinks.size()));
    std::vector<SwitchIndex> branches;
    const auto visit = [this](SwitchIndex index) {
      const bool is_new = marks_[index].cut != cut_;
      if (is_new) marks_[index] = {cut_};
      return is_new;
    };
    for (const auto& [end, members] : ends) {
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

  // The routes may still cross a switch that has just left.
  bool is_usable(SwitchIndex index) const {
    return editor_.is_present(index) && !excluded_.contains(index);
  }

  std::vector<TreeLink> links_joining(Lid mlid, const Tree& tree, const Backbone& backbone) {
    const Topology& topology = *routes_->topology;
    std::vector<TreeLink> links;
    for (const SwitchIndex branch : branches_joining(tree.ends, backbone)) {
      const Backbone::Uplink& uplink = backbone.uplinks[branch];
      if (!is_usable(branch) || !is_usable(uplink.parent)) continue;
      links.push_back({branch, uplink.port, uplink.parent, true});
      links.push_back({uplink.parent, uplink.parent_port, branch, false});
      if (uplink.unsafe) unsafe_.insert(mlid);
      if (uplink.flaw == 0 || narrow_.contains(mlid)) continue;
      const Node& node = *topology.switches[branch];
      if (!LinkCapacity::at(topology, node, node.port(uplink.port)).carries(tree.needs)) {
        narrow_[mlid] = hop_label(topology, {branch, uplink.port});
      }
    }
    std::sort(links.begin(), links.end());
    return links;
  }

  void recut(Lid mlid, Tree& tree) {
    unsafe_.erase(mlid);
    narrow_.erase(mlid);
    oversized_.erase(mlid);
    std::vector<TreeLink> links;
    if (const Backbone* backbone = backbone_of(mlid, tree)) {
      links = links_joining(mlid, tree, *backbone);
      tree.revision = backbone->revision;
    }
    const auto is_too_small = [&](const TreeLink& link) { return !editor_.holds(link.from, mlid); };
    if (std::any_of(links.begin(), links.end(), is_too_small)) oversized_.insert(mlid);

    const auto missing_from = [](const std::vector<TreeLink>& others,
                                 const std::vector<TreeLink>& some) {
      std::vector<TreeLink> missing;
      std::set_difference(some.begin(), some.end(), others.begin(), others.end(),
                          std::back_inserter(missing));
      return missing;
    };
    for (const TreeLink& link : missing_from(links, tree.links)) {
      editor_.remove_link(mlid, link);
      // A member may have been plugged in where the link was.
      if (const auto end = tree.ends.find(link.from);
          end != tree.ends.end() && end->second.delivers_to(link.port)) {
        editor_.set_port(link.from, mlid, link.port, true);
      }
    }
    for (const TreeLink& link : missing_from(tree.links, links)) editor_.add_link(mlid, link);
    tree.links = std::move(links);
  }

  std::map<Lid, Tree> trees_;
  Backbones backbones_;
  MftEditor editor_;
  RoutesPtr routes_;
  std::shared_ptr<const Options> options_;
  SlToVlTable lanes_;
  std::set<SwitchIndex> excluded_;

  std::set<Lid> unsafe_;
  std::set<Lid> oversized_;
  /// With the first link that is too narrow.
  std::map<Lid, std::string> narrow_;

  /// Scratch for one update.
  std::set<Lid> stale_;
  std::vector<Mark> marks_;
  std::uint64_t cut_ = 0;
};

MulticastTrees::MulticastTrees() : forest_{std::make_unique<Forest>()} {}
MulticastTrees::~MulticastTrees() = default;

std::vector<MftWave> MulticastTrees::update(const TreeOrders& orders) {
  return forest_->update(orders);
}

const MulticastTables& MulticastTrees::tables() const { return forest_->tables(); }
std::shared_ptr<const BackboneMap> MulticastTrees::backbones() { return forest_->backbones(); }
Lid MulticastTrees::highest_mlid() const { return forest_->highest_mlid(); }
std::vector<std::string> MulticastTrees::problems() const { return forest_->problems(); }

std::uint8_t spare_service_level(const Routes& routes) {
  const LaneRange engine = routes.lane_range();
  if (engine.first > 0 || engine.count <= 1) return 0;
  const unsigned lanes = lane_count(fewest_operational_vls(*routes.topology));
  // The last lane stays free longest if the engine comes to need more.
  return static_cast<std::uint8_t>(lanes > engine.count ? lanes - 1 : 0);
}

}  // namespace weft
