#pragma once

#include "actors/device/smp_handler.hpp"

namespace weft {

/// Reads and writes SwitchInfo. Its PortStateChange flag decides when the ports are read.
class SwitchInfoKeeper final : public SmpHandler {
 public:
  using SmpHandler::SmpHandler;

  /// Reads SwitchInfo, and the ports only if one of them has changed.
  void check_for_changes(Purpose purpose) { queue(purpose, kRead); }
  void read_with_all_ports(Purpose purpose);
  /// Clears a flag that was seen before this manager could write.
  void take_charge();
  /// The LinearFDBTop that every Set carries.
  Lid top() const { return top_; }
  /// Every block up to `top` must have been written.
  void write_top(Lid top);
  void write_multicast_top() { queue(Purpose::kMulticast, kWrite); }

 private:
  enum Operation : std::uint8_t { kRead, kClearFlag, kClearFirstFlag, kWrite };

  bool compose(SmpTask task, Smp& smp) override;
  void complete(SmpTask task, const Smp& smp, const SmpReply& reply) override;
  void on_arrival() override;
  void on_recall() override;
  SwitchInfo wanted() const;
  void take_reading(SmpTask task, const SwitchInfo& before, const SwitchInfo& info);
  void read_all_ports(Purpose purpose);
  void read_ports_not_in_init();

  Lid top_;
  bool has_read_ = false;
  /// Its ports are as a stored state has them, which a raised flag overrules.
  bool is_recalled_ = false;
  /// The next Get is followed by the ports, whatever it shows.
  bool are_ports_due_ = false;
};

}  // namespace weft
