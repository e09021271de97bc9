#pragma once

#include <gtest/gtest.h>
#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "model/simulation.hpp"
#include "weft/control/commands.hpp"

namespace weft::control_test {

using namespace std::chrono_literals;
using Json = nlohmann::json;
using Words = std::vector<std::string>;

inline bool holds(const std::string& text, std::string_view part) {
  return text.find(part) != text.npos;
}

/// A manager on the model with its monitor and commands, asked as `weft` asks.
class ControlRig {
  std::optional<model::SimFabric> own_fabric_;

 public:
  explicit ControlRig(const std::string& spec = "tree2:8")
      : own_fabric_{spec}, fabric{*own_fabric_} {}
  explicit ControlRig(const Topology& topology) : own_fabric_{topology}, fabric{*own_fabric_} {}
  /// A second manager on the same fabric.
  ControlRig(ControlRig& first, const char* host) : fabric{first.fabric}, port_{fabric.at(host)} {}

  void start(Options options = {}) {
    launch(std::move(options));
    settle();
  }

  /// Stops the manager that runs, as a signal would.
  void launch(Options options = {}) {
    spdlog::set_level(spdlog::level::off);
    std::shared_ptr<model::MemoryStore> store;
    if (sm) {
      monitor_->finish();
      store = sm->store();
      sm.reset();
    }
    sm.emplace(fabric, port_, std::move(options),
               model::ManagerSetup{store, std::bind_front(&ControlRig::attach, this)});
  }

  void settle() {
    fabric.run_for(3s);
    ASSERT_TRUE(sm->falls_quiet_within(60s)) << sm->faults();
  }

  /// The first line of the answer. The rest of it, and later ones, gather in `lines`.
  Json send(const std::string& request) {
    lines.clear();
    commands_->handle(request, [this, turn = ++turns_](const std::string& text) {
      std::istringstream stream{text};
      for (std::string line; turn == turns_ && std::getline(stream, line);) lines.push_back(line);
      return turn == turns_;
    });
    for (int step = 0; step < 2000 && lines.empty(); ++step) fabric.run_for(10ms);
    return lines.empty() ? Json{} : Json::parse(lines.front());
  }

  Json ask(const std::string& command, const Words& arguments = {}, const Words& flags = {}) {
    return send(Json{{"command", command}, {"arguments", arguments}, {"flags", flags}}.dump());
  }

  std::string document(const std::string& command, const Words& arguments,
                       const Words& flags = {}) {
    const Json heading = ask(command, arguments, flags);
    std::string text;
    for (std::size_t at = 1; at < lines.size(); ++at) text += lines[at] + '\n';
    EXPECT_EQ(heading.value("bytes", 0U), text.size()) << heading;
    return text;
  }

  Json links(const Words& arguments = {}) {
    return Json::parse(document("links", arguments, {"json"}))["links"];
  }
  Json bad_links() { return Json::parse(document("links", {}, {"json", "bad"}))["links"]; }
  Words problems() { return ask("status")["problems"]; }

  /// The kinds of the events so far.
  Words events() {
    ask("events", {"0", "100000"});
    Words kinds;
    for (std::size_t at = 0; at + 1 < lines.size(); ++at)
      kinds.push_back(Json::parse(lines[at])["kind"]);
    return kinds;
  }

  model::SimFabric& fabric;
  std::optional<model::SimManager> sm;
  /// Where the monitor stores, if anywhere.
  std::string folder;
  /// What a reload reads.
  Result<Options> files;
  Words lines;

 private:
  std::shared_ptr<void> attach(model::SimManager& process) {
    const auto clock = [this] {
      return std::chrono::system_clock::time_point{1'800'000'000s} +
             fabric.now().time_since_epoch();
    };
    const auto reload = [this,
                         &process](const std::function<void(const Result<ReloadReport>&)>& done) {
      if (files) process->reconfigure(std::make_shared<const Options>(*files));
      done(files ? Result<ReloadReport>{ReloadReport{}} : files.error());
    };
    struct Parts {
      std::optional<FabricMonitor> monitor;
      std::optional<ControlCommands> commands;
    };
    const auto parts = std::make_shared<Parts>();
    monitor_ = &parts->monitor.emplace(process.loop(), process.workers(), process.manager(),
                                       FabricMonitor::Settings{folder, clock});
    commands_ =
        &parts->commands.emplace(process.loop(), process.workers(), process.manager(), *monitor_,
                                 DaemonHooks{[] { return DaemonFacts{}; }, reload});
    return parts;
  }

  model::PortId port_ = fabric.manager_port();
  FabricMonitor* monitor_ = nullptr;
  ControlCommands* commands_ = nullptr;
  unsigned turns_ = 0;
};

class Control : public testing::Test, public ControlRig {};

}  // namespace weft::control_test
