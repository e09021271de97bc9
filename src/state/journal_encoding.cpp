#include <zstd.h>

#include <sstream>

#include "state/archive.hpp"
#include "weft/base/assert.hpp"
#include "weft/state/journal.hpp"

namespace weft {
namespace journal {
namespace {

// Large enough for one switch's table to find its like in another's.
constexpr std::size_t kFrameSize = std::size_t{1} << 20;

class Encoder {
 public:
  Encoder(const SubnetState& before, const SubnetState& after) : before_{before}, after_{after} {
    ZSTD_CCtx_setParameter(compressor_.get(), ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(compressor_.get(), ZSTD_c_checksumFlag, 1);
  }

  JournalBatch run() && {
    put_books(true);
    end_frame(FrameKind::kPart);
    for (JournalBatch::Frame& frame : batch_.frames) frame.is_secret = true;
    const Topology& topology = after_.topology;
    put(Entry::kSizes, count_of(topology.switches), count_of(topology.hosts), topology.manager);
    for (SwitchIndex at = 0; at < topology.switches.size(); ++at) put_node(NodeRef::to_switch(at));
    for (HostIndex at = 0; at < topology.hosts.size(); ++at) put_node(NodeRef::to_host(at));
    for (SwitchIndex at = 0; at < topology.switches.size(); ++at) put_table(at);
    if (after_.order != before_.order) {
      const TurnOrder order = after_.order ? *after_.order : TurnOrder{};
      put(Entry::kOrder, bounded(order, kMaxSlots));
    }
    put_baseline();
    put_lanes();
    put_books(false);
    put(Entry::kSummary, after_.summary);
    end_frame(FrameKind::kLast);
    return std::move(batch_);
  }

 private:
  template <class Sequence>
  static std::uint32_t count_of(const Sequence& items) {
    return static_cast<std::uint32_t>(items.size());
  }

  template <class... Fields>
  void put(Entry entry, const Fields&... fields) {
    if (plain_.view().size() >= kFrameSize) end_frame(FrameKind::kPart);
    if (!archive_) archive_.emplace(plain_);
    (*archive_)(entry, fields...);
  }

  void end_frame(FrameKind kind) {
    if (!archive_) return;
    const std::string_view plain = plain_.view();
    packed_.resize(ZSTD_compressBound(plain.size()));
    const std::size_t size = ZSTD_compress2(compressor_.get(), packed_.data(), packed_.size(),
                                            plain.data(), plain.size());
    WEFT_ASSERT(ZSTD_isError(size) == 0);
    batch_.frames.push_back({static_cast<char>(kind) + packed_.substr(0, size)});
    batch_.plain_size += plain.size();
    archive_.reset();
    plain_.str({});
  }

  void put_node(NodeRef ref) {
    const Node* node = after_.topology.find(ref);
    if (node == before_.topology.find(ref)) return;
    if (node == nullptr) return put(Entry::kNoNode, ref);
    put(Entry::kNode, ref, *node);
    // Each port gives the number of its tables, or 0, and new ones follow their number.
    std::vector<const QosTables*> seen{nullptr};
    for (const Port& port : node->ports) {
      const auto same = std::ranges::find_if(seen, [&](const QosTables* tables) {
        return tables == port.qos.get() || (tables != nullptr && port.qos && *tables == *port.qos);
      });
      (*archive_)(static_cast<std::uint8_t>(same - seen.begin()));
      if (same == seen.end()) (*archive_)(*seen.emplace_back(port.qos.get()));
    }
  }

  void put_table(SwitchIndex at) {
    static const Lft kNone;
    const Lft& table = at < after_.lfts.size() ? after_.lfts[at] : kNone;
    const Lft& earlier = at < before_.lfts.size() ? before_.lfts[at] : kNone;
    const std::vector<std::uint16_t> changed = table.blocks_differing_from(earlier);
    if (earlier.block_count() > 0 && changed.size() <= table.block_count() / 2) {
      for (const std::uint16_t block : changed) put(Entry::kBlock, at, block, table.block(block));
    } else if (!changed.empty()) {
      put(Entry::kTable, at, static_cast<std::uint16_t>(table.block_count()));
      for (std::size_t block = 0; block < table.block_count(); ++block) {
        (*archive_)(table.block(block));
      }
    }
  }

  void put_baseline() {
    if (!after_.baseline) {
      if (before_.baseline) put(Entry::kNoBaseline);
    } else if (!before_.baseline || *before_.baseline != *after_.baseline) {
      put(Entry::kBaseline, *after_.baseline);
    }
  }

  void put_lanes() {
    put(Entry::kLanes, static_cast<std::uint8_t>(after_.lanes.size()));
    for (const StoredLanes& lanes : after_.lanes) {
      (*archive_)(bounded(lanes.lids, kMaxLids), bounded(lanes.switches, kMaxSlots));
    }
    for (std::size_t at = 0; at < after_.lanes.size(); ++at) {
      const LaneMap* map = after_.lanes[at].map.get();
      if (map == (at < before_.lanes.size() ? before_.lanes[at].map.get() : nullptr)) continue;
      const auto number = static_cast<std::uint8_t>(at);
      const LaneRange range = map != nullptr ? map->range : LaneRange{0, 0};
      put(Entry::kLaneMap, number, range.first, range.count);
      for (SwitchIndex from = 0; map != nullptr && from < map->service_levels.size(); ++from) {
        put(Entry::kLaneRow, number, from, bounded(map->service_levels[from], kMaxLids));
      }
    }
  }

  void put_books(bool secret_ones) {
    const auto put_book = [&](std::uint8_t number, bool is_secret, auto& before, auto& after) {
      if (is_secret != secret_ones || before.get() == after.get()) return;
      auto old = before->begin();
      for (const auto& [key, value] : *after) {
        for (; old != before->end() && old->first < key; ++old) {
          put(Entry::kErase, number, old->first);
        }
        const bool is_known = old != before->end() && old->first == key;
        if (!is_known || old->second != value) put(Entry::kPut, number, key, value);
        if (is_known) ++old;
      }
      for (; old != before->end(); ++old) put(Entry::kErase, number, old->first);
    };
    for_each_book(put_book, before_, after_);
  }

  const SubnetState& before_;
  const SubnetState& after_;
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> compressor_{ZSTD_createCCtx(),
                                                                   ZSTD_freeCCtx};
  std::ostringstream plain_;
  std::optional<cereal::PortableBinaryOutputArchive> archive_;
  std::string packed_;
  JournalBatch batch_;
};

}  // namespace
}  // namespace journal

JournalBatch encode_changes(const SubnetState& before, const SubnetState& after) {
  return journal::Encoder{before, after}.run();
}

void append_frame(std::string& stream, std::string_view frame) {
  std::array<std::uint8_t, 4> length{};
  Bits{0, 32}.write(length.data(), frame.size());
  stream.append(length.begin(), length.end()).append(frame);
}

std::string journal_header(unsigned version) { return fmt::format("weft state {}\n", version); }

}  // namespace weft
