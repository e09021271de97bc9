#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weft/base/result.hpp"
#include "weft/base/text_file.hpp"
#include "weft/wire/node_info.hpp"
#include "weft/wire/qos_tables.hpp"

namespace weft {

struct PartitionPolicy;
class QosRuleIndex;

struct LaneWeight {
  std::uint8_t lane = 0;
  std::uint8_t weight = 0;

  bool operator==(const LaneWeight&) const = default;
};

/// The five `qos_*` keys for one kind of port. Those that are unset are empty.
struct QosTableKeys {
  std::optional<std::uint8_t> max_vls;
  std::optional<std::uint8_t> high_limit;
  std::optional<std::vector<LaneWeight>> vlarb_high;
  std::optional<std::vector<LaneWeight>> vlarb_low;
  std::optional<SlToVlTable> sl2vl;

  bool operator==(const QosTableKeys&) const = default;
};

/// The keys `qos_[ca_|rtr_|sw0_|swe_]NAME`. A key for one kind of port overrides the general one.
struct QosTableSettings {
  QosTableKeys general;
  QosTableKeys adapter;
  QosTableKeys router;
  QosTableKeys switch_port0;
  QosTableKeys switch_external;

  /// All 25 key names, in the order in which a config file lists them.
  static const std::vector<std::string>& keys();

  /// `(null)`, or 0 for `max_vls` and -1 for `high_limit`, unsets. The error is the cause alone.
  Result<> set(std::string_view key, std::string_view value);
  /// The value of one of `keys()`, as `set` reads it.
  std::string get(std::string_view key) const;

  bool operator==(const QosTableSettings&) const = default;
};

/// Numbers given as `7-9, 11`.
class NumberSet {
 public:
  struct Range {
    std::uint64_t first;
    std::uint64_t last;
  };

  void add(Range range) { ranges_.push_back(range); }
  const std::vector<Range>& ranges() const { return ranges_; }
  /// Call after the last `add` and before `contains`.
  void sort();

  bool empty() const { return ranges_.empty(); }
  bool contains(std::uint64_t number) const;

 private:
  std::vector<Range> ranges_;
};

/// What a policy imposes on a path.
struct QosLevel {
  std::string name;
  std::uint8_t service_level = 0;
  std::optional<std::uint8_t> mtu_limit;
  std::optional<std::uint8_t> rate_limit;
  std::optional<std::uint8_t> packet_life;
  /// The partitions that the path may use. Empty: any.
  NumberSet partitions;

  bool allows(PKey key) const;
};

/// One end of a path. `qos_port` in fabric/port_policy.hpp makes one from a node.
struct QosPort {
  Guid guid;
  NodeType type = NodeType::kChannelAdapter;
  std::string_view description;
  PortNum number;
  bool is_manager = false;
  std::span<const PKey> pkeys;
};

/// A path request. A field that its component mask leaves out is empty.
struct QosQuery {
  QosPort source;
  QosPort destination;
  std::optional<std::uint64_t> service_id;
  std::optional<std::uint16_t> qos_class;
  std::optional<PKey> pkey;
};

/// A port belongs if it meets any one of these.
struct QosPortGroup {
  NumberSet guids;
  /// Node descriptions and port numbers, sorted.
  std::vector<std::pair<std::string, PortNum>> names;
  NumberSet partitions;
  std::vector<NodeType> node_types;
  bool manager = false;

  bool contains(const QosPort& port) const;
};

/// A request matches if it meets every criterion that is not empty.
struct QosMatchRule {
  /// Places in `QosRules::groups`.
  std::vector<std::size_t> sources;
  std::vector<std::size_t> destinations;
  NumberSet service_ids;
  NumberSet qos_classes;
  NumberSet partitions;
  /// A place in `QosRules::levels`.
  std::size_t level = 0;

  bool matches(const QosQuery& query, std::span<const QosPortGroup> groups) const;
};

/// A parsed qos-policy.conf. Empty when there is no file.
struct QosRules {
  static constexpr std::size_t kMaxFileBytes = std::size_t{16} << 20;
  /// Of each: groups, levels and rules.
  static constexpr std::size_t kMaxEntries = 4096;

  std::vector<QosPortGroup> groups;
  std::vector<QosLevel> levels;
  /// The long form's, then the short form's.
  std::vector<QosMatchRule> rules;
  std::optional<std::size_t> default_level;
  /// Made by the parser.
  std::shared_ptr<const QosRuleIndex> index;

  /// The first matching rule's level, or the default. Null only if there is no file.
  const QosLevel* level_for(const QosQuery& query) const;
};

/// Any fault fails the whole file, with its name and line. Pass `partitions_in_force(options)`.
Result<QosRules> parse_qos_rules(const TextFile& file, const PartitionPolicy& partitions);

struct QosPolicy {
  QosTableSettings tables;
  QosRules rules;
};

}  // namespace weft
