#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "actors/device/smp_queue.hpp"
#include "weft/wire/port_info.hpp"

namespace weft {

class DeviceActor;

/// What a device's actor tells the others.
struct DeviceEvent {
  enum class Kind : std::uint8_t {
    /// An answer showed the state of `port`, which had been `before`.
    kPortState,
    /// The link at `port` has another width or speed.
    kLinkRetrained,
    /// Something else, or nothing, answered at the end of the link at `port`.
    kLinkDoubted,
    /// The switch answers for its other ports but not for `port`, which now counts as Down.
    kPortMute,
    /// Some port of the switch has changed its state, and it does not say which.
    kPortsChanged,
    kPortsUnchanged,
    kReadsDone,
    kAnswered,
    /// It failed an SMP that it cannot do without, and takes no tasks until it resumes.
    kFailed,
    /// It lagged, and now answers promptly.
    kCaughtUp,
    /// It no longer holds what it should.
    kDrifted,
    /// The same, but the sweep can wait for the next retry.
    kDriftedAgain,
    /// Its tables may hold anything.
    kTablesUnknown,
    kRebooted,
    kRefusedTable,
    /// Its P_Keys have changed, and the switch port that faces it must follow.
    kPKeysChanged,
    /// Its port shows IsSM; ask with `purpose`.
    kManagerSeen,
    kManagerGone,
    /// Its port shows that another master has been at work.
    kOtherMaster,
    /// Readers should see something new, though no sweep is needed.
    kNews,
  };

  Kind kind;
  PortNum port;
  PortState before = PortState::kNoChange;
  Purpose purpose = Purpose::kReading;
};

/// Events are handled after the handler that raised them has returned, so no reply removes the
/// device that is handling it.
class DeviceEvents {
 public:
  using Listener = std::function<void(DeviceActor&, const DeviceEvent&)>;

  /// `on_waiting` must see to it that `deliver` is called soon, but not at once.
  explicit DeviceEvents(Task on_waiting) : on_waiting_{std::move(on_waiting)} {}

  void listen(Listener listener) { listeners_.push_back(std::move(listener)); }

  void raise(DeviceActor& device, DeviceEvent event) {
    waiting_.emplace_back(&device, event);
    if (!will_deliver_) on_waiting_();
  }

  /// Runs the handler of a reply, and then delivers what it raised.
  template <class Handler>
  void handle(Handler&& handler) {
    const bool is_nested = std::exchange(will_deliver_, true);
    handler();
    if (is_nested) return;
    // Listeners may raise more.
    for (std::size_t at = 0; at < waiting_.size(); ++at) {
      const auto [device, event] = waiting_[at];
      for (const Listener& listener : listeners_) listener(*device, event);
    }
    waiting_.clear();
    will_deliver_ = false;
  }
  void deliver() {
    handle([] {});
  }

 private:
  Task on_waiting_;
  std::vector<Listener> listeners_;
  std::vector<std::pair<DeviceActor*, DeviceEvent>> waiting_;
  bool will_deliver_ = false;
};

}  // namespace weft
