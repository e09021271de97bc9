#pragma once

#include <map>

#include "actors/election/election_actor.hpp"
#include "weft/actors/subnet_manager.hpp"
#include "weft/state/mirror_wire.hpp"

namespace weft {

/// Lets standbys fetch the master's journal. It only answers, from memory, so no standby can hold
/// the master up.
class MirrorServer {
 public:
  MirrorServer(const DeviceContext& context, const ElectionActor& election)
      : context_{context}, election_{election} {}

  void begin_term(std::uint64_t term) { term_ = term; }
  void end_term();
  void set_fabric_serial(std::uint64_t serial) { fabric_serial_ = serial; }
  /// Adds sealed frames. Those of another journal replace the present one.
  void extend(std::uint64_t journal, std::string sealed);
  /// Tells the standbys that what they have heard is out of date, so that they ask at once.
  void notify();

  void answer(const Mad& request, const MadAddress& from);

  /// Those that have asked lately.
  std::vector<StandbyMirror> standbys() const;
  std::optional<StandbyMirror> standby(Guid guid) const;

 private:
  struct Follower {
    MadAddress address;
    std::uint64_t journal = 0;
    std::size_t length = 0;
    TimePoint heard_at;
    TimePoint complete_at;
  };

  std::optional<Mad> tell_status(Guid standby, const Mad& request, const MadAddress& from);
  std::optional<Mad> tell_data(const Mad& request) const;

  const DeviceContext& context_;
  const ElectionActor& election_;
  MirrorSeal seal_;
  /// Zero unless this manager is, or has just been, master.
  std::uint64_t term_ = 0;
  std::uint64_t fabric_serial_ = 0;
  std::uint64_t journal_ = 0;
  std::string sealed_;
  std::map<Guid, Follower> followers_;
  std::uint32_t notices_ = 0;
};

}  // namespace weft
