#include <fmt/format.h>

#include <array>

#include "config/policy/words.hpp"
#include "weft/base/text.hpp"
#include "weft/config/qos.hpp"

namespace weft {
namespace {

enum class QosKeyName : std::uint8_t { kMaxVls, kHighLimit, kVlarbHigh, kVlarbLow, kSl2vl };

constexpr std::array<std::string_view, 5> kQosKeyNames{"max_vls", "high_limit", "vlarb_high",
                                                       "vlarb_low", "sl2vl"};
constexpr std::array<std::pair<std::string_view, QosTableKeys QosTableSettings::*>, 5> kQosKeyKinds{
    {{"qos_", &QosTableSettings::general},
     {"qos_ca_", &QosTableSettings::adapter},
     {"qos_sw0_", &QosTableSettings::switch_port0},
     {"qos_swe_", &QosTableSettings::switch_external},
     {"qos_rtr_", &QosTableSettings::router}}};
constexpr std::string_view kUnsetQosValue = "(null)";

struct QosKey {
  QosTableKeys QosTableSettings::*kind;
  QosKeyName name;
};

std::optional<QosKey> find_qos_key(std::string_view key) {
  const auto& keys = QosTableSettings::keys();
  for (std::size_t index = 0; index < keys.size(); ++index) {
    if (!equals_ignoring_case(keys[index], key)) continue;
    return QosKey{kQosKeyKinds[index / kQosKeyNames.size()].second,
                  static_cast<QosKeyName>(index % kQosKeyNames.size())};
  }
  return std::nullopt;
}

Result<std::vector<LaneWeight>> read_arbitration(std::string_view text) {
  constexpr std::size_t kMost = 2 * VlArbitrationBlock::kEntries;
  std::vector<LaneWeight> entries;
  for (const std::string_view piece : split(text, ",")) {
    if (entries.size() == kMost) return fail("more than {} entries", kMost);
    const auto pair = policy_words::cut_at(piece, ':');
    if (!pair.found) return fail("expected VL:weight, not {}", policy_words::shown(trim(piece)));
    LaneWeight& entry = entries.emplace_back();
    auto read = policy_words::read_number(entry.lane, pair.left, "a VL", 0, 14);
    if (read) read = policy_words::read_number(entry.weight, pair.right, "a weight", 0, 255);
    if (!read) return read.error();
  }
  if (entries.empty()) return fail("expected VL:weight pairs, such as 0:64,1:192");
  return entries;
}

// Service levels that the list does not reach use VL 0.
Result<SlToVlTable> read_sl_to_vl(std::string_view text) {
  const auto pieces = split(text, ", \t");
  if (pieces.empty() || pieces.size() > 16) return fail("expected a VL for each of 16 SLs");
  SlToVlTable table;
  for (unsigned level = 0; level < pieces.size(); ++level) {
    const auto lane = policy_words::number(pieces[level], "a VL", 0, SlToVlTable::kDrop);
    if (!lane) return lane.error();
    table.set(SlToVlTable::lane_of(level), static_cast<std::uint8_t>(*lane));
  }
  return table;
}

template <class Target, class Value>
Result<> store_qos_value(std::optional<Target>& target, bool unset, Result<Value> value) {
  if (unset) {
    target.reset();
    return {};
  }
  if (!value) return value.error();
  target = static_cast<Target>(std::move(*value));
  return {};
}

std::string arbitration_text(const std::optional<std::vector<LaneWeight>>& entries) {
  if (!entries) return std::string{kUnsetQosValue};
  std::string text;
  for (const LaneWeight entry : *entries) {
    text += fmt::format("{}{}:{}", text.empty() ? "" : ",", entry.lane, entry.weight);
  }
  return text;
}

std::string sl_to_vl_text(const std::optional<SlToVlTable>& table) {
  if (!table) return std::string{kUnsetQosValue};
  std::array<unsigned, 16> lanes{};
  for (unsigned level = 0; level < 16; ++level) {
    lanes[level] = table->get(SlToVlTable::lane_of(level));
  }
  return fmt::format("{}", fmt::join(lanes, ","));
}

}  // namespace

const std::vector<std::string>& QosTableSettings::keys() {
  static const std::vector<std::string> all = [] {
    std::vector<std::string> keys;
    for (const auto& kind : kQosKeyKinds) {
      for (const auto name : kQosKeyNames) keys.push_back(fmt::format("{}{}", kind.first, name));
    }
    return keys;
  }();
  return all;
}

Result<> QosTableSettings::set(std::string_view key, std::string_view value) {
  const auto found = find_qos_key(key);
  if (!found) return fail("{} is not a QoS table key", policy_words::shown(key));
  QosTableKeys& keys = this->*found->kind;
  const bool unset = value == kUnsetQosValue;
  switch (found->name) {
    case QosKeyName::kMaxVls:
      return store_qos_value(keys.max_vls, unset || parse_unsigned(value) == 0,
                             policy_words::number(value, "the count of VLs", 0, 15));
    case QosKeyName::kHighLimit:
      return store_qos_value(keys.high_limit, unset || value == "-1",
                             policy_words::number(value, "the limit", 0, 255));
    case QosKeyName::kVlarbHigh:
      return store_qos_value(keys.vlarb_high, unset, read_arbitration(value));
    case QosKeyName::kVlarbLow:
      return store_qos_value(keys.vlarb_low, unset, read_arbitration(value));
    case QosKeyName::kSl2vl:
      break;
  }
  return store_qos_value(keys.sl2vl, unset, read_sl_to_vl(value));
}

std::string QosTableSettings::get(std::string_view key) const {
  const QosKey found = find_qos_key(key).value();
  const QosTableKeys& keys = this->*found.kind;
  switch (found.name) {
    case QosKeyName::kMaxVls:
      return std::to_string(keys.max_vls.value_or(0));
    case QosKeyName::kHighLimit:
      return keys.high_limit ? std::to_string(*keys.high_limit) : "-1";
    case QosKeyName::kVlarbHigh:
      return arbitration_text(keys.vlarb_high);
    case QosKeyName::kVlarbLow:
      return arbitration_text(keys.vlarb_low);
    case QosKeyName::kSl2vl:
      break;
  }
  return sl_to_vl_text(keys.sl2vl);
}

}  // namespace weft
