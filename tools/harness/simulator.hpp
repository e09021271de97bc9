#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harness/places.hpp"
#include "harness/process.hpp"
#include "weft/fabric/lft.hpp"
#include "weft/fabric/topology.hpp"

namespace weft::harness {

/// The MADs that reached the fabric since `Simulator::reset_traffic`.
struct Traffic {
  std::uint64_t gets = 0;
  std::uint64_t sets = 0;
  std::uint64_t lft_sets = 0;
  Clock::time_point last_smp;
  Clock::time_point last_set;
  /// Requests to performance agents, which are not SMPs. Only weftsim counts them.
  std::uint64_t counter_mads = 0;
  Clock::time_point first_counter_mad;
  Clock::time_point last_counter_mad;

  std::uint64_t smps() const { return gets + sets; }
};

/// A forwarding block that a switch has taken.
struct LftWrite {
  Clock::time_point time;
  Guid node_guid;
  std::uint32_t block = 0;
  LftBlock ports{};
};

/// One of a switch's cables, or without a port the whole switch.
struct FaultSite {
  NodeRef node;
  std::optional<PortNum> port;
};

/// What goes on while a manager counts as quiet.
struct Background {
  /// SMPs in the quiet time.
  std::uint64_t polls = 0;
  /// The manager's share of one core.
  double processor = 0.1;
};

/// A simulated fabric in a process and a scratch folder of its own. Destroy its clients first.
class Simulator {
 public:
  virtual ~Simulator() = default;

  /// Clients run here, and it is their OSM_CACHE_DIR and OSM_TMP_DIR unless they are told another.
  const ScratchFolder& folder() const { return *folder_; }

  /// How to run a program on the fabric, attached at a host or else at the topology's manager.
  Launch client(Words command, Words environment = {}, const Node* host = nullptr);

  /// Takes the sites down, or brings them back, together. Returns the time at which it began.
  virtual Result<Clock::time_point> set_up(const Topology& topology,
                                           std::span<const FaultSite> sites, bool up) = 0;

  /// A hung switch answers no SMP and passes on no directed one, but forwards all else.
  virtual Result<> set_hung(const Node& /*node*/, bool /*hung*/) {
    return Error{"this simulator cannot hang a switch"};
  }

  /// While suspended, the fabric loses nothing, so that it can be read back.
  virtual Result<> suspend_loss(bool /*suspended*/) { return {}; }

  virtual Traffic traffic() const = 0;
  virtual void reset_traffic() = 0;

  /// Either way, it forgets what has been recorded.
  virtual Result<> record_lft_writes(bool on) = 0;
  /// Those recorded since the last call, in order.
  virtual Result<std::vector<LftWrite>> take_lft_writes(const Topology& topology) = 0;

  /// Waits until, for all of `quiet`, there has been no more than the `background`.
  Result<> wait_until_quiet(const Process& manager, Clock::duration quiet, Clock::duration limit,
                            Background background = {}) const;

 protected:
  /// Creates the folder, with the topology in it as `fabric.topo`.
  Result<> lay_out(const Topology& topology);
  Result<> start_process(Words command, Words environment);
  /// Waits for `text` in what the process has printed beyond its first `skipped` bytes.
  Result<> wait_for_output(std::string_view text, std::size_t skipped = 0) const;
  const Process& process() const { return *process_; }

  /// Adds whatever puts the program on this fabric.
  virtual void attach(Launch& launch, const Node* host) const = 0;

 private:
  std::unique_ptr<ScratchFolder> folder_;
  ProcessPtr process_;
  unsigned clients_started_ = 0;
};

}  // namespace weft::harness
