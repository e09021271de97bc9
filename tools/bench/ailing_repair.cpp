#include "bench/ailing_repair.hpp"

#include <csignal>

#include "bench/traffic_replay.hpp"

namespace weft::bench {
namespace {

using harness::Clock;

/// Each cable is down for half of this.
constexpr std::chrono::milliseconds kFlapPeriod{1000};
constexpr std::chrono::seconds kFlappingBeforePull{3};
constexpr std::chrono::seconds kTimeToTimeOut{2};

class AilingRepair {
 public:
  AilingRepair(const Trial& trial, harness::Simulator& simulator, ManagedFabric& fabric,
               const Ailment& ailment)
      : trial_{trial},
        simulator_{simulator},
        fabric_{fabric},
        ailment_{ailment},
        // The flapping cables count as sound, since no manager can save what is on one as it drops.
        replay_{fabric.routes(), without_sites(trial.topology, ailment.pulled)},
        is_down_(ailment.flapping.size()) {}

  Result<Sample> run() {
    if (const Result<> ailing = fall_ill(); !ailing) return ailing.error();
    fabric_.begin_event();
    const Result<Clock::time_point> start =
        simulator_.set_up(trial_.topology, ailment_.pulled, false);
    if (!start) return start.error();
    if (const Result<> mended = wait_for_traffic(); !mended) return mended.error();
    const Clock::time_point end = replay_.rewind_to_last_needed_write().value_or(*start);
    const double ms = 1000 * in_seconds(std::max(end, *start) - *start);
    if (const Result<> well = recover(); !well) return well.error();
    return Sample{{kMilliseconds.key, ms}, {kTrafficCut.key, ms}};
  }

 private:
  Result<> fall_ill() {
    if (Result<> on = simulator_.record_lft_writes(true); !on) return on;
    if (ailment_.hung) return simulator_.set_hung(*trial_.topology.find(ailment_.hung), true);
    return flap_for(kFlappingBeforePull);
  }

  // The cables take their turns evenly through the period.
  Result<> flap_for(Clock::duration span) {
    Result<> done;
    const auto has_failed = [&] {
      const Clock::duration age = Clock::now() - began_;
      for (std::size_t cable = 0; done && cable < is_down_.size(); ++cable) {
        const auto phase =
            (age + kFlapPeriod * static_cast<std::ptrdiff_t>(cable) / std::ssize(is_down_)) %
            kFlapPeriod;
        done = set_down(cable, phase < kFlapPeriod / 2);
      }
      if (fabric_.manager().status()) done = fabric_.manager().failure();
      return !done;
    };
    if (!harness::wait_until(has_failed, span) && harness::interruption() != 0)
      return Error{"interrupted"};
    return done;
  }

  Result<> set_down(std::size_t cable, bool down) {
    if (is_down_[cable] == down) return {};
    is_down_[cable] = down;
    const auto done = simulator_.set_up(trial_.topology, {&ailment_.flapping[cable], 1}, !down);
    return done ? Result<>{} : done.error();
  }

  // It looks seldom, so as to take no core from the manager. The writes carry their own times.
  Result<> wait_for_traffic() {
    for (const Clock::time_point deadline = Clock::now() + trial_.limit; Clock::now() < deadline;) {
      if (Result<> flapped = flap_for(trial_.quiet); !flapped) return flapped;
      const auto writes = simulator_.take_lft_writes(trial_.topology);
      if (!writes) return writes.error();
      replay_.play(*writes);
      if (replay_.flows()) return simulator_.record_lft_writes(false);
    }
    return fail("traffic was still cut after {:.0f} s", in_seconds(trial_.limit));
  }

  Result<> recover() {
    fabric_.begin_event();
    Result<> done;
    if (ailment_.hung) done = simulator_.set_hung(*trial_.topology.find(ailment_.hung), false);
    for (std::size_t cable = 0; done && cable < is_down_.size(); ++cable)
      done = set_down(cable, true);
    if (!done) return done;
    // A cured switch raises no trap, and SMPs to it may take a while to time out.
    fabric_.manager().signal(SIGHUP);
    const Clock::duration quiet =
        trial_.quiet + (ailment_.hung ? kTimeToTimeOut : Clock::duration{});
    done = simulator_.wait_until_quiet(fabric_.manager(), quiet, trial_.limit);
    if (!done) return done;
    const Result<Sample> settled = fabric_.settle(Clock::now(), ManagedFabric::End::kLastSet);
    return settled ? Result<>{} : settled.error();
  }

  const Trial& trial_;
  harness::Simulator& simulator_;
  ManagedFabric& fabric_;
  const Ailment& ailment_;
  TrafficReplay replay_;
  /// By flapping cable.
  std::vector<bool> is_down_;
  Clock::time_point began_ = Clock::now();
};

}  // namespace

Result<Sample> time_ailing_repair(const Trial& trial, harness::Simulator& simulator,
                                  ManagedFabric& fabric, const Ailment& ailment) {
  return AilingRepair{trial, simulator, fabric, ailment}.run();
}

}  // namespace weft::bench
