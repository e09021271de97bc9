#include <algorithm>

#include "config/policy/qos_index.hpp"
#include "weft/config/partitions.hpp"
#include "weft/config/qos.hpp"

namespace weft {

void NumberSet::sort() {
  std::sort(ranges_.begin(), ranges_.end(), [](Range a, Range b) { return a.first < b.first; });
  std::vector<Range> apart;
  for (const Range range : ranges_) {
    if (apart.empty() || apart.back().last < range.first) apart.push_back(range);
    apart.back().last = std::max(apart.back().last, range.last);
  }
  ranges_ = std::move(apart);
}

bool NumberSet::contains(std::uint64_t number) const {
  const auto found = std::partition_point(ranges_.begin(), ranges_.end(),
                                          [number](Range range) { return range.last < number; });
  return found != ranges_.end() && found->first <= number;
}

bool QosLevel::allows(PKey key) const {
  return partitions.empty() || partitions.contains(partition_of(key).value());
}

bool QosPortGroup::contains(const QosPort& port) const {
  const auto is_listed = [this](PKey key) {
    const auto id = partition_of(key).value();
    return id != 0 && partitions.contains(id);
  };
  return guids.contains(port.guid.value()) || (manager && port.is_manager) ||
         std::find(node_types.begin(), node_types.end(), port.type) != node_types.end() ||
         (!names.empty() &&
          std::binary_search(names.begin(), names.end(),
                             std::pair{std::string{port.description}, port.number})) ||
         (!partitions.empty() && std::any_of(port.pkeys.begin(), port.pkeys.end(), is_listed));
}

bool QosMatchRule::matches(const QosQuery& query, std::span<const QosPortGroup> groups) const {
  const auto admits = [](const NumberSet& set, std::optional<std::uint64_t> number) {
    return set.empty() || (number && set.contains(*number));
  };
  const auto covers = [groups](const std::vector<std::size_t>& places, const QosPort& port) {
    return places.empty() || std::any_of(places.begin(), places.end(), [&](std::size_t place) {
             return groups[place].contains(port);
           });
  };
  std::optional<std::uint64_t> partition;
  if (query.pkey) partition = partition_of(*query.pkey).value();
  return admits(service_ids, query.service_id) && admits(qos_classes, query.qos_class) &&
         admits(partitions, partition) && covers(sources, query.source) &&
         covers(destinations, query.destination);
}

const QosLevel* QosRules::level_for(const QosQuery& query) const {
  if (const QosMatchRule* rule = index ? index->first_match(*this, query) : nullptr) {
    return &levels[rule->level];
  }
  return default_level ? &levels[*default_level] : nullptr;
}

}  // namespace weft
