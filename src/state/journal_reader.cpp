#include <zstd.h>

#include <sstream>

#include "state/archive.hpp"
#include "weft/state/journal.hpp"

namespace weft {
namespace {

constexpr std::size_t kLargestFrame = std::size_t{64} << 20;
// The tables of 49,151 LIDs in 8,000 switches take 400 MB, and changes add half as much again.
constexpr std::size_t kLargestJournal = std::size_t{1} << 30;
constexpr std::size_t kQosTablesShared = 64;

}  // namespace

/// Applies the entries of one batch. It throws at the first that makes no sense.
class JournalReader::Decoder {
 public:
  explicit Decoder(JournalReader& reader) : reader_{reader}, state_{reader.state_} {}

  void run(const std::vector<std::string>& frames) {
    journal::Entry entry{};
    for (const std::string& frame : frames) {
      unpack(std::string_view{frame}.substr(1));
      Archive archive{plain_};
      while (plain_.rdbuf()->in_avail() > 0) take(entry = read<journal::Entry>(archive), archive);
    }
    journal::require(entry == journal::Entry::kSummary, "a batch has no end");
  }

 private:
  using Archive = cereal::PortableBinaryInputArchive;

  template <class Value>
  static Value read(Archive& archive) {
    Value value{};
    archive(value);
    return value;
  }

  template <class Index>
  static Index read_below(Archive& archive, std::size_t end) {
    const auto index = read<Index>(archive);
    journal::require(index < end, "a number is out of range");
    return index;
  }

  void unpack(std::string_view packed) {
    std::string buffer = std::move(plain_).str();
    buffer.resize(ZSTD_getFrameContentSize(packed.data(), packed.size()));
    const std::size_t size = ZSTD_decompressDCtx(decompressor_.get(), buffer.data(), buffer.size(),
                                                 packed.data(), packed.size());
    journal::require(size == buffer.size(), "a frame fails its checksum");
    plain_.str(std::move(buffer));
  }

  /// Copies a part first if an earlier state shares it.
  template <class Part>
  Part& edit(std::shared_ptr<const Part>& part) {
    if (!reader_.unshared_.contains(part.get())) {
      part = std::make_shared<Part>(*part);
      reader_.unshared_.insert(part.get());
    }
    return const_cast<Part&>(*part);
  }

  void take(journal::Entry entry, Archive& archive) {
    using enum journal::Entry;
    switch (entry) {
      case kSizes:
        state_.topology.switches.resize(read_below<std::uint32_t>(archive, journal::kMaxSlots));
        state_.topology.hosts.resize(read_below<std::uint32_t>(archive, journal::kMaxSlots));
        state_.lfts.resize(state_.topology.switches.size());
        archive(state_.topology.manager);
        return;
      case kNode:
      case kNoNode:
        return take_node(entry == kNode, archive);
      case kTable:
      case kBlock:
        return take_table(entry == kTable, archive);
      case kOrder: {
        TurnOrder order;
        archive(journal::bounded(order, journal::kMaxSlots));
        state_.order = order.empty() ? nullptr : std::make_shared<TurnOrder>(std::move(order));
        return;
      }
      case kBaseline:
        state_.baseline = std::make_shared<BaselineOutline>(read<BaselineOutline>(archive));
        return;
      case kNoBaseline:
        return state_.baseline.reset();
      case kLanes:
        state_.lanes.resize(read_below<std::uint8_t>(archive, journal::kMaxLaneMaps));
        for (StoredLanes& lanes : state_.lanes) {
          archive(journal::bounded(lanes.lids, journal::kMaxLids),
                  journal::bounded(lanes.switches, journal::kMaxSlots));
        }
        return;
      case kLaneMap:
      case kLaneRow:
        return take_lanes(entry == kLaneMap, archive);
      case kPut:
      case kErase:
        return take_book_entry(entry == kPut, archive);
      case kSummary:
        archive(state_.summary);
        return;
    }
    journal::require(false, "an entry is of no known kind");
  }

  void take_node(bool is_present, Archive& archive) {
    const auto ref = read<NodeRef>(archive);
    auto& slots = ref.is_switch() ? state_.topology.switches : state_.topology.hosts;
    journal::require(ref.index < slots.size(), "a node has no slot");
    if (!is_present) return slots[ref.index].reset();
    auto node = std::make_shared<Node>(read<Node>(archive));
    std::vector<std::shared_ptr<const QosTables>> seen{nullptr};
    for (Port& port : node->ports) {
      const auto number = read_below<std::uint8_t>(archive, seen.size() + 1);
      if (number == seen.size()) seen.push_back(share(read<QosTables>(archive)));
      port.qos = seen[number];
    }
    slots[ref.index] = std::move(node);
  }

  std::shared_ptr<const QosTables> share(const QosTables& tables) {
    const auto same = std::ranges::find_if(qos_, [&](const auto& each) { return *each == tables; });
    if (same != qos_.end()) return *same;
    if (qos_.size() == kQosTablesShared) qos_.clear();
    return qos_.emplace_back(std::make_shared<const QosTables>(tables));
  }

