#include <algorithm>
#include <atomic>

#include "routing/verifier/checks.hpp"

namespace weft::verifier {
namespace {

/// Long enough to stream each row, short enough to keep the masks of all switches in cache.
constexpr std::size_t kBlocksPerStripe = 32;

struct DirectedSwitch {
  SwitchIndex at;
  PortBits up;
  PortBits down;
};

/// Latest first, so that each comes after all that it can send down to.
std::vector<DirectedSwitch> directed_switches(const Survey& survey, const TurnOrder& order) {
  std::vector<DirectedSwitch> switches;
  for (SwitchIndex at = 0; at < survey.size(); ++at) {
    if (!survey.present(at)) continue;
    DirectedSwitch& one = switches.emplace_back(DirectedSwitch{at});
    for (std::size_t port = 1; port < survey.port_count(at); ++port) {
      const SwitchIndex next = survey.beyond(at, port);
      if (next == kNoSwitch || next == at) continue;
      (is_up(order, at, next) ? one.up : one.down).insert(port);
    }
  }
  std::sort(switches.begin(), switches.end(),
            [&](const auto& one, const auto& other) { return is_up(order, one.at, other.at); });
  return switches;
}

class StripeCheck {
 public:
  StripeCheck(const Survey& survey, const Routes& routes, std::size_t first_block)
      : survey_{survey},
        routes_{routes},
        first_{first_block},
        count_{std::min(kBlocksPerStripe, survey.block_count() - first_block)},
        climbing_(survey.size()) {
    for (std::size_t place = 0; place < count_; ++place) {
      owned_[place] = survey.owned_in(first_ + place);
    }
  }

  void check(const DirectedSwitch& one) {
    const Lft& table = table_of(routes_, one.at);
    for (std::size_t place = 0; place < count_; ++place) {
      const LftBlock& block = table.block(first_ + place);
      const LidMask up = lids_leaving_by(block, one.up) & owned_[place];
      climbing_[one.at][place] = up;
      if (up == owned_[place]) continue;
      LidMask down = lids_leaving_by(block, one.down) & owned_[place];
      for_each_set_bit(owned_[place] & ~up & ~down, [&](std::size_t column) {
        const Delivery delivery = survey_.deliveries[(first_ + place) * kLidsPerBlock + column];
        if (delivery.at != one.at) holes_[place] |= lid_bit(column);
      });
      while (down != 0) {
        const std::uint8_t port = block[static_cast<std::size_t>(std::countr_zero(down))];
        const LidMask sent = lids_leaving_by(block, port);
        disordered_[place] |= sent & climbing_[survey_.beyond(one.at, port)][place];
        down &= ~sent;
      }
    }
  }

  /// Returns the number of disordered host LIDs.
  std::size_t report(Suspects& suspects) const {
    int hosts = 0;
    for (std::size_t place = 0; place < count_; ++place) {
      suspects[first_ + place] = holes_[place] | disordered_[place];
      hosts += std::popcount(disordered_[place] & survey_.hosts_in(first_ + place));
    }
    return static_cast<std::size_t>(hosts);
  }

 private:
  using Masks = std::array<LidMask, kBlocksPerStripe>;

  const Survey& survey_;
  const Routes& routes_;
  std::size_t first_;
  std::size_t count_;
  Masks owned_{};
  Masks holes_{};
  Masks disordered_{};
  /// By switch: the LIDs that it sends up.
  std::vector<Masks> climbing_;
};

}  // namespace

OrderCheck check_order(const Survey& survey, const Routes& routes, Parallel& parallel) {
  const std::vector<DirectedSwitch> switches = directed_switches(survey, *routes.order);
  Suspects suspects(survey.block_count());
  std::atomic<std::size_t> disordered_hosts = 0;
  const std::size_t stripes = (survey.block_count() + kBlocksPerStripe - 1) / kBlocksPerStripe;
  parallel.for_each(stripes, [&](std::size_t stripe) {
    StripeCheck check{survey, routes, stripe * kBlocksPerStripe};
    for (const DirectedSwitch& one : switches) check.check(one);
    disordered_hosts += check.report(suspects);
  });
  return {std::move(suspects), disordered_hosts};
}

bool entry_obeys_order(const Survey& survey, const Routes& routes, SwitchIndex at, Lid lid,
                       bool went_up) {
  const TurnOrder& order = *routes.order;
  const auto port_at = [&](SwitchIndex from) { return table_of(routes, from).port(lid).value(); };
  const Delivery delivery = survey.deliveries[lid.value()];
  if (delivery.at == at) return port_at(at) == delivery.port;
  const SwitchIndex next = survey.beyond(at, port_at(at));
  if (next == kNoSwitch || next == at) return false;
  if (!is_up(order, at, next)) {
    const SwitchIndex after = survey.beyond(next, port_at(next));
    return after == kNoSwitch || !is_up(order, next, after);
  }
  if (went_up) return true;
  for (std::size_t port = 1; port < survey.port_count(at); ++port) {
    const SwitchIndex above = survey.beyond(at, port);
    if (above == kNoSwitch || !is_up(order, at, above)) continue;
    if (survey.beyond(above, port_at(above)) == at) return false;
  }
  return true;
}

}  // namespace weft::verifier
