#include <algorithm>
#include <array>
#include <cctype>
#include <limits>
#include <map>

#include "config/policy/qos_index.hpp"
#include "config/policy/qos_values.hpp"
#include "config/policy/words.hpp"
#include "weft/base/text.hpp"
#include "weft/config/partitions.hpp"
#include "weft/wire/link_rate.hpp"

namespace weft {
namespace {

std::string folded_qos_word(std::string_view text) {
  std::string word{text};
  for (char& letter : word) letter = static_cast<char>(std::tolower(letter & 0xFF));
  return word;
}

std::string_view unquoted_qos_word(std::string_view text) {
  text = trim(text);
  const bool quoted = text.size() >= 2 && text.front() == '"' && text.back() == '"';
  return quoted ? text.substr(1, text.size() - 2) : text;
}

// One `port-group`, `qos-level` or `qos-match-rule`, as written.
struct QosBlock {
  struct Field {
    Line line;
    std::string key;
    std::string_view value;
  };

  Line line;
  std::vector<Field> fields;

  const Field* find(std::string_view key) const {
    const auto found = std::find_if(fields.begin(), fields.end(),
                                    [key](const Field& field) { return field.key == key; });
    return found != fields.end() ? &*found : nullptr;
  }
};

// The file's sections, sorted by kind, so that a name may be used before its definition.
class QosOutline {
 public:
  std::vector<QosBlock> groups;
  std::vector<QosBlock> levels;
  std::vector<QosBlock> rules;
  std::vector<Line> ulps;

  Result<> read(const TextFile& file) {
    for (const Line& line : file.lines()) {
      const Line bare{line.number, line.without_comment()};
      if (bare.text.empty()) continue;
      if (const auto read = take(bare); !read) return file.error_at(line, read.error().message);
      if (std::max({groups.size(), levels.size(), rules.size(), ulps.size()}) >
          QosRules::kMaxEntries) {
        return file.error_at(line,
                             fmt::format("more than {} in {}", QosRules::kMaxEntries, section_));
      }
    }
    if (section_.empty()) return {};
    return file.error_at(section_start_, fmt::format("the file ends before end-{}", section_));
  }

 private:
  Result<> take(const Line& line) {
    const std::string word = folded_qos_word(line.text);
    if (section_.empty()) return open_section(line, word);
    if (!in_block_ && word == "end-" + section_) {
      section_.clear();
    } else if (section_ == "qos-ulps") {
      ulps.push_back(line);
    } else if (section_ != "qos-setup") {
      return take_in_blocks(line, word);
    }
    return {};
  }

  Result<> open_section(const Line& line, const std::string& word) {
    constexpr std::array<std::string_view, 5> kSections{"port-groups", "qos-levels",
                                                        "qos-match-rules", "qos-setup", "qos-ulps"};
    if (std::find(kSections.begin(), kSections.end(), word) == kSections.end()) {
      return fail(
          "expected port-groups, qos-levels, qos-match-rules, qos-setup or qos-ulps, not {}",
          policy_words::shown(line.text));
    }
    section_ = word;
    section_start_ = line;
    return {};
  }

  Result<> take_in_blocks(const Line& line, const std::string& word) {
    auto& blocks = section_ == "port-groups" ? groups : section_ == "qos-levels" ? levels : rules;
    const std::string block = section_.substr(0, section_.size() - 1);
    if (!in_block_) {
      if (word != block) {
        return fail("expected {} or end-{}, not {}", block, section_,
                    policy_words::shown(line.text));
      }
      blocks.push_back({line, {}});
      in_block_ = true;
    } else if (word == "end-" + block) {
      in_block_ = false;
    } else if (const auto field = policy_words::cut_at(line.text, ':'); field.found) {
      blocks.back().fields.push_back({line, folded_qos_word(field.left), field.right});
    } else {
      return fail("expected \"key: value\" or end-{}, not {}", block,
                  policy_words::shown(line.text));
    }
    return {};
  }

  std::string section_;
  Line section_start_{};
  bool in_block_ = false;
};

class QosRulesBuilder {
 public:
  QosRulesBuilder(const TextFile& file, const PartitionPolicy& partitions)
      : file_{file}, partitions_{partitions} {
    for (const Partition& partition : partitions.partitions) {
      partition_names_.emplace(partition.name, partition.id);
    }
  }

