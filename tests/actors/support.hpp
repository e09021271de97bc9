#pragma once

#include <gtest/gtest.h>
#include <spdlog/sinks/ringbuffer_sink.h>
#include <spdlog/spdlog.h>

#include "model/simulation.hpp"
#include "weft/fabric/generators.hpp"
#include "weft/fabric/topology_edit.hpp"

#define ASSERT_SETTLES(sm) ASSERT_TRUE((sm).settles_within(20s)) << (sm).faults()

namespace weft::model {

using namespace std::chrono_literals;

/// Collects the log, and shows it if the test fails.
class ActorTest : public testing::Test {
 protected:
  void SetUp() override { spdlog::set_default_logger(std::make_shared<spdlog::logger>("", log_)); }

  void TearDown() override {
    if (!HasFailure()) return;
    for (const std::string& line : log_->last_formatted(40)) std::fputs(line.c_str(), stderr);
  }

  std::size_t lines_with(std::string_view text, std::string_view and_text = "") const {
    const auto lines = log_->last_formatted();
    return std::count_if(lines.begin(), lines.end(), [&](const std::string& line) {
      return line.find(text) != line.npos && line.find(and_text) != line.npos;
    });
  }

 private:
  std::shared_ptr<spdlog::sinks::ringbuffer_sink_mt> log_ =
      std::make_shared<spdlog::sinks::ringbuffer_sink_mt>(4096);
};

/// Only traps can lead to a repair.
inline Options without_timer() { return {.sweep = {.interval = 0s}}; }

inline std::uint64_t lft_writes(const Fabric& fabric) {
  return fabric.counters.of(AttributeId::kLinearForwardingTable).sets;
}

inline std::uint64_t smps(const Fabric& fabric) {
  return fabric.counters.total().gets + fabric.counters.total().sets;
}

inline std::vector<std::vector<std::uint8_t>> tables(const Fabric& fabric) {
  std::vector<std::vector<std::uint8_t>> all;
  for (const DeviceId id : fabric.switches()) {
    const Device& device = fabric.device(id);
    all.push_back(device.lft);
    all.back().resize(device.switch_info.get(SwitchInfo::kLinearFdbTop).value() + 1);
  }
  return all;
}

/// Fails the test if a Set of a forwarding table, or of a port's state, leaves a loop.
inline void forbid_loops(Fabric& fabric) {
  fabric.on_set = [&fabric](const SmpEvent& set) {
    const bool writes_block = set.attribute() == AttributeId::kLinearForwardingTable;
    if (!writes_block && PortInfo::from(set.request.smp_data()).state() != PortState::kActive)
      return;
    const std::size_t first = writes_block ? set.modifier() * 64 : 0;
    const std::size_t end = writes_block ? first + 64 : fabric.device(set.target.device).lft.size();
    for (std::size_t lid = first; lid < end; ++lid) {
      ASSERT_EQ(forwarding_loop(fabric, set.target.device, Lid{lid}), std::nullopt);
    }
  };
}

inline bool all_reach(const Fabric& fabric, const std::vector<PortId>& hosts, PortId target) {
  return std::ranges::all_of(hosts, [&](PortId host) {
    return trace_route(fabric, host, fabric.port(target).lid()) &&
           trace_route(fabric, target, fabric.port(host).lid());
  });
}

inline bool all_reach_each_other(const Fabric& fabric, const std::vector<PortId>& hosts) {
  return std::ranges::all_of(hosts, [&](PortId host) { return all_reach(fabric, hosts, host); });
}

/// Late or moved devices may leave the routes uneven, which is for the operator to mend.
inline std::vector<std::string> problems_but_balance(SimManager& sm) {
  std::vector<std::string> problems = sm->problems();
  std::erase_if(problems,
                [](const std::string& text) { return text.starts_with("The routes are uneven"); });
  return problems;
}

inline bool has_problem(SimManager& sm, std::string_view text) {
  const auto problems = sm->problems();
  return std::any_of(problems.begin(), problems.end(),
                     [&](const std::string& each) { return each.find(text) != each.npos; });
}

}  // namespace weft::model
