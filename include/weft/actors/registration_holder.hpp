#pragma once

#include <functional>

#include "weft/actors/subnet_view.hpp"
#include "weft/state/registrations.hpp"

namespace weft {

/// The SA, as whoever stores the state sees it. Call it on the reactor, where it calls back too.
class RegistrationHolder {
 public:
  enum class Occasion : std::uint8_t {
    kRoutine,
    /// The SA goes on answering lookups, but takes no more changes until its next term.
    kFinal,
  };
  struct Capture {
    /// It is slow, so a worker calls it, for one capture after another. Parts that have not changed
    /// are shared with the last result.
    std::function<Registrations()> collect;
    /// The `Marks::registration_serial` that it covers.
    std::uint64_t serial = 0;
  };
  struct SavedRegistrations {
    Registrations registrations;
    ClockPair clocks;
    bool is_from_this_port = false;
    /// Some of them could not be restored.
    Task on_loss;
  };

  virtual ~RegistrationHolder() = default;
  virtual void capture(Occasion occasion, std::function<void(Capture)> done) = 0;
  /// Takes effect with the next view that has routes.
  virtual void restore(SavedRegistrations saved) = 0;
  /// Until the next view, the paths that this one has are answered, and all other requests wait.
  virtual void answer_paths_from(SubnetViewPtr view) = 0;
};

}  // namespace weft
