#include "model/simulation.hpp"

#include <stdexcept>
#include <unordered_map>

#include "weft/fabric/topology_file.hpp"

namespace weft::model {
namespace {

template <class T>
T value_or_throw(Result<T> result) {
  if (!result) throw std::invalid_argument{result.error().message};
  return *std::move(result);
}

/// A host learns a path's service level from the SA, so here the manager must be believed.
std::function<unsigned(PortId, Lid)> service_levels(const Fabric& fabric, const RoutesPtr& routes) {
  std::unordered_map<Guid, SwitchIndex> indexes;
  routes->topology->for_each_node([&](NodeRef ref, const Node& node) {
    if (ref.is_switch()) indexes[node.node_guid()] = ref.index;
  });
  std::vector<std::optional<SwitchIndex>> by_device;
  for (const Device& device : fabric.devices()) {
    const auto index = indexes.find(device.info.get(NodeInfo::kNodeGuid));
    by_device.push_back(index != indexes.end() ? std::optional{index->second} : std::nullopt);
  }
  return [&fabric, routes, by_device = std::move(by_device)](PortId source, Lid destination) {
    const auto& index = by_device[fabric.peer(source).value_or(source).device];
    return index ? routes->lanes->service_level(*index, destination) : routes->lanes->range.first;
  };
}

}  // namespace

SimFabric::SimFabric(const std::string& file_or_spec, std::uint64_t seed)
    : Fabric{value_or_throw(load_fabric(file_or_spec)), seed} {}

PortId SimFabric::at(std::string_view name) const { return value_or_throw(find(name)); }

PortId SimFabric::between(std::string_view from, std::string_view to) const {
  if (const auto port = port_towards(at(from).device, at(to).device)) return *port;
  throw std::invalid_argument{fmt::format("no cable joins {} and {}", from, to)};
}

SimManager::SimManager(Fabric& fabric, PortId port, Options options, ManagerSetup setup)
    : fabric_{fabric},
      port_{port},
      store_{setup.store ? std::move(setup.store) : std::make_shared<MemoryStore>()},
      loop_{fabric.clock(), port.device},
      workers_{loop_, fabric.random().next()} {
  const bool observes = options.election.observe;
  const auto role = observes ? ModelPort::Role::kSmpClient : ModelPort::Role::kManager;
  if (!smp_port_.emplace(fabric, port, role).is_open()) {
    throw std::invalid_argument{fmt::format("{} already has a manager", fabric.label(port))};
  }
  if (!observes) issm_.emplace(fabric, port);
  manager_ = std::make_unique<SubnetManager>(
      Environment{loop_, *smp_port_, workers_, *store_, *store_, fabric.port(port).guid},
      std::make_shared<const Options>(std::move(options)));
  manager_->observe(*this);
  if (setup.before_start) companion_ = setup.before_start(*this);
  manager_->start();
}

void SimManager::kill() {
  loop_.stop();
  companion_.reset();
  manager_.reset();
  smp_port_.reset();
  issm_.reset();
}

void SimManager::stop() {
  bool has_stopped = false;
  manager_->stop(true, [&has_stopped] { has_stopped = true; });
  fabric_.clock().run_until([&] { return has_stopped; }, std::chrono::seconds{10});
  kill();
}

bool SimManager::is_quiet() const {
  return smp_port_->outstanding() == 0 && workers_.is_idle() && manager_->is_idle() &&
         manager_->state() != SmState::kDiscovering;
}

HealthOptions SimManager::health_options() const {
  HealthOptions options{.seen_from = port_, .switch_pairs = false, .credit_loops = false};
  if (manager_->state() == SmState::kMaster) options.master = port_;
  const SubnetViewPtr view = manager_->view().read();
  if (!view || !view->routes) return options;
  using enum Engine;
  const Engine engine = view->routes->engine;
  options.switch_pairs = engine == kAuto;
  options.manager_pairs =
      (engine != kUpdn && engine != kDnup) || view->options->routing.connect_switches;
  options.credit_loops = engine != kMinhop && engine != kDor && engine != kSssp && engine != kFile;
  if (view->routes->lanes) options.service_level = service_levels(fabric_, view->routes);
  return options;
}

std::optional<PortId> SimManager::pending_trap() const {
  if (!fabric_.has_pending_traps()) return std::nullopt;
  for (const PortId end : reachable_end_ports(fabric_, port_)) {
    const DevicePort& source = fabric_.port(end);
    const Lid master = source.info.get(PortInfo::kMasterSmLid);
    if (source.traps.empty() || !fabric_.port(port_).owns(master)) continue;
    const bool has_way =
        trace_route(fabric_, end, master) && trace_route(fabric_, port_, source.lid());
    if (has_way || health_options().manager_pairs) return end;
  }
  return std::nullopt;
}

bool SimManager::falls_quiet_within(Duration span) {
  Clock& clock = fabric_.clock();
  const TimePoint limit = clock.now() + span;
  clock.run_for(Duration::zero());
  while (clock.run_until([this] { return is_quiet(); }, limit - clock.now())) {
    // What is due at this very moment, a posted task or a trap, may wake it again.
    clock.run_for(Duration::zero());
    if (is_quiet() && !pending_trap()) return true;
    if (!clock.step(limit)) break;
  }
  return false;
}

bool SimManager::settles_within(Duration span) {
  Clock& clock = fabric_.clock();
  const TimePoint limit = clock.now() + span;
  while (falls_quiet_within(limit - clock.now())) {
    if (health().is_healthy()) return true;
    const auto written = fabric_.counters.last_set;
    if (!clock.run_until([&] { return fabric_.counters.last_set != written; },
                         limit - clock.now())) {
      break;
    }
  }
  return faults().empty();
}

bool SimManager::becomes(SmState state, Duration span) {
  return fabric_.clock().run_until([&] { return manager_->state() == state; }, span);
}

std::string SimManager::faults() const {
  std::string text = is_quiet() ? "" : "the manager is still busy\n";
  if (const auto end = pending_trap()) {
    text += fmt::format("a trap from {} is not repressed\n", fabric_.label(*end));
  }
  for (const std::string& fault : health().faults()) text += fault + "\n";
  return text;
}

}  // namespace weft::model
