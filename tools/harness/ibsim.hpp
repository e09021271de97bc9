#pragma once

#include "harness/simulator.hpp"
#include "harness/tap.hpp"

namespace weft::harness {

/// ibsim, under a socket name of its own. A client with SIM_HOST=<description> attaches there.
class Ibsim final : public Simulator {
 public:
  static Result<std::unique_ptr<Ibsim>> start(const Topology& topology);
  ~Ibsim() override;

  /// Returns once ibsim has carried the command out.
  Result<> console(const std::string& command);

  /// A switch keeps its LID and its tables while it is down.
  Result<Clock::time_point> set_up(const Topology& topology, std::span<const FaultSite> sites,
                                   bool up) override;
  Traffic traffic() const override;
  void reset_traffic() override;
  Result<> record_lft_writes(bool on) override;
  /// Only those sent by directed route from the topology's manager.
  Result<std::vector<LftWrite>> take_lft_writes(const Topology& topology) override;

 private:
  Result<> boot(const Topology& topology);
  Result<> map_counters();
  void attach(Launch& launch, const Node* host) const override;

  Words client_environment_;
  TapCounters* counters_ = nullptr;
  std::uint64_t writes_taken_ = 0;
  Clock::time_point last_typed_;
};

/// A node, or one of its ports, as ibsim's console takes it.
std::string console_name(const Node& node, std::optional<PortNum> port = std::nullopt);

}  // namespace weft::harness
