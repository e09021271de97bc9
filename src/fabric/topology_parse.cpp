#include <algorithm>
#include <unordered_map>

#include "fabric/topology_syntax.hpp"
#include "weft/base/text.hpp"
#include "weft/fabric/topology_edit.hpp"
#include "weft/fabric/topology_file.hpp"

namespace weft {
namespace {

// Checks that a file's entries agree with each other while it turns them into nodes and links.
class EntryLinker {
 public:
  EntryLinker(const TextFile& file, std::vector<NodeEntry> entries)
      : file_{file}, entries_{std::move(entries)} {}

  Result<Topology> link() {
    by_id_.reserve(entries_.size());
    node_guids_.reserve(entries_.size());
    port_guids_.reserve(entries_.size());
    for (NodeEntry& entry : entries_) {
      if (const Result<> added = add(entry); !added) return added.error();
    }
    for (const NodeEntry& entry : entries_) {
      const Placed& placed = by_id_.at(entry.id);
      for (const CableEntry& cable : entry.ports) {
        if (const Result<> plugged = plug(placed, cable); !plugged) {
          return file_.error_at(cable.line, plugged.error().message);
        }
      }
    }
    editor_.set_manager(by_id_.at(entries_.front().id).first);
    return editor_.snapshot();
  }

 private:
  struct Placed {
    const NodeEntry* entry;
    /// An adapter's hosts are neighbours, in the order of its cables.
    NodeRef first;

    NodeRef holding(const CableEntry& cable) const {
      if (first.is_switch()) return first;
      return NodeRef::to_host(first.index + static_cast<HostIndex>(&cable - entry->ports.data()));
    }
  };

  Result<> add(NodeEntry& entry) {
    std::sort(entry.ports.begin(), entry.ports.end(),
              [](const auto& left, const auto& right) { return left.number < right.number; });
    const bool is_switch = entry.type == NodeType::kSwitch;
    const NodeRef first =
        is_switch ? editor_.add_switch(entry.description, entry.port_count, entry.guid)
                  : NodeRef::to_host(static_cast<HostIndex>(editor_.current().hosts.size()));
    if (const auto [known, fresh] = by_id_.insert({entry.id, {&entry, first}}); !fresh) {
      return clash(entry.line, '"' + entry.id.shown() + '"', known->second.entry->line.number);
    }
    if (const auto [known, fresh] = node_guids_.insert({entry.guid, entry.line.number}); !fresh) {
      return clash(entry.line, fmt::format("node GUID {}", entry.guid), known->second);
    }
    if (is_switch) {
      editor_.edit(first).switch_info.set(SwitchInfo::kEnhancedPort0, entry.enhanced_port0);
      return describe(first, entry,
                      {entry.line, {}, entry.port_guid, {}, {}, entry.lid, entry.lmc});
    }
    const std::vector<CableEntry> uncabled{{.line = entry.line, .number = PortNum{1}}};
    for (const CableEntry& port : entry.ports.empty() ? uncabled : entry.ports) {
      const NodeRef host =
          editor_.add_host(entry.description, entry.guid, port.number, entry.port_count);
      if (Result<> described = describe(host, entry, port); !described) return described;
    }
    return {};
  }

  Result<> describe(NodeRef ref, const NodeEntry& entry, const CableEntry& end_port) {
    Node& node = editor_.edit(ref);
    node.info.set(NodeInfo::kNodeType, entry.type);
    if (entry.vendor) node.info.set(NodeInfo::kVendorId, *entry.vendor);
    if (entry.device) node.info.set(NodeInfo::kDeviceId, *entry.device);
    if (entry.system_guid != Guid{}) node.info.set(NodeInfo::kSystemImageGuid, entry.system_guid);
    if (end_port.guid != Guid{}) node.info.set(NodeInfo::kPortGuid, end_port.guid);
    node.ports.front().info.set(PortInfo::kLid, end_port.lid).set(PortInfo::kLmc, end_port.lmc);
    const auto [known, fresh] = port_guids_.insert({node.port_guid(), end_port.line.number});
    if (fresh) return {};
    return clash(end_port.line, fmt::format("port GUID {}", node.port_guid()), known->second);
  }

  Error clash(const Line& line, std::string_view what, std::size_t earlier_line) const {
    return file_.error_at(line, fmt::format("{} is on line {} already", what, earlier_line));
  }

  Result<> plug(const Placed& own, const CableEntry& cable) {
    const auto found = by_id_.find(cable.peer_id);
    if (found == by_id_.end()) {
      return fail("the file has no node \"{}\"; is it cut short?", cable.peer_id.shown());
    }
    const Placed& peer = found->second;
    if (cable.peer_port.value() > peer.entry->port_count) {
      return fail("port {} of \"{}\", which has {} ports", cable.peer_port, cable.peer_id.shown(),
                  peer.entry->port_count);
    }
    const auto& far_ends = peer.entry->ports;
    const auto far = std::ranges::lower_bound(far_ends, cable.peer_port, {}, &CableEntry::number);
    if (far == far_ends.end() || far->number != cable.peer_port) {
      return fail("one-sided link: \"{}\" on line {} does not list its port {}",
                  cable.peer_id.shown(), peer.entry->line.number, cable.peer_port);
    }
    if (&*far == &cable) return fail("port {} is linked to itself", cable.number);
    if (far->peer_id != own.entry->id || far->peer_port != cable.number) {
      return fail("one-sided link: line {} says that the far end leads to \"{}\"[{}]",
                  far->line.number, far->peer_id.shown(), far->peer_port);
    }
    if (far->line.number < cable.line.number) return {};
    editor_.link(
        own.holding(cable), cable.number, peer.holding(*far), far->number,
        {std::min(cable.kind.width, far->kind.width), std::min(cable.kind.speed, far->kind.speed)});
    return {};
  }

  const TextFile& file_;
  std::vector<NodeEntry> entries_;
  TopologyEditor editor_;
  std::unordered_map<NodeId, Placed, NodeId::Hash> by_id_;
  /// The line that gave each.
  std::unordered_map<Guid, std::size_t> node_guids_;
  std::unordered_map<Guid, std::size_t> port_guids_;
};

}  // namespace

Result<Topology> parse_topology(const TextFile& file) {
  auto entries = read_node_entries(file);
  if (entries && entries->empty()) entries = read_port_list(file);
  if (!entries) return entries.error();
  if (entries->empty())
    return fail("{}: no nodes; expected what ibnetdiscover or ibnetdiscover -p prints",
                file.name());
  return EntryLinker{file, *std::move(entries)}.link();
}

}  // namespace weft
