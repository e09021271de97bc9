#include "sa/queries/device_queries.hpp"

#include <algorithm>

#include "sa/exchange/matcher.hpp"
#include "weft/wire/fabric_records.hpp"

namespace weft::sa {
namespace {

/// Nodes lie scattered in memory, and waiting for them is most of the cost of a table.
/// Inlined, or GCC would drop a call that seems to have no effect.
[[gnu::always_inline]] inline void prefetch_ahead(const Directory& directory,
                                                  std::span<const Directory::Entry> nodes) {
  constexpr std::size_t kSteps = 8;
  if (nodes.size() <= 2 * kSteps) return;
  const Node& far = directory.node(nodes[2 * kSteps].node);
  __builtin_prefetch(&far.info);
  __builtin_prefetch(&far.lid);
  __builtin_prefetch(&far.ports);
  const Node& near = directory.node(nodes[kSteps].node);
  __builtin_prefetch(near.description.data());
  __builtin_prefetch(near.ports.data());
}

/// A request for device records, narrowed to the devices that it names.
template <class Record>
class DeviceQuery {
 public:
  explicit DeviceQuery(Exchange& exchange)
      : exchange_{exchange},
        asked_{exchange.asked<Record>()},
        nodes_{exchange.directory().in_node_order()} {
    if (!exchange.asks_by(Record::kLidComponent)) return;
    const NodeRef named = exchange.directory().by_lid(asked_.get(Record::kLid));
    narrow_to(named);
    if (named) asked_.set(Record::kLid, exchange.directory().node(named).lid);
  }

  Record& asked() { return asked_; }
  void narrow_to(NodeRef node) {
    named_ = {.node = node};
    few_ = std::span{&named_, node ? 1U : 0U};
  }
  /// `nodes` must last until `run` returns.
  void narrow_to(std::span<const Directory::Entry> nodes) { few_ = nodes; }
  bool is_narrow() const { return few_.has_value(); }
  std::span<const Directory::Entry> nodes() const { return few_.value_or(nodes_); }
  DeviceQuery& in_port_order() {
    nodes_ = exchange_.directory().in_port_order();
    return *this;
  }

  /// `records_of(exchange, ref, node, offer)` offers each record that the requester may see.
  template <class RecordsOf>
  void run(const RecordsOf& records_of) {
    run(Matcher{asked_, exchange_.mask()}, records_of);
  }

  template <class Matches, class RecordsOf>
  void run(Matches matches, const RecordsOf& records_of) {
    const auto visit = [matches, records_of](Exchange& exchange, NodeRef ref) {
      const Node& node = exchange.directory().node(ref);
      records_of(exchange, ref, node, [&](Record record) {
        exchange.add_if(matches, record.set(Record::kLid, node.lid));
      });
    };
    if (few_) {
      for (const Directory::Entry& entry : *few_) visit(exchange_, entry.node);
      return;
    }
    exchange_.search([visit, nodes = nodes_](Exchange& exchange) mutable {
      prefetch_ahead(exchange.directory(), nodes);
      visit(exchange, nodes.front().node);
      nodes = nodes.subspan(1);
      return !nodes.empty();
    });
  }

