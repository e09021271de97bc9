#include "model/performance_agent.hpp"

#include "weft/wire/class_port_info.hpp"

namespace weft::model {
namespace {

constexpr Bits kCounterSelect{16, 16};

/// The bit of CounterSelect that clears a counter, if there is one.
std::optional<std::size_t> select_bit(PortCounter counter, bool is_extended) {
  const std::size_t index = index_of(counter), data = index_of(PortCounter::kTransmitData);
  if (index >= data) return index - data + (is_extended ? 0 : 12);
  return !is_extended && counter <= PortCounter::kVl15Dropped ? std::optional{index} : std::nullopt;
}

ClassPortInfo performance_class_info(CounterWidths widths) {
  return ClassPortInfo{}
      .set(ClassPortInfo::kBaseVersion, 1)
      .set(ClassPortInfo::kClassVersion, 1)
      .set(ClassPortInfo::kCapabilityMask,
           performance::kHasTransmitWait |
               (widths >= CounterWidths::kExtended ? performance::kExtended : 0))
      .set(ClassPortInfo::kCapabilityMask2,
           widths == CounterWidths::kWide ? performance::kWideErrors : 0);
}

}  // namespace

std::uint16_t serve_performance(Fabric& fabric, PortId end, Mad& mad) {
  Device& device = fabric.device(end.device);
  std::uint8_t* data = mad.bytes.data() + performance::kDataOffset;
  const auto attribute = static_cast<std::uint16_t>(mad.get(Mad::kAttribute));
  const bool is_set = mad.get(Mad::kMethod) == Method::kSet;
  const bool is_extended = attribute == performance::kPortCountersExtended;
  const std::uint64_t number = performance::kPortSelect.read(data);
  const std::uint64_t cleared = is_set ? kCounterSelect.read(data) : 0;
  ++(is_set ? fabric.counters.performance.sets : fabric.counters.performance.gets);
  fabric.counters.last_performance = fabric.now();
  if (!fabric.counters.first_performance) fabric.counters.first_performance = fabric.now();
  std::fill(data, mad.bytes.data() + mad.bytes.size(), 0);
  if (mad.get(Mad::kClassVersion) != 1) return mad_status::kBadVersion;
  if (attribute == performance::kClassPortInfo) {
    std::ranges::copy(performance_class_info(device.counter_widths).bytes, data);
    return mad_status::kOk;
  }
  if (is_extended ? device.counter_widths < CounterWidths::kExtended
                  : attribute != performance::kPortCounters)
    return mad_status::kBadAttribute;
  if (number >= device.ports.size() || (!device.is_switch() && number != end.number))
    return mad_status::kBadField;

  performance::kPortSelect.write(data, number);
  for (auto& [counter, count] : device.ports[number].counters) {
    const CounterLayout& layout = kCounterLayouts[index_of(counter)];
    const Bits field = is_extended ? layout.wide() : layout.narrow;
    const bool is_data = counter >= PortCounter::kTransmitData;
    if (field.width == 0 ||
        (is_extended && !is_data && device.counter_widths != CounterWidths::kWide))
      continue;
    if (const auto bit = select_bit(counter, is_extended); bit && (cleared >> *bit & 1) != 0)
      count.set(0, fabric.now());
    const std::uint64_t value = count.at(fabric.now());
    const bool wraps = is_data && device.counter_widths == CounterWidths::kWrapping;
    field.write(data, wraps ? value : std::min(value, UINT64_MAX >> (64 - field.width)));
  }
  return mad_status::kOk;
}

}  // namespace weft::model
