#pragma once

#include <map>

#include "actors/device/smp_handler.hpp"

namespace weft {

/// Reads PortInfo, keeps it in the device's node, and raises what it shows.
class PortReader final : public SmpHandler {
 public:
  using SmpHandler::SmpHandler;

  void read(PortNum first, Purpose purpose, std::size_t count = 1) {
    queue(purpose, 0, first.value(), count);
  }
  /// If the port is waiting to be read.
  void read_next(PortNum port) { hasten(Purpose::kReading, 0, port.value()); }
  /// Takes a port's answer to a Get or a Set.
  void take(PortNum port, const PortInfo& info);
  std::uint32_t modifier(PortNum port) const;
  /// Its switch answers, but not for this port, which counts as Down. Only polls ask it again.
  bool is_mute(PortNum port) const;
  bool has_mute_ports() const;

  static PortInfo sanitized(const SmpData& data);

 private:
  struct Miss {
    TimePoint first;
    bool is_mute = false;
  };

  bool compose(SmpTask task, Smp& smp) override;
  void complete(SmpTask task, const Smp& smp, const SmpReply& reply) override;
  void on_arrival() override { misses_.clear(); }
  void take_miss(PortNum port, const Smp& smp, const SmpReply& reply);
  void report_drift(Purpose purpose);
  void take_own_port(Purpose purpose, const PortInfo& before, const PortInfo& info);

  std::map<PortNum, Miss> misses_;
  std::uint8_t drifts_ = 0;
};

}  // namespace weft
