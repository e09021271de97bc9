#pragma once

#include "control/events/event_log.hpp"
#include "control/health/assessment.hpp"
#include "control/health/record_keeper.hpp"

namespace weft {

/// All that the monitor knows. One thread at a time may use it.
struct FabricKnowledge {
  /// What brings the files up to date.
  struct Unstored {
    EventLog::FileUpdate events;
    std::optional<std::string> record;

    /// It blocks.
    Result<> write_to(const std::string& folder) const;
  };

  /// It blocks. What cannot be read is begun afresh, with a warning.
  void read(const std::string& folder);
  void follow(const SubnetViewPtr& next, WallTime time);
  void inherit(const Acceptances& acceptances);
  void note(const FabricEvent& event);
  /// Renews `findings` from the view and `evidence`.
  void reassess();
  /// `everything` is for after a write that failed.
  Unstored take_unstored(bool everything);

  /// The same object as the last time, unless they have changed.
  const Acceptances& shared_acceptances();

  const FabricRecord& record() const { return keeper.record(); }
  /// Null until the fabric has been read.
  const SubnetViewPtr& view() const { return keeper.view(); }

  RecordKeeper keeper;
  bool record_has_changed = false;
  Acceptances last_shared;
  EventLog events;
  /// Events that followers have yet to hear of.
  std::string fresh_lines;
  LinkEvidence evidence;
  std::shared_ptr<const std::vector<Finding>> findings =
      std::make_shared<const std::vector<Finding>>();
};

}  // namespace weft
