#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "harness/audit.hpp"
#include "harness/ibsim.hpp"
#include "weft/fabric/stored_state.hpp"
#include "weft/fabric/topology_edit.hpp"

namespace weft::e2e {

using harness::Words;

/// Only a failing test waits this long.
inline constexpr std::chrono::seconds kPatience{60};

/// Throws, so that a helper can end the test.
template <class T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error{result.error().message};
  return *std::move(result);
}

::testing::AssertionResult contains(const std::string& text, std::string_view wanted);

struct Manager {
  harness::ProcessPtr process;
  std::string log_path;

  /// Its log and what it printed.
  std::string said() const;
  void wait_to_say(std::string_view text) const;
};

/// Real programs on ibsim, judged by what the standard tools and the audit read back.
class OnIbsim : public ::testing::Test {
 protected:
  /// Replaces any earlier fabric. A string is a file or a generator's spec.
  void boot(const std::string& fabric);
  void boot(const Topology& topology);

  /// Starts a manager at the node with this description, or else the topology's manager. It
  /// sweeps only when it has a reason, and keeps its state in a folder named after the program.
  Manager& start(Words command, const std::string& at = "");
  /// The same for `weftsm`, and waits until the fabric is healthy.
  Manager& bring_up(const Words& flags = {});

  /// Returns the first audit that finds no fault.
  Routes wait_for_health();
  void wait_for_quiet(const Manager& manager, harness::Background background = {});

  /// What one of the standard tools prints. It must succeed.
  std::string tool(const Words& command, const std::string& at = "");
  /// What ibnetdiscover sees.
  Topology discovered();
  /// The LIDs in the ports that ibnetdiscover sees.
  LidBook lids();
  /// ibtracert's account of the way between two nodes, by description.
  std::string trace(std::string_view from, std::string_view to);
  /// Waits until sminfo gives this state for the manager at a node, and returns its line.
  std::string wait_for_state(const std::string& at, std::string_view state);

  const Node& node(std::string_view name) const;
  const harness::ScratchFolder& folder() const { return simulator_->folder(); }

  void TearDown() override;

  Topology topology_;
  std::unique_ptr<harness::Ibsim> simulator_;
  std::vector<std::unique_ptr<Manager>> managers_;
};

}  // namespace weft::e2e
