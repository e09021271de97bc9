#include "config/policy/partition_rules.hpp"

#include <array>
#include <limits>

#include "config/policy/words.hpp"
#include "weft/base/text.hpp"
#include "weft/wire/mgid.hpp"
#include "weft/wire/sa_mad.hpp"

namespace weft {
namespace {

using policy_words::cut_at;
using policy_words::shown;

struct GroupFlagSyntax {
  std::string_view name;
  std::optional<std::uint32_t> GroupFlags::*field;
  std::uint32_t least;
  std::uint32_t most;
};

constexpr std::array<GroupFlagSyntax, 6> kGroupFlagSyntax{{
    {"mtu", &GroupFlags::mtu, kSmallestMtu, kLargestMtu},
    {"rate", &GroupFlags::rate, kSlowestRate, kFastestRate},
    {"sl", &GroupFlags::service_level, 0, 15},
    {"Q_Key", &GroupFlags::q_key, 0, 0xFFFF'FFFF},
    {"TClass", &GroupFlags::traffic_class, 0, 0xFF},
    {"FlowLabel", &GroupFlags::flow_label, 0, 0xF'FFFF},
}};

// `other_flags` lists, for the error, what else may stand in this place.
Result<> read_group_flag(std::string_view text, GroupFlags& flags, std::string_view other_flags) {
  const auto flag = cut_at(text, '=');
  if (equals_ignoring_case(flag.left, "scope")) {
    const auto scope = policy_words::number(flag.right, "scope", 1, 15);
    if (!scope) return scope.error();
    flags.scopes |= static_cast<std::uint16_t>(1U << *scope);
    return {};
  }
  for (const GroupFlagSyntax& syntax : kGroupFlagSyntax) {
    if (!equals_ignoring_case(flag.left, syntax.name)) continue;
    auto read = policy_words::read_number((flags.*syntax.field).emplace(), flag.right, syntax.name,
                                          syntax.least, syntax.most);
    if (read) return read;
    const std::string_view hint = syntax.name == "mtu"    ? " (4 is 2048 bytes, 5 is 4096)"
                                  : syntax.name == "rate" ? " (3 is 10 Gb/s, 7 is 40, 16 is 100)"
                                                          : "";
    return fail("{}{}", read.error().message, hint);
  }
  return fail("unknown flag {}; expected {}mtu, rate, sl, scope, Q_Key, TClass or FlowLabel",
              shown(text), other_flags);
}

Result<> read_membership(std::string_view text, Membership& membership) {
  if (equals_ignoring_case(text, "full")) {
    membership = Membership::kFull;
  } else if (equals_ignoring_case(text, "limited")) {
    membership = Membership::kLimited;
  } else if (equals_ignoring_case(text, "both")) {
    membership = Membership::kBoth;
  } else {
    return fail("membership must be full, limited or both, not {}", shown(text));
  }
  return {};
}

Result<> read_rule_flag(std::string_view text, PartitionRule& rule) {
  if (equals_ignoring_case(text, "ipoib")) {
    rule.ipoib = true;
  } else if (equals_ignoring_case(text, "indx0")) {
    rule.at_index_0 = true;
  } else if (const auto flag = cut_at(text, '='); equals_ignoring_case(flag.left, "defmember")) {
    return read_membership(flag.right, rule.default_membership);
  } else if (!text.empty()) {
    return read_group_flag(text, rule.flags, "ipoib, indx0, defmember, ");
  }
  return {};
}

Result<> read_rule_header(std::string_view text, PartitionRule& rule) {
  const auto parts = cut_at(text, ',');
  auto title = cut_at(parts.left, '=');
  if (!title.found && title.left.find_first_of("0123456789") == 0) title = {{}, title.left, true};
  rule.name = title.left;
  if (title.found) {
    const auto key = policy_words::number(title.right, "the P_Key", 1, 0xFFFF);
    if (!key) return key.error();
    rule.id = partition_of(PKey{*key});
    if (rule.id->value() == 0) return fail("0x8000 is not a P_Key: it marks an empty slot");
  }
  for (const std::string_view flag : split(parts.right, ",")) {
    if (auto read = read_rule_flag(trim(flag), rule); !read) return read;
  }
  return {};
}

Result<> read_rule_ports(std::string_view text, PartitionRule& rule) {
  using Kind = PartitionRule::Ports::Kind;
  constexpr std::array<std::pair<std::string_view, Kind>, 5> kWords{{
      {"ALL", Kind::kAll},
      {"ALL_CAS", Kind::kAdapters},
      {"ALL_SWITCHES", Kind::kSwitches},
      {"ALL_ROUTERS", Kind::kRouters},
      {"SELF", Kind::kManager},
  }};
  const auto entry = cut_at(text, '=');
  const bool nobody = equals_ignoring_case(entry.left, "NONE");
  PartitionRule::Ports ports{Kind::kOne, rule.default_membership, {}};
  for (const auto& [word, kind] : kWords) {
    if (equals_ignoring_case(entry.left, word)) ports.kind = kind;
  }
  if (ports.kind == Kind::kOne && !nobody) {
    if (entry.left.find_first_of("0123456789") != 0) {
      return fail("{} is not a port GUID, ALL, ALL_CAS, ALL_SWITCHES, ALL_ROUTERS, SELF or NONE",
                  shown(entry.left));
    }
    const auto guid = policy_words::number(entry.left, "a port GUID", 1,
                                           std::numeric_limits<std::uint64_t>::max());
    if (!guid) return guid.error();
    ports.guid = Guid{*guid};
  }
  if (entry.found) {
    if (auto read = read_membership(entry.right, ports.membership); !read) return read;
  }
  if (!nobody) rule.ports.push_back(ports);
  return {};
}

Result<> read_rule_group(const Line& line, std::string_view address, std::string_view flags,
                         PartitionRule& rule) {
  const auto gid = mgid::parse(address);
  if (!gid || !is_multicast(*gid)) {
    return fail("{} is not a multicast GID, such as ff12:401b::fb", shown(address));
  }
  auto& group = rule.groups.emplace_back(PartitionRule::Group{line, *gid, {}});
  for (const std::string_view flag : split(flags, ",")) {
    if (trim(flag).empty()) continue;
    if (auto read = read_group_flag(trim(flag), group.flags, ""); !read) return read;
  }
  return {};
}

// `text` is the part of one line that lies in the rule's body.
Result<> read_rule_entries(const Line& line, std::string_view text, PartitionRule& rule) {
  while (!text.empty()) {
    const auto next = cut_at(text, ',');
    if (const auto entry = cut_at(next.left, '='); equals_ignoring_case(entry.left, "mgid")) {
      return read_rule_group(line, entry.right, next.right, rule);
    }
    if (auto read = next.left.empty() ? Result<>{} : read_rule_ports(next.left, rule); !read) {
      if (text.find(':') == std::string_view::npos) return read;
      return fail("{}; does the rule on line {} lack its ';'?", read.error().message,
                  rule.line.number);
    }
    text = next.right;
  }
  return {};
}

Result<> read_rule_line(const Line& line, std::vector<PartitionRule>& rules, bool& in_rule) {
  for (std::string_view rest = line.without_comment(); !rest.empty();) {
    const auto statement = cut_at(rest, ';');
    std::string_view entries = statement.left;
    if (!in_rule && !entries.empty()) {
      const auto header = cut_at(entries, ':');
      if (!header.found) {
        return fail("expected a rule's name, P_Key, flags and ':' on one line, not {}",
                    shown(entries));
      }
      rules.push_back({.line = line});
      if (auto read = read_rule_header(header.left, rules.back()); !read) return read;
      entries = header.right;
      in_rule = true;
    }
    if (in_rule) {
      if (auto read = read_rule_entries(line, entries, rules.back()); !read) return read;
    }
    if (statement.found) in_rule = false;
    rest = statement.right;
  }
  return {};
}

}  // namespace

GroupFlags GroupFlags::within(const GroupFlags& outer) const {
  GroupFlags merged = *this;
  for (const GroupFlagSyntax& syntax : kGroupFlagSyntax) {
    if (!(merged.*syntax.field)) merged.*syntax.field = outer.*syntax.field;
  }
  merged.scopes |= outer.scopes;
  return merged;
}

Result<std::vector<PartitionRule>> read_partition_rules(const TextFile& file) {
  constexpr std::size_t kMaxRules = 1'000'000;
  std::vector<PartitionRule> rules;
  bool in_rule = false;
  Line last{1, {}};
  for (const Line& line : file.lines()) {
    last = line;
    if (const auto read = read_rule_line(line, rules, in_rule); !read) {
      return file.error_at(line, read.error().message);
    }
    if (rules.size() > kMaxRules) return file.error_at(line, "more than a million rules");
  }
  // This is also how a half-saved file shows.
  if (in_rule) return file.error_at(rules.back().line, "the file ends before this rule's ';'");
  if (rules.empty()) {
    return file.error_at(
        last, fmt::format("no partition rules; to make every port a full member, write: {}",
                          kOpenPartitionRule));
  }
  return rules;
}

}  // namespace weft
