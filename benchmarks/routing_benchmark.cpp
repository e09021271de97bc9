#include "routing_benchmark.hpp"

#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>

#include "weft/fabric/generators.hpp"
#include "weft/fabric/lid_assignment.hpp"
#include "weft/fabric/topology_edit.hpp"
#include "weft/routing/hop_matrix.hpp"

#include "weft/routing/repair.hpp"
#include "weft/routing/verifier.hpp"
#include "weft/routing/write_plan.hpp"

namespace weft {
namespace {

using Fault = std::function<void(TopologyEditor&)>;
using Body = std::function<void(benchmark::State&)>;

RoutingOptions options_for(Engine engine) {
  return {.engines = {engine}, .no_fallback = true, .do_mesh_analysis = true};
}

TopologyPtr after(const Topology& topology, const Fault& fault) {
  TopologyEditor editor{topology};
  fault(editor);
  editor.drop_unreachable();
  return std::make_shared<const Topology>(editor.snapshot());
}

void activate_links(TopologyEditor& editor) {
  for (SwitchIndex at = 0; at < editor.current().switches.size(); ++at) {
    for (Port& port : editor.edit(NodeRef::to_switch(at)).ports) {
      if (port.peer) port.info.set(PortInfo::kState, PortState::kActive);
    }
  }
}

/// Around a host in the middle of the fabric.
std::map<std::string, Fault> faults_in(const Topology& topology) {
  const NodeRef host = NodeRef::to_host(static_cast<HostIndex>(topology.hosts.size() / 2));
  const NodeRef leaf = topology.find(host)->end_port().peer;
  const std::vector<Port>& ports = topology.find(leaf)->ports;
  const auto uplink = std::find_if(ports.rbegin(), ports.rend(),
                                   [](const Port& port) { return port.peer.is_switch(); });
  const auto losing = [](NodeRef node) {
    return [node](TopologyEditor& editor) { editor.remove(node); };
  };
  std::map<std::string, Fault> faults{{"host", losing(host)}};
  if (uplink == ports.rend()) return faults;
  faults["leaf"] = losing(leaf);
  faults["switch"] = losing(uplink->peer);
  faults["link"] = [port = *uplink](TopologyEditor& editor) {
    editor.unlink(port.peer, port.peer_port);
  };
  return faults;
}

std::vector<InstalledLft> installed_as(const Routes& routes) {
  std::vector<InstalledLft> installed;
  for (SwitchIndex at = 0; at < routes.lfts.size(); ++at) {
    installed.push_back({.table = routes.lfts[at], .idle = !routes.topology->switches[at]});
  }
  return installed;
}

void count_writes(benchmark::State& state, const WritePlan& plan) {
  std::size_t blocks = plan.before_activation.size();
  for (const Wave& wave : plan.waves) blocks += wave.size();
  state.counters["blocks"] = static_cast<double>(blocks);
  state.counters["waves"] = static_cast<double>(plan.waves.size());
}

/// From the new topology to the write plan, verification included.
void time_event(benchmark::State& state, const Routes& before, const TopologyPtr& topology) {
  const RoutingOptions options = options_for(before.engine);
  const std::vector<InstalledLft> installed = installed_as(before);
  Result<Pass> pass;
  WritePlan plan;
  while (state.KeepRunning()) {
    pass = reroute(topology, options, before);
    if (!pass) return state.SkipWithError(pass.error().message.c_str());
    plan = plan_writes(pass->routes, installed, &before);
  }
  count_writes(state, plan);
  state.counters["paths_moved"] = static_cast<double>(pass->paths_moved);
}

template <class Work>
void repeat(benchmark::State& state, Work&& work) {
  while (state.KeepRunning()) benchmark::DoNotOptimize(work());
}

class FabricBenchmarks {
 public:
  FabricBenchmarks(std::string spec, const Topology& topology)
      : spec_{std::move(spec)}, topology_{after(with_lids(topology), activate_links)} {}

