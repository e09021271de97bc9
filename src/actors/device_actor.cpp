#include "actors/device_actor.hpp"

#include <algorithm>

#include "actors/inventory.hpp"
#include "actors/key_ring.hpp"
#include "weft/base/text.hpp"

namespace weft {
namespace {

std::string describe_smp_failure(const Smp& smp, const SmpReply& reply) {
  const std::string request =
      fmt::format("{}(attribute {:#x}, modifier {:#x})", smp.method == Method::kSet ? "Set" : "Get",
                  static_cast<unsigned>(smp.attribute), smp.modifier);
  return reply.end == SmpReply::End::kRefused
             ? fmt::format("refused {} with status {:#06x}", request, reply.status)
             : fmt::format("did not answer {}; it may be hung, or protected by an unknown M_Key",
                           request);
}

}  // namespace

DeviceActor::DeviceActor(DeviceContext& context, NodeRef ref)
    : context_{context}, ref_{ref}, chores_{context.workload} {}

Node& DeviceActor::edit_node() {
  context_.inventory.mark_unpublished(*this);
  return node_;
}

std::optional<DrPath> DeviceActor::path() const {
  std::array<std::uint8_t, DrPath::kMaxHops> exits;
  std::size_t first = exits.size();
  for (const DeviceActor* at = this; at->standing.parent != nullptr; at = at->standing.parent) {
    if (first == 0) return std::nullopt;
    exits[--first] = at->standing.parent_port.value();
  }
  return DrPath{std::span{exits}.subspan(first)};
}

std::size_t DeviceActor::depth() const {
  std::size_t hops = 0;
  for (const DeviceActor* at = standing.parent; at != nullptr; at = at->standing.parent) ++hops;
  return hops;
}

std::string DeviceActor::label() const {
  const auto& names = context_.options->node_names;
  const auto name = names.find(node_.node_guid());
  const auto route = path();
  return fmt::format(
      "\"{}\" ({}{})", printable(name == names.end() ? node_.description : name->second),
      node_.port_guid(), standing.present && route ? ", path " + route->to_string() : "");
}

void DeviceActor::arrive(const NodeInfo& info, SecretKey working_key) {
  const bool returns = info.get(NodeInfo::kPortGuid) == node_.port_guid();
  if (!returns) {
    node_ = {};
    forget_wanted_blocks();
  }
  edit_node().info = info;
  node_.switch_info = {};
  node_.ports.assign(ref_.is_switch() ? info.get(NodeInfo::kPortCount) + 1U : 1U, {});
  tracks_.assign(node_.ports.size(), {});
  failure_.clear();
  m_key_ = working_key;
  reset();
  forget_tables();
  read_everything(Purpose::kReading);
  queue(Purpose::kReading, Chore::kReadDescription);
}

void DeviceActor::depart() {
  drop_chores();
  if (context_.election != nullptr) context_.election->on_manager_gone(*this);
}

void DeviceActor::resume() {
  failure_.clear();
  read_everything(Purpose::kReading);
  if (!standing.complete) queue(Purpose::kReading, Chore::kReadDescription);
  send_unconfirmed_blocks();
  report_drift();
}

void DeviceActor::drop_chores() {
  ++life_;
  chores_.clear();
  SmpPipeline::abandon(*this);
  for (WantedBlock& block : blocks_) block.pending = false;
}

void DeviceActor::queue(Purpose purpose, Chore chore, std::uint32_t first, std::size_t count) {
  if (!standing.present || !failure_.empty() || count == 0) return;
  chores_.add({purpose, chore, first}, static_cast<std::uint32_t>(count));
  context_.pipeline.wake(*this, urgency_of(purpose));
}

void DeviceActor::queue_for_each_port(Purpose purpose, Chore chore) {
  queue(purpose, chore, own_port().value(), node_.ports.size());
}

void DeviceActor::read_port(PortNum port, Purpose purpose) {
  queue(purpose, Chore::kReadPort, port.value());
}

void DeviceActor::read_everything(Purpose purpose) { read_port(own_port(), purpose); }

void DeviceActor::report_drift() { context_.inventory.mark_unconfigured(*this); }

bool DeviceActor::next_smp(Urgency urgency, Smp& smp) {
  for (const Purpose purpose : {Purpose::kReading, Purpose::kWriting, Purpose::kBlocks,
                                Purpose::kPatrol, Purpose::kAside}) {
    if (urgency_of(purpose) != urgency) continue;
    while (const std::optional<Item> item = chores_.take(purpose)) {
      if (build(*item, smp)) return true;
      finish(*item);
    }
  }
  return false;
}

bool DeviceActor::renew_smp(Smp& smp) { return build(Item::of(smp.tag), smp); }

bool DeviceActor::build(Item item, Smp& smp) {
  const bool overtaken = context_.planned_revision != context_.inventory.revision();
  if (item.purpose == Purpose::kWriting && overtaken) return false;
  smp.tag = item.tag();
  if (!compose(item, smp)) return false;
  const std::optional<DrPath> route = path_now(smp);
  if (!route) return false;
  smp.path = *route;
  smp.m_key = key_for_attempt(smp.attempt);
  return smp.method == Method::kGet || context_.may_write || item.chore == Chore::kSendSmCommand;
}

std::optional<DrPath> DeviceActor::path_now(const Smp& smp) const {
  const Item item = Item::of(smp.tag);
  if (item.chore != Chore::kConfirmLink) return path();
  // The check comes in through the link itself, and is this device's load all the same.
  const Port& port = node_.port(PortNum{item.index});
  const DeviceActor* neighbour = context_.inventory.find(port.peer);
  const auto route = neighbour != nullptr ? neighbour->path() : std::nullopt;
  return route ? route->through(port.peer_port) : std::nullopt;
}

SecretKey DeviceActor::key_for_attempt(std::uint32_t attempt) const {
  if (attempt == 0) return m_key_;
  return key_to_try(
      {m_key_, context_.options->keys.m_key, stored_key(*context_.stored_keys, node_.port_guid())},
      attempt);
}

void DeviceActor::on_smp_end(const Smp& smp, const SmpReply& reply) {
  const Item item = Item::of(smp.tag);
  const std::uint32_t life = life_;
  // Only a Set proves a key: a Get may be answered whatever it carries.
  if (reply.answered() && smp.attempt > 0 && smp.method == Method::kSet) m_key_ = smp.m_key;
  if (reply.end != SmpReply::End::kWithdrawn) complete(item, smp, reply);
  if (life == life_) finish(item);
}

void DeviceActor::finish(Item item) {
  chores_.finish(item.purpose);
  if (item.purpose == Purpose::kReading && !is_reading()) {
    context_.discovery->on_read(*this);
  }
}

bool DeviceActor::compose_get(Smp& smp, AttributeId attribute, std::uint32_t modifier) {
  smp.method = Method::kGet;
  smp.attribute = attribute;
  smp.modifier = modifier;
  return true;
}

bool DeviceActor::compose_set(Smp& smp, AttributeId attribute, std::uint32_t modifier,
                              std::span<const std::uint8_t> data) {
  compose_get(smp, attribute, modifier);
  smp.method = Method::kSet;
  std::copy(data.begin(), data.end(), smp.data.begin());
  return true;
}

bool DeviceActor::require_answer(const Smp& smp, const SmpReply& reply) {
  if (reply.answered()) return true;
  failure_ = describe_smp_failure(smp, reply);
  drop_chores();
  context_.discovery->on_failure(*this);
  return false;
}

bool DeviceActor::expect_answer(const Smp& smp, const SmpReply& reply) {
  if (reply.end != SmpReply::End::kRefused) return require_answer(smp, reply);
  context_.problems.raise(
      {Topic::kTables, node_.port_guid(), PortNum{static_cast<unsigned>(smp.attribute)}},
      fmt::format("ERR 3111: {} refused attribute {:#x} with status {:#06x}", label(),
                  static_cast<unsigned>(smp.attribute), reply.status));
  return false;
}

bool DeviceActor::compose(Item item, Smp& smp) {
  const PortNum port{item.index};
  switch (item.chore) {
    case Chore::kReadDescription:
      return compose_get(smp, AttributeId::kNodeDescription);
    case Chore::kReadPort:
      return compose_get(smp, AttributeId::kPortInfo, port_modifier(port));
    case Chore::kConfirmLink:
      return confirms_link(port) && compose_get(smp, AttributeId::kNodeInfo);
    case Chore::kReadSmInfo:
      smp.data = context_.election->sm_info_for(node_.port_guid(), Method::kGet);
      return compose_get(smp, AttributeId::kSmInfo);
    case Chore::kSendSmCommand:
      return compose_set(smp, AttributeId::kSmInfo, item.index,
                         context_.election->sm_info_for(node_.port_guid(), Method::kSet));
    case Chore::kReadPKeys:
      return compose_get(smp, AttributeId::kPKeyTable, item.index);
    case Chore::kPlanPKeys:
      plan_pkeys();
      return false;
    case Chore::kWritePKeys:
      return compose_pkeys(item.index, smp);
    case Chore::kPlanQos:
      plan_qos(port);
      return false;
    case Chore::kWriteSlToVl:
    case Chore::kWriteArbitration:
    case Chore::kAuditSlToVl:
      return compose_qos(item, smp);
    case Chore::kWriteBlock:
    case Chore::kAuditBlock: {
      if (item.index >= blocks_.size()) return false;
      const WantedBlock& block = blocks_[item.index];
      return item.chore == Chore::kWriteBlock
                 ? compose_set(smp, block.attribute, block.modifier, block.data)
                 : block.confirmed && compose_get(smp, block.attribute, block.modifier);
    }
    default:
      return compose_port_set(item.chore, port, smp);
  }
}

void DeviceActor::complete(Item item, const Smp& smp, const SmpReply& reply) {
  switch (item.chore) {
    case Chore::kReadDescription:
      if (expect_answer(smp, reply)) {
        std::string text{reply.data.begin(), std::find(reply.data.begin(), reply.data.end(), 0)};
        if (text != node_.description) {
          edit_node().description = std::move(text);
          context_.inventory.note_news();
        }
      }
      return;
    case Chore::kReadPort:
      return complete_port_read(item, smp, reply);
    case Chore::kConfirmLink:
      return complete_link_check(PortNum{item.index}, reply);
    case Chore::kReadSmInfo:
      return context_.election->on_sm_info(*this, reply);
    case Chore::kSendSmCommand:
      return context_.election->on_sm_command_sent(static_cast<SmCommand>(item.index), reply);
    case Chore::kReadPKeys:
    case Chore::kWritePKeys:
      if (require_answer(smp, reply)) take_pkeys(item, smp, reply);
      return;
    case Chore::kWriteSlToVl:
    case Chore::kWriteArbitration:
    case Chore::kAuditSlToVl:
      return complete_qos(item, smp, reply);
    case Chore::kWriteBlock:
    case Chore::kAuditBlock:
      return complete_block(item, smp, reply);
    default:
      return complete_port_set(item, smp, reply);
  }
}

}  // namespace weft
