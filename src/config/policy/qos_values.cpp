#include "config/policy/qos_values.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "config/policy/words.hpp"
#include "weft/base/text.hpp"
#include "weft/config/partitions.hpp"

namespace weft {
namespace {

constexpr std::uint64_t kAnyNumber = std::numeric_limits<std::uint64_t>::max();

// A protocol whose service IDs are a base plus a TCP port.
struct PortedProtocol {
  std::string_view name;
  std::uint64_t base;
  std::string_view usual_ports;
};

constexpr std::array<PortedProtocol, 3> kPortedProtocols{
    {{"sdp", 0x1'0000, "0-0xffff"}, {"rds", 0x106'0000, "0x48ca"}, {"iser", 0x106'0000, "0x0cbc"}}};

// `protocol[, criterion values]`.
struct UlpMatch {
  std::string_view protocol;
  std::string_view criterion;
  std::string_view values;

  bool is(std::string_view some_protocol, std::string_view some_criterion) const {
    return equals_ignoring_case(protocol, some_protocol) &&
           equals_ignoring_case(criterion, some_criterion);
  }
};

Result<> require_defined(const NumberSet& set, const PartitionPolicy& partitions) {
  for (const NumberSet::Range range : set.ranges()) {
    for (std::uint64_t id = range.first; id <= range.last; ++id) {
      if (partitions.find(PartitionId{id}) == nullptr) {
        return fail("the partitions file defines no partition {}", PKey{id});
      }
    }
  }
  return {};
}

Result<> read_ulp_criterion(const UlpMatch& match, const PartitionPolicy& partitions,
                            QosMatchRule& rule) {
  if (match.is("any", "service-id")) {
    return read_number_ranges(match.values, "a service ID", kAnyNumber, rule.service_ids);
  }
  if (match.is("any", "pkey")) return read_partition_ranges(match.values, rule.partitions);
  if (match.is("ipoib", "") || match.is("ipoib", "pkey")) {
    auto read =
        read_partition_ranges(match.criterion.empty() ? "0x7fff" : match.values, rule.partitions);
    rule.partitions.sort();
    return read ? require_defined(rule.partitions, partitions) : read;
  }
  for (const PortedProtocol& protocol : kPortedProtocols) {
    if (!match.is(protocol.name, "") && !match.is(protocol.name, "port-num")) continue;
    NumberSet ports;
    auto read = read_number_ranges(match.criterion.empty() ? protocol.usual_ports : match.values,
                                   "a port number", 0xFFFF, ports);
    for (const NumberSet::Range range : ports.ranges()) {
      rule.service_ids.add({protocol.base + range.first, protocol.base + range.last});
    }
    return read;
  }
  return fail(
      "unknown rule for {}; expected default, ipoib[, pkey], sdp, rds or iser[, port-num], "
      "srp, target-port-guid, or any with service-id, pkey or a port GUID",
      policy_words::shown(match.protocol));
}

}  // namespace

Result<> read_number_ranges(std::string_view text, std::string_view what, std::uint64_t most,
                            NumberSet& set) {
  const auto pieces = split(text, ",");
  if (pieces.empty()) return fail("expected {}", what);
  for (const std::string_view piece : pieces) {
    const auto ends = policy_words::cut_at(piece, '-');
    const auto first = policy_words::number(ends.left, what, 0, most);
    if (!first) return first.error();
    const auto last = ends.found ? policy_words::number(ends.right, what, 0, most) : first;
    if (!last) return last.error();
    set.add({std::min(*first, *last), std::max(*first, *last)});
  }
  return {};
}

Result<> read_partition_ranges(std::string_view text, NumberSet& set) {
  constexpr std::uint64_t kFull = 0x8000;
  NumberSet keys;
  auto read = read_number_ranges(text, "a P_Key", 0xFFFF, keys);
  for (const NumberSet::Range range : keys.ranges()) {
    if (range.first < kFull) set.add({range.first, std::min(range.last, kFull - 1)});
    if (range.last >= kFull) set.add({std::max(range.first, kFull) - kFull, range.last - kFull});
  }
  return read;
}

Result<> read_ulp_rule(std::string_view text, const PartitionPolicy& partitions, QosRules& rules) {
  const auto sides = policy_words::cut_at(text, ':');
  if (!sides.found) {
    return fail("expected \"match : SL\" or end-qos-ulps, not {}", policy_words::shown(text));
  }
  QosLevel level{.name = printable(sides.left)};
  auto read = policy_words::read_number(level.service_level, sides.right, "the SL", 0, 15);
  if (!read) return read;
  QosMatchRule rule{.level = rules.levels.size()};
  rules.levels.push_back(std::move(level));

  const auto parts = policy_words::cut_at(sides.left, ',');
  const std::string_view criterion = parts.right.substr(0, parts.right.find_first_of(" \t"));
  const UlpMatch match{parts.left, criterion, trim(parts.right.substr(criterion.size()))};
  const bool either_end = match.is("any", "source-target-port-guid");
  const bool by_source = either_end || match.is("any", "source-port-guid");
  const bool by_target =
      either_end || match.is("any", "target-port-guid") || match.is("srp", "target-port-guid");
  if (match.is("default", "")) {
    rules.default_level = rule.level;
  } else if (by_source || by_target) {
    const std::size_t group = rules.groups.size();
    if (by_source) rules.rules.push_back({.sources = {group}, .level = rule.level});
    if (by_target) rules.rules.push_back({.destinations = {group}, .level = rule.level});
    read = read_number_ranges(match.values, "a port GUID", kAnyNumber,
                              rules.groups.emplace_back().guids);
  } else {
    read = read_ulp_criterion(match, partitions, rule);
    rules.rules.push_back(std::move(rule));
  }
  return read;
}

}  // namespace weft
