#include "weftsim/torture/world.hpp"

#include "model/administrator.hpp"
#include "weft/config/partitions.hpp"

namespace weft::sim {
namespace {

/// Far more tasks than any storm's sweeps need in a second.
constexpr std::uint64_t kMostStepsInASecond = 400'000;

}  // namespace

World::World(const Scenario& drawn, TraceLevel level)
    : scenario{drawn},
      fabric{drawn.topology, ~drawn.seed},
      trace{fabric, level},
      hosts{fabric},
      options_{drawn.options} {
  fabric.conditions = drawn.conditions;
  for (const model::PortId host : fabric.hosts()) true_guids_[host] = fabric.port(host).guid;
  for (const Scenario::Manager& manager : drawn.managers) {
    seats.push_back({fabric.port_of(manager.node), manager.priority});
  }
}

Options World::options_of(const Seat& seat) const {
  Options options = options_;
  options.election.priority = seat.priority;
  return options;
}

void World::start(Seat& seat) {
  seat.restarts = seat.is_stopping;
  if (seat.process || !fabric.device(seat.port.device).powered) return;
  trace.say("a manager with priority {} starts on {}", seat.priority, fabric.label(seat.port));
  const auto add_sa = [this](model::SimManager& process) {
    process.workers().longest_job = scenario.longest_job;
    return model::with_administrator(fabric).before_start(process);
  };
  seat.process = std::make_unique<model::SimManager>(fabric, seat.port, options_of(seat),
                                                     model::ManagerSetup{seat.store, add_sa});
}

void World::kill(Seat& seat) {
  if (seat.process) trace.say("the manager on {} is killed", fabric.label(seat.port));
  seat.process.reset();
  seat.is_stopping = seat.has_stopped = false;
}

void World::stop(Seat& seat) {
  if (!seat.process || std::exchange(seat.is_stopping, true)) return;
  trace.say("the manager on {} is told to stop", fabric.label(seat.port));
  seat.restarts = false;
  seat.process->manager().stop(true, [&seat] { seat.has_stopped = true; });
}

void World::set_partitions(std::map<model::PortId, std::set<PKey>> members, bool default_is_full) {
  std::string text = fmt::format("Default=0x7fff,ipoib: ALL={}, SELF=full;\n",
                                 default_is_full ? "full" : "limited");
  for (const auto& [host, keys] : members) {
    for (const PKey key : keys) {
      const PartitionId partition = partition_of(key);
      text += fmt::format("p{0}={0:#x}: {1}={2};\n", partition.value(), true_guids_.at(host),
                          key == full_key(partition) ? "full" : "limited");
    }
  }
  Result<PartitionPolicy> policy = parse_partitions(TextFile{"partitions.conf", text});
  if (!policy) return fail(policy.error().message);
  options_.partitions = std::make_shared<const PartitionPolicy>(*std::move(policy));
  members_ = std::move(members);
  default_is_full_ = default_is_full;
  for (Seat& seat : seats) {
    if (seat.process)
      seat.process->manager().reconfigure(std::make_shared<const Options>(options_of(seat)));
  }
}

std::set<PKey> World::pkeys_due(model::PortId end, const Seat& master) const {
  const auto listed = members_.find(end);
  std::set<PKey> keys = listed != members_.end() ? listed->second : std::set<PKey>{};
  keys.insert(default_is_full_ || end == master.port ? kDefaultPKeyFull
                                                     : limited_key(kDefaultPartition));
  return keys;
}

std::string World::name_of(model::DeviceId id) const {
  return "\"" + fabric.device(id).description + "\"";
}

void World::run_for(Duration span) {
  const TimePoint limit = fabric.now() + span;
  TimePoint second = fabric.now();
  for (std::uint64_t steps = 0; !failure; ++steps) {
    // A manager that steps down in a task was master when that task began.
    const TimePoint next = std::min(fabric.clock().next_due().value_or(limit), limit);
    unsigned masters = 0;
    bool has_routes = false;
    for (Seat& seat : seats) {
      const bool is_master = seat.is_master();
      if (is_master) seat.master_until = next;
      if (seat.has_stopped) {
        kill(seat);
        if (seat.restarts) start(seat);
      } else if (is_master) {
        ++masters;
        has_routes = seat.process->has_routes();
      }
    }
    if (masters != 1 || !has_routes) {
      excuses.upheaval_until = std::max(excuses.upheaval_until, next);
    }
    if (!fabric.clock().step(limit)) return;
    if (fabric.now() - second > std::chrono::seconds{1}) {
      second = fabric.now();
      steps = 0;
    }
    if (steps > kMostStepsInASecond) fail("work goes on without end");
  }
}

void World::fail(std::string reason) {
  if (failure) return;
  failure = std::move(reason);
  trace.show_switches();
}

}  // namespace weft::sim
