#include "e2e/on_ibsim.hpp"

#include <algorithm>

#include "weft/fabric/topology_file.hpp"

namespace weft::e2e {
namespace {

Lid lid_in_port(const Node& node) { return node.end_port().info.get(PortInfo::kLid); }

}  // namespace

::testing::AssertionResult contains(const std::string& text, std::string_view wanted) {
  if (text.find(wanted) != std::string::npos) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "no \"" << wanted << "\" in:\n" << text;
}

std::string Manager::said() const { return harness::contents_of(log_path) + process->output(); }

void Manager::wait_to_say(std::string_view text) const {
  const auto has_said = [&] { return static_cast<bool>(contains(said(), text)); };
  if (harness::wait_until([&] { return has_said() || process->status(); }, kPatience) &&
      has_said()) {
    return;
  }
  throw std::runtime_error{fmt::format("the manager never said \"{}\"", text)};
}

void OnIbsim::boot(const std::string& fabric) { boot(must(load_fabric(fabric))); }

void OnIbsim::boot(const Topology& topology) {
  managers_.clear();
  topology_ = topology;
  simulator_ = must(harness::Ibsim::start(topology_));
}

Manager& OnIbsim::start(Words command, const std::string& at) {
  const std::string log_path = folder().path_of(fmt::format("manager{}.log", managers_.size()));
  const std::string cache = folder().path_of(command.front());
  command.insert(command.end(), {"-s", "0", "-f", log_path});
  // This machine's own configuration must not decide a test.
  if (std::find(command.begin(), command.end(), "-F") == command.end()) {
    must(folder().write("empty.conf", ""));
    command.insert(command.end(), {"-F", "empty.conf"});
  }
  const auto launch = simulator_->client(command, {"SIM_HOST=" + at, "OSM_CACHE_DIR=" + cache});
  managers_.push_back(
      std::make_unique<Manager>(Manager{must(harness::Process::start(launch)), log_path}));
  return *managers_.back();
}

Manager& OnIbsim::bring_up(const Words& flags) {
  Words command{"weftsm"};
  command.insert(command.end(), flags.begin(), flags.end());
  Manager& manager = start(command);
  manager.wait_to_say("SUBNET UP");
  const harness::Audit audit = must(harness::audit(*simulator_));
  if (!audit.faults.empty()) throw std::runtime_error{"SUBNET UP, but " + audit.faults.front()};
  EXPECT_EQ(audit.unreachable_switch_pairs, 0U);
  EXPECT_EQ(audit.routes.topology->hosts.size(), topology_.hosts.size());
  return manager;
}

Routes OnIbsim::wait_for_health() {
  Result<harness::Audit> audit;
  const auto is_healthy = [&] {
    audit = harness::audit(*simulator_);
    return audit && audit->faults.empty();
  };
  if (harness::wait_until(is_healthy, kPatience)) return audit->routes;
  throw std::runtime_error{must(audit).faults.front()};
}

void OnIbsim::wait_for_quiet(const Manager& manager, harness::Background background) {
  must(simulator_->wait_until_quiet(*manager.process, std::chrono::milliseconds{250}, kPatience,
                                    background));
}

std::string OnIbsim::tool(const Words& command, const std::string& at) {
  return must(harness::output_of(simulator_->client(command, {"SIM_HOST=" + at}), kPatience));
}

Topology OnIbsim::discovered() {
  tool({"ibnetdiscover", "discovered.topo"});
  return must(load_fabric(folder().path_of("discovered.topo")));
}

LidBook OnIbsim::lids() {
  LidBook book;
  discovered().for_each_node([&](NodeRef, const Node& found) {
    const unsigned count = 1U << found.end_port().info.get(PortInfo::kLmc);
    book[found.port_guid()] = {lid_in_port(found), Lid{lid_in_port(found).value() + count - 1}};
  });
  return book;
}

std::string OnIbsim::trace(std::string_view from, std::string_view to) {
  const LidBook book = lids();
  const auto lid_of = [&](std::string_view name) {
    return fmt::format("{}", book.at(node(name).port_guid()).last);
  };
  return tool({"ibtracert", lid_of(from), lid_of(to)});
}

std::string OnIbsim::wait_for_state(const std::string& at, std::string_view state) {
  Result<std::string> line;
  const auto is_in_state = [&] {
    line = harness::output_of(simulator_->client({"sminfo", "-D", "0"}, {"SIM_HOST=" + at}),
                              kPatience);
    return line && contains(*line, state);
  };
  if (harness::wait_until(is_in_state, kPatience)) return *line;
  throw std::runtime_error{fmt::format("{} is not {}: {}", at, state, must(line))};
}

const Node& OnIbsim::node(std::string_view name) const {
  return *topology_.find(must(find_node(topology_, name)));
}

void OnIbsim::TearDown() {
  if (!HasFailure()) return;
  for (const auto& manager : managers_)
    fmt::print("--- {}\n{}", manager->log_path, manager->said());
}

}  // namespace weft::e2e
