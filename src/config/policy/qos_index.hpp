#pragma once

#include "weft/config/qos.hpp"

namespace weft {

/// Finds the first QoS rule that a request matches without trying them all. Each rule is filed
/// under one of its criteria, and is tried only for requests that meet that one.
class QosRuleIndex {
 public:
  explicit QosRuleIndex(const QosRules& rules);

  /// Null if none matches. `rules` is what the index was made from.
  const QosMatchRule* first_match(const QosRules& rules, const QosQuery& query) const;

 private:
  /// Ranges of numbers, each with the place of a rule or group: a search tree in a sorted vector.
  class Ranges {
   public:
    void add(NumberSet::Range range, std::size_t place) { entries_.push_back({range, place}); }
    void add(const NumberSet& set, std::size_t place);
    void sort();
    bool empty() const { return entries_.empty(); }
    template <class Visit>
    void for_each_holding(std::uint64_t number, const Visit& visit) const;

   private:
    struct Entry {
      NumberSet::Range range;
      std::size_t place;
      /// The highest number in the subtree whose root this is.
      std::uint64_t reach = 0;
    };

    std::vector<Entry> entries_;
  };

  void file_group(const QosPortGroup& group, std::size_t place);
  void file_rule(const QosMatchRule& rule, std::size_t place);
  /// May visit a group twice, and groups that the port is not in.
  template <class Visit>
  void for_each_group_of(const QosPort& port, const Visit& visit) const;

  Ranges groups_by_guid_;
  Ranges groups_by_partition_;
  Ranges groups_by_name_hash_;
  std::vector<std::size_t> other_groups_;

  Ranges rules_by_partition_;
  Ranges rules_by_service_id_;
  Ranges rules_by_qos_class_;
  /// By group, each in the rules' order.
  std::vector<std::vector<std::size_t>> rules_by_source_;
  std::vector<std::vector<std::size_t>> rules_by_destination_;
  std::vector<std::size_t> other_rules_;
};

}  // namespace weft
