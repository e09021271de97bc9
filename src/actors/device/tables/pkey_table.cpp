#include "actors/device/tables/pkey_table.hpp"

#include "actors/device/device_actor.hpp"
#include "weft/wire/pkey_table.hpp"

namespace weft {
namespace {

constexpr Table::Kind kPKeyKind{"P_Key table", AttributeId::kPKeyTable, SweepStep::kPKeys};

}  // namespace

PKeyTable::PKeyTable(DeviceActor& device) : Table{device, kPKeyKind} {}

// Traffic crosses a switch whatever keys its own port has.
bool PKeyTable::is_vital() const { return device_.ref().is_host(); }

const std::vector<PKey>& PKeyTable::keys() const { return device_.node().end_port().pkeys; }

void PKeyTable::forget() {
  device_.edit_node().ports.front().pkeys.clear();
  resize(0, State::kUnused);
  resize(pkey_block_count(device_.node().info.get(NodeInfo::kPartitionCap)), State::kUnknown);
  found_ = {};
  held_ = {};
  is_planned_ = false;
}

void PKeyTable::read_all(Purpose purpose) {
  found_.resize(device_.node().info.get(NodeInfo::kPartitionCap));
  blocks_unread_ = size();
  read(purpose, 0, size());
}

void PKeyTable::read_as_found(Purpose purpose, bool even_if_known) {
  if (even_if_known || found_.empty()) read_all(purpose);
}

void PKeyTable::start(SweepStep step) {
  if (step == SweepStep::kAddresses && !is_planned_ && (found_.empty() || blocks_unread_ > 0)) {
    read_all(Purpose::kWriting);
  }
  Table::start(step);
}

void PKeyTable::note_held(Block block, const SmpData& data) {
  if (held_.empty() && pkey_block_holds(data, block, keys())) return;
  if (held_.empty()) held_ = keys();
  decode_pkey_block(data, block, held_);
  drop_held_if_wanted();
}

void PKeyTable::drop_held_if_wanted() {
  const auto is_same = [](PKey one, PKey other) {
    return one == other || (is_empty_slot(one) && is_empty_slot(other));
  };
  if (std::ranges::equal(held_, keys(), is_same)) held_ = std::vector<PKey>{};
}

bool PKeyTable::take_read(Block block, const SmpData* found) {
  if (is_planned_ && found != nullptr) note_held(block, *found);
  if (is_planned_) return found != nullptr && pkey_block_holds(*found, block, keys());
  // A block that cannot be read is written whatever it holds.
  constexpr PKey kNeverWritten{0x8000};
  decode_pkey_block(found != nullptr ? *found : encode_pkey_block({&kNeverWritten, 1}, 0), block,
                    found_);
  if (blocks_unread_ > 0) --blocks_unread_;
  if (blocks_unread_ == 0 && context().mastership.role() == Role::kObserving && found_ != keys()) {
    device_.edit_node().ports.front().pkeys = found_;
    device_.raise({DeviceEvent::Kind::kNews});
  }
  return false;
}

void PKeyTable::plan() {
  if (!is_planned_) {
    if (found_.empty() || blocks_unread_ > 0) return;
    device_.edit_node().ports.front().pkeys = std::exchange(found_, {});
    mark(0, size(), State::kConfirmed);
  }
  WantedPKeys wanted = wanted_pkeys(context().options(), device_.node(), device_.is_local());
  context().problems.track({Topic::kPKeyRoom, device_.guid()}, wanted.left_out > 0, [&] {
    return fmt::format("{} has no room for {} of its P_Keys", device_.label(), wanted.left_out);
  });
  const bool is_first = !std::exchange(is_planned_, true);
  const bool differs = wanted.table != keys();
  for (Block block = 0; differs && block < size(); ++block) {
    if (encode_pkey_block(wanted.table, block) != encode_pkey_block(keys(), block)) {
      mark(block, 1, State::kUnknown);
    }
  }
  if (differs) {
    std::swap(device_.edit_node().ports.front().pkeys, wanted.table);
    if (held_.empty()) held_ = std::move(wanted.table);
    drop_held_if_wanted();
  }
  if (differs || is_first) device_.raise({DeviceEvent::Kind::kPKeysChanged});
  if (count(State::kUnknown) > 0) write(0, size());
}

SmpData PKeyTable::wanted(Block block) const { return encode_pkey_block(keys(), block); }

bool PKeyTable::take_written(Block block, const SmpData& sent, const SmpData& answer) {
  if (!is_planned_) return false;
  note_held(block, answer);
  if (sent != wanted(block)) return false;
  context().problems.track(
      {Topic::kPKeysKept, device_.guid(), PortNum{std::min(block, 254U)}},
      !pkey_block_holds(answer, block, keys()),
      [&] { return fmt::format("{} does not keep the P_Keys that it is given", device_.label()); });
  return true;
}

}  // namespace weft
