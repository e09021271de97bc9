#include "actors/device/tables/forwarding_table.hpp"

#include <cstring>

#include "actors/device/device_actor.hpp"

namespace weft {
namespace {

constexpr Table::Kind kForwardingKind{"forwarding table", AttributeId::kLinearForwardingTable,
                                      SweepStep::kWaves};

}  // namespace

ForwardingTable::ForwardingTable(DeviceActor& device) : Table{device, kForwardingKind} {}

void ForwardingTable::forget() {
  resize(0, State::kUnused);
  held_ = {};
  is_unread_ = true;
  row_being_read_ = {};
  blocks_unread_ = 0;
  sample_.reset();
  offer_epoch_.reset();
}

InstalledLft ForwardingTable::installed(bool idle) const {
  InstalledLft installed{held_, ~std::bitset<kMaxLftBlocks>{}, idle};
  if (is_unread_) return installed;
  installed.unknown <<= size();
  if (!is_confirmed()) installed.offered = wanted_;
  for (Block block = 0; !is_confirmed() && block < size(); ++block) {
    installed.unknown[block] = state(block) != State::kConfirmed;
    installed.unanswered[block] = may_have_changed(block);
  }
  return installed;
}

bool ForwardingTable::uses(PortNum port) const {
  for (const Lft* table : {&held_, &wanted_}) {
    for (std::size_t block = 0; block < size(); ++block) {
      if (std::memchr(table->block(block).data(), port.value(), kLidsPerBlock)) return true;
    }
  }
  return is_unread_;
}

void ForwardingTable::read_if_unknown(Lid top_in_force, bool is_trusted) {
  if (!is_unread_ || device_.is_reading()) return;
  is_trusted_ = is_trusted;
  resize(0, State::kUnused);
  resize(blocks_up_to(top_in_force), State::kUnknown);
  blocks_unread_ = size();
  read(Purpose::kReading, 0, size());
}

void ForwardingTable::follow(std::optional<std::size_t> turn) {
  if (is_unread_ || size() == 0) return;
  read(Purpose::kAside, static_cast<Block>(turn.value_or(0) % size()), turn ? 1 : size());
}

void ForwardingTable::recall(const Lft& table, Lid top) {
  held_ = wanted_ = table;
  wanted_blocks_ = blocks_up_to(top);
  resize(wanted_blocks_, State::kConfirmed);
  is_unread_ = has_changed_ = false;
}

void ForwardingTable::audit() {
  const std::optional<Block> sample = std::exchange(sample_, std::nullopt);
  if (!sample || *sample >= size()) return Table::audit();
  audit_blocks(0, *sample);
  audit_blocks(*sample + 1, size() - *sample - 1);
}

// Entries above the top are not in force, and may hold anything.
LftBlock ForwardingTable::part_in_force(Block block, LftBlock entries) const {
  const std::size_t end = device_.node().switch_info.get(SwitchInfo::kLinearFdbTop).value() + 1U;
  for (std::size_t lid = std::max(end, block * kLidsPerBlock); lid / kLidsPerBlock == block;) {
    entries[lid++ % kLidsPerBlock] = kNoPort.value();
  }
  return entries;
}

bool ForwardingTable::take_read(Block block, const SmpData* found) {
  const LftBlock entries = found != nullptr ? part_in_force(block, *found) : Lft::kEmptyBlock;
  if (!is_unread_) {
    if (agrees_with(block, entries)) return state(block) == State::kConfirmed;
    held_.set_block(block, entries);
    has_changed_ = true;
    return false;
  }
  if (blocks_unread_ == 0) return false;
  row_being_read_.resize(size(), Lft::kEmptyBlock);  // only now, or all switches would at once
  row_being_read_[block] = entries;
  if (--blocks_unread_ == 0) {
    held_ = Lft{std::exchange(row_being_read_, {})};
    is_unread_ = false;
  }
  return is_trusted_ && found != nullptr && entries == *found;
}

// The plan under way counts on what the block was thought to hold.
void ForwardingTable::on_drift(Block /*block*/) {
  device_.raise({DeviceEvent::Kind::kTablesUnknown});
}

void ForwardingTable::want(Lft table, Lid top, Lid top_in_force) {
  wanted_ = std::move(table);
  wanted_blocks_ = blocks_up_to(top);
  if (std::exchange(is_unread_, false)) {
    resize(0, State::kUnused);
    row_being_read_ = {};
  }
  resize(std::max({size(), wanted_blocks_, blocks_up_to(top_in_force)}), State::kUnknown);
}

void ForwardingTable::begin_offer(std::shared_ptr<const void> owner,
                                  std::span<const BlockWrite> writes) {
  wave_owner_ = std::move(owner);
  wave_ = writes;
  offer_epoch_ = context().agenda.write_epoch();
}

void ForwardingTable::fill() {
  // Unknown blocks may hold anything, so sharing the wanted row saves a copy of the whole table.
  if (count(State::kConfirmed) == 0) held_ = wanted_;
  begin_offer(nullptr, {});
  Table::start(*kForwardingKind.step);
}

void ForwardingTable::write_wave(std::shared_ptr<const void> owner,
                                 std::span<const BlockWrite> writes) {
  begin_offer(std::move(owner), writes);
  const auto ends_run = [](const BlockWrite& one, const BlockWrite& next) {
    return next.index != one.index + 1 || next.can_wait != one.can_wait;
  };
  for (const bool can_wait : {false, true}) {
    for (auto first = writes.begin(); first != writes.end();) {
      const auto last =
          std::min(std::adjacent_find(first, writes.end(), ends_run), writes.end() - 1);
      if (first->can_wait == can_wait) write(first->index, last->index + 1U - first->index);
      first = last + 1;
    }
  }
}

const LftBlock* ForwardingTable::offered(Block block) const {
  if (offer_epoch_ != context().agenda.write_epoch()) return nullptr;
  if (wave_.empty()) return &wanted_.block(block);
  const auto found = std::ranges::lower_bound(wave_, block, {}, &BlockWrite::index);
  return found != wave_.end() && found->index == block ? &found->block : nullptr;
}

bool ForwardingTable::is_due(Block block) const {
  const LftBlock* offer = offered(block);
  return offer != nullptr && (state(block) != State::kConfirmed || *offer != held_.block(block));
}

bool ForwardingTable::take_written(Block block, const SmpData& sent, const SmpData& /*answer*/) {
  held_.set_block(block, sent);
  return true;
}

Lft ForwardingTable::settle() {
  wave_owner_.reset();
  wave_ = {};
  offer_epoch_.reset();
  // What lies above the top was not written, and must be before the top rises.
  resize(wanted_blocks_, State::kUnknown);
  return std::exchange(held_, wanted_);
}

}  // namespace weft
