#pragma once

#include <cereal/archives/portable_binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/utility.hpp>

#include "weft/state/subnet_state.hpp"

// The stored form of each type. Any change here needs a new `kJournalVersion`.

namespace weft {
namespace journal {

inline constexpr std::size_t kMaxSlots = std::size_t{1} << 17;
inline constexpr std::size_t kMaxLids = kMaxLftBlocks * kLidsPerBlock;
inline constexpr std::size_t kMaxLinks = std::size_t{1} << 20;
inline constexpr std::size_t kMaxLaneMaps = 64;

/// The first byte of a frame.
enum class FrameKind : char { kPart = 'p', kLast = 'l' };

enum class Entry : std::uint8_t {
  kSizes = 1,
  kNode,
  kNoNode,
  kTable,
  kBlock,
  kOrder,
  kLanes,
  kLaneMap,
  kLaneRow,
  kPut,
  kErase,
  kSummary,
  // Since version 2, as are the books from 9 on.
  kBaseline,
  kNoBaseline,
};

/// Calls `visit(number, is_secret, book...)` with the same book of each state.
template <class Visit, class... States>
void for_each_book(Visit&& visit, States&... states) {
  visit(0, false, states.lids...);
  visit(1, false, states.neighbors...);
  visit(2, false, states.registrations.groups...);
  visit(3, false, states.registrations.members...);
  visit(4, false, states.registrations.services...);
  visit(5, false, states.registrations.subscriptions...);
  visit(6, false, states.registrations.aliases...);
  visit(7, true, states.m_keys...);
  visit(8, true, states.registrations.service_keys...);
  visit(9, false, states.baseline_blocks...);
  visit(10, false, states.acceptances...);
  visit(11, false, states.registrations.backbones...);
  visit(12, false, states.error_drains...);
}

inline void require(bool holds, const char* complaint) {
  if (!holds) throw cereal::Exception{complaint};
}

/// A vector or string. Cereal's own would allocate whatever size the input claims.
template <class Sequence>
struct Bounded {
  Sequence& items;
  std::size_t most;

  template <class Archive>
  void serialize(Archive& archive) {
    auto count = static_cast<std::uint32_t>(items.size());
    archive(count);
    if constexpr (Archive::is_loading::value) {
      require(count <= most, "a list is too long");
      items.resize(count);
    }
    using Item = typename Sequence::value_type;
    const std::size_t bytes = count * sizeof(Item);
    if constexpr (std::is_integral_v<Item> || std::is_same_v<Item, PKey>) {
      using Word = std::conditional_t<std::is_integral_v<Item>, Item, PKey::Rep>;
      archive(cereal::binary_data(reinterpret_cast<Word*>(const_cast<Item*>(items.data())), bytes));
    } else {
      for (auto& item : items) archive(item);
    }
  }
};

template <class Sequence>
Bounded<Sequence> bounded(Sequence& items, std::size_t most) {
  return {items, most};
}

}  // namespace journal

template <class Archive, class Tag, class Rep>
void serialize(Archive& archive, Id<Tag, Rep>& id) {
  Rep value = id.value();
  archive(value);
  if constexpr (Archive::is_loading::value) id = Id<Tag, Rep>{value};
}

template <class Archive, class Wire>
requires std::derived_from<Wire, Layout<Wire, Wire::kSize>>
void serialize(Archive& archive, Wire& wire) { archive(wire.bytes); }

template <class Archive>
void serialize(Archive& archive, Gid& gid) {
  archive(gid.prefix, gid.guid);
}

template <class Archive>
void serialize(Archive& archive, NodeRef& ref) {
  archive(ref.kind, ref.index);
}

template <class Archive>
void serialize(Archive& archive, QosTables& tables) {
  archive(tables.sl_to_vl, tables.arbitration, tables.high_limit);
}

/// Without its QoS tables, which ports share.
template <class Archive>
void serialize(Archive& archive, Port& port) {
  archive(port.peer, port.peer_port, port.avoided, port.operational_vls);
  std::uint8_t is_fdr10 = port.is_fdr10;
  archive(is_fdr10);
  if constexpr (Archive::is_loading::value) {
    port.is_fdr10 = is_fdr10 != 0;
    archive(port.info);
  } else {
    archive(PortInfo{port.info}.set(PortInfo::kMKey, {}));
  }
  archive(journal::bounded(port.pkeys, 0xFFFF));
}

template <class Archive>
void serialize(Archive& archive, Node& node) {
  archive(node.info, journal::bounded(node.description, 64), node.lid, node.lmc, node.switch_info,
          journal::bounded(node.ports, 255));
}

template <class Archive>
void serialize(Archive& archive, LidRange& range) {
  archive(range.first, range.last);
}

template <class Archive>
void serialize(Archive& archive, CableEnd& end) {
  archive(end.port_guid, end.port);
}

template <class Archive>
void serialize(Archive& archive, StoredGroup& group) {
  archive(group.record, group.is_predefined, group.stranger);
}

template <class Archive>
void serialize(Archive& archive, StoredMember& member) {
  archive(member.port, member.join_state, member.by_proxy);
}

template <class Archive>
void serialize(Archive& archive, BackbonePlace& place) {
  archive(place.uplink, place.is_centre);
}

template <class Archive>
void serialize(Archive& archive, ServiceName& name) {
  archive(name.id, name.gid, name.pkey);
}

template <class Archive>
void serialize(Archive& archive, StoredService& service) {
  archive(service.record, service.has_key, service.registrant, service.expiry);
}

template <class Archive>
void serialize(Archive& archive, StoredSubscription& each) {
  archive(each.info, each.trust, each.lid, each.queue_pair, each.service_level, each.pkey_index,
          each.is_global, each.gid, each.flow_label, each.hop_limit, each.traffic_class);
}

template <class Archive>
void serialize(Archive& archive, Acceptance& acceptance) {
  archive(acceptance.peer, acceptance.is_cabling, acceptance.mbps);
}

template <class Archive>
void serialize(Archive& archive, StoredDrain& drain) {
  archive(drain.switch_guid, drain.port);
}

template <class Archive>
void serialize(Archive& archive, StoredFlaps& flaps) {
  archive(flaps.link, flaps.losses, flaps.last_loss, flaps.damped_until, flaps.is_new);
}

template <class Archive>
void serialize(Archive& archive, AilingLink& link) {
  for (AilingLink::End& end : link.ends) archive(end.at, end.port, end.slowness);
  archive(link.is_usable);
}

template <class Archive>
void serialize(Archive& archive, AbsentSwitch& absent) {
  archive(absent.at, absent.node_guid, absent.ports);
}

template <class Archive>
void serialize(Archive& archive, AbsentLid& absent) {
  archive(absent.lid, absent.at, absent.port, absent.weighs);
}

template <class Archive>
void serialize(Archive& archive, BaselineOutline& outline) {
  archive(outline.engine, outline.is_fresh, outline.is_detached,
          journal::bounded(outline.order, journal::kMaxSlots),
          journal::bounded(outline.links, journal::kMaxLinks),
          journal::bounded(outline.switches, Baseline::kMostAbsentSwitches),
          journal::bounded(outline.lids, journal::kMaxLids));
}

template <class Archive>
void serialize(Archive& archive, StateSummary& summary) {
  archive(summary.term, summary.fabric_serial, summary.registration_serial, summary.written_at,
          summary.is_settled, summary.is_final, summary.options_digest, summary.engine,
          summary.top_lid, journal::bounded(summary.drains, journal::kMaxLinks),
          journal::bounded(summary.flaps, journal::kMaxLinks));
}

}  // namespace weft
