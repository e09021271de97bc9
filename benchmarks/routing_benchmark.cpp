#include "routing_benchmark.hpp"

#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <random>

#include "weft/base/text.hpp"
#include "weft/fabric/lid_assignment.hpp"
#include "weft/fabric/topology_edit.hpp"
#include "weft/fabric/topology_file.hpp"
#include "weft/routing/hop_matrix.hpp"
#include "weft/routing/quality.hpp"
#include "weft/routing/repair.hpp"
#include "weft/routing/verifier.hpp"
#include "weft/routing/write_plan.hpp"

namespace weft {
namespace {

using Fault = std::function<void(TopologyEditor&)>;
using Body = std::function<void(benchmark::State&)>;
using RoutedBody = std::function<void(benchmark::State&, const Routes&)>;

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

Result<TopologyPtr> load(std::string_view argument) {
  const std::vector<std::string_view> words = split(argument, ",");
  if (words.empty()) return fail("that is no fabric");
  GeneratorOptions generator;
  LidOptions lids;
  for (const std::string_view word : std::span{words}.subspan(1)) {
    const auto number = parse_unsigned(word.substr(word.find('=') + 1), 10);
    if (word == "shuffle") {
      generator.shuffle = true;
    } else if (number && word.starts_with("cut=")) {
      generator.cut = static_cast<double>(*number) / 100;
    } else if (number && word.starts_with("seed=")) {
      generator.seed = *number;
    } else if (number && *number <= 7 && word.starts_with("lmc=")) {
      lids.lmc = static_cast<std::uint8_t>(*number);
    } else {
      return fail("expected lmc=N, cut=PERCENT, shuffle or seed=N, not \"{}\"", printable(word));
    }
  }
  Result<Topology> topology = load_fabric(std::string{words.front()}, generator);
  if (!topology) return topology.error();
  TopologyPtr active = after(with_lids(*std::move(topology), lids), activate_links);
  const Node* host =
      active->find(NodeRef::to_host(static_cast<HostIndex>(active->hosts.size() / 2)));
  if (!host || !host->end_port().peer.is_switch()) return fail("it needs hosts on switches");
  return active;
}

Fault losing_links(std::size_t count, unsigned seed) {
  return [=](TopologyEditor& editor) {
    std::vector<std::pair<NodeRef, PortNum>> links;
    editor.current().for_each_node([&](NodeRef ref, const Node& node) {
      for (std::size_t port = 1; port < node.ports.size(); ++port) {
        const NodeRef peer = node.ports[port].peer;
        if (peer.is_switch() && peer < ref) links.emplace_back(ref, PortNum{port});
      }
    });
    std::shuffle(links.begin(), links.end(), std::mt19937{seed});
    links.resize(std::min(count, (links.size() + 3) / 4));
    for (const auto& [node, port] : links) editor.unlink(node, port);
  };
}

/// Around a host in the middle of the fabric.
std::map<std::string, Fault> faults_in(const Topology& topology) {
  const NodeRef host = NodeRef::to_host(static_cast<HostIndex>(topology.hosts.size() / 2));
  const NodeRef leaf = topology.find(host)->end_port().peer;
  const auto links_of = [&](NodeRef node) {
    std::vector<Port> links = topology.find(node)->ports;
    std::erase_if(links, [](const Port& port) { return !port.peer.is_switch(); });
    return links;
  };
  const auto losing = [](NodeRef node) {
    return [node](TopologyEditor& editor) { editor.remove(node); };
  };
  const auto unplugging = [](const Port& port) {
    return [port](TopologyEditor& editor) { editor.unlink(port.peer, port.peer_port); };
  };
  std::map<std::string, Fault> faults{{"host", losing(host)}};
  const std::vector<Port> uplinks = links_of(leaf);
  if (uplinks.empty()) return faults;
  faults["leaf"] = losing(leaf);
  faults["switch"] = losing(uplinks.back().peer);
  faults["spine"] = losing(links_of(uplinks.back().peer).back().peer);
  faults["link"] = unplugging(uplinks.back());
  const NodeRef first_switch = topology.manager.is_switch()
                                   ? topology.manager
                                   : topology.find(topology.manager)->end_port().peer;
  // Orders grow from the first leaf, so losing its link turns others round.
  if (const std::vector<Port> first = links_of(first_switch); !first.empty()) {
    faults["root_link"] = unplugging(first.front());
  }
  faults["slow_link"] = [port = uplinks.back()](TopologyEditor& editor) {
    Port& near = editor.edit(port.peer).port(port.peer_port);
    LinkKind{.width = 1}.write_to(near.info);
    LinkKind{.width = 1}.write_to(editor.edit(near.peer).port(near.peer_port).info);
  };
  faults["drained_switch"] = [links = links_of(uplinks.back().peer)](TopologyEditor& editor) {
    for (const Port& port : links) editor.avoid(port.peer, port.peer_port);
  };
  faults["100_links"] = losing_links(100, 1);
  faults["pod"] = [uplinks](TopologyEditor& editor) {
    for (const Port& port : uplinks) {
      if (editor.current().find(port.peer)) editor.remove(port.peer);
    }
  };
  return faults;
}

std::vector<InstalledLft> installed_as(const Routes& routes) {
  std::vector<InstalledLft> installed;
  installed.reserve(routes.lfts.size());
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
  if (pass->kind == PassKind::kFull) state.SetLabel("full pass");
}

/// One fault after another, each on the healthy fabric, and what they did to the routes.
void time_survey(benchmark::State& state, const Routes& before,
                 const std::function<Fault(unsigned)>& fault_number) {
  const RoutingOptions options = options_for(before.engine);
  const std::vector<InstalledLft> installed = installed_as(before);
  const auto busiest = [](const Routes& routes) {
    return std::max(1.0, static_cast<double>(measure_quality(routes).busiest_link_pairs()));
  };
  const double healthy = busiest(before);
  double sum = 0;
  double worst = 0;
  for (unsigned number = 0; state.KeepRunning(); ++number) {
    state.PauseTiming();
    const TopologyPtr faulty = after(*before.topology, fault_number(number));
    state.ResumeTiming();
    const Result<Pass> pass = reroute(faulty, options, before);
    if (!pass) return state.SkipWithError(pass.error().message.c_str());
    benchmark::DoNotOptimize(plan_writes(pass->routes, installed, &before));
    state.PauseTiming();
    const double rise = busiest(pass->routes) / healthy;
    sum += rise;
    worst = std::max(worst, rise);
    state.counters["full_passes"] += pass->kind == PassKind::kFull;
    state.counters["credit_loops"] += !pass->warnings.empty();
    state.ResumeTiming();
  }
  state.counters["busiest_mean"] = {sum, benchmark::Counter::kAvgIterations};
  state.counters["busiest_worst"] = worst;
}

template <class Work>
void repeat(benchmark::State& state, Work&& work) {
  while (state.KeepRunning()) benchmark::DoNotOptimize(work());
}

/// Ready for repair. Cases come engine by engine, so keeping the last spares most of the passes.
const Result<Routes>& healthy_routes(const TopologyPtr& topology, Engine engine) {
  static std::pair<TopologyPtr, Engine> key;
  static std::optional<Result<Routes>> routes;
  if (std::exchange(key, {topology, engine}) != std::pair{topology, engine}) {
    routes.reset();
    Result<Pass> pass = route(topology, options_for(engine));
    routes = pass ? Result<Routes>{prepared_for_repair(pass->routes, options_for(engine))}
                  : Result<Routes>{pass.error()};
  }
  return *routes;
}

class FabricBenchmarks {
 public:
  FabricBenchmarks(std::string name, TopologyPtr topology)
      : name_{std::move(name)}, topology_{std::move(topology)} {}

