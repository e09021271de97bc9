#pragma once

#include <map>

#include "actors/discovery/inventory.hpp"

namespace weft {

/// Remembers which links between switches have lately been lost, and says how long each must wait.
/// A link that comes up is first *held*: left in Init and out of the inventory, where its flaps
/// cost no sweep. Once it has stayed up it may be *damped*: Active, but avoided by the routes.
class FlapDamping {
 public:
  static constexpr unsigned kLossesBeforeHolding = 2;

  struct History {
    unsigned losses = 0;
    TimePoint last_loss;
    TimePoint damped_until;
    /// It is damped only because it has never been seen before.
    bool is_new = false;
  };
  /// The two ends, the lesser first.
  using Link = std::pair<CableEnd, CableEnd>;

  static Link link_between(const DeviceActor& one, PortNum port, const DeviceActor& other,
                           PortNum other_port) {
    return std::minmax({CableEnd{one.guid(), port}, CableEnd{other.guid(), other_port}});
  }

  explicit FlapDamping(const EventLoop& loop) : loop_{loop} {}

  void note_loss(const DeviceActor& one, PortNum port, const DeviceActor& other,
                 PortNum other_port);
  void note_new(const Link& link);
  /// A switch that rebooted or lost power took its links with it, which is no fault of theirs.
  void note_reboot(Guid switch_guid);
  void end_probation(const Link& link);
  void forget_old_if_due();
  void restore(const Link& link, const History& history) { histories_[link] = history; }

  /// How long the link must have been up before it is taken in.
  Duration hold_time(const Link& link, bool is_new) const;
  bool is_damped(const Link& link) const;
  const std::map<Link, History>& histories() const { return histories_; }

 private:
  const EventLoop& loop_;
  std::map<Link, History> histories_;
  std::map<Guid, TimePoint> reboots_;
  TimePoint next_forgetting_;
};

}  // namespace weft
