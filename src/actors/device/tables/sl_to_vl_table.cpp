#include "actors/device/tables/sl_to_vl_table.hpp"

#include "actors/device/device_actor.hpp"
#include "weft/fabric/port_settings.hpp"

namespace weft {
namespace {

constexpr Table::Kind kSlToVlKind{"SL-to-VL tables", AttributeId::kSlToVlTable, SweepStep::kTables};
// In a modifier, on switches that offer it: for every input port at once.
constexpr std::uint32_t kAllInputPorts = 1U << 17;

PortRole role_of(const Node& node, std::size_t position) {
  if (node.is_switch()) return position == 0 ? PortRole::kSwitchPort0 : PortRole::kSwitchExternal;
  return node.info.get(NodeInfo::kNodeType) == NodeType::kRouter ? PortRole::kRouter
                                                                 : PortRole::kAdapter;
}

bool has_sl_map(const Port& port, PortRole role) {
  return role == PortRole::kSwitchExternal ? port.info.get(PortInfo::kVlCap) > 1
                                           : port.info.has(capability::kSlMapping);
}

}  // namespace

SlToVlTables::SlToVlTables(DeviceActor& device) : Table{device, kSlToVlKind} {}

void SlToVlTables::start(SweepStep step) {
  is_unmanaged() ? resize(0, State::kUnused) : Table::start(step);
}

void SlToVlTables::forget() {
  resize(0, State::kUnused);
  planned_.clear();
  for (Port& port : device_.edit_node().ports) port.qos.reset();
}

void SlToVlTables::plan() {
  const Node& node = device_.node();
  const bool maps_all_inputs = context().options().ports.use_optimized_slvl &&
                               (node.switch_info.get(SwitchInfo::kOptimizedSlToVl) & 1) != 0;
  const auto blocks = static_cast<Block>(maps_all_inputs ? 1 : node.ports.size());
  if (std::exchange(blocks_per_port_, blocks) != blocks) resize(0, State::kUnused);
  resize(node.ports.size() * blocks, State::kUnused);
  planned_.resize(node.ports.size());
  for (std::size_t position = 0; position < node.ports.size(); ++position) plan_port(position);
  if (count(State::kUnknown) > 0) write(0, size());
}

void SlToVlTables::plan_port(std::size_t position) {
  const Node& node = device_.node();
  const Port& port = node.ports[position];
  const PortRole role = role_of(node, position);
  // A base port 0 sends nothing but management packets, and has no lane tables.
  if (role == PortRole::kSwitchPort0 && !node.switch_info.get(SwitchInfo::kEnhancedPort0)) return;
  const Port* far = device_.far_end(node.number_of(position));
  const auto first = static_cast<Block>(position * blocks_per_port_);
  if (far == nullptr && role != PortRole::kSwitchPort0) {
    // What a port without a link has confirmed stays, for the link's return.
    for (Block block = first; block < first + blocks_per_port_; ++block) {
      if (state(block) != State::kConfirmed) return mark(first, blocks_per_port_, State::kUnused);
    }
    return;
  }
  const Port linked{.operational_vls = device_.usable_lanes(node.number_of(position)),
                    .info = port.info};
  auto wanted = wanted_qos(context().options(), role, linked, context().settings.lanes);
  std::shared_ptr<const QosTables>& planned = planned_[position];
  if (!wanted || !has_sl_map(port, role)) {
    mark(first, blocks_per_port_, State::kUnused);
  } else if (state(first) == State::kUnused || planned->sl_to_vl != wanted->sl_to_vl) {
    mark(first, blocks_per_port_, State::kUnknown);
  }
  if (!wanted) return;
  if (!planned || *planned != *wanted) planned = std::move(wanted);
  if (port.qos != planned && state(first) != State::kRefused) {
    device_.edit_node().ports[position].qos = planned;
  }
}

std::uint32_t SlToVlTables::modifier(Block block) const {
  if (blocks_per_port_ < planned_.size()) return kAllInputPorts | block;
  return block % blocks_per_port_ << 8 | block / blocks_per_port_;
}

// One input port stands for all.
std::optional<std::uint32_t> SlToVlTables::read_modifier(Block block) const {
  return block % blocks_per_port_ == 0 ? std::optional{block / blocks_per_port_} : std::nullopt;
}

SmpData SlToVlTables::wanted(Block block) const {
  SmpData data{};
  std::ranges::copy(planned_[block / blocks_per_port_]->sl_to_vl.bytes, data.begin());
  return data;
}

bool SlToVlTables::take_read(Block block, const SmpData* found) {
  return found != nullptr &&
         SlToVlTable::from(*found) == planned_[block / blocks_per_port_]->sl_to_vl;
}

// The SA must not promise an SL on the strength of a table that the port does not hold.
void SlToVlTables::on_refusal(Block block) {
  device_.edit_node().ports[block / blocks_per_port_].qos.reset();
}

void SlToVlTables::on_drift(Block block) {
  mark(block, blocks_per_port_, State::kUnknown);
  Table::on_drift(block);
}

}  // namespace weft