  void add_all() const {
    add("hop_matrix", [topology = topology_](benchmark::State& state) {
      repeat(state, [&] { return hop_matrix(*topology); });
    });
    add_checks();
    add_restarts();
    for (const Engine engine :
         {Engine::kAuto, Engine::kFtree, Engine::kUpdn, Engine::kDnup, Engine::kMinhop,
          Engine::kDor, Engine::kLash, Engine::kSssp, Engine::kDfsssp}) {
      add(fmt::format("route/{}", engine_name(engine)),
          [engine, topology = topology_](benchmark::State& state) {
            while (state.KeepRunning()) {
              const Result<Pass> pass = route(topology, options_for(engine));
              if (!pass) return state.SkipWithError(pass.error().message.c_str());
            }
          });
      add_events(engine);
      add_surveys(engine);
    }
  }

 private:
  using Case = benchmark::internal::Benchmark;

  Case* add(std::string_view name, const Body& body) const {
    return benchmark::RegisterBenchmark(fmt::format("{}/{}", name, name_).c_str(), body)
        ->Unit(benchmark::kMillisecond);
  }

  Case* add_routed(std::string_view name, Engine engine, const RoutedBody& body) const {
    return add(fmt::format("{}/{}", name, engine_name(engine)),
               [=, topology = topology_](benchmark::State& state) {
                 const Result<Routes>& routes = healthy_routes(topology, engine);
                 routes ? body(state, *routes)
                        : state.SkipWithError(routes.error().message.c_str());
               });
  }

