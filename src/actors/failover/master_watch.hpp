#pragma once

#include "actors/election/election_actor.hpp"
#include "actors/failover/mirror_client.hpp"

namespace weft {

/// A standby's eye on the master. It polls the mirror, and while that is silent it reads the
/// master's IsSM bit and link, which tell a dead manager from a busy one. It only ever starts an
/// election, so a false alarm cannot make a second master.
class MasterWatch {
 public:
  MasterWatch(EventLoop& loop, Inventory& inventory, ElectionActor& election, MirrorClient& client)
      : loop_{loop},
        inventory_{inventory},
        election_{election},
        client_{client},
        timer_{loop.make_timer([this] { on_tick(); })},
        answer_timer_{loop.make_timer([this] { look_unless_answered(); })} {}

  /// Call whenever the election's leader may have changed.
  void follow_election();
  void look_at_port();

 private:
  void on_tick();
  void look_unless_answered();
  void read_links_to(const DeviceActor& leaf);
  void note_link_down();
  void on_own_port(DeviceActor& master, const SmpReply& reply);
  void on_leaf_port(Guid master, const SmpReply& reply);

  EventLoop& loop_;
  Inventory& inventory_;
  ElectionActor& election_;
  MirrorClient& client_;
  std::unique_ptr<Timer> timer_;
  std::unique_ptr<Timer> answer_timer_;
  std::optional<Guid> master_;
  Lid master_lid_;
  TimePoint since_;
  TimePoint polled_at_;
  std::optional<TimePoint> link_down_since_;
};

}  // namespace weft
