#include "routing/multicast/table_editor.hpp"

#include <algorithm>

namespace weft {

MftEditor::Links MftEditor::take_back_links() {
  for (const MftAddress& address : last_later_blocks_) edit(address);
  for (const auto& [mlid, link] : last_added_links_) remove_link(mlid, link);
  clears_the_way_ = true;
  return std::exchange(last_added_links_, {});
}

MftEditor::Turnover MftEditor::begin(TopologyPtr topology) {
  const TopologyPtr before = std::exchange(topology_, std::move(topology));
  Turnover turnover;
  if (before == topology_) return turnover;
  owners_.resize(std::max(owners_.size(), topology_->switches.size()));
  for (SwitchIndex index = 0; index < owners_.size(); ++index) {
    const Node* was = before->find(NodeRef::to_switch(index));
    const Node* node = present(index);
    if (node == was) continue;
    turnover.any |= node == nullptr;
    if (node == nullptr) continue;
    const std::pair<Guid, unsigned> owner{node->node_guid(),
                                          node->switch_info.get(SwitchInfo::kMulticastFdbCap)};
    const auto last_owner = std::exchange(owners_[index], owner);
    if (was != nullptr && last_owner == owner) continue;
    turnover.any = true;
    turnover.arrived.insert(index);
    if (last_owner == owner) {
      write_again(index);  // it missed the edits of the time that it was away
    } else if (last_owner.first != Guid{}) {
      turnover.replaced.insert(index);
      edits_.erase(edits_.lower_bound({index}), edits_.lower_bound({index + 1}));
      for (const MulticastTables::Entry* entry = tables_.from({index});
           entry != nullptr && entry->first.switch_index == index; entry = tables_.from({index})) {
        tables_.erase(MftAddress{entry->first});
      }
    }
  }
  return turnover;
}

bool MftEditor::holds(SwitchIndex index, Lid mlid) const {
  return kFirstMulticastLid.value() + owners_[index].second > mlid.value();
}

void MftEditor::claim(SwitchIndex index, Lid mlid) {
  const Node* node = present(index);
  const MftAddress first = MftAddress::of(index, mlid, kManagementPort);
  if (node == nullptr || !holds(index, mlid) || tables_.find(first) != nullptr ||
      !claimed_.insert(first).second) {
    return;
  }
  for (std::size_t port = 0; port < node->ports.size(); port += kPortsPerPosition) {
    edits_.try_emplace(MftAddress::of(index, mlid, PortNum{port}));
  }
}

void MftEditor::write_again(SwitchIndex index) {
  for (const MulticastTables::Entry* entry = tables_.from({index});
       entry != nullptr && entry->first.switch_index == index; entry = tables_.after(*entry)) {
    edits_.insert(*entry);
    clears_the_way_ = true;
  }
}

// Null for a block that was never claimed.
MftBlock* MftEditor::edit(const MftAddress& address) {
  const auto place = edits_.lower_bound(address);
  if (place != edits_.end() && place->first == address) return &place->second;
  const MftBlock* known = tables_.find(address);
  return known != nullptr ? &edits_.emplace_hint(place, address, *known)->second : nullptr;
}

void MftEditor::set_port(SwitchIndex index, Lid mlid, PortNum port, bool forwards) {
  MftBlock* block = edit(MftAddress::of(index, mlid, port));
  if (block == nullptr) return;
  const unsigned bit = 1U << port.value() % kPortsPerPosition;
  const unsigned ports = block->get(MftBlock::ports_of(mlid));
  block->set(MftBlock::ports_of(mlid),
             static_cast<std::uint16_t>(forwards ? ports | bit : ports & ~bit));
}

void MftEditor::add_link(Lid mlid, const TreeLink& link) {
  claim(link.from, mlid);
  added_links_.emplace_back(mlid, link);
}

void MftEditor::remove_link(Lid mlid, const TreeLink& link) {
  set_port(link.from, mlid, link.port, false);
  clears_the_way_ = true;
}

// First go removals, and blocks whose old content is unknown. Last go new links. In between, a new
// block whose links all lead up gets them at once: no tree leads into it before the last wave.
std::vector<MftWave> MftEditor::finish() {
  const auto block_of = [](Lid mlid, const TreeLink& link) {
    return MftAddress::of(link.from, mlid, kManagementPort);
  };
  std::set<MftAddress> twigs = std::exchange(claimed_, {});
  for (const auto& [mlid, link] : added_links_) {
    if (!link.is_uplink && twigs.erase(block_of(mlid, link)) != 0) clears_the_way_ = true;
  }
  const auto is_twig = [&twigs](MftAddress address) {
    address.position = 0;
    return twigs.contains(address);
  };
  const auto set_links = [&](bool of_twigs) {
    for (const auto& [mlid, link] : added_links_) {
      if (twigs.contains(block_of(mlid, link)) == of_twigs)
        set_port(link.from, mlid, link.port, true);
    }
  };

  std::vector<MftWave> waves;
  last_later_blocks_.clear();
  if (std::exchange(clears_the_way_, false)) {
    commit(waves, [&](const MftAddress& address) { return !is_twig(address); });
  }
  set_links(true);
  commit(waves, is_twig);
  set_links(false);
  commit(waves, [](const MftAddress&) { return true; });
  last_added_links_ = std::exchange(added_links_, {});
  return waves;
}

template <class Filter>
void MftEditor::commit(std::vector<MftWave>& waves, Filter takes) {
  MftWave wave;
  std::erase_if(edits_, [&](const auto& entry) {
    const auto& [address, block] = entry;
    if (!takes(address)) return false;
    tables_.set(address, block);
    if (is_present(address.switch_index)) wave.emplace_back(address, block);
    if (!waves.empty()) last_later_blocks_.push_back(address);
    return true;
  });
  if (!wave.empty()) waves.push_back(std::move(wave));
}

}  // namespace weft
