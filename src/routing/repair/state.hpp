#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "routing/repair/mender.hpp"
#include "routing/repair/ordering.hpp"
#include "weft/routing/pass.hpp"
#include "weft/routing/verifier.hpp"

namespace weft::repair {

/// What repair knows about one set of tables.
struct Books {
  /// The order as the engine gave it, and its roots. Faults may bend `Routes::order` away from it.
  OrderPtr first_order;
  std::vector<SwitchIndex> roots;
  /// Repairs hold the tables to what they achieved at first.
  MendingRules rules;
  /// For tables with no order.
  Guarded guarded = Guarded::kNone;
  std::shared_ptr<const TurnGraph> turns;
  bool turns_exact = false;
  /// Null is all zero.
  std::shared_ptr<const Loads> loads;
  bool loads_exact = false;
  /// When the loads were last counted; 0 if never.
  std::int32_t busiest = 0;
};

struct Layer {
  /// With no topology and no repair state.
  Routes routes;
  Books books;
};

}  // namespace weft::repair

namespace weft {

struct RepairState {
  repair::Network network;
  /// The tables for the whole cabling. `Routes::lfts` differ from them only where faults demand.
  std::shared_ptr<const repair::Layer> baseline;
  repair::Books books;
  /// A full pass made the present tables, so they are no overlay on the baseline.
  bool detached = false;
  /// How many more hosts and leaves may join before a full pass balances the fabric anew.
  std::ptrdiff_t room_to_grow = 0;
  Verdict verdict;
  /// From when there last was no fault. Only for tables with no order.
  Verdict baseline_verdict;
};

}  // namespace weft

namespace weft::repair {

/// `routes` become the baseline.
RepairState state_for(const Routes& routes, Network network, const Verdict& verdict);

/// The state that `routes` carry, or a new one.
std::shared_ptr<const RepairState> state_of(const Routes& routes, Parallel& parallel);

Layer layer_for(Routes routes, const Network& network, const Verdict& verdict);
Guarded guarded_by(const Verdict& verdict);
void set_counted_loads(Books& books, Loads loads);

MendingRules rules_for(const Verdict& verdict);

/// The entries that name these ports.
void suspect_links(const std::vector<Lft>& lfts,
                   std::span<const std::pair<SwitchIndex, std::uint8_t>> links,
                   std::vector<Suspect>& suspects);

/// Gives `routes` another order, and suspects the entries on the links that change direction.
void change_order(const Network& network, Routes& routes, OrderPtr order,
                  std::vector<Suspect>& suspects);

/// The entries that come down to one that goes up.
void suspect_wrong_turns(const Network& network, const Routes& routes,
                         std::vector<Suspect>& suspects);

/// Runs a `Mender` over the suspects, and keeps the books. False if it was cancelled.
/// With `hardest`, those LIDs go first, and it also fails at the first that it cannot mend, which
/// moves to their front.
bool mend_layer(const Network& network, Layer& layer, MendingRules rules,
                std::vector<Suspect> suspects, const std::stop_token& stop,
                std::vector<Lid>* hardest = nullptr);

/// Calls `visit(source, LID)` for each route that differs, to the LIDs whose homes are `wanted`.
/// Routes that disobey `after.order` may be missed.
void for_each_moved_route(const Network& network, const std::vector<Lft>& before,
                          const Routes& after, const std::function<bool(Home)>& wanted,
                          const std::function<void(SwitchIndex, Lid)>& visit);

/// Extends the cabling by the new switches and links of `later`, as being away for now, and returns
/// the switches concerned. It fails unless each is a leaf beside others, which carries no transit.
std::optional<std::vector<SwitchIndex>> graft_leaves(Network& network, Layer& baseline,
                                                     Layer& current, const Topology& later);

/// Gives each pair of switches one SL so that no lane has a credit loop. As many as can keep the
/// SL that they have. Returns how many did not. If the SLs were safe with some tables, pass those
/// as `before`, and only the pairs whose paths have moved since are looked at.
std::optional<std::size_t> reassign_lanes(const Network& network, Routes& routes,
                                          const std::vector<Lft>* before,
                                          const RoutingOptions& options);

}  // namespace weft::repair
