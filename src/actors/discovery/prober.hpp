#pragma once

#include <deque>
#include <functional>
#include <set>

#include "actors/discovery/inventory.hpp"

namespace weft {

/// Asks "who is there?" through ports. No device's window can apply, since which device will
/// answer is the question; a switch's probes go out together, and so to different neighbours.
class Prober final : public SmpSource {
 public:
  /// `from` is null for the local port. `key` is the M_Key that the last attempt carried.
  using Report =
      std::function<void(DeviceActor* from, PortNum port, const SmpReply& reply, SecretKey key)>;

  Prober(const DeviceContext& context, Inventory& inventory, Report report)
      : SmpSource{true}, context_{context}, inventory_{inventory}, report_{std::move(report)} {}

  void probe_local_port();
  void probe(DeviceActor& from, PortNum port, Purpose purpose);
  void clear();

 private:
  struct Probe {
    NodeRef from;
    PortNum port;
    std::uint16_t serial = 0;
    Purpose purpose = Purpose::kReading;

    std::uint64_t tag() const;
    static Probe of(std::uint64_t tag);
  };

  bool next_smp(Urgency urgency, Smp& smp) override;
  bool renew_smp(Smp& smp) override;
  std::optional<DrPath> path_now(const Smp& smp) const override;
  void on_smp_end(const Smp& smp, const SmpReply& reply) override;
  void add(const Probe& probe);
  void take_outdated_answer(const Probe& probe, const NodeInfo& info);
  void conclude(const Probe& probe, const SmpReply& reply, SecretKey key);
  /// Null if the question has been answered or has changed since it was asked.
  DeviceActor* asker(const Probe& probe) const;
  SecretKey key_for(const Probe& probe, std::uint32_t attempt) const;

  const DeviceContext& context_;
  Inventory& inventory_;
  Report report_;
  std::array<std::deque<Probe>, 2> waiting_;
  std::array<std::size_t, kPurposes> open_{};
  /// Ports whose last answer was outdated, and cast doubt on other links.
  std::set<PortRef> doubters_;
  std::uint16_t serial_ = 0;
};

}  // namespace weft