  void add_checks() const {
    add_routed("verify_by_order", Engine::kAuto, [](benchmark::State& state, const Routes& routes) {
      repeat(state, [&] { return verify(routes); });
    });
    add_routed("verify_by_turns", Engine::kAuto, [](benchmark::State& state, Routes routes) {
      routes.order = nullptr;
      repeat(state, [&] { return verify(routes); });
    });
    add_routed("prepare", Engine::kAuto, [](benchmark::State& state, Routes routes) {
      routes.repair_state = nullptr;
      repeat(state, [&] { return prepared_for_repair(routes, {}); });
    });
  }

  /// `_down` and `_up` are what traffic waits for. `_tidy` follows `_down` in the background.
  void add_events(Engine engine) const {
    const RoutingOptions options = options_for(engine);
    for (const auto& entry : faults_in(*topology_)) {
      const auto faulty = [fault = entry.second](const Routes& routes) {
        return after(*routes.topology, fault);
      };
      const auto add_after_repair = [&](const char* suffix, const auto& body) {
        add_routed(entry.first + suffix, engine,
                   [=](benchmark::State& state, const Routes& routes) {
                     const Result<Pass> pass = reroute(faulty(routes), options, routes);
                     pass ? body(state, routes, pass->routes)
                          : state.SkipWithError(pass.error().message.c_str());
                   });
      };
      add_routed(entry.first + "_down", engine, [=](benchmark::State& state, const Routes& routes) {
        time_event(state, routes, faulty(routes));
      });
      add_routed(entry.first + "_new", engine, [=](benchmark::State& state, const Routes& routes) {
        const Result<Pass> without = route(faulty(routes), options);
        without ? time_event(state, prepared_for_repair(without->routes, options), routes.topology)
                : state.SkipWithError(without.error().message.c_str());
      });
      add_after_repair("_tidy", [=](benchmark::State& state, const Routes&, const Routes& mended) {
        repeat(state, [&] { return prepared_for_repair(mended, options); });
      });
      add_after_repair("_up",
                       [=](benchmark::State& state, const Routes& healthy, const Routes& mended) {
                         time_event(state, prepared_for_repair(mended, options), healthy.topology);
                       });
    }
  }

  void add_surveys(Engine engine) const {
    constexpr int kFaults = 16;
    add_routed("any_link", engine, [](benchmark::State& state, const Routes& routes) {
      time_survey(state, routes, [](unsigned number) { return losing_links(1, number); });
    })->Iterations(kFaults);
    add_routed("any_switch", engine, [](benchmark::State& state, const Routes& routes) {
      const Topology& topology = *routes.topology;
      std::vector<NodeRef> switches = reachable_nodes(topology);
      std::erase_if(switches, [](NodeRef node) { return !node.is_switch(); });
      if (switches.size() < 2) return state.SkipWithError("it has one switch");
      // The first is the manager's own.
      std::shuffle(switches.begin() + 1, switches.end(), std::mt19937{1});
      time_survey(state, routes, [&](unsigned number) -> Fault {
        return [node = switches[1 + number % (switches.size() - 1)]](TopologyEditor& editor) {
          editor.remove(node);
        };
      });
    })->Iterations(kFaults);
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

  std::string name_;
  TopologyPtr topology_;
};

}  // namespace

Result<> add_routing_benchmarks(const std::string& fabric) {
  const Result<TopologyPtr> topology = load(fabric);
  if (!topology) return topology.error();
  FabricBenchmarks{fabric.substr(fabric.rfind('/') + 1), *topology}.add_all();
  return {};
}

}  // namespace weft