  Result<QosRules> build(const QosOutline& outline) && {
    Result<> read = read_blocks(outline.groups, {"name"}, rules_.groups);
    if (read) read = read_blocks(outline.levels, {"name", "sl"}, rules_.levels);
    if (read) read = read_blocks(outline.rules, {"qos-level-name"}, rules_.rules);
    if (!read) return read.error();
    for (const Line& line : outline.ulps) {
      read = read_ulp_rule(line.text, partitions_, rules_);
      if (!read) return file_.error_at(line, read.error().message);
    }
    if (level_names_.contains("default")) rules_.default_level = level_names_["default"];
    if (!rules_.default_level) {
      return file_.error_at({1, {}},
                            "no default level: add a qos-level named DEFAULT, or \"default : 0\" "
                            "between qos-ulps and end-qos-ulps");
    }
    sort_sets();
    return std::move(rules_);
  }

 private:
  using Names = std::map<std::string, std::size_t>;
  static constexpr std::uint64_t kAny = std::numeric_limits<std::uint64_t>::max();

  template <class Item>
  Result<> read_blocks(const std::vector<QosBlock>& blocks,
                       std::initializer_list<std::string_view> required, std::vector<Item>& items) {
    constexpr std::array<std::string_view, 6> kSingle{
        "name", "sl", "mtu-limit", "rate-limit", "packet-life", "qos-level-name"};
    for (const QosBlock& block : blocks) {
      Item item;
      for (const QosBlock::Field& field : block.fields) {
        if (field.key == "use") continue;
        const bool repeated =
            std::find(kSingle.begin(), kSingle.end(), field.key) != kSingle.end() &&
            block.find(field.key) != &field;
        const Result<> read = repeated              ? fail("{} is given twice", field.key)
                              : field.value.empty() ? fail("no value follows the ':'")
                                                    : read_field(field.key, field.value, item);
        if (!read) return file_.error_at(field.line, read.error().message);
      }
      for (const std::string_view key : required) {
        if (block.find(key) == nullptr) {
          return file_.error_at(block.line, fmt::format("this block lacks \"{}:\"", key));
        }
      }
      items.push_back(std::move(item));
    }
    return {};
  }

  Result<> read_field(std::string_view key, std::string_view value, QosPortGroup& group) {
    if (key == "name") return define(group_names_, value, rules_.groups.size());
    if (key == "port-guid") return read_number_ranges(value, "a port GUID", kAny, group.guids);
    if (key == "pkey") return read_partition_ranges(value, group.partitions);
    const auto read_item = key == "port-name"   ? &QosRulesBuilder::read_port_name
                           : key == "partition" ? &QosRulesBuilder::read_partition_name
                           : key == "node-type" ? &QosRulesBuilder::read_node_type
                                                : nullptr;
    if (read_item == nullptr) {
      return unknown(key, "name, use, port-guid, port-name, partition, pkey or node-type");
    }
    for (const std::string_view item : split(value, ",")) {
      if (auto read = (this->*read_item)(unquoted_qos_word(item), group); !read) return read;
    }
    return {};
  }

  Result<> read_field(std::string_view key, std::string_view value, QosLevel& level) {
    using policy_words::read_number;
    if (key == "name") {
      level.name = printable(unquoted_qos_word(value));
      return define(level_names_, value, rules_.levels.size());
    }
    if (key == "sl") return read_number(level.service_level, value, key, 0, 15);
    if (key == "mtu-limit") {
      return read_number(level.mtu_limit.emplace(), value, key, kSmallestMtu, kLargestMtu);
    }
    if (key == "rate-limit") {
      return read_number(level.rate_limit.emplace(), value, key, kSlowestRate, kFastestRate);
    }
    if (key == "packet-life") return read_number(level.packet_life.emplace(), value, key, 0, 63);
    if (key == "pkey") return read_partition_ranges(value, level.partitions);
    if (NumberSet ignored; key == "path-bits") return read_number_ranges(value, key, 127, ignored);
    return unknown(key, "name, use, sl, mtu-limit, rate-limit, pkey or packet-life");
  }