  void add_all() const {
    add("hop_matrix", [topology = topology_](benchmark::State& state) {
      repeat(state, [&] { return hop_matrix(*topology); });
    });
    for (const Engine engine :
         {Engine::kAuto, Engine::kFtree, Engine::kUpdn, Engine::kDnup, Engine::kMinhop,
          Engine::kDor, Engine::kLash, Engine::kSssp, Engine::kDfsssp}) {
      add_routed("route", engine, [](benchmark::State& state, const Routes& routes) {
        repeat(state, [&] { return route(routes.topology, options_for(routes.engine)); });
      });
      add_events(engine);
    }
    add_routed("verify_by_order", Engine::kAuto, [](benchmark::State& state, const Routes& routes) {
      repeat(state, [&] { return verify(routes); });
    });
    add_routed("verify_by_turns", Engine::kAuto, [](benchmark::State& state, Routes routes) {
      routes.order = nullptr;
      repeat(state, [&] { return verify(routes); });
    });
    add_routed("prepare", Engine::kAuto, [](benchmark::State& state, const Routes& routes) {
      repeat(state, [&] { return prepared_for_repair(routes, {}); });
    });
    add_restarts();
  }

 private:
  void add(std::string_view name, const Body& body) const {
    benchmark::RegisterBenchmark(fmt::format("{}/{}", name, spec_).c_str(), body)
        ->Unit(benchmark::kMillisecond);
  }

  void add_routed(std::string_view name, Engine engine,
                  const std::function<void(benchmark::State&, const Routes&)>& body) const {
    add(fmt::format("{}/{}", name, engine_name(engine)),
        [=, topology = topology_](benchmark::State& state) {
          const Result<Pass> pass = route(topology, options_for(engine));
          pass ? body(state, pass->routes) : state.SkipWithError(pass.error().message.c_str());
        });
  }

  void add_events(Engine engine) const {
    const RoutingOptions options = options_for(engine);
    for (const auto& entry : faults_in(*topology_)) {
      const TopologyPtr faulty = after(*topology_, entry.second);
      add_routed(entry.first + "_down", engine, [=](benchmark::State& state, const Routes& routes) {
        time_event(state, prepared_for_repair(routes, options), faulty);
      });
      add_routed(entry.first + "_up", engine, [=](benchmark::State& state, const Routes& routes) {
        const Result<Pass> pass = reroute(faulty, options, prepared_for_repair(routes, options));
        if (!pass) return state.SkipWithError(pass.error().message.c_str());
        time_event(state, prepared_for_repair(pass->routes, options), routes.topology);
      });
    }
  }

  void add_restarts() const {
    add_routed("adopt", Engine::kAuto, [](benchmark::State& state, const Routes& routes) {
      repeat(state, [&] { return adopt(routes.topology, {}, routes.lfts); });
    });
    add_routed("adopt_repaired", Engine::kAuto, [](benchmark::State& state, const Routes& routes) {
      const auto faults = faults_in(*routes.topology);
      const TopologyPtr faulty =
          after(*routes.topology, faults.at(faults.contains("link") ? "link" : "host"));
      const std::vector<Lft> found = reroute(faulty, {}, routes)->routes.lfts;
      repeat(state, [&] { return adopt(faulty, {}, found); });
    });
    add_routed("plan_replacing", Engine::kSssp, [](benchmark::State& state, const Routes& old) {
      const Routes wanted = route(old.topology, {})->routes;
      const std::vector<InstalledLft> installed = installed_as(old);
      WritePlan plan;
      while (state.KeepRunning()) plan = plan_writes(wanted, installed, nullptr);
      count_writes(state, plan);
    });
  }

  std::string spec_;
  TopologyPtr topology_;
};

}  // namespace

void add_routing_benchmarks(const std::string& spec, const Topology& topology) {
  FabricBenchmarks{spec, topology}.add_all();
}

}  // namespace weft
