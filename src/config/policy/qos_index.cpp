#include "config/policy/qos_index.hpp"

#include <algorithm>
#include <array>
#include <functional>

#include "weft/config/partitions.hpp"

namespace weft {
namespace {

std::uint64_t hash_of_name(std::string_view name) { return std::hash<std::string_view>{}(name); }

}  // namespace

void QosRuleIndex::Ranges::add(const NumberSet& set, std::size_t place) {
  for (const NumberSet::Range range : set.ranges()) add(range, place);
}

// The root of any stretch of entries is its middle one.
void QosRuleIndex::Ranges::sort() {
  std::stable_sort(entries_.begin(), entries_.end(),
                   [](const Entry& a, const Entry& b) { return a.range.first < b.range.first; });
  for (std::vector<std::span<Entry>> trees{entries_}; !trees.empty();) {
    const std::span<Entry> tree = trees.back();
    trees.pop_back();
    if (tree.empty()) continue;
    const std::size_t root = tree.size() / 2;
    for (const Entry& entry : tree) tree[root].reach = std::max(tree[root].reach, entry.range.last);
    trees.push_back(tree.first(root));
    trees.push_back(tree.subspan(root + 1));
  }
}

template <class Visit>
void QosRuleIndex::Ranges::for_each_holding(std::uint64_t number, const Visit& visit) const {
  struct Stretch {
    std::size_t first;
    std::size_t end;
  };
  std::array<Stretch, 64> stack;  // NOLINT(*-member-init): written before it is read
  std::size_t depth = 0;
  stack[depth++] = {0, entries_.size()};
  while (depth > 0) {
    for (auto [first, end] = stack[--depth]; first < end;) {
      const std::size_t middle = first + (end - first) / 2;
      const Entry& root = entries_[middle];
      if (root.reach < number) break;
      if (root.range.first <= number) {
        if (root.range.last >= number) visit(root.place);
        stack[depth++] = {middle + 1, end};
      }
      end = middle;
    }
  }
}

QosRuleIndex::QosRuleIndex(const QosRules& rules)
    : rules_by_source_(rules.groups.size()), rules_by_destination_(rules.groups.size()) {
  for (std::size_t place = 0; place < rules.rules.size(); ++place) {
    file_rule(rules.rules[place], place);
  }
  for (std::size_t place = 0; place < rules.groups.size(); ++place) {
    if (rules_by_source_[place].empty() && rules_by_destination_[place].empty()) continue;
    file_group(rules.groups[place], place);
  }
  for (Ranges* ranges : {&groups_by_guid_, &groups_by_partition_, &groups_by_name_hash_,
                         &rules_by_partition_, &rules_by_service_id_, &rules_by_qos_class_}) {
    ranges->sort();
  }
}

void QosRuleIndex::file_group(const QosPortGroup& group, std::size_t place) {
  if (group.manager || !group.node_types.empty()) other_groups_.push_back(place);
  groups_by_guid_.add(group.guids, place);
  groups_by_partition_.add(group.partitions, place);
  for (const auto& [name, port] : group.names) {
    groups_by_name_hash_.add({hash_of_name(name), hash_of_name(name)}, place);
  }
}

void QosRuleIndex::file_rule(const QosMatchRule& rule, std::size_t place) {
  if (!rule.partitions.empty()) {
    rules_by_partition_.add(rule.partitions, place);
  } else if (!rule.service_ids.empty()) {
    rules_by_service_id_.add(rule.service_ids, place);
  } else if (!rule.sources.empty()) {
    for (const std::size_t group : rule.sources) rules_by_source_[group].push_back(place);
  } else if (!rule.destinations.empty()) {
    for (const std::size_t group : rule.destinations) rules_by_destination_[group].push_back(place);
  } else if (!rule.qos_classes.empty()) {
    rules_by_qos_class_.add(rule.qos_classes, place);
  } else {
    other_rules_.push_back(place);
  }
}

template <class Visit>
void QosRuleIndex::for_each_group_of(const QosPort& port, const Visit& visit) const {
  std::for_each(other_groups_.begin(), other_groups_.end(), visit);
  groups_by_guid_.for_each_holding(port.guid.value(), visit);
  if (!groups_by_name_hash_.empty()) {
    groups_by_name_hash_.for_each_holding(hash_of_name(port.description), visit);
  }
  if (groups_by_partition_.empty()) return;
  for (const PKey key : port.pkeys) {
    if (key != PKey{}) groups_by_partition_.for_each_holding(partition_of(key).value(), visit);
  }
}

const QosMatchRule* QosRuleIndex::first_match(const QosRules& rules, const QosQuery& query) const {
  std::size_t first = rules.rules.size();
  const auto try_rule = [&](std::size_t place) {
    if (place < first && rules.rules[place].matches(query, rules.groups)) first = place;
  };
  const auto try_in_order = [&](const std::vector<std::size_t>& places) {
    for (auto place = places.begin(); place != places.end() && *place < first; ++place) {
      try_rule(*place);
    }
  };
  try_in_order(other_rules_);
  if (query.pkey) rules_by_partition_.for_each_holding(partition_of(*query.pkey).value(), try_rule);
  if (query.service_id) rules_by_service_id_.for_each_holding(*query.service_id, try_rule);
  if (query.qos_class) rules_by_qos_class_.for_each_holding(*query.qos_class, try_rule);
  for_each_group_of(query.source,
                    [&](std::size_t group) { try_in_order(rules_by_source_[group]); });
  for_each_group_of(query.destination,
                    [&](std::size_t group) { try_in_order(rules_by_destination_[group]); });
  return first < rules.rules.size() ? &rules.rules[first] : nullptr;
}

}  // namespace weft
