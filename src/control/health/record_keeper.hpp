#pragma once

#include "control/health/fabric_record.hpp"

namespace weft {

/// Keeps a `FabricRecord` in step with the views, at the cost of what changed between them.
class RecordKeeper {
 public:
  static constexpr std::chrono::days kAbsentHostsKept{30};

  explicit RecordKeeper(FabricRecord stored = {}) : record_{std::move(stored)} {}

  /// Returns what happened since the last view, or since the record was stored.
  std::vector<FabricEvent> follow(const SubnetViewPtr& view, WallTime now);
  /// Takes what the finding is about for normal. False for errors and flaps, which never are.
  bool accept(const Finding& finding);
  /// The master's take the place of this manager's own.
  void inherit(const Acceptances::Map& acceptances);
  void forget_old(WallTime now);

  const FabricRecord& record() const { return record_; }
  /// Null until the first.
  const SubnetViewPtr& view() const { return view_; }

 private:
  void find_changes();
  void start_from_record();
  void note_present(NodeRef ref, const Node& node);
  CableEnd far_end(const KnownNode& node, std::size_t number) const;
  void take_down(CableEnd end);
  void bring_up(CableEnd end, CableEnd far);
  void note_hosts_hit(CableEnd end);
  void report_departure(Guid guid);
  void report_arrival(Guid guid);
  bool take_place_of_missing_switch(Guid guid);
  void learn_new_links();
  /// A standby only follows what its master accepts.
  bool owns_acceptances() const { return view_->is_master() || view_->options->election.observe; }
  void apply_acceptances();
  void update_acceptances();
  void report(std::string_view kind, std::string text, std::vector<CableEnd> ends);

  FabricRecord record_;
  SubnetViewPtr view_;
  /// Links between switches that are up, at ports of which nothing is expected yet.
  std::set<CableEnd> unexpected_;

  // For one call of `follow`.
  SubnetViewPtr before_;
  WallTime now_;
  std::vector<Guid> changed_;
  /// With their places in `before_`.
  std::map<Guid, NodeRef> departed_;
  /// True for those never seen before.
  std::map<Guid, bool> arrived_;
  std::vector<FabricEvent> events_;
};

}  // namespace weft
