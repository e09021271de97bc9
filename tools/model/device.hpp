#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/clock.hpp"
#include "model/smp_filter.hpp"
#include "weft/wire/node_info.hpp"
#include "weft/wire/notice.hpp"
#include "weft/wire/port_counters.hpp"
#include "weft/wire/port_info.hpp"
#include "weft/wire/qos_tables.hpp"
#include "weft/wire/switch_info.hpp"

namespace weft::model {

using DeviceId = std::uint32_t;

/// A port of a device. An *end port* has a LID: port 0 of a switch, or any port of another device.
struct PortId {
  DeviceId device = 0;
  unsigned number = 0;

  auto operator<=>(const PortId&) const = default;
};

enum class Speed : std::uint8_t { kSdr, kDdr, kQdr, kFdr, kEdr, kHdr, kNdr, kXdr };

class Descriptor;
struct Packet;

/// A trap that is sent again and again until its TrapRepress arrives.
struct PendingTrap {
  Notice notice;
  std::uint64_t transaction = 0;
  bool sent = false;
};

/// A port counter that may be rising steadily.
struct RunningCount {
  std::uint64_t start = 0;
  TimePoint since;
  std::uint64_t per_second = 0;

  std::uint64_t at(TimePoint now) const {
    const double seconds = std::chrono::duration<double>{now - since}.count();
    return start + static_cast<std::uint64_t>(seconds * static_cast<double>(per_second));
  }
  void set(std::uint64_t value, TimePoint now) { *this = {value, now, per_second}; }
};

/// The counters that a device has. Narrow ones stop at their maximum, but for `kWrapping` data.
enum class CounterWidths : std::uint8_t { kWrapping, kNarrow, kExtended, kWide };

struct DevicePort {
  Guid guid;
  PortInfo info;
  /// The other end of the cable, whether or not the link is up.
  std::optional<PortId> cable;
  /// Where the cable led before it was pulled.
  std::optional<PortId> last_cable;
  bool training = false;
  /// When it shows QDR, its vendor's attribute shows FDR10.
  bool is_fdr10 = false;
  /// The link trains to no more than this port would enable, as over a damaged cable.
  std::shared_ptr<const PortInfo> cable_limit;
  /// Those that are missing are zero.
  std::map<PortCounter, RunningCount> counters;

  std::vector<PKey> pkeys;
  /// For packets that leave here, by input port; an adapter has one. Empty is all zeros.
  std::vector<SlToVlTable> sl_to_vl;
  std::vector<VlArbitrationBlock> arbitration;

  // The rest is for end ports.
  std::vector<Guid> guids;
  /// How many Sets have carried ClientReregister.
  unsigned reregistrations = 0;
  std::optional<TimePoint> lease_ends;
  std::vector<PendingTrap> traps;
  Clock::Ticket trap_timer;
  std::optional<TimePoint> last_trap;
  std::vector<std::shared_ptr<const Packet>> queued_smps;
  TimePoint busy_until;
  std::vector<Descriptor*> descriptors;
  /// If set, what arrives goes to this in place of the model's agent and kernel. It stands for a
  /// real host, which sends with `Fabric::transmit` and may use the agent as its firmware.
  std::function<void(const Packet&)> real_host;
  /// Tells the host of a new state, LID or master, or of ClientReregister. It must only schedule.
  Task on_event;
  /// The same for a program that watches the port.
  Task on_watched_event;

  Lid lid() const { return info.get(PortInfo::kLid); }
  unsigned lid_count() const { return 1U << info.get(PortInfo::kLmc); }
  bool owns(Lid other) const {
    return lid() != kNoLid && (other.value() ^ lid().value()) < static_cast<int>(lid_count());
  }
  void tell_host() const {
    if (on_event) on_event();
    if (on_watched_event) on_watched_event();
  }
  bool is_up() const { return info.state() != PortState::kDown; }
  bool is_active() const { return info.state() == PortState::kActive; }
  /// Nothing if the port discards packets of this service level.
  std::optional<unsigned> lane_for(unsigned input, unsigned service_level) const {
    const unsigned lane =
        input < sl_to_vl.size() ? sl_to_vl[input].get(SlToVlTable::lane_of(service_level)) : 0;
    if (lane >= lane_count(info.get(PortInfo::kOperationalVls))) return std::nullopt;
    return lane;
  }
};

/// What NVIDIA's manager leaves behind in a switch.
struct AdaptiveRouting {
  /// What ARInfo shows. The first Set of an LFT block clears it, unless `stays_on`.
  bool is_on = false;
  bool stays_on = false;
  /// If not empty, the switch forwards by this, whatever its LFT reads back as. A Set of an LFT
  /// block replaces that block here too.
  std::vector<std::uint8_t> exits;
};

/// What a device holds. Tests may change any of it behind the manager's back.
struct Device {
  static constexpr std::size_t kMaxPositions = 16;

  NodeInfo info;
  std::string description;
  SwitchInfo switch_info;
  /// By port number. Only a switch uses the first.
  std::vector<DevicePort> ports;
  /// The exit port by LID, as far as it has been written.
  std::vector<std::uint8_t> lft;
  AdaptiveRouting adaptive;
  /// Port masks by MLID and position, as far as they have been written.
  std::vector<std::array<std::uint16_t, kMaxPositions>> mft;

  bool powered = true;
  CounterWidths counter_widths = CounterWidths::kWide;
  /// Its agent takes no SMP, passes on no directed one and raises no trap. Other traffic is still
  /// forwarded. A reboot ends this.
  bool hung = false;
  /// Though hung it passes on directed SMPs, as where the hardware does that.
  bool muted = false;
  /// SMPs that get an error status, or no answer, and have no effect. These outlast a reboot.
  std::vector<SmpFilter> refused, ignored;
  /// Extended speeds read as zero unless bit 31 of the PortInfo modifier is set.
  bool hides_extended_speeds = false;
  /// The template of each HierarchyInfo that its ports have.
  std::vector<std::uint64_t> hierarchies;
  /// These replace the fabric's `Conditions` for this device.
  std::optional<Duration> hop_latency;
  std::optional<Duration> service_time;
  std::optional<unsigned> queue_depth;
  std::optional<double> loss;
  unsigned boots = 0;
  /// When it will have passed on the directed SMPs that it holds.
  TimePoint transit_busy_until;

  bool is_switch() const { return info.get(NodeInfo::kNodeType) == NodeType::kSwitch; }
  unsigned port_count() const { return info.get(NodeInfo::kPortCount); }

  /// Where a switch sends a unicast LID: 0 is itself, and nothing is a discard.
  std::optional<unsigned> exit_for(Lid lid) const {
    const auto& exits = adaptive.exits.empty() ? lft : adaptive.exits;
    if (lid.value() >= exits.size() || lid > switch_info.get(SwitchInfo::kLinearFdbTop)) return {};
    const unsigned exit = exits[lid.value()];
    return exit < ports.size() ? std::optional{exit} : std::nullopt;
  }

  /// The switch becomes a Quantum that goes on forwarding as it does, and whose LFT reads as noise.
  void turn_adaptive_routing_on();
  /// Forgets all that a manager wrote, and leaves every link down.
  void reset();
  /// The port supports and enables all speeds up to `top`, from its next training on.
  void set_top_speed(unsigned number, Speed top);
};

}  // namespace weft::model
