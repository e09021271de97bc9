#pragma once

#include <vector>

#include "actors/device/port_refusals.hpp"
#include "actors/device/smp_handler.hpp"

namespace weft {

/// Gives ports their settings, and takes links through Armed to Active.
class PortWriter final : public SmpHandler {
 public:
  using SmpHandler::SmpHandler;

  void disable(PortNum port) { queue(Purpose::kReading, kDisable, port.value()); }
  /// The SA has dropped the port's registrations, though the port may have noticed nothing.
  void ask_to_reregister();
  bool owes_reregister() const;
  /// A sweep has read the port after it refused a Set.
  void on_read_back(PortNum port);
  void retry_refused() { refusals_.retry(); }
  /// Takes the link back to Init; with `retrains`, by way of physical training.
  void bounce(PortNum port, bool retrains) {
    ++bounces_unanswered_;
    queue(Purpose::kReading, retrains ? kRetrain : kRestart, port.value());
  }
  bool is_bouncing() const { return bounces_unanswered_ > 0; }
  /// Those that have not been sent never will be.
  void cancel_bounces() { bounces_unanswered_ = 0; }
  /// For a recalled port that is at work: tells it the master's LID, and to register again if it
  /// must, without waiting for a sweep.
  void announce_master();
  /// The port has a link that the sweep should have made Active, and it is not.
  bool awaits_activation(PortNum port) const;
  /// For such a port: its cable is in doubt, or one of its ends has changed during the sweep.
  bool was_in_doubt(PortNum port) const;
  /// Raises or resolves that as a problem.
  bool report_inactive(PortNum port);
  /// The same for every port, and for the LID. True if anything is wrong.
  bool report_unfinished();

 private:
  enum Operation : std::uint8_t {
    kSetAddress,
    kSetLanes,
    kArmSwitchLink,
    kActivateSwitchLink,
    kArmHostLink,
    kActivateHostLink,
    kAnnounce,
    kDisable,
    kRestart,
    kRetrain,
  };

  bool compose(SmpTask task, Smp& smp) override;
  void complete(SmpTask task, const Smp& smp, const SmpReply& reply) override;
  void start(SweepStep step) override;
  void on_arrival() override;
  void on_recall() override;
  void forget() override;

  std::optional<PortState> state_to_request(Operation operation, PortNum port,
                                            bool changes_lanes) const;
  bool asks_to_reregister(Operation operation, PortNum port) const;
  void repeat(SmpTask task);
  SecretKey m_key_to_set() const;
  SecretKey held_m_key() const;
  std::optional<PortInfo> announcement();
  bool both_ends_have_lids(PortNum port) const;
  bool both_ends_are_ready(PortNum port) const;
  bool has_ignored(std::uint64_t wish, const PortInfo& outcome) const;

  /// By port: a digest of the settings that its last Set asked for.
  std::vector<std::uint64_t> wishes_;
  /// Some devices accept a field and drop it. These are digests of such wishes and their outcomes,
  /// so that a port is not asked for what it, or a sibling in the same state, has ignored.
  std::vector<std::uint64_t> ignored_wishes_;
  PortRefusals refusals_{device_};
  bool owes_reregister_ = false;
  std::uint8_t bounces_unanswered_ = 0;
};

}  // namespace weft
