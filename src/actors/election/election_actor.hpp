#pragma once

#include <map>
#include <memory>
#include <optional>

#include "actors/discovery/fabric_reader.hpp"

namespace weft {

/// Speaks SMInfo: decides who is master, watches the master, and hands over.
class ElectionActor {
 public:
  struct Hooks {
    /// Forget the fabric and discover it again.
    Task rediscover;
    /// The state, or what is known of another manager, has changed. It must not act at once.
    Task on_change;
  };

  ElectionActor(EventLoop& loop, MadPort& port, FabricReader& fabric, Mastership& mastership,
                Hooks hooks);

  SmState state() const { return mastership_.state(); }
  /// Another manager has had the fabric, so what its ports hold outranks what this one stored.
  bool has_followed() const { return has_followed_; }
  /// In this term, though that manager may have ended since.
  bool has_met_rival() const { return has_met_rival_ || !rivals_.empty(); }
  std::vector<SmInfo> managers() const;
  /// The ports that have asked for SMInfo, or been asked, in the last minute. No GUID stands for
  /// those that did not name themselves.
  std::vector<Guid> recent_managers() const;
  /// The LID of the last master that it saw, if that showed itself to be Weft.
  std::vector<Lid> weft_predecessors() const { return weft_predecessors_; }

  /// Call when discovery is quiet. True if this manager may configure the fabric.
  bool decide();
  void answer(const Mad& request, const MadAddress& from);
  /// Starts again as a discovering manager, unless told to be inactive.
  void stand_down();
  /// Reads the whole fabric again, in the role that it has.
  void look_again();
  bool is_in_charge() const { return mastership_.is_master(); }
  /// The manager that this one, as a standby, follows.
  std::optional<Guid> followed_master() const;

  // For managers that mirror each other.
  /// Says so in SMInfo. In place of a handover to such a standby, `prepare` is called until it has
  /// led to `yield` and `send_handover`.
  void offer_mirror(std::function<void(Guid successor)> prepare) { prepare_ = std::move(prepare); }
  /// That manager shares the key, and has said so too.
  bool can_mirror(Guid rival) const;
  std::optional<Guid> strongest_standby(const std::vector<Guid>& candidates) const;
  /// Stops writing. `for_good` keeps this manager out of every later election.
  void yield(std::optional<Guid> successor, bool for_good);
  /// False if the election has moved on since `yield`.
  bool send_handover();

 private:
  struct Rival {
    /// Nothing if its port claims to be a manager but has not answered.
    std::optional<SmInfo> info;
    bool shares_key = false;
    /// It sent the key itself, as OpenSM does, and not only a proof of it.
    bool showed_key = false;
    bool offers_mirror = false;
    /// Its port, read after it had failed to answer a discovering manager.
    std::optional<PortInfo> silent_port;
  };
  struct Silence {
    TimePoint since;
    TimePoint last;
  };

  void on_event(DeviceActor& device, const DeviceEvent& event);
  SmpData sm_info_for(Guid rival, Method method) const;
  bool is_allowed(const DeviceActor* port) const;
  void note_manager(Guid port);
  void ask(DeviceActor& rival, Purpose purpose);
  void on_sm_info(DeviceActor& device, const SmpReply& reply);
  void on_sm_command_sent(SmCommand command, const SmpReply& reply);
  void on_manager_gone(DeviceActor& device);

  SmInfo own_sm_info() const;
  void enter(Role role);
  void rediscover_as(Role role);
  void take_over();
  void follow(Guid leader);
  void command(Guid rival, SmCommand what);
  bool is_outranked_by(const SmInfo& other) const;
  void read_silent_port(DeviceActor& device);
  bool may_be_busy_master(Guid guid, const Rival& rival) const;
  std::optional<Guid> find_leader() const;
  bool keeps_mastership();
  void poll();
  void look_at_other_rivals();
  void on_leader_polled(const Rival* leader);
  void note_poll_without_master();
  void end_wait_for_master();
  void announce_to(const DeviceActor& master);
  bool passes_m_key_check(const Mad& request) const;
  bool shows_hidden_m_key(const Mad& request) const;
  DeviceActor* look_at_sender(const Mad& request, const MadAddress& from);
  void respond(const Mad& request, const MadAddress& from, bool may_wait);
  void answer_postponed();
  bool obey(SmCommand what, const SmInfo& sender);

  EventLoop& loop_;
  MadPort& port_;
  const DeviceContext& context_;
  Agenda& agenda_;
  Discovery& discovery_;
  Mastership& mastership_;
  Hooks hooks_;
  std::unique_ptr<Timer> poll_timer_;
  std::unique_ptr<Timer> answer_timer_;
  std::vector<std::pair<Mad, MadAddress>> postponed_;
  Guid own_guid_;
  std::map<Guid, Rival> rivals_;
  std::map<Guid, Silence> silences_;
  /// When each was last met. It outlasts terms.
  std::map<Guid, TimePoint> met_;
  /// When each port of the fabric last asked for SMInfo.
  std::map<Guid, TimePoint> asked_at_;
  /// It last answered as master, or was handed over to. It may not have written anything yet.
  std::optional<Guid> presumed_master_;
  /// The manager that a standby watches, or the weaker master whose handover a master awaits.
  std::optional<Guid> leader_;
  /// It handed over before it was known as a manager. If it proves one, it has been writing too.
  std::optional<Guid> unproven_predecessor_;
  std::vector<Lid> weft_predecessors_;
  bool leader_was_master_ = false;
  bool handing_over_ = false;
  bool is_leaving_ = false;
  bool has_sent_handover_ = false;
  std::function<void(Guid)> prepare_;
  /// Those whose questions have made a discovering manager wait, which each may do once.
  std::set<Guid> askers_;
  bool has_followed_ = false;
  bool has_met_rival_ = false;
  TimePoint next_handover_;
  TimePoint next_look_at_others_;
  std::uint32_t missed_polls_ = 0;
  /// Unlike `missed_polls_`, it outlasts the elections that those set off.
  std::uint32_t polls_without_master_ = 0;
  std::uint32_t polls_ = 0;
  std::uint32_t answers_ = 0;
};

}  // namespace weft
