#pragma once

#include <map>
#include <set>

#include "control/monitor/knowledge.hpp"
#include "weft/actors/subnet_manager.hpp"

namespace weft {

/// With `drain_error_links`, moves traffic off the links that gather errors. Reactor thread only.
class ErrorDrains {
 public:
  /// A link may look clean only because it carries nothing, so it is not tried again soon.
  static constexpr std::chrono::hours kCleanTime{2};

  /// A link between switches that gathers errors, or is still drained for them.
  struct Candidate {
    Cable cable;
    std::string label;
    std::uint32_t errors = 0;
    /// Of each end's switch: its links to others.
    std::array<std::size_t, 2> switch_links{};
    bool is_drained = false;
  };

  using Announce = std::function<void(std::string_view kind, std::string text, const Cable&)>;

  ErrorDrains(SubnetManager& manager, Announce announce)
      : manager_{manager}, announce_{std::move(announce)} {}

  /// The worst first. This one is for a worker.
  static std::vector<Candidate> candidates(const FabricKnowledge& knowledge);

  void review(const std::vector<Candidate>& candidates, TimePoint now);
  /// Ends the drain, if there is one, and does not begin it again soon.
  bool leave_alone(const DrainTarget& target, TimePoint now);
  std::set<Cable> drained() const;

 private:
  struct Drain {
    std::string label;
    TimePoint last_errors;
    /// The operator has had a say since.
    bool is_left_alone = false;
  };

  void inherit(TimePoint now);
  void store();
  bool has_room_for(const Candidate& link, const Options& options) const;

  SubnetManager& manager_;
  Announce announce_;
  /// The manager holds the list of drains, which outlives this process. This holds their times.
  std::map<Cable, Drain> drains_;
};

}  // namespace weft
