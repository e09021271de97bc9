#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "routing/verifier/survey.hpp"

namespace weft::verifier {

/// By block: the LIDs that a bulk check could not clear.
using Suspects = std::vector<LidMask>;

struct OrderCheck {
  Suspects suspects;
  /// Host LIDs with an entry that turns up after down.
  std::size_t disordered_hosts = 0;
};

/// Clears the LIDs whose every entry names a link or delivers, and never turns up after down.
/// Such a LID arrives from everywhere and takes part in no credit loop with others like it.
OrderCheck check_order(const Survey& survey, const Routes& routes, Parallel& parallel);

/// The same condition for one entry, and for the turns into and out of it. If it went up in tables
/// that obeyed the order, only a changed entry can come down to it, so those are not examined.
bool entry_obeys_order(const Survey& survey, const Routes& routes, SwitchIndex at, Lid lid,
                       bool went_up);

inline constexpr std::size_t kServiceLevels = 16;

/// For each exit, `words_per_exit` words with a bit for each port by which its traffic leaves the
/// next switch. Empty until its lane is used.
using Turns = std::vector<std::uint64_t>;

struct TurnsByLane {
  std::array<Turns, kServiceLevels> between_hosts;
  /// Those between hosts too.
  std::array<Turns, kServiceLevels> all;
};

std::size_t words_per_exit(const Survey& survey);

struct CreditLoops {
  std::vector<Channel> between_hosts;
  /// Sought only if hosts alone make none.
  std::vector<Channel> with_switches;
};

CreditLoops find_credit_loops(const Survey& survey, const TurnsByLane& turns);

struct DependencyCheck {
  /// LIDs with a hole or a circle.
  Suspects suspects;
  CreditLoops loops;
  std::shared_ptr<const TurnsByLane> turns;
};

/// Collects every turn that traffic takes, lane by lane, and looks for a cycle among them.
DependencyCheck check_dependencies(const Survey& survey, const Routes& routes, Parallel& parallel);

struct Entry {
  Lid lid;
  SwitchIndex at = 0;

  auto operator<=>(const Entry&) const = default;
};

/// `known` and the turns of the routes through some entries: the same pointer if none is new, and
/// null if a route does not arrive. Turns are never taken out, so no traffic may make some any
/// more.
std::shared_ptr<const TurnsByLane> with_turns_through(const Survey& survey, const Routes& routes,
                                                      std::shared_ptr<const TurnsByLane> known,
                                                      std::vector<Entry> entries);

/// Whether traffic between hosts takes every turn of `loop`. The tables must have no circle.
bool hosts_close_loop(const Survey& survey, const Routes& routes, std::span<const Channel> loop);

/// What following one LID from every switch showed.
struct Finding {
  Lid lid;
  std::uint64_t lost_from_hosts = 0;
  std::uint64_t lost_from_switches = 0;
  std::optional<LostRoute> host_example;
  std::optional<LostRoute> switch_example;
  std::optional<LostRoute> circle;
  bool has_dead_end = false;
  bool crosses_a_split = false;
  bool off_order = false;
  bool off_order_between_hosts = false;

  bool clean() const { return !has_dead_end && !circle && !off_order; }
};

/// Follows LIDs one at a time.
class Tracer {
 public:
  /// `order` may be null.
  Tracer(const Survey& survey, const Routes& routes, const TurnOrder* order);

  /// Cheapest in rising order of LID.
  Finding trace(Lid lid);

  /// Some switches have no cables to some others.
  bool is_split();

 private:
  enum class Fate : std::uint8_t { kUnknown, kOnTrail, kArrives, kDropped, kCircles };

  struct Step {
    Fate fate = Fate::kUnknown;
    bool turns_wrongly = false;
    SwitchIndex next = kNoSwitch;
    SwitchIndex ends_at = kNoSwitch;
  };

  void follow(SwitchIndex from);
  bool cabled_together(SwitchIndex one, SwitchIndex other);

  const Survey& survey_;
  const Routes& routes_;
  const TurnOrder* order_;
  std::size_t block_index_ = kMaxLftBlocks;
  std::vector<const LftBlock*> blocks_;
  std::vector<Step> steps_;
  std::vector<SwitchIndex> trail_;
  std::vector<SwitchIndex> islands_;
};

}  // namespace weft::verifier
