#include "routing/multicast/table_editor.hpp"

#include <set>

namespace weft {

std::vector<SwitchIndex> MftEditor::begin(TopologyPtr topology) {
  std::set<SwitchIndex> returned;
  std::set<SwitchIndex> replaced;
  if (topology == topology_) return {};
  owners_.resize(std::max(owners_.size(), topology->switches.size()));
  for (SwitchIndex index = 0; index < topology->switches.size(); ++index) {
    const Node* node = topology->switches[index].get();
    if (node == nullptr) continue;
    if (owners_[index] == node->node_guid()) {
      if (present(index) == nullptr) returned.insert(index);
    } else if (owners_[index] != Guid{}) {
      replaced.insert(index);
    }
    owners_[index] = node->node_guid();
  }
  topology_ = std::move(topology);
  if (returned.empty() && replaced.empty()) return {};

  // A switch that was away missed the edits of that time.
  const MulticastTables before = tables_;
  before.for_each([&](const MftAddress& address, const MftBlock& block) {
    if (replaced.contains(address.switch_index)) tables_.erase(address);
    if (returned.contains(address.switch_index)) edits_.emplace(address, block);
  });
  first_wave_matters_ = !edits_.empty();
  return {replaced.begin(), replaced.end()};
}

bool MftEditor::holds(SwitchIndex index, Lid mlid) const {
  const Node* node = present(index);
  return node == nullptr || mlid.value() - kFirstMulticastLid.value() <
                                node->switch_info.get(SwitchInfo::kMulticastFdbCap);
}

void MftEditor::claim(SwitchIndex index, Lid mlid) {
  const Node* node = present(index);
  if (node == nullptr || !holds(index, mlid)) return;
  if (tables_.find(MftAddress::of(index, mlid, kManagementPort)) != nullptr) return;
  for (std::size_t port = 0; port < node->ports.size(); port += kPortsPerPosition) {
    edits_.try_emplace(MftAddress::of(index, mlid, PortNum{port}));
  }
  first_wave_matters_ = true;
}

void MftEditor::set_port(SwitchIndex index, Lid mlid, PortNum port, bool forwards) {
  const MftAddress address = MftAddress::of(index, mlid, port);
  auto edit = edits_.find(address);
  if (edit == edits_.end()) {
    const MftBlock* known = tables_.find(address);
    if (known == nullptr) return;
    edit = edits_.emplace(address, *known).first;
  }
  const unsigned bit = 1U << port.value() % kPortsPerPosition;
  const unsigned ports = edit->second.get(MftBlock::ports_of(mlid));
  edit->second.set(MftBlock::ports_of(mlid),
                   static_cast<std::uint16_t>(forwards ? ports | bit : ports & ~bit));
}

void MftEditor::add_link(SwitchIndex index, Lid mlid, PortNum port) {
  added_links_.push_back({index, mlid, port});
}

void MftEditor::remove_link(SwitchIndex index, Lid mlid, PortNum port) {
  set_port(index, mlid, port, false);
  first_wave_matters_ = true;
}

MulticastWrites MftEditor::finish() {
  MulticastWrites writes;
  const bool adds_links = !added_links_.empty();
  if (first_wave_matters_ || !adds_links) writes.first = commit();
  for (const Link& link : added_links_) set_port(link.index, link.mlid, link.port, true);
  writes.second = commit();
  added_links_.clear();
  first_wave_matters_ = false;
  return writes;
}

const Node* MftEditor::present(SwitchIndex index) const {
  return topology_ ? topology_->find(NodeRef::to_switch(index)) : nullptr;
}

MulticastWrites::Blocks MftEditor::commit() {
  MulticastWrites::Blocks blocks;
  for (const auto& [address, block] : edits_) {
    tables_.set(address, block);
    if (present(address.switch_index) != nullptr) blocks.emplace_back(address, block);
  }
  edits_.clear();
  return blocks;
}

}  // namespace weft