  Result<> read_field(std::string_view key, std::string_view value, QosMatchRule& rule) {
    if (key == "service-id") return read_number_ranges(value, key, kAny, rule.service_ids);
    if (key == "qos-class") return read_number_ranges(value, key, 0xFFF, rule.qos_classes);
    if (key == "pkey") return read_partition_ranges(value, rule.partitions);
    if (key == "qos-level-name") return look_up(level_names_, "qos-level", value, rule.level);
    if (key != "source" && key != "destination") {
      return unknown(key,
                     "use, source, destination, service-id, qos-class, pkey or qos-level-name");
    }
    auto& places = key == "source" ? rule.sources : rule.destinations;
    for (const std::string_view name : split(value, ",")) {
      auto found = look_up(group_names_, "port-group", name, places.emplace_back());
      if (!found) return found;
    }
    // An empty list would match every port.
    if (places.empty()) return fail("expected the name of a port-group");
    return {};
  }

  Result<> read_port_name(std::string_view text, QosPortGroup& group) const {
    const std::size_t mark = folded_qos_word(text).rfind("/p");
    const auto port = mark != text.npos ? parse_unsigned(text.substr(mark + 2), 10) : std::nullopt;
    if (!port || *port >= kNoPort.value()) {
      return fail("a port name is a node description, /P and a port number, not {}",
                  policy_words::shown(text));
    }
    group.names.emplace_back(text.substr(0, mark), PortNum{*port});
    return {};
  }

  Result<> read_partition_name(std::string_view name, QosPortGroup& group) const {
    const auto found = partition_names_.find(name);
    if (found == partition_names_.end()) {
      return fail("the partitions file defines no partition named {}", policy_words::shown(name));
    }
    group.partitions.add({found->second.value(), found->second.value()});
    return {};
  }

  Result<> read_node_type(std::string_view text, QosPortGroup& group) const {
    constexpr std::array<std::pair<std::string_view, NodeType>, 3> kTypes{
        {{"ca", NodeType::kChannelAdapter},
         {"switch", NodeType::kSwitch},
         {"router", NodeType::kRouter}}};
    const std::string word = folded_qos_word(text);
    bool known = word == "self";
    group.manager |= known;
    auto& types = group.node_types;
    for (const auto& [name, type] : kTypes) {
      if (word != name && word != "all") continue;
      known = true;
      if (std::find(types.begin(), types.end(), type) == types.end()) types.push_back(type);
    }
    return known ? Result<>{} : unknown(text, "CA, SWITCH, ROUTER, SELF or ALL");
  }

  static Result<> define(Names& names, std::string_view name, std::size_t place) {
    if (names.emplace(folded_qos_word(unquoted_qos_word(name)), place).second) return {};
    return fail("the name {} is already taken", policy_words::shown(name));
  }

  static Result<> look_up(const Names& names, std::string_view kind, std::string_view name,
                          std::size_t& place) {
    const auto found = names.find(folded_qos_word(unquoted_qos_word(name)));
    if (found == names.end())
      return fail("no {} is named {}", kind, policy_words::shown(trim(name)));
    place = found->second;
    return {};
  }

  static Error unknown(std::string_view word, std::string_view expected) {
    return fail("unknown word {}; expected {}", policy_words::shown(word), expected);
  }

  void sort_sets() {
    for (QosPortGroup& group : rules_.groups) {
      group.guids.sort();
      group.partitions.sort();
      std::sort(group.names.begin(), group.names.end());
    }
    for (QosLevel& level : rules_.levels) level.partitions.sort();
    for (QosMatchRule& rule : rules_.rules) {
      for (NumberSet* set : {&rule.service_ids, &rule.qos_classes, &rule.partitions}) set->sort();
    }
  }

  const TextFile& file_;
  const PartitionPolicy& partitions_;
  std::map<std::string_view, PartitionId> partition_names_;
  QosRules rules_;
  Names group_names_;
  Names level_names_;
};

}  // namespace

Result<QosRules> parse_qos_rules(const TextFile& file, const PartitionPolicy& partitions) {
  QosOutline outline;
  if (const auto read = outline.read(file); !read) return read.error();
  auto rules = QosRulesBuilder{file, partitions}.build(outline);
  if (rules) rules->index = std::make_shared<const QosRuleIndex>(*rules);
  return rules;
}

}  // namespace weft
