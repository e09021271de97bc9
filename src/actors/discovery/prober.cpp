#include "actors/discovery/prober.hpp"

#include "weft/state/keys/key_ring.hpp"

namespace weft {

std::uint64_t Prober::Probe::tag() const {
  return std::uint64_t{from.index} << 32 | static_cast<unsigned>(from.kind) << 28 |
         unsigned{port.value()} << 20 | unsigned{serial} << 4 | static_cast<unsigned>(purpose);
}

Prober::Probe Prober::Probe::of(std::uint64_t tag) {
  return {{static_cast<NodeRef::Kind>(tag >> 28 & 0xF), static_cast<std::uint32_t>(tag >> 32)},
          PortNum{tag >> 20},
          static_cast<std::uint16_t>(tag >> 4),
          static_cast<Purpose>(tag & 0xF)};
}

void Prober::probe_local_port() { add({}); }

void Prober::probe(DeviceActor& from, PortNum port, Purpose purpose) {
  if (from.cable(port).probe != 0) return;
  if (++serial_ == 0) ++serial_;
  inventory_.set_probe(from, port, serial_);
  const Probe probe{from.ref(), port, serial_, purpose};
  // A host that is known to be slow is asked in its own turn, or the retries would swamp it.
  DeviceActor* peer = inventory_.peer(from, port);
  if (peer == nullptr || !peer->sender().last_answer_was_late() || peer->sender().is_silent() ||
      peer->ref().is_switch() || peer->is_local()) {
    return add(probe);
  }
  peer->queries().ask({.purpose = purpose,
                       .attribute = AttributeId::kNodeInfo,
                       .on_reply = [this, probe](DeviceActor& asked, const SmpReply& reply) {
                         conclude(probe, reply, asked.sender().m_key());
                       }});
}

void Prober::add(const Probe& probe) {
  const Urgency urgency = urgency_of(probe.purpose);
  waiting_[static_cast<std::size_t>(urgency)].push_back(probe);
  if (open_[static_cast<std::size_t>(probe.purpose)]++ == 0) context_.workload.enter(probe.purpose);
  context_.pipeline.wake(*this, urgency);
}

void Prober::clear() {
  SmpPipeline::abandon(*this);
  waiting_ = {};
  doubters_.clear();
  for (std::size_t purpose = 0; purpose < kPurposes; ++purpose) {
    if (std::exchange(open_[purpose], 0) > 0)
      context_.workload.leave(static_cast<Purpose>(purpose));
  }
}

DeviceActor* Prober::asker(const Probe& probe) const {
  DeviceActor* from = inventory_.find(PortRef{probe.from, probe.port});
  return from != nullptr && from->cable(probe.port).probe == probe.serial ? from : nullptr;
}

bool Prober::next_smp(Urgency urgency, Smp& smp) {
  for (auto& waiting = waiting_[static_cast<std::size_t>(urgency)]; !waiting.empty();) {
    const Probe probe = waiting.front();
    waiting.pop_front();
    smp.tag = probe.tag();
    if (renew_smp(smp)) return true;
    on_smp_end(smp, {SmpReply::End::kWithdrawn});
  }
  return false;
}

bool Prober::renew_smp(Smp& smp) {
  const std::optional<DrPath> path = path_now(smp);
  if (!path) return false;
  smp.attribute = AttributeId::kNodeInfo;
  smp.path = *path;
  smp.m_key = key_for(Probe::of(smp.tag), smp.attempt);
  return true;
}

std::optional<DrPath> Prober::path_now(const Smp& smp) const {
  const Probe probe = Probe::of(smp.tag);
  if (!probe.from) return DrPath{};
  const DeviceActor* from = asker(probe);
  const auto path = from != nullptr ? from->path() : std::nullopt;
  return path ? path->through(probe.port) : std::nullopt;
}

// At protection level 2 even NodeInfo needs the key, so it is looked up by the cable.
SecretKey Prober::key_for(const Probe& probe, std::uint32_t attempt) const {
  const KeyBook& book = *context_.settings.stored_keys;
  const KeyOptions& options = context_.options().keys;
  if (book.m_keys.empty() && !options.m_key_per_port) return options.m_key;
  const DeviceActor* from = asker(probe);
  Guid expected = context_.settings.local_port;
  if (from != nullptr) {
    const auto cable = book.neighbors.find({from->guid(), probe.port});
    expected = cable != book.neighbors.end() ? cable->second.port_guid : Guid{};
  }
  const Guid nearby = from != nullptr       ? from->guid()
                      : book.m_keys.empty() ? Guid{}
                                            : book.m_keys.begin()->first;
  return key_to_try(options, book, expected, stored_key(options, book, expected), attempt,
                    stored_key(options, book, nearby));
}

void Prober::on_smp_end(const Smp& smp, const SmpReply& reply) {
  const Probe probe = Probe::of(smp.tag);
  if (--open_[static_cast<std::size_t>(probe.purpose)] == 0) context_.workload.leave(probe.purpose);
  conclude(probe, reply, smp.m_key);
}

// It proves nothing, but may be the only sign that a cable which carries SMPs has been moved.
void Prober::take_outdated_answer(const Probe& probe, const NodeInfo& info) {
  DeviceActor* named = as_switch(inventory_.find(info.get(NodeInfo::kPortGuid)));
  const PortNum arrival = info.get(NodeInfo::kLocalPort);
  if (named == nullptr || !named->has_port(arrival) || !named->cable(arrival).identified) return;
  const Port& port = named->node().port(arrival);
  if (PortRef{port.peer, port.peer_port} == PortRef{probe.from, probe.port}) return;
  // Two links that doubted each other anew would never be probed to the end.
  if (!doubters_.emplace(probe.from, probe.port).second) return;
  named->raise({DeviceEvent::Kind::kLinkDoubted, arrival});
  // The cable may be any on the way to it.
  for (const Standing* at = &named->standing(); at->parent != nullptr;
       at = &at->parent->standing()) {
    at->parent->raise({DeviceEvent::Kind::kLinkDoubted, at->parent_port});
  }
}

void Prober::conclude(const Probe& probe, const SmpReply& reply, SecretKey key) {
  DeviceActor* from = asker(probe);
  if (from != nullptr) inventory_.set_probe(*from, probe.port, 0);
  if (from == nullptr && probe.from) {
    return reply.answered() ? take_outdated_answer(probe, NodeInfo::from(reply.data)) : void();
  }
  doubters_.erase({probe.from, probe.port});
  context_.events.handle([&] { report_(from, probe.port, reply, key); });
}

}  // namespace weft