 private:
  Exchange& exchange_;
  Record asked_;
  std::span<const Directory::Entry> nodes_;
  Directory::Entry named_{};
  std::optional<std::span<const Directory::Entry>> few_;
};

template <class Visit>
void for_each_visible_port(const Exchange& exchange, const Node& node, const Visit& visit) {
  for (std::size_t position = 0; position < node.ports.size(); ++position) {
    const Port& port = node.ports[position];
    if (exchange.sees(port)) visit(node.number_of(position), port);
  }
}

/// An adapter has one table of each kind, whichever port numbers the request gives.
template <class Record, class RecordsOf>
void list_port_tables(Exchange& exchange, RecordsOf records_of) {
  DeviceQuery<Record> query{exchange};
  const Directory& directory = exchange.directory();
  const Matcher on_switch{query.asked(), exchange.mask()};
  const Matcher on_host{query.asked(), exchange.mask() & ~Record::kPortComponents};
  const auto matches = [&directory, on_switch, on_host](const Record& record) {
    return (directory.by_lid(record.get(Record::kLid)).is_switch() ? on_switch : on_host)(record);
  };
  query.in_port_order().run(
      matches, [records_of](Exchange& current, NodeRef ref, const Node& node, auto offer) {
        for_each_visible_port(current, node, [&](PortNum number, const Port& port) {
          records_of(ref, node, number, port, offer);
        });
      });
}

const QosTables& qos_or_zeros(const Port& port) {
  static const QosTables zeros;
  return port.qos ? *port.qos : zeros;
}

std::array<std::uint8_t, 64> padded_text(std::span<const std::uint8_t> text) {
  std::array<std::uint8_t, 64> padded{};
  text = text.first(std::min(text.size(), padded.size()));
  std::copy(text.begin(), std::find(text.begin(), text.end(), 0), padded.begin());
  return padded;
}

/// Of a port that is Down, only the two states are defined.
PortInfo valid_part_of(const PortInfo& info) {
  if (info.state() != PortState::kDown) return info;
  return PortInfo{}
      .set(PortInfo::kState, PortState::kDown)
      .set(PortInfo::kPhysicalState, info.get(PortInfo::kPhysicalState));
}

/// For requesters that know no extended speeds, such a link is at least QDR.
void show_as_qdr(PortInfo& info) {
  constexpr std::uint8_t kQdr = 4;
  for (const auto field :
       {PortInfo::kLinkSpeedSupported, PortInfo::kLinkSpeedEnabled, PortInfo::kLinkSpeedActive}) {
    info.set(field, info.get(field) | kQdr);
  }
}

/// In node order.
std::vector<Directory::Entry> neighbours_of(const Directory& directory, NodeRef ref) {
  std::vector<Directory::Entry> neighbours;
  for (const Port& port : directory.node(ref).ports) {
    const Node* peer = directory.topology().find(port.peer);
    if (peer != nullptr && is_unicast(peer->lid))
      neighbours.push_back(directory.entry_of(port.peer));
  }
  std::sort(neighbours.begin(), neighbours.end());
  neighbours.erase(std::unique(neighbours.begin(), neighbours.end()), neighbours.end());
  return neighbours;
}

std::size_t mft_blocks_in_use(const MulticastTables& tables, SwitchIndex index) {
  std::size_t count = 0;
  for (const auto* entry = tables.from({index});
       entry != nullptr && entry->first.switch_index == index; entry = tables.after(*entry)) {
    if (!(entry->second == MftBlock{})) count = entry->first.block + std::size_t{1};
  }
  return count;
}

}  // namespace

void list_nodes(Exchange& exchange) {
  DeviceQuery<NodeRecord> query{exchange};
  NodeRecord::kDescription.put(query.asked(),
                               padded_text(NodeRecord::kDescription.of(query.asked())));
  const auto info = NodeInfo::from(NodeRecord::kInfo.of(query.asked()));
  if (exchange.asks_by(NodeRecord::kPortGuidComponent)) {
    query.narrow_to(exchange.directory().by_port_guid(info.get(NodeInfo::kPortGuid)));
  } else if (exchange.asks_by(NodeRecord::kNodeGuidComponent)) {
    query.narrow_to(exchange.directory().by_node_guid(info.get(NodeInfo::kNodeGuid)));
  }
  query.run([](Exchange& current, NodeRef, const Node& node, auto offer) {
    if (!current.sees(node)) return;
    NodeRecord record;
    NodeRecord::kInfo.put(record,
                          NodeInfo{node.info}.set(NodeInfo::kLocalPort, node.number_of(0)).bytes);
    const auto* text = reinterpret_cast<const std::uint8_t*>(node.description.data());
    NodeRecord::kDescription.put(record, padded_text({text, node.description.size()}));
    offer(record);
  });
}

void list_ports(Exchange& exchange) {
  DeviceQuery<PortInfoRecord> query{exchange};
  const bool has_options = exchange.asks_by(PortInfoRecord::kOptionsComponent);
  const std::uint8_t options = has_options ? query.asked().get(PortInfoRecord::kOptions) : 0;
  Matcher matches{query.asked(), exchange.mask()};
  if ((exchange.request().header.get(SaHeader::kModifier) &
       PortInfoRecord::kMatchSomeCapabilities) != 0) {
    matches.allow_more_in(PortInfoRecord::kCapabilityComponents);
  }
  query.run(matches, [options](Exchange& current, NodeRef, const Node& node, auto offer) {
    const bool hides_speeds = (options & PortInfoRecord::kKnowsExtendedSpeeds) == 0 &&
                              node.end_port().info.has(capability::kExtendedSpeeds);
    for_each_visible_port(current, node, [&](PortNum number, const Port& port) {
      PortInfo info = valid_part_of(port.info);
      // Before matching, or the mask would let a requester test guesses.
      if (current.trust() != Trust::kSecretKey) info.set(PortInfo::kMKey, SecretKey{});
      if (hides_speeds && info.get(PortInfo::kLinkSpeedExtActive) != 0) show_as_qdr(info);
      PortInfoRecord record;
      PortInfoRecord::kInfo.put(record, info.bytes);
      offer(record.set(PortInfoRecord::kPort, number).set(PortInfoRecord::kOptions, options));
    });
  });
}

void list_links(Exchange& exchange) {
  DeviceQuery<LinkRecord> query{exchange};
  std::vector<Directory::Entry> neighbours;
  if (exchange.asks_by(LinkRecord::kToLidComponent)) {
    const NodeRef far_end = exchange.directory().by_lid(query.asked().get(LinkRecord::kToLid));
    if (!far_end) return;
    query.asked().set(LinkRecord::kToLid, exchange.directory().node(far_end).lid);
    if (!query.is_narrow()) {
      neighbours = neighbours_of(exchange.directory(), far_end);
      query.narrow_to(neighbours);
    }
  }
  query.run([](Exchange& current, NodeRef, const Node& node, auto offer) {
    for_each_visible_port(current, node, [&](PortNum number, const Port& port) {
      const Node* peer = current.directory().topology().find(port.peer);
      if (peer == nullptr) return;
      const Port& far_end = peer->port(port.peer_port);
      if (!current.sees(far_end) || !can_see(port, far_end)) return;
      offer(LinkRecord{}
                .set(LinkRecord::kFromPort, number)
                .set(LinkRecord::kToPort, port.peer_port)
                .set(LinkRecord::kToLid, peer->lid));
    });
  });
}

void list_switches(Exchange& exchange) {
  DeviceQuery<SwitchInfoRecord>{exchange}.run(
      [](Exchange& current, NodeRef ref, const Node& node, auto offer) {
        if (!ref.is_switch() || !current.sees(node)) return;
        SwitchInfoRecord record;
        SwitchInfoRecord::kInfo.put(record, node.switch_info.bytes);
        offer(record);
      });
}

void list_managers(Exchange& exchange) {
  const Directory& directory = exchange.directory();
  const Matcher matches{DeviceQuery<SmInfoRecord>{exchange}.asked(), exchange.mask()};
  for (SmInfo manager : directory.view().managers) {
    const NodeRef port = directory.by_port_guid(manager.get(SmInfo::kGuid));
    if (!port || !exchange.sees(directory.node(port))) continue;
    SmInfoRecord record;
    SmInfoRecord::kInfo.put(record, manager.set(SmInfo::kSmKey, SecretKey{}).bytes);
    exchange.add_if(matches, record.set(SmInfoRecord::kLid, directory.node(port).lid));
  }
}

void list_lft_blocks(Exchange& exchange) {
  DeviceQuery<LftRecord>{exchange}.run(
      [](Exchange& current, NodeRef ref, const Node& node, auto offer) {
        const Routes& routes = *current.directory().view().routes;
        if (!ref.is_switch() || ref.index >= routes.lfts.size() || !current.sees(node)) return;
        for (std::size_t block = 0; block < blocks_up_to(routes.top_lid); ++block) {
          LftRecord record;
          LftRecord::kTable.put(record, routes.lfts[ref.index].block(block));
          offer(record.set(LftRecord::kBlock, static_cast<std::uint16_t>(block)));
        }
      });
}

void list_mft_blocks(Exchange& exchange, std::shared_ptr<const MulticastSnapshot> multicast) {
  DeviceQuery<MftRecord>{exchange}.run([multicast = std::move(multicast)](
                                           Exchange& current, NodeRef ref, const Node& node,
                                           auto offer) {
    if (!ref.is_switch() || !current.sees(node)) return;
    const std::size_t blocks = mft_blocks_in_use(multicast->tables, ref.index);
    const std::size_t positions = (node.ports.size() + kPortsPerPosition - 1) / kPortsPerPosition;
    for (std::size_t place = 0; place < blocks * positions; ++place) {
      const MftAddress address{ref.index, static_cast<std::uint16_t>(place / positions),
                               static_cast<std::uint8_t>(place % positions)};
      MftRecord record;
      if (const MftBlock* block = multicast->tables.find(address))
        MftRecord::kTable.put(record, block->bytes);
      offer(
          record.set(MftRecord::kBlock, address.block).set(MftRecord::kPosition, address.position));
    }
  });
}

void list_pkey_blocks(Exchange& exchange, SwitchKeys& switch_keys) {
  if (exchange.trust() == Trust::kNone) return exchange.refuse(sa_status::kInvalidRequest);
  const DeviceQuery<PKeyTableRecord> query{exchange};
  for (const Directory::Entry& entry : query.nodes()) {
    if (!entry.node.is_switch()) continue;
    exchange.spend(1);
    if (!switch_keys.fetch(exchange.directory().share(entry.node))) exchange.postpone();
  }
  if (exchange.is_postponed()) return;
  list_port_tables<PKeyTableRecord>(
      exchange,
      [&switch_keys](NodeRef ref, const Node& node, PortNum number, const Port& port, auto offer) {
        const bool is_known = &port == &node.end_port() || !port.pkeys.empty();
        const auto fetched = is_known ? std::vector<PKey>{} : switch_keys.of(ref, number);
        const auto keys = is_known ? pkeys_of(port) : std::span{fetched};
        for (std::size_t block = 0; block < pkey_block_count(keys.size()); ++block) {
          PKeyTableRecord record;
          PKeyTableRecord::kTable.put(record, encode_pkey_block(keys, block));
          offer(record.set(PKeyTableRecord::kBlock, static_cast<std::uint16_t>(block))
                    .set(PKeyTableRecord::kPort, number));
        }
      });
}

void list_sl_to_vl_tables(Exchange& exchange) {
  list_port_tables<SlToVlRecord>(
      exchange, [](NodeRef, const Node& node, PortNum output, const Port& port, auto offer) {
        SlToVlRecord record;
        SlToVlRecord::kTable.put(record, qos_or_zeros(port).sl_to_vl.bytes);
        if (!node.is_switch()) return offer(record);
        record.set(SlToVlRecord::kOutputPort, output);
        for (std::size_t input = 0; input < node.ports.size(); ++input) {
          offer(record.set(SlToVlRecord::kInputPort, PortNum{input}));
        }
      });
}

void list_arbitration_blocks(Exchange& exchange) {
  list_port_tables<VlArbitrationRecord>(
      exchange, [](NodeRef, const Node&, PortNum number, const Port& port, auto offer) {
        std::uint8_t block_number = 0;
        for (const VlArbitrationBlock& block : qos_or_zeros(port).arbitration) {
          VlArbitrationRecord record;
          VlArbitrationRecord::kTable.put(record, block.bytes);
          offer(record.set(VlArbitrationRecord::kPort, number)
                    .set(VlArbitrationRecord::kBlock, ++block_number));
        }
      });
}

void list_guid_blocks(Exchange& exchange, const Aliases& aliases) {
  DeviceQuery<GuidInfoRecord>{exchange}.run(
      [&aliases](Exchange& current, NodeRef, const Node& node, auto offer) {
        if (!current.sees(node)) return;
        for (unsigned block = 0; block < Aliases::block_count(node); ++block)
          offer(aliases.block_of(node, block));
      });
}

}  // namespace weft::sa
