#include "routing/repair/state.hpp"

#include <algorithm>
#include <numeric>

#include "routing/engine.hpp"
#include "weft/routing/repair.hpp"

namespace weft::repair {
namespace {

constexpr std::ptrdiff_t kLeastRoomToGrow = 8;
constexpr std::ptrdiff_t kGrowthOfOneIn = 8;

/// Calls `visit(span)` for each run of suspects with one LID, until it returns false.
template <class Visit>
bool for_each_lid(std::vector<Suspect>& suspects, std::uint32_t variation, Visit&& visit) {
  std::sort(suspects.begin(), suspects.end());
  if (variation != 0) {
    const auto rank = [&](const Suspect& one) { return scattered(one.lid.value(), variation); };
    std::stable_sort(
        suspects.begin(), suspects.end(),
        [&](const Suspect& one, const Suspect& other) { return rank(one) < rank(other); });
  }
  for (auto first = suspects.begin(); first != suspects.end();) {
    const auto end = std::find_if(first, suspects.end(),
                                  [&](const Suspect& other) { return other.lid != first->lid; });
    if (!visit(std::span<const Suspect>{first, end})) return false;
    first = end;
  }
  return true;
}

bool is_up_to_date(const Routes& routes, const Books& books) {
  return books.loads_exact &&
         (routes.order || books.guarded == Guarded::kNone || books.turns_exact);
}

void bring_up_to_date(const Network& network, const Routes& routes, Books& books) {
  if (!books.loads_exact) set_counted_loads(books, count_loads(network, routes.lfts));
  if (is_up_to_date(routes, books)) return;
  books.turns = std::make_shared<const TurnGraph>(network, routes, books.guarded);
  books.turns_exact = true;
}

}  // namespace

RepairState state_for(const Routes& routes, Network network, const Verdict& verdict) {
  auto baseline = std::make_shared<const Layer>(layer_for(routes, network, verdict));
  const auto hosts =
      std::accumulate(network.senders.begin(), network.senders.end(), std::ptrdiff_t{0});
  return {.network = std::move(network),
          .baseline = baseline,
          .books = baseline->books,
          .room_to_grow = std::max(kLeastRoomToGrow, hosts / kGrowthOfOneIn),
          .verdict = verdict,
          .baseline_verdict = routes.order ? Verdict{} : verdict};
}

std::shared_ptr<const RepairState> state_of(const Routes& routes, Parallel& parallel) {
  if (routes.repair_state) return routes.repair_state;
  return std::make_shared<const RepairState>(
      state_for(routes, Network{routes}, verify(routes, parallel)));
}

Layer layer_for(Routes routes, const Network& network, const Verdict& verdict) {
  routes.topology = nullptr;
  routes.repair_state = nullptr;
  Books books{
      .first_order = routes.order, .rules = rules_for(verdict), .guarded = guarded_by(verdict)};
  if (routes.order) books.roots = roots_of(network, *routes.order);
  return {std::move(routes), std::move(books)};
}

Guarded guarded_by(const Verdict& verdict) {
  if (!verdict.host_credit_loop.empty()) return Guarded::kNone;
  return verdict.switch_credit_loop.empty() ? Guarded::kAll : Guarded::kHosts;
}

void set_counted_loads(Books& books, Loads loads) {
  books.busiest = loads.empty() ? 0 : *std::max_element(loads.begin(), loads.end());
  books.loads = std::make_shared<const Loads>(std::move(loads));
  books.loads_exact = true;
}

MendingRules rules_for(const Verdict& verdict) {
  return {.every_lid = verdict.unreachable_switch_pairs == 0,
          .switch_traffic_may_leave_order = verdict.certified && !verdict.obeys_order};
}

bool keeps_promise(Engine engine, const Verdict& verdict) {
  const EngineTraits& traits = *find_engine(engine);
  return (traits.promises_no_credit_loop ? verdict.safe() : verdict.delivers()) &&
         (!traits.promises_every_lid || verdict.unreachable_switch_pairs == 0);
}

void suspect_links(const std::vector<Lft>& lfts,
                   std::span<const std::pair<SwitchIndex, std::uint8_t>> links,
                   std::vector<Suspect>& suspects) {
  for (std::size_t place = 0; place < links.size();) {
    const SwitchIndex at = links[place].first;
    PortBits ports;
    for (; place < links.size() && links[place].first == at; ++place) {
      ports.insert(links[place].second);
    }
    for_each_lid_leaving_by(lfts[at], ports, [&](Lid lid) {
      suspects.push_back({lid, false, at});
    });
  }
}

void change_order(const Network& network, Routes& routes, OrderPtr order,
                  std::vector<Suspect>& suspects) {
  if (order == routes.order || *order == *routes.order) return;
  const OrderPtr old = std::exchange(routes.order, std::move(order));
  const auto was_up = [&](SwitchIndex from, SwitchIndex to) {
    return from >= old->size() || (to < old->size() && (*old)[to] < (*old)[from]);
  };
  for (SwitchIndex at = 0; at < network.size(); ++at) {
    network.for_each_link(at, [&](std::uint8_t port, SwitchIndex next) {
      const bool is_up = (*routes.order)[next] < (*routes.order)[at];
      if (is_up == was_up(at, next)) return;
      PortBits ports;
      ports.insert(port);
      for_each_lid_leaving_by(routes.lfts[at], ports, [&](Lid lid) {
        if (!is_up) return suspects.push_back({lid, false, at});
        // The wrong turn, if any, is then taken by whoever comes down to this switch.
        network.for_each_link(at, [&](std::uint8_t, SwitchIndex from) {
          if ((*routes.order)[from] < (*routes.order)[at] &&
              network.next(from, routes.lfts[from].port(lid).value()) == at) {
            suspects.push_back({lid, false, from});
          }
        });
      });
    });
  }
}

bool mend_layer(const Network& network, Layer& layer, MendingRules rules,
                std::vector<Suspect> suspects, const std::stop_token& stop) {
  std::erase_if(suspects, [&](const Suspect& suspect) {
    return !network.is_routed(suspect.lid) ||
           (suspect.at != kNobody && network.present[suspect.at] == 0);
  });
  if (suspects.empty()) return true;
  Books& books = layer.books;
  auto loads = books.loads ? std::make_shared<Loads>(*books.loads)
                           : std::make_shared<Loads>(network.usable.size());
  books.loads = loads;
  if (!layer.routes.order && books.guarded != Guarded::kNone) {
    auto turns = books.turns ? std::make_shared<TurnGraph>(*books.turns)
                             : std::make_shared<TurnGraph>(network, layer.routes, books.guarded);
    rules.turns = turns.get();
    rules.guarded = books.guarded;
    books.turns = std::move(turns);
    books.turns_exact = false;
  }
  Mender mender{network, layer.routes, *loads, rules};
  return for_each_lid(suspects, rules.variation, [&](std::span<const Suspect> of_one_lid) {
    mender.mend(of_one_lid);
    return !stop.stop_requested();
  });
}

std::uint64_t count_moved_paths(const Network& network, const std::vector<Lft>& before,
                                const std::vector<Lft>& after) {
  std::vector<Suspect> changed;
  for (SwitchIndex at = 0; at < std::min<std::size_t>(before.size(), network.size()); ++at) {
    if (network.present[at] == 0) continue;
    for_each_lid_differing(before[at], after[at], [&](Lid lid) {
      if (!network.is_routed(lid)) return;
      const Home home = network.homes[lid.value()];
      if (home.present && home.is_host()) changed.push_back({lid, false, at});
    });
  }
  std::uint64_t pairs = 0;
  std::vector<Lid> counted_for(network.size());
  std::vector<SwitchIndex> open;
  EntryReader reader{after};
  const Cabling& cabling = *network.cabling;
  for_each_lid(changed, 0, [&](std::span<const Suspect> entries) {
    const Lid lid = entries.front().lid;
    for (const Suspect& entry : entries) {
      counted_for[entry.at] = lid;
      open.push_back(entry.at);
    }
    while (!open.empty()) {
      const SwitchIndex at = open.back();
      open.pop_back();
      pairs += network.hosts_present[at];
      network.for_each_link(at, [&](std::uint8_t port, SwitchIndex from) {
        if (counted_for[from] == lid ||
            reader.entry(from, lid) != cabling.peer_port[cabling.exit(at, port)])
          return;
        counted_for[from] = lid;
        open.push_back(from);
      });
    }
    return true;
  });
  return pairs;
}

}  // namespace weft::repair

namespace weft {

Routes prepared_for_repair(Routes routes, const RoutingOptions&, const PassContext& context) {
  using namespace repair;
  RepairState state = *state_of(routes, *context.parallel);
  if (state.network.topology != routes.topology) {
    // Catching up with nodes that were merely read again spares the next repair from doing so.
    Network caught_up = state.network;
    if (caught_up.advance(routes.topology).empty()) state.network = std::move(caught_up);
  }
  if (routes.order) state.verdict = reverify(routes, state.verdict, *context.parallel);
  if (!is_up_to_date(state.baseline->routes, state.baseline->books)) {
    Layer baseline = *state.baseline;
    bring_up_to_date(state.network.without_faults(), baseline.routes, baseline.books);
    state.baseline = std::make_shared<const Layer>(std::move(baseline));
  }
  if (!state.detached && !state.network.has_faults()) state.books = state.baseline->books;
  bring_up_to_date(state.network, routes, state.books);
  routes.repair_state = std::make_shared<const RepairState>(std::move(state));
  return routes;
}

}  // namespace weft
