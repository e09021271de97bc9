#pragma once

#include <algorithm>
#include <bitset>
#include <map>
#include <tuple>

#include "model/fabric.hpp"

// What Linux puts between a program and its port.
namespace weft::model {

/// Whether a port that holds `entry` accepts a packet that carries `key`.
constexpr bool pkeys_admit(PKey entry, PKey key) {
  const unsigned differ = entry.value() ^ key.value();
  return (key.value() & 0x7FFF) != 0 && (differ & 0x7FFF) == 0 &&
         ((entry.value() | key.value()) & 0x8000) != 0;
}

/// A switch port lets a host send with the keys in its table, and receive what matches them.
inline bool passes_enforcement(const DevicePort& port, PKey key, bool inbound) {
  if (!port.info.get(inbound ? PortInfo::kEnforceInbound : PortInfo::kEnforceOutbound)) return true;
  return std::ranges::any_of(
      port.pkeys, [&](PKey entry) { return pkeys_admit(entry, key) || (inbound && entry == key); });
}

struct AgentSpec {
  /// Class 0 may send anything, and receives only responses.
  MadClass mad_class{};
  std::uint8_t class_version = 1;
  bool rmpp = false;
  /// The requests that it takes, by method.
  std::bitset<128> methods;
};

/// An open umad device. Errors are `errno` values.
class Descriptor {
 public:
  using Receiver = std::function<void(unsigned agent, const Arrival&)>;

  Descriptor(Fabric& fabric, PortId end, Receiver receiver);
  Descriptor(const Descriptor&) = delete;
  ~Descriptor();

  Result<unsigned, int> register_agent(const AgentSpec& spec);
  int unregister_agent(unsigned agent);
  int send(unsigned agent, std::span<const std::uint8_t> bytes, const MadAddress& to,
           Delivery delivery);
  /// Requests that have been neither answered nor given up.
  std::size_t outstanding() const { return sends_.size(); }

  /// Hands a packet that has reached `end` to the agent that it is for.
  static void dispatch(Fabric& fabric, PortId end, const Packet& packet);

 private:
  struct Agent {
    AgentSpec spec;
    std::uint32_t high_transaction;
  };
  /// Transaction ID, class and, for a response, its destination: what may not be in flight twice.
  using SendKey = std::tuple<std::uint64_t, MadClass, std::optional<Lid>>;
  struct Send {
    unsigned agent;
    Packet packet;
    Delivery delivery;
    Clock::Ticket timer;
  };
  using Sends = std::map<SendKey, Send>;

  static bool is_acknowledged_at(const DevicePort& port, const Packet& packet);
  bool can_leave(const Mad& mad) const;
  void attempt(Sends::iterator send);
  void expire(Sends::iterator send);
  void finish(Sends::iterator send);
  void hand_over(unsigned agent, const Arrival& arrival);
  bool take(const Packet& packet, const MadAddress& from);

  Fabric& fabric_;
  PortId end_;
  Receiver receiver_;
  std::map<unsigned, Agent> agents_;
  Sends sends_;
};

/// Holds a port's issm device open, which sets IsSM.
class Issm {
 public:
  Issm(Fabric& fabric, PortId end)
      : fabric_{fabric}, end_{end}, held_{fabric.set_is_sm(end, true)} {}
  Issm(const Issm&) = delete;
  ~Issm() {
    if (held_) fabric_.set_is_sm(end_, false);
  }

  /// False if the port already had a holder.
  bool is_held() const { return held_; }

 private:
  Fabric& fabric_;
  PortId end_;
  bool held_;
};

/// A `MadPort` on an end port of the model.
class ModelPort final : public MadPort {
 public:
  enum class Role {
    /// Both SMP classes, with their Gets, Sets and traps.
    kManager,
    /// Both SMP classes, and only responses: a diagnostic tool.
    kSmpClient,
    /// The SA class, with all its requests.
    kAdministrator,
    /// The SA class, with responses and Reports: a host.
    kSaClient,
  };

  ModelPort(Fabric& fabric, PortId end, Role role);
  ~ModelPort() override;

  /// False if another program on the port has the role's methods.
  bool is_open() const { return is_open_; }
  std::size_t outstanding() const { return descriptor_.outstanding(); }
  void listen(Receiver receiver) override { receiver_ = std::move(receiver); }
  bool send(std::span<const std::uint8_t> mad, const MadAddress& to, Delivery delivery) override;
  Result<> open_class(GmpClass gmp_class, bool serves) override;
  void watch_link(Task on_inactive) override;

 private:
  void poll_link_soon();

  Fabric& fabric_;
  PortId end_;
  Receiver receiver_;
  Descriptor descriptor_;
  std::map<MadClass, unsigned> agents_;
  bool is_open_ = true;
  Task on_link_change_;
  std::optional<Clock::Ticket> link_check_;
};

}  // namespace weft::model
