#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "weft/actors/subnet_manager.hpp"
#include "weft/control/health/finding.hpp"
#include "weft/control/socket.hpp"

namespace weft {

struct FabricKnowledge;
class ErrorDrains;

struct OpenProblems {
  /// Of the findings, only the first thousand.
  std::vector<std::string> listed;
  std::size_t count = 0;
  /// By `FindingKind`.
  std::array<std::size_t, kFindingNames.size()> by_kind{};
};

/// Watches the manager's views and counters: it keeps the events and the fabric's normal state, and
/// finds what is wrong with the links. Call it on the reactor. All that it knows is handed to one
/// worker at a time, so it costs a repair nothing.
class FabricMonitor final : private SubnetObserver {
 public:
  struct Settings {
    /// For `weft-fabric` and `weft-events`. Empty: nothing is stored.
    std::string folder;
    std::function<std::chrono::system_clock::time_point()> clock = std::chrono::system_clock::now;
  };
  using Work = std::function<void(FabricKnowledge&)>;

  FabricMonitor(EventLoop& loop, Workers& workers, SubnetManager& manager, Settings settings);
  ~FabricMonitor() override;

  /// Runs `work` on a worker, with all that has happened so far taken in, and then `done`.
  void consult(Work work, Task done);
  void note(std::string_view kind, std::string text, std::vector<CableEnd> ends = {});
  /// From now on `follower` gets each event as a line of JSON, until it returns false.
  void follow(ControlReply follower);
  /// The operator has the last word on this link. True if it had been drained for its errors.
  bool end_own_drain(const DrainTarget& target);
  /// Stores what is still unstored. It blocks; call it once the loop and the workers have stopped.
  void finish();

  /// False on a manager that neither runs nor observes the fabric, nor mirrors its master. What
  /// that one found at its start may no longer be true, so its findings are no problems.
  bool sees_fabric() const;
  /// The manager's view or, on a standby, the mirrored one. May be null.
  SubnetViewPtr view() const { return mirrored_ ? mirrored_ : manager_.view().read(); }

  /// Any thread may read this. It is at most a second or two old.
  const Published<std::vector<Finding>>& findings() const { return findings_; }
  /// The manager's, the given ones, and the findings that those do not explain.
  OpenProblems problems(std::vector<std::string> others) const;

 private:
  struct Job {
    Work work;
    Task done;
  };
  struct SeenView {
    SubnetViewPtr view;
    std::chrono::system_clock::time_point time;
  };

  void on_view(const SubnetViewPtr& view) override;
  void take_view(const SubnetViewPtr& view);
  void follow_mirror();
  void on_acceptances(const Acceptances& mirrored) override;
  void note_election(const SubnetView& view);
  void tick();
  void pass_on_views();
  void reassess();
  void queue(Work work, Task done = {});
  void run_next();
  void store();

  EventLoop& loop_;
  Workers& workers_;
  SubnetManager& manager_;
  const Settings settings_;
  Published<std::vector<Finding>> findings_;
  /// Only the job at the front of `jobs_` may touch it.
  std::unique_ptr<FabricKnowledge> knowledge_;
  std::deque<Job> jobs_;
  std::vector<SeenView> views_;
  /// The last view that was made from the mirror, and the master's count of changes then.
  SubnetViewPtr mirrored_;
  std::uint64_t mirrored_serial_ = 0;
  std::unique_ptr<ErrorDrains> error_drains_;
  std::vector<ControlReply> followers_;
  std::vector<SmInfo> managers_;
  bool is_stale_ = false;
  TimePoint assessed_at_;
  std::uint64_t assessed_counter_sweeps_ = 0;
  bool has_news_ = false;
  bool is_storing_ = false;
  std::string store_error_;
  TimePoint next_store_;
  std::unique_ptr<Timer> view_timer_;
  std::unique_ptr<Timer> tick_timer_;
};

}  // namespace weft
