#include "weft/control/plan/forecast.hpp"

#include "actors/support.hpp"
#include "weft/config/partitions.hpp"

namespace weft::model {
namespace {

Survey survey_of(Fabric& fabric) {
  VirtualLoop loop{fabric.clock()};
  ModelPort port{fabric, fabric.manager_port(), ModelPort::Role::kSmpClient};
  std::optional<Survey> survey;
  const auto work = survey_fabric(loop, port, {}, [&](Result<Survey> made) { survey = *made; });
  fabric.clock().run_until([&] { return survey.has_value(); }, 10s);
  loop.stop();
  return survey.value();
}

/// What the devices hold, to be compared with what they hold later.
struct Holdings {
  explicit Holdings(const Fabric& fabric) : lids{fabric.lids()} {
    for (const auto& [port, lid] : lids) {
      for (const PKey key : fabric.port(port).pkeys) {
        if (partition_of(key).value() == 0) continue;
        rights[{port, partition_of(key)}] = key == full_key(partition_of(key)) ? 2 : 1;
      }
    }
    for (const PortId from : fabric.hosts()) {
      for (const PortId to : fabric.hosts())
        paths.push_back(trace_route(fabric, from, lids.at(to)));
    }
  }

  std::uint64_t rights_beyond(const Holdings& other) const {
    return std::ranges::count_if(rights, [&](const auto& entry) {
      const auto there = other.rights.find(entry.first);
      return there == other.rights.end() || there->second < entry.second;
    });
  }

  std::map<PortId, Lid> lids;
  std::map<std::pair<PortId, PartitionId>, int> rights;
  std::vector<std::optional<std::vector<PortId>>> paths;
};

Options any_site_options(Random& random, const Fabric& fabric) {
  constexpr std::array kEngines{Engine::kAuto, Engine::kMinhop, Engine::kFtree, Engine::kLash};
  Options options;
  options.routing.engines = {kEngines[random.below(kEngines.size())]};
  options.ports.max_op_vls = static_cast<std::uint8_t>(random.between(1, 4));
  options.ports.bounce_links = random.chance(0.15);
  options.lids.reassign_lids = random.chance(0.2);
  if (random.chance(0.3)) options.qos = std::make_shared<QosPolicy>();
  std::string rules = random.chance(0.7) ? "Default=0x7fff : ALL=full;" : "Default=0x7fff : ALL;";
  for (const PortId host : fabric.hosts()) {
    if (random.chance(0.5)) continue;
    rules += fmt::format("{} : {}={};", random.between(1, 3), fabric.port(host).guid,
                         random.chance(0.5) ? "full" : "limited");
  }
  options.partitions = std::make_shared<PartitionPolicy>(*parse_partitions({"", rules}));
  return options;
}

/// Runs `act`, and expects the fabric to change as forecast.
void expect_as_forecast(Fabric& fabric, const Result<Forecast>& forecast, const Task& act) {
  ASSERT_TRUE(forecast) << forecast.error().message;
  const Holdings before{fabric};
  std::uint64_t bounces = 0;
  fabric.on_set = [&](const SmpEvent& set) {
    bounces += set.attribute() == AttributeId::kPortInfo &&
               PortInfo::from(set.request.smp_data()).state() == PortState::kDown;
  };
  act();
  fabric.on_set = nullptr;
  const Holdings after{fabric};
  std::uint64_t lids_changed = 0;
  std::uint64_t paths_moved = 0;
  for (const auto& [port, lid] : before.lids) lids_changed += after.lids.at(port) != lid;
  for (std::size_t at = 0; at < before.paths.size(); ++at) {
    paths_moved += before.paths[at] != after.paths[at];
  }
  EXPECT_EQ(forecast->lids_changed.count, lids_changed);
  EXPECT_EQ(forecast->links_bounced.count, bounces);
  EXPECT_EQ(forecast->pkeys_gained.count, after.rights_beyond(before));
  EXPECT_EQ(forecast->pkeys_lost.count, before.rights_beyond(after));
  EXPECT_EQ(forecast->paths_moved, paths_moved);
  EXPECT_EQ(forecast->disturbs_traffic(), lids_changed + bounces + before.rights_beyond(after) > 0);
}

using Forecasts = ActorTest;

TEST_F(Forecasts, EqualWhatATakeoverAndThenAReloadDo) {
  constexpr std::array kFabrics{"tree2:6", "tree3:4", "torus:5:2", "random:8:3:2"};
  for (std::uint64_t seed = 1; seed <= 40; ++seed) {
    SCOPED_TRACE(seed);
    Random random{seed};
    SimFabric fabric{*generate_fabric(kFabrics[seed % kFabrics.size()], {.seed = seed}), seed};
    std::optional<SimManager> sm{std::in_place, fabric, fabric.hosts().back(),
                                 any_site_options(random, fabric)};
    ASSERT_SETTLES(*sm);
    sm.reset();

    const Options first = any_site_options(random, fabric);
    const std::uint64_t sets = fabric.counters.total().sets;
    const Survey survey = survey_of(fabric);
    EXPECT_EQ(fabric.counters.total().sets, sets);
    expect_as_forecast(fabric, forecast_takeover(survey, {}, first), [&] {
      sm.emplace(fabric, first);
      ASSERT_TRUE(sm->settles_within(120s)) << sm->faults();
    });
    const Options second = any_site_options(random, fabric);
    expect_as_forecast(fabric, forecast_reload(*(*sm)->view().read(), second), [&] {
      (*sm)->reconfigure(std::make_shared<Options>(second));
      ASSERT_TRUE(sm->settles_within(120s)) << sm->faults();
    });
  }
}

TEST_F(Forecasts, NameWhatTheSiteWouldLoseAndReadNoMoreThanARestart) {
  SimFabric fabric{"tree3:4"};
  std::optional<SimManager> sm{std::in_place, fabric};
  ASSERT_SETTLES(*sm);
  const auto store = sm->store();
  fabric.counters = {};
  sm.emplace(fabric, fabric.manager_port(), Options{}, ManagerSetup{store});
  ASSERT_SETTLES(*sm);
  sm.reset();
  const std::uint64_t restart_reads = fabric.counters.total().gets;
  fabric.counters = {};
  EXPECT_FALSE(forecast_takeover(survey_of(fabric), {}, {})->disturbs_traffic());
  EXPECT_LE(fabric.counters.total().gets, restart_reads);

  for (const DeviceId id : fabric.switches()) fabric.device(id).turn_adaptive_routing_on();
  const PortId hypervisor = fabric.hosts()[2];
  PortInfo& port = fabric.port(hypervisor).info;
  port.set(PortInfo::kCapabilityMask,
           port.get(PortInfo::kCapabilityMask) | capability::kCapabilityMask2)
      .set(PortInfo::kCapabilityMask2, capability2::kVirtualization);
  fabric.on_response = [](const SmpEvent& smp, Mad& response) {
    if (smp.attribute() != AttributeId{0xFFB0}) return true;
    response.set(Mad::kDirectedStatus, 0);
    response.smp_data()[3] = 7;
    response.smp_data()[4] = 0x80;
    return true;
  };
  const Forecast forecast = *forecast_takeover(survey_of(fabric), {}, {});
  EXPECT_EQ(forecast.adaptive_switches.count, fabric.switches().size());
  EXPECT_EQ(forecast.virtualized_ports.count, 1U);
  EXPECT_TRUE(forecast.disturbs_traffic() && !forecast.paths_moved && !forecast.before);
}

}  // namespace
}  // namespace weft::model
