#include "actors/device/device_actor.hpp"

#include "actors/discovery/inventory.hpp"
#include "weft/base/text.hpp"
#include "weft/fabric/link_settings.hpp"

namespace weft {

Node& DeviceActor::edit_node() {
  context_.on_edit(*this);
  return node_;
}

std::optional<DrPath> DeviceActor::path() const {
  std::array<std::uint8_t, DrPath::kMaxHops> exits;
  std::size_t first = exits.size();
  for (const Standing* at = &standing_; at->parent != nullptr; at = &at->parent->standing_) {
    if (first == 0) return std::nullopt;
    exits[--first] = at->parent_port.value();
  }
  return DrPath{std::span{exits}.subspan(first)};
}

std::size_t DeviceActor::depth() const {
  std::size_t hops = 0;
  for (const DeviceActor* at = standing_.parent; at != nullptr; at = at->standing_.parent) ++hops;
  return hops;
}

bool DeviceActor::is_behind_doubted_cable() const {
  for (const Standing* at = &standing_; at->parent != nullptr; at = &at->parent->standing_) {
    if (!at->parent->cable(at->parent_port).identified) return true;
  }
  return false;
}

std::string DeviceActor::label() const {
  const auto& names = context_.options().node_names;
  const auto name = names.find(node_.node_guid());
  const auto route = path();
  return fmt::format("\"{}\" ({}{})",
                     printable(name == names.end() ? node_.description : name->second), guid(),
                     standing_.present && route ? ", path " + route->to_string() : "");
}

const DeviceActor* DeviceActor::peer(PortNum port) const {
  return context_.inventory.find(node_.port(port).peer);
}

const Port* DeviceActor::far_end(PortNum port) const {
  const DeviceActor* far = peer(port);
  return far != nullptr ? &far->node_.port(node_.port(port).peer_port) : nullptr;
}

// A port with no link to agree on lanes over keeps those that it has.
std::uint8_t DeviceActor::usable_lanes(PortNum port) const {
  const Port& own = node_.port(port);
  const DeviceActor* far = peer(port);
  if (far == nullptr)
    return std::clamp<std::uint8_t>(own.info.get(PortInfo::kOperationalVls), 1, 5);
  return weft::usable_lanes({node_, own}, {far->node_, far->node_.port(own.peer_port)},
                            context_.options().ports);
}

PushedTable* DeviceActor::pushed_table(AttributeId attribute) {
  return attribute == AttributeId::kGuidInfo ? &guids_ : nullptr;
}

std::uint8_t DeviceActor::enrol(SmpHandler& handler) {
  handlers_.push_back(&handler);
  return static_cast<std::uint8_t>(handlers_.size() - 1);
}

void DeviceActor::arrive(const NodeInfo& info, SecretKey working_key, const Node* recalled) {
  if (info.get(NodeInfo::kPortGuid) != guid()) {
    node_ = {};
    clear_pushed_tables();
  }
  edit_node().info = info;
  node_.switch_info = {};
  node_.ports.assign(standing_.cables.size(), {});
  sender_.restart();
  sender_.set_m_key(working_key);
  for (SmpHandler* each : handlers_) each->on_arrival();
  forget_tables();
  if (recalled != nullptr) return recall(*recalled);
  read_everything(Purpose::kReading);
  node_reader_.read_description(Purpose::kReading);
}

// Its links and its LID are the inventory's to give.
void DeviceActor::recall(const Node& recalled) {
  node_.description = recalled.description;
  node_.switch_info = recalled.switch_info;
  node_.ports = recalled.ports;
  for (Port& port : node_.ports) {
    port.peer = {};
    port.peer_port = {};
    port.avoided = Avoidance::kNone;
  }
  for (SmpHandler* each : handlers_) each->on_recall();
}

void DeviceActor::resume() {
  sender_.restart();
  read_everything(Purpose::kReading);
  if (!standing_.complete) node_reader_.read_description(Purpose::kReading);
  for (Table* table : tables_) table->catch_up();
}

void DeviceActor::start(SweepStep step) {
  for (SmpHandler* each : handlers_) each->start(step);
}

void DeviceActor::audit() {
  read_everything(Purpose::kPeriodic);
  for (SmpHandler* each : handlers_) each->audit();
}

void DeviceActor::forget_tables() {
  for (SmpHandler* each : handlers_) each->forget();
  raise({DeviceEvent::Kind::kTablesUnknown});
}

void DeviceActor::clear_pushed_tables() {
  for (const AttributeId attribute :
       {AttributeId::kGuidInfo, AttributeId::kMulticastForwardingTable}) {
    if (PushedTable* table = pushed_table(attribute)) table->clear();
  }
}

void DeviceActor::retry_refused_blocks() {
  for (Table* table : tables_) table->retry_refused();
  port_writer_.retry_refused();
}

const Table* DeviceActor::refused_vital_table() const {
  if (!has_refused_) return nullptr;
  const auto found = std::ranges::find_if(
      tables_, [](const Table* table) { return table->is_refused() && table->is_vital(); });
  return found != tables_.end() ? *found : nullptr;
}

const Table* DeviceActor::unconfirmed_vital_table() const {
  const auto found = std::ranges::find_if(
      tables_, [](const Table* table) { return !table->is_confirmed() && table->is_vital(); });
  return found != tables_.end() ? *found : nullptr;
}

}  // namespace weft