  void take_table(bool is_whole, Archive& archive) {
    Lft& table = state_.lfts[read_below<SwitchIndex>(archive, state_.lfts.size())];
    const auto number = read_below<std::uint16_t>(archive, kMaxLftBlocks + (is_whole ? 1 : 0));
    if (!is_whole) return table.set_block(number, read<LftBlock>(archive));
    Lft::Row row(number);
    archive(cereal::binary_data(reinterpret_cast<std::uint8_t*>(row.data()),
                                row.size() * kLidsPerBlock));
    table = Lft{std::move(row)};
  }

  void take_lanes(bool is_new, Archive& archive) {
    auto& map = state_.lanes[read_below<std::uint8_t>(archive, state_.lanes.size())].map;
    if (is_new) {
      LaneRange range;
      archive(range.first, range.count);
      map = range.count == 0 ? nullptr : std::make_shared<LaneMap>(LaneMap{range});
      return;
    }
    journal::require(map != nullptr, "SLs belong to no map");
    auto& rows = edit(map).service_levels;
    const auto from = read_below<SwitchIndex>(archive, journal::kMaxSlots);
    journal::require(from == rows.size(), "SLs are out of order");
    archive(journal::bounded(rows.emplace_back(), journal::kMaxLids));
  }

  void take_book_entry(bool is_put, Archive& archive) {
    const auto wanted = read<std::uint8_t>(archive);
    bool is_known = false;
    const auto take_entry = [&]<class Key, class Value>(int number, bool, Book<Key, Value>& book) {
      if (number != wanted) return;
      is_known = true;
      auto& map = edit<std::map<Key, Value>>(book);
      const auto key = read<Key>(archive);
      is_put ? void(map.insert_or_assign(map.end(), key, read<Value>(archive)))
             : void(map.erase(key));
    };
    journal::for_each_book(take_entry, state_);
    journal::require(is_known, "an entry is of no known kind");
  }

  JournalReader& reader_;
  SubnetState& state_;
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> decompressor_{ZSTD_createDCtx(),
                                                                     ZSTD_freeDCtx};
  std::istringstream plain_;
  std::vector<std::shared_ptr<const QosTables>> qos_;
};

Result<> JournalReader::take(std::string_view frame) {
  using enum journal::FrameKind;
  const auto kind = static_cast<journal::FrameKind>(frame.empty() ? '\0' : frame.front());
  if (kind != kPart && kind != kLast) return fail("a frame is of no known kind");
  const auto size = ZSTD_getFrameContentSize(frame.data() + 1, frame.size() - 1);
  if (size > kLargestFrame) return fail("a frame has no valid size");
  if ((plain_size_ += size) > kLargestJournal) return fail("it is too large");
  waiting_.emplace_back(frame);
  if (kind == kPart) return {};
  try {
    Decoder{*this}.run(std::exchange(waiting_, {}));
  } catch (const cereal::Exception& error) {
    return fail("{}", error.what());
  }
  ++batches_;
  return {};
}

Result<SubnetStatePtr> JournalReader::state() {
  if (batches_ == 0) return fail("it is cut short");
  if (Result<> checked = check_state(state_, last_.lock().get()); !checked) return checked.error();
  unshared_.clear();
  const auto state = std::make_shared<const SubnetState>(state_);
  last_ = state;
  return SubnetStatePtr{state};
}

std::optional<std::string_view> take_frame(std::string_view& stream) {
  constexpr std::size_t kLengthSize = 4;
  if (stream.size() < kLengthSize) return {};
  const std::size_t size = Bits{0, 32}.read(reinterpret_cast<const std::uint8_t*>(stream.data()));
  if (stream.size() - kLengthSize < size) return {};
  const std::string_view frame = stream.substr(kLengthSize, size);
  stream.remove_prefix(kLengthSize + size);
  return frame;
}

namespace {

Result<std::string_view> frames_of(std::string_view file) {
  // Each version has only added kinds of entries.
  unsigned version = kJournalVersion;
  while (version > 0 && !file.starts_with(journal_header(version))) --version;
  if (version == 0) return fail("it is not a state of version {} or earlier", kJournalVersion);
  return file.substr(journal_header(version).size());
}

}  // namespace

std::string_view undamaged_part(std::string_view file) {
  Result<std::string_view> rest = frames_of(file);
  if (!rest) return {};
  JournalReader reader;
  std::size_t whole = 0;
  while (const auto frame = take_frame(*rest)) {
    const std::size_t batches = reader.batches();
    if (!reader.take(*frame)) break;
    if (reader.batches() != batches) whole = file.size() - rest->size();
  }
  return file.substr(0, whole);
}

Result<SubnetStatePtr> read_journal(std::string_view file) {
  Result<std::string_view> rest = frames_of(file);
  if (!rest) return rest.error();
  JournalReader reader;
  while (const auto frame = take_frame(*rest)) {
    if (Result<> taken = reader.take(*frame); !taken) return taken.error();
  }
  return reader.state();
}

}  // namespace weft
