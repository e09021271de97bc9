#include "sa/rig.hpp"

#include "weft/fabric/lid_assignment.hpp"
#include "weft/routing/pass.hpp"

namespace weft::sa_test {

std::size_t Sent::count() const {
  const std::size_t stride = 8 * header().get(SaHeader::kAttributeOffset);
  return stride == 0 ? 0 : (bytes.size() - SaHeader::kSize) / stride;
}

Rig::Rig()
    : left{fabric.add_switch("left", 8)},
      spine{fabric.add_switch("spine", 20)},
      right{fabric.add_switch("right", 8)},
      anna{fabric.add_host("anna")},
      bert{fabric.add_host("bert")},
      cleo{fabric.add_host("cleo")},
      dirk{fabric.add_host("dirk")},
      sa{{*this, *this, loop_, workers_}, *this, [this](Duration wait) {
           latencies.push_back(wait);
         }} {
  for (const auto& [one, other] : {std::pair{left, spine},
                                   {right, spine},
                                   {anna, left},
                                   {bert, left},
                                   {cleo, right},
                                   {dirk, right}}) {
    fabric.link(one, other);
  }
}

void Rig::publish() {
  for (const LidGrant& grant : assign_lids(fabric.current(), {}, options.lids).grants) {
    fabric.edit(grant.node).lid = grant.lid;
    fabric.edit(grant.node).lmc = grant.lmc;
    (*lid_book_)[node(grant.node).port_guid()] = {grant.lid, grant.lid};
  }
  const auto pass = route(std::make_shared<const Topology>(fabric.snapshot()), options.routing);
  ASSERT_TRUE(pass) << pass.error().message;
  publish(std::make_shared<const Routes>(pass->routes));
}

void Rig::publish(RoutesPtr tables, SmState state) {
  routes = std::move(tables);
  const SmInfo self =
      SmInfo{}.set(SmInfo::kGuid, node(anna).port_guid()).set(SmInfo::kState, state);
  sa.observer().on_view(std::make_shared<const SubnetView>(SubnetView{
      .topology = std::make_shared<const Topology>(fabric.snapshot()),
      .routes = routes,
      .options = std::make_shared<const Options>(options),
      .managers = {self},
      .lid_book = lid_book_,
  }));
  clock.run_for(100ms);
}

void Rig::set_pkeys(NodeRef host, const std::vector<PKey>& keys) {
  Port& port = fabric.edit(host).ports.front();
  port.pkeys = keys;
  port.pkeys.resize(64);
  fabric.edit(port.peer).port(port.peer_port).pkeys = keys;
}

Mad mad_for(const Ask& ask) {
  Mad mad = Mad::from(SaHeader::request(ask.method, ask.attribute)
                          .set(SaHeader::kTransactionId, ask.transaction)
                          .set(SaHeader::kModifier, ask.modifier)
                          .set(SaHeader::kSmKey, ask.key)
                          .set(SaHeader::kComponentMask, ask.mask)
                          .bytes);
  std::copy(ask.record.begin(), ask.record.end(), mad.bytes.begin() + SaHeader::kSize);
  return mad;
}

void Rig::deliver(std::span<const std::uint8_t> bytes, const MadAddress& from) {
  receiver_({.bytes = bytes, .from = from});
}

std::uint64_t Rig::tell(NodeRef from, Ask ask) {
  if (ask.transaction == 0) ask.transaction = 0xABCD'0000'0000'0000 + ++transactions_;
  MadAddress address{.lid = lid(from), .queue_pair = 1};
  if (ask.claimed_gid) address.global = GlobalRoute{.gid = *ask.claimed_gid};
  deliver(mad_for(ask).bytes, address);
  return ask.transaction;
}

Sent Rig::ask(NodeRef from, const Ask& ask) {
  const std::size_t first = sent.size();
  const std::uint64_t transaction = tell(from, ask);
  clock.run_for(50ms);
  for (std::size_t at = first; at < sent.size(); ++at) {
    if (sent[at].header().get(SaHeader::kTransactionId) == transaction) return sent[at];
  }
  return {};
}

Sent Rig::table(NodeRef from, SaAttribute attribute, SecretKey key) {
  return ask(from, {.method = Method::kGetTable, .attribute = attribute, .key = key});
}

Sent Rig::path(NodeRef from, NodeRef to, PathRecord record, ComponentMask mask) {
  record.set(PathRecord::kSourceLid, lid(from)).set(PathRecord::kDestinationLid, lid(to));
  mask |= path_component::kSourceLid | path_component::kDestinationLid;
  return ask(from, {Method::kGet, SaAttribute::kPathRecord, mask, record.bytes});
}

std::vector<Sent> Rig::take_reports() {
  clock.run_for(1s);
  std::erase_if(
      sent, [](const Sent& mad) { return mad.header().get(SaHeader::kMethod) != Method::kReport; });
  return std::exchange(sent, {});
}

bool Rig::send(std::span<const std::uint8_t> mad, const MadAddress& to, Delivery delivery) {
  const auto header = SaHeader::from(mad);
  const std::pair name{to.lid, header.get(SaHeader::kTransactionId)};
  if (header.get(SaHeader::kIsResponse) && held_by_kernel.contains(name)) return false;
  if (header.get(SaHeader::kStatus) == mad_status::kBusy) {  // a host that has its answer drops it
    tests_sent.insert(name.second);
    return true;
  }
  if (deaf.contains(to.lid)) {
    if (header.get(SaHeader::kRmppFlags) != 0) held_by_kernel[name] = mad.size();
  } else if (header.get(SaHeader::kMethod) == Method::kReport) {
    loop_.post_after(50us, [this, header, to] {
      deliver(SaHeader{header}.set(SaHeader::kIsResponse, true).bytes, to);
    });
  }
  sent.push_back({{mad.begin(), mad.end()}, to, delivery});
  return true;
}

void Rig::read_pkey_blocks(NodeRef, std::span<const std::uint32_t> modifiers,
                           const BlockReader& reader) {
  pkey_reads += modifiers.size();
  if (!switches_answer) return;
  for (const std::uint32_t modifier : modifiers) {
    loop_.post_after(3ms, [=] {
      reader(modifier, {0x80, static_cast<std::uint8_t>(modifier >> 16)});
    });
  }
}

void Rig::want_block(NodeRef ref, AttributeId attribute, std::uint32_t modifier,
                     const SmpData& data) {
  if (attribute == AttributeId::kGuidInfo) guid_blocks[{ref, modifier}] = data;
}

}  // namespace weft::sa_test
