#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "routing/graph/network.hpp"

namespace weft {

/// Entries left over from a switch's absence may circle, so traffic is followed only this far.
inline constexpr std::size_t kLongestOldPath = 256;

/// The host pairs whose routes cross each link, each by its weight. Traffic is followed across lost
/// links too, so that whoever moves it takes away just what was counted.
class LinkLoads {
 public:
  /// All zero: these show only what is added and taken away.
  explicit LinkLoads(const Network& network);
  LinkLoads(const Network& network, const std::vector<Lft>& lfts);

  bool is_counted() const { return counted_; }
  bool is_up_to_date(const Network& network) const;
  /// Catches up with the hosts and switches that came or went, at a cost that follows their number.
  void follow(const Network& network, const std::vector<Lft>& lfts);

  /// Adds what `other`, another copy of `before`, has gained and lost. False if a link on which
  /// both have gained then has more strain than `limit`.
  bool merge(const LinkLoads& before, const LinkLoads& other, std::span<const float> slowness,
             float limit);

  std::int32_t operator[](Exit exit) const { return pairs_[exit]; }
  std::int32_t& operator[](Exit exit) { return pairs_[exit]; }
  const std::vector<std::int32_t>& pairs() const { return pairs_; }

  /// The greatest strain on a link.
  float peak(const Network& network) const { return peak(network.slowness()); }
  float peak(std::span<const float> slowness) const;

 private:
  /// Who sends, by switch, and the switch that delivers, by LID.
  struct Demand {
    explicit Demand(const Network& network);

    bool operator==(const Demand&) const = default;

    std::vector<std::uint16_t> senders;
    std::vector<SwitchIndex> targets;
    /// By LID, like `targets`.
    std::vector<std::uint8_t> weights;
  };

  std::shared_ptr<const Cabling> cabling_;
  std::shared_ptr<const Demand> demand_;
  std::vector<std::int32_t> pairs_;
  bool counted_ = false;
};

/// No tables have a lower peak: a switch's hosts must send over its links, and over `more` of them
/// if those were usable, each of which is given by one end.
float least_possible_peak(const Network& network, std::span<const SwitchPort> more = {});

}  // namespace weft
