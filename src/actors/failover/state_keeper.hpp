#pragma once

#include <deque>

#include "actors/failover/journal_writer.hpp"
#include "actors/failover/mirror_server.hpp"
#include "actors/sweep/sweeper.hpp"
#include "weft/actors/registration_holder.hpp"
#include "weft/state/journal_streams.hpp"

namespace weft {

/// Keeps one master term's state in the journal, on disk and for the standbys. The reactor only
/// raises marks and collects pointers; workers find what changed and encode it.
class StateKeeper {
 public:
  struct Colleagues {
    FabricReader& fabric;
    const ViewPublisher& views;
    Marks& marks;
    JournalWriter& disk;
    MirrorServer& server;
    /// Null if there is no SA.
    RegistrationHolder* registrations;
    const Acceptances& acceptances;
    /// It changes only together with the drains.
    const ErrorDrainBook& error_drains;
  };

  StateKeeper(EventLoop& loop, Workers& workers, Colleagues colleagues, const Sweeper& sweeper);
  ~StateKeeper();

  /// Call before the sweeper acts on a change, and after.
  void follow();
  /// The journal has the fabric as it is now, and no sweep is due.
  bool is_current() const;
  bool is_encoding() const { return outstanding_ > 0; }
  /// The last batch for the disk and the standbys has the drains as they are now.
  bool has_encoded_drains() const;
  /// Writes the final batch. The caller must give up mastership at once.
  void close();
  bool is_closed() const { return sweeper_ == nullptr; }
  bool has_encoded_final() const { return !is_encoding() && captured_ && captured_->is_final != 0; }
  /// Call before destroying it, unless the process is ending.
  void retire();

 private:
  struct Capture;

  void on_tick();
  void capture(bool is_final);
  StateSummary summarise() const;
  void encode_next();

  EventLoop& loop_;
  Workers& workers_;
  Colleagues with_;
  const Sweeper* sweeper_;
  std::uint64_t term_;
  /// Ends with the keeper, which outlives the mastership by its final batch.
  std::stop_source life_;
  std::unique_ptr<Timer> timer_;
  bool is_hurried_ = false;

  // What the last capture had.
  std::optional<StateSummary> captured_;
  std::weak_ptr<const SubnetView> captured_view_;
  std::weak_ptr<const KeyBook> captured_keys_;
  Acceptances captured_acceptances_;
  std::vector<DrainTarget> captured_drains_;
  std::optional<std::vector<DrainTarget>> encoded_drains_;

  unsigned notices_due_ = 0;
  unsigned outstanding_ = 0;
  std::deque<std::shared_ptr<Capture>> waiting_;
  /// Null while a worker has it.
  std::shared_ptr<JournalSource> encoder_;
};

}  // namespace weft
